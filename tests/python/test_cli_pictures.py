"""Pictures as inputs and outputs, against Pillow."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps

from cli_models import classifier, files_under, identity, noise, received, refusal, saved
from picture_files import chunk, chunks, exif, png_bytes, press_profile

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


def rgba_received(pumice, name):
    return np.rint(received(pumice, identity(RGBA_INPUT), "-i", name) * 255)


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
    Path("x.png").write_bytes(png_bytes(deep, 16))
    assert_allclose(received(pumice, identity(), "-i", "x.png"), planes(deep) / 65535, rtol=1e-6)
    grey = received(pumice, identity(GREY_INPUT), "-i", picture(pixels=deep[..., 0].copy()))
    assert_allclose(grey, planes(deep[..., 0]) / 65535, rtol=1e-6)


@pytest.mark.parametrize("depth", [1, 2, 4, 8, 16])
def test_grey_png_with_a_transparent_level(pumice, depth):
    levels = RGBA.view(np.uint16)[..., :1] % np.uint32(1 << depth)
    clear = levels[0, 0, 0]
    transparency = chunk(b"tRNS", struct.pack(">H", clear))
    Path("x.png").write_bytes(png_bytes(levels, depth, interlaced=True, before=transparency))
    expected = np.dstack([levels / ((1 << depth) - 1)] * 3 + [levels != clear])
    x = received(pumice, identity(RGBA_INPUT), "-i", "x.png")
    assert_allclose(x, planes(expected), rtol=1e-6)


@pytest.mark.parametrize("depth", [1, 2, 4, 8])
def test_palette_with_transparency(pumice, depth):
    palette = np.random.default_rng(2).integers(0, 256, (1 << depth, 4), np.uint8)
    palette[-1, 3] = 255  # The list of alphas may end early.
    tables = chunk(b"PLTE", palette[:, :3].tobytes()) + chunk(b"tRNS", palette[:-1, 3].tobytes())
    indices = RGBA[..., :1] >> (8 - depth)
    Path("x.png").write_bytes(png_bytes(indices, depth, kind=3, before=tables))
    assert_array_equal(rgba_received(pumice, "x.png"), planes(palette[indices[..., 0]]))


def test_interlaced_png(pumice):
    Path("x.png").write_bytes(png_bytes(RGB, interlaced=True))
    assert_array_equal(pixels_received(pumice, "x.png"), planes(RGB))


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("lossless", [False, True])
def test_kinds_of_webp(pumice, mode, lossless):
    name = picture("x.webp", RGBA, mode, lossless=lossless)
    assert_array_equal(rgba_received(pumice, name), as_pillow_reads(name, "RGBA"))


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_kinds_of_jpeg(pumice, mode, progressive):
    image = Image.frombytes("CMYK", (18, 13), RGBA.tobytes()).convert(mode)
    image.save("x.jpg", progressive=progressive)
    assert_allclose(pixels_received(pumice, "x.jpg"), as_pillow_reads("x.jpg"), atol=1)


@pytest.mark.parametrize("ycck", [False, True])
@pytest.mark.parametrize("profile", [press_profile(), b"damaged"], ids=["press", "damaged"])
def test_inks_go_through_their_profile(pumice, ycck, profile):
    Image.frombytes("CMYK", (18, 13), RGBA.tobytes()).save("x.jpg", icc_profile=profile)
    content = bytearray(Path("x.jpg").read_bytes())
    content[content.index(b"Adobe") + 11] = 2 * ycck  # How the components are to be understood.
    Path("x.jpg").write_bytes(content)
    expected = as_pillow_reads("x.jpg")
    if profile != b"damaged":
        with Image.open("x.jpg") as inks:
            light = ImageCms.profileToProfile(
                inks,
                io.BytesIO(profile),
                ImageCms.createProfile("sRGB"),
                ImageCms.Intent.RELATIVE_COLORIMETRIC,
                outputMode="RGB",
                flags=ImageCms.Flags.BLACKPOINTCOMPENSATION,
            )
        assert np.abs(planes(light) - expected).mean() > 10
        expected = planes(light)
    assert_allclose(pixels_received(pumice, "x.jpg"), expected, atol=1)


def test_jpeg_is_turned_upright(pumice):
    name = picture("x.jpg", exif=exif(7))
    assert_allclose(pixels_received(pumice, name), as_pillow_reads(name), atol=1)


def test_exif_after_the_pixels(pumice):
    Path("x.png").write_bytes(png_bytes(RGB, after=chunk(b"eXIf", exif(6).tobytes()[6:])))
    assert_array_equal(pixels_received(pumice, "x.png"), planes(np.rot90(RGB, -1)))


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


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("x.png", {}),
        ("x.jpg", {}),
        ("x.jpg", {"progressive": True}),
        ("x.webp", {}),
        ("x.webp", {"lossless": True, "exif": exif(6)}),
    ],
)
@pytest.mark.parametrize("share", [0.05, 0.99])
def test_cut_picture(pumice, name, options, share):
    content = Path(picture(name, quality=100, **options)).read_bytes()
    Path(name).write_bytes(content[: int(share * len(content))])
    (message,) = refusal(pumice, identity(), "-i", name).splitlines()
    assert name in message
    assert "cut short" in message


@pytest.mark.parametrize("name", ["x.png", "x.jpg"])
def test_picture_that_lost_its_middle(pumice, name):
    content = Path(picture(name, quality=100)).read_bytes()
    Path(name).write_bytes(content[:-300] + content[-100:])
    assert f"{name} is damaged" in refusal(pumice, identity(), "-i", name)


@pytest.mark.parametrize("name", ["x.png", "x.webp"])
def test_animation_is_refused(pumice, name):
    picture(name, save_all=True, append_images=[Image.fromarray(~RGB)])
    assert f"{name} is animated" in refusal(pumice, identity(), "-i", name)


def test_picture_that_claims_a_vast_size(pumice):
    Path("x.png").write_bytes(png_bytes(RGB, size=(900_000, 900_000)))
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


def hard_to_compress():
    """Grey pictures of one row, in which the filter leaves the difference of neighbours."""
    rng = np.random.default_rng(3)
    runs = [np.r_[np.zeros(length), 1 + length % 255] for length in range(600)]
    # Counts that grow as Fibonacci's numbers do make the deepest tree of codes.
    skewed = rng.permutation(np.repeat(np.arange(24), np.int64(1.62 ** np.arange(24))))
    rows = {"one pixel": [7], "runs": np.concatenate(runs), "skewed": skewed + 1}
    return {name: np.cumsum(row)[None] % 256 for name, row in rows.items()} | {
        "flat": np.full((300, 1000), 200),
        "noise": rng.integers(0, 256, (300, 1001)),
        "column": rng.integers(0, 4, (999, 1)),
    }


@pytest.mark.parametrize("case", hard_to_compress())
def test_png_output_is_exact_and_compact(pumice, case):
    pixels = hard_to_compress()[case].astype(np.uint8)
    received(pumice, identity(), "-i", saved("x.npy", pixels[None] / 255), "--png")
    assert_array_equal(as_pillow_reads("out/0_y.png", "L")[0], pixels)
    content = Path("out/0_y.png").read_bytes()
    stream = b"".join(body for kind, body in chunks(content) if kind == b"IDAT")
    rows = zlib.decompress(stream)  # This checks the stream's end and its checksum too.
    assert len(stream) < 1.1 * len(zlib.compress(rows, 1)) + 0.02 * len(rows) + 200


def test_png_output_is_rounded_and_clamped(pumice):
    x = saved("x.npy", np.float32([[[-1, 0.5, np.nan], [0.999, 7, np.inf]]]))
    received(pumice, identity(), "-i", x, "--png")
    with Image.open("out/0_y.png") as image:
        assert_array_equal(image, [[0, 128, 0], [255, 255, 255]])


def test_png_without_a_picture_among_the_outputs(pumice):
    result = pumice("run", classifier(), "-i", picture(), "--png", "-o", "out", "--device", "cpu")
    assert "--png wrote nothing" in result.stderr
    assert files_under("out") == ["0_map.npy", "1_scores.npy"]
