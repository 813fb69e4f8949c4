"""ONNX's tensor ops against ONNX Runtime, in the forms that ONNX's own node tests leave out.

Each group is one model, in which every node that is not hidden gives an output.
"""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

from onnx_nets import Model

END = np.iinfo(np.int64).max


def attributes_of_opset_7():
    m = Model(7)
    x = m.floats(2, 3, 4, 5)
    m("Slice", x, starts=[1, -3], ends=[END, -1], axes=[1, 3])
    m("Slice", x, starts=[0, 1], ends=[1, 1000])
    m("Split", x, outputs=2, axis=3, split=[2, 3])
    m("Split", x, outputs=3, axis=1)
    m("Pad", x, pads=[0, 0, 1, -1, 0, 1, 2, 0], value=1.5)
    m("Pad", x, pads=[0, 0, 3, 1, 0, 0, 0, 2], mode="reflect")
    m("Clip", x, min=-0.5)
    m("Clip", x, min=-0.5, max=0.25)
    m("Squeeze", m("Unsqueeze", x, axes=[0, 3]), axes=[3])
    m("Squeeze", m("ReduceSum", x, axes=[0, 2]))
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        m(op, x)
        m(op, x, axis=3)
    for op in ("L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare"):
        m(f"Reduce{op}", x, axes=[1, -1], keepdims=0)
    m("Gemm", m.floats(4, 3), m.floats(5, 4), m.floats(5), transA=1, transB=1, alpha=2.0, beta=0.5)
    m("Dropout", x, ratio=0.3)
    m("PRelu", x, m.floats(3, 1, 1))
    return m


def cuts_and_views():
    m = Model(19)
    x = m.floats(3, 4, 5)
    m("Slice", x, [-1, 9], [-END, 1], [0, -1], [-1, -2])
    m("Slice", x, [2], [1], [1])
    m("Slice", x, [-1], [END], [1], [-1])
    m("Slice", x, [1], [END], [2], [END])
    m("Slice", x, [-1], m("Neg", [7]), [1], [-1])
    m("Pad", x, [0, -1, 7, 0, 2, 11], mode="wrap")
    m("Pad", x, [0, -1, 2, 0, 2, -2], mode="edge")
    m("Pad", x, [1, 2], m.floats(), [-1])
    m("Pad", m.integers(np.int32, 0, 9, 2, 3), [1, 0, 0, 1], np.int32(2**24 + 1))
    m("Concat", m.floats(3, 0, 5), x, m.floats(3, 1, 5), axis=-2)
    m("Tile", x, [2, 1, 3])
    m("Expand", m.floats(4, 1), [2, 1, 3])
    m("Reshape", x, m("Concat", m("Shape", x, end=1), [-1], axis=0))
    m("Transpose", m.integers(np.uint8, 0, 256, 3, 7))
    m("Trilu", x, m.feed(-1, np.int64), upper=0)
    m("OneHot", m.feed([[-1, 7], [2, -5]], np.int64), 4, np.float32([-1, 3]), axis=1)
    m("Range", 10, -3, -4)
    return m


def integers():
    m = Model(18)
    for dtype, low, high in ((np.int8, -128, 128), (np.uint16, 0, 65536), (np.int64, -999, 999)):
        x, y = m.integers(dtype, low, high, 5, 7), m.feed([1, 2, 3, 7, 50, 99, 127], dtype)
        for op in ("Add", "Sub", "Mul", "Div", "Mod", "BitwiseXor"):
            m("Cast", m(op, x, y), to=TensorProto.FLOAT)
        m("Cast", m("BitwiseNot", x), to=TensorProto.UINT8)
    x, y = m.integers(np.int32, -5000, 5000, 2, 3, 9), m.integers(np.int32, -5000, 5000, 9, 4)
    m("MatMul", x, y)
    m("Mod", x, np.int32(-7))
    m("Div", x, np.int32(-8))
    m("CumSum", x, -1, exclusive=1, reverse=1)
    m("ReduceMean", x, [2])
    m("ArgMin", m("Mod", x, np.int32(3)), axis=2, select_last_index=1)
    m("Pow", m.feed([3, -3, 7, -1, 0, 2], np.int32), m.feed([19, 5, 0, 101, 64, 30], np.int32))
    m("Pow", m.feed([3, 4, 27], np.int32), m.feed([6, 0.5, 0.4], np.float32))
    return m


def casts():
    m = Model(20)
    x = m.feed([-2.7, -0.0, 0.5, 1.00390625, 1.01171875, 127.9, 2049.0], np.float32)
    odd = m.feed([np.nan, np.inf, -np.inf, 3e38, 0], np.float32)
    for to in (TensorProto.INT16, TensorProto.BOOL, TensorProto.FLOAT16):
        m("Cast", x, to=to)
    m("CastLike", m("Cast", x, to=TensorProto.FLOAT16), x)
    for values in (x, odd):
        m("CastLike", m("Cast", values, to=TensorProto.BFLOAT16, hidden=True), x)
    m("IsNaN", odd)
    m("IsInf", odd, detect_positive=0)
    weights = m("Cast", m.random.normal(size=(7, 3)).astype(np.float16), to=TensorProto.FLOAT)
    m("MatMul", x, m("Concat", weights, m.floats(7, 2), axis=1))
    m("Xor", m("Less", x, np.float32(1)), m("Not", m("Equal", x, np.float32(0))))
    return m


def gathers_and_known_scatters():
    m = Model(18)
    x = m.floats(3, 4, 5)
    m("Gather", x, -2, axis=1)
    m("Gather", x, m.integers(np.int64, -5, 5, 2, 2), axis=2)
    m("Gather", m.random.normal(size=(9, 4)).astype(np.float16), m.integers(np.int32, -9, 9, 3))
    m("GatherElements", x, m.integers(np.int64, -4, 4, 2, 7, 3), axis=1)
    m("GatherND", x, m.integers(np.int64, -4, 4, 3, 6, 1), batch_dims=1)
    m("GatherND", x, m.integers(np.int64, -3, 3, 2, 3))
    m("ScatterND", x, [[[0, 1], [2, -1]], [[1, 1], [0, 3]]], m.floats(2, 2, 5))
    m("ScatterElements", x, [[[3, 0], [-3, 1]]], m.floats(1, 2, 2), axis=2)
    m("ReverseSequence", x, m.feed([4, 1, 2], np.int64), batch_axis=0, time_axis=1)
    m("ArgMax", m("Round", x), axis=1, keepdims=0)
    return m


def products():
    m = Model(17)
    m("MatMul", m.floats(5), m.floats(2, 5, 3))
    m("MatMul", m.floats(2, 1, 4, 5), m.floats(5))
    m("Einsum", m.floats(2, 1, 3, 4), m.floats(1, 5, 4, 2), equation="...ij, ...jk")
    m("Einsum", m.floats(3, 4), m.floats(4, 5), m.floats(5, 3), equation="ab,bC,Ca->C")
    m("Einsum", m.floats(2, 3, 3), equation="bii")
    m("DFT", m.floats(2, 6, 3, 2), 8, inverse=1)
    m("DFT", m.floats(2, 3, 9, 1), 7, axis=2, onesided=1)
    m("STFT", m.floats(2, 40, 1), 5, m("HannWindow", 12))
    m("MelWeightMatrix", 12, 256, 16000, np.float32(20), np.float32(7600))
    return m


def on_the_host():
    m = Model(18)
    x = m.floats(3, 40, 5)
    m("TopK", m("Round", x), [7], outputs=2, axis=1)
    m("TopK", m.integers(np.int64, -9, 9, 4, 6), [6], outputs=2, largest=0)
    m("Det", m.floats(2, 3, 4, 4))
    rows = m.feed([[2], [-3], [2]], np.int64)
    for reduction in ("add", "mul", "min"):
        m("ScatterND", x, rows, m.floats(3, 40, 5), reduction=reduction)
    return m


GROUPS = [
    attributes_of_opset_7,
    cuts_and_views,
    integers,
    casts,
    gathers_and_known_scatters,
    products,
    on_the_host,
]


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
@pytest.mark.parametrize("group", GROUPS)
def test_ops_match_the_runtime(pumice, tmp_path, group, device):
    m = group()
    strict = [] if group is on_the_host else ["--no-fallback"]
    pumice("run", *m.save(tmp_path), "--device", device, *strict)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(tmp_path / "m.onnx", options).run(None, m.feeds)
    for name, got, wanted in zip(m.outputs, m.results(tmp_path), expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype == np.float32:
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5, err_msg=name)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=name)


def test_long_reflections_follow_numpy(pumice, tmp_path):
    m = Model(19)
    m("Pad", m.feed([1, 2, 3], np.float32), [7, 4], mode="reflect")
    pumice("run", *m.save(tmp_path))
    np.testing.assert_array_equal(m.results(tmp_path)[0], np.pad([1, 2, 3], (7, 4), "reflect"))


def test_slopes_before_opset_7_go_with_the_channels(pumice, tmp_path):
    """The runtime has no op this old."""
    m = Model(6)
    x, slopes = m.floats(2, 3, 4, 3), np.float32([0.1, 0.2, 0.3])
    m("PRelu", x, slopes)
    pumice("run", *m.save(tmp_path), "--device", "cpu")
    expected = np.maximum(m.feeds[x], m.feeds[x] * slopes[:, None, None])
    np.testing.assert_array_equal(m.results(tmp_path)[0], expected)


def test_an_empty_batch_keeps_its_other_dimensions(pumice, tmp_path):
    m = Model(19)
    m("Reshape", m.floats(0, 4, 6), [0, -1, 3])
    pumice("run", *m.save(tmp_path))
    assert m.results(tmp_path)[0].shape == (0, 8, 3)


def test_arithmetic_on_the_largest_int64_still_means_the_end(pumice, tmp_path):
    m = Model(19)
    x = m.feed([1, 2, 3], np.float32)
    m("Slice", x, [1], m("Mul", [-END], [-1], hidden=True))
    pumice("run", *m.save(tmp_path))
    np.testing.assert_array_equal(m.results(tmp_path)[0], [2, 3])


def test_random_tensors_have_their_distributions(pumice, tmp_path):
    m = Model(19)
    chances = m.feed(np.full(20000, 0.25), np.float32)
    m("RandomNormalLike", chances, mean=3.0, scale=2.0)
    m("RandomNormalLike", chances)
    m("RandomUniform", shape=[20000], low=-1.0, high=5.0)
    pumice("run", *m.save(tmp_path))
    normal, other, uniform = m.results(tmp_path)
    assert (normal.mean(), normal.std()) == pytest.approx((3, 2), abs=0.05)
    assert abs(np.corrcoef(normal, other)[0, 1]) < 0.03
    assert np.quantile(uniform, [0, 0.5, 1]) == pytest.approx([-1, 2, 5], abs=0.08)


MISTAKES = {
    "index 4 lies outside an axis of extent 4": lambda m, x: m("Gather", x, [4], axis=1),
    "indices must be integers": lambda m, x: m("ScatterElements", x, np.float32([[1]]), x),
    "update 0 lies outside": lambda m, x: m("ScatterND", x, m.feed([[0, 4]]), m.floats(1)),
    "cannot reshape 3x4 to 5x-1": lambda m, x: m("Reshape", x, [5, -1]),
    "axis 1 is named twice": lambda m, x: m("ReduceSum", x, [1, -1]),
    "the step along axis 0 is zero": lambda m, x: m("Slice", x, [0], [1], [0], [0]),
    "do not make axis 0": lambda m, x: m("Split", x, [1, 1], outputs=2),
    "cannot take 5 of 4": lambda m, x: m("TopK", x, [5], outputs=2),
    "too large": lambda m, x: m("Tile", x, [END, END]),
    "does not suit its inputs": lambda m, x: m("Einsum", x, equation="ijk->i"),
    "lacks the type float8e5m2": lambda m, x: m("Cast", x, to=TensorProto.FLOAT8E5M2),
    "as in training": lambda m, x: m("Dropout", x, np.float32(0.5), True),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(pumice, tmp_path, message):
    m = Model(19)
    MISTAKES[message](m, m.floats(3, 4))
    assert message in pumice.fails("run", *m.save(tmp_path), "--device", "cpu")
