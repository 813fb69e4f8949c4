"""Each of ONNX's node tests passes or is refused by name; none gives a wrong answer.

All run on the CPU. On Vulkan, where each has its kernels compiled, some of every op run, and the
rest are slow tests. To pick some: pytest tests/python/test_onnx_nodes.py -m "" -k vulkan-resize
"""

from collections import defaultdict

import pytest

import onnx_nodes
from builds import ROOT, run_sanitized
from onnx_nodes import NAMES, case, outcome

QUICK_CASES_PER_OP = 5
TABLE = ROOT / "docs/onnx-ops.md"
TABLE_HEAD = """# ONNX ops

How many of ONNX's own node tests pass for each op, on the CPU and on Vulkan in fp32. These are the
tests of onnx {version} in the default domain whose inputs and outputs are numeric tensors.
[onnx.md](onnx.md) describes the limits. `make test-slow` writes this file.

A test that does not pass is refused by name, unless its stored output cannot be matched. That is so
for the inverse DFT (rounding errors above the tolerance) and QLinearMatMul in int8 (wrapped instead
of saturated), which are checked in other ways.

| Op | Tests | CPU | Vulkan |
|---|--:|--:|--:|
"""

PLAIN = [name for name in NAMES if case(name).is_plain]
BY_OP = defaultdict(list)
for plain in PLAIN:
    BY_OP[case(plain).op].append(plain)


def spread(names):
    return names[:: -(-len(names) // QUICK_CASES_PER_OP)]


def cases():
    quick = {name for names in BY_OP.values() for name in spread(names)}
    for name in NAMES:
        yield pytest.param("cpu", name)
    for name in PLAIN:
        yield pytest.param("vulkan", name, marks=() if name in quick else pytest.mark.slow)


def count_passed(device, names):
    return sum(outcome(device, name).kind == "passed" for name in names)


@pytest.mark.parametrize(("device", "name"), list(cases()))
def test_case(device, name):
    result = outcome(device, name)
    assert result.kind != "wrong", result.reason


@pytest.mark.parametrize("device", ["cpu", pytest.param("vulkan", marks=pytest.mark.slow)])
def test_nine_in_ten_pass(device):
    assert len(PLAIN) == 1442
    assert count_passed(device, PLAIN) >= 0.9 * len(PLAIN)


def test_all_run_under_the_sanitizers():
    run_sanitized(onnx_nodes.__file__, "cpu")


@pytest.mark.slow
def test_table_of_ops_is_written():
    rows = [
        f"| {op} | {len(ran)} | {count_passed('cpu', ran)} | {count_passed('vulkan', ran)} |\n"
        for op, ran in [*sorted(BY_OP.items()), ("**All**", PLAIN)]
    ]
    assert all(outcome("vulkan", name).kind != "wrong" for name in PLAIN)
    TABLE.write_text(TABLE_HEAD.format(version=onnx_nodes.onnx.__version__) + "".join(rows))
