"""What the modules in `cases/` are written with. Each `@fixture` function returns a `Case`."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from executorch.exir import EdgeCompileConfig

PORTABLE, VULKAN, XNNPACK = KINDS = "portable", "vulkan", "xnnpack"
# For `to_edge`: admits ops that have a portable kernel, but are outside the Core ATen set.
BEYOND_THE_CORE = {"compile_config": EdgeCompileConfig(_check_ir_validity=False)}


@dataclass
class Run:
    """One call of a method. All runs of a case share one state, until one of them resets it."""

    inputs: tuple
    method: str = "forward"
    reset: bool = False


@dataclass
class Case:
    # A module or a function. If it returns a dict, the keys name the outputs in failures.
    model: Callable
    # A Run or a tuple of inputs each. A method is exported with the inputs of its first run.
    runs: list
    kinds: tuple = KINDS
    # For torch.export.export(): a tuple with an entry for each input, or one for each method.
    dynamic_shapes: tuple | dict | None = None
    # What gives the expected outputs, if not the model.
    reference: Callable | None = None

    # Keywords by kind for its partitioner, then for the two steps of lowering.
    partitioner: dict = field(default_factory=dict)
    to_edge: dict = field(default_factory=dict)
    to_executorch: dict = field(default_factory=dict)
    # In place of all that: from a kind to an ExecutorchProgramManager, or to the bytes of a .pte.
    export: Callable | None = None

    # The greatest error of a float, as a share of the largest finite one in its output.
    tolerance: float = 1e-5
    fp16_tolerance: float | None = None  # If given, Vulkan also runs the case in fp16.
    fallback: bool = False  # Whether a step may run on the CPU beside a GPU.
    dispatches: int | None = None  # The most that a run may take.
    refusal: str | None = None  # If given, loading must fail with these words.
    holds: dict = field(default_factory=dict)  # By kind, names of ops that the file must contain.


def fixture(function):
    function.is_fixture = True
    return function


def noise(*shape, scale=1.0):
    """Normal numbers with few digits, which compress well. Every case starts from its own seed."""
    return (torch.randn(shape) * 32).round() / 32 * scale


def integers(low, high, *shape):
    return torch.randint(low, high, shape)


def seeded(module):
    """Gives every weight and statistic a value that tells it from its default, and few digits."""
    with torch.no_grad():
        for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
            if name.endswith("running_var"):
                tensor.copy_(noise(*tensor.shape).abs() + 0.5)
            elif name.endswith("running_mean") or isinstance(tensor, torch.nn.Parameter):
                depth = tensor[0].numel() if tensor.dim() > 1 else 1
                tensor.copy_(noise(*tensor.shape, scale=0.5 ** (depth.bit_length() // 2)))
    return module.eval()


class Function(torch.nn.Module):
    """A module that calls `function(*inputs)`, and owns the `parts` that the function uses."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, torch.nn.ModuleList(parts)

    def forward(self, *inputs):
        return self.function(*inputs)
