"""Each function fills in a graph. Between them they use every op, with each kind of type."""

import numpy as np

CASES = {}
SUMS = {"i8": "i32", "i16": "i48", "f16": "f32", "bf16": "f32", "f32": "f32"}


def case(function):
    CASES[function.__name__] = function
    return function


def joined(g, *values):
    """As one output, and so mostly one kernel."""
    g.output(g.concat(*values, axis=0))


def conv(g, op, x, shape, zeros=(0, 0), fed=False, one_bias=False, **given):
    whole = x.type[0] == "i"
    outputs = shape[2] * shape[3] if op == "depthwise_conv2d" else shape[0]
    to, spatial = SUMS[x.type] if whole else x.type, len(shape) - 2
    weights = (g.input if fed else g.weights)("i8" if whole else x.type, *shape)
    bound = {"i32": 9999, "i48": 2**40}.get(to, 1)
    bias = g.weights(to, 1 if one_bias else outputs, low=-bound, high=bound)
    usual = {"stride": [1] * spatial, "acc_type": SUMS[x.type]}
    if op != "transpose_conv2d":
        usual |= {"pad": [1] * 2 * spatial, "dilation": [1] * spatial}
    zeros = g.constant(x.type, zeros[0]), g.constant(weights.type, zeros[1])
    return g.op(op, x, weights, bias, *zeros, to=to, **usual | given)


def rescale(g, x, to, shifts, zeros=(0, 0), rounding="SINGLE", multipliers=None, bits=32, **flags):
    shifts = np.atleast_1d(shifts)
    if multipliers is None:
        multipliers = g.noise(f"i{bits}", shifts.shape, 2 ** (bits - 2), 2 ** (bits - 1) - 1)
    operands = [(f"i{bits}", multipliers), ("i8", shifts), (x.type, zeros[0]), (to, zeros[1])]
    flags = {"input_unsigned": False, "output_unsigned": False} | flags
    return g.rescale(
        x,
        *(g.constant(*operand) for operand in operands),
        to=to,
        scale32=bits == 32,
        rounding_mode=f"{rounding}_ROUND",
        per_channel=shifts.size > 1,
        **flags,
    )


def layer(g, x, outputs, op="conv2d", **given):
    shape = (outputs, 3, 3, x.shape[3]) if op == "conv2d" else (3, 3, x.shape[3], 1)
    sums = conv(g, op, x, shape, (-128, 0), **given)
    return rescale(g, sums, "i8", g.noise("i8", outputs, 40, 41), (0, -20))


def average(g, x, kernel, stride, pad, zeros=(0, 0)):
    zeros = [g.constant(x.type, zero) for zero in zeros]
    sums = "i32" if x.type[0] == "i" else "f32"
    return g.avg_pool2d(x, *zeros, kernel=kernel, stride=stride, pad=pad, acc_type=sums)


TWICE = [4, 2, 4, 2], [-1, -1], [1, 1]
UNEVEN = [7, 3, 2, 3], [-2, 1], [5, 0]  # For images of 6 by 6.


# Products


@case
def convolutions(g):
    x = g.input("i8", 2, 7, 9, 5)
    g.output(
        conv(
            g, "conv2d", x, (11, 3, 2, 5), (-7, 0), stride=[2, 3], dilation=[1, 2], pad=[2, 0, 1, 2]
        )
    )
    g.output(conv(g, "conv2d", x, (3, 1, 1, 5), (127, -128), fed=True, one_bias=True))
    g.output(conv(g, "depthwise_conv2d", x, (3, 3, 5, 2), (-128, 3), stride=[2, 2]))
    g.output(conv(g, "conv3d", g.input("i8", 1, 3, 4, 5, 3), (4, 2, 3, 2, 3), (9, 0)))


@case
def transposed_convolutions(g):
    x, op = g.input("i8", 2, 4, 3, 5), "transpose_conv2d"
    g.output(conv(g, op, x, (3, 3, 4, 5), (-128, 0), stride=[2, 3], out_pad=[-1, 0, -2, -1]))
    g.output(conv(g, op, x, (2, 2, 2, 5), (0, 5), stride=[3, 2], out_pad=[1, 2, 0, 3]))
    g.output(conv(g, op, x, (2, 1, 5, 5), (77, -5), stride=[2, 1], out_pad=[3, 2, 6, -4]))


@case
def matrices(g):
    a, b = g.input("i8", 2, 9, 21), g.input("i8", 2, 21, 5)
    g.output(g.matmul(a, b, g.constant("i8", -128), g.constant("i8", 77), to="i32"))
    row, zero = g.input("i8", 1, 1, 40), g.constant("i8", 0)
    g.output(g.matmul(row, g.weights("i8", 1, 40, 7), zero, zero, to="i32"))


@case
def wide_products(g):
    sums = conv(g, "conv2d", g.input("i16", 1, 4, 5, 6), (3, 3, 3, 6))
    g.output(sums, rescale(g, sums, "i16", [41, 42, 40], bits=16))
    zero = g.constant("i16", 0)
    g.output(g.matmul(g.input("i16", 1, 5, 90), g.input("i16", 1, 90, 3), zero, zero, to="i48"))


@case
def four_bit_weights(g):
    x, zeros = g.input("i8", 1, 3, 3, 4), [g.constant("i8", 5), g.constant("i4", 0)]
    weights, bias = g.weights("i4", 9, 2, 2, 4, low=-7, high=7), g.constant("i32", 3)
    window = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1]}
    g.output(g.conv2d(x, weights, bias, *zeros, to="i32", acc_type="i32", **window))


@case
def float_products(g):
    x = g.input("f32", 1, 5, 7, 3)
    g.output(conv(g, "conv2d", x, (4, 3, 3, 3), stride=[2, 2]))
    g.output(conv(g, "depthwise_conv2d", x, (2, 3, 3, 2), dilation=[2, 1]))
    g.output(conv(g, "transpose_conv2d", x, (2, 3, 2, 3), stride=[2, 2], out_pad=[1, -1, 0, 1]))
    g.output(conv(g, "conv3d", g.input("f32", 1, 2, 3, 3, 2), (3, 2, 2, 2, 2)))
    zero = g.constant("f32", 0)
    g.output(g.matmul(g.input("f32", 2, 3, 7), g.input("f32", 2, 7, 5), zero, zero))


@case
def spectra(g):
    real, imaginary = g.input("f32", 2, 4, 8), g.input("f32", 2, 4, 8)
    joined(g, *g.fft2d(real, imaginary, inverse=False), *g.fft2d(real, imaginary, inverse=True))
    joined(g, *g.rfft2d(real))


# Fixed point


@case
def rescales(g):
    x, shifts = (
        g.input("i32", 64, 8, low=-(2**29), high=2**29 - 1),
        [31, 32, 33, 34, 40, 50, 61, 62],
    )
    small = g.input("i32", 64, 8, low=-(2**11), high=2**11 - 1)
    joined(
        g,
        *(rescale(g, x, "i32", shifts, rounding=how) for how in ("SINGLE", "INEXACT", "DOUBLE")),
        rescale(g, x, "i32", 35, rounding="DOUBLE"),
        rescale(g, small, "i32", [13, 14, 20, 25, 29, 30, 31, 32], rounding="DOUBLE"),
        rescale(g, small, "i32", [2, 3, 9, 15, 16, 20, 24, 33], bits=16),
    )


@case
def ties(g):
    """Exact halves and quarters, on which the ways of rounding differ."""
    x = g.feed("i32", np.arange(-40, 40))
    each = [(shift, how) for shift in (31, 32, 34) for how in ("SINGLE", "INEXACT", "DOUBLE")]
    joined(g, *(rescale(g, x, "i8", s, (0, 3), how, multipliers=2**30) for s, how in each))


@case
def signs(g):
    x = g.feed("i8", np.arange(-128, 128))
    joined(
        g,
        rescale(g, x, "i8", 30, (-5, 100)),
        rescale(g, x, "i8", 31, (-56, -3), input_unsigned=True),
        rescale(g, x, "i8", 30, (7, -100), output_unsigned=True),
    )
    wide = g.input("i16", 256)
    joined(
        g,
        rescale(g, wide, "i16", 30),
        rescale(g, wide, "i16", 31, (-32768, 0), input_unsigned=True),
        rescale(g, wide, "i16", 30, (0, -32768), output_unsigned=True),
    )


@case
def unsigned_pixels(g):
    x = g.feed("ui8", np.arange(256))
    x = rescale(g, x, "i8", 30, (128, 0), multipliers=2**30, input_unsigned=True)
    g.output(rescale(g, x, "ui8", 30, (9, 200), output_unsigned=True))


@case
def wide_rescales(g):
    x = g.input("i48", 64, 4, low=-(2**46), high=2**46)
    small = g.input("i48", 64, 4, low=-(2**20), high=2**20)
    joined(
        g,
        rescale(g, x, "i32", [31, 32, 33, 62], bits=16),
        rescale(g, small, "i32", [5, 16, 31, 34], bits=16),
    )


@case
def tables(g):
    g.output(g.table(g.feed("i8", np.arange(-128, 128).reshape(2, 128)), g.weights("i8", 256)))
    g.output(
        g.table(g.input("i16", 9, 31), g.weights("i16", 513, low=-16384, high=16383), to="i32")
    )


@case
def integer_arithmetic(g):
    x, y = (
        g.input("i32", 5, 1, 7, low=-(2**30), high=2**30 - 1),
        g.input("i32", 1, 3, 7, low=-99999, high=99999),
    )
    binary = [
        "add",
        "sub",
        "intdiv",
        "maximum",
        "minimum",
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
    ]
    joined(
        g, *(g.op(op, x, y) for op in binary), *(g.mul(x, y, g.constant("i8", n)) for n in (17, 33))
    )
    zero = g.constant("i32", 0)
    joined(g, g.abs(x), g.bitwise_not(x), g.negate(x, zero, zero))
    edges = [0, -1, -(2**31), *(2**n for n in range(31)), *(2**n - 1 for n in range(32))]
    g.output(g.clz(g.feed("i32", edges)))
    joined(
        g, *(g.op(op, g.minimum(x, y), y, to="i1") for op in ("equal", "greater", "greater_equal"))
    )


def narrow_integers(g, type_, bits):
    x, y = g.input(type_, 6, 16), g.input(type_, 1, 16)
    counts = g.feed(type_, np.arange(16).reshape(1, 16) * 15 % bits)
    zeros = [g.constant(type_, zero if bits == 8 else 0) for zero in (-9, 30)]
    shifts = [g.arithmetic_right_shift(x, counts, round=rounds) for rounds in (False, True)]
    shifts += [g.logical_left_shift(x, counts), g.logical_right_shift(x, counts)]
    if bits == 32:
        return joined(g, *shifts)
    others = [g.bitwise_xor(x, y), g.bitwise_not(x), g.negate(x, *zeros)]
    others += [g.clamp(x, min_val=-128, max_val=99), g.select(g.input("i1", 6, 1), x, y, to=type_)]
    joined(g, *shifts, *others)
    return g.output(g.mul(x, y, g.constant("i8", 0), to="i32"))


@case
def bits(g):
    for count in (8, 16, 32):
        narrow_integers(g, f"i{count}", count)


@case
def logic(g):
    x, y = g.input("i1", 4, 9), g.input("i1", 1, 9)
    joined(g, g.logical_and(x, y), g.logical_or(x, y), g.logical_xor(x, y), g.logical_not(x))
    g.output(g.logical_xor(x, g.weights("i1", 4, 9)))
    mostly, rarely = g.input("i1", 9, 3, high=0.8), g.input("i1", 9, 3, high=0.2)
    joined(g, g.reduce_all(mostly, axis=1), g.reduce_any(rarely, axis=1))


@case
def casts(g):
    halves = np.concatenate([np.arange(-6, 6) / 2, [127.5, -128.5, 4e4, -4e4, 3e9, -3e9, 2**31]])
    sources = {name: g.input(name, 19) for name in ("i1", "i8", "i16", "i32")}
    sources |= {"f32": g.feed("f32", halves), "f16": g.feed("f16", halves.clip(-5e4, 5e4))}
    sources["bf16"] = g.feed("bf16", halves)
    allowed = {
        "i1": "i8 i16 i32",
        "i8": "i1 i16 i32 f32 f16 bf16",
        "i16": "i1 i8 i32 f32 f16",
        "i32": "i1 i8 i16 f32 f16 bf16",
        "f32": "i8 i16 i32 f16 bf16",
        "f16": "i8 i16 f32",
        "bf16": "i8 i16 f32",
    }
    for to, names in allowed.items():
        joined(g, *(g.cast(sources[name], to=to) for name in names.split()))


# Floats


@case
def float_functions(g):
    x, positive, zero = (
        g.input("f32", 3, 11),
        g.input("f32", 3, 11, low=0.2, high=3),
        g.constant("f32", 0),
    )
    joined(g, *(g.op(op, x) for op in ("erf", "sigmoid", "tanh", "abs", "ceil", "floor")))
    joined(
        g,
        g.cos(x),
        g.sin(x),
        g.exp(x),
        g.negate(x, zero, zero),
        g.clamp(x, min_val=-0.5, max_val=1.25),
    )
    joined(g, g.log(positive), g.reciprocal(positive), g.rsqrt(positive), g.pow(positive, x))
    y = g.input("f32", 1, 11)
    larger = g.select(g.greater(x, y, to="i1"), x, positive, to="f32")
    binary = [g.op(op, x, y) for op in ("add", "sub", "maximum", "minimum")]
    joined(g, *binary, g.mul(x, y, g.constant("i8", 0)), larger)
    joined(g, *(g.op(op, g.maximum(x, y), y, to="i1") for op in ("equal", "greater_equal")))


def narrow_floats(g, type_):
    x = conv(g, "conv2d", g.input(type_, 1, 4, 4, 3), (5, 3, 3, 3))
    x = g.add(g.clamp(x, min_val=-3.0, max_val=6.0), g.weights(type_, 1, 1, 1, 5))
    x = g.pad(g.sigmoid(x), [0, 0, 1, 1, 0, 2, 0, 0], g.constant(type_, 0.75))
    g.output(average(g, x, [2, 2], [2, 2], [0] * 4))


@case
def half_floats(g):
    narrow_floats(g, "f16")


@case
def brain_floats(g):
    narrow_floats(g, "bf16")


@case
def reductions(g):
    x = g.input("f32", 3, 5, 4)
    joined(g, *(g.op(f"reduce_{op}", x, axis=1) for op in ("max", "min", "sum", "product")))
    narrow = g.input("i8", 3, 40, 2, low=-128, high=-120)
    joined(g, g.reduce_max(narrow, axis=2), g.reduce_min(narrow, axis=2))
    g.output(g.reduce_sum(g.input("i32", 7, 3, low=-(2**27), high=2**27), axis=0))
    g.output(g.argmax(narrow, axis=1, to="i32"), g.argmax(x, axis=2, to="i32"))


@case
def nans(g):
    """Of either sign: alone, beside numbers and beside minus infinity."""
    nan, inf, ignore = np.nan, np.inf, {"nan_mode": "IGNORE"}
    rows = np.array([[nan, -nan], [1, -nan], [nan, -3], [nan, -inf], [2, 5], [-1, nan]])
    x, y = g.feed("f32", rows.reshape(1, 6, 2, 1)), g.feed("f32", rows[:, ::-1].reshape(1, 6, 2, 1))
    results = [g.op(op, x, y, **ignore) for op in ("maximum", "minimum")]
    results += [g.op(op, x, axis=2, **ignore) for op in ("reduce_max", "reduce_min")]
    results += [g.clamp(x, min_val=-2.0, max_val=3.0, **ignore)]
    results += [g.max_pool2d(x, kernel=[1, 2], stride=[1, 1], pad=[0] * 4, **ignore)]
    g.output(g.concat(*results, axis=2))
    joined(g, *(g.argmax(x, axis=2, to="i32", nan_mode=mode) for mode in ("IGNORE", "PROPAGATE")))


@case
def scalars(g):
    x = g.reshape(g.reduce_sum(g.input("i32", 5, low=-9, high=9), axis=0), [])
    g.output(g.add(x, g.input("i32", low=1, high=9)), g.argmax(g.input("i8", 7), axis=0, to="i32"))


# Images


@case
def pools(g):
    for type_, zeros in (("i8", (-17, 40)), ("i16", (0, 0)), ("f32", (0, 0))):
        x, window = (
            g.input(type_, 1, 7, 6, 3),
            {"kernel": [3, 4], "stride": [2, 1], "pad": [1, 1, 2, 3]},
        )
        joined(g, average(g, x, zeros=zeros, **window), g.max_pool2d(x, **window))
    x = g.input("i8", 2, 7, 7, 5)
    joined(g, average(g, x, [7, 7], [1, 1], [0] * 4, (3, -3)))


@case
def resizes(g):
    x = g.input("i8", 1, 6, 6, 3)
    g.output(*(g.resize(x, *how, mode="NEAREST_NEIGHBOR") for how in (TWICE, UNEVEN)))
    g.output(g.resize(x, *UNEVEN, mode="BILINEAR", to="i32"))
    fine = [2048, 1024, 2046, 682], [-512, 0], [512, 0]
    g.output(g.resize(g.input("i16", 1, 3, 4, 2), *fine, mode="BILINEAR", to="i48"))
    x = g.input("f32", 1, 6, 6, 2)
    joined(g, *(g.resize(x, *UNEVEN, mode=mode) for mode in ("NEAREST_NEIGHBOR", "BILINEAR")))


@case
def movement(g):
    for type_, filler in (
        ("i1", True),
        ("i8", -77),
        ("i16", 300),
        ("i32", 2**30 + 1),
        ("f32", 1.5),
    ):
        x = g.pad(g.input(type_, 2, 3, 4), [1, 0, 0, 2, 3, 1], g.constant(type_, filler))
        x = g.reverse(g.transpose(x, perms=[2, 0, 1]), axis=1)
        x = g.tile(g.slice(x, [1, 0, 1], [6, 3, 4]), [1, 2, 3])
        g.output(g.reshape(g.concat(x, g.input(type_, 6, 1, 12), axis=1), [2, 3, 7, 2, 3, 2]))


@case
def indexing(g):
    for type_ in ("i8", "f32"):
        values, updates = g.input(type_, 2, 7, 3), g.input(type_, 2, 4, 3)
        indices = g.feed("i32", [g.random.permutation(7)[:4] for _ in range(2)])
        gathered = g.gather(values, g.input("i32", 2, 7, low=0, high=6))
        joined(g, gathered, g.scatter(values, indices, updates))


@case
def uniform_constants(g):
    """The converter writes these as one element, or as none."""
    x = g.input("i32", 3, 4, low=-99, high=99)
    rows = g.constant("i32", np.tile([1, 2, 3, 4], (3, 1)))
    x = g.bitwise_xor(g.add(x, g.constant("i32", np.full((3, 4), -7))), rows)
    g.output(g.maximum(x, g.constant("i32", np.zeros((3, 4)))), g.inputs[0])


# Networks


@case
def open_sizes(g):
    """A small U-Net that declares only its channels."""
    g.free = True
    skip = layer(g, g.input("i8", 1, 6, 8, 3), 16)
    x = layer(g, skip, 16, "depthwise_conv2d", stride=[2, 2], pad=[1, 0, 1, 0])
    twins = [g.resize(x, *TWICE, mode="NEAREST_NEIGHBOR") for _ in range(2)]
    g.output(g.table(layer(g, g.concat(twins[0], skip, axis=3), 4), g.weights("i8", 256)))
    g.output(layer(g, twins[1], 4))
