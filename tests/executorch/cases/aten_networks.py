"""Small networks, whose ops must fuse as they do when they come from other formats."""

import torch
from torch import nn

from case import Case, Function, fixture, noise, seeded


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
