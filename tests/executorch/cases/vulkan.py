"""The Vulkan payload's own ops, and the options that change what it holds."""

import executorch.backends.vulkan.custom_ops_lib  # noqa: F401 - defines the ops.
import torch
from torch import nn

from case import VULKAN, Case, Function, Run, fixture, integers, noise, seeded

ops = torch.ops.et_vk


def with_options(**options):
    return {VULKAN: {"compile_options": options}}


@fixture
def fused():
    gains, conv = noise(8), seeded(nn.Conv2d(2, 2, 3, padding=1, groups=2))
    half, whole, part = [(noise(*shape), noise(*shape)) for shape in [(3, 4), (9, 8), (9, 4)]]
    alternating = noise(1, 3, 8, 2)

    def forward(q, k, mask):
        heads = q.transpose(1, 2)
        return {
            "rms_norm": ops.rms_norm(q, gains, 1e-3),
            "swiglu": ops.swiglu(q, q.flip(1)),
            "grid_priors": ops.grid_priors(q, 4, 0.5),
            "neighbours": ops.apply_rotary_emb(q, k, *half),
            "halves": ops.apply_rotary_emb_hf(q, k, *whole, 5),
            "some_halves": ops.apply_rotary_emb_hf(q, k, *part, 0),
            "interleaved": ops.apply_rotary_emb_interleaved(q.flatten(2), alternating),
            "sdpa": ops.sdpa(heads, heads.flip(2), heads * 2),
            "masked": ops.sdpa(heads, heads.flip(2), heads * 2, mask, 0.3),
            "conv_with_clamp": (conv(heads).clamp(min=0.0).relu(), nn.ReLU6()(conv(heads * 4))),
        }

    names = "rms_norm", "swiglu", "grid_priors", "emb.", "emb_hf", "emb_interleaved", "sdpa"
    runs = [(noise(1, 3, 2, 8), noise(1, 3, 1, 8), noise(1, 2, 3, 3))]
    return Case(Function(forward, conv), runs, (VULKAN,), holds={VULKAN: [*names, "with_clamp"]})


@fixture
def forced_to_half():
    """The weights have so few digits that narrowing them changes nothing."""
    table, norm = nn.Embedding(7, 8), nn.LayerNorm(8)
    model = seeded(Function(lambda x, i: (norm(x + table(i)) * 3000, i + i), table, norm))
    runs = [(torch.randn(3, 8), integers(0, 7, 3))]
    return Case(model, runs, (VULKAN,), partitioner=with_options(force_fp16=True))


@fixture
def wide_types():
    runs = [(noise(2, 3).double(), integers(-99, 99, 2, 3))]
    return Case(lambda x, i: (x * x + 1, i + i), runs, (VULKAN,))


class Constants(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(noise(2, 3))

    def forward(self, x):
        y = x + self.weight
        return y, y, self.weight.clone(), x.clone()


@fixture
def unchanged_outputs():
    return Case(Constants(), [(noise(2, 3),)], (VULKAN,))


class Counters(nn.Module):
    """The first two are equal at first, and so share their bytes in the file."""

    def __init__(self):
        super().__init__()
        for name, start in [("sum", 0.0), ("squares", 0.0), ("product", 1.5)]:
            self.register_buffer(name, torch.full((2, 3), start))

    def forward(self, x):
        self.sum.add_(x)
        self.squares.add_(x * x)
        self.product.mul_(x)
        return self.sum + self.squares + self.product


@fixture
def buffers_in_place():
    runs = [Run((noise(2, 3),), reset=reset) for reset in (False, False, False, True)]
    return Case(Counters(), runs, (VULKAN,), partitioner=with_options(alias_buffer_mutations=True))


@fixture
def run_time_integers():
    table = noise(16, 4)

    def forward(x, position):
        start, rows = position[0].item(), x.shape[0]
        torch._check(start >= 0)
        torch._check(start + rows <= 16)
        return x + table.narrow(0, start, rows), x.reshape(rows * 2, 2) * 2, rows * 3 - 1

    runs = [(noise(rows, 4), torch.tensor([start])) for rows, start in [(3, 0), (3, 13), (1, 6)]]
    shapes = {0: torch.export.Dim("rows", min=1, max=8)}, None
    holds = {VULKAN: ["select_as_symint", "sym_size"]}
    return Case(forward, runs, (VULKAN,), dynamic_shapes=shapes, holds=holds)
