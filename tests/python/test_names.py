"""Whatever bytes a model's names hold, they stay text wherever they are written."""

import json
import re
import unicodedata
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import executorch_fixtures
import vgf_fixtures
from binding import INPUTS, Failure, Model, Session
from cli_models import files_under, identity, noise, refusal, saved, write_model
from onnx_text import parse

pytestmark = pytest.mark.usefixtures("in_tmp_path")
CPU = ("--device", "cpu")

# Seven bytes each, so that they can take the place of a name in a FlatBuffer.
SHORT = {
    "quotes and controls": b'"\n\x1b\xc2\x9b\x7f\\',
    "direction and comment": "\u202e*/%n".encode(),
    "path and stray byte": b"../../\xff",
}
EVERYTHING = b"".join(SHORT.values()) + "\r\u2028\u200f\u2066é😀".encode()


def ncnn_file(name):
    name = b"".join(name.split()).decode(errors="surrogateescape")
    layers = [f"Input {name}0 0 1 {name}1", f"Sigmoid {name}2 1 1 {name}1 {name}3"]
    return write_model(layers), [noise(3)]


def onnx_file(name):
    model = parse("g (float[n] x) => (float[n] y) { t = Exp(x) y = Softmax(t) }")
    stand_in = "@" * len(name)
    graph = model.graph
    for value in [*graph.input, *graph.output]:
        value.name = stand_in + value.name
        value.type.tensor_type.shape.dim[0].dim_param = stand_in
    for node in graph.node:
        node.name = stand_in + node.op_type
        node.input[0], node.output[0] = stand_in + node.input[0], stand_in + node.output[0]
    graph.name = model.producer_name = stand_in
    onnx.helper.set_model_props(model, {stand_in: stand_in})
    Path("net").write_bytes(model.SerializeToString().replace(stand_in.encode(), name))
    return "net", [noise(3)]


def executorch_file(name):
    case = executorch_fixtures.fixture("container/external_weights")
    Path("net.pte").write_bytes(case.program("portable").replace(b"forward", name))
    Path("net.ptd").write_bytes(case.files["portable.ptd"])
    return "net.pte", case.inputs()


def vgf_file(name):
    case = vgf_fixtures.fixture("signs")
    Path("net").write_bytes(re.sub(b"input_0|output_|graph_p|graph_s", lambda _: name, case.model))
    types = [dtype for dtype, _ in Model(case.model).values(INPUTS).values()]
    return "net", list(map(vgf_fixtures.signed, case.feeds, types))


def assert_is_text(text):
    controls = {c for c in set(text) if unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp")}
    assert controls <= {"\n", "\t"}, text
    assert not re.search(r'"\n *(\\x1b|\\u001b)', text), "a name has started a line"


def reports(pumice, model, arrays):
    """What each command prints. The fixture has checked that it is UTF-8."""
    flags = [word for i, x in enumerate(arrays) for word in ("-i", saved(f"in{i}.npy", x))]
    shapes = [word for x in arrays for word in ("--shape", "x".join(map(str, x.shape)))]
    commands = [
        ["run", *flags, "-o", "out/run", "--dump", "out/dump"],
        ["verify", *flags],
        ["inspect"],
        ["compile", *shapes, "-o", "out/compiled"],
        ["inspect", *shapes, "--plan"],
        ["inspect", *shapes, "--plan", "--json"],
        ["bench", *flags, "--runs", 1, "--profile", "--trace", "out/trace"],
        ["bench", *flags, "--runs", 1, "--profile", "--json"],
    ]
    for command, *words in commands:
        result = pumice(command, model, *words, *CPU)
        if "--json" in words:
            json.loads(result.stdout)
        yield result.stdout + result.stderr
    yield pumice("inspect", "out/compiled", *CPU).stdout
    yield pumice.fails("run", model, "-i", f"absent={flags[1]}", *CPU)
    yield pumice.fails("run", model, "--method", "absent", *CPU)


@pytest.mark.parametrize(
    ("write", "name"),
    [
        pytest.param(ncnn_file, EVERYTHING, id="ncnn"),
        pytest.param(onnx_file, EVERYTHING, id="onnx"),
        pytest.param(onnx_file, EVERYTHING * 2000, id="onnx, long"),
        *(
            pytest.param(write, name, id=f"{kind}, {case}", marks=[pytest.mark.slow] if i else [])
            for kind, write in {"pte": executorch_file, "vgf": vgf_file}.items()
            for i, (case, name) in enumerate(SHORT.items())
        ),
    ],
)
def test_every_command(pumice, write, name):
    model, arrays = write(name)
    before = files_under()
    printed = "".join(reports(pumice, model, arrays))
    assert re.search(r"\\x(1b|e2|ff)", printed), "the name is shown nowhere"
    assert_is_text(printed)

    trace = Path("out/trace").read_text(encoding="utf-8")
    json.loads(trace)
    assert_is_text(trace)
    for path in set(files_under()) - set(before):
        assert re.fullmatch(
            r"in\d.npy|out(/trace|/compiled|/(run|dump)(/\d+_[\w.-]*\.npy)?)?", path, re.ASCII
        )


def test_json_gives_the_name_back(pumice):
    model, _ = onnx_file(EVERYTHING)
    (value,) = json.loads(pumice("inspect", model, "--json", *CPU).stdout)["inputs"]
    assert value["name"] == EVERYTHING.decode(errors="replace") + "x"


def test_names_that_differ_after_a_zero_byte_stay_apart():
    model = parse("g (float[3] aZb, float[3] aZc) => (float[3] y) { y = Sub(aZb, aZc) }")
    session = Session(Model(model.SerializeToString().replace(b"aZ", b"a\0")))
    b, c = noise(2, 3)
    assert_array_equal(session.run({r"a\x00b": b, r"a\x00c": c})[0], b - c)


def test_no_name_reaches_a_shader(pumice):
    def kernel(name):
        flags = ["inspect", onnx_file(name)[0], "--shape", 3, "--device", "vulkan", "--json"]
        steps = json.loads(pumice(*flags, "--plan").stdout)["plan"]["steps"]
        step = [step["kind"] for step in steps].index("dispatch")
        return json.loads(pumice(*flags, "--kernel", step).stdout)["kernel"]

    assert kernel(EVERYTHING) == kernel(b"plain")


@pytest.mark.parametrize("repeats", [1, 100])
def test_the_library_escapes_its_own_messages(repeats):
    name = EVERYTHING * repeats
    model = parse("g (float[3] x) => (float[3] y) { y = Exp(x) }")
    model.graph.node[0].input[0] = "@" * len(name)
    with pytest.raises(Failure) as caught:
        Model(model.SerializeToString().replace(b"@" * len(name), name))
    message = caught.value.message
    assert r'"\x0a\x1b\xc2\x9b\x7f\\xe2\x80\xae*/%n../../\xff' in message
    assert "é😀" in message
    assert message.isprintable()
    assert "\ufffd" not in message


def test_a_file_name_cannot_forge_a_line(pumice):
    np.save("x.npy", noise(3))
    Path("a\npumice: b").write_bytes(b"\x89PNG\r\n\x1a\n")
    (line,) = refusal(pumice, identity(), "-i", "a\npumice: b").splitlines()
    assert r"a\x0apumice: b is damaged" in line
    first, second = refusal(pumice, identity(), "-i", "a\nb=x.npy").splitlines()
    assert r"no value 'a\x0ab'" in first
    assert second == "  its inputs are: 'x'"
