#!/usr/bin/env python3
"""Trains the demo's denoiser in a few minutes of one core, and writes it beside this script.

The network folds each 2x2 block of pixels into channels, runs a chain of 3x3 convolutions, unfolds
the result and adds it to the picture. Activations are batch x height x width x channels.
Needs NumPy and Pillow.
"""

from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

import numpy as np

import pictures

WIDTHS = [12, 32, 32, 32, 32, 32, 32, 12]
DILATIONS = [1, 1, 2, 3, 2, 1, 1]
STEPS, BATCH, PATCH = 12000, 4, 48
LEARNING_RATE = 1.5e-3
NOISE = (10 / 255, 32 / 255)
FP16_TAG = 0x01306B47


def fold(x: np.ndarray) -> np.ndarray:
    """Orders the channels as PixelShuffle reads them: colour, then row, then column."""
    n, h, w, c = x.shape
    blocks = x.reshape(n, h // 2, 2, w // 2, 2, c).transpose(0, 1, 3, 5, 2, 4)
    return blocks.reshape(n, h // 2, w // 2, 4 * c)


def windows(x: np.ndarray, dilation: int) -> np.ndarray:
    """One row for each pixel, holding its 3x3 neighbours."""
    n, h, w, _ = x.shape
    padded = np.pad(x, ((0, 0), (dilation, dilation), (dilation, dilation), (0, 0)))
    offsets = product(range(0, 3 * dilation, dilation), repeat=2)
    taps = [padded[:, top : top + h, left : left + w] for top, left in offsets]
    return np.reshape(np.concatenate(taps, axis=-1), (n * h * w, -1))


class Parameter:
    """An array that the Adam optimiser moves."""

    def __init__(self, value: np.ndarray) -> None:
        self.value = value.astype(np.float32)
        self.mean = np.zeros_like(self.value)
        self.square = np.zeros_like(self.value)

    def descend(self, gradient: np.ndarray, rate: float) -> None:
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.01 * (gradient**2 - self.square)
        self.value -= rate * self.mean / (np.sqrt(self.square) + 1e-12)


class Convolution:
    def __init__(
        self, random: np.random.Generator, widths: tuple[int, int], dilation: int, relu: bool
    ) -> None:
        self.inputs, self.outputs = widths
        self.dilation, self.relu = dilation, relu
        # Inner layers start near the identity: the noise must reach the last one to be subtracted.
        weights = random.normal(0, 0.01 if relu else 0.001, (9, self.inputs, self.outputs))
        if self.inputs == self.outputs:
            weights[4] += np.eye(self.inputs)
        elif relu:
            weights[4] += np.linalg.qr(random.normal(size=(self.outputs, self.inputs)))[0].T
        self.weights = Parameter(weights.reshape(-1, self.outputs))
        self.bias = Parameter(np.full(self.outputs, 0.05 * relu))

    def forward(self, x: np.ndarray) -> np.ndarray:
        self.rows = windows(x, self.dilation)
        y = (self.rows @ self.weights.value + self.bias.value).reshape(*x.shape[:3], -1)
        self.y = np.maximum(y, 0) if self.relu else y
        return np.asarray(self.y)

    def backward(self, dy: np.ndarray, rate: float) -> np.ndarray:
        """Takes a step down the gradient `dy` of the output, and returns that of the input."""
        if self.relu:
            dy = dy * (self.y > 0)
        mirrored = self.weights.value.reshape(9, self.inputs, -1)[::-1].transpose(0, 2, 1)
        dx: np.ndarray = windows(dy, self.dilation) @ mirrored.reshape(-1, self.inputs)
        self.weights.descend(self.rows.T @ dy.reshape(-1, self.outputs), rate)
        self.bias.descend(dy.sum(axis=(0, 1, 2)), rate)
        return dx.reshape(*dy.shape[:3], -1)


def batches(random: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of noisy and clean patches, folded."""
    size = 128
    library = [pictures.random_picture(random, size) for _ in range(1000)]
    while True:
        clean = []
        for index in random.integers(len(library), size=BATCH):
            top, left = random.integers(size - PATCH, size=2)
            clean.append(library[index][top : top + PATCH, left : left + PATCH])
        noisy = [pictures.add_noise(random, patch, random.uniform(*NOISE)) for patch in clean]
        yield fold(np.stack(noisy)), fold(np.stack(clean))


def train() -> list[Convolution]:
    random = np.random.default_rng(0)
    layers = [
        Convolution(random, widths, dilation, relu=widths[1] != WIDTHS[-1])
        for widths, dilation in zip(pairwise(WIDTHS), DILATIONS, strict=True)
    ]
    losses = []
    for step, (noisy, clean) in zip(range(1, STEPS + 1), batches(random), strict=False):
        x = noisy - 0.5
        for layer in layers:
            x = layer.forward(x)
        error = noisy + x - clean
        gradient = error / np.sqrt(error**2 + 1e-4)  # Of a smoothed absolute error.
        rate = LEARNING_RATE * min(step / 200, 1, 1.5 * (1 - step / STEPS))
        for layer in reversed(layers):
            gradient = layer.backward(gradient, rate)
        losses.append(np.mean(error**2))
        if step % 500 == 0:
            print(f"step {step}: {-10 * np.log10(np.mean(losses[-500:])):.2f} dB", flush=True)
    return layers


def export(layers: list[Convolution], param: Path) -> None:
    lines = [
        "Input picture 0 1 picture",
        "Split split 1 3 picture skip size copy",
        "BinaryOp center 1 1 copy x0 0=1 1=1 2=0.5",
    ]
    data = b""
    for i, layer in enumerate(layers):
        kernel = layer.weights.value.reshape(3, 3, layer.inputs, -1).transpose(3, 2, 0, 1)
        geometry = f"1=3 2={layer.dilation} 4={layer.dilation}"
        if i == 0:
            # Folding and a 3x3 kernel make one 6x6 kernel of stride 2. The third pixel of padding
            # rounds odd sizes up, and Crop trims them again.
            kernel = kernel.reshape(-1, 3, 2, 2, 3, 3).transpose(0, 1, 4, 2, 5, 3)
            geometry = "1=6 3=2 4=2 15=3 16=3"
        options = f"0={layer.outputs} {geometry} 5=1 6={kernel.size} 9={int(layer.relu)}"
        lines.append(f"Convolution conv{i} 1 1 x{i} x{i + 1} {options}")
        data += FP16_TAG.to_bytes(4, "little") + kernel.astype("<f2").tobytes()
        data += layer.bias.value.astype("<f4").tobytes()
    lines += [
        f"PixelShuffle unfold 1 1 x{len(layers)} unfolded 0=2",
        "Crop trim 2 1 unfolded size correction",
        "BinaryOp add 2 1 skip correction clean 0=0",
    ]
    blobs = sum(int(line.split()[3]) for line in lines)
    param.write_text("\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""]))
    param.with_suffix(".bin").write_bytes(data)


if __name__ == "__main__":
    here = Path(__file__).parent
    pictures.noisy_scene().save(here / "noisy.png", optimize=True)
    export(train(), here / "denoise.param")
