#!/usr/bin/env python3
"""Writes well-known networks as ncnn files with seeded weights.

The files look as ncnn's converters and its optimiser leave them: batch norm folded, activations
fused where ncnn can, explicit Split layers, shape hints and fp16 weights. The classifiers end in
their logits. Each blob carries an estimate of its mean square, and each layer's weights are scaled
to undo it, so that activations neither vanish nor overflow fp16 however deep the network is.
"""

import argparse
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

Params = dict[int, int | float | list[float]]

FP16_TAG = 0x01306B47
INPUT, OUTPUT = "data", "output"


@dataclass(frozen=True)
class Blob:
    name: str
    shape: tuple[int, ...]  # (c, h, w) or (w,)
    power: float  # The expected mean square of its values.


@dataclass(frozen=True)
class Layer:
    kind: str
    inputs: list[Blob]
    outputs: list[Blob]
    params: Params


@dataclass(frozen=True)
class Weights:
    """Values drawn evenly from a range. ncnn stores matrices as tagged fp16, the rest as fp32."""

    count: int
    low: float
    high: float
    fp16: bool = False


@dataclass(frozen=True)
class Activation:
    fused: Params  # How a convolution asks for it.
    passes: float  # The share of its input's mean square that comes out.


LINEAR = Activation({}, 1.0)
RELU = Activation({9: 1}, 0.5)
RELU6 = Activation({9: 3, 10: [0.0, 6.0]}, 0.5)
SIGMOID = Activation({9: 4}, 0.29)


class Network:
    """A graph under construction. Its last blob is the output."""

    def __init__(self, size: int) -> None:
        self.layers: list[Layer] = []
        self.weights: list[Weights] = []
        self.input = Blob(INPUT, (3, size, size), 1.0)
        self.layers.append(Layer("Input", [], [self.input], {0: size, 1: size, 2: 3}))

    @property
    def parameter_count(self) -> int:
        return sum(weights.count for weights in self.weights)

    def layer(
        self, kind: str, inputs: list[Blob], params: Params, shape: tuple[int, ...], power: float
    ) -> Blob:
        output = Blob(str(len(self.layers)), shape, power)
        self.layers.append(Layer(kind, inputs, [output], params))
        return output

    def matrix(self, x: Blob, rows: int, columns: int, rms: float) -> int:
        """Adds weights and a bias that bring `x` to the root mean square `rms`."""
        bound = rms * math.sqrt(3 / (columns * x.power))
        self.weights.append(Weights(rows * columns, -bound, bound, fp16=True))
        self.weights.append(Weights(rows, -rms / 10, rms / 10))
        return rows * columns

    def conv(
        self,
        x: Blob,
        channels: int,
        kernel: int,
        activation: Activation = LINEAR,
        *,
        stride: int = 1,
        padded: bool = True,
        depthwise: bool = False,
        rms: float = 1.0,
    ) -> Blob:
        pad = kernel // 2 if padded else 0
        size = (x.shape[1] + 2 * pad - kernel) // stride + 1
        inside = 1 - pad * (pad + 1) / (kernel * x.shape[1])  # Of one row's taps, on average.
        columns = kernel**2 * (1 if depthwise else x.shape[0])
        count = self.matrix(x, channels, columns, rms / inside)
        params: Params = {0: channels, 1: kernel, 3: stride, 4: pad, 5: 1, 6: count}
        if depthwise:
            params[7] = channels
        kind = "ConvolutionDepthWise" if depthwise else "Convolution"
        power = rms**2 * activation.passes
        return self.layer(kind, [x], params | activation.fused, (channels, size, size), power)

    def dense(self, x: Blob, width: int, activation: Activation = LINEAR) -> Blob:
        params: Params = {0: width, 1: 1, 2: self.matrix(x, width, math.prod(x.shape), 1.0)}
        return self.layer(
            "InnerProduct", [x], params | activation.fused, (width,), activation.passes
        )

    def max_pool(
        self, x: Blob, kernel: int, *, pad: int = 0, round_up: bool = False, gain: float = 2.0
    ) -> Blob:
        steps = (x.shape[1] + 2 * pad - kernel) / 2
        size = (math.ceil(steps) if round_up else math.floor(steps)) + 1
        params: Params = {0: 0, 1: kernel, 2: 2, 3: pad, 5: 0 if round_up else 1}
        return self.layer("Pooling", [x], params, (x.shape[0], size, size), x.power * gain)

    def average(self, x: Blob) -> Blob:
        return self.layer("Pooling", [x], {0: 1, 4: 1}, x.shape[:1], x.power)

    def relu(self, x: Blob) -> Blob:
        return self.layer("ReLU", [x], {}, x.shape, x.power * 0.85)

    def prelu(self, x: Blob) -> Blob:
        self.weights.append(Weights(x.shape[0], 0.05, 0.45))
        return self.layer("PReLU", [x], {0: x.shape[0]}, x.shape, x.power * 0.54)

    def swish(self, x: Blob) -> Blob:
        return self.layer("Swish", [x], {}, x.shape, x.power * 0.45)

    def add(self, a: Blob, b: Blob) -> Blob:
        return self.layer("BinaryOp", [a, b], {0: 0}, a.shape, a.power + b.power)

    def multiply(self, a: Blob, b: Blob) -> Blob:
        return self.layer("BinaryOp", [a, b], {0: 2}, a.shape, a.power * b.power)

    def concat(self, a: Blob, b: Blob) -> Blob:
        shape = (a.shape[0] + b.shape[0], *a.shape[1:])
        return self.layer("Concat", [a, b], {0: 0}, shape, (a.power + b.power) / 2)

    def resize(self, x: Blob, mode: int, scale: float) -> Blob:
        size = int(x.shape[1] * scale)
        params: Params = {0: mode, 1: scale, 2: scale}
        return self.layer("Interp", [x], params, (x.shape[0], size, size), x.power)

    def pixel_shuffle(self, x: Blob, scale: int) -> Blob:
        shape = (x.shape[0] // scale**2, x.shape[1] * scale, x.shape[2] * scale)
        return self.layer("PixelShuffle", [x], {0: scale}, shape, x.power)


# The networks, as torchvision and Real-ESRGAN define them.


def squeezenet() -> Network:
    net = Network(224)
    x = net.conv(net.input, 64, 3, RELU, stride=2, padded=False)
    for stage in ((16, 16), (32, 32), (48, 48, 64, 64)):
        x = net.max_pool(x, 3, round_up=True)
        for width in stage:
            x = net.conv(x, width, 1, RELU)
            x = net.concat(net.conv(x, 4 * width, 1, RELU), net.conv(x, 4 * width, 3, RELU))
    net.average(net.conv(x, 1000, 1, RELU))
    return net


def mobilenet_v2() -> Network:
    net = Network(224)
    x = net.conv(net.input, 32, 3, RELU6, stride=2)
    # Expansion, channels, blocks, and the stride of the first block.
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1)]
    for expansion, channels, blocks, stride in [*stages, (6, 160, 3, 2), (6, 320, 1, 1)]:
        for step in [stride] + [1] * (blocks - 1):
            y = net.conv(x, x.shape[0] * expansion, 1, RELU6) if expansion > 1 else x
            y = net.conv(y, y.shape[0], 3, RELU6, stride=step, depthwise=True)
            y = net.conv(y, channels, 1)
            x = net.add(x, y) if x.shape == y.shape else y
    net.dense(net.average(net.conv(x, 1280, 1, RELU6)), 1000)
    return net


def efficientnet_b0() -> Network:
    net = Network(224)
    # Swish shrinks small values more than large ones, so a weak signal would fade layer by layer.
    conv = partial(net.conv, rms=3.0)
    x = net.swish(conv(net.input, 32, 3, stride=2))
    # Expansion, channels, blocks, the stride of the first block, and the kernel.
    stages = [(1, 16, 1, 1, 3), (6, 24, 2, 2, 3), (6, 40, 2, 2, 5), (6, 80, 3, 2, 3)]
    stages += [(6, 112, 3, 1, 5), (6, 192, 4, 2, 5), (6, 320, 1, 1, 3)]
    for expansion, channels, blocks, stride, kernel in stages:
        for step in [stride] + [1] * (blocks - 1):
            y = net.swish(conv(x, x.shape[0] * expansion, 1)) if expansion > 1 else x
            y = net.swish(conv(y, y.shape[0], kernel, stride=step, depthwise=True))
            squeezed = net.swish(net.dense(net.average(y), x.shape[0] // 4))
            y = net.multiply(y, net.dense(squeezed, y.shape[0], SIGMOID))
            y = net.conv(y, channels, 1)
            x = net.add(x, y) if x.shape == y.shape else y
    net.dense(net.average(net.swish(conv(x, 1280, 1))), 1000)
    return net


def resnet(depths: tuple[int, ...], bottleneck: bool) -> Network:
    net = Network(224)
    x = net.max_pool(net.conv(net.input, 64, 7, RELU, stride=2), 3, pad=1)
    for stage, depth in enumerate(depths):
        width = 64 << stage
        for stride in [2 if stage else 1] + [1] * (depth - 1):
            if bottleneck:
                y = net.conv(net.conv(x, width, 1, RELU), width, 3, RELU, stride=stride)
                y = net.conv(y, 4 * width, 1)
            else:
                y = net.conv(net.conv(x, width, 3, RELU, stride=stride), width, 3)
            if x.shape != y.shape:
                x = net.conv(x, y.shape[0], 1, stride=stride)
            x = net.relu(net.add(y, x))
    net.dense(net.average(x), 1000)
    return net


def vgg16() -> Network:
    net = Network(224)
    x = net.input
    for channels, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            x = net.conv(x, channels, 3, RELU)
        x = net.max_pool(x, 2, gain=1.4)
    net.dense(net.dense(net.dense(x, 4096, RELU), 4096, RELU), 1000)
    return net


def realesrgan(halved: bool) -> Network:
    """The compact x4 upscaler. Its published x2 form halves the result with a bicubic filter."""
    nearest, bicubic = 1, 3
    net = Network(512)
    x = net.input
    for _ in range(17):
        x = net.prelu(net.conv(x, 64, 3))
    x = net.add(net.pixel_shuffle(net.conv(x, 48, 3), 4), net.resize(net.input, nearest, 4.0))
    if halved:
        net.resize(x, bicubic, 0.5)
    return net


NETWORKS: dict[str, Callable[[], Network]] = {
    "squeezenet": squeezenet,
    "mobilenet-v2": mobilenet_v2,
    "efficientnet-b0": efficientnet_b0,
    "resnet-18": partial(resnet, (2, 2, 2, 2), bottleneck=False),
    "resnet-50": partial(resnet, (3, 4, 6, 3), bottleneck=True),
    "vgg-16": vgg16,
    "realesrgan-x4": partial(realesrgan, halved=False),
    "realesrgan-x2": partial(realesrgan, halved=True),
}


# Writing the files.


def with_splits(layers: list[Layer]) -> list[Layer]:
    """Gives every reader a blob of its own, as ncnn demands."""
    readers = Counter(blob for layer in layers for blob in layer.inputs)
    aliases: dict[Blob, list[Blob]] = {}
    result = []
    for layer in layers:
        inputs = [aliases[blob].pop() if blob in aliases else blob for blob in layer.inputs]
        result.append(Layer(layer.kind, inputs, layer.outputs, layer.params))
        for blob in layer.outputs:
            if readers[blob] > 1:
                names = [f"{blob.name}_{i}" for i in range(readers[blob])]
                aliases[blob] = [Blob(name, blob.shape, blob.power) for name in names]
                result.append(Layer("Split", [blob], list(aliases[blob]), {}))
    return result


def spell_param(key: int, value: int | float | list[float] | list[int]) -> str:
    if isinstance(value, list):
        return f"{-23300 - key}={len(value)}," + ",".join(map(str, value))
    return f"{key}={value}"


def param_text(net: Network) -> str:
    layers = with_splits(net.layers)
    last = layers[-1].outputs[0]
    lines = ["7767517", f"{len(layers)} {sum(len(layer.outputs) for layer in layers)}"]
    for index, layer in enumerate(layers):
        # ncnn specialises its shaders for the hinted shapes, so a fair race needs them.
        hints = [n for b in layer.outputs for n in (len(b.shape), *b.shape[::-1], 1, 1)[:4]]
        words = [layer.kind, f"{layer.kind.lower()}_{index}"]
        words += [str(len(layer.inputs)), str(len(layer.outputs))]
        words += [OUTPUT if blob == last else blob.name for blob in layer.inputs + layer.outputs]
        words += [spell_param(30, hints), *(spell_param(*pair) for pair in layer.params.items())]
        lines.append(" ".join(words))
    return "\n".join(lines) + "\n"


def write_weights(net: Network, path: Path) -> None:
    random = np.random.default_rng(1)
    with path.open("wb") as file:
        for weights in net.weights:
            values = random.random(weights.count, np.float32)
            values *= weights.high - weights.low
            values += weights.low
            if weights.fp16:
                file.write(FP16_TAG.to_bytes(4, "little"))
            file.write(values.astype("<f2" if weights.fp16 else "<f4").data)
            file.write(bytes(-file.tell() % 4))


def picture(shape: tuple[int, ...], seed: int = 0) -> np.ndarray:
    """Patches of several sizes: unlike noise, they do not average out in the pooling layers."""
    random = np.random.default_rng(seed)
    *planes, size, _ = shape
    layers = [
        random.standard_normal((*planes, size // patch, size // patch), np.float32)
        .repeat(patch, axis=-2)
        .repeat(patch, axis=-1)
        for patch in (1, 4, 16, size // 2)
    ]
    return np.asarray(np.sum(layers, axis=0) / math.sqrt(len(layers)), np.float32)


def write(name: str, folder: Path) -> Path:
    """Writes NAME.param, NAME.bin and an input, NAME.npy. Returns the path of the first."""
    net = NETWORKS[name]()
    folder.mkdir(parents=True, exist_ok=True)
    param = folder / f"{name}.param"
    param.write_text(param_text(net))
    write_weights(net, param.with_suffix(".bin"))
    np.save(param.with_suffix(".npy"), picture(net.input.shape))
    return param


def main() -> None:
    parser = argparse.ArgumentParser(description="Write well-known networks as ncnn files.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    arguments = parser.parse_args()
    for name in arguments.networks:
        print(write(name, arguments.folder))


if __name__ == "__main__":
    main()
