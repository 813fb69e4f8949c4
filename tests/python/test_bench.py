"""The benchmark's networks are the well-known ones, and its comparison runs from end to end."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import compare
import networks
import report
import timing
import wheel_search
from children import child
from results import Key, Results

# The published number of parameters, and the channels that have a batch norm: folding one turns
# its two parameters into a single bias.
PUBLISHED = {
    "squeezenet": (1_235_496, 0),
    "mobilenet-v2": (3_504_872, 17_056),
    "efficientnet-b0": (5_288_548, 21_008),
    "resnet-18": (11_689_512, 4_800),
    "resnet-50": (25_557_032, 26_560),
    "vgg-16": (138_357_544, 0),
    "realesrgan-x4": (621_424, 0),
    "realesrgan-x2": (621_424, 0),
}


@pytest.mark.parametrize("name", networks.NETWORKS)
def test_network_has_its_published_size(name):
    parameters, normalised_channels = PUBLISHED[name]
    assert networks.NETWORKS[name]().parameter_count == parameters - normalised_channels


# The x2 upscaler holds every layer of the x4 one.
@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in networks.NETWORKS if name != "realesrgan-x4"])
def test_network_gives_a_lively_result_in_the_wheel(name, tmp_path):
    param = networks.write(name, tmp_path)
    output = wheel_search.reference(param)
    param.with_suffix(".bin").unlink()
    assert output.shape == ((3, 1024, 1024) if name == "realesrgan-x2" else (1000,))
    assert 0.1 < output.std() < 10


def test_mean_needs_every_network_that_counts():
    assert report.geometric_mean([2, 8]) == pytest.approx(4)
    assert report.geometric_mean([2, 8, None]) is None


def test_wrong_results_are_out_of_tolerance():
    expected = np.ones(4, np.float32)
    assert timing.checked_error(expected * 1.01, expected) == pytest.approx(0.01, rel=1e-3)
    for wrong in (expected * 1.03, expected[:1], expected * np.nan):
        with pytest.raises(timing.Failure):
            timing.checked_error(wrong, expected)


def test_the_error_of_bytes_does_not_wrap():
    assert timing.relative_error(np.uint8([99]), np.uint8([100])) == pytest.approx(0.01)


def test_telemetry_is_off_before_onnx_runtime_is_imported():
    imports = {
        path.name: re.findall(r"^(?:from|import) (timing|onnxruntime)", path.read_text(), re.M)
        for path in Path(timing.__file__).parent.glob("*.py")
    }
    firsts = {name: found[0] for name, found in imports.items() if "onnxruntime" in found}
    assert set(firsts.values()) == {"timing"}, firsts


def test_a_peer_that_crashes_is_one_failure():
    with child("os:abort") as call, pytest.raises(timing.Failure, match="ended with status"):
        call()


def made_up_results(path, **setup):
    usual = {"device": "A <GPU>", "kind": "discrete", "driver": "1", "processor": "a CPU"}
    usual |= {"version": "0", "runs": 1, "mask": "", "rehearsal": False}
    results = Results(path, usual | setup)
    for contender, time in [("pumice", 2), ("cuda-graph", 3)]:
        entry = {"median_ms": time, "inputs": [{"shape": [1, 3]}]}
        results.measure(Key("pytorch", "resnet-18", contender), entry.copy)
    results.measure(Key("pytorch", "resnet-18", "compile"), lambda: 1 / 0)
    return results


def test_results_go_on_only_with_the_same_setup(tmp_path):
    first = made_up_results(tmp_path / "results.json")
    assert Results(first.path, first.setup).parts == first.parts
    with pytest.raises(timing.Failure, match="was measured with the driver '1', not '2'"):
        Results(first.path, first.setup | {"driver": "2"})


def test_publishing_rewrites_its_own_tables_and_draws_the_chart(tmp_path):
    page = tmp_path / "performance.md"
    page.write_text((report.DOCS / page.name).read_text())
    with pytest.raises(timing.Failure, match="real GPU"):
        report.publish(made_up_results(tmp_path / "soft.json", kind="software"), tmp_path)
    others = page.read_text().partition("<!-- /pytorch -->")[2]
    report.publish(made_up_results(tmp_path / "results.json"), tmp_path)
    assert "| ResNet-18 | 1x3 | 2.000 | 3.000 | 1.50 | - |" in page.read_text()
    assert "ResNet-18, compile, failed." in " ".join(page.read_text().split())
    assert page.read_text().endswith(others)
    words = "".join(ElementTree.parse(tmp_path / "speed.svg").getroot().itertext())
    assert all(part in words for part in ("A <GPU>", "2.00 ms", "67%"))


@pytest.mark.slow
def test_comparison_checks_and_times_both_runtimes(pumice, tmp_path):
    environment = pumice.environment({"MESA_SHADER_CACHE_DISABLE": "false"})
    # On the system's own driver: ncnn is not ours to validate, and emulated matrices are slow.
    for name in ("VK_INSTANCE_LAYERS", "VK_ICD_FILENAMES", "LD_LIBRARY_PATH"):
        environment.pop(name, None)
    command = [sys.executable, compare.__file__, "--networks", "squeezenet", "--runs", "1"]
    command += ["--parts", "ncnn", "--ncnn-options", "no-winograd", "--mask", "no-matrices"]
    command += ["--program", pumice.program, "--results", tmp_path / "results.json"]
    table = subprocess.check_output(command, env=environment, text=True)
    results = Results(tmp_path / "results.json")
    ours, theirs = results.row("ncnn", "squeezenet", "pumice", "ncnn")
    assert ours["error"] < 2e-2
    assert theirs["device"] == results.setup["device"]
    assert f"| SqueezeNet 1.1 | {ours['median_ms']:.3f} | {theirs['median_ms']:.3f} |" in table
    assert subprocess.check_output(command, env=environment, text=True) == table


@pytest.mark.slow
def test_rehearsal_against_pytorch(pumice, tmp_path):
    command = [sys.executable, compare.__file__, "--rehearse", "--runs", "1", "--skip", "compile"]
    command += ["--parts", "pytorch", "scaling", "--mask", "no-matrices"]
    command += ["--program", pumice.program, "--results", tmp_path / "results.json"]
    subprocess.check_call(command)
    entries = Results(tmp_path / "results.json").entries("pytorch")
    assert [entry["error"] < 2e-2 for entry in entries.values()] == [True] * 14


@pytest.mark.slow
def test_rehearsal_of_the_decoder(tmp_path):
    command = [sys.executable, compare.BUILD.parent / "bench/decoder.py", tmp_path / "tiny.pte"]
    table = subprocess.check_output([*command, "--rehearse", "--runs", "1"], text=True)
    assert "| Decoding after 128 tokens | " in table
    assert "| Prefill of 512 tokens | " in table
