"""Writes models with their inputs for tests/faults/sweep.c, and runs that."""

import ctypes as c
import subprocess
from collections import Counter

import numpy as np
import onnx

import executorch_fixtures
import onnx_nodes
import test_ncnn_layers
import test_ncnn_products
import vgf_fixtures
from binding import DTYPES, INPUTS, Dims, Failure, Model, Session, Tensor
from builds import ROOT, library_beside_program
from ncnn_nets import Net, bare, tagged
from onnx_text import floats, parse

PROGRAM = "tests/faults/faults_sweep"


def build():
    """The optimised build has no tests."""
    own = library_beside_program().parent
    return own if (own / PROGRAM).exists() else ROOT / "build/sanitize"


def lines_of(*arguments):
    command = [build() / PROGRAM, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    return [line.split() for line in result.stdout.splitlines()]


def census(path, device, loads):
    """The host's blocks and Vulkan's objects that are alive after each run, and each release."""
    lines = lines_of("-d", device, "-l", loads, "none", path)
    return ([tuple(rest) for word, *rest in lines if word == at] for at in ("run", "release"))


def sweep(faults, scenarios, *flags):
    """For each fault, how many points were tried, and how many of those gave an error."""
    tried, failed = Counter(), Counter()
    for fault, _, *counts in lines_of(*flags, faults, *scenarios):
        tried[fault] += int(counts[0])
        failed[fault] += int(counts[1])
    print(*flags, {fault: (tried[fault], failed[fault]) for fault in tried})
    return tried, failed


def write(path, content, *runs):
    """Each run is a list of arrays, in the order of the model's inputs."""
    path.write_bytes(content)
    with path.with_name(f"{path.name}.inputs").open("wb") as file:
        for array in (np.asarray(x) for run in runs for x in run):
            head = Tensor(DTYPES.index(array.dtype), array.ndim, Dims(*array.shape))
            file.write(c.string_at(c.byref(head), c.sizeof(head)))
            file.write(array.tobytes() + bytes(-array.nbytes % 16))
    return path


def ncnn(folder, name, net, *later_runs):
    (folder / f"{name}.bin").write_bytes(net.weights)
    return write(folder / f"{name}.param", net.text().encode(), net.feeds.values(), *later_runs)


def executorch(folder, name, kind):
    case, stem = executorch_fixtures.fixture(name), f"{name.replace('/', '_')}_{kind}"
    if f"{kind}.ptd" in case.files:
        (folder / f"{stem}.ptd").write_bytes(case.files[f"{kind}.ptd"])
    return write(folder / f"{stem}.pte", case.program(kind), case.inputs())


def vgf(folder, name):
    case = vgf_fixtures.fixture(name)
    types = (dtype for dtype, _ in Model(case.model).values(INPUTS).values())
    return write(folder / f"{name}.vgf", case.model, map(vgf_fixtures.signed, case.feeds, types))


def vgf_with_shader(folder):
    with np.load(ROOT / "tests/vgf/chains/warp.npz") as file:
        feeds = [file[key] for key in file if key.startswith("input")]
        return write(folder / "warp.vgf", file["model"].tobytes(), feeds)


# The smallest of each format ----------------------------------------------------------------------


def tiny_ncnn(folder):
    """Its second size gets an elastic plan."""
    net = Net()
    weights = [tagged(net.normal(24), "fp16"), bare(net.normal(8))]
    net.layer("Convolution", [(3, 4, 5)], {0: 8, 1: 1, 5: 1, 6: 24, 9: 1}, weights)
    return ncnn(folder, "tiny", net, [floats(3, 4, 7)])


def tiny_onnx(folder):
    """It has two stages, a step on the CPU, and types that are converted."""
    model = parse("""g (double[20,10] x) => (float[] y, int64[] where) {
        single = Cast<to = 1>(x)  positive = Relu(single)  where = NonZero(positive)
        places = Cast<to = 1>(where)  y = Softmax(places) }""")
    return write(folder / "tiny.onnx", model.SerializeToString(), [floats(20, 10).astype("f8")])


def for_the_plug_in(folder):
    """The example takes both ends, and leaves the middle."""
    model = parse("""g (float[2,3] x) => (float[2,3] y) <float[3] bias = {1, 2, 3}> {
        a = Add(x, bias)  b = Softmax(a)  y = Mul(b, x) }""")
    return write(folder / "parted.onnx", model.SerializeToString(), [floats(2, 3)])


TINY = {
    "ncnn": tiny_ncnn,
    "onnx": tiny_onnx,
    "pte": lambda folder: executorch(folder, "container/state", "portable"),
    "vgf": lambda folder: vgf(folder, "scalars"),
    "pum": lambda folder: f"compile:{tiny_ncnn(folder)}",
    "upscale": lambda _: "upscale",
    "links": lambda _: "links",
    "list": lambda _: "list",
}


# All the fixtures ---------------------------------------------------------------------------------


def every_ncnn(folder):
    families = test_ncnn_layers.FAMILIES + test_ncnn_products.FAMILIES
    return [ncnn(folder, family.__name__, Net(family)) for family in families]


def every_onnx(folder):
    def runs(case):
        try:
            return case.is_plain and Session(Model(case.folder / "model.onnx")).run(case.feeds())
        except Failure:
            return False

    def content(case):
        return onnx.load(case.folder / "model.onnx").SerializeToString()

    cases = filter(runs, map(onnx_nodes.case, onnx_nodes.NAMES))
    return [write(folder / f"{x.name}.onnx", content(x), x.feeds().values()) for x in cases]


def every_executorch(folder):
    cases = [x for x in executorch_fixtures.all_fixtures() if x.runs[0]["method"] == "forward"]
    return [executorch(folder, case.name, kind) for case in cases for kind in case.kinds]


def every_vgf(folder):
    return [vgf(folder, name) for name in vgf_fixtures.NAMES]


EVERY = {"ncnn": every_ncnn, "onnx": every_onnx, "pte": every_executorch, "vgf": every_vgf}
