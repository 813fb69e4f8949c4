"""The command line with what only ONNX has: wide types, and shapes that depend on data."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from PIL import Image

from onnx_text import assert_same, floats, parse

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SELECTION = """g (float[N,10] x) => (float[K] y) <float half = {0.5}> {
    t = Tanh(x)  c = Greater(t, half)  where = NonZero(c)  rows = Transpose(where)
    y = GatherND(x, rows)
}"""


def save(text):
    onnx.save(parse(text), "m.onnx")


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *(
            (name, name)
            for name in ["uint8", "int16", "uint16", "uint32", "int64", "uint64", "bool"]
        ),
        ("double", "float64"),
    ],
)
def test_arrays_keep_their_type(pumice, name, dtype):
    save(f"g ({name}[2,2] x) => ({name}[2,2] y) {{ y = Transpose(x) }}")
    values = np.array([[0, 1], [200, 3]]).astype(dtype)
    np.save("x.npy", values)
    pumice("run", "m.onnx", "-i", "x.npy", "--device", "cpu")
    assert_same([np.load("0_y.npy")], [values.T])


@pytest.mark.parametrize(
    ("name", "dtype", "written"), [("float16", "f2", "f2"), ("bfloat16", ml_dtypes.bfloat16, "f4")]
)
def test_floats_are_rounded_for_a_narrow_model(pumice, name, dtype, written):
    save(f"g ({name}[N] x) => ({name}[N] y) {{ y = Neg(x) }}")
    values = np.append(floats(500), np.float32([1 + 2**-8, 1 + 3 * 2**-8, np.inf, np.nan]))
    np.save("x.npy", values)
    pumice("run", "m.onnx", "-i", "x.npy", "--device", "cpu")
    np.testing.assert_array_equal(
        np.load("0_y.npy"), -values.astype(dtype).astype(written), strict=True
    )


def test_bytes_become_a_png_as_they_are(pumice):
    save("g (uint8[1,2,5,3] x) => (uint8[1,2,5,3] y) { y = Identity(x) }")
    pixels = 8 * np.arange(30, dtype=np.uint8).reshape(1, 2, 5, 3)
    np.save("x.npy", pixels)
    pumice("run", "m.onnx", "-i", "x.npy", "--png", "--device", "cpu")
    with Image.open("0_y.png") as picture:
        np.testing.assert_array_equal(picture, pixels[0])


def test_a_seeded_mask_is_all_ones(pumice):
    save("""g (int64[6] ids, int64[6] attention_mask) => (int64[1] y) {
        total = ReduceSum(attention_mask)  y = Reshape(ids, total)
    }""")
    assert "agrees" in pumice("verify", "m.onnx", "--device", "vulkan").stdout


def test_every_command_takes_a_run_in_stages(pumice):
    save(SELECTION)
    x = floats(20, 10)
    np.save("x.npy", x)
    pumice("run", "m.onnx", "-i", "x.npy", "--device", "vulkan", "--dump", "all")
    assert_same([np.load("0_y.npy")], [x[np.tanh(x) > 0.5]])
    assert len(list(Path("all").iterdir())) == 6

    given = "m.onnx", "--shape", "20x10", "--device", "vulkan"
    assert "agrees" in pumice("verify", *given).stdout
    report = json.loads(pumice("bench", *given, "--runs", 2, "--profile", "--json").stdout)
    assert report["cpu_ops"] > 0
    report = json.loads(pumice("inspect", *given, "--json").stdout)
    assert (report["format"], report["outputs"][0]["shape"]) == ("onnx", [None])
