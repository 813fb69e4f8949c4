"""Models written in ONNX's text syntax, and their results in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest

from binding import Failure, Model, Session


def parse(text, opset=21):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    return onnx.parser.parse_model(header + text)


def load(model, **options):
    return Model((parse(model) if isinstance(model, str) else model).SerializeToString(), **options)


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("f4")


def reference(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {name: np.asarray(value) for name, value in feeds.items()})


def assert_same(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(result.astype("f8"), wanted.astype("f8"), rtol=1e-4, atol=1e-5)


def check(model, *runs, device="cpu", **options):
    """Runs each set of feeds in one session, and the first again, against ONNX Runtime."""
    model = parse(model) if isinstance(model, str) else model
    session = Session(load(model), device, **options)
    for feeds in (*runs, runs[0]):
        assert_same(session.run(feeds), reference(model, feeds))
    return session


def failure(status, action, *arguments, **options):
    """The message with which `action` fails."""
    with pytest.raises(Failure) as caught:
        action(*arguments, **options)
    assert caught.value.status == status, caught.value
    return caught.value.message
