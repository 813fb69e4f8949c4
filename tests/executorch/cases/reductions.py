"""Reductions, rankings and norms."""

import torch
from torch import nn

from case import Case, Function, fixture, integers, noise, seeded


@fixture
def totals():
    def forward(x, i):
        return {
            "sum": [x.sum(), x.sum((0, 2)), i.sum(1, keepdim=True)],
            "mean": [x.mean(-1), x.mean((1, 2), keepdim=True)],
            "prod": x.prod(1),
            "extremes": [x.amax(1), x.amin(-1, keepdim=True), x.max()],
            "quantifiers": [(x > 1).any(2), (x > -1).all(1)],
            "variance": [x.var(2), x.var((0, 1), correction=0, keepdim=True), x.std(1)],
            "cumsum": [x.cumsum(1), i.cumsum(0)],
            "distances": [torch.cdist(x, x[:, :2], 1), torch.pdist(x[0])],
        }

    return Case(forward, [(noise(2, 3, 5), integers(-9, 9, 3, 4))])


@fixture
def rankings():
    def forward(x):
        return {
            "positions": [x.abs().argmax(-1), x.argmin(1, keepdim=True), x.argmax()],
            "with_values": [*x.max(1), *x.min(2, keepdim=True)],
            "topk": [*x.topk(2), *x.topk(2, 1, largest=False)],
        }

    return Case(forward, [((torch.randperm(42) / 8 - 2.03).reshape(2, 3, 7),)])


@fixture
def norms():
    layers = nn.ModuleDict(
        {
            "layer": nn.LayerNorm(5),
            "plane": nn.LayerNorm((3, 5), eps=1e-2, elementwise_affine=False),
            "rms": nn.RMSNorm(5, 1e-4),
            "group": nn.GroupNorm(2, 4),
            "batch": nn.BatchNorm2d(4),
            "instance": nn.InstanceNorm2d(4, affine=True),
        }
    )
    model = Function(lambda x: {name: layer(x) for name, layer in layers.items()}, layers)
    return Case(seeded(model), [(noise(2, 4, 3, 5) + 1,)])
