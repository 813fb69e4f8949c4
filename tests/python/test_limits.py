"""What a model may ask for, in every format, and the switch for shaders."""

import numpy as np
import pytest

import hostile
import vgf_fixtures
from binding import Model, Session, Status
from builds import ROOT
from executorch_fixtures import fixture
from onnx_text import failure
from vgf_shaders import BUFFER, F32, Segment, encode, given, result, spirv


@pytest.mark.parametrize("name", hostile.FILES)
def test_a_hostile_file_is_refused_in_the_name_of_its_limit(pumice, tmp_path, name):
    word, make = hostile.FILES[name]
    (tmp_path / "model").write_bytes(make())
    assert f"--limits {word}=N" in pumice.fails("bench", tmp_path / "model", "--device", "cpu")


def test_a_limit_can_be_raised(pumice, tmp_path):
    counting = hostile.model(hostile.loop("t = Add(s, x)"), "int64 n = {20000}")
    (tmp_path / "m.onnx").write_bytes(counting)
    np.save(tmp_path / "x.npy", np.ones(1, "f4"))
    command = ["run", tmp_path / "m.onnx", "-i", tmp_path / "x.npy", "-o", tmp_path, "--device=cpu"]
    assert "(Loop): it runs more than 16384 times" in pumice.fails(*command)
    pumice(*command, "--limits", "trips=20000,steps=1M")
    assert np.load(tmp_path / "0_y.npy") == 20001


def run_onnx(**options):
    text = hostile.model("z = Neg(w)  y = Add(x, z)", "float[3] w = {1, 2, 3}")
    Session(Model(text, **options)).run({"x": np.ones(1, "f4")})


def run_ncnn(**options):
    layers = ["MemoryData w 0 1 w 0=3", "AbsVal z 1 1 w z", "BinaryOp y 2 1 x z y"]
    model = Model(hostile.ncnn(*layers), random_weights=True, **options)
    Session(model).run({"x": np.ones((1, 1, 1), "f4")})


def run_program(name, kind, **options):
    case = fixture(name)
    model = Model(case.program(kind), **options)
    Session(model).run(case.feeds(model))


def run_vgf(**options):
    case = vgf_fixtures.fixture("rescales")
    case.run(Session(Model(case.model, **options)))


RUNS = {
    "onnx": run_onnx,
    "ncnn": run_ncnn,
    "vgf": run_vgf,
    **{
        kind: lambda kind=kind, **options: run_program("networks/residual_block", kind, **options)
        for kind in ("portable", "vulkan", "xnnpack")
    },
}


@pytest.mark.parametrize("word", ["nodes", "steps", "tensor", "constants", "work"])
@pytest.mark.parametrize("form", RUNS)
def test_every_format_heeds_a_limit(form, word):
    RUNS[form](limits=f"{word}=1M".encode())
    message = failure(Status.UNSUPPORTED, RUNS[form], limits=f"{word}=1".encode())
    assert "more than 1 " in message and f"--limits {word}=N" in message


def test_the_loops_of_a_program_count_their_trips():
    arguments = run_program, "container/loops", "portable"
    assert "--limits trips=N" in failure(Status.UNSUPPORTED, *arguments, limits=b"trips=1")


def test_the_default_for_tensors_grows_with_the_inputs():
    text = hostile.model("z = Expand(x, s)  y = Shape(z)", "int64[2] s = {1000, 1}", x="float[N]")
    (shape,) = Session(Model(text)).run({"x": np.ones(10**6, "f4")})
    assert list(shape) == [1000, 10**6]


def test_a_huge_suggested_shape_is_dropped(pumice, tmp_path):
    layers = "7767517\n2 2\nInput x 0 1 x 0=20000 1=20000 2=3\nReLU y 1 1 x y\n"
    (tmp_path / "m.param").write_text(layers)
    command = ["bench", tmp_path / "m.param", "--device", "cpu", "--runs", 1]
    assert "--shape" in pumice.fails(*command)
    pumice(*command, "--shape", "3x4x4")


def test_made_up_weights_are_limited():
    layer = "InnerProduct y 1 1 x y 0=40000 2=1600000000"
    message = failure(Status.UNSUPPORTED, Model, hostile.ncnn(layer), random_weights=True)
    assert "made-up weights" in message and "--limits tensor=N" in message


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("size=1", 'no limit "size=1"; use nodes=N, steps=N'),
        ("nodes", 'no limit "nodes"'),
        ("nodes=1,trips=", '"trips=" needs a number'),
        ("depth=257", "from 1 to 256"),
        ("tensor=0", "needs a number"),
        ("tensor=1.5G", "needs a number"),
        ("work=99999999999999999999", "needs a number"),
    ],
)
def test_wrong_words_are_named(words, message):
    assert message in failure(Status.BAD_ARGUMENT, run_onnx, limits=words.encode())


def test_shaders_can_be_turned_off(pumice, tmp_path):
    code = spirv("layout(binding = 1) buffer Y { float y[]; };  void main() { y[0] = 1; }")
    x, y = given(BUFFER, F32, (1,)), result(BUFFER, F32, (1,))
    (tmp_path / "shader.vgf").write_bytes(encode([Segment(code, [[x, y]])], [x], [y]))
    pumice("inspect", tmp_path / "shader.vgf")
    message = pumice.fails("inspect", tmp_path / "shader.vgf", "--no-shaders")
    assert "segment 0 (shader_0): it is a shader, and shaders are turned off" in message
    run_vgf(no_shaders=True)  # Its graph is in SPIR-V too, but no driver sees that.


def test_shaders_are_turned_off_within_a_program_too():
    """The fixture's payload is replaced by one with a shader, which is shorter."""
    program = np.load(ROOT / "tests/vgf/fixtures/delegate.npz")["model"].tobytes()
    code = spirv("layout(binding = 1) buffer Y { float y[]; };  void main() { y[0] = 1; }")
    x, y = given(BUFFER, F32, (1,)), result(BUFFER, F32, (1,))
    payload = encode([Segment(code, [[x, y]])], [x], [y])
    at = program.index(payload[:4])
    program = program[:at] + payload + program[at + len(payload) :]
    assert "turned off" in failure(Status.UNSUPPORTED, Model, program, no_shaders=True)
