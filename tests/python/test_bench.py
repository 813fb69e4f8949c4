"""The benchmark's networks are the well-known ones, and its comparison runs from end to end."""

import json
import subprocess
import sys

import numpy as np
import pytest

import compare
import networks
import wheel_runner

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
@pytest.mark.parametrize("name", [name for name in networks.NETWORKS if name != "realesrgan-x4"])
def test_network_gives_a_lively_result_in_the_wheel(name, tmp_path):
    param = networks.write(name, tmp_path)
    output = wheel_runner.reference(param)
    param.with_suffix(".bin").unlink()
    assert output.shape == ((3, 1024, 1024) if name == "realesrgan-x2" else (1000,))
    assert 0.1 < output.std() < 10


def test_mean_needs_every_network_that_counts():
    def row(name, ours, theirs):
        return compare.Row(name, {"median_ms": ours} if ours else {}, {"median_ms": theirs})

    rows = [row("a", 1, 2), row("b", 1, 8), row("realesrgan-x2", 1, 100)]
    assert compare.geometric_mean(rows) == pytest.approx(4)
    assert compare.geometric_mean([*rows, row("c", None, 1)]) is None


def test_wrong_results_are_out_of_tolerance():
    expected = np.ones(4, np.float32)
    assert compare.relative_error(expected * 1.01, expected) == pytest.approx(0.01, rel=1e-3)
    for wrong in (expected * 1.03, expected[:1], expected * np.nan):
        assert not compare.relative_error(wrong, expected) <= compare.TOLERANCE


def test_comparison_checks_and_times_both_runtimes(pumice, tmp_path):
    environment = pumice.environment({"MESA_SHADER_CACHE_DISABLE": "false"})
    # On the system's own driver: ncnn is not ours to validate, and emulated matrices are slow.
    for name in ("VK_INSTANCE_LAYERS", "VK_ICD_FILENAMES", "LD_LIBRARY_PATH"):
        environment.pop(name, None)
    command = [sys.executable, compare.__file__, "--networks", "squeezenet", "--runs", "1"]
    command += ["--ncnn-options", "no-winograd", "--json", tmp_path / "report.json"]
    command += ["--program", pumice.program, "--mask", "no-matrices"]
    table = subprocess.check_output(command, env=environment, text=True)
    report = json.loads((tmp_path / "report.json").read_text())
    (row,) = report["networks"]
    assert row["pumice"]["error"] < 2e-2
    assert row["ncnn"]["device"] == report["device"]
    assert report["geometric_mean"] == pytest.approx(row["speedup"])
    assert f"| squeezenet | {row['pumice']['median_ms']:.3f} |" in table
