"""Pictures as inputs and outputs, against Pillow."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from cli_models import classifier, files_under, identity, noise, received, refusal, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")

RGBA = np.random.default_rng(0).integers(0, 256, (13, 18, 4), np.uint8)
RGB = RGBA[..., :3]
GREY_INPUT, RGBA_INPUT = "0=18 1=13 2=1", "0=18 1=13 2=4"


def picture(name="x.png", pixels=RGB, mode=None, **options):
    image = Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(name, **options)
    return name


def planes(image):
    return np.moveaxis(np.atleast_3d(image), -1, 0).astype(np.float64)


def as_pillow_reads(name, mode="RGB"):
    with Image.open(name) as image:
        return planes(ImageOps.exif_transpose(image).convert(mode))


def pixels_received(pumice, name, *arguments, sizes=""):
    return received(pumice, identity(sizes), "-i", name, "--scale", 1, *arguments)


def png_bytes(width, height, depth, rows, interlaced=False):
    """An RGB file from its raw rows, for the kinds that Pillow does not write."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlaced)
    data = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(data) + chunk(b"IEND")


def test_default_is_rgb_from_0_to_1_whatever_the_name(pumice):
    x = received(pumice, identity(), "-i", picture("misnamed.jpg", format="PNG"))
    assert_array_equal(x, np.float32(planes(RGB) / 255), strict=True)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_kinds_of_png(pumice, mode):
    name = picture(pixels=RGBA, mode=mode)
    expected = as_pillow_reads(name, "RGBA")
    assert_array_equal(pixels_received(pumice, name), expected[:3])
    assert_array_equal(pixels_received(pumice, name, sizes=RGBA_INPUT)[:3], expected[:3])
    assert_allclose(np.load("out/0_y.npy")[3], expected[3] / 255, rtol=1e-6)


def test_png_of_16_bits_keeps_them(pumice):
    deep = np.random.default_rng(1).integers(0, 1 << 16, (13, 18, 3), np.uint16)
    Path("x.png").write_bytes(png_bytes(18, 13, 16, deep.astype(">u2")))
    assert_allclose(received(pumice, identity(), "-i", "x.png"), planes(deep) / 65535, rtol=1e-6)
    grey = received(pumice, identity(GREY_INPUT), "-i", picture(pixels=deep[..., 0].copy()))
    assert_allclose(grey, planes(deep[..., 0]) / 65535, rtol=1e-6)


def test_interlaced_png(pumice):
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    rows = [row for y, dy, x, dx in [*passes, (1, 2, 0, 1)] for row in RGB[y::dy, x::dx]]
    Path("x.png").write_bytes(png_bytes(18, 13, 8, rows, interlaced=True))
    assert_array_equal(pixels_received(pumice, "x.png"), planes(RGB))


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_kinds_of_jpeg(pumice, mode, progressive):
    image = Image.frombytes("CMYK", (18, 13), RGBA.tobytes()).convert(mode)
    image.save("x.jpg", progressive=progressive)
    assert_allclose(pixels_received(pumice, "x.jpg"), as_pillow_reads("x.jpg"), atol=1)


@pytest.mark.parametrize("orientation", range(1, 10))
def test_jpeg_is_turned_upright(pumice, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x010F], exif[0x0112] = "maker", orientation
    name = picture("x.jpg", exif=exif)
    assert_allclose(pixels_received(pumice, name), as_pillow_reads(name), atol=1)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        (GREY_INPUT, planes(RGB @ [0.299, 0.587, 0.114])),
        ("0=18 1=13", RGB @ [0.299, 0.587, 0.114]),
        ("0=3 1=18 2=13", RGB),
    ],
    ids=["grey", "no channel axis", "channels last"],
)
def test_layout_follows_the_model(pumice, sizes, expected):
    assert_allclose(pixels_received(pumice, picture(), sizes=sizes), expected, rtol=1e-6)


def test_mean_and_scale_are_in_the_order_of_the_model(pumice):
    flags = ["--bgr", "--mean", "10,-20,30.5", "--scale=2,1/4,1e-2"]
    x = received(pumice, identity(), "-i", picture(), *flags)
    assert_allclose(x, planes((RGB[..., ::-1] - [10, -20, 30.5]) * [2, 0.25, 0.01]), rtol=1e-6)
    x = received(pumice, identity(), "-i", picture(), "--mean", "-127.5")
    assert_allclose(x, (planes(RGB) + 127.5) / 255, rtol=1e-6)


@pytest.mark.parametrize("size", [(7, 5), (40, 29), (18, 4), (1, 1)])
def test_resize_takes_the_width_first(pumice, size):
    expected = [
        Image.fromarray(np.float32(plane)).resize(size, Image.Resampling.BILINEAR)
        for plane in planes(RGB)
    ]
    x = pixels_received(pumice, picture(), "--resize", "{}x{}".format(*size))
    assert_allclose(x, np.array(expected), atol=1e-3)


def test_pictures_that_do_not_suit(pumice):
    assert "not that of a picture" in refusal(pumice, identity("0=10"), "-i", picture())
    message = refusal(pumice, identity(GREY_INPUT), "-i", picture(), "--mean", "1,2,3")
    assert "one number each" in message


@pytest.mark.parametrize("name", ["x.png", "x.jpg"])
@pytest.mark.parametrize("share", [0.05, 0.9])
def test_cut_picture(pumice, name, share):
    content = Path(picture(name, quality=100)).read_bytes()
    Path(name).write_bytes(content[: int(share * len(content))])
    message = refusal(pumice, identity(), "-i", name)
    assert name in message
    assert "cut short" in message


def test_picture_that_claims_a_vast_size(pumice):
    Path("x.png").write_bytes(png_bytes(900_000, 900_000, 8, RGB))
    assert "900000x900000 is too large" in refusal(pumice, identity(), "-i", "x.png")


def test_picture_options_without_a_picture_are_pointed_out(pumice):
    x = saved("x.npy", noise(3))
    result = pumice("run", identity(), "-i", x, "--bgr", "--device", "cpu")
    assert "apply to pictures" in result.stderr


@pytest.mark.parametrize(("sizes", "flags"), [("", []), ("", ["--bgr"]), ("0=3 1=18 2=13", [])])
def test_png_output_gives_the_picture_back(pumice, sizes, flags):
    received(pumice, identity(sizes), "-i", picture(), "--png", *flags)
    assert files_under("out") == ["0_y.npy", "0_y.png"]
    assert_array_equal(as_pillow_reads("out/0_y.png"), planes(RGB))


def test_png_output_is_rounded_and_clamped(pumice):
    x = saved("x.npy", np.float32([[[-1, 0.5, np.nan], [0.999, 7, np.inf]]]))
    received(pumice, identity(), "-i", x, "--png")
    with Image.open("out/0_y.png") as image:
        assert_array_equal(image, [[0, 128, 0], [255, 255, 255]])


def test_png_without_a_picture_among_the_outputs(pumice):
    result = pumice("run", classifier(), "-i", picture(), "--png", "-o", "out", "--device", "cpu")
    assert "--png wrote nothing" in result.stderr
    assert files_under("out") == ["0_map.npy", "1_scores.npy"]
