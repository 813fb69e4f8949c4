"""`pumice verify`, and what happens when fp16 is not enough. cli_mock.c supplies the faults."""

import json
from pathlib import Path

import numpy as np
import pytest

from cli_models import (
    affine_chain,
    build_mock,
    classifier,
    files_under,
    identity,
    noise,
    saved,
    write_model,
)

pytestmark = pytest.mark.usefixtures("in_tmp_path")

ON_VULKAN = ["--device", "vulkan"]


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    return build_mock(tmp_path_factory.mktemp("mock"))


def verdict(pumice, model, *flags, env=None):
    """The last line. The exit status must agree with it."""
    result = pumice("verify", model, *ON_VULKAN, *flags, env=env, check=False)
    last = result.stdout.splitlines()[-1]
    assert result.returncode == (0 if last == AGREES else 1), result.stderr
    return last


AGREES = "The device agrees with the CPU."


def parts(node, value):
    return f"The first node that parts is '{node}' (Convolution), in its value '{value}': "


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", "1e-03"), ("fp16", "2e-02")])
def test_a_sound_device_agrees(pumice, precision, tolerance):
    flags = [*ON_VULKAN, "--shape", "3x6x7", "--precision", precision]
    text = pumice("verify", classifier(), *flags).stdout
    assert f"in {precision} against the CPU, with a tolerance of {tolerance}" in text
    assert all(part in text for part in ["output 'map'", "output 'scores'", "7 values compared"])
    assert text == pumice("verify", classifier(), *flags).stdout


def test_the_cpu_against_itself_is_pointed_out(pumice):
    assert "with itself" in pumice("verify", identity("0=3"), "--device", "cpu").stderr


def test_cancellation_parts_in_fp16_only(pumice):
    model = affine_chain((1, 0), (1, 2000), (1, -2000), (1, 0))
    assert verdict(pumice, model, "--precision", "fp32") == AGREES
    assert verdict(pumice, model, "--precision", "fp16").startswith(parts("step2", "v2"))


def test_the_tolerance_is_relative_l2(pumice, mock):
    model, x = affine_chain((2, 0), (1, 0)), saved("x.npy", np.ones((4, 6, 6), "f4"))
    norm = 2 * 12
    flags = ["-i", x, "--precision", "fp32"]
    assert verdict(pumice, model, *flags, env=mock(faulty=",v0,", adds=0.9e-3 * norm)) == AGREES
    last = verdict(pumice, model, *flags, env=mock(faulty=",v0,", adds=1.1e-3 * norm))
    assert last == parts("step0", "v0") + "relative L2 error 1.10e-03"


def test_a_fault_of_the_fused_plan_is_narrowed_down(pumice, mock):
    model = affine_chain(*[(1, 0)] * 4)
    env = mock(faulty=",v1,v2,v3,", only_fused=1, adds=1)
    result = pumice("verify", model, *ON_VULKAN, env=env, check=False)
    assert result.returncode == 1
    assert "not when they are fused" in result.stdout
    assert parts("step1", "v1") in result.stdout
    assert "at node 'step1' (Convolution)" in result.stderr


@pytest.mark.parametrize(("adds", "agrees"), [(0, True), (1e-9, True), (1, False)])
def test_a_reference_of_zeros(pumice, mock, adds, agrees):
    last = verdict(pumice, affine_chain((0, 0)), env=mock(faulty=",v0,", adds=adds))
    assert (last == AGREES) == agrees


def test_nans_must_be_in_the_same_places(pumice, mock):
    x = saved("x.npy", np.float32([1, np.nan, np.inf, 2]))
    model = write_model(["Input in 0 1 x", "AbsVal abs 1 1 x y"])
    assert verdict(pumice, model, "-i", x) == AGREES
    for adds, reason in [("nan", "NaNs or infinities differ"), (1, "error 4.47e-01")]:
        assert verdict(pumice, model, "-i", x, env=mock(faulty=",y,", adds=adds)).endswith(reason)


def test_a_wrong_shape_parts(pumice, mock):
    last = verdict(pumice, affine_chain((1, 0)), env=mock(faulty=",v0,", drops=1))
    assert last == parts("step0", "v0") + "shape 3x6x6 where the reference has 4x6x6"


@pytest.mark.parametrize(
    ("found", "drops", "agrees"), [(0, 0, True), (8, 0, True), (8, 1, True), (8, 5, False)]
)
def test_a_list_of_detections_may_differ_in_a_few_rows(pumice, mock, found, drops, agrees):
    model = write_model(
        [
            *(f"Input {name} 0 1 {name}" for name in ["offsets", "scores", "priors"]),
            "DetectionOutput detect 3 1 offsets scores priors y 0=2 1=0.5 2=10 3=10 4=0.3",
        ]
    )
    corners = np.arange(10)[:, None] / 10 + [0, 0, 0.05, 0.05]
    scores = np.where(np.arange(10) < found, np.linspace(0.9, 0.4, 10), 0)
    np.savez(
        "x.npz",
        offsets=noise(40),
        scores=np.stack([1 - scores, scores], axis=1).ravel(),
        priors=[corners.ravel(), np.full(40, 0.1)],
    )
    last = verdict(pumice, model, "-i", "x.npz", env=mock(faulty=",y,", drops=drops))
    assert (last == AGREES) == agrees


def overflowing():
    return affine_chain((1000, 0), (1000, 0), (1e-3, 0)), "-i", saved("x.npy", noise(4, 6, 6))


def test_overflow_fails_in_explicit_fp16(pumice):
    message = pumice.fails("run", *overflowing(), *ON_VULKAN, "--precision", "fp16", "-o", "out")
    assert "exceeds the range of fp16" in message
    assert not Path("out").exists()


@pytest.mark.parametrize("command", ["run -o out --dump all", "bench --runs 1 --json", "verify"])
def test_overflow_in_automatic_precision_is_redone_in_fp32(pumice, mock, command):
    result = pumice(*command.split(), *overflowing(), *ON_VULKAN, env=mock(prefers_fp16=1))
    (warning,) = result.stderr.splitlines()
    assert warning.startswith("pumice: warning: a value does not fit fp16")
    if command == "verify":
        assert result.stdout.count("in fp32 against the CPU") == 1
    elif command.startswith("bench"):
        assert json.loads(result.stdout)["precision"] == "fp32"
    else:
        assert files_under("out") == ["0_v2.npy"]
        np.testing.assert_allclose(np.load("out/0_v2.npy"), 1000 * np.load("x.npy"), rtol=1e-5)
