"""PyTorch, as a child process runs it: to export a network, or to be timed on it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch._inductor

import torch_models
from cases import Case
from cuda_graph import Replay
from timing import Failure, checked_error, median_ms


def export(case: Case, threads: int, folder: Path) -> None:
    """Writes model.onnx, an input, and what PyTorch makes of that in fp32 on the CPU."""
    torch.set_num_threads(threads)
    net, sample = torch_models.build(case), torch_models.sample(case.shape)
    np.save(folder / "input.npy", sample.numpy())
    np.save(folder / "expected.npy", net(sample).numpy())
    torch.onnx.export(net, (sample,), folder / "model.onnx", output_names=["output"], dynamo=True)


def in_half(net: torch.nn.Module, device: str) -> Callable[[torch.Tensor], torch.Tensor]:
    """Takes and gives what Pumice does, dense float32, and is fp16 and channels-last within."""
    net = net.to(device, torch.float16, memory_format=torch.channels_last)

    def forward(x: torch.Tensor) -> torch.Tensor:
        if x.is_floating_point():
            x = x.to(torch.float16, memory_format=torch.channels_last)
        return net(x).to(torch.float32, memory_format=torch.contiguous_format)

    return forward


class Held(Exception):
    pass


def compile_ahead(function: Callable[..., Any], sample: torch.Tensor) -> Any:
    """torch.compile as it comes, except that it stops before the first run.

    That run is where cuDNN and Triton time their candidates, which must wait until the other
    children have left the GPU.
    """
    held = True

    def inductor(graph: torch.fx.GraphModule, examples: list[torch.Tensor]) -> Any:
        compiled = torch._inductor.compile(graph, examples)

        def run(*arguments: torch.Tensor) -> Any:
            if held:
                raise Held
            return compiled(*arguments)

        return run

    result = torch.compile(function, backend=inductor, dynamic=False)
    with suppress(Held), torch.no_grad():
        result(sample)
    held = False
    return result


def choose_device(wanted: str, cpu_will_do: bool) -> tuple[str, str]:
    """Makes the CUDA device of that name the current one, or else the first."""
    names = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
    if not names and cpu_will_do:
        return "cpu", "CPU"
    if not names:
        raise Failure("PyTorch finds no CUDA device")
    index = names.index(wanted) if wanted in names else 0
    torch.cuda.set_device(index)
    return "cuda", names[index]


class Peer:
    """Does beforehand all that may run beside other children."""

    def __init__(self, case: Case, threads: int, compiled: bool, gpu: str, rehearsal: bool) -> None:
        torch.set_num_threads(threads)
        torch.backends.cudnn.benchmark = True
        self.device, self.device_name = choose_device(gpu, cpu_will_do=rehearsal)
        net = torch_models.build(case)
        self.sample = torch_models.sample(case.shape)
        self.expected = net(self.sample).numpy()
        self.function = in_half(net, self.device)
        if compiled:
            self.function = compile_ahead(self.function, self.sample.to(self.device))

    def measure(self, runs: int) -> dict[str, Any]:
        # Captured on another input, so that the check proves that a replay uploads its own.
        other = torch_models.sample(tuple(self.sample.shape), seed=2)
        replay = Replay(self.function, [other], self.device)
        replay.inputs[0].copy_(self.sample)
        replay()
        return {
            "device": self.device_name,
            "version": str(torch.__version__),
            "error": checked_error(replay.outputs[0].numpy(), self.expected),
            "median_ms": median_ms(replay, runs),
        }
