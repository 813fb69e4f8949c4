"""Layers without products against the ncnn wheel. Each family is one model of many cases."""

from itertools import product

import numpy as np
import pytest

from ncnn_nets import DEVICES, Net, assert_cases, bare, check, run_pumice, tagged, warp

SHAPES = [(11,), (5, 7), (3, 5, 7), (3, 2, 5, 7)]
IMAGE = (3, 9, 11)


def every_axis():
    return [(shape, axis) for shape in SHAPES for axis in range(len(shape))]


def activations(net):
    layers = [
        *[(kind, {}) for kind in ["AbsVal", "BNLL", "Erf", "Mish", "Sigmoid", "Softplus", "Swish"]],
        *[(kind, {}) for kind in ["TanH", "ReLU", "ELU", "SELU", "GELU", "HardSwish", "Exp"]],
        ("ReLU", {0: 0.1}),
        ("Clip", {0: -0.5, 1: 1}),
        ("Clip", {1: 0.5}),
        ("ELU", {0: 1.5}),
        ("CELU", {0: 0.7}),
        ("SELU", {0: 1.2, 1: 0.9}),
        ("GELU", {0: 1}),
        ("HardSigmoid", {}),
        ("HardSwish", {0: 1 / 6, 1: 0.4}),
        ("Threshold", {0: 0.3}),
        ("Shrink", {0: 0.2, 1: 0.7}),
        ("Dropout", {0: 0.8}),
        ("Exp", {0: 2.0, 1: 0.5, 2: 0.25}),
        ("Power", {0: 3.0, 1: 0.5, 2: 0.25}),
        ("Power", {0: 2.0}),
    ]
    for index, (kind, params) in enumerate(layers):
        net.case(kind, [net.normal(*SHAPES[index % 4], scale=3)], params)
    for kind, params in [("Log", {}), ("Log", {0: 10.0, 1: 2.0, 2: 1.0}), ("Power", {0: 0.3})]:
        net.case(kind, [net.uniform(0.1, 5, *IMAGE)], params)
    for shape in SHAPES:
        net.case("PReLU", [shape], {0: shape[0]}, [bare(net.normal(shape[0]))])
    net.case("PReLU", [IMAGE], {0: 1}, [bare([0.3])])


def arithmetic(net):
    ranges = {5: (0.1, 4), 6: (0.1, 4), 8: (0.1, 4), 11: (-1.3, 1.3), 15: (0.2, 3), 17: (0.1, 4)}
    ranges |= {12: (-0.9, 0.9), 13: (-0.9, 0.9), 25: (1.1, 4), 26: (-0.9, 0.9), 27: (-0.9, 3)}
    for operation in range(28):
        net.case("UnaryOp", [net.uniform(*ranges.get(operation, (-3, 3)), 5, 7)], {0: operation})
    net.case("UnaryOp", [np.arange(-3.5, 4, dtype=np.float32)], {0: 18})
    for operation in range(19):
        signs = 1 if operation in (6, 9) else np.sign(net.normal(2, 5, 7))
        x, y = net.uniform(0.3, 3, 2, 5, 7) * signs
        net.case("BinaryOp", [x, y], {0: operation})
    for operation in (0, 1, 3, 6, 7, 9):
        net.case("BinaryOp", [net.uniform(0.3, 3, 5, 7)], {0: operation, 1: 1, 2: 2.0})
    net.case("BinaryOp", [(5, 7)], {0: 2, 1: 1, 2: 3})
    for params in [{0: 0}, {0: 1}, {0: 2}, {0: 1, 1: [0.5, -1.0, 2.0]}]:
        net.case("Eltwise", [IMAGE] * 3, params)


def broadcasting(net):
    others = {
        (5, 7): [(1,), (5,), (7,), (5, 1), (1, 7)],
        (5, 5): [(5,)],
        (3, 5, 7): [(3,), (7,), (3, 5), (3, 1, 1), (1, 5, 7), (1, 1)],
        (3, 2, 5, 7): [(3,), (7,), (3, 2), (3, 2, 5), (1, 2, 1, 7)],
        (3, 1, 7): [(1, 5, 1)],
    }
    for shape, smaller in others.items():
        for index, other in enumerate(smaller):
            net.case("BinaryOp", [shape, other][:: 1 if index % 2 else -1], {0: 1})
    image = {0: 7, 1: 5, 2: 3}
    for params in [{0: 7}, {0: 7, 1: 5}, {0: 1, 1: 1, 2: 3}, image | {21: 0}, image | {11: 2}]:
        values = net.normal(np.prod([size for key, size in params.items() if key != 21]))
        data = tagged(values, "fp16") if 21 in params else bare(values)
        constant = net.layer("MemoryData", [], params, [data])
        net.case("BinaryOp", [*constant, (1,)], {0: 2})


def along_axes(net):
    for operation in range(11):
        x = net.uniform(0.5, 1.5, 3, 5, 7) * (1 if operation == 9 else np.sign(net.normal(3, 5, 7)))
        net.case("Reduction", [x], {0: operation, 1: 0, 2: 0.5, 3: [1], 5: 1})
    for shape, axes in [((5, 7), [0]), ((3, 5, 7), [0, -1]), ((3, 2, 5, 7), [1, 3]), ((11,), [0])]:
        for keep in (0, 1):
            net.case("Reduction", [shape], {0: 3, 1: 0, 3: axes, 4: keep, 5: 1})
    net.case("Reduction", [IMAGE], {0: 4})
    net.case("Reduction", [IMAGE], {0: 0, 4: 1})
    for shape, axis in every_axis():
        net.case("Softmax", [shape], {0: axis - len(shape) * (axis % 2), 1: 1})
        if len(shape) < 4:
            net.case("CumulativeSum", [shape], {0: axis})
            net.case("GLU", [tuple(2 * size for size in shape)], {0: axis})


def reshaping(net):
    for shape, params in [
        ((3, 5, 7), {0: -1}),
        ((3, 5, 7), {0: 0, 1: -1}),
        ((3, 4, 7), {0: -1, 1: 2, 2: 0}),
        ((6, 7), {0: 7, 1: 1, 11: -1, 2: 2}),
        ((3, 2, 5, 7), {0: 0, 1: -1, 2: 0}),
        ((3, 4, 7), {6: "-1,/(0h,2),0c"}),
        ((3, 2, 5, 7), {6: "*(0w,0h),//(+(0d,1),2),max(-1,neg(0c)),min(0c,abs(-9))"}),
        ((4, 9), {6: "floor(sqrt(0w)),ceil(*(0.4,0h)),-(lshift(3,1),and(4,3))"}),
        ((3, 5, 7), {0: 35, 1: 3, 2: 1, 12: 0, 13: 0}),
    ]:
        net.case("Reshape", [shape], params)
    net.case("Reshape", [(3, 4, 7), (2, 6)], {6: "1w,1h,-1"})
    net.case("Flatten", [(3, 2, 5, 7)])
    for shape, params in [
        ((1, 5, 1), {0: 1, 1: 1, 2: 1}),
        ((1, 5, 1), {2: 1}),
        ((3, 1, 1, 7), {11: 1}),
        ((3, 1, 1, 7), {3: [0, -2]}),
        ((1, 1), {3: [0, 1]}),
    ]:
        net.case("Squeeze", [shape], params)
    for shape, axes in [((5,), [0]), ((5,), [0, -1]), ((5, 7), [1, 3]), ((3, 5, 7), [1])]:
        net.case("ExpandDims", [shape], {3: axes})
    for shape, orders in zip(SHAPES, [1, 2, 6, 24], strict=True):
        for order in range(orders):
            net.case("Permute", [shape], {0: order})
    for kind in ("Noop", "DeepCopy"):
        net.case(kind, [IMAGE])
    net.case("Packing", [(4, 5, 7)], {0: 4})
    net.case("Split", [IMAGE], outputs=3)
    net.case("Cast", net.layer("Cast", [IMAGE], {0: 1, 1: 2}), {0: 2, 1: 1})


def rearranging(net):
    for mode in (0, 1):
        net.case("ShuffleChannel", [(6, 5, 7)], {0: 2, 1: mode})
        net.case("PixelShuffle", [(18, 5, 7)], {0: 3, 1: mode})
        net.case("Reorg", [(3, 7, 10)], {0: 2, 1: mode})
    for shape, axes in [((11,), [0]), ((5, 7), [-1]), (IMAGE, [0, 2]), ((3, 2, 5, 7), [1, 2])]:
        net.case("Flip", [shape], {0: axes})
        net.case("Tile", [shape], {0: axes[0] % len(shape), 1: 3})
    for shape, repeats in [((5,), [2, 3]), (IMAGE, [2]), (IMAGE, [2, 1, 3]), (IMAGE, [2, 3, 1, 1])]:
        net.case("Tile", [shape], {2: repeats})
    for shape, offset in [((5,), 0), ((1,), 3), ((5,), -2), ((5, 7), 0), ((5, 7), 4), ((7, 5), -3)]:
        net.case("Diag", [shape], {0: offset})


def cutting(net):
    for shape, axis in every_axis():
        longer = tuple(size + 4 * (index == axis) for index, size in enumerate(shape))
        net.case("Concat", [shape, longer, shape], {0: axis - len(shape) * (axis % 2)})
        net.case("Slice", [longer], {0: [1, -233, -233], 1: axis}, outputs=3)
    net.case("Slice", [IMAGE], {2: [2, -3], 1: -1}, outputs=3)
    for shape, params in [
        ((11,), {0: 2, 3: 5}),
        ((5, 7), {0: 1, 1: 2, 3: -233, 4: 9, 6: 2}),
        (IMAGE, {0: 1, 1: 2, 2: 1, 3: 4, 4: -233, 5: -233, 7: 1}),
        ((3, 4, 5, 7), {13: 1, 3: -233, 4: 2, 14: 2, 5: -233, 8: 1}),
        (IMAGE, {9: [1, -4], 10: [2147483647, -1], 11: [0, -1]}),
        (IMAGE, {9: [-233, 2, 3], 10: [2, -233, 0]}),
        ((3, 4, 5, 7), {9: [1], 10: [3], 11: [1]}),
        (IMAGE, {19: "1,//(0w,2)", 20: "-(0h,1),0w", 21: "1,2"}),
    ]:
        net.case("Crop", [shape], params)
    net.case("Crop", [IMAGE, (2, 4, 5)], {0: 1, 1: 2, 2: 1})
    net.case("Crop", [IMAGE, (4, 5)], {0: 3})
    net.case("Crop", [IMAGE, (4, 5)], {19: "0", 20: "1w", 21: "2"})
    region = net.layer("MemoryData", [], {0: 6}, [np.int32([1, 2, 1, 4, 5, 2]).tobytes()])
    net.case("Crop", [IMAGE, *region], {0: -233})
    for shapes, params in [
        ([(11,), (4,)], {0: 3}),
        ([(5, 7), (2, 7)], {1: 3}),
        ([IMAGE, (2, 4, 5)], {0: 2, 1: 1, 2: 1}),
        ([IMAGE, (3, 9, 5)], {9: [-6], 11: [-1]}),
        ([(3, 4, 5, 7), (2, 2, 2, 2)], {9: [0, 1, 2, 3]}),
        ([IMAGE, IMAGE], {}),
    ]:
        net.case("CopyTo", shapes, params)


def padding(net):
    for shape, border in product([(11,), (5, 7), IMAGE, (3, 4, 5, 7)], range(3)):
        params = {0: 1, 1: 2, 2: 3, 3: 1, 4: border, 5: 0.5}
        net.case("Padding", [shape], params | ({7: 1, 8: 2} if len(shape) > 2 else {}))
    net.case("Padding", [IMAGE], {0: 1, 3: 2, 6: 3}, [bare([1, 2, 3])])
    net.case("Padding", [IMAGE], {0: 1, 8: 1, 6: 4}, [bare([1, 2, 3, 4])])
    net.case("Padding", [(3, 4, 5, 7)], {2: 1, 7: 1, 6: 3}, [bare([1, 2, 3])])
    net.case("Padding", [(11,)], {2: -2, 3: 1})


def pooling(net):
    for kind in (0, 1):
        for mode in range(4):
            pads = {3: 1, 14: 0, 13: 0, 15: 1} if mode < 2 else {}
            net.case("Pooling", [(3, 9, 10)], {0: kind, 1: 3, 11: 4, 2: 2, 12: 3, 5: mode} | pads)
        net.case("Pooling", [(8, 10, 10)], {0: kind, 1: 3, 2: 2, 3: 1})
        net.case("Pooling", [IMAGE], {0: kind, 7: 1, 8: 4, 18: 5})
        net.case("Pooling1D", [(3, 12)], {0: kind, 1: 3, 2: 2, 3: 1, 14: 1})
        net.case("Pooling1D", [(3, 12)], {0: kind, 1: 3, 2: 2, 5: 3})
        net.case("Pooling1D", [(3, 12)], {0: kind, 7: 1, 8: 5})
        net.case("Pooling3D", [(3, 6, 5, 7)], {0: kind, 1: 2, 21: 3, 2: 2, 22: 1, 23: 1, 16: 0})
        net.case("Pooling3D", [(3, 6, 5, 7)], {0: kind, 7: 1, 8: 3, 18: 2, 28: 4})
        for name, shape in [("Pooling1D", (5, 7)), ("Pooling", IMAGE), ("Pooling3D", SHAPES[3])]:
            net.case(name, [shape], {0: kind, 4: 1})
        net.case("StatisticsPooling", [IMAGE], {0: kind})
    net.case("Pooling", [(3, 10, 10)], {0: 1, 1: 3, 2: 2, 3: 1, 6: 1})
    net.case("Pooling", [IMAGE], {0: 1, 7: 1, 8: -233, 18: 1})


def resizing(net):
    for kind in (1, 2, 3):
        for params in [{1: 2.0, 2: 2.0}, {1: 0.7, 2: 1.5}, {3: 13, 4: 6}, {3: 4, 4: 17, 6: 1}]:
            net.case("Interp", [IMAGE], {0: kind} | params)
        net.case("Interp", [IMAGE], {0: kind, 1: 1.1, 2: 2.0})
        net.case("Interp", [(5, 7)], {0: kind, 2: 2.5})
        net.case("Interp", [IMAGE, (2, 14, 16)], {0: kind, 5: 1})
    net.case("Interp", [(5,)], {0: 1, 3: 3, 4: 4})
    net.case("Interp", [(5, 1, 1)], {0: 2, 3: 3, 4: 4})
    net.case("Interp", [IMAGE], {0: 1, 9: "*(0w,2),+(0h,4)"})
    net.case("Interp", [IMAGE, (2, 14, 16)], {0: 2, 9: "1w,1h"})
    for kind, border, corners in product((1, 2, 3), (1, 2, 3), (0, 1)):
        grid = net.uniform(-1.4, 1.4, 4, 5, 2)
        net.case("GridSample", [IMAGE, grid], {0: kind, 1: border, 2: corners})
    net.case("GridSample", [IMAGE, net.uniform(-1, 1, 2, 4, 5)], {3: 1})
    net.case("GridSample", [(3, 4, 5, 7), net.uniform(-1.2, 1.2, 4, 2, 5, 3)], {0: 1})
    net.case("GridSample", [(3, 4, 5, 7), net.uniform(-1.2, 1.2, 3, 4, 2, 5)], {0: 2, 1: 2, 3: 1})


def norms(net):
    def vectors(count, size):
        return [bare(net.uniform(0.5, 1.5, size)) for _ in range(count)]

    for shape in SHAPES:
        channels, width = shape[0], shape[-1]
        net.case("BatchNorm", [shape], {0: channels, 1: 0.01}, vectors(4, channels))
        net.case("Scale", [shape], {0: channels, 1: 1}, vectors(2, channels))
        net.case("LayerNorm", [shape], {0: width, 1: 1e-5}, vectors(2, width))
        net.case("GroupNorm", [(6, *shape[1:])], {0: 2, 1: 6}, vectors(2, 6))
    for shape, size in [((3, 5, 7), 35), ((3, 2, 5, 7), 35), ((3, 2, 5, 7), 70)]:
        net.case("LayerNorm", [shape], {0: size}, vectors(2, size))
        net.case("RMSNorm", [shape], {0: size}, vectors(1, size))
    for kind in ("LayerNorm", "RMSNorm"):
        net.case(kind, [(5, 7)], {0: 7, 2: 0})
    net.case("GroupNorm", [(6, 5, 7)], {0: 3, 1: 6, 2: 0.1, 3: 0})
    net.case("Scale", [IMAGE], {0: 3}, vectors(1, 3))
    net.case("Scale", [IMAGE, (3,)], {0: -233})
    net.case("Bias", [IMAGE], {0: 3}, vectors(1, 3))
    net.case("InstanceNorm", [IMAGE], {0: 3}, vectors(2, 3))
    net.case("InstanceNorm", [SHAPES[3]], {0: 3, 1: 0.1, 2: 0})
    for variance, across in product((0, 1), (0, 1)):
        net.case("MVN", [IMAGE], {0: variance, 1: across, 2: 0.1})
    for mode, (spatial, across) in enumerate([(0, 1), (1, 0), (1, 1)]):
        params = {0: spatial, 4: across, 9: mode}
        net.case("Normalize", [IMAGE], params | {2: 0.5, 3: 3}, vectors(1, 3))
        net.case("Normalize", [IMAGE], params | {1: 1, 2: 400.0, 3: 1}, vectors(1, 1))
    net.case("Normalize", [(11,)], {0: 1, 1: 1, 3: 1, 9: 1}, vectors(1, 1))
    for region, size in product((0, 1), (3, 4)):
        net.case("LRN", [(7, 5, 6)], {0: region, 1: size, 2: 0.5, 3: 0.6, 4: 1.5})


def spectra(net):
    for params in [
        {0: 16},
        {0: 16, 1: 1, 2: 3, 3: 11, 4: 1, 6: 0, 7: 1},
        {0: 15, 1: 2, 4: 2, 6: 1, 7: 2, 8: 0},
        {0: 16, 4: 1, 5: 0, 8: 0},
    ]:
        net.case("Spectrogram", [(67,)], params)
    for frequencies, params in [
        (9, {0: 16, 1: 1, 4: 1}),
        (9, {0: 16, 1: 0, 2: 3, 3: 11, 4: 2, 7: 1}),
        (15, {0: 15, 1: 2, 4: 2, 5: 0, 7: 2}),
        (8, {0: 15, 1: 0}),
        (16, {0: 16, 1: 0, 2: 20, 5: 0}),
    ]:
        net.case("InverseSpectrogram", [(frequencies, 7, 2)], params)


FAMILIES = [activations, arithmetic, broadcasting, along_axes, reshaping, rearranging, cutting]
FAMILIES += [padding, pooling, resizing, norms, spectra]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", FAMILIES)
def test_family(pumice, tmp_path, family, device):
    check(pumice, Net(family), tmp_path, DEVICES[device])


@pytest.mark.parametrize("device", DEVICES)
def test_layers_of_applications(pumice, tmp_path, device):
    net = Net()
    image, flow = net.normal(3, 10, 14), net.normal(2, 10, 14, scale=4)
    net.case("rife.Warp", [image, flow])
    net.case("YoloV5Focus", [image])
    focus = [image[:, ::2, ::2], image[:, 1::2, ::2], image[:, ::2, 1::2], image[:, 1::2, 1::2]]
    flags = [*DEVICES[device], "--precision", "fp32"]
    results = run_pumice(pumice, net.write(tmp_path), net.feeds, net.cases, tmp_path, *flags)
    assert_cases(net, results, [warp(image, flow), np.concatenate(focus)])
