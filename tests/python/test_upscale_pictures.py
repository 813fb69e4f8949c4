"""What `pumice upscale` keeps of each kind of picture in each format, against Pillow.

The model repeats every pixel, alpha included, so a result is known exactly.
"""

import io
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, ImageOps

from cli_models import files_under, write_model
from picture_files import chunk, chunks, deep_samples, exif, grey_profile, png_bytes, press_profile

FORMATS = {"png": "PNG", "jpg": "JPEG", "webp": "WEBP"}
MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
DEEP = np.random.default_rng(0).integers(0, 1 << 16, (19, 26, 4), np.uint16)
RGBA = (DEEP >> 8).astype(np.uint8)
COLOUR_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def upscale(pumice, in_tmp_path):
    """Takes the folder `in` to `out`."""
    model = write_model(["Input in 0 1 x 0=8 1=8 2=4", "Interp twice 1 1 x y 0=1 1=2.0 2=2.0"])
    Path("in").mkdir()
    return lambda *flags, **options: pumice(
        "upscale", model, "in", "out", "--device", "cpu", *flags, **options
    )


def save(name, mode="RGB", **options):
    """Of CMYK, the fourth channel is ink."""
    size = RGBA.shape[1::-1]
    image = Image.frombytes("CMYK" if mode == "CMYK" else "RGBA", size, RGBA.tobytes())
    image.convert("RGB" if mode == "P" else mode).convert(mode).save(Path("in", name), **options)


def opened(path):
    return Image.open(io.BytesIO(Path(path).read_bytes()))


def doubled(samples):
    return np.atleast_3d(samples).repeat(2, 0).repeat(2, 1)


def as_image(samples):
    return Image.frombytes(MODES[samples.shape[2]], samples.shape[1::-1], samples.tobytes())


def save_every_layout():
    """Gives the doubled samples by name, from 0 to 255 with fractions."""
    expected = {}
    for channels in MODES:
        for depth, samples in {8: RGBA[..., :channels], 16: DEEP[..., :channels]}.items():
            Path(f"in/{channels}x{depth}.png").write_bytes(png_bytes(samples, depth))
            expected[f"{channels}x{depth}"] = doubled(samples) / (257 if depth == 16 else 1)
    return expected


def rounded(samples):
    return np.rint(samples).astype(np.uint8)


def test_png_keeps_channels_and_depth(upscale):
    layouts = save_every_layout()
    upscale()
    for name, expected in layouts.items():
        path = Path(f"out/{name}.png")
        if name.endswith("16"):
            assert_array_equal(deep_samples(path.read_bytes()) / 257, expected)
        else:
            assert_array_equal(np.atleast_3d(opened(path)), expected)


def test_lossless_webp_rounds_to_8_bits_and_keeps_alpha(upscale):
    layouts = save_every_layout()
    upscale("--format", "webp", "--quality", 100)
    for name, expected in layouts.items():
        mode = "RGB" if expected.shape[2] % 2 else "RGBA"
        assert_array_equal(opened(f"out/{name}.webp"), as_image(rounded(expected)).convert(mode))


def test_lossy_webp_is_as_good_as_pillows_and_its_alpha_exact(upscale):
    layouts = save_every_layout()
    upscale("--format", "webp")
    for name, expected in layouts.items():
        wanted = as_image(rounded(expected)).convert("RGBA")
        wanted.save("pillow.webp", quality=95)
        ours, theirs = (
            np.abs(np.int16(opened(path).convert("RGBA")) - np.int16(wanted))
            for path in (f"out/{name}.webp", "pillow.webp")
        )
        assert not ours[..., 3].any()
        assert 0 < ours.mean() < 1.1 * theirs.mean() + 0.1


@pytest.mark.parametrize(
    ("flags", "quality", "subsampling"), [([], 95, 0), (["--quality=60"], 60, 2)]
)
def test_jpeg_lays_alpha_on_white(upscale, flags, quality, subsampling):
    layouts = save_every_layout()
    upscale("--format", "jpg", *flags)
    for name, expected in layouts.items():
        if expected.shape[2] % 2 == 0:
            expected = 255 - (255 - expected[..., :-1]) * expected[..., -1:] / 255
        as_image(rounded(expected)).save("pillow.jpg", quality=quality, subsampling=subsampling)
        ours, theirs = opened(f"out/{name}.jpg"), opened("pillow.jpg")
        assert (ours.mode, ours.quantization) == (theirs.mode, theirs.quantization)
        assert np.abs(np.int16(ours) - np.int16(theirs)).mean() < 0.5


def test_every_kind_arrives_upright(upscale):
    kinds = {
        "bits.png": ("1", "L", {}),
        "palette.png": ("P", "RGB", {}),
        "clear palette.png": ("P", "RGBA", {"transparency": bytes(range(200))}),
        "clear colour.png": ("RGB", "RGBA", {"transparency": tuple(map(int, RGBA[0, 0, :3]))}),
        "grey.jpg": ("L", "L", {}),
        "progressive.jpg": ("RGB", "RGB", {"progressive": True}),
        "inks.jpg": ("CMYK", "RGB", {}),
        "lossy.webp": ("RGB", "RGB", {}),
        "alpha.webp": ("RGBA", "RGBA", {}),
        "lossless.webp": ("RGBA", "RGBA", {"lossless": True}),
    }
    # Exif has no ninth orientation.
    kinds = {f"{turn} {name}": kind for name, kind in kinds.items() for turn in range(1, 10)}
    for name, (mode, _, options) in kinds.items():
        save(name, mode, exif=exif(int(name[0])), **options)
    upscale("--format", "png")
    for name, (_, mode, _) in kinds.items():
        expected = ImageOps.exif_transpose(opened(f"in/{name}")).convert(mode)
        result = opened(Path("out", name).with_suffix(".png"))
        assert (result.mode, dict(result.getexif())) == (mode, {})
        difference = np.atleast_3d(np.int16(result)) - doubled(expected)
        assert np.abs(difference).max() <= name.endswith("jpg"), name


@pytest.mark.parametrize("target", FORMATS)
def test_a_profile_is_kept_where_it_suits_the_samples(upscale, target):
    # In a JPEG it takes several markers.
    large = COLOUR_PROFILE + np.random.default_rng(1).bytes(200_000)
    cases = {
        **{f"colour {source}.{source}": ("RGB", COLOUR_PROFILE, True) for source in FORMATS},
        **{f"large {source}.{source}": ("RGB", large, True) for source in FORMATS},
        "alpha.webp": ("RGBA", COLOUR_PROFILE, True),
        "palette.png": ("P", COLOUR_PROFILE, True),
        "grey png.png": ("LA", grey_profile(), target != "webp"),
        "grey jpg.jpg": ("L", grey_profile(), target != "webp"),
        "inks.jpg": ("CMYK", press_profile(), False),
        "once inks.jpg": ("RGB", press_profile(), False),
        "none.png": ("RGB", None, False),
    }
    for name, (mode, profile, _) in cases.items():
        save(name, mode, icc_profile=profile)
    upscale("--format", target)
    for name, (_, profile, kept) in cases.items():
        result = opened(Path("out", name).with_suffix(f".{target}"))
        result.load()
        assert result.format == FORMATS[target]
        assert (result.info.get("icc_profile") or None) == (profile if kept else None), name


def test_png_keeps_what_else_tells_its_colours(upscale):
    colours = [
        (b"gAMA", struct.pack(">I", 55555)),
        (b"cHRM", struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)),
        (b"sRGB", b"\0"),
        (b"cICP", bytes([9, 16, 0, 1])),
    ]
    others = [
        (b"tEXt", b"Comment\0small"),
        (b"prVt", b""),
        (b"iCCP", b"x\0\0" + zlib.compress(b"")[:3]),
    ]
    before = b"".join(chunk(*pair) for pair in others + colours)
    Path("in/x.png").write_bytes(png_bytes(RGBA, before=before))
    upscale()
    assert chunks(Path("out/x.png").read_bytes())[1:-2] == colours
    assert_array_equal(opened("out/x.png"), doubled(RGBA))


def test_extensions_in_any_case_and_names_in_any_script(upscale):
    names = {"Größe 1.PNG": "PNG", "写真.JpEg": "JPEG", "фото.jfif": "JPEG", "a\nb.WebP": "WEBP"}
    for name in names:
        save(name, format="PNG")
    report = json.loads(upscale("--json").stdout)
    assert {file["output"] for file in report["files"]} == {f"out/{name}" for name in names}
    assert {name: opened(f"out/{name}").format for name in files_under("out")} == names


@pytest.mark.parametrize(("target", "most"), [("webp", 16383), ("jpg", 65500)])
def test_the_longest_side_of_a_format(upscale, target, most):
    for name, width in {"fits": most // 2, "wide": most // 2 + 1}.items():
        Image.new("L", (width, 1), 99).save(f"in/{name}.png")
    (line,) = upscale("--format", target, check=False).stderr.splitlines()
    assert f"out/wide.{target}" in line
    assert f"sides end at {most}; write a PNG" in line
    assert files_under("out") == [f"fits.{target}"]
    assert opened(f"out/fits.{target}").size == (most // 2 * 2, 2)


def test_a_cut_file_gives_one_line_and_no_picture(upscale):
    save("whole.png", "RGBA", exif=exif(6), icc_profile=COLOUR_PROFILE)
    save("whole.jpg", "CMYK", progressive=True, icc_profile=press_profile())
    save("whole.webp", "RGBA", exif=exif(6), icc_profile=COLOUR_PROFILE)
    whole = files_under("in")
    for name in whole:
        content = Path("in", name).read_bytes()
        for size in np.linspace(0, len(content) - 2, 60, dtype=int):
            Path("in", name.replace("whole", f"cut{size}")).write_bytes(content[:size])
    lines = upscale(check=False).stderr.splitlines()
    assert files_under("out") == whole
    named = sorted(line.removeprefix("pumice: error: in/").split()[0] for line in lines)
    assert named == [name for name in files_under("in") if name not in whole]
