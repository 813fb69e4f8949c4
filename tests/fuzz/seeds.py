"""The inputs from which each target starts: the tests' fixtures, and the cases of their generators.

Each generated case is a model of its own, since the search is as fast as its inputs are small.

    tools/env python tests/fuzz/seeds.py TARGET FOLDER
"""

import hashlib
import io
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/python"))

import executorch_fixtures  # noqa: E402
import ncnn_nets  # noqa: E402
import onnx_nodes  # noqa: E402
import onnx_text  # noqa: E402
import test_ncnn_detection as ncnn_detection  # noqa: E402
import test_ncnn_layers as ncnn_layers  # noqa: E402
import test_ncnn_products as ncnn_products  # noqa: E402
import test_onnx_control as onnx_control  # noqa: E402
import test_onnx_network as onnx_network  # noqa: E402
import test_onnx_tensor as onnx_tensor  # noqa: E402
import test_vgf_shaders as shaders  # noqa: E402
import vgf_fixtures  # noqa: E402
from vgf_shaders import spirv  # noqa: E402

SEPARATOR = b"\n-=-=-\n"  # As in fuzz.h.
MOST_BYTES = 96 << 10
MOST_DATA_BYTES = 512


def joined(model, weights=b"", feeds=()):
    data = b"".join(np.asarray(feed).tobytes() for feed in feeds)
    return SEPARATOR.join([model, weights, data[:MOST_DATA_BYTES]])


def ancestors(nodes, last, reads, writes):
    """The nodes that lead to `last`, and that one."""
    kept, needed = [], set(writes(last))
    for node in reversed(nodes):
        if needed & set(writes(node)):
            kept.insert(0, node)
            needed |= set(reads(node)) - {""}
    return kept, needed


# ncnn ---------------------------------------------------------------------------------------------


class Net(ncnn_nets.Net):
    """Declares the shapes of its inputs, and knows the weights of each layer."""

    def __init__(self, add_cases=None):
        self.buffers = {}
        super().__init__(add_cases)

    def input(self, source):
        blob = super().input(source)
        if not isinstance(source, str):
            shape = self.feeds[blob].shape
            keys = (0, 1, 11, 2) if len(shape) == 4 else (0, 1, 2)
            self.layers[-1][4].update(zip(keys, reversed(shape), strict=False))
        return blob

    def layer(self, kind, inputs, params=None, weights=(), outputs=1):
        blobs = super().layer(kind, inputs, params, weights, outputs)
        self.buffers[self.layers[-1][1]] = b"".join(weights)
        return blobs

    def up_to(self, last):
        part = Net()
        part.layers, _ = ancestors(self.layers, last, lambda x: x[2], lambda x: x[3])
        part.blobs = [blob for layer in part.layers for blob in layer[3]]
        part.weights = b"".join(self.buffers[layer[1]] for layer in part.layers)
        part.feeds = {blob: self.feeds[blob] for blob in part.blobs if blob in self.feeds}
        return part


def ncnn(spell):
    """Without weights, the target has them made up, so that their sizes can change."""
    detection = [ncnn_detection.ssd, ncnn_detection.yolo, ncnn_detection.regions]
    for net in map(Net, ncnn_layers.FAMILIES + ncnn_products.FAMILIES + detection):
        for part in (net.up_to(layer) for layer in net.layers if layer[0] != "Input"):
            yield joined(spell(part), part.weights, part.feeds.values())
            if part.weights:
                yield spell(part)


def ncnn_text():
    yield from ncnn(lambda net: net.text().encode())
    yield (ROOT / "examples/denoise/denoise.param").read_bytes()


# ONNX ---------------------------------------------------------------------------------------------


def onnx_forms(model, feeds):
    """As it is, and with all but its first input as constants, as weights usually are."""
    graph = model.graph
    yield joined(model.SerializeToString(), feeds=[feeds[port.name] for port in graph.input])
    if len(graph.input) > 1:
        for port in graph.input[1:]:
            graph.initializer.append(onnx.numpy_helper.from_array(feeds[port.name], port.name))
        del graph.input[1:]
        yield joined(model.SerializeToString(), feeds=[feeds[graph.input[0].name]])


def onnx_parts(generator):
    whole = generator.proto()
    nodes, opsets = list(whole.graph.node), whole.opset_import
    for last in nodes:
        kept, needed = ancestors(nodes, last, lambda x: x.input, lambda x: filter(None, x.output))
        inputs = [port for port in whole.graph.input if port.name in needed]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in last.output if name]
        constants = [tensor for tensor in whole.graph.initializer if tensor.name in needed]
        graph = onnx.helper.make_graph(kept, "g", inputs, outputs, constants)
        yield from onnx_forms(onnx.helper.make_model(graph, opset_imports=opsets), generator.feeds)


def onnx_models():
    for case in map(onnx_nodes.case, onnx_nodes.NAMES):
        model = onnx.load(case.folder / "model.onnx")
        if case.is_plain:
            yield from onnx_forms(model, case.feeds())
        else:
            yield joined(model.SerializeToString())
    for group in onnx_network.GROUPS + onnx_tensor.GROUPS:
        yield from onnx_parts(group())
    for text in (onnx_control.COUNTED, onnx_control.WHILE, onnx_control.CHAINED):
        yield joined(onnx_text.parse(text).SerializeToString(), feeds=[onnx_text.floats(4, 10), 3])
    yield joined(external_weights(), bytes(56))


def external_weights():
    weights = onnx.numpy_helper.from_array(np.arange(6), "w")
    onnx.external_data_helper.set_external_data(weights, "w.bin", 8, 48)
    weights.ClearField("raw_data")
    model = onnx_text.parse("g (int64[N,6] x) => (int64[N,6] y) { y = Add(x, w) }")
    model.graph.initializer.append(weights)
    return model.SerializeToString()


# The others ---------------------------------------------------------------------------------------


def programs():
    for case in executorch_fixtures.all_fixtures() + executorch_fixtures.all_fixtures(refused=True):
        feeds = case.inputs() if case.runs else []
        for name in (name for name in case.files if name.endswith("pte")):
            yield joined(case.files[name], case.files.get(name[:-1] + "d", b""), feeds)


def programs_with_data():
    return (seed for seed in programs() if seed.split(SEPARATOR)[1])


def vgf_files():
    for case in map(vgf_fixtures.fixture, vgf_fixtures.NAMES):
        yield joined(case.model, feeds=case.feeds)
    for path in sorted((ROOT / "tests/vgf/chains").glob("*.npz")):
        yield joined(np.load(path)["model"].tobytes())
    yield from map(joined, [shaders.passing(), shaders.scaling()])


def spirv_modules():
    for path in sorted(ROOT.glob("tests/spirv/*.comp")):
        source = path.read_text().replace("#version", "//")
        yield spirv(source, "1.3" if "_vk13" in path.name else "1.1")
    yield from map(spirv, [shaders.SCALE, shaders.IMAGES, shaders.PASSED])


def arrays():
    for dtype, order in product(["<f4", ">f8", "<f2", "?", "u1", ">i2", "<i8"], "CF"):
        yield np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    yield from (np.float32(1), np.zeros((0, 3)), np.zeros(2, [("a", "f4")]), np.array(["text"]))


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def npy_files():
    for array, version in product(arrays(), [(1, 0), (2, 0), (3, 0)]):
        yield written(np.lib.format.write_array, np.asanyarray(array), version)


def npz_files():
    for array, write in product(arrays(), [np.savez, np.savez_compressed]):
        yield written(write, x=array, other=np.ones(3))


def compiled_files():
    """From a few models of each format, by the program, and one of them with blobs."""
    external = joined(external_weights(), bytes(56))
    sources = [external, *programs_with_data(), joined(shaders.scaling()), next(vgf_files())]
    sources += [joined(executorch_fixtures.fixture("container/methods").program("portable"))]
    sources += [next(seed for seed in ncnn_text() if b"InnerProduct" in seed)]
    for source, device in [*product(sources, ["cpu"]), (sources[-1], "vulkan")]:
        with tempfile.TemporaryDirectory() as name:
            model, weights, _ = source.split(SEPARATOR)
            Path(name, "w").write_bytes(model)
            Path(name, "w.ptd" if model[4:8] == b"ET12" else "w.bin").write_bytes(weights)
            command = [os.environ["PUMICE"], "compile", "w", "--device", device, "-o", "w.pum"]
            subprocess.run(command, cwd=name, capture_output=True, check=False)
            yield from (path.read_bytes() for path in Path(name).glob("w.pum"))


TARGETS = {
    "ncnn-text": ncnn_text,
    "ncnn-binary": lambda: ncnn(Net.binary),
    "onnx": onnx_models,
    "pte": programs,
    "ptd": programs_with_data,
    "vgf": vgf_files,
    "spirv": spirv_modules,
    "npy": npy_files,
    "npz": npz_files,
    "pum": compiled_files,
    "cache": lambda: (bytes(range(size)) for size in (1, 15, 16, 17, 200)),
}


def write(target, folder):
    """Gives the files, which are named as libFuzzer names its own."""
    folder.mkdir(parents=True, exist_ok=True)
    seeds = (seed for seed in TARGETS[target]() if len(seed) <= MOST_BYTES)
    files = {folder / hashlib.sha1(seed).hexdigest(): seed for seed in seeds}
    for path, seed in files.items():
        path.write_bytes(seed)
    return list(files)


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
