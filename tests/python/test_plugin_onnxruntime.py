"""The plug-in for ONNX Runtime on its CPU provider, against each format's own results."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import executorch_fixtures
import onnx_nodes
import vgf_fixtures
from binding import INPUTS, Model, Session, call
from builds import ROOT, run_sanitized
from ncnn_nets import run_wheel
from onnx_compare import assert_near, oracle, pictures
from onnx_nets import Model as Net
from onnx_text import assert_same, check, floats, load, reference
from plugin_tools import places, plan_of, save

DEVICE = "onnxruntime:rest=cpu"
LIBRARY = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.*"))
DENOISER = ROOT / "examples/denoise/denoise.param"
SMALL = "m (float[N, 4] x) => (float[N, 4] y) { a = Exp(x) y = Add(a, x) }"


def some(cases, quick):
    """All of them, of which those that are not `quick` are slow."""
    return [pytest.param(case, marks=() if quick(case) else pytest.mark.slow) for case in cases]


# Every format


@pytest.mark.parametrize("options", ["rest=cpu", "rest=vulkan,skip=pool+matmul"])
def test_onnx_model(pumice, models, options):
    path, feeds = models / "onnx/mnist/mnist.onnx", {"Input3": floats(1, 1, 28, 28)}
    session = Session(Model(path), f"onnxruntime:{options}", mask="no-matrices", no_fallback=True)
    assert_near(session.run(feeds), oracle(path).run(None, feeds), 1e-5)
    if "vulkan" in options:
        assert (session.plan.partitions, session.plan.dispatches > 0) == (4, True)
        found = places(plan_of(pumice, path, f"onnxruntime:{options}", "--mask", "no-matrices"))
        assert (found["Conv"], found["MaxPool"]) == ({"onnxruntime"}, {"vulkan"})


@pytest.mark.parametrize("options", ["rest=cpu", "rest=vulkan,ops=conv+reshape"])
def test_ncnn_model(models, options):
    path, x = models / "ncnn/mtcnn-rnet/det2.param", floats(3, 24, 24)
    session = Session(Model(path), f"onnxruntime:{options}", mask="no-matrices", no_fallback=True)
    expected = run_wheel(path, {"data": x}, ["conv5-2", "prob1"])
    assert_near(session.run({"data": x}), expected, 1e-5)
    assert (session.plan.dispatches > 0) == ("vulkan" in options)


def test_vgf_model_is_exact(models):
    file, shape = vgf_fixtures.REAL_MODELS["vww4"]
    session = Session(Model(models / file), DEVICE, no_fallback=True)
    outputs = vgf_fixtures.Fixture(None, [vgf_fixtures.picture(shape)], []).run(session)
    expected = json.loads((vgf_fixtures.FOLDER / "real_models.json").read_text())["vww4"]
    assert vgf_fixtures.digest(outputs) == expected


QUICK_PROGRAMS = ("networks/", "decoder/floats", "quantized/int8_net", "xnnpack/four_bit_w")
PROGRAMS = [case.name for case in executorch_fixtures.all_fixtures()]


@pytest.mark.parametrize("name", some(PROGRAMS, lambda name: name.startswith(QUICK_PROGRAMS)))
def test_executorch_program(name):
    """Decoders among them keep their state from run to run."""
    case = executorch_fixtures.fixture(name)
    for kind in case.kinds:
        executorch_fixtures.check(case, kind, DEVICE, fallback=True)


def test_state_stays_on_the_gpu():
    case = executorch_fixtures.fixture("container/cache")
    executorch_fixtures.check(case, case.kinds[0], "onnxruntime:rest=vulkan", fallback=True)


QUICK_GRAPHS = ("bits", "casts", "rescales", "wide_products", "resizes")


@pytest.mark.parametrize("name", some(vgf_fixtures.NAMES, QUICK_GRAPHS.__contains__))
def test_vgf_graph(name):
    vgf_fixtures.fixture(name).check(DEVICE, fallback=True)


# ONNX's GridSample takes positions from -1 to 1, so a pixel's centre is missed by a rounding error,
# and an expected zero by about 1e-7.
ROUNDED = {"basic_deform_conv_with_padding", "gridsample_aligncorners_true"}


@pytest.mark.parametrize("stride", [8, pytest.param(1, marks=pytest.mark.slow)])
def test_onnx_node_tests(stride):
    for name in sorted(set(onnx_nodes.NAMES[::stride]) - ROUNDED):
        found = onnx_nodes.outcome(DEVICE, name)
        assert found.kind == onnx_nodes.outcome("cpu", name).kind, (name, found.reason)
    for case in map(onnx_nodes.case, ROUNDED):
        results = Session(Model(case.folder / "model.onnx"), DEVICE).run(case.feeds())
        assert_same(results, case.arrays("output", case.graph.output))


@pytest.mark.slow
def test_node_tests_under_the_sanitizers():
    run_sanitized(onnx_nodes.__file__, DEVICE, "convtr", "resize", "norm", "quant", "lstm", "atten")


# What ONNX Runtime's optimiser makes of it


def optimized(path, folder):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    onnxruntime.InferenceSession(path, options)
    return Counter(node.op_type for node in onnx.load(folder / "optimized.onnx").graph.node)


def written(path, feeds, folder):
    """Gives the results, and the ops that ONNX Runtime ends up with."""
    results = Session(Model(path), f"{DEVICE},dump={folder}", no_fallback=True).run(feeds)
    (partition,) = folder.glob("partition_*.onnx")
    onnx.checker.check_model(partition)
    return results, optimized(partition, folder)


def test_a_real_model_keeps_its_fusions(models, tmp_path):
    path = models / "onnx/ppocr-cls/cls.onnx"
    feeds = {"x": pictures(models, ["dog.jpg"], 48, 192) / 127.5 - 1}
    results, ops = written(path, feeds, tmp_path)
    assert_near(results, oracle(path).run(None, feeds), 1e-5)
    assert ops - optimized(path, tmp_path) == {}


def test_an_int8_model_is_computed_in_integers(models, tmp_path):
    path = models / "onnx/micro-kws-qdq/micro_kws_m_static_qdq.onnx"
    feeds = {"serving_default_input:0": floats(4, 1960)}
    (result,), ops = written(path, feeds, tmp_path)
    assert np.abs(result - oracle(path).run(None, feeds)[0]).max() < 1.5 / 255
    assert (ops["QLinearConv"], ops["QGemm"], ops["QLinearSoftmax"]) == (3, 3, 1)
    assert set(ops) - set(optimized(path, tmp_path)) == {"QGemm"}


def test_a_weight_just_short_of_level_128_keeps_its_sign():
    text = """m (uint8[1, 2] x) => (uint8[1, 1] y)
        <float[2, 1] w = {-1, 0.999999}, float one = {1}, uint8 zero = {0}>
        { a = DequantizeLinear(x, one, zero) p = MatMul(a, w) y = QuantizeLinear(p, one, zero) }"""
    check(text, {"x": np.uint8([[10, 50]])}, device=DEVICE)


def test_images_without_a_batch_axis_get_one_for_good(tmp_path):
    _, ops = written(
        DENOISER, {next(iter(Model(DENOISER).values(INPUTS))): floats(3, 16, 16)}, tmp_path
    )
    assert (ops["Reshape"], ops["DepthToSpace"]) == (2, 1)
    assert not {"Relu", "LeakyRelu", "Max"} & set(ops)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("Gelu(x)", {"Gelu"}),
        ('Gelu <approximate = "tanh"> (x)', {"Gelu"}),
        ("HardSwish(x)", {"HardSigmoid", "Mul"}),
        ("LayerNormalization(x, row, row)", {"LayerNormalization"}),
        ("InstanceNormalization(x, each, each)", {"InstanceNormalization"}),
        ("DepthToSpace <blocksize = 2> (x)", {"DepthToSpace"}),
        ('DepthToSpace <blocksize = 2, mode = "CRD"> (x)', {"DepthToSpace"}),
    ],
)
def test_a_spelling_becomes_its_op_again(tmp_path, node, expected):
    constants = "<float[2] row = {1, 2}, float[8] each = {1, 2, 3, 4, 5, 6, 7, 8}>"
    text = f"m (float[1, 8, 3, 2] x) => (float[N, C, H, W] y) {constants} {{ y = {node} }}"
    feeds, path = {"x": floats(1, 8, 3, 2)}, save(tmp_path, text)[0]
    results, ops = written(path, feeds, tmp_path)
    assert_same(results, reference(onnx.load(path), feeds))
    assert set(ops) == expected


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_cell_takes_its_product_back(tmp_path, op, gates):
    net, more = Net(21), {"linear_before_reset": 1} if op == "GRU" else {}
    weights = [floats(2, 3 * gates, 4), floats(2, 3 * gates, 3, seed=1), floats(2, 6 * gates)]
    more |= {"hidden_size": 3, "direction": "bidirectional", "outputs": 2 + (op == "LSTM")}
    net(op, net.floats(5, 2, 4), *weights, **more)
    results, ops = written(save(tmp_path, net.proto())[0], net.feeds, tmp_path)
    assert_same(results, reference(net.proto(), net.feeds))
    assert (ops[op], ops["Gemm"], ops["MatMul"]) == (2, 0, 0)


# Sessions


def test_changing_shapes_and_stages():
    text = """m (float[N] x) => (float[M] y) {
        e = Sin(x) zero = Constant <value_float = 0.0> () keep = Greater(e, zero)
        some = Compress(e, keep) y = Exp(some)
    }"""
    session = check(text, *({"x": floats(n)} for n in (5, 9, 30)), device=DEVICE)
    assert session.plan.partitions > 0


@pytest.mark.parametrize("rest", ["cpu", "vulkan,skip=exp"])
def test_an_output_feeds_the_next_run(rest):
    """The plug-in reads the caller's inputs in place, but must not read what it overwrites."""
    text = "m (float[4, 4] x) => (float[4, 4] y, float[4, 4] z) { y = MatMul(x, x) z = Exp(x) }"
    session, x = Session(load(text), f"onnxruntime:rest={rest}"), floats(4, 4) / 2
    session.link("y", "x")
    session.run({"x": x})
    for _ in range(2):
        x = x @ x
        assert_same(session.run({})[1:], [np.exp(x)])


def test_threads_and_sealed_sessions():
    model, x = load(SMALL), floats(100, 4)

    def work(options):
        session = Session(model, DEVICE + options)
        session.run({"x": x})
        if not options:
            call("session_seal", session.handle)
        return [session.run({"x": x * i})[0] for i in range(3)]

    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(work, ["", "", ",skip=add", ",skip=exp"]):
            assert_same(found, [np.exp(x * i) + x * i for i in range(3)])


def test_a_profile_names_kernels_and_nodes_and_leaves_no_file(pumice, models, tmp_path):
    flags = ["--device", "onnxruntime", "--profile", "--runs", 2, "--json"]
    result = pumice(
        "bench", models / "onnx/mnist/mnist.onnx", *flags, env={"TMPDIR": str(tmp_path)}
    )
    (step,) = json.loads(result.stdout)["steps"]
    convolutions = [part for part in step["parts"] if "Conv" in part["kernel"]]
    assert [part["nodes"] for part in convolutions] == ["ReLU32", "ReLU114"]
    assert all(part["time_ms"] > 0 for part in convolutions)
    assert (result.stderr, list(tmp_path.iterdir())) == ("", [])


def test_the_benchmark_runs(pumice, models):
    command = [sys.executable, ROOT / "bench/plugin.py", models / "onnx/mnist/mnist.onnx"]
    command += ["--pumice", pumice.program, "--rounds", "1", "--seconds", "0", "--threads", "1"]
    assert subprocess.check_output(command, text=True).endswith("| 1 + 0 |\n")


# Finding ONNX Runtime


@pytest.fixture
def alone(pumice, tmp_path, monkeypatch):
    """Runs a copy of the plug-in outside the source tree, where only `env` leads to a library."""
    monkeypatch.chdir(tmp_path)
    plugin = shutil.copy(pumice.program.parent / "pumice-plugins/onnxruntime.so", tmp_path)
    model = save(tmp_path, SMALL, x=floats(1, 4))
    unset = ["PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PUMICE_ONNXRUNTIME"]

    def run(options="", **env):
        flags = ["--device", f"{plugin}:rest=cpu,{options}".rstrip(",")]
        return pumice("run", *model, *flags, check=False, env=dict.fromkeys(unset, "") | env)

    return run


def plant(prefix):
    """Makes a Python environment with the wheel. Gives the folder of its packages."""
    packages = prefix / "lib/python3.99/site-packages"
    (packages / "onnxruntime/capi").mkdir(parents=True)
    (packages / "onnxruntime/capi" / LIBRARY.name).symlink_to(LIBRARY)
    (prefix / "bin").mkdir()
    (prefix / "bin/python3").symlink_to("/bin/true")
    return packages


def test_each_way_to_the_library(alone, tmp_path):
    prefix = tmp_path / "an [odd] name"
    packages = plant(prefix)
    assert alone(f"library={LIBRARY}").returncode == 0
    for variable, value in [
        ("PUMICE_ONNXRUNTIME", LIBRARY),
        ("LD_LIBRARY_PATH", LIBRARY.parent),
        ("PYTHONPATH", packages),
        ("VIRTUAL_ENV", prefix),
        ("PATH", f"/none:{prefix}/bin/"),
    ]:
        assert alone(**{variable: str(value)}).stderr == "", variable


def test_the_library_never_comes_from_the_working_directory(alone, tmp_path):
    """What lies there is no library, so loading it would be another error."""
    packages = plant(tmp_path)
    (packages / "onnxruntime/capi" / LIBRARY.name).unlink()
    for folder in (packages / "onnxruntime/capi", tmp_path):
        (folder / "libonnxruntime.so.1").write_text("planted")
    relative = {"PATH": ":bin:.", "PYTHONPATH": os.path.relpath(packages), "VIRTUAL_ENV": "."}
    result = alone(**relative, LD_LIBRARY_PATH=":.")
    # Unless the system has one.
    assert result.returncode == 0 or "not found. Get it with `pip install onnx" in result.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("library=/none/libonnxruntime.so", "cannot load ONNX Runtime's library: /none/"),
        ("library=./onnxruntime.so", "is not ONNX Runtime"),
        ("library=libonnxruntime.so", "must be a path"),
        ("speed=9", 'there is no option "speed"'),
        (f"library={LIBRARY},qnn", "Get it with `pip install onnxruntime-qnn`"),
        (f"library={LIBRARY},qnn,provider_library=/none.so", "library /none.so is missing"),
        (f"library={LIBRARY},dump=/none", "cannot write /none/partition_0.onnx"),
    ],
)
def test_a_wrong_option_is_a_clear_error(alone, options, words):
    result = alone(options)
    assert result.returncode == 1
    assert words in result.stderr
