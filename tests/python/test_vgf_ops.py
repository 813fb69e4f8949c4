"""Files that Arm's converter wrote, against the stored outputs of TOSA's reference model."""

import numpy as np
import pytest

from binding import ALL_VALUES, FP16, Failure, Model, Session
from lesser import needs
from vgf_fixtures import NAMES, fixture

TOSA_OPS = 66


@pytest.mark.parametrize("name", NAMES)
def test_cpu(name):
    fixture(name).check("cpu")


@pytest.mark.parametrize("name", NAMES)
def test_gpu(name):
    """With that feature off, the validation layer refuses any kernel with 64-bit integers."""
    fixture(name).check("vulkan", mask="no-int64")


@pytest.mark.parametrize("name", ["half_floats", "open_sizes"])
def test_half_precision_leaves_integers_exact(name):
    fixture(name).check("vulkan", FP16)


def test_the_fixtures_hold_every_op():
    models = [Model(fixture(name).model) for name in NAMES if name != "delegate"]
    names = [name for model in models for name in model.values(ALL_VALUES)]
    assert len({name.rpartition("_")[0] for name in names} - {"input", "output"}) == TOSA_OPS


def test_the_delegate_is_a_whole_file():
    assert all(mark in fixture("delegate").model for mark in (b"VgfBackend", b"VGF1"))


@needs("more than four bindings")
def test_a_layer_is_one_dispatch():
    """There are four, and the input is first laid out for them."""
    assert fixture("open_sizes").check("vulkan").plan.dispatches <= 5


@pytest.mark.slow
def test_one_session_serves_many_sizes():
    model, random = Model(fixture("open_sizes").model), np.random.default_rng(0)
    sessions = Session(model, "cpu"), Session(model, "vulkan", no_fallback=True)
    for shape in (1, 6, 8, 3), (1, 10, 14, 3), (1, 12, 18, 3):
        feeds = {"input_0": random.integers(-128, 128, shape, "i1")}
        for want, got in zip(*(session.run(feeds) for session in sessions), strict=True):
            np.testing.assert_array_equal(got, want)


def test_inner_values_can_be_read_and_fed():
    case = fixture("open_sizes")
    model = Model(case.model)
    last = [name for name in model.values(ALL_VALUES) if name.startswith("rescale")][1]
    (inner,) = case.run(Session(model, outputs=[last]))
    (got,) = Session(model, outputs=["output_1"]).run({last: inner})
    np.testing.assert_array_equal(got, case.outputs[1])
    with pytest.raises(Failure, match="input 'input_0' is missing"):
        Session(model, outputs=["output_0"]).run({last: inner})
