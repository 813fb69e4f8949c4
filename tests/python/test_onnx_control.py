"""Functions, control flow, sequences and shapes that depend on data, against ONNX Runtime."""

import numpy as np
import pytest

from binding import Session, Status
from onnx_text import assert_same, check, failure, floats, load, parse

on_both = pytest.mark.parametrize("device", ["cpu", "vulkan"])
LOCAL = '<domain: "local", opset_import: ["": 21, "local": 1]>'

# Too many elements to pass for arithmetic on shapes.
LARGE = [{"x": floats(20, 10, seed=seed) + shift} for seed, shift in enumerate([1, -1, 0.5])]


def refusal(status, text, feeds, device="cpu", **options):
    return failure(status, Session(load(text), device, **options).run, feeds)


# Functions ----------------------------------------------------------------------------------------


@on_both
def test_functions_pass_attributes_on_and_have_defaults(device):
    text = f"""g (float[N,3] x) => (float[N,3] y, float[N,3] z, float[N,3] w) {{
        y = local.Outer<gain = 0.5>(x)
        z = local.Outer(y)
        w = local.Leak(x)
    }}
    {LOCAL} Outer <gain: float = 3.0> (x) => (y) {{
        k = Constant<value_float: float = @gain>()
        t = local.Leak<slope: float = @gain>(x)
        y = Mul(t, k)
    }}
    {LOCAL} Leak <slope> (x) => (y) {{ y = LeakyRelu<alpha: float = @slope>(x) }}"""
    check(text, {"x": floats(2, 3)}, {"x": floats(5, 3)}, device=device)


def test_a_function_may_be_called_without_an_optional_input():
    text = f"""g (float[4] x, float top) => (float[4] y, float[4] z) {{
        y = local.Cap(x)  z = local.Cap(x, top)
    }}
    {LOCAL} Cap (x, top) => (y) {{ y = Clip(x, , top) }}"""
    check(text, {"x": floats(4), "top": np.float32(0)})


def test_overloads_are_told_apart():
    model = parse(f"""g (float[4] x) => (float[4] y, float[4] z) {{
        y = local.F(x)  z = local.F(x)
    }}
    {LOCAL} F (x) => (y) {{ y = Neg(x) }}
    {LOCAL} F (x) => (y) {{ y = Abs(x) }}""")
    model.functions[1].overload = model.graph.node[1].overload = "second"
    check(model, {"x": floats(4)})


def test_a_failure_in_a_function_names_the_call():
    text = f"""g (float[2] x, float[3] z) => (float[2] y) {{ y = local.F(x, z) }}
    {LOCAL} F (a, b) => (c) {{ c = Add(a, b) }}"""
    message = refusal(Status.BAD_INPUT, text, {"x": floats(2), "z": floats(3)})
    assert message.startswith("node 'y' (local.F): node 'c' (Add): ")


def test_calls_are_bounded():
    main, x = "g (float x) => (float y) { y = local.F0(x) }", {"x": floats()}
    endless = f"{LOCAL} F0 (x) => (y) {{ y = local.F0(x) }}"
    assert "nested more than" in refusal(Status.UNSUPPORTED, main + endless, x)
    doubling = "".join(
        f"{LOCAL} F{i} (x) => (y) {{ t = local.F{i + 1}(x)  y = local.F{i + 1}(t) }}"
        for i in range(40)
    )
    last = f"{LOCAL} F40 (x) => (y) {{ y = Identity(x) }}"
    assert "gives more than" in refusal(Status.UNSUPPORTED, main + doubling + last, x)


# If -----------------------------------------------------------------------------------------------

BRANCHES = """<then_branch = t () => (float[] r) { r = Tanh(x) },
    else_branch = e () => (float[] r) <float k = {2}> { n = Transpose(x)  r = Mul(n, k) }>"""


@on_both
def test_a_flag_picks_a_branch_without_fallback(device):
    text = f"""g (float[N,10] x, int64 rate) => (float[] y) <int64 usual = {{16000}}> {{
        c = Equal(rate, usual)
        y = If(c) {BRANCHES}
    }}"""
    runs = [LARGE[0] | {"rate": rate} for rate in (16000, 8000)]
    session = check(text, *runs, device=device, no_fallback=True)
    message = failure(Status.BAD_INPUT, session.prepare, runs[0])
    assert "depend on the values of 'rate'" in message


@on_both
def test_a_computed_condition_ends_a_stage(device):
    text = f"""g (float[N,10] x) => (float[] y, float[N,10] early) <float zero = {{0}}> {{
        early = Sigmoid(x)
        s = ReduceSum<keepdims = 0>(x)
        c = Greater(s, zero)
        y = If(c) {BRANCHES}
    }}"""
    check(text, *LARGE, device=device, no_fallback=True)


def test_a_shape_picks_a_branch_before_there_is_data():
    text = f"""g (float[N,10] x) => (float[] y) <int64 few = {{30}}> {{
        size = Size(x)  c = Less(size, few)
        y = If(c) {BRANCHES}
    }}"""
    check(text, LARGE[0], {"x": floats(2, 10)}).prepare({"x": floats(7, 10)})


@on_both
def test_a_branch_within_a_branch_depends_on_data(device):
    text = f"""g (float[N,10] v, bool go) => (float[] y) <float zero = {{0}}> {{
        y = If(go) <then_branch = a () => (float[] p) {{
                s = ReduceSum<keepdims = 0>(x)
                c = Greater(s, zero)
                p = If(c) {BRANCHES}
            }}, else_branch = b () => (float[] p) {{ p = Identity(x) }}>
        x = Neg(v)
    }}"""
    runs = [{"v": run["x"], "go": go} for run, go in zip(LARGE, [True, True, False], strict=True)]
    check(text, *runs, device=device)


# Loop and Scan ------------------------------------------------------------------------------------

COUNTED = """g (float[N,10] x, int64 trips) => (float[N,10] y, float[] all) {
    y, all = Loop(trips, , x) <body = b (int64 i, bool c, float[N,10] s)
            => (bool d, float[N,10] t, float[2,10] part) {
        d = Identity(c)
        f = Cast<to = 1>(i)
        m = Mul(x, f)
        t = Add(s, m)
        part = Tanh(t)
    }>
}"""


@on_both
def test_a_counted_loop(device):
    runs = [{"x": floats(2, 10), "trips": trips} for trips in (3, 1, 0)]
    check(COUNTED, *runs, device=device, no_fallback=True)


def test_a_loop_too_long_to_unroll():
    message = refusal(Status.UNSUPPORTED, COUNTED, {"x": floats(2, 10), "trips": 10**9})
    assert "(Loop): unrolling the model gives more than" in message


WHILE = """g (float[N,10] x) => (float[N,10] y, float[] sums) <bool go = {1}, float most = {5000}> {
    a = Abs(x)
    z, sums = Loop(, go, a) <body = b (int64 i, bool c, float[N,10] s)
            => (bool d, float[N,10] t, float sum) {
        t = Add(s, s)
        sum = ReduceSum<keepdims = 0>(t)
        d = Less(sum, most)
    }>
    y = Sub(z, x)
}"""


@on_both
def test_a_loop_whose_condition_depends_on_data(device):
    check(WHILE, *LARGE, {"x": floats(20, 10) * 9}, {"x": floats(1, 10)}, device=device)


def test_such_a_loop_is_a_fallback():
    assert "z (Loop)" in refusal(Status.UNSUPPORTED, WHILE, LARGE[0], "vulkan", no_fallback=True)


@on_both
def test_a_scan_along_other_axes_and_backwards(device):
    text = """g (float[2] s, float[2,T] x, float[T,2] z)
            => (float[2] y, float[2,T] a, float[T,2] b) {
        y, a, b = Scan(s, x, z) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
            scan_input_directions = [0, 1], scan_output_axes = [1, 0],
            scan_output_directions = [1, 0],
            body = f (float[2] p, float[2] u, float[2] v) => (float[2] q, float[2] m, float[2] n) {
                m = Mul(p, u)  q = Add(m, v)  n = Neg(q)
            }>
    }"""
    runs = [{"s": floats(2), "x": floats(2, n, seed=1), "z": floats(n, 2, seed=2)} for n in (4, 1)]
    check(text, *runs, device=device)
    assert "lengths 4 and 1" in refusal(Status.BAD_INPUT, text, runs[0] | {"z": floats(1, 2)})


# Sequences and optionals --------------------------------------------------------------------------


@on_both
def test_sequences(device):
    text = """g (float[N,10] x) => (float[] a, float[] b, float[] c, int64 n, float[] d)
        <int64 zero = {0}, int64 back = {-2}, int64 four = {4}, int64[2] sizes = {3, 7}> {
        fours = SplitToSequence<axis = 1>(x, four)
        m = Neg(x)
        longer = SequenceInsert(fours, m)
        other = SequenceInsert(fours, x)
        front = SequenceInsert(longer, m, back)
        shorter = SequenceErase(front, zero)
        a = ConcatFromSequence<axis = -1>(shorter)
        popped = SequenceErase(longer)
        n = SequenceLength(popped)
        b = ConcatFromSequence<axis = 1>(other)
        rows = SplitToSequence<keepdims = 0>(x)
        c = ConcatFromSequence<axis = 1, new_axis = 1>(rows)
        two = SplitToSequence<axis = 1>(x, sizes)
        d = SequenceAt(two, back)
    }"""
    check(text, {"x": floats(3, 10)}, device=device)


def test_a_loop_gathers_a_sequence():
    text = """g (float[3] x, int64 trips) => (float[] y) {
        none = SequenceEmpty()
        all = Loop(trips, , none) <body = b (int64 i, bool c, seq(float[3]) s)
                => (bool d, seq(float[3]) t) {
            d = Identity(c)  f = Cast<to = 1>(i)  m = Mul(x, f)
            t = SequenceInsert(s, m)
        }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(all)
    }"""
    check(text, {"x": floats(3), "trips": 9})


def test_misuse_of_sequences():
    def message(status, nodes, **options):
        text = f"g (float[2] x, int64 i) => (float[2] y) {{ s = SequenceConstruct(x, x) {nodes} }}"
        return refusal(status, text, {"x": floats(2), "i": 2}, **options)

    assert "2 tensors has no position 2" in message(Status.BAD_INPUT, "y = SequenceAt(s, i)")
    assert "is a sequence, not a tensor" in message(Status.BAD_MODEL, "y = Neg(s)")
    assert "is a tensor, not a sequence" in message(Status.BAD_MODEL, "y = SequenceAt(x, i)")
    assert "'s' cannot be an output" in message(Status.BAD_INPUT, "y = Neg(x)", outputs=["s"])


def test_optionals():
    text = """g (float[2] x) => (float[2] y, bool some, bool none) {
        full = Optional(x)  empty = Optional<type = float[2]>()
        y = OptionalGetElement(full)
        some = OptionalHasElement(full)  none = OptionalHasElement(empty)
    }"""
    check(text, {"x": floats(2)})


# Shapes that depend on data -----------------------------------------------------------------------


@on_both
def test_a_shape_from_a_feed_is_no_fallback(device):
    text = """g (float[N,10] x, int64[1] rows) => (float[] y) <int64[1] rest = {-1}> {
        shape = Concat<axis = 0>(rows, rest)  t = Tanh(x)  y = Reshape(t, shape)
    }"""
    runs = [LARGE[0] | {"rows": [rows]} for rows in (4, 25)]
    check(text, *runs, device=device, no_fallback=True)


CHAINED = """g (float[N,10] x) => (float[] y, int64[] where, float16[N,10] half, int64[2] size)
    <float zero = {0}, float one = {1}> {
    t = Tanh(x)
    half = Cast<to = 10>(x)
    size = Shape(t)
    pair = SequenceConstruct(t, x)
    positive = Greater(t, zero)
    where = NonZero(positive)
    rows = Transpose(where)
    picked = GatherND(x, rows)
    large = Greater(picked, one)
    kept = Compress(picked, large)
    count = Size(kept)
    which = Min(count, first)
    first = Constant<value_int = 0>()
    again = SequenceAt(pair, which)
    mean = ReduceMean<keepdims = 0>(again)
    y = Add(kept, mean)
}"""


@on_both
def test_stages_follow_each_other(device):
    check(CHAINED, *LARGE, {"x": -np.ones((9, 10), "f4")}, device=device)


def test_a_selection_is_a_fallback():
    message = refusal(Status.UNSUPPORTED, CHAINED, LARGE[0], "vulkan", no_fallback=True)
    assert "where (NonZero)" in message


def test_a_selection_that_no_output_needs_is_no_fallback():
    session = Session(load(CHAINED), "vulkan", outputs=["t"], no_fallback=True)
    assert_same(session.run(LARGE[0]), [np.tanh(LARGE[0]["x"])])


@on_both
@pytest.mark.parametrize("centered", [0, 1])
def test_suppression_of_computed_boxes(device, centered):
    text = f"""g (float[2,N,4] raw, float[2,3,N] logits) => (int64[K,3] y)
        <int64[1] most = {{12}}, float[1] overlap = {{0.3}}, float[1] least = {{0.4}}> {{
        boxes = Abs(raw)  scores = Sigmoid(logits)
        y = NonMaxSuppression<center_point_box = {centered}>(boxes, scores, most, overlap, least)
    }}"""
    runs = [{"raw": floats(2, n, 4, seed=n), "logits": floats(2, 3, n)} for n in (50, 20)]
    check(text, *runs, device=device)


@pytest.mark.parametrize("attributes", ["sorted = 0", "sorted = 1", "axis = 1, sorted = 0"])
def test_unique(attributes):
    text = f"""g (int64[2,N] x) => (int64[] y, int64[] first, int64[] inverse, int64[] counts) {{
        y, first, inverse, counts = Unique<{attributes}>(x)
    }}"""
    check(text, {"x": np.random.default_rng(0).integers(-2, 2, (2, 40))})
