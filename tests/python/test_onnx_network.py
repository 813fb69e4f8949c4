"""Neural-network ops against ONNX Runtime: those of com.microsoft, and the forms of ONNX's own that
its node tests leave out. Each group is one model, in which every node gives an output."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto, helper

from onnx_nets import Model
from onnx_text import reference

f32, i32, u8, i8 = np.float32, np.int32, np.uint8, np.int8


def weights(m, *shape):
    return f32(m.random.normal(size=shape) / np.sqrt(shape[-1]))


def scales(m, *shape):
    return f32(m.random.uniform(0.01, 0.03, shape))


def levels(m, dtype, *shape):
    """Within 7 bits, since ONNX Runtime's sums of pairs saturate on some processors."""
    return m.random.integers(*((96, 160) if dtype == u8 else (-60, 60)), shape).astype(dtype)


def windows():
    m = Model(19)
    x = m.floats(2, 4, 7, 6)
    w, bias = weights(m, 4, 2, 3, 2), weights(m, 4)
    m("Conv", x, w, bias, group=2, auto_pad="SAME_LOWER", strides=[2, 3])
    m(
        "ConvTranspose",
        x,
        w,
        bias,
        group=2,
        strides=[2, 3],
        pads=[1, 0, 2, 1],
        output_padding=[1, 2],
    )
    m("ConvTranspose", x, w, strides=[2, 2], auto_pad="SAME_UPPER")
    m("ConvTranspose", x, w, strides=[2, 2], auto_pad="SAME_LOWER")
    m("ConvTranspose", x, w, strides=[2, 2], output_shape=[14, 11])
    m("ms.FusedConv", x, w, bias, group=2, activation="Clip", activation_params=[-0.5, 0.25])
    m("ms.FusedConv", x, w, bias, m.floats(2, 4, 5, 5), group=2, activation="Relu")
    m("ms.FusedConv", x, w, group=2, activation="HardSigmoid", activation_params=[0.3, 0.4])
    window = {"kernel_shape": [3, 3], "strides": [3, 2], "pads": [1, 1, 0, 1], "ceil_mode": 1}
    m("AveragePool", x, **window, count_include_pad=1)
    m("MaxPool", x, **window, outputs=2)
    m("MaxPool", x, **window, dilations=[2, 1], storage_order=1, outputs=2)
    m("LpPool", x, **window)
    m("GlobalLpPool", x, p=3)
    m("LRN", x, size=3, alpha=0.5)
    m("Col2Im", m.floats(2, 12, 9), [5, 4], [3, 2], pads=[1, 0, 1, 0], strides=[2, 1])
    return m


def resizes():
    m = Model(18)
    x = m.floats(1, 2, 6, 10)
    transforms = ["half_pixel", "asymmetric", "align_corners"]
    for transform, rounding in product(transforms, ["round_prefer_floor", "floor", "ceil"]):
        how = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
        m("Resize", x, "", f32([1, 1, 3, 0.5]), **how)
        m("Resize", x, "", "", [1, 2, 4, 13], **how)
    for transform in transforms:
        how = {"coordinate_transformation_mode": transform}
        m("Resize", x, "", f32([1, 1, 0.6, 1.75]), mode="linear", **how)
    m("Resize", x, "", "", [1, 2, 9, 4], mode="cubic", cubic_coeff_a=-0.5)
    m("Resize", x, "", "", [1, 2, 9, 4], mode="linear", antialias=1)
    m("Resize", m.integers(u8, 0, 255, 1, 1, 3, 4), "", f32([1, 1, 2, 1.5]))
    return m


def forms_of_opset_8():
    m = Model(8)
    x = m.floats(2, 3, 4, 5)
    m("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5])
    m("Upsample", x, scales=[1.0, 1.0, 2.0, 3.0], mode="linear")
    m("BatchNormalization", x, *(1 + scales(m, 3, 4, 5) * 20 for _ in range(4)), spatial=0)
    return m


def recurrences():
    m = Model(14)
    x, lengths = m.floats(3, 2, 4), m.feed([2, 3], i32)

    def cell(op, gates, *rest, directions=2, **attributes):
        shapes = [(5 * gates, 4), (5 * gates, 5), (10 * gates,)]
        operands = [weights(m, directions, *shape) for shape in shapes]
        attributes["direction"] = "bidirectional" if directions == 2 else "reverse"
        m(op, x, *operands, *rest, hidden_size=5, outputs=2 + (op == "LSTM"), **attributes)

    hidden, memory = m.floats(2, 2, 5), m.floats(2, 2, 5)
    cell("LSTM", 4, lengths, hidden, memory)
    cell("LSTM", 4, "", "", "", weights(m, 1, 15), directions=1, input_forget=1)
    cell("GRU", 3, lengths, hidden, linear_before_reset=1)
    cell("GRU", 3, lengths, directions=1, clip=0.5)
    cell("RNN", 1, activations=["LeakyRelu", "Elu"], activation_alpha=[0.3, 0.7])
    return m


def fusions():
    m = Model(17)
    x, skip = m.floats(2, 3, 8), m.floats(2, 3, 8)
    scale, shift, bias = (weights(m, 8) for _ in range(3))
    m("ms.Gelu", x)
    m("ms.BiasGelu", x, bias)
    m("ms.FastGelu", x, bias)
    m("ms.QuickGelu", x, alpha=1.5)
    m("ms.FusedMatMul", x, skip, transA=1, alpha=0.5)
    m("ms.FusedMatMul", x, m.floats(3, 5, 8), transBatchA=1, transB=1)
    relu = {"activation": "LeakyRelu", "activation_alpha": 0.2}
    m("ms.FusedGemm", m.floats(3, 4), weights(m, 8, 4), bias, transB=1, beta=2.0, **relu)
    m("ms.SkipLayerNormalization", x, skip, scale, shift, bias, outputs=[0, 3])
    m("ms.SkipSimplifiedLayerNormalization", x, m.floats(3, 8), scale, outputs=[0, 3])
    m("SimplifiedLayerNormalization", x, scale, epsilon=0.01)
    ids = m.integers(i32, 0, 9, 2, 3), m.integers(i32, 0, 2, 2, 3)
    tables = (weights(m, rows, 8) for rows in (9, 5, 2))
    mask = m.feed([[1, 1, 0], [1, 1, 1]], i32)
    m("ms.EmbedLayerNormalization", *ids, *tables, scale, shift, mask, outputs=3)
    return m


def attentions():
    m = Model(23)
    x, w, bias = m.floats(2, 3, 8), weights(m, 8, 24), weights(m, 24)
    mask = m.feed([[1, 1, 0, 1, 1], [0, 1, 1, 1, 1]], i32)
    m("ms.Attention", x, w, bias, m.feed([2, 3], i32), num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    m("ms.Attention", x, w, bias, m.feed([3, 2, 1, 0], i32), "", m.floats(1, 2, 3, 3), num_heads=2)
    causal = {"num_heads": 2, "unidirectional": 1}
    m("ms.Attention", x, w, bias, mask, m.floats(2, 2, 2, 2, 4), outputs=2, **causal)
    m("ms.MultiHeadAttention", x, m.floats(2, 5, 8), m.floats(2, 5, 8), bias, mask, num_heads=2)
    m("ms.MultiHeadAttention", x, m.floats(2, 2, 5, 4), m.floats(2, 2, 5, 4), num_heads=2)
    past = m.floats(2, 2, 2, 4), m.floats(2, 2, 2, 4)
    m("ms.MultiHeadAttention", x, x, x, "", "", "", *past, scale=0.3, outputs=3, **causal)
    m("Attention", x, x, x, q_num_heads=2, kv_num_heads=2, is_causal=1, softcap=0.5)
    angles = weights(m, 9, 2), weights(m, 9, 2)
    m("ms.RotaryEmbedding", x, m.feed([4]), *angles)
    m("ms.RotaryEmbedding", x, m.integers("i8", 0, 9, 2, 3), *angles, interleaved=1)
    partial = {"rotary_embedding_dim": 4, "num_heads": 2}
    m("ms.RotaryEmbedding", m.floats(2, 2, 3, 6), m.feed([1]), *angles, **partial)
    return m


def grouped_attentions():
    m = Model(17)
    angles = weights(m, 12, 8), weights(m, 12, 8)

    def step(steps, room, lasts, *positions, packed=False, **attributes):
        batch = len(lasts)
        fresh = [m.floats(batch, steps, size) for size in (64, 32, 32)]
        fresh = [m.floats(batch, steps, 128), "", ""] if packed else fresh
        past = [m.floats(batch, 2, room, 16) for _ in range(2)]
        rest = m.feed(lasts, i32), i32(max(lasts) + 1), *(angles * ("do_rotary" in attributes))
        attributes |= {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
        m("ms.GroupQueryAttention", *fresh, *past, *rest, *positions, **attributes)

    step(3, 0, [2], m.feed([[2, 3, 4]]), do_rotary=1)
    step(4, 0, [3, 3], packed=True, do_rotary=1)
    step(1, 5, [5, 2], do_rotary=1, rotary_interleaved=1, softcap=1.5)
    step(3, 9, [6], local_window_size=2, scale=0.3)
    return m


def edges_of_spellings():
    """Nothing here needs a kernel that the other groups do not, so it runs on the CPU alone."""
    m = Model(24)
    q, k, v = m.floats(2, 2, 3, 4), m.floats(2, 2, 5, 4), m.floats(2, 2, 5, 4)
    padded_on_the_left = m.feed(np.broadcast_to(np.arange(5) >= 2, (3, 5)).copy())
    m("Attention", q, k, v, padded_on_the_left, is_causal=1)
    m("Attention", q, k, v, "", "", "", m.feed([4, 2]), is_causal=1)
    m("Attention", q, k, v, f32(np.triu(np.full((3, 5), -np.inf), 1)), softcap=0.5)
    m("ms.MultiHeadAttention", m.floats(2, 1, 8), k, v, num_heads=2, unidirectional=1)
    pixels = m.integers(u8, 0, 256, 1, 1, 7, 1)
    m("Resize", pixels, "", "", [1, 1, 5, 1], mode="linear", antialias=1)
    return m


def integer_products():
    m = Model(21)
    x, real = m.feed(levels(m, u8, 2, 3, 8)), m.floats(2, 3, 40)
    w, zeros, bias = levels(m, u8, 8, 5), levels(m, u8, 5), weights(m, 5)
    m("MatMulInteger", x, w, u8(120), zeros)
    m("MatMulInteger", x, w, u8(120), u8(128))
    m("ms.MatMulIntegerToFloat", x, w, f32(0.02), scales(m, 5), u8(120), zeros, bias)
    m("ms.DynamicQuantizeMatMul", real, levels(m, i8, 40, 5), scales(m, 5), "", bias)
    for bits, zero_points in (4, ""), (4, levels(m, u8, 5, 2)), (8, levels(m, u8, 5, 3)):
        packed = m.random.integers(0, 256, (5, 3, 2 * bits), u8)
        sizes = {"K": 40, "N": 5, "bits": bits, "block_size": 16}
        m("ms.MatMulNBits", real, packed, scales(m, 5, 3), zero_points, "", bias, **sizes)
    nibbles = helper.make_tensor("nibbles", TensorProto.INT4, [4, 20], m.random.integers(-8, 8, 80))
    m.constants.append(nibbles)
    m("DequantizeLinear", "nibbles", scales(m, 4, 2), block_size=16)
    m("ms.GatherBlockQuantized", "nibbles", m.feed([3, 0]), scales(m, 4, 2), block_size=16)
    packed = m.random.integers(0, 256, (4, 16), u8)
    m("ms.GatherBlockQuantized", packed, m.feed([3, 0]), scales(m, 4, 2), block_size=16)
    return m


def quantised_ops():
    m = Model(19)
    x, y = ((m.feed(levels(m, u8, 1, 4, 5, 6)), f32(scale), u8(125)) for scale in (0.05, 0.07))
    out, bias = (f32(0.043), u8(110)), i32(m.random.integers(-900, 900, 6))
    w = levels(m, i8, 6, 2, 3, 3), scales(m, 6) / 4, np.zeros(6, i8)
    m("QLinearConv", *x, *w, *out, bias, group=2, pads=[1, 1, 1, 1])
    w = levels(m, i8, 6, 8), scales(m, 6) / 4, np.zeros(6, i8)
    m("ms.QGemm", m.feed(levels(m, u8, 3, 8)), *x[1:], *w, bias, *out, transB=1)
    m("ms.QLinearAdd", *x, *y, *out)
    m("ms.QLinearMul", *x, *y, *out)
    m("ms.QLinearSigmoid", *x, f32(1 / 256), u8(0))
    m("ms.QLinearSoftmax", *x, f32(1 / 256), u8(0), axis=2, opset=11)
    m("ms.QLinearLeakyRelu", *x, *out, alpha=0.3)
    m("ms.QLinearAveragePool", *x, *out, kernel_shape=[2, 3], channels_last=1)
    m("ms.QLinearGlobalAveragePool", *x, *out)
    m("ms.QLinearConcat", *out, *x, *y, axis=2)
    m("ms.QLinearWhere", m.integers(bool, 0, 2, 1, 4, 5, 6), *x, *y, *out)
    return m


GROUPS = [
    windows,
    resizes,
    forms_of_opset_8,
    recurrences,
    fusions,
    attentions,
    grouped_attentions,
    integer_products,
    quantised_ops,
]


@pytest.mark.parametrize(
    ("group", "device"), [*product(GROUPS, ["cpu", "vulkan"]), (edges_of_spellings, "cpu")]
)
def test_group(pumice, tmp_path, group, device):
    """A level may be one off, where a result lies halfway between two."""
    m = group()
    pumice("run", *m.save(tmp_path), "--device", device, "--no-fallback")
    faults = []
    expected = reference(m.proto(), m.feeds)
    for name, got, want in zip(m.outputs, m.results(tmp_path), expected, strict=True):
        tolerance = {"f": 1e-4, "u": group is quantised_ops, "i": 0}[want.dtype.kind]
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            faults.append(f"{name}: {got.dtype}{got.shape}, not {want.dtype}{want.shape}")
        elif not (error := np.abs(got.astype("f8") - want).max()) <= tolerance:
            faults.append(f"{name}: off by {error:.2g}")
    assert not faults, "\n".join(faults)


MISTAKES = {
    "strides cannot be 0": lambda m, x: m("MaxPool", x, kernel_shape=[2, 2], strides=[1, 0]),
    "pads must have 4 numbers": lambda m, x: m("Conv", x, x, pads=[1, 1]),
    "kernel_shape is missing": lambda m, x: m("AveragePool", x),
    "3 values do not suit axis 1": lambda m, x: m("Conv", x, x, m.floats(3)),
    "is too large": lambda m, x: m("Resize", x, "", f32([1, 1, 1e30, 1])),
    "a scale cannot be nan": lambda m, x: m("Resize", x, "", f32([1, 1, np.nan, 1])),
    "lies in image 7 of 1": lambda m, x: m("RoiAlign", x, m.floats(1, 4), [7]),
    "activation 'Mish' is not": lambda m, x: m("ms.FusedConv", x, x, activation="Mish"),
    "into 3 heads": lambda m, x: m("ms.MultiHeadAttention", *[m.floats(1, 2, 4)] * 3, num_heads=3),
    "the scales are 1x2x4x4": lambda m, x: m("QuantizeLinear", x, x, block_size=2),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(pumice, tmp_path, message):
    m = Model(21)
    MISTAKES[message](m, m.floats(1, 2, 4, 4))
    assert message in pumice.fails("run", *m.save(tmp_path), "--device", "cpu")
