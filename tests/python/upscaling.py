"""Small image-to-image models in ONNX, and what ONNX Runtime makes of a picture with them."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from onnx_text import reference


class Graph:
    """Builds a model whose input is `x`, with seeded weights that keep values near 0 to 1."""

    def __init__(self, shape=(1, 3, "h", "w"), dtype=TensorProto.FLOAT):
        self.random = np.random.default_rng(3)
        self.nodes, self.constants = [], []
        self.input = helper.make_tensor_value_info("x", dtype, shape)

    def constant(self, value, dtype=np.float32):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def op(self, kind, *inputs, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def weights(self, shape, fan_in):
        """Each output is a mean of its inputs with some noise, so that every tap matters."""
        return self.constant((1 + 1.5 * self.random.standard_normal(shape)) / fan_in)

    def conv(self, x, before, after, size=3, pad=None, stride=1, dilation=1):
        pads = [size // 2 * dilation if pad is None else pad] * 4
        weights = self.weights((after, before, size, size), before * size * size)
        x = self.op("Conv", x, weights, pads=pads, strides=[stride] * 2, dilations=[dilation] * 2)
        return self.op("LeakyRelu", x, alpha=0.1)

    def deconv(self, x, before, after, size, stride, pad):
        weights = self.weights((before, after, size, size), before * (size / stride) ** 2)
        return self.op("ConvTranspose", x, weights, pads=[pad] * 4, strides=[stride] * 2)

    def resize(self, x, scale, mode, **attributes):
        scales = self.constant([1, 1, scale, scale])
        return self.op("Resize", x, "", scales, mode=mode, **attributes)

    def crop(self, x, margin):
        ends = ([margin] * 2, [-margin] * 2, [2, 3])
        return self.op("Slice", x, *(self.constant(end, np.int64) for end in ends))

    def mean(self, a, b):
        return self.op("Mul", self.op("Add", a, b), self.constant(0.5))

    def finish(self, output):
        result = helper.make_tensor_value_info(output, self.input.type.tensor_type.elem_type, None)
        graph = helper.make_graph(self.nodes, "g", [self.input], [result], self.constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def shuffle(shape=(1, 3, "h", "w")):
    g, channels = Graph(shape), shape[1]
    x = g.conv(g.conv(g.conv("x", channels, 8), 8, 8, dilation=2), 8, 4 * channels)
    return g.finish(g.mean(g.op("DepthToSpace", x, blocksize=2), g.resize("x", 2, "nearest")))


def doubling():
    g = Graph()
    return g.finish(g.resize("x", 2, "nearest"))


def noise(width, height, channels=3, seed=0):
    """Blocks of random colours, which stay far apart under any blur."""
    random = np.random.default_rng(seed)
    blocks = random.integers(0, 256, (height // 3 + 1, width // 3 + 1, channels), np.uint8)
    return blocks.repeat(3, 0).repeat(3, 1)[:height, :width].copy()


def to_bytes(values):
    return np.clip(np.floor(values * 255 + 0.5), 0, 255)


def one_pass(model, pixels, border=0):
    """Of a model with channels first, and a picture that it takes as it is."""
    pixels = np.pad(pixels, [(border, border)] * 2 + [(0, 0)], "edge")
    [result] = reference(model, {"x": (pixels.transpose(2, 0, 1)[None] / 255).astype("f4")})
    return to_bytes(result[0].transpose(1, 2, 0))


def save(pixels, path):
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(path)


def read(path):
    with Image.open(path) as picture:
        return np.atleast_3d(np.asarray(picture)).astype(np.int16)


def upscale(pumice, folder, model, pixels, *flags):
    """Gives the result, and the report of --json with that of the one file in it."""
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, folder / "model.onnx")
        model = folder / "model.onnx"
    save(pixels, folder / "in.png")
    device = [] if "--device" in flags else ["--device", "cpu"]
    done = pumice(
        "upscale", model, folder / "in.png", folder / "out.png", "--json", *flags, *device
    )
    report = json.loads(done.stdout)
    return read(folder / "out.png"), report | report["files"][0] | {"stderr": done.stderr}


def assert_close(result, expected, levels=1):
    assert result.shape == expected.shape
    assert np.abs(result - expected).max() <= levels
