"""Convolutions, matrix products, recurrences and attention against the ncnn wheel."""

from itertools import product

import ncnn
import numpy as np
import pytest

from ncnn_nets import DEVICES, Net, assert_cases, bare, check, run_pumice, tagged, wheel_net

IMAGE = (6, 9, 11)
ACTIVATIONS = [{9: 1}, {9: 2, 10: [0.1]}, {9: 3, 10: [-0.5, 0.6]}, {9: 4}, {9: 5}]
ACTIVATIONS += [{9: 6, 10: [0.2, 0.5]}]


def weights(net, count, encoding="fp32"):
    if encoding == "int8":
        return tagged(net.integers(-127, 127, count), "int8")
    return tagged(net.normal(count, scale=0.3), encoding)


def scales(net, count, typical):
    return bare(net.uniform(typical, 1.5 * typical, count))


def convolution(net, kind, shape, params, encoding="fp32", extra=()):
    """Completes `params` for the input `shape`, and returns them with the weights."""
    params = {0: 6, 5: 1} | params
    taps = np.prod([params.get(1 + 10 * axis, params[1]) for axis in range(len(shape) - 1)])
    params[6] = params[0] * shape[0] // params.get(7, 1) * int(taps)
    bias = [bare(net.normal(params[0]))] * params[5]
    return params, [weights(net, params[6], encoding), *bias, *extra]


def add_convolution(net, kind, shape, params, encoding="fp32"):
    net.case(kind, [shape], *convolution(net, kind, shape, params, encoding))


def convolutions(net):
    for params in [
        {1: 1, 5: 0},
        {1: 3, 4: 1, 0: 5},
        {1: 3, 11: 2, 2: 2, 12: 1, 3: 1, 13: 2, 4: 2, 15: 0, 14: 1, 16: 3},
        {1: 4, 3: 2, 4: -233},
        {1: 2, 2: 3, 4: -234},
        {1: 3, 4: 1, 18: 0.5},
    ]:
        add_convolution(net, "Convolution", IMAGE, params)
    add_convolution(net, "Convolution", (6, 8, 10), {1: 1, 3: 2, 4: -233})
    for encoding in ("fp16", "scaled", "palette"):
        add_convolution(net, "Convolution", (3, 5, 7), {0: 5, 1: 3}, encoding)
    for activation in ACTIVATIONS:
        add_convolution(net, "Convolution", (3, 5, 7), {1: 1} | activation)
    net.case("Convolution", [(7,)], {0: 5, 1: 1, 6: 35}, [weights(net, 35)])
    for params in [{7: 6, 4: 1}, {7: 6, 3: 2, 4: -234, 9: 1}, {7: 6, 0: 12}, {7: 2, 0: 10, 2: 2}]:
        add_convolution(net, "ConvolutionDepthWise", IMAGE, {1: 3} | params, "fp16")
    for suffix, groups in [("", {}), ("DepthWise", {7: 3})]:
        line, volume = f"Convolution{suffix}1D", f"Convolution{suffix}3D"
        add_convolution(net, line, (6, 13), {1: 3, 2: 2, 3: 2, 4: 1, 15: 2, 9: 1} | groups)
        add_convolution(net, line, (6, 13), {1: 4, 4: -233, 18: 1.0} | groups)
        add_convolution(net, volume, (6, 5, 6, 7), {1: 3, 21: 2, 23: 2, 4: 1, 17: 0} | groups)
        add_convolution(net, volume, (6, 5, 6, 7), {1: 2, 4: -233, 22: 2} | groups)


def deconvolutions(net):
    for params in [
        {1: 2, 3: 2},
        {1: 4, 3: 2, 4: 1, 0: 5, 9: 1},
        {1: 3, 11: 2, 2: 2, 3: 3, 13: 2, 4: 1, 15: 0, 14: 0, 16: 1, 18: 2, 19: 1},
        {1: 3, 3: 2, 4: -233, 20: 22, 21: 18},
        {1: 3, 3: 2, 4: -234, 20: 22, 21: 16},
    ]:
        add_convolution(net, "Deconvolution", IMAGE, params, "fp16")
    for params in [{7: 6}, {7: 2, 0: 10, 18: 1}]:
        add_convolution(net, "DeconvolutionDepthWise", IMAGE, {1: 3, 3: 2, 4: 1} | params)
    for suffix, groups in [("", {}), ("DepthWise", {7: 3})]:
        line, volume = f"Deconvolution{suffix}1D", f"Deconvolution{suffix}3D"
        add_convolution(net, line, (6, 13), {1: 4, 3: 3, 4: 1, 15: 2, 18: 1} | groups)
        add_convolution(net, volume, (6, 3, 4, 5), {1: 3, 21: 2, 3: 2, 4: 1, 20: 1} | groups)
    add_convolution(net, "Deconvolution1D", (6, 13), {1: 3, 3: 2, 4: -234, 20: 26})
    params = {1: 3, 3: 2, 4: -233, 25: 10, 26: 8, 27: 6}
    add_convolution(net, "Deconvolution3D", (2, 3, 4, 5), params)


def unusual_convolutions(net):
    for kind, inputs, params in [
        ("Convolution", [IMAGE, (5, 6, 2, 3), (5,)], {19: 1, 5: 1, 4: -233, 9: 1}),
        ("ConvolutionDepthWise", [IMAGE, (6, 1, 3, 3)], {19: 1, 7: 6, 0: 6}),
        ("Convolution1D", [(6, 13), (5, 6, 3), (5,)], {19: 1, 5: 1, 3: 2}),
        ("ConvolutionDepthWise1D", [(6, 13), (4, 3, 3)], {19: 1, 7: 2, 0: 4}),
        ("Deconvolution", [IMAGE, (6, 5, 2, 3), (5,)], {28: 1, 5: 1, 3: 2}),
        ("DeconvolutionDepthWise", [IMAGE, (6, 2, 3, 3)], {28: 1, 7: 2, 0: 4, 4: 1}),
        ("Deconvolution1D", [(6, 13), (6, 5, 3)], {28: 1, 3: 2}),
    ]:
        net.case(kind, inputs, params)
    for inputs, params in [
        ([(18, 9, 11)], {1: 3, 4: 1}),
        ([(12, 4, 7), (6, 4, 7)], {1: 3, 11: 2, 2: 2, 12: 1, 13: 2, 9: 1}),
    ]:
        kind = "DeformableConv2D"
        net.case(kind, [IMAGE, *inputs], *convolution(net, kind, IMAGE, params))
    for params in [{1: 3, 11: 2, 3: 2, 12: 2, 4: 1, 18: 0.5}, {1: 2, 3: 2, 4: -233}]:
        net.case("Unfold", [(3, 9, 11)], params)
    net.case("Fold", [(18, 30)], {1: 3, 11: 2, 3: 2, 12: 2, 4: 1, 20: 12, 21: 9})
    net.case("Fold", [(8, 12)], {1: 2, 20: 5, 21: 4})


def quantized(net):
    def int8(kind, shape, params, count, encoding="int8"):
        weight_scale = 400 if encoding == "int8" else 150
        extra = [scales(net, count, weight_scale), scales(net, 1, 40)]
        extra += [scales(net, 1, 10)] * (params[8] > 100)
        return convolution(net, kind, shape, params, encoding, extra)

    for encoding in ("int8", "fp32", "fp16"):
        params = {1: 3, 3: 2, 4: 1, 8: 2, 9: 1}
        net.case("Convolution", [IMAGE], *int8("Convolution", IMAGE, params, 6, encoding))
    kind = "ConvolutionDepthWise"
    for params, count in [({7: 6, 8: 1}, 6), ({7: 6, 8: 2}, 1), ({7: 2, 8: 1}, 2)]:
        net.case(kind, [IMAGE], *int8(kind, IMAGE, {1: 3, 4: 1} | params, count))
    first = net.layer(kind, [IMAGE], *int8(kind, IMAGE, {1: 3, 4: 1, 7: 6, 8: 101, 9: 1}, 6))
    for blob in net.layer("Split", first, outputs=2):
        second = net.layer("Convolution", [blob], *int8(kind, IMAGE, {1: 1, 8: 102}, 6))
        net.case("Convolution", second, *int8(kind, IMAGE, {1: 1, 8: 2}, 6))
    for shape, encoding in [((3, 2, 4), "int8"), ((3, 24), "int8"), ((24,), "fp32")]:
        buffers = [weights(net, 120, encoding), bare(net.normal(5)), scales(net, 5, 150)]
        net.case("InnerProduct", [shape], {0: 5, 1: 1, 2: 120, 8: 2}, [*buffers, bare([40])])

    for shape, count in [((11,), 1), ((5, 7), 5), ((3, 5, 7), 3)]:
        sums = net.integers(-9000, 9000, *shape)
        net.case("Quantize", [shape], {0: count}, [scales(net, count, 60)])
        bias, descale = bare(net.normal(count)), scales(net, count, 1e-3)
        net.case("Dequantize", [sums], {0: count, 1: count}, [descale, bias])
        params = {0: count, 1: 1, 2: count, 3: 2, 4: [0.1]}
        net.case("Requantize", [sums], params, [descale, scales(net, 1, 12), bias])
    ready = net.layer("Quantize", [IMAGE], {0: 1}, [bare([30])])
    net.case("Convolution", ready, *int8("Convolution", IMAGE, {1: 1, 8: 1}, 6))


def blocks(net, rows, columns, term):
    """The packed weights, their scales and any input scales for a quantisation in blocks."""
    bits, block = term // 100, 32 << term % 10
    packed = weights(net, rows * -(-columns * bits // 8), "int8")[4:]
    factors = scales(net, columns * (term // 10 % 10), 0.8)
    return packed, scales(net, rows * -(-columns // block), 4 << bits), factors


def matrices(net):
    for shape, encoding in [((35,), "fp32"), ((3, 35), "fp16"), ((5, 7), "palette")]:
        buffers = [weights(net, 105, encoding), bare(net.normal(3))]
        net.case("InnerProduct", [shape], {0: 3, 1: 1, 2: 105, 9: 4}, buffers)
    net.case("InnerProduct", [(3, 2, 5, 7)], {0: 3, 2: 630}, [weights(net, 630)])
    lefts, rights = [(7,), (5, 7), (3, 5, 7), (2, 1, 5, 7)], [(7,), (7, 6), (3, 7, 6), (2, 3, 7, 6)]
    for index, (left, right) in enumerate(product(lefts, rights)):
        swap = index % 3 == 0 and len(right) > 1
        net.case("MatMul", [left, (*right[:-2], 6, 7) if swap else right], {0: swap})
    for encoding, extra in [("fp32", {}), ("fp16", {2: 1}), ("int8", {18: 2})]:
        buffers = [weights(net, 63, encoding), bare(net.normal(7 * (2 in extra)))]
        buffers += [scales(net, 1, 100)] * (18 in extra)
        net.case("Embed", [net.integers(-1, 10, 13)], {0: 7, 1: 9, 3: 63} | extra, buffers)
    positions = net.layer("MemoryData", [], {0: 3}, [np.int32([2, 0, 1]).tobytes()])
    net.case("Embed", positions, {0: 7, 1: 3, 3: 21}, [weights(net, 21)])
    words = net.layer("Reshape", [net.integers(0, 2, 2, 3)], {0: -1})
    net.case("Embed", words, {0: 7, 1: 3, 3: 21}, [weights(net, 21)])

    for equation, shapes in [
        ("ii", [(5, 5)]),
        ("ii->i", [(5, 5)]),
        ("ji->ij", [(5, 7)]),
        ("jik->i", [(3, 5, 7)]),
        ("i,j->ij", [(5,), (7,)]),
        ("ij,ij->ij", [(5, 7), (5, 7)]),
        ("ijl,ilk->ijk", [(3, 5, 7), (3, 7, 2)]),
        ("ikmj,iml->ijkl", [(2, 3, 5, 7), (2, 5, 4)]),
        ("ik,jkl,il->ij", [(3, 5), (2, 5, 7), (3, 7)]),
        ("jij,ik->i", [(3, 5, 3), (5, 2)]),
    ]:
        net.case("Einsum", shapes, {0: [ord(letter) for letter in equation]})


def gemms(net):
    m, n, k = 5, 6, 7
    sizes = {7: m, 8: n, 9: k}
    for flip_a, flip_b in product((0, 1), (0, 1)):
        a, b = (m, k)[:: 1 - 2 * flip_a], (k, n)[:: 1 - 2 * flip_b]
        params = {2: flip_a, 3: flip_b}
        net.case("Gemm", [a, b], params | {0: 0.5, 14: flip_a, 11: flip_b})
        net.case("Gemm", [b], params | sizes | {4: 1, 6: 1, 10: -1}, [weights(net, m * k, "fp16")])
    for c in [(1,), (m,), (n,), (m, 1), (m, n), (1, n)]:
        net.case("Gemm", [(m, k), (k, n), c], {0: 0.5, 1: 2.0})
    for form, count in enumerate([1, m, m, m * n, n]):
        params = sizes | {1: 0.5, 3: form % 2, 5: 1, 6: 1, 10: form}
        net.case("Gemm", [(m, k)], params, [weights(net, k * n, "fp16"), weights(net, count)])
    net.case("Gemm", [(m, 1, k), (n,)], sizes | {5: 1, 11: 1}, [weights(net, k * n)])
    net.case("Gemm", [(m, n)], sizes | {4: 1, 5: 1}, [weights(net, m * k), weights(net, k * n)])

    net.case("Gemm", [(m, k), (k, n)], {18: 2})
    buffers = [weights(net, k * n, "int8"), weights(net, n), scales(net, 1, 200)]
    net.case("Gemm", [(m, k)], sizes | {3: 1, 5: 1, 6: 1, 10: 4, 18: 2}, buffers)
    buffers = [weights(net, m * k, "int8"), scales(net, m, 200)]
    net.case("Gemm", [(k, n)], sizes | {2: 1, 4: 1, 6: 1, 10: -1, 18: 2}, buffers)
    for term in (400, 411, 600, 612, 800):
        packed, *rest = blocks(net, n, 75, term)
        params = {3: 1, 5: 1, 6: 1, 8: n, 9: 75, 10: 4, 18: term}
        # With 8 bits ncnn rounds the input too, which leaves signs as they are.
        x = np.sign(net.normal(m, 75)) if term == 800 else net.normal(m, 75)
        net.case("Gemm", [x], params, [packed, weights(net, n), *rest])


GATES = {"RNN": (1, 1), "LSTM": (4, 4), "GRU": (3, 4)}  # Sets of weights and of biases.


def recurrences(net):
    layers = [("RNN", 5), ("LSTM", 5), ("GRU", 5), ("LSTM", 3)]
    for (kind, outputs), direction in product(layers, range(3)):
        (gates, biases), passes = GATES[kind], 1 + direction // 2
        counts = [gates * 5 * 7, biases * 5, gates * 5 * outputs] + [outputs * 5] * (outputs != 5)
        buffers = [
            weights(net, passes * count, ["fp32", "fp16"][direction % 2]) for count in counts
        ]
        params = {0: outputs, 1: passes * counts[0], 2: direction}
        params |= {3: 5} if kind == "LSTM" else {}
        states = [(passes, outputs), (passes, 5)][: 1 + (kind == "LSTM")] * (direction != 1)
        net.case(kind, [(6, 7), *states], params, buffers, outputs=1 + len(states))


def multi_head(net, sizes, params, encoding="fp32"):
    """`sizes` are those of the queries, keys and values; there are three heads of four."""
    params = {0: 12, 1: 3, 2: 12 * sizes[0], 3: sizes[1], 4: sizes[2]} | params
    shapes = [(12, size) for size in sizes] + [(sizes[0], 12)]
    if params.get(18, 0) >= 400:
        matrices, *rest = zip(*[blocks(net, *shape, params[18]) for shape in shapes], strict=True)
        rest = [*rest[0], *rest[1]]
    else:
        matrices = [weights(net, rows * columns, encoding) for rows, columns in shapes]
        rest = [scales(net, count, 300) for count in (12, 12, 12, 1)] * (encoding == "int8")
    biases = [bare(net.normal(rows)) for rows, _ in shapes]
    return params, [data for pair in zip(matrices, biases, strict=True) for data in pair] + rest


def attention(net):
    kind = "MultiHeadAttention"
    net.case(kind, [(5, 7)], *multi_head(net, (7, 7, 7), {}, "fp16"))
    net.case(kind, [(5, 7), (6, 9), (5, 6)], *multi_head(net, (7, 9, 9), {5: 1, 6: 0.3}))
    net.case(kind, [(5, 7), (6, 9), (6, 8), (3, 5, 6)], *multi_head(net, (7, 9, 8), {5: 1}))
    net.case(kind, [(5, 7), (6, 9)], *multi_head(net, (7, 9, 9), {18: 2}, "int8"))
    for term in (400, 610):
        net.case(kind, [(5, 40)], *multi_head(net, (40, 40, 40), {18: term}))
    net.case("SDPA", [(3, 5, 7), (3, 6, 7), (3, 6, 9)])
    net.case("SDPA", [(4, 5, 7), (2, 6, 7), (2, 6, 9), (5, 6)], {5: 1, 6: 0.2})
    net.case("SDPA", [(4, 5, 7), (1, 6, 7), (1, 6, 9), (4, 5, 6)], {5: 1})
    net.case("SDPA", [(4, 5, 7), (2, 6, 7), (2, 6, 9)], {18: 2})
    for interleaved, table in product((0, 1), [(5, 3), (5, 6)]):
        net.case("RotaryEmbed", [(3, 5, 6), table, table], {0: interleaved})


FAMILIES = [convolutions, deconvolutions, unusual_convolutions, quantized, matrices, gemms]
FAMILIES += [recurrences, attention]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", FAMILIES)
def test_family(pumice, tmp_path, family, device):
    check(pumice, Net(family), tmp_path, DEVICES[device])


@pytest.mark.parametrize("device", DEVICES)
def test_int8_recurrences_equal_those_with_the_weights_scaled_back(pumice, tmp_path, device):
    net, reference = Net(), Net()
    for kind, (gates, biases) in GATES.items():
        x, bias = net.normal(6, 7), weights(net, 2 * biases * 5)
        whole = [net.integers(-127, 127, 2 * gates * 5, columns) for columns in (7, 5)]
        factors = net.uniform(200, 400, 2, 2 * gates * 5, 1)
        params = {0: 5, 1: whole[0].size, 2: 2}
        packed = [tagged(values, "int8") for values in whole]
        net.case(kind, [x], params | {8: 2}, [packed[0], bias, packed[1], bare(factors)])
        real = [tagged(values / factor) for values, factor in zip(whole, factors, strict=True)]
        reference.case(kind, [x], params, [real[0], bias, real[1]])
    check(pumice, net, tmp_path, DEVICES[device], reference)


@pytest.mark.parametrize("device", DEVICES)
def test_caches_start_empty_and_carry_over(pumice, tmp_path, device):
    net = Net()
    caches = net.layer("Input", [], outputs=6)
    kind = "MultiHeadAttention"
    net.case(kind, [(2, 7), *caches[:2]], *multi_head(net, (7, 7, 7), {7: 1}), outputs=3)
    net.case(kind, [(2, 7), (5, 9), *caches[2:4]], *multi_head(net, (7, 9, 9), {7: 1}), outputs=3)
    sources, mask = [(4, 2, 7), (2, 2, 7), (2, 2, 9)], net.input((2, 2))
    net.case("SDPA", [*sources, mask, *caches[4:]], {5: 1, 7: 1}, outputs=3)
    param, flags = net.write(tmp_path), [*DEVICES[device], "--precision", "fp32"]

    # ncnn packs its caches in an order of its own, so only the attention's results are compared.
    wheel, handed_on, feeds = wheel_net(param), {}, dict(net.feeds)
    updates = [name for name in net.cases if not name.endswith("_0")]
    net.cases = {name: case for name, case in net.cases.items() if name not in updates}
    for steps in (2, 4):
        with wheel.create_extractor() as extractor:
            for name, array in feeds.items():
                extractor.input(name, handed_on.get(name) or ncnn.Mat(array).clone())
            expected = [np.array(extractor.extract(name)[1]) for name in net.cases]
            handed_on = dict(
                zip(caches, (extractor.extract(x, 1)[1] for x in updates), strict=True)
            )
        results = run_pumice(pumice, param, feeds, [*net.cases, *updates], tmp_path, *flags)
        assert_cases(net, results[:3], expected)
        assert [x.shape for x in results[3::2]] == [(3, steps, 4), (3, 5, 4), (2, steps, 7)]
        feeds = {name: net.normal(*array.shape) for name, array in net.feeds.items()}
        feeds |= {mask: net.normal(2, 4)} | dict(zip(caches, results[3:], strict=True))
