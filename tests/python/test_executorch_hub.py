"""Public models, exported by ExecuTorch, against eager PyTorch. These tests download 500 MB."""

import numpy as np
import pytest

from binding import INPUTS
from executorch_hub import BACK_ENDS, export
from onnx_compare import SETTINGS, assert_near, relative_error, start

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("back_end", BACK_ENDS)]
each_setting = pytest.mark.parametrize("setting", SETTINGS)
each_float_model = pytest.mark.parametrize("name", ["mobilenet", "resnet18", "vit", "minilm"])


def feeds(session, path, run):
    arrays = np.load(path.with_name(f"inputs{run}.npz")).values()
    return dict(zip(session.model.values(INPUTS), arrays, strict=True))


def saved(path, name, run):
    return [np.load(path.with_name(f"{name}{run}.npy"))]


@each_float_model
@each_setting
def test_float_model(models, name, back_end, setting):
    path = export(name, back_end, models)
    session = start(path, setting)
    for run in range(2):
        results = session.run(feeds(session, path, run))
        assert_near(results, saved(path, "expected", run), SETTINGS[setting][2])


@each_setting
def test_mobilenet_in_int8(models, back_end, setting):
    """One rounding that falls the other way changes many in the layers after it. So two runtimes
    may differ by as much as quantising does, but neither is much further from the original."""
    path = export("mobilenet_int8", back_end, models)
    session = start(path, setting)
    for run in range(2):
        results = session.run(feeds(session, path, run))
        expected, exact = saved(path, "expected", run), saved(path, "original", run)
        noise = relative_error(expected, exact)
        print(f"quantising moves PyTorch's result by {noise:.1e}")
        assert_near(results, expected, noise)
        assert_near(results, exact, 1.25 * noise)


@each_float_model
def test_no_more_dispatches_than_from_onnx(models, name, back_end):
    counts = {}
    for kind in back_end, "onnx":
        path = export(name, kind, models)
        session = start(path, "vulkan-fp32")
        session.prepare(feeds(session, path, 0))
        counts[kind] = session.plan.dispatches
    print(counts)
    assert counts[back_end] <= counts["onnx"]
