"""The ways in which an ncnn model may be spelled and named, and what is said about bad ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from ncnn_nets import Net, bare, run_pumice, run_wheel, tagged

pytestmark = pytest.mark.usefixtures("in_tmp_path")
CPU = ("--device", "cpu")
HERE = Path()


@pytest.fixture
def net(in_tmp_path):
    """Two convolutions and a reshape, as net.param and net.bin, with an input in x.npy."""
    net = Net()
    (x,) = net.layer("Input", [], {0: 7, 1: 5, 2: 3})
    net.feeds[x] = net.normal(3, 5, 7)
    weights = [tagged(net.normal(108), "fp16"), bare(net.normal(4))]
    y = net.layer("Convolution", [x], {0: 4, 1: 3, 5: 1, 6: 108, 9: 3, 10: [-1.0, 2.5]}, weights)
    y = net.layer("Convolution", y, {0: 2, 1: 1, 6: 8}, [tagged(net.normal(8))])
    net.case("Reshape", y, {6: "*(0w,0h),-1"})
    net.write(HERE)
    np.save("x.npy", net.feeds[x])
    return net


def assert_runs(pumice, net, model, *flags, feeds=None):
    Path("wheel").mkdir(exist_ok=True)
    (expected,) = run_wheel(net.write(Path("wheel")), net.feeds, net.cases)
    (result,) = run_pumice(pumice, model, feeds or net.feeds, [], HERE, *CPU, *flags)
    np.testing.assert_allclose(result, expected, atol=1e-4)


def failure(pumice, model="net.param", *flags):
    return pumice.fails("run", model, "-i", "x.npy", *CPU, *flags)


def edit(old, new):
    text = Path("net.param").read_text()
    assert old in text
    Path("net.param").write_text(text.replace(old, new))


def inputs_of(pumice, model="net.param"):
    return json.loads(pumice("inspect", model, "--json", *CPU).stdout)["inputs"]


# Good files ---------------------------------------------------------------------------------------


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", " \t ").replace("\n", "\n\n").rstrip(),
        lambda text: text.replace("-23310=2,-1.000000e+00,2.500000e+00", "10=-1,+25E-1"),
        lambda text: text.replace('"*(0w,0h),-1"', "max(*(0w,0h),1),-1"),
        lambda text: text.replace("\n4 4\n", "\n4 2000000000\n") + "ReLU beyond the count\n\0",
    ],
)
def test_spellings(pumice, net, respell):
    assert respell(net.text()) != net.text()
    Path("net.param").write_bytes(respell(net.text()).encode())
    assert_runs(pumice, net, "net.param")


@pytest.mark.parametrize("model", ["net.param.bin", "net.bin"])
def test_binary_graph_names_blobs_by_index(pumice, net, model):
    Path("net.param").unlink()
    Path("net.param.bin").write_bytes(net.binary())
    assert_runs(pumice, net, model, "--output", "3", feeds={"0": np.load("x.npy")})


def test_either_file_names_the_model(pumice, net):
    assert_runs(pumice, net, "net.bin")
    shutil.copy("net.param", "net.txt")
    assert_runs(pumice, net, "net.txt")
    Path("net.bin").rename("elsewhere")
    assert_runs(pumice, net, "net.param", "--weights", "elsewhere")


def test_inner_blobs_are_fed_and_read(pumice, net):
    feeds = {"Convolution_1_0": net.normal(4, 2, 9)}
    (result,) = run_pumice(pumice, "net.param", feeds, ["Convolution_2_0"], HERE, *CPU)
    (expected,) = run_wheel(Path("net.param"), feeds, ["Convolution_2_0"])
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_a_leading_one_is_dropped_from_an_image(pumice, net):
    assert_runs(pumice, net, "net.param", feeds={"Input_0_0": np.load("x.npy")[None]})


@pytest.mark.parametrize(
    ("layers", "shape"),
    [
        ([("Pooling3D", {1: 2})], (1, 2, 3, 5)),
        ([("ReLU", {})], (1, 3, 4, 6)),
        ([("Tile", {1: 2}), ("Pooling", {1: 2})], (6, 3, 5)),
    ],
)
def test_a_leading_one_stays_where_a_volume_fits(pumice, layers, shape):
    net = Net()
    blobs = [(1, 3, 4, 6)]
    for kind, params in layers:
        blobs = net.layer(kind, blobs, params)
    Path("bare.param").write_text(net.text())  # Without weights there need be no .bin.
    assert run_pumice(pumice, "bare.param", net.feeds, [], HERE, *CPU)[0].shape == shape


def test_a_very_deep_graph(pumice):
    net = Net()
    blobs = [np.float32([0, 1])]
    for _ in range(30000):
        blobs = net.layer("Noop", blobs)
    net.layer("BinaryOp", blobs, {1: 1, 2: 1.0})
    assert run_pumice(pumice, net.write(HERE), net.feeds, [], HERE, *CPU)[0].tolist() == [1, 2]


def test_inputs_are_described_by_their_readers(pumice):
    net = Net()
    padded = net.layer("Padding", net.layer("ReLU", [(1,)]), {0: 1})
    net.layer("ConvolutionDepthWise", padded, {0: 4, 1: 1, 6: 12, 7: 2}, [tagged(np.ones(12))])
    net.layer("Embed", [(1,)], {0: 2, 1: 3, 3: 6}, [tagged(np.ones(6))])
    buffers = [tagged(np.ones(count)) for count in (10, 2, 4)]
    net.layer("RNN", [(1,), (1,)], {0: 2, 1: 10}, buffers)
    described = [(entry["dtype"], entry["shape"]) for entry in inputs_of(pumice, net.write(HERE))]
    assert described == [
        ("float32", [6, None, None]),
        ("int32", [None]),
        ("float32", [None, 5]),
        ("float32", [1, 2]),
    ]


# Bad files ----------------------------------------------------------------------------------------


@pytest.mark.parametrize("file", ["net.param", "net.bin"])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n", "git lfs pull"),
        (b"\n\n<!DOCTYPE html>\n<html>", "a web page"),
        (b"PK\3\4" + bytes(40), "a zip archive"),
        ("7767517\n".encode("utf-16"), "UTF-16"),
        (b"", "is empty"),
    ],
)
def test_stand_ins_are_named(pumice, net, file, content, words):
    Path(file).write_bytes(content)
    message = failure(pumice)
    assert file in message and words in message


def test_files_that_are_no_model(pumice, net):
    assert "is in no format that Pumice reads: ncnn" in failure(pumice, "x.npy")
    assert "a folder" in failure(pumice, ".")
    assert "absent.param" in failure(pumice, "absent.param")
    assert "absent.bin" in failure(pumice, "net.param", "--weights", "absent.bin")
    Path("net.param").write_text("7767517\n1 1\npnnx.Input in 0 1 0 #0=(1,3)f32\n")
    assert "Use the .ncnn.param" in failure(pumice)
    Path("net.param").unlink()
    assert "no net.param beside it" in failure(pumice, "net.bin")


def test_weights_that_do_not_fit(pumice, net):
    Path("net.bin").write_bytes(net.weights[:-4])
    message = failure(pumice)
    assert "net.bin is cut short" in message and "'Convolution_2' (Convolution)" in message
    Path("net.bin").write_bytes(net.weights + bytes(4))
    message = failure(pumice)
    assert f"{len(net.weights) + 4} bytes" in message and f"only {len(net.weights)}" in message
    Path("net.bin").write_bytes(tagged(np.ones(108), "int8") + net.weights)
    assert "do not belong together" in failure(pumice)
    Path("net.bin").unlink()
    message = failure(pumice)
    assert "net.bin is missing" in message and "'Convolution_1'" in message
    assert "--weights" in message


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("\n4 4\n", "\n5 5\n", "ends after 4 of its 5 layers"),
        ("\n4 4\n", "\n4 3\n", "line 6: there are more blobs than the 3"),
        ("\n4 4\n", "\n-4 4\n", "the number of layers is not a count"),
        ("1 1 Input_0_0", "1 1 typo", "the blob 'typo' is read, but no layer before"),
        ("Convolution_2 1 1", "Convolution_2 2 1", "line 5: the layer names fewer blobs"),
        ("0=4 ", "0=4x ", "line 4: expected a number, found '4x'"),
        ("0=4 ", "32=4 ", "32 is not the key of a parameter"),
        ("-23310=2,", "-23310=3,", "declares 3 items, but has 2"),
        ('-1"', "-1", "no closing quote"),
        ("6=108", "6=107", "'Convolution_1' (Convolution): parameter 6 is 107"),
        ("0=4 ", "0=0 ", "parameter 0 is 0, but must be at least 1"),
        ("1=3 5=1", "1=3 3=0 5=1", "stride 0"),
        ("9=3", "9=7", "parameter 9 is 7, but only 0 to 6 are supported"),
        ("0h)", "0q)", "'Reshape_3' (Reshape): its expression has '0q'"),
    ],
)
def test_damaged_graphs(pumice, net, old, new, words):
    edit(old, new)
    assert words in failure(pumice)


def test_unknown_types_are_all_listed(pumice, net):
    edit("Convolution Conv", "Mystery Conv")
    edit("Reshape Reshape", "aten::view Reshape")
    message = failure(pumice)
    assert "Mystery (layer 'Convolution_1'), aten::view (layer 'Reshape_3')" in message
    assert "custom ops" in message


# Bad inputs ---------------------------------------------------------------------------------------


@pytest.mark.parametrize("shape", [(4, 5, 7), (3, 2, 2), (2, 3, 5, 7), (3, 0, 7), (1, 1, 3, 5, 7)])
def test_a_wrong_shape_names_the_input_and_what_is_expected(pumice, net, shape):
    np.save("x.npy", np.zeros(shape, np.float32))
    message = failure(pumice)
    assert "'Input_0_0'" in message and "x".join(map(str, shape)) in message
    assert "expects float32 of shape 3x?x?, such as 3x5x7" in message
    assert len(shape) == 5 or "layer 'Convolution_1' (Convolution)" in message


def test_only_the_inputs_that_matter_are_missed(pumice):
    net = Net()
    (used,) = net.layer("ReLU", [(3,)])
    net.layer("BinaryOp", [used, (3,)])
    np.save("x.npy", np.float32([-1, 0, 2]))
    assert "'Input_2_0' is missing" in failure(pumice, net.write(HERE))
    pumice("run", "net.param", "-i", "x.npy", "--output", used, *CPU)
    assert np.load(f"0_{used}.npy").tolist() == [0, 0, 2]
