"""`pumice run`: its files, its summary, and its messages when something is wrong."""

import fcntl
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from cli_models import (
    NO_VULKAN,
    classifier,
    classify,
    files_under,
    identity,
    noise,
    pack,
    received,
    refusal,
    saved,
    write_model,
)

pytestmark = pytest.mark.usefixtures("in_tmp_path")

DATA = noise(3, 6, 7)
VALUES = classify(DATA)


@pytest.fixture
def data(in_tmp_path):
    return saved("data.npy", DATA)


def assert_holds(path, expected):
    assert_allclose(np.load(path), np.float32(expected), rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "flags",
    [
        "--device cpu --threads 1",
        "--device vulkan --no-fallback --precision fp32",
        "--device vulkan:0 --mask minimal --cache off --precision fp32",
    ],
)
def test_outputs_are_written_in_order(pumice, data, flags):
    result = pumice("run", classifier(), "-i", data, "-o", "new/folder/", *flags.split())
    assert files_under("new/folder") == ["0_map.npy", "1_scores.npy"]
    assert_holds("new/folder/0_map.npy", VALUES["map"])
    assert_holds("new/folder/1_scores.npy", VALUES["scores"])
    assert "map: float32 5x6x7 -> new/folder/0_map.npy\n" in result.stdout
    assert result.stderr == ""


def test_default_folder_and_a_file_as_numpy_writes_it(pumice, data):
    Path("0_y.npy").write_text("older")
    pumice("run", identity(), "-i", data, "--device", "cpu")
    assert Path("0_y.npy").read_bytes() == Path(data).read_bytes()
    assert Path("0_y.npy").stat().st_mode == Path(data).stat().st_mode


def test_inner_values_are_read_by_name(pumice, data):
    received(pumice, classifier(), "-i", data, "--output", "scores", "--output", "mixed")
    assert files_under("out") == ["0_scores.npy", "1_mixed.npy"]
    assert_holds("out/1_mixed.npy", VALUES["mixed"])
    assert "nothing" in refusal(pumice, classifier(), "-i", data, "--output", "nothing")


def test_inner_values_are_fed_by_name(pumice):
    received(pumice, classifier(), "-i", "mixed=" + saved("mixed.npy", VALUES["mixed"]))
    assert_holds("out/1_scores.npy", VALUES["scores"])


def test_an_image_may_have_a_batch_axis_of_one(pumice):
    received(pumice, classifier(), "-i", saved("data.npy", DATA[None]))
    assert_holds("out/0_map.npy", VALUES["map"])


def test_ways_to_name_the_weights(pumice, data):
    model = classifier()
    by_bin = received(pumice, "net.bin", "-i", data)
    assert_allclose(by_bin, VALUES["map"], rtol=1e-5)
    Path("net.bin").rename("elsewhere")
    assert_array_equal(received(pumice, model, "-i", data, "--weights", "elsewhere"), by_bin)


def test_summary(pumice):
    x = saved("x.npy", np.float32([[0.5, np.nan, 3, -2, 3, 1, 0.25, -np.inf, 8]]))
    assert pumice("run", identity(), "-i", x, "--device", "cpu").stdout.splitlines() == [
        "y: float32 1x9 -> ./0_y.npy",
        "  min -2  max 8  mean 1.96429",
        "  1 NaN, 1 infinite",
        "  top [8] 8  [2] 3  [4] 3  [5] 1  [0] 0.5",
    ]


@pytest.mark.parametrize(
    ("name", "file", "shown"),
    [
        ("../a/b:0", "0_.._a_b_0.npy", "../a/b:0"),
        ("größe-1.x", "0_gr__e-1.x.npy", "größe-1.x"),
        ("%s%n\x1b[2J\udcff\u202e", "0__s_n__2J__.npy", r"%s%n\x1b[2J\xff\xe2\x80\xae"),
        ("n" * 255, "0_" + "n" * 249 + ".npy", "n" * 255),
    ],
    ids=["path", "accents", "controls", "long"],
)
def test_names_stay_text(pumice, data, name, file, shown):
    result = pumice("run", identity(output=name), "-i", data, "-o", "out", "--device", "cpu")
    assert files_under("out") == [file]
    assert result.stdout.startswith(f"{shown}: ")
    assert shown in refusal(pumice, identity(name=name))


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_dump_writes_every_value(pumice, data, device):
    flags = ["--device", device, "--precision", "fp32"]
    pumice("run", classifier(), "-i", data, "-o", "out", "--dump", "all", *flags)
    assert files_under("out") == ["0_map.npy", "1_scores.npy"]
    assert files_under("all") == [f"{i}_{name}.npy" for i, name in enumerate(VALUES)]
    for i, (name, expected) in enumerate(VALUES.items()):
        assert_holds(f"all/{i}_{name}.npy", expected)


def test_dump_leaves_out_what_comes_before_a_fed_value(pumice):
    fed = "right=" + saved("right.npy", VALUES["right"])
    flags = ["--output", "scores", "--dump", "all", "--device", "cpu"]
    assert "leaving out 5 values" in pumice("run", classifier(), "-i", fed, *flags).stderr
    assert files_under("all") == ["4_right.npy", "6_pooled.npy", "7_scores.npy"]


def test_a_failure_leaves_no_file_and_spares_older_ones(pumice, data):
    model = classifier()
    Path("out/1_scores.npy").mkdir(parents=True)
    Path("out/0_map.npy").write_text("older")
    message = pumice.fails("run", model, "-i", data, "-o", "out", "--device", "cpu")
    assert "out/1_scores.npy: a folder has that name" in message
    assert files_under("out") == ["0_map.npy", "1_scores.npy"]
    assert Path("out/0_map.npy").read_text() == "older"
    assert "a file has that name" in refusal(pumice, model, "-i", data, "--dump", f"{data}/all")


def test_a_write_that_fails_halfway_leaves_nothing(pumice, data):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    flags = ["--output", "scores", "--output", "map", "-o", "new/out", "--device", "cpu"]
    message = pumice.fails("run", classifier(), "-i", data, *flags, preexec_fn=limit_files)
    assert "cannot write new/out/1_map.npy: File too large" in message
    assert not Path("new").exists()


def test_missing_model_and_weights(pumice, data):
    assert re.search("absent.param.*No such file", refusal(pumice, "absent.param", "-i", data))
    model = classifier()
    Path("net.bin").unlink()
    assert re.search("net.bin is missing.*--weights", refusal(pumice, model, "-i", data))


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("net.bin", lambda content: content[:-8], "net.bin is cut short"),
        ("net.bin", lambda content: content + bytes(8), "net.bin belongs to another model"),
        ("net.param", lambda content: content[:70], "net.param.*ends after 2 of its 7"),
        ("net.param", lambda content: b"hello\n", "net.param is in no format"),
        ("net.param", lambda content: content.replace(b"ReLU", b"Wobble"), "Wobble.*'relu'"),
    ],
    ids=["cut weights", "other weights", "cut layers", "no model", "unknown layer"],
)
def test_damaged_model(pumice, data, file, change, message):
    model = classifier()
    Path(file).write_bytes(change(Path(file).read_bytes()))
    assert re.search(message, refusal(pumice, model, "-i", data))


def test_wrong_input_shape(pumice):
    message = refusal(pumice, classifier(), "-i", saved("data.npy", noise(4, 6, 7)))
    assert re.search(r"'mix'.*'data'.*4x6x7.*3x\?x\?", message)


def test_wrong_picture_size(pumice):
    layers = ["Input in 0 1 x 0=2 1=2 2=3", "InnerProduct dense 1 1 x y 0=1 2=12"]
    model = write_model(layers, pack(np.ones(12)))
    Image.new("RGB", (5, 4), "white").save("x.png")
    message = refusal(pumice, model, "-i", "x.png")
    assert all(part in message for part in ["3x4x5", "3x2x2", "--resize"])
    assert_allclose(received(pumice, model, "-i", "x.png", "--resize", "2x2"), [12])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--device tpu", "tpu"),
        ("--device vulkan:99", "99"),
        ("--device vulkan --mask no-such-thing", "no-such-thing"),
        ("--method forward", "forward"),
    ],
)
def test_options_that_the_library_refuses(pumice, data, flags, message):
    assert message in refusal(pumice, classifier(), "-i", data, *flags.split())


def test_without_vulkan_auto_runs_on_the_cpu_and_says_so(pumice, data):
    model = classifier()
    result = pumice("run", model, "-i", data, env=NO_VULKAN)
    assert re.fullmatch("pumice: warning: .*running on the CPU.*\n", result.stderr)
    assert_holds("0_map.npy", VALUES["map"])
    message = pumice.fails("run", model, "-i", data, "--device", "vulkan", env=NO_VULKAN)
    assert re.search("Vulkan.*[Ii]nstall", message)


def test_an_interrupted_run_leaves_nothing(pumice, data):
    """A full pipe for standard error holds the program at its warning, with a file staged."""
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    flags = ["-i", data, "-o", "out", "--png", "--device", "cpu"]
    command = [pumice.program, "run", classifier(), *flags]
    with subprocess.Popen(command, stderr=writer, env=pumice.environment()) as process:
        deadline = time.monotonic() + 60
        while len(files_under("out")) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        staged = files_under("out")
        process.terminate()
    os.close(reader)
    os.close(writer)
    assert len(staged) == 2
    assert process.returncode == -signal.SIGTERM
    assert not Path("out").exists()
