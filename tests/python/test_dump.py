"""pum_session_dump(): every value under its name, in each format."""

import json

import numpy as np
import onnx
import pytest

import executorch_fixtures
import vgf_fixtures
from binding import ALL_VALUES, Model, Session, Status, call
from cli_models import classifier, classify, noise, saved
from onnx_text import assert_same, failure, load, parse, reference

DEVICES = pytest.mark.parametrize("device", ["cpu", "vulkan"])
MASK = "no-matrices"


def dumped(session):
    values = session.dump()
    assert list(values) == list(session.model.values(ALL_VALUES))
    return values


@DEVICES
@pytest.mark.usefixtures("in_tmp_path")
def test_ncnn(tmp_path, device):
    session, expected = Session(Model(tmp_path / classifier()), device), classify(noise(3, 6, 7))
    session.bind({"data": expected["data"]})
    assert_same(dumped(session).values(), expected.values())


@DEVICES
def test_onnx_with_wide_types_and_shapes_that_depend_on_data(device):
    model = parse("""g (float[5] x, int64[5] k) => (float[n] y) {
        sum = Add(k, k)  wide = Cast<to = 11>(x)  kept = Less(sum, k)
        few = Compress(x, kept)  y = Exp(few) }""")
    feeds = {"x": noise(5), "k": np.array([1, -2, 3, -4, -5])}
    session = Session(load(model), device)
    session.bind(feeds)
    names = [node.output[0] for node in model.graph.node]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    values = dumped(session)
    assert_same(values.values(), [*feeds.values(), *reference(model, feeds)])


@DEVICES
@pytest.mark.parametrize("kind", ["portable", "vulkan", "xnnpack"])
def test_executorch_shows_the_next_run_and_leaves_the_state(device, kind):
    case = executorch_fixtures.fixture("container/state")
    session = Session(case.model(kind), device)
    for run in range(2):
        session.bind(case.feeds(session.model, run))
        values = dumped(session)
        assert_same([values["output_0"], values["output_1"]], case.outputs(run))
        assert_same(session.run({}), case.outputs(run))


def test_vgf_is_the_same_on_every_device():
    case, dumps = vgf_fixtures.fixture("rescales"), []
    for device in ("cpu", "vulkan"):
        session = Session(Model(case.model), device, mask=MASK)
        case.run(session)
        dumps.append(list(dumped(session).values()))
    assert len(dumps[0]) > len(case.feeds) + len(case.outputs)
    for left, right in zip(*dumps, strict=True):
        np.testing.assert_array_equal(left, right, strict=True)
    assert_same(dumps[0][-len(case.outputs) :], case.outputs)


def test_values_that_the_inputs_do_not_give_and_stopping():
    session = Session(load("g (float[3] x) => (float[3] c) { a = Neg(x) b = Abs(a) c = Neg(b) }"))
    session.bind({"b": noise(3)})
    values = dumped(session)
    assert "x" in values["x"]
    assert "x" in values["a"]
    assert_same([values["b"], values["c"]], [noise(3), -noise(3)])
    assert list(session.dump(most=2)) == ["x", "a"]
    session.bind({"x": noise(3)}, with_data=False)
    assert "no data" in failure(Status.BAD_INPUT, session.dump)
    assert "`visit` is NULL" in failure(
        Status.BAD_ARGUMENT, call, "session_dump", session.handle, None, None
    )


def test_a_value_that_is_no_tensor_does_not_end_it():
    text = """g (float[3] x) => (float[6] y) {
        both = SequenceConstruct(x, x)
        joined = ConcatFromSequence<axis = 0>(both)  y = Neg(joined) }"""
    session = Session(load(text))
    session.bind({"x": noise(3)})
    values = dumped(session)
    assert "sequence" in values["both"]
    assert_same([values["joined"]], [np.tile(noise(3), 2)])


@pytest.mark.slow
def test_values_beyond_one_batch():
    nodes = "".join(f"v{n + 1} = Neg(v{n}) " for n in range(6))
    session = Session(load(f"g (float[n] v0) => (float[n] v6) {{ {nodes} }}"))
    session.bind({"v0": np.ones(20_000_000, "f4")})
    assert [value[-1] for value in dumped(session).values()] == [1, -1, 1, -1, 1, -1, 1]


@pytest.mark.usefixtures("in_tmp_path")
def test_through_a_plugin_and_from_a_compiled_file(pumice):
    plugin = ["--device", pumice.program.parent / "examples/example.so"]
    expected = classify(noise(3, 6, 7))
    pumice("compile", classifier(), "--shape", "3x6x7", *plugin, "-o", "net.pum")
    plan = json.loads(pumice("inspect", "net.pum", "--plan", "--json", *plugin).stdout)["plan"]
    assert "plugin" in [step["kind"] for step in plan["steps"]]
    pumice("run", "net.pum", "-i", saved("x.npy", expected["data"]), "--dump", "all", *plugin)
    assert_same(
        [np.load(f"all/{i}_{name}.npy") for i, name in enumerate(expected)], expected.values()
    )
