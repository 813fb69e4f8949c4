"""The command line with what only ExecuTorch has: methods, .ptd files and bundled cases."""

import json
from pathlib import Path

import numpy as np
import pytest

from executorch_fixtures import difference, fixture

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def save(name, kind="portable", run=0):
    case = fixture(name)
    Path("m.pte").write_bytes(case.program(kind))
    np.savez("in.npz", *case.inputs(run))
    return case


def assert_wrote(case, run=0):
    assert difference(np.load("0_output_0.npy"), case.outputs(run)[0], case.tolerance) is None


def test_a_method_takes_its_own_inputs(pumice):
    case = save("container/methods", "xnnpack", run=1)
    pumice(
        "run", "m.pte", "--method", "twice", "-i", "in.npz", "--device=vulkan", "--precision=fp32"
    )
    assert_wrote(case, 1)
    assert "twice" in pumice.fails("run", "m.pte", "--method", "thrice")


def test_a_constant_method(pumice):
    save("container/methods")
    pumice("run", "m.pte", "--method", "get_count", "--device", "cpu")
    assert np.load("0_output_0.npy") == 7


def test_inspect_lists_methods_and_bounds(pumice):
    save("decoder/four_bits", "vulkan")
    found = json.loads(pumice("inspect", "m.pte", "--json").stdout)
    assert found["format"] == "executorch"
    assert {"name": "get_max_context_len"} in found["methods"]
    tokens = found["inputs"][0]
    assert (tokens["dtype"], tokens["shape"]) == ("int64", [1, None])
    assert tokens["suggested_shape"][1] > 1


@pytest.mark.parametrize("name", ["m.ptd", "_default_external_constant.ptd", "far/w.bin"])
def test_weights_are_found_beside_the_program_or_named(pumice, name):
    case = save("container/external_weights")
    command = ["run", "m.pte", "-i", "in.npz", "--device", "cpu"]
    assert "--weights" in pumice.fails(*command)
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(case.files["portable.ptd"])
    pumice(*command, *(["--weights", name] if "/" in name else []))
    assert_wrote(case)


@pytest.mark.parametrize("kind", ["vulkan", "xnnpack"])
@pytest.mark.parametrize("name", ["networks/residual_block", "decoder/rounded_activations"])
def test_verify_and_bench_need_no_inputs(pumice, name, kind):
    save(name, kind)
    assert "agrees" in pumice("verify", "m.pte", "--device", "vulkan").stdout
    found = json.loads(pumice("bench", "m.pte", "--device", "vulkan", "--runs", 1, "--json").stdout)
    assert (found["dispatches"] > 0, found["cpu_ops"]) == (True, 0)


def test_verify_runs_bundled_cases(pumice):
    save("container/bundled")
    lines = pumice("verify", "m.pte", "--device", "vulkan").stdout.splitlines()
    assert lines[-2].startswith("method 'twice', case 1: relative L2 error")
    assert lines[-1] == "4 cases passed."
    only = pumice("verify", "m.pte", "--device", "cpu", "--method", "twice").stdout
    assert only.endswith("\n2 cases passed.\n")


def test_verify_names_a_bundled_case_that_fails(pumice):
    case = save("container/bundled")
    expected = case.outputs(1)[0]
    changed = case.program("portable").replace(expected.tobytes(), (expected + 1).tobytes())
    Path("m.pte").write_bytes(changed)
    result = pumice("verify", "m.pte", "--device", "cpu", check=False)
    failed = [line for line in result.stdout.splitlines() if line.endswith("it fails")]
    assert [line.partition(":")[0] for line in failed] == ["method 'twice', case 0"]
    assert result.returncode == 1
    assert "1 of 4 cases failed" in result.stderr


def test_verify_lets_no_allowed_index_hide_a_wrong_output(pumice):
    """One index in forty may differ in fp16, although its error is the larger."""
    case = save("container/bundled_choices")
    choices, doubled = case.outputs(0)
    others = np.concatenate([choices[:1] + 100, choices[1:]])
    allowed = case.program("portable").replace(choices.tobytes(), others.tobytes())
    wrong = allowed.replace(doubled.tobytes(), (doubled * 1.25).tobytes())
    flags = ["--device", "vulkan", "--precision", "fp16"]
    for content, status in (allowed, 0), (wrong, 1):
        Path("m.pte").write_bytes(content)
        assert pumice("verify", "m.pte", *flags, check=False).returncode == status


def test_verify_allows_fp16_another_index_at_a_near_tie(pumice):
    save("networks/residual_block", "vulkan")
    flags = ["--device", "vulkan", "--precision", "fp16", "--mask", "no-matrices"]
    report = pumice("verify", "m.pte", *flags).stdout
    assert "the farthest is 'max_pool2d_with_indices" in report
