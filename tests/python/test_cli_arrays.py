"""Reading .npy and .npz files, and binding them to a model's values."""

import io
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cli_models import difference, identity, noise, pack, received, refusal, saved, write_model

pytestmark = pytest.mark.usefixtures("in_tmp_path")

A, B = noise(2, 3, seed=1), noise(2, 3, seed=2)


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}", bytes(8))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8"])
def test_npy_layouts(pumice, version, order, dtype):
    x = noise(2, 3, 4, 5)
    Path("x").write_bytes(npy_bytes(x.astype(dtype, order=order), version))
    assert_array_equal(received(pumice, identity(), "-i", "x"), x, strict=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "u2", "i4", "u4", ">i8", "u8", "f8"])
def test_numbers_become_float32(pumice, dtype):
    x = np.array([0, 1, 100, 255 if "u" in dtype else -100.1]).astype(dtype)
    assert_array_equal(received(pumice, identity(), "-i", saved("x.npy", x)), np.float32(x))


def test_every_float16_is_read_exactly(pumice):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    assert_array_equal(received(pumice, identity(), "-i", saved("x.npy", x)), np.float32(x))


@pytest.mark.parametrize("value", [1e39, 2**24 + 1, -(2**62) - 1])
def test_numbers_that_float32_cannot_hold(pumice, value):
    message = refusal(pumice, identity(), "-i", saved("x.npy", np.array([0, value])))
    assert "x.npy: element 1 " in message
    assert "does not fit the float32 that 'x' takes" in message


def test_an_integer_input_takes_integers_that_fit(pumice):
    table = noise(4, 2)
    model = write_model(["Input in 0 1 x", "Embed embed 1 1 x y 0=2 1=4 3=8"], pack(table))
    for dtype in ["i8", "u1", "i4"]:
        indices = saved("x.npy", np.array([3, 0, 2], dtype))
        assert_array_equal(received(pumice, model, "-i", indices), table[[3, 0, 2]])
    for large in [np.int64([2**31]), np.int64([-(2**31) - 1]), np.uint64([2**64 - 1])]:
        assert "does not fit the int32" in refusal(pumice, model, "-i", saved("x.npy", large))
    message = refusal(pumice, model, "-i", saved("x.npy", np.float32([1])))
    assert "holds float32, but 'x' takes int32" in message


def test_header_as_other_writers_spell_it(pumice):
    header = '{"shape":(2L,3L),"fortran_order":False,"descr":"=f4"}'
    Path("x").write_bytes(with_header(header, A.tobytes()))
    assert_array_equal(received(pumice, identity(), "-i", "x"), A)


BAD_FILES = {
    "empty": (b"", "is empty"),
    "text": (b"1, 2, 3\n", "in no known format"),
    "magic alone": (b"\x93NUMPY", "cut short"),
    "cut header": (npy_bytes(A)[:40], "ends inside its header"),
    "cut data": (npy_bytes(A)[:-1], "23 bytes are too few for float32 2x3"),
    "version": (b"\x93NUMPY\x04" + npy_bytes(A)[7:], "version 4"),
    "no shape": (with_header("{'descr': '<f4'}"), "header cannot be read"),
    "open string": (with_header("{'descr"), "header cannot be read"),
    "negative": (with_shape("(-1,)"), "header cannot be read"),
    "long number": (with_shape(f"({10**30},)"), "header cannot be read"),
    "wrapping size": (with_shape(f"({2**32}, {2**32})"), "cut short"),
    "rank": (with_shape((1,) * 9), "9 dimensions"),
    "complex": (npy_bytes(np.complex64(A)), "type '<c8'"),
    "strings": (npy_bytes(np.array(["a"])), "type '<U1'"),
    "objects": (npy_bytes(np.array([None])), "type '|O'"),
    "records": (npy_bytes(np.zeros(2, "f4,i4")), "holds records"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_npy(pumice, case):
    content, message = BAD_FILES[case]
    Path("bad.npy").write_bytes(content)
    error = refusal(pumice, identity(), "-i", "bad.npy")
    assert "bad.npy" in error
    assert message in error


def test_missing_file_and_folder(pumice):
    assert "cannot open absent.npy: No such file" in refusal(pumice, identity(), "-i", "absent.npy")
    assert "cannot open absent.npy" in refusal(pumice, identity(), "-i", "x=absent.npy")
    assert "Is a directory" in refusal(pumice, identity(), "-i", ".")


def test_input_from_standard_input(pumice):
    with Path(saved("x.npy", A)).open("rb") as stream:
        assert_array_equal(received(pumice, identity(), "-i", "/dev/stdin", stdin=stream), A)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("zip64", [False, True])
def test_npz_is_bound_by_key(pumice, monkeypatch, save, zip64):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)  # What a file beyond 2 GB gets.
    save("both.npz", b=B, a=np.float64(A))
    assert (b"PK\x06\x06" in Path("both.npz").read_bytes()) == zip64
    assert_array_equal(received(pumice, difference(), "-i", "both.npz"), A - B)


def test_npz_without_keywords_fills_in_order(pumice):
    np.savez("both.npz", A, B)
    assert_array_equal(received(pumice, difference(), "-i", "both.npz"), A - B)


def test_named_npz_gives_one_array(pumice):
    np.savez("many.npz", labels=B, a=A)
    np.savez("one.npz", anything=B)
    model = difference()
    assert_array_equal(received(pumice, model, "-i", "a=many.npz", "-i", "b=one.npz"), A - B)
    assert "none is called 'b'" in refusal(pumice, model, "-i", "b=many.npz")
    message = refusal(pumice, model, "-i", "many.npz")
    assert "no value 'labels'" in message
    assert "'a', 'b'" in message


def test_bad_npz(pumice):
    def refuse(content):
        Path("bad.npz").write_bytes(content)
        return refusal(pumice, identity(), "-i", "bad.npz")

    def archive(content, compression=zipfile.ZIP_STORED):
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w", compression) as writer:
            writer.writestr("x.npy", content)
        return stream.getvalue()

    good = archive(npy_bytes(A))
    assert "cut short" in refuse(good[:-5])
    assert "'x' in bad.npz is damaged" in refuse(good.replace(A.tobytes(), B.tobytes()))
    assert "is not an .npy array" in refuse(archive(b"text"))
    assert "numpy.savez" in refuse(archive(npy_bytes(A), zipfile.ZIP_BZIP2))
    assert "holds no arrays" in refuse(b"PK\x05\x06" + bytes(18))


def test_no_number_in_an_npz_is_trusted(pumice):
    np.savez_compressed("good.npz", x=A)
    good, model, refused = Path("good.npz").read_bytes(), identity(), 0
    for offset in [26, 28, *range(good.index(b"PK\x01\x02"), len(good) - 2, 2)]:
        Path("bad.npz").write_bytes(good[:offset] + b"\xfe\xff" + good[offset + 2 :])
        if pumice("run", model, "-i", "bad.npz", "--device", "cpu", check=False).returncode:
            refused += 1
        else:
            assert_array_equal(np.load("0_y.npy"), A)
    assert refused > 15


@pytest.mark.parametrize("words", ["A.npy B.npy", "b=B.npy a=A.npy", "B.npy a=A.npy"])
def test_unnamed_files_fill_what_named_ones_leave(pumice, words):
    saved("A.npy", A)
    saved("B.npy", B)
    arguments = [f"--input={word}" for word in words.split()]
    assert_array_equal(received(pumice, difference(), *arguments), A - B)


def test_names_and_paths_may_hold_separators(pumice):
    model = difference("in:0", "in:0=1")
    saved("lr=0.1:a.npy", A)
    saved("k=b.npy", B)
    for first in ["lr=0.1:a.npy", "in:0=lr=0.1:a.npy"]:
        assert_array_equal(received(pumice, model, "-i", "in:0=1=k=b.npy", "-i", first), A - B)


def test_binding_mistakes(pumice):
    model, x = difference("image", "mask"), saved("x.npy", A)
    assert "no value 'imgae'; did you mean 'image'?" in refusal(pumice, model, "-i", f"imgae={x}")
    assert "'mask' is given twice" in refusal(pumice, model, *["-i", f"mask={x}"] * 2)
    assert "the model has 2 inputs" in refusal(pumice, model, *["-i", x] * 3)
    assert "pass -i mask=FILE" in refusal(pumice, model, "-i", x)
