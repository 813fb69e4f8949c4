"""`pumice devices`, `inspect` and `bench`."""

import json
import re
from pathlib import Path

import pytest

from cli_models import NO_VULKAN, classifier, difference, identity, noise, pack, saved, write_model
from lesser import needs

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SUGGESTED = "0=7 1=6 2=3"
ON_VULKAN = ["--device", "vulkan", "--shape", "3x6x7"]


def report(pumice, *arguments, **options):
    return json.loads(pumice(*arguments, "--json", **options).stdout)


def port(name, shape, **more):
    return {"name": name, "dtype": "float32", "shape": shape, **more}


def test_devices(pumice):
    devices = report(pumice, "devices")
    assert [devices[0]["id"], devices[-1]["id"]] == ["vulkan:0", "cpu"]
    lines = pumice("devices").stdout.splitlines()
    for device, line in zip(devices, lines[1:], strict=True):
        assert line.startswith(device["id"])
        assert line.index(device["name"], len(device["id"])) == lines[0].index("name")


def test_devices_without_vulkan(pumice):
    result = pumice("devices", "--json", env=NO_VULKAN)
    assert [device["id"] for device in json.loads(result.stdout)] == ["cpu"]
    assert re.search("warning: .*Vulkan", result.stderr)


def test_inspect_with_free_sizes(pumice):
    result = pumice("inspect", classifier(), "--json", env=NO_VULKAN)
    model = json.loads(result.stdout)
    assert model["format"] == "ncnn"
    assert model["inputs"] == [port("data", [3, None, None])]
    assert model["outputs"] == [port("map", [None] * 3), port("scores", [None])]
    types = ["Convolution", "Input", "Pooling", "ReLU", "Sigmoid", "Softmax", "Split"]
    assert model["ops"] == [{"type": name, "count": 1} for name in types]
    assert result.stderr == ""


@pytest.mark.parametrize("shape", ["3x8x9", "data=3x8x9", "3,8,9"])
def test_inspect_with_a_shape(pumice, shape):
    model = report(pumice, "inspect", classifier(SUGGESTED), "--shape", shape)
    assert model["inputs"] == [port("data", [3, 8, 9])]
    assert model["outputs"] == [port("map", [5, 8, 9]), port("scores", [5])]


def test_inspect_keeps_suggestions_apart(pumice):
    model = report(pumice, "inspect", classifier(SUGGESTED), "--output", "map")
    assert model["inputs"] == [port("data", [3, None, None], suggested_shape=[3, 6, 7])]
    assert model["outputs"] == [port("map", [None] * 3, suggested_shape=[5, 6, 7])]


def test_inspect_as_text(pumice):
    assert pumice("inspect", difference(), "--shape", "b=1", "--shape", "2x3").stdout == (
        "format  ncnn\n"
        "input   a: float32 2x3\n"
        "input   b: float32 1\n"
        "output  y: float32 2x3\n"
        "ops     2 Input\n"
        "        1 BinaryOp\n"
    )
    assert "3x?x? (suggested 3x6x7)" in pumice("inspect", classifier(SUGGESTED)).stdout


def test_inspect_survives_a_suggestion_that_does_not_work(pumice):
    layers = ["Input in 0 1 x 0=2 1=2 2=3", "InnerProduct dense 1 1 x y 0=1 2=13"]
    model = write_model(layers, pack(noise(13)))
    assert "y: float32 of unknown shape" in pumice("inspect", model).stdout
    assert "'dense'" in pumice.fails("inspect", model, "--shape", "3x2x2")


def test_names_in_json_and_on_the_terminal(pumice):
    model = identity(name='"\\\x1bé\udcff\udced\udca0\udc80')
    assert report(pumice, "inspect", model)["inputs"][0]["name"] == '"\\\x1bé' + "\ufffd" * 4
    assert '"\\\\x1bé\\xff\\xed\\xa0\\x80: ' in pumice("inspect", model).stdout


def test_plan_and_kernel(pumice):
    model = classifier()
    plan = report(pumice, "inspect", model, *ON_VULKAN, "--plan")["plan"]
    assert [step["kind"] for step in plan["steps"]].count("dispatch") == plan["dispatches"] > 0
    index, step = next((i, step) for i, step in enumerate(plan["steps"]) if "mix" in step["nodes"])
    text = pumice("inspect", model, *ON_VULKAN, "--plan").stdout
    assert re.search(rf"^ +{index} +dispatch +{re.escape(step['kernel'])} .*mix", text, re.M)

    kernel = pumice("inspect", model, *ON_VULKAN, "--kernel", index).stdout
    assert "@compute" in kernel
    assert report(pumice, "inspect", model, *ON_VULKAN, "--kernel", index)["kernel"] == kernel
    assert "--plan lists" in pumice.fails("inspect", model, *ON_VULKAN, "--kernel", 999)


@pytest.mark.parametrize("command", ["bench", "verify", "inspect --plan"])
def test_a_free_size_must_be_given(pumice, command):
    message = pumice.fails(*command.split(), classifier(), "--device", "cpu")
    assert "--shape data=3x224x224" in message


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ("date=3x6x7", "did you mean 'data'?"),
        ("4x6x7", "4x6x7"),
        ("3x99999x99999", "3x99999x99999"),
        ("x".join(["99999"] * 8), "too large"),
    ],
)
def test_shapes_that_do_not_suit(pumice, shape, message):
    assert message in pumice.fails("bench", classifier(), "--shape", shape, "--device", "cpu")


def test_bench_reports_its_numbers(pumice):
    flags = [*ON_VULKAN, "--runs", 4, "--precision", "fp16", "--cache", "kept"]
    cold = report(pumice, "bench", classifier(), *flags)
    assert cold["device"].startswith(cold["device_id"] + " (")
    assert (cold["runs"], cold["precision"], cold["cpu_ops"]) == (4, "fp16", 0)
    assert 0 < cold["min_ms"] <= min(cold["median_ms"], cold["mean_ms"])
    assert cold["load_ms"] > cold["open_ms"] > 0
    assert cold["dispatches"] >= cold["pipelines"] == cold["pipelines_compiled"] > 0
    assert cold["device_bytes"] > 0
    assert report(pumice, "bench", classifier(), *flags)["pipelines_compiled"] == 0


def test_bench_takes_shapes_from_the_model_or_a_file(pumice):
    model = classifier(SUGGESTED)
    result = report(pumice, "bench", model, "--device", "cpu")
    assert result["inputs"] == [port("data", [3, 6, 7])]
    assert 3 <= result["runs"] <= 1000
    x = saved("x.npy", noise(3, 2, 2))
    text = pumice("bench", model, "--device", "cpu", "-i", x, "--runs", 2).stdout
    assert "data: float32 3x2x2" in text
    assert re.search(r"^median +[\d.]+ ms .*2 runs", text, re.M)


def test_bench_with_random_weights_needs_no_bin(pumice):
    model = classifier(SUGGESTED)
    Path("net.bin").unlink()
    flags = ["--device", "cpu", "--runs", 1]
    assert "net.bin" in pumice.fails("bench", model, *flags)
    assert report(pumice, "bench", model, *flags, "--random-weights")["median_ms"] > 0


@needs("timestamps")
def test_profile(pumice):
    flags = [*ON_VULKAN, "--runs", 1, "--profile"]
    steps = report(pumice, "bench", classifier(), *flags)["steps"]
    step = max(steps, key=lambda step: step["flops"])
    assert "mix" in step["nodes"]
    assert step["flops"] >= 2 * 5 * 3 * 6 * 7
    assert step["tflop_per_s"] == pytest.approx(step["flops"] / step["time_ms"] / 1e9)
    assert step["gb_per_s"] == pytest.approx(step["bytes"] / step["time_ms"] / 1e6)
    lines = pumice("bench", classifier(), *flags).stdout.splitlines()
    assert lines[0].split() == ["step", "kind", "kernel", "ms", "share", "TFLOP/s", "GB/s", "nodes"]
    assert lines[len(steps) + 1].startswith("The steps add up to")
