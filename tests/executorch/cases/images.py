"""Convolutions, pools and resampling."""

import torch
from torch import nn
from torch.nn import functional

from case import PORTABLE, VULKAN, XNNPACK, Case, Function, fixture, noise, seeded

aten = torch.ops.aten


def each_layer(layers, x, **case):
    layers = nn.ModuleDict(layers)
    model = Function(lambda x: {name: layer(x) for name, layer in layers.items()}, layers)
    return Case(seeded(model), [(x,)], **case)


@fixture
def convolutions():
    layers = {
        "plain": nn.Conv2d(4, 5, (3, 2), (2, 1), (0, 2), (1, 2)),
        "grouped": nn.Conv2d(4, 6, 3, padding="same", groups=2, bias=False),
        "depthwise": nn.Conv2d(4, 4, 3, 2, 1, groups=4),
        "transposed": nn.ConvTranspose2d(4, 3, 3, 2, 1, (1, 0)),
    }
    return each_layer(layers, noise(1, 4, 6, 5), fp16_tolerance=3e-3)


@fixture
def along_one_axis():
    layers = {
        "plain": nn.Conv1d(4, 5, 3, 2, 2, 2),
        "depthwise": nn.Conv1d(4, 4, 3, padding=1, groups=4),
        "transposed": nn.ConvTranspose1d(4, 6, 4, 3, 1, 2, groups=2),
        "maximum": nn.MaxPool1d(2),
        "average": nn.AvgPool1d(3, 2, 1),
    }
    return each_layer(layers, noise(2, 4, 9))


@fixture
def along_three_axes():
    return each_layer(
        {"plain": nn.Conv3d(2, 3, (2, 3, 1), (1, 2, 1), 1)}, noise(1, 2, 3, 5, 4), kinds=(PORTABLE,)
    )


@fixture
def short_lists():
    """One number stands for both axes, and a pool without a stride steps by its window."""
    weights = noise(3, 2, 3, 3)

    def forward(x):
        return {
            "convolution": aten.convolution(x, weights, None, [2], [1], [1], False, [0], 1),
            "padded_maximum": aten.max_pool2d_with_indices(x, [3], [2], [1], [1])[0],
            "padded_average": aten.avg_pool2d(x, [3], [2], [1]),
            "maximum": aten.max_pool2d_with_indices(x, [2, 3])[0],
            "average": aten.avg_pool2d(x, [3, 2]),
        }

    return Case(forward, [(noise(1, 2, 7, 6),)])


@fixture
def pools():
    def forward(x):
        return {
            "maximum": functional.max_pool2d(x, (3, 2), 2, (1, 0), (1, 2), ceil_mode=True),
            "indices": functional.max_pool2d(x, 3, 2, 1, return_indices=True),
            "average": functional.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            "uncounted": functional.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
            "divisor": functional.avg_pool2d(x, 2, 2, ceil_mode=True, divisor_override=3),
            "adaptive": [functional.adaptive_avg_pool2d(x, size) for size in (1, (3, 4))],
        }

    return Case(forward, [(torch.randperm(84).reshape(1, 2, 7, 6) / 16 - 2,)])


@fixture
def resampling():
    def forward(x, grid):
        def resize(mode, **how):
            return functional.interpolate(x, mode=mode, **how)

        def sample(*how):
            return functional.grid_sample(x, grid, *how)

        return {
            "nearest": [resize("nearest", scale_factor=2), resize("nearest", size=(7, 3))],
            "bilinear": resize("bilinear", scale_factor=(1.5, 2)),
            "corners": resize("bilinear", size=(3, 9), align_corners=True),
            "antialiased": resize("bilinear", size=(2, 3), antialias=True),
            "grid": [sample("bilinear", "zeros", False), sample("bilinear", "border", True)],
            "nearest_in_grid": sample("nearest", "reflection", False),
        }

    return Case(forward, [(noise(1, 2, 4, 5), torch.randn(1, 3, 4, 2) * 0.7)])


@fixture
def fractional_size():
    """The factor, and not the size that it is rounded to, decides where pixels are taken."""

    def forward(x):
        return functional.interpolate(x, scale_factor=1.5, mode="bilinear")

    return Case(forward, [(noise(1, 2, 3, 5),)], (PORTABLE, VULKAN))


@fixture
def bicubic():
    """It is exported as gathers and weights, on which the Vulkan exporter fails."""

    def forward(x):
        return functional.interpolate(x, (6, 7), mode="bicubic")

    return Case(forward, [(noise(1, 2, 4, 5),)], (PORTABLE, XNNPACK))


@fixture
def channels_last():
    """The input, the weights and the output all have another dim order."""
    model = seeded(nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU()))
    x = noise(1, 3, 5, 6).contiguous(memory_format=torch.channels_last)
    return Case(model.to(memory_format=torch.channels_last), [(x,)], (PORTABLE,))
