"""Small networks, whose ops must fuse as they do when they come from other formats."""

import torch
from torch import nn

from case import Case, Function, fixture, integers, noise, seeded


@fixture
def residual_block():
    stem = nn.Sequential(
        nn.Conv2d(3, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    )
    branch = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.BatchNorm2d(8), nn.ReLU6())
    head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(8, 5))

    def forward(x):
        x = stem(x)
        return head(torch.relu(x + branch(x)))

    model = seeded(Function(forward, stem, branch, head))
    return Case(model, [(noise(1, 3, 12, 12),)], fp16_tolerance=5e-3, dispatches=6)


@fixture
def products():
    linear = seeded(nn.Linear(6, 5))

    def forward(x, y, bias):
        return {
            "linear": [linear(x), linear(x[0, 0])],
            "matmul": [x @ y, x[0] @ y[0], x @ y[1]],
            "addmm": torch.addmm(bias, x[0], y[0], beta=0.5, alpha=2),
        }

    return Case(Function(forward, linear), [(noise(2, 3, 6), noise(2, 6, 4), noise(4))])


@fixture
def encoder():
    """Attention with a mask, for inputs at and below their bound."""
    table, project, out = nn.Embedding(11, 16), nn.Linear(16, 48), nn.Linear(16, 16)
    norm = nn.LayerNorm(16)

    def forward(tokens):
        x = table(tokens)
        q, k, v = project(x).unflatten(2, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        y = nn.functional.scaled_dot_product_attention(q, k, v, (tokens != 0)[:, None, None])
        return norm(x + nn.functional.gelu(out(y.transpose(1, 2).flatten(2))))

    model = seeded(Function(forward, table, project, out, norm))
    runs = [(integers(1, 11, 1, length) * (torch.arange(length) != 1),) for length in (5, 12, 2, 9)]
    length = {1: torch.export.Dim("length", min=2, max=12)}
    return Case(model, runs, dynamic_shapes=(length,), fp16_tolerance=5e-3)


@fixture
def upscaler():
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.PReLU(8), nn.Conv2d(8, 4, 1))
    model = seeded(model.append(nn.PixelShuffle(2)))
    sizes = {axis: torch.export.Dim(f"size{axis}", min=3, max=10) for axis in (2, 3)}
    runs = [(noise(1, 3, *size),) for size in [(5, 6), (10, 10), (3, 7)]]
    return Case(model, runs, dynamic_shapes=(sizes,))


@fixture
def recurrent():
    return Case(seeded(nn.LSTM(3, 4, batch_first=True)), [(noise(1, 2, 3),)])
