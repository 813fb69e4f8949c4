"""`pumice upscale` finds out what a model does to a picture, and its tiles leave no trace."""

import ncnn
import numpy as np
import onnx
import pytest
from onnx import TensorProto
from PIL import Image

import executorch_fixtures
import vgf_fixtures
from binding import Model, Session
from builds import GPU
from onnx_text import reference
from upscaling import Graph, assert_close, noise, one_pass, save, shuffle, to_bytes, upscale


def unpadded():
    g = Graph()
    x = g.conv(g.conv("x", 3, 8, pad=0), 8, 8, size=5, pad=0)
    return g.finish(g.deconv(x, 8, 3, size=4, stride=2, pad=3))


def u_net():
    g = Graph()
    top = g.conv("x", 3, 4)
    middle = g.conv(top, 4, 4, stride=2)
    low = g.conv(g.op("MaxPool", middle, kernel_shape=[2, 2], strides=[2, 2]), 4, 4)
    middle = g.conv(g.op("Concat", middle, g.resize(low, 2, "linear"), axis=1), 8, 4)
    return g.finish(g.conv(g.mean(top, g.deconv(middle, 4, 4, size=2, stride=2, pad=0)), 4, 3))


def cropped_u_net():
    g = Graph()
    top = g.conv("x", 3, 4, pad=0)
    low = g.conv(g.conv(top, 4, 4, size=2, pad=0, stride=2), 4, 4, pad=0)
    x = g.mean(g.crop(top, 2), g.deconv(low, 4, 4, size=2, stride=2, pad=0))
    return g.finish(g.conv(x, 4, 3))


def unshuffle():
    g = Graph()
    x = g.conv(g.conv(g.op("SpaceToDepth", "x", blocksize=2), 12, 8), 8, 8)
    return g.finish(g.conv(g.resize(g.conv(g.resize(x, 2, "nearest"), 8, 8), 2, "nearest"), 8, 3))


def resized(scale, mode, **attributes):
    g = Graph()
    return g.finish(g.conv(g.resize(g.conv("x", 3, 4), scale, mode, **attributes), 4, 3))


def reflected():
    g = Graph()
    x = g.op("Pad", "x", g.constant([0, 0, 4, 4] * 2, np.int64), mode="reflect")
    return g.finish(g.op("DepthToSpace", g.conv(x, 3, 27, size=9, pad=0), blocksize=3, mode="CRD"))


# The model, its scale and its border.
CONVOLUTIONAL = {
    "shuffle": (shuffle(), 2, 0),
    "unpadded": (unpadded(), 2, 4),
    "u_net": (u_net(), 1, 0),
    "cropped_u_net": (cropped_u_net(), 1, 3),
    "unshuffle": (unshuffle(), 2, 0),
    "reflected": (reflected(), 3, 0),
    "linear_by_1.5": (resized(1.5, "linear"), 1.5, 0),
    "cubic_by_3": (resized(3, "cubic"), 3, 0),
    "other_cubic": (resized(2, "cubic", cubic_coeff_a=-0.5), 2, 0),
    "halving": (resized(0.5, "linear"), 0.5, 0),
}


@pytest.mark.parametrize("name", CONVOLUTIONAL)
def test_tiles_give_the_result_of_one_pass(pumice, tmp_path, name):
    model, scale, border = CONVOLUTIONAL[name]
    pixels = noise(124, 92)
    expected = one_pass(model, pixels, border)
    assert expected.std() > 5
    whole, report = upscale(pumice, tmp_path, model, pixels)
    assert (report["scale"], report["border"]) == ([scale] * 2, [border] * 2)
    assert report["local"]
    assert report["tiles"] == 1
    assert_close(whole, expected)
    tiled, report = upscale(pumice, tmp_path, model, pixels, "--tile", 23)
    assert report["tiles"] >= 9
    assert report["stderr"] == ""
    assert_close(tiled, expected)


def test_the_overlap_is_needed_and_hardly_wider_than_the_receptive_field(pumice, tmp_path):
    pixels = noise(70, 50)
    result, report = upscale(pumice, tmp_path, shuffle(), pixels, "--tile", 16, "--overlap", 1)
    assert report["reach"] in ([4, 4], [5, 5])
    assert np.abs(result - one_pass(shuffle(), pixels)).max() > 2


@pytest.mark.parametrize(("share", "widest"), [(0.001, 250), (0.5, 500)])
def test_of_a_wide_field_tiles_take_what_matters(pumice, tmp_path, share, widest):
    g = Graph()
    far = g.op("Mul", g.conv(g.conv("x", 3, 3, dilation=70), 3, 3, dilation=80), g.constant(share))
    model, pixels = g.finish(g.op("Add", g.conv("x", 3, 3), far)), noise(900, 12)
    result, report = upscale(pumice, tmp_path, model, pixels, "--tile", 150)
    assert (report["reach"], report["stderr"]) == ([150, 150], "")
    assert widest / 2 < report["tile"][0] < widest
    assert_close(result, one_pass(model, pixels))


@pytest.mark.parametrize("size", [(1, 1), (2, 37), (61, 3), (45, 43)])
@pytest.mark.parametrize("name", ["u_net", "cropped_u_net", "reflected"])
def test_a_size_that_the_model_refuses_is_extended(pumice, tmp_path, name, size):
    model, scale, _ = CONVOLUTIONAL[name]
    whole, _ = upscale(pumice, tmp_path, model, noise(*size))
    assert whole.shape == (size[1] * scale, size[0] * scale, 3)
    assert_close(upscale(pumice, tmp_path, model, noise(*size), "--tile", 5)[0], whole)


def test_a_model_of_a_fixed_size_is_tiled_at_that(pumice, tmp_path):
    pixels = noise(75, 50)
    result, report = upscale(pumice, tmp_path, shuffle((1, 3, 24, 32)), pixels)
    assert report["tile"] == [32, 24]
    assert_close(result, one_pass(shuffle(), pixels))


def test_a_model_that_looks_at_everything_fades_and_says_so(pumice, tmp_path):
    g = Graph()
    x = g.conv("x", 3, 3)
    model = g.finish(g.mean(x, g.op("GlobalAveragePool", x)))
    ramp = np.broadcast_to(np.linspace(0, 255, 400, dtype=np.uint8)[:, None], (8, 400, 3)).copy()
    whole, report = upscale(pumice, tmp_path, model, ramp)
    assert (report["local"], report["stderr"]) == (False, "")
    assert_close(whole, one_pass(model, ramp))
    tiled, report = upscale(pumice, tmp_path, model, ramp, "--tile", 100)
    assert "looks at the whole of its input" in report["stderr"]
    assert np.abs(tiled - whole).max() > 20
    assert np.abs(np.diff(tiled[4, 2:-2], axis=0)).max() <= 4


def test_a_model_that_wraps_round_gets_the_picture_as_it_is(pumice, tmp_path):
    g = Graph()
    x = g.op("Pad", "x", g.constant([0, 0, 1, 1] * 2, np.int64), mode="wrap")
    model, pixels = g.finish(g.conv(x, 3, 3, pad=0)), noise(40, 28)
    result, report = upscale(pumice, tmp_path, model, pixels)
    assert not report["local"]
    assert_close(result, one_pass(model, pixels))


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_a_memory_limit_decides_the_tile(pumice, tmp_path, device):
    pixels = noise(400, 300)
    flags = ["--device", device, "--no-fallback", "--memory-limit", "3M"]
    result, report = upscale(pumice, tmp_path, shuffle(), pixels, *flags)
    assert report["tiles"] > 4
    assert report["device_bytes"] <= 3 << 20
    assert_close(result, one_pass(shuffle(), pixels))


def test_a_tile_beyond_the_memory_is_refused(pumice, tmp_path):
    upscale(pumice, tmp_path, shuffle(), noise(400, 300))
    files = [tmp_path / name for name in ("model.onnx", "in.png", "more.png")]
    flags = ["--device", "cpu", "--memory-limit", "3M", "--tile", 400]
    assert "smaller tile" in pumice.fails("upscale", *files, *flags)
    assert not files[2].exists()


def test_no_tensor_outgrows_a_binding_on_the_gpu(pumice, tmp_path):
    pixels = noise(150, 100, 4)
    flags = ["--device", GPU, "--no-fallback", "--precision", "fp16", "--tile", 1000]
    expected, _ = upscale(pumice, tmp_path, shuffle(), pixels)
    result, report = upscale(
        pumice, tmp_path, shuffle(), pixels, *flags, "--mask", "max-binding-bytes=3e5,no-matrices"
    )
    assert report["tiles"] > 1
    assert_close(result, expected, levels=2)


def test_channels_last_bytes_and_other_ranges(pumice, tmp_path):
    pixels = noise(40, 30)
    g = Graph(("n", "h", "w", 3), TensorProto.UINT8)
    x = g.op("Transpose", g.op("Cast", "x", to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    x = g.op("Clip", g.conv(x, 3, 3), g.constant(0), g.constant(255))
    model = g.finish(g.op("Cast", g.op("Transpose", x, perm=[0, 2, 3, 1]), to=TensorProto.UINT8))
    [expected] = reference(model, {"x": pixels[None]})
    assert_close(upscale(pumice, tmp_path, model, pixels, "--tile", 16)[0], expected[0])

    mean, scale = np.float32([100, 120, 140]), np.float32([0.01, 0.02, 0.015])
    x = ((pixels[..., ::-1] - mean) * scale).transpose(2, 0, 1)[None]
    y = reference(shuffle(), {"x": x})[0][0].transpose(1, 2, 0)
    flags = ["--bgr", "--mean", "100,120,140", "--scale", "0.01,0.02,0.015"]
    result, _ = upscale(pumice, tmp_path, shuffle(), pixels, *flags)
    assert_close(result, to_bytes((y / scale + mean) / 255)[..., ::-1])


def cubic(planes, scale):
    g = Graph((1, planes.shape[2], "h", "w"))
    x = planes.transpose(2, 0, 1)[None].astype("f4")
    return reference(g.finish(g.resize("x", scale, "cubic")), {"x": x})[0][0].transpose(1, 2, 0)


def test_alpha_passes_by_a_model_with_a_border(pumice, tmp_path):
    pixels = noise(50, 40, 4)
    result, _ = upscale(pumice, tmp_path, unpadded(), pixels, "--tile", 16)
    assert_close(result[..., :3], one_pass(unpadded(), pixels[..., :3], border=4))
    assert_close(result[..., 3:], to_bytes(cubic(pixels[..., 3:] / 255, 2)))


def test_a_model_of_four_channels_takes_alpha_or_is_given_an_opaque_one(pumice, tmp_path):
    model, pixels = shuffle((1, 4, "h", "w")), noise(30, 20, 4)
    assert_close(upscale(pumice, tmp_path, model, pixels)[0], one_pass(model, pixels))
    pixels[..., 3] = 255
    result, _ = upscale(pumice, tmp_path, model, pixels[..., :3].copy())
    assert_close(result, one_pass(model, pixels)[..., :3])


LUMA = np.array([[0.299], [0.587], [0.114]])


def test_a_model_of_grey_upscales_the_luma_of_a_colour_picture(pumice, tmp_path):
    model, pixels = shuffle((1, 1, "h", "w")), noise(50, 40)
    luma = pixels @ LUMA / 255
    y = reference(model, {"x": luma.transpose(2, 0, 1)[None].astype("f4")})[0][0, 0, ..., None]
    result, _ = upscale(pumice, tmp_path, model, pixels, "--tile", 16)
    assert_close(result, to_bytes(y + cubic(pixels / 255 - luma, 2)))


def test_a_grey_picture_stays_grey(pumice, tmp_path):
    pixels = noise(30, 20, 1)
    x = np.broadcast_to(pixels[..., 0] / 255, (1, 3, 20, 30)).astype("f4")
    y = reference(shuffle(), {"x": x})[0][0].transpose(1, 2, 0)
    assert_close(upscale(pumice, tmp_path, shuffle(), pixels)[0], to_bytes(y @ LUMA))


@pytest.mark.parametrize(("taken", "given"), [(3, 1), (1, 3)])
def test_a_model_may_change_the_channels(pumice, tmp_path, taken, given):
    g = Graph((1, taken, "h", "w"))
    model, pixels = g.finish(g.conv("x", taken, given)), noise(30, 20, taken)
    assert_close(upscale(pumice, tmp_path, model, pixels)[0], one_pass(model, pixels))


def test_a_mask_does_not_take_the_range_of_the_colours(pumice, tmp_path):
    g, pixels = Graph(), noise(30, 20)
    model = g.finish(g.op("Sigmoid", g.conv("x", 3, 1)))
    x = ((pixels - [124, 116, 104]) / 58).transpose(2, 0, 1)[None].astype("f4")
    result, _ = upscale(pumice, tmp_path, model, pixels, "--mean=124,116,104", "--scale=1/58")
    assert_close(result, to_bytes(reference(model, {"x": x})[0][0].transpose(1, 2, 0)))


def overflowing():
    g = Graph()
    x = g.conv(g.op("Mul", g.conv("x", 3, 8), g.constant(1e6)), 8, 3)
    return g.finish(g.op("Mul", x, g.constant(1e-6)))


def compiled(pumice, folder, model, *flags):
    """For no shape, and so without kernels."""
    onnx.save(model, folder / "model.onnx")
    pumice("compile", folder / "model.onnx", "-o", folder / "model.pum", "--device", "cpu", *flags)
    return folder / "model.pum"


def test_a_compiled_file_brings_its_output(pumice, tmp_path):
    g, pixels = Graph(), noise(12, 9)
    inner = g.conv("x", 3, 3)
    model = compiled(pumice, tmp_path, g.finish(g.resize(inner, 2, "nearest")), "--output", inner)
    assert_close(upscale(pumice, tmp_path, model, pixels)[0], one_pass(g.finish(inner), pixels))


def test_a_compiled_file_brings_its_precision(pumice, tmp_path):
    """Left to itself, a software device would choose fp32, in which nothing overflows."""
    model, pixels = compiled(pumice, tmp_path, overflowing(), "--precision", "fp16"), noise(16, 16)
    result, report = upscale(pumice, tmp_path, model, pixels, "--device", GPU, "--mask=no-matrices")
    assert "does not fit fp16" in report["stderr"]
    assert_close(result, one_pass(overflowing(), pixels))


def test_an_overflow_of_fp16_is_an_error_and_no_black_picture(pumice, tmp_path):
    onnx.save(overflowing(), tmp_path / "model.onnx")
    save(noise(16, 16), tmp_path / "in.png")
    files = [tmp_path / name for name in ("model.onnx", "in.png", "out.png")]
    flags = ["--device", GPU, "--mask", "no-matrices", "--precision", "fp16"]
    assert "fp16" in pumice.fails("upscale", *files, *flags)
    assert not files[2].exists()


@pytest.mark.parametrize(
    "compute",
    [
        lambda g: g.op("Flatten", g.op("GlobalMaxPool", "x"), axis=0),
        lambda g: g.op("Transpose", g.conv("x", 3, 3), perm=[0, 1, 3, 2]),
    ],
    ids=["scores", "transposed"],
)
def test_a_result_that_tiles_cannot_make_is_refused(pumice, tmp_path, compute):
    g = Graph()
    onnx.save(g.finish(compute(g)), tmp_path / "m.onnx")
    save(noise(8, 8), tmp_path / "in.png")
    message = pumice.fails(
        "upscale", tmp_path / "m.onnx", tmp_path / "in.png", tmp_path / "out.png", "--device", "cpu"
    )
    assert "does not turn one picture into another" in message


@pytest.mark.parametrize(
    ("folder", "border"), [("realesr-animevideov3-x2", 0), ("waifu2x-upconv7-photo", 7)]
)
def test_real_upscalers_agree_with_ncnn(pumice, tmp_path, models, folder, border):
    [param] = (models / "ncnn" / folder).glob("*.param")
    pixels = np.asarray(Image.open(models / "images/astronaut.png").convert("RGB"))[90:120, 190:260]
    net = ncnn.Net()
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_bf16_storage = False
    net.load_param(str(param))
    net.load_model(str(param.with_suffix(".bin")))
    padded = np.pad(pixels, [(border, border)] * 2 + [(0, 0)], "edge")
    x = np.ascontiguousarray(padded.transpose(2, 0, 1) / 255, "f4")
    with net.create_extractor() as extractor:
        extractor.input(net.input_names()[0], ncnn.Mat(x).clone())
        expected = to_bytes(np.array(extractor.extract(net.output_names()[0])[1]))
    result, report = upscale(pumice, tmp_path, param, pixels.copy(), "--tile", 20)
    assert (report["scale"], report["border"]) == ([2, 2], [border] * 2)
    assert report["tiles"] > 1
    assert_close(result, expected.transpose(1, 2, 0))


@pytest.mark.parametrize("kind", ["portable", "vulkan", "xnnpack"])
def test_an_executorch_model_stays_within_its_bounds(pumice, tmp_path, kind):
    """It takes sides of 3 to 10, and looks one pixel far, so crops give the pieces of one pass."""
    case, pixels = executorch_fixtures.fixture("networks/upscaler"), noise(26, 10)
    (tmp_path / "model.pte").write_bytes(case.program(kind))
    result, report = upscale(pumice, tmp_path, tmp_path / "model.pte", pixels)
    assert max(report["tile"]) <= 10
    session = Session(case.model(kind), "cpu")
    [name] = case.feeds(session.model)
    for left in range(0, 17, 8):
        x = pixels[:, left : left + 10].transpose(2, 0, 1)[None] / 255
        [y] = session.run({name: x.astype("f4")})
        assert_close(result[:, 2 * left + 2 : 2 * left + 18, 0], to_bytes(y[0, 0, :, 2:-2]))


def test_a_vgf_model_of_int8_is_tiled_exactly(pumice, tmp_path):
    case, pixels = vgf_fixtures.fixture("open_sizes"), noise(60, 44)
    (tmp_path / "model.vgf").write_bytes(case.model)
    x = (pixels[None].astype(int) - 128).astype("i1")
    y = Session(Model(case.model), "cpu").run({"input_0": x})[0]
    result, report = upscale(pumice, tmp_path, tmp_path / "model.vgf", pixels, "--tile", 12)
    assert report["local"]
    assert_close(result, y[0].astype(int) + 128, levels=0)


@pytest.mark.slow
def test_24_megapixels_within_512_mb(pumice, tmp_path):
    pixels = noise(6000, 4000)
    flags = ["--device", GPU, "--no-fallback", "--memory-limit", "512M"]
    Image.MAX_IMAGE_PIXELS = None
    result, report = upscale(pumice, tmp_path, shuffle(), pixels, *flags)
    assert report["device_bytes"] <= 512 << 20
    assert_close(result[-1000:], one_pass(shuffle(), pixels[-510:])[-1000:])
