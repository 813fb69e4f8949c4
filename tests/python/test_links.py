"""pum_session_link(): outputs that feed the next run, against ONNX Runtime run by run."""

import numpy as np
import pytest

from binding import FP16, FP32, Session, Status
from onnx_text import assert_same, failure, load, parse, reference

A, B = np.float32([2.5, 3.5, 9]), np.float32([1, 2, 4])

# Each has the first feeds, the links, and last among its outputs one that is not linked.
MODELS = {
    "swapped": (
        """g (float[3] a, float[3] b) => (float[3] c, float[3] d, float[3] y) {
            c = Identity(a)  d = Identity(b)  y = Sub(a, b) }""",
        {"a": A, "b": B},
        {"c": "b", "d": "a"},
    ),
    "wide": (
        "g (int64[2] a) => (int64[2] b, int64[2] y) { b = Add(a, a)  y = Neg(a) }",
        {"a": np.int64([1, 2])},
        {"b": "a"},
    ),
    "a counter that decides a shape": (
        """g (int64[1] n, int64[1] one, float[9] x) => (int64[1] m, float[k] y) {
            m = Add(n, one)  y = Slice(x, one, n) }""",
        {"n": np.int64([3]), "one": np.int64([1]), "x": np.arange(9, dtype="f4")},
        {"m": "n"},
    ),
    "a counter that decides a shape only later": (
        """g (int64[1] n, int64[1] one, float[9] x, float[p] past) =>
                (int64[1] m, float[q] present, float[k] y) <int64 two = {2}, int64[1] end = {2}> {
            m = Add(n, one)  first = Slice(x, one, end)  present = Concat<axis = 0>(past, first)
            length = Size(past)  late = Greater(length, two)
            y = If(late) <then_branch = t () => (float[k] cut) { cut = Slice(x, one, n) },
                          else_branch = e () => (float[k] all) { all = Neg(x) }> }""",
        {
            "n": np.int64([3]),
            "one": np.int64([1]),
            "x": np.arange(9, dtype="f4"),
            "past": np.float32([7, 8]),
        },
        {"m": "n", "present": "past"},
    ),
    "a list that starts empty and gives a range its end": (
        """g (float[p] past, float[1] x) => (float[q] present, float[k] y)
                <float zero = {0}, float one = {1}> {
            present = Concat<axis = 0>(past, x)  sum = ReduceSum<keepdims = 0>(past)
            y = Range(zero, sum, one) }""",
        {"past": np.float32([]), "x": np.float32([2.5])},
        {"present": "past"},
    ),
    "data that is selected from": (
        """g (float[3] a, float[3] b) => (float[3] c, float[k] y) {
            c = Sub(a, b)  kept = Greater(a, b)  y = Compress(a, kept) }""",
        {"a": A, "b": B},
        {"c": "a"},
    ),
}


def linked(name, device, precision=FP32):
    text, feeds, links = MODELS[name]
    session = Session(load(text), device, precision=precision)
    for output, input_name in links.items():
        session.link(output, input_name)
    session.bind(feeds)
    return session


@pytest.mark.parametrize(
    ("device", "precision"), [("cpu", FP32), ("vulkan", FP32), ("vulkan", FP16)]
)
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("dumps", [False, True])
def test_runs_and_dumps_follow_the_links(name, device, precision, dumps):
    """A dump brings the links to the host, which spares the next run from fetching them."""
    text, feeds, links = MODELS[name]
    model, session = parse(text), linked(name, device, precision)
    for run in range(5):
        names = (output.name for output in model.graph.output)
        wanted = feeds | dict(zip(names, reference(model, feeds), strict=True))
        if dumps and run == 1:
            values = session.dump()
            assert_same([values[key] for key in wanted], wanted.values())
        *kept, y = session.run({})
        assert all(value is None for value in kept)
        assert_same([y], [wanted["y"]])
        feeds = feeds | {input_name: wanted[output] for output, input_name in links.items()}


def test_a_dump_in_narrow_batches_carries_every_link():
    """The sequence is no tensor, so the batches are halved down to one value."""
    text = """g (float[3] a, float[3] b) => (float[3] c, float[3] d) {
        both = SequenceConstruct(a, b)  c = Add(a, b)  d = Sub(a, b) }"""
    session = Session(load(text), "vulkan")
    session.link("c", "a")
    session.link("d", "b")
    session.run({"a": A, "b": B})
    values = session.dump()
    assert "sequence" in values["both"]
    assert_same([values[key] for key in "abcd"], [A + B, A - B, 2 * A, 2 * B])


def test_an_input_takes_one_output():
    session = linked("wide", "cpu")
    assert 'linked to "b" already' in failure(Status.BAD_ARGUMENT, session.link, "y", "a")
