"""Users' shaders, buffers and lists from Python."""

import pickle
import subprocess
from unittest.mock import Mock

import numpy as np
import pytest

import pumice
from builds import ROOT
from python_models import MINUS, A, B, assert_equal, load

# Adds `step` times its index to each thread's element, and then what the settings say.
RAMP = """#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const float step = 1;
layout(binding = 0) buffer Values { float values[]; };
layout(binding = 1) uniform Settings { int whole; float fraction; } settings;
void main()
{
    uint i = gl_GlobalInvocationID.x;
    if (i < values.length())
        values[i] += step * i + settings.whole + settings.fraction;
}
"""
SETTINGS = np.array((10, 0.5), [("whole", "i4"), ("fraction", "f4")])


def compiled(source, folder):
    command = ["glslangValidator", "-V", "--stdin", "-S", "comp", "-o", folder / "shader.spv"]
    subprocess.run(command, input=source, text=True, stdout=subprocess.DEVNULL, check=True)
    return folder / "shader.spv"


@pytest.fixture(scope="module")
def saxpy(tmp_path_factory):
    source = (ROOT / "examples/saxpy.comp").read_text()
    return pumice.Kernel(compiled(source, tmp_path_factory.mktemp("saxpy")))


@pytest.fixture(scope="module")
def ramp(tmp_path_factory):
    path = compiled(RAMP, tmp_path_factory.mktemp("ramp"))
    return pumice.Kernel(path, constants={"id:0": 2, "step": 3})


def test_it_lists_its_parameters(saxpy):
    assert saxpy.workgroup == (64, 1, 1)
    assert [(each.name, each.kind, each.dtype, each.writes) for each in saxpy.parameters] == [
        ("x", "storage buffer", "f4", False),
        ("y", "storage buffer", "f4", True),
        ("a", "push constant", "f4", False),
    ]


@pytest.mark.parametrize("name", ["y", "Y", "0:1"])
def test_it_writes_in_place(saxpy, name):
    y = np.float32([10, 20, 30])
    pickle.loads(pickle.dumps(saxpy)).run({name: y}, a=2, x=[1, 2, 3])
    assert y.tolist() == [12, 24, 36]


def test_it_writes_through_a_strided_view(saxpy):
    table = np.ones((2, 3), ">f4")
    saxpy(a=1, x=[1, 2], y=table[:, 1])
    assert table.tolist() == [[1, 2, 1], [1, 3, 1]]


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ({"y": [1.0]}, TypeError, "give a writable array"),
        ({"y": np.broadcast_to(np.float32(1), 1)}, TypeError, "give a writable array"),
        ({"y": np.zeros(1)}, ValueError, "float64"),
        ({}, ValueError, '"y"'),
        ({"y": np.zeros(1, "f4"), "z": 1}, ValueError, '"z"'),
        ({"y": np.zeros(1, "f4"), "threads": -1}, ValueError, "a grid has"),
    ],
)
def test_wrong_arguments(saxpy, arguments, kind, words):
    with pytest.raises(kind, match=words):
        saxpy.run(a=1, x=[1], **arguments)


def test_a_damaged_shader_and_the_cpu_are_refused(saxpy):
    with pytest.raises(pumice.ModelError):
        pumice.Kernel(saxpy._code[:-8])
    with pytest.raises(NotImplementedError, match="Vulkan"):
        pumice.Kernel(saxpy._code, "cpu")


def test_constants_a_block_of_mixed_types_and_the_grid(ramp):
    assert ramp.workgroup == (2, 1, 1)
    for grid, count in ({}, 6), ({"threads": 3}, 4), ({"groups": (1, 1)}, 2):
        values = np.zeros(6, "f4")
        ramp.run(values=values, settings=SETTINGS, **grid)
        assert values.tolist() == [10.5 + 3 * i if i < count else 0 for i in range(6)]


def test_a_block_of_the_other_byte_order_is_converted_for_each_run(ramp):
    settings, values = SETTINGS.astype(SETTINGS.dtype.newbyteorder()), np.zeros(1, "f4")
    commands = pumice.CommandList()
    commands.dispatch(ramp, values=values, settings=settings)
    commands.run()
    settings["whole"] = 100
    commands.run()
    assert values.tolist() == [10.5 + 100.5]


def test_a_lost_device_is_not_handed_out_again(monkeypatch):
    device = pumice.Device("vulkan", threads=1)
    buffer = pumice.Buffer(1, device=device)
    monkeypatch.setattr(pumice._native, "transfer", Mock(side_effect=pumice.DeviceLostError))
    with pytest.raises(pumice.DeviceLostError):
        buffer.read()
    assert pumice.Buffer(1, device=device)._device is not buffer._device


def test_a_buffer_stays_on_the_device(saxpy):
    y = pumice.Buffer.of([1.0, 2.0])
    for _ in range(3):
        saxpy.run(a=1, x=[1, 10], y=y)
    assert_equal([y.read()], [np.float32([4, 32])])
    with pytest.raises(ValueError, match="shape"):
        y.write([1, 2, 3])


def test_a_list_never_reads_a_stale_copy(saxpy):
    y, commands = np.zeros(4, "f4"), pumice.CommandList()
    commands.dispatch(saxpy, a=1, x=[1, 2, 3, 4], y=y)
    with pytest.raises(TypeError, match="shares memory"):
        commands.dispatch(saxpy, a=1, x=y[::2], y=np.zeros(2, "f4"))
    total = np.zeros(4, "f4")
    commands.dispatch(saxpy, a=2, x=y, y=total)
    commands.run()
    assert total.tolist() == [2, 4, 6, 8]


def test_a_refused_command_leaves_the_list_as_it_was(saxpy):
    y, commands = np.zeros(4, "f4"), pumice.CommandList()
    with pytest.raises(pumice.InputError, match='"a"'):
        commands.dispatch(saxpy, x=[1, 2], y=y[::2])
    commands.dispatch(saxpy, a=1, x=[1, 2], y=y[::2])
    commands.run()
    assert y.tolist() == [1, 0, 2, 0]


def test_a_result_without_axes_has_room_for_one_number():
    model, room = load("g (float[N] x) => (float[N] y) { y = Identity(x) }"), np.zeros(4, "i4")
    commands, scalar = pumice.CommandList(), room[0, ...]
    with pytest.raises(pumice.InputError, match="the model gives 4"):
        commands.model(model, {"x": [1, 2, 3, 4]}, {"y": scalar})
    commands.model(model, {"x": [7]}, {"y": scalar})
    commands.run()
    assert room.tolist() == [7, 0, 0, 0]


def test_bools_go_from_one_command_to_the_next():
    given, (first, second) = np.array([True, False, True, True]), np.zeros((2, 4), bool)
    commands = pumice.CommandList()
    commands.copy(given, first)
    commands.copy(first, second)
    commands.run()
    assert second.tolist() == given.tolist()


def test_a_list_joins_a_kernel_and_a_model(saxpy):
    """Its host arrays are read anew, even those that have to be converted."""
    a, x, result = pumice.Buffer(A.shape), A.astype("f8"), np.zeros((3, 2), "i4").T
    y = pumice.Buffer(A.shape)
    commands = pumice.CommandList()
    commands.copy(np.zeros_like(A), a)
    commands.dispatch(saxpy, a=4, x=x, y=a)
    commands.model(load(MINUS), {"a": a, "b": (2 * B).tolist()}, {"y": y})
    commands.copy(y, result)
    for _ in range(2):
        x += 1
        commands.run()
        assert result.tolist() == (4 * x - 1).tolist()
