"""Models of every format in Chromium and in Node, against the native library on the CPU.

Fixtures are also held to the results of their format's own runtime. The slow tests take all of
them, and the real models, through Chromium, whose WGSL compiler is stricter than wgpu-native's.
"""

import numpy as np
import pytest

import vgf_fixtures
from binding import INPUTS, Model
from builds import ROOT
from executorch_fixtures import all_fixtures, difference, fixture
from nets import (
    assert_near,
    executorch_files,
    executorch_runs,
    files_beside,
    on_cpu,
    onnx_bytes,
    run,
    vgf_feeds,
)
from onnx_text import floats

BLUR = """7767517
3 3
Input x 0 1 x
ConvolutionDepthWise blur 1 1 x b 0=4 1=3 4=1 5=1 6=36 7=4 9=1
Interp grow 1 1 b y 0=2 1=2.0 2=2.0
"""
CLASSIFIER = """g (float[1, 4, h, w] x, float[8, 4, 3, 3] k, float[8, 5] m) => (float[1, 5] y) {
    c = Conv <pads = [1, 1, 1, 1]> (x, k)
    r = Relu(c)
    p = GlobalAveragePool(r)
    f = Flatten(p)
    s = MatMul(f, m)
    y = Softmax(s)
}"""


def check_against_cpu(host, url, source, *feeds, tolerance=1e-5, **options):
    results = run(host, url, *({"inputs": inputs} for inputs in feeds), **options)
    for inputs, result in zip(feeds, results, strict=True):
        assert_near(result["outputs"], on_cpu(source, inputs), tolerance)
        assert (result["plan"]["dispatches"] > 0) == (host.device == "webgpu")
    return results[-1]["plan"]


def check_executorch(host, site, case, kind, precision="fp32"):
    files, runs = executorch_files(case, kind), executorch_runs(case)
    tolerance = case.tolerance if precision == "fp32" else case.fp16_tolerance
    for index, result in enumerate(run(host, site.add(files), *runs, precision=precision)):
        for got, want in zip(result["outputs"], case.outputs(index), strict=True):
            assert not difference(got, want, tolerance), index


def check_vgf(host, site, name):
    case = vgf_fixtures.fixture(name)
    (result,) = run(host, site.add({"net.vgf": case.model}), {"inputs": vgf_feeds(case)})
    for got, want in zip(result["outputs"], case.outputs, strict=True):
        tolerance = vgf_fixtures.TOLERANCES.get(want.dtype.name)
        assert not difference(got, vgf_fixtures.signed(want, got.dtype), tolerance)


def test_ncnn(host, site, tmp_path):
    (tmp_path / "net.param").write_text(BLUR)
    (tmp_path / "net.bin").write_bytes(bytes(4) + floats(4 * 9 + 4).tobytes())
    path = tmp_path / "net.param"
    plan = check_against_cpu(host, site.add(files_beside(path)), path, {"x": floats(4, 9, 12)})
    assert host.device == "cpu" or plan["cpuOps"] == 0


@pytest.mark.parametrize(
    ("precision", "tolerance", "sizes"),
    [
        ("fp16", 5e-3, [(9, 12)] * 3),
        pytest.param("fp32", 1e-5, [(9, 12), (7, 5), (9, 12)], marks=pytest.mark.slow),
    ],
)
def test_onnx(host, site, precision, tolerance, sizes):
    model, weights = onnx_bytes(CLASSIFIER), {"k": floats(8, 4, 3, 3) / 6, "m": floats(8, 5)}
    feeds = [{"x": floats(1, 4, *size, seed=n)} | weights for n, size in enumerate(sizes)]
    url = site.add({"net.onnx": model})
    plan = check_against_cpu(host, url, model, *feeds, tolerance=tolerance, precision=precision)
    assert plan["precision"] == (precision if host.device == "webgpu" else "fp32")


def test_executorch(host, site):
    case = fixture("networks/residual_block")
    model = case.program("xnnpack")
    check_against_cpu(host, site.add({"net.pte": model}), model, case.feeds(Model(model)))


@pytest.mark.parametrize("name", ["external_weights", "shared_state", "wide_integers"])
def test_executorch_weights_methods_and_state(host, site, name):
    case = fixture(f"container/{name}")
    check_executorch(host, site, case, case.kinds[0])


def test_a_compiled_file_runs_from_its_source(host, site):
    file = (ROOT / "tests/compiled/version1.pum").read_bytes()
    check_against_cpu(host, site.add({"net.pum": file}), file, {"data": floats(3, 6, 7)})


def test_vgf(host, site):
    case = vgf_fixtures.fixture("unsigned_pixels")
    check_against_cpu(host, site.add({"net.vgf": case.model}), case.model, vgf_feeds(case))


# WGSL allows this.
LATITUDES = {"casts": "SwiftShader's pack2x16float() makes a NaN of an infinity"}


def expect_latitude(request, name):
    if name in LATITUDES:
        mark = pytest.mark.xfail(reason=LATITUDES[name], raises=AssertionError, strict=True)
        request.applymarker(mark)


def programs(wanted=lambda case: True):
    cases = filter(wanted, all_fixtures())
    each = [pytest.param(c, kind, id=f"{c.name}-{kind}") for c in cases for kind in c.kinds]
    return pytest.mark.parametrize(("case", "kind"), each)


def test_every_fixture_in_32_bits(node, site):
    """Nothing else runs the library where size_t and pointers are that narrow."""
    for case in all_fixtures():
        for kind in case.kinds:
            check_executorch(node, site, case, kind)
    for name in vgf_fixtures.NAMES:
        check_vgf(node, site, name)


@pytest.mark.slow
@programs()
def test_executorch_fixture(chromium, site, request, case, kind):
    expect_latitude(request, case.name)
    check_executorch(chromium, site, case, kind)


@pytest.mark.slow
@programs(lambda case: case.fp16_tolerance)
def test_executorch_fixture_in_half(chromium, site, case, kind):
    check_executorch(chromium, site, case, kind, "fp16")


@pytest.mark.slow
@pytest.mark.parametrize("name", vgf_fixtures.NAMES)
def test_vgf_fixture(chromium, site, request, name):
    expect_latitude(request, name)
    check_vgf(chromium, site, name)


# The shape of the first input, where the file leaves it open, and the range of its values.
REAL_MODELS = {
    "ncnn/realesr-animevideov3-x2/realesr-animevideov3-x2.param": ((3, 24, 32), 1),
    "ncnn/waifu2x-upconv7-photo/noise0_scale2.0x_model.param": ((3, 32, 40), 1),
    "ncnn/fastestdet/FastestDet.param": ((3, 96, 160), 1),
    "ncnn/mtcnn-rnet/det2.param": ((3, 24, 24), 1),
    "ncnn/yolov5n-pnnx/yolov5n-7.ncnn.param": ((3, 96, 160), 1),
    "onnx/magika/model.onnx": ((1, 2048), 256),
    "onnx/mnist/mnist.onnx": ((1, 1, 28, 28), 1),
    "onnx/ppocr-cls/cls.onnx": ((1, 3, 48, 192), 1),
    "onnx/ultraface-rfb-320/version-RFB-320.onnx": ((1, 3, 240, 320), 1),
    "onnx/yunet/yunet_n_dynamic.onnx": ((1, 3, 96, 160), 255),
    "vgf/nss/nss_v0_1_1_int8.vgf": ((1, 40, 56, 12), 127),
    "vgf/vww4/vww4.vgf": ((1, 128, 128, 1), 127),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_MODELS)
def test_real_model(host, site, models, name):
    path, (shape, most) = models / name, REAL_MODELS[name]
    ((first, (dtype, _)),) = Model(path).values(INPUTS).items()
    inputs = {first: (np.random.default_rng(0).random(shape) * most).astype(dtype)}
    check_against_cpu(host, site.add(files_beside(path)), path, inputs, tolerance=1e-3)
