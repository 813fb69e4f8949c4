"""Programs that ExecuTorch's own exporter wrote, against eager PyTorch's stored outputs."""

import pytest

import executorch_fixtures
from binding import FP16, Failure
from builds import run_sanitized
from executorch_fixtures import all_fixtures, check

# The name of a delegate, and the start of its payload's header.
DELEGATES = {"vulkan": [b"VulkanBackend", b"VH00"], "xnnpack": [b"XnnpackBackend", b"XH00"]}


def programs(wanted=lambda case: True, refused=False):
    cases = filter(wanted, all_fixtures(refused))
    each = [pytest.param(c, kind, id=f"{c.name}-{kind}") for c in cases for kind in c.kinds]
    return pytest.mark.parametrize(("case", "kind"), each)


@programs()
def test_content(case, kind):
    program = case.program(kind)
    held = [name for name, marks in DELEGATES.items() if all(mark in program for mark in marks)]
    assert held == [] if kind == "portable" else kind in held
    assert [op for op in case.holds.get(kind, []) if op.encode() not in program] == []


@programs()
def test_cpu(case, kind):
    check(case, kind, "cpu")


@programs()
def test_gpu(case, kind):
    check(case, kind, "vulkan")


@programs(lambda case: case.fp16_tolerance)
def test_half(case, kind):
    check(case, kind, "vulkan", FP16)


@programs(refused=True)
def test_refusal(case, kind):
    with pytest.raises(Failure, match=case.refusal):
        case.model(kind)


def test_all_under_the_sanitizers():
    run_sanitized(executorch_fixtures.__file__)
