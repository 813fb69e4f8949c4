"""Writes ncnn models, and runs them in Pumice and in the ncnn wheel."""

import struct

import ncnn
import numpy as np

from builds import GPU

DEVICES = {"cpu": ["--device", "cpu"], "vulkan": ["--device", GPU, "--no-fallback"]}


def bare(values):
    return np.asarray(values, np.float32).tobytes()


def tagged(values, encoding="fp32"):
    """A buffer of weights in one of the .bin's encodings."""
    values = np.asarray(values).ravel()
    if encoding == "palette":
        palette = np.linspace(values.min(), values.max(), 256)
        indices = np.abs(values[:, None] - palette).argmin(axis=1)
        data = struct.pack("<I", 1) + bare(palette) + indices.astype(np.uint8).tobytes()
    else:
        tag, dtype = {
            "fp32": (0, np.float32),
            "scaled": (0x0002C056, np.float32),
            "fp16": (0x01306B47, np.float16),
            "int8": (0x000D4B38, np.int8),
        }[encoding]
        data = struct.pack("<I", tag) + values.astype(dtype).tobytes()
    return data + bytes(-len(data) % 4)


def spell(key, value):
    def number(x):
        return f"{x:e}" if isinstance(x, float) else str(int(x))

    if isinstance(value, str):
        return f'{key}="{value}"'
    if isinstance(value, list):
        return f"{-23300 - key}=" + ",".join(map(number, [len(value), *value]))
    return f"{key}={number(value)}"


def words(key, value):
    def word(x):
        return struct.pack("<f" if isinstance(x, float) else "<i", x)

    if isinstance(value, str):
        return word(-23400 - key) + word(len(value)) + value.encode() + bytes(-len(value) % 4)
    if isinstance(value, list):
        return b"".join(map(word, [-23300 - key, len(value), *value]))
    return word(key) + word(value)


class Net:
    """A model of many independent cases, with seeded inputs and weights."""

    def __init__(self, add_cases=None):
        self.random = np.random.default_rng(1)
        self.layers = []  # (type, name, inputs, outputs, parameters)
        self.weights = b""
        self.blobs = []
        self.feeds = {}
        self.cases = {}  # From an output to its description and its tolerance.
        if add_cases:
            add_cases(self)

    def normal(self, *shape, scale=1.0):
        return (self.random.standard_normal(shape) * scale).astype(np.float32)

    def uniform(self, low, high, *shape):
        return self.random.uniform(low, high, shape).astype(np.float32)

    def integers(self, low, high, *shape):
        return self.random.integers(low, high + 1, shape, dtype=np.int32)

    def input(self, source):
        """`source` is a blob, an array, or the shape of a random array."""
        if isinstance(source, str):
            return source
        (blob,) = self.layer("Input", [])
        self.feeds[blob] = self.normal(*source) if isinstance(source, tuple) else source
        return blob

    def layer(self, kind, inputs, params=None, weights=(), outputs=1):
        inputs = [self.input(source) for source in inputs]
        name = f"{kind}_{len(self.layers)}"
        blobs = [f"{name}_{index}" for index in range(outputs)]
        self.layers.append((kind, name, inputs, blobs, params or {}))
        self.blobs += blobs
        self.weights += b"".join(weights)
        return blobs

    def case(self, kind, inputs, params=None, weights=(), outputs=1, tolerance=1e-4):
        """A layer whose outputs are compared. `tolerance` is a share of their largest value."""
        blobs = self.layer(kind, inputs, params, weights, outputs)
        shapes = [self.feeds[x].shape if x in self.feeds else x for x in self.layers[-1][2]]
        for blob in blobs:
            self.cases[blob] = (f"{blob} of {shapes} with {params}", tolerance)

    def text(self):
        lines = ["7767517", f"{len(self.layers)} {len(self.blobs)}"]
        for kind, name, inputs, outputs, params in self.layers:
            counts = [str(len(inputs)), str(len(outputs))]
            spelled = [spell(*item) for item in params.items()]
            lines.append(" ".join([kind, name, *counts, *inputs, *outputs, *spelled]))
        return "\n".join(lines) + "\n"

    def binary(self):
        data = struct.pack("<3i", 7767517, len(self.layers), len(self.blobs))
        for kind, _, inputs, outputs, params in self.layers:
            head = [ncnn.layer_to_index(kind), len(inputs), len(outputs)]
            head += [self.blobs.index(blob) for blob in inputs + outputs]
            data += struct.pack(f"<{len(head)}i", *head)
            data += b"".join(words(*item) for item in params.items()) + struct.pack("<i", -233)
        return data

    def write(self, folder):
        (folder / "net.bin").write_bytes(self.weights)
        (folder / "net.param").write_text(self.text())
        return folder / "net.param"


def wheel_net(param, packing=True):
    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_packing_layout = 1, packing
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    assert net.load_param(str(param)) == 0
    assert net.load_model(str(param.with_suffix(".bin"))) == 0
    return net


def run_wheel(param, feeds, outputs, packing=True):
    """The wheel's fp32 results on the CPU."""
    net = wheel_net(param, packing)
    results = []
    with net.create_extractor() as extractor:
        extractor.set_light_mode(False)
        for name, array in feeds.items():
            assert extractor.input(name, ncnn.Mat(array).clone()) == 0
        for name in outputs:
            status, result = extractor.extract(name)
            assert status == 0, name
            results.append(np.array(result))
    return results


def run_pumice(pumice, model, feeds, outputs, folder, *flags):
    np.savez(folder / "feeds.npz", **feeds)
    wanted = [word for name in outputs for word in ("--output", name)]
    pumice("run", model, "-i", folder / "feeds.npz", "-o", folder / "out", *wanted, *flags)
    files = {int(path.name.split("_")[0]): path for path in (folder / "out").iterdir()}
    results = [np.load(files[index]) for index in range(len(files))]
    for path in files.values():
        path.unlink()
    return results


def assert_cases(net, results, expected):
    """Fails with every case that differs."""
    faults = []
    for (case, tolerance), got, want in zip(net.cases.values(), results, expected, strict=True):
        assert np.isfinite(want).all() and want.any(), f"{case} proves nothing"
        if got.shape != want.shape:
            faults.append(f"{case}: shape {got.shape}, not {want.shape}")
        elif not (error := np.abs(got - want).max() / np.abs(want).max()) <= tolerance:
            faults.append(f"{case}: off by {error:.2g}")
    assert not faults, "\n".join(faults)


def check(pumice, net, folder, flags, reference=None):
    """Compares all cases with the wheel, which runs `reference` if there is one."""
    param = net.write(folder)
    results = run_pumice(pumice, param, net.feeds, net.cases, folder, "--precision", "fp32", *flags)
    reference = reference or net
    assert_cases(net, results, run_wheel(reference.write(folder), reference.feeds, reference.cases))


def warp(image, flow):
    """rife.Warp: bilinear samples at each pixel plus its flow, with the edge repeated outside."""
    _, height, width = image.shape
    rows, columns = np.mgrid[:height, :width]
    x, y = np.clip(columns + flow[0], 0, width - 1), np.clip(rows + flow[1], 0, height - 1)
    left, top = x.astype(int), y.astype(int)
    right, bottom = np.minimum(left + 1, width - 1), np.minimum(top + 1, height - 1)
    upper = image[:, top, left] * (1 - x + left) + image[:, top, right] * (x - left)
    lower = image[:, bottom, left] * (1 - x + left) + image[:, bottom, right] * (x - left)
    return (upper * (1 - y + top) + lower * (y - top)).astype(np.float32)
