"""InferenceSession beside ONNX Runtime's class, on the same calls."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import pumice
from onnx_text import assert_same, floats, parse
from python_models import MINUS, A, B, content, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")

MIXED = """g (float[batch,3,?] x, int64[batch] ids, bool flag, float16[2] h, double[2] d, uint8[] u)
    => (float[batch,3,?] y, int64[batch] twice, bool other, float16[2] h2, double[2] d2, uint8[] u2)
    { y = Relu(x)  twice = Add(ids, ids)  other = Not(flag)
      h2 = Identity(h)  d2 = Neg(d)  u2 = Identity(u) }"""
FEED = {"x": floats(2, 3, 4), "ids": np.int64([3, -4]), "flag": np.array(True)}
FEED |= {"h": np.float16([1, 2]), "d": np.float64([3, 4]), "u": np.uint8([[5]])}
ON_CPU = ["CPUExecutionProvider"]


def both(source, **options):
    return [each.InferenceSession(source, **options) for each in (pumice, onnxruntime)]


def described(session):
    return [(x.name, x.type, x.shape) for x in session.get_inputs() + session.get_outputs()]


def test_it_describes_a_model_alike():
    model = parse(MIXED)
    model.metadata_props.add(key="stride", value="32")
    ours, theirs = both(model.SerializeToString(), providers=ON_CPU)
    assert described(ours) == described(theirs)
    assert described(ours)[0] == ("x", "tensor(float)", ["batch", 3, None])
    assert ours.get_modelmeta().custom_metadata_map == theirs.get_modelmeta().custom_metadata_map
    assert ours.get_providers() == theirs.get_providers()
    assert ours.get_provider_options() == theirs.get_provider_options()


@pytest.mark.parametrize("names", [None, [], ["twice"], ["d2", "y"], ("y", "other")])
@pytest.mark.parametrize("form", [Path, str, Path.read_bytes])
def test_it_runs_alike(names, form):
    ours, theirs = both(form(saved(MIXED, Path("mixed.onnx"))), providers=ON_CPU)
    feed = FEED | {"ids": [3, -4]}
    assert_same(ours.run(names, feed), theirs.run(names, feed))
    assert_same(ours.run(output_names=names, input_feed=FEED), theirs.run(names, FEED))


def test_an_initializer_can_be_overridden():
    text = "g (float[2] x, float[2] k) => (float[2] y) <float[2] k = {1, 2}> { y = Mul(x, k) }"
    ours, theirs = both(content(text), providers=ON_CPU)
    assert described(ours) == described(theirs)
    x = np.float32([3, 4])
    for feed in {"x": x}, {"x": x, "k": x}, {"x": x}:
        assert_same(ours.run(None, feed), theirs.run(None, feed))


@pytest.mark.parametrize(
    ("names", "feed"),
    [
        (["absent"], {"a": A, "b": B}),
        (None, {"a": A}),
        (None, {"a": A, "b": B, "c": B}),
        (None, {"a": A, "b": B.T}),
    ],
)
def test_it_refuses_alike(names, feed):
    ours, theirs = both(content(MINUS), providers=ON_CPU)
    with pytest.raises(ValueError, match=r"."):
        ours.run(names, feed)
    with pytest.raises(Exception, match=r"(?i)invalid|missing"):
        theirs.run(names, feed)


@pytest.mark.filterwarnings("ignore:no usable GPU", "ignore:Specified provider")
@pytest.mark.parametrize(
    ("ort", "maker"), [(onnxruntime, onnxruntime), (pumice, onnxruntime), (pumice, pumice)]
)
def test_a_typical_program(ort, maker):
    options = maker.SessionOptions()
    options.graph_optimization_level = maker.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = maker.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_profiling = True
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [("CUDAExecutionProvider", {"device_id": 0}), *ON_CPU]
    session = ort.InferenceSession(content(MINUS), sess_options=options, providers=providers)

    feed = {arg.name: value for arg, value in zip(session.get_inputs(), (A, B), strict=True)}
    assert_same(session.run([session.get_outputs()[0].name], feed, ort.RunOptions()), [A - B])
    assert session.get_providers()[-1:] == ON_CPU
    assert set(session.get_providers()) <= set(ort.get_available_providers())
    assert ort.get_device() in ("CPU", "GPU")
    assert json.loads(Path(session.end_profiling()).read_text())


def test_a_device_can_be_named_and_it_pickles():
    session = pickle.loads(pickle.dumps(pumice.InferenceSession(content(MINUS), device="vulkan")))
    assert session.get_providers() == ["PumiceExecutionProvider", *ON_CPU]
    assert_same(session.run(["z"], {"a": A, "b": B}), [-A])


def test_real_models_are_described_alike(models):
    for path in sorted(models.glob("onnx/*/*.onnx")):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        ours, theirs = both(path, sess_options=options, providers=ON_CPU)
        inputs = len(theirs.get_inputs())
        assert described(ours)[:inputs] == described(theirs)[:inputs], path
        # ONNX Runtime refines the shapes of outputs by inference.
        assert [x[:2] for x in described(ours)] == [x[:2] for x in described(theirs)], path
