"""Finding plug-ins, cutting graphs for them, and their faults, with two small ones.

The program runs under the leak checker, and both plug-ins keep all they make on the heap.
"""

import ctypes as c
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from binding import Session, Status, call, size
from builds import library_beside_program
from onnx_nets import Model as Net
from onnx_text import assert_same, failure, floats, load, parse, reference
from plugin_tools import build, places, plan_of, results, save

# The example takes all but Tanh. So `early` and `late` cannot share a partition.
MIXED = """m (float[N, 4] x) => (float[N, 4] y, float[N, 4] side) {
    half = Constant <value_float = 0.5> ()
    [early] a = Mul(x, half)
    [other] b = Tanh(a)
    [late] y = Add(a, b)
    [beside] side = Sub(x, half)
}"""
TWO_NEGATIONS = "m (float[4] x) => (float[4] y) { a = Neg(x) b = Exp(a) y = Neg(b) }"
X = floats(4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("plug-ins")


@pytest.fixture(scope="module")
def example(folder):
    return build("examples/plugin/example.c", folder)


@pytest.fixture(scope="module")
def faulty(folder):
    return build("tests/plugin/faulty.c", folder)


@pytest.fixture
def mixed(tmp_path):
    return save(tmp_path, MIXED, x=floats(3, 4))


@pytest.fixture
def negations(tmp_path):
    return (*save(tmp_path, TWO_NEGATIONS, x=X), "-o", tmp_path / "out")


# Running


@pytest.mark.parametrize("rest", ["cpu", "vulkan"])
def test_the_example_runs_its_share(pumice, example, mixed, tmp_path, rest):
    device = f"{example}:rest={rest}"
    assert pumice("run", *mixed, "--device", device, "-o", tmp_path / "out").stderr == ""
    assert_same(results(tmp_path / "out"), reference(parse(MIXED), {"x": floats(3, 4)}))

    plan = plan_of(pumice, mixed[0], device, "--shape", "3x4")
    assert (plan["device_id"], plan["partitions"]) == ("example", 2)
    assert plan["cpu_ops"] == (rest == "cpu")
    assert {
        n["node"]: (n["op"], n["device"].split(":")[0], n["reason"]) for n in plan["nodes"]
    } == {
        "early": ("Mul", "example", "the plug-in takes it"),
        "other": ("Tanh", rest, "it knows only add, sub, mul and max"),
        "late": ("Add", "example", "the plug-in takes it"),
        "beside": ("Sub", "example", "the plug-in takes it"),
    }


def test_the_plan_as_text(pumice, example, mixed):
    flags = ["inspect", mixed[0], "--shape", "3x4", "--plan", "--device"]
    lines = [
        " ".join(x.split())
        for x in pumice(*flags, f"{example}:skip=sub,rest=cpu").stdout.splitlines()
    ]
    assert "beside Sub cpu the option skip names it" in lines
    assert "partitions 2 (restored 0)" in lines
    assert sum(" plugin example " in line for line in lines) == 2


def test_nodes_have_a_place_on_any_device(pumice, tmp_path):
    text = "m (float[99] x) => (float[2] y, int64[2] i) <int64[1] k = {2}>"
    model = save(tmp_path, text + "{ a = Exp(x) y, i = TopK(a, k) }")[0]
    assert places(plan_of(pumice, model, "cpu")) == {"Exp": {"cpu"}, "TopK": {"cpu"}}
    plan = plan_of(pumice, model, "vulkan", "--mask", "max-binding-bytes=256")
    assert {"op": "Exp", "device": "cpu", "reason": "it exceeds a limit of the GPU"}.items() <= (
        plan["nodes"][0].items()
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_have_the_fewest_partitions(example, seed):
    """That is the most times that any path enters the plug-in."""
    net, random = Net(21), np.random.default_rng(seed)
    values = [(net.floats(5), 0, False)]  # A name, its entries so far, and whether it is inside.
    for _ in range(40):
        op = random.choice(["Add", "Sub", "Max", "Tanh", "Min"])
        operands = [values[i] for i in random.integers(-6, 0, 1 + (op != "Tanh")) % len(values)]
        taken = op in ("Add", "Sub", "Max")
        entries = max(count + (taken and not inside) for _, count, inside in operands)
        values.append((net(op, *(name for name, _, _ in operands)), entries, taken))
    session = Session(load(net.proto()), f"{example}:rest=cpu")
    assert_same(session.run(net.feeds), reference(net.proto(), net.feeds))
    assert session.plan.partitions == max(entries for _, entries, _ in values)


def test_inner_values_can_be_read(pumice, example, mixed, tmp_path):
    pumice("run", *mixed, "--device", example, "-o", tmp_path / "out", "--dump", tmp_path / "all")
    (inner,) = (tmp_path / "all").glob("*_a.npy")
    np.testing.assert_array_equal(np.load(inner), floats(3, 4) / 2)


def test_no_fallback_names_what_is_declined(pumice, example, mixed):
    message = pumice.fails("run", *mixed, "--device", f"{example}:rest=cpu", "--no-fallback")
    assert "other (it knows only add, sub, mul and max)" in message


def test_calls_do_not_overlap_and_memory_stays_where_it_was_registered(faulty):
    """The plug-in aborts otherwise."""
    model, x = load(TWO_NEGATIONS.replace("[4]", "[N]")), floats(50_000)
    sessions = [Session(model, f"{faulty}:rest=cpu") for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        for (y,) in pool.map(lambda s: [s.run({"x": x}) for _ in range(10)][-1], sessions):
            np.testing.assert_allclose(y, -np.exp(-x), rtol=1e-5)


def test_timings_and_the_log(pumice, faulty, negations):
    result = pumice("bench", *negations[:3], "--device", faulty, "--profile", "--runs", 1, "--json")
    parts = [step.get("parts") for step in json.loads(result.stdout)["steps"]]
    part = {"kernel": "negate", "nodes": "", "time_ms": 0.25}
    assert [found for found in parts if found] == [[part], [part]]
    assert "warning: faulty: timed 100%s" in result.stderr


def test_timings_need_a_profiled_run(faulty):
    session = Session(load(TWO_NEGATIONS), f"{faulty}:rest=cpu")
    session.run({"x": X})
    arguments = session.handle, size(0), c.CFUNCTYPE(None)(lambda: None), None
    assert "`profile`" in failure(Status.BAD_ARGUMENT, call, "session_list_timings", *arguments)


# Context binaries


def test_the_example_is_restored_from_a_compiled_file(pumice, example, mixed, tmp_path):
    device, compiled = f"{example}:rest=cpu", tmp_path / "m.pum"
    pumice("compile", mixed[0], "--shape", "3x4", "--device", device, "-o", compiled)
    assert plan_of(pumice, compiled, device, "--shape", "3x4")["partitions_restored"] == 2
    assert plan_of(pumice, compiled, device, "--shape", "5x4")["partitions_restored"] == 0
    assert pumice("run", compiled, *mixed[1:], "--device", device, "-o", tmp_path).stderr == ""
    assert_same(results(tmp_path), reference(parse(MIXED), {"x": floats(3, 4)}))


@pytest.mark.parametrize(
    ("option", "driver", "warning"),
    [("restore", "1", "told to fail in restore"), ("none", "2", 'where this is "2"')],
)
def test_a_context_that_is_refused_or_stale_is_compiled_anew(
    pumice, faulty, negations, tmp_path, option, driver, warning
):
    flags, compiled = ["--device", f"{faulty}:{option},rest=cpu"], tmp_path / "m.pum"
    pumice("compile", negations[0], *flags, "-o", compiled, env={"FAULTY_DRIVER": "1"})
    result = pumice("run", compiled, *negations[1:], *flags, env={"FAULTY_DRIVER": driver})
    assert warning in result.stderr
    assert_same(results(tmp_path / "out"), [-np.exp(-X)])


# Finding


def test_a_name_is_sought_in_the_folders_of_the_variable(pumice, example, mixed, tmp_path):
    env = {"PUMICE_PLUGINS": f"{tmp_path}/none::{example.parent}"}
    assert plan_of(pumice, mixed[0], "example", "--shape", "1x4", env=env)["partitions"] == 2


@pytest.mark.parametrize("name", ["planted", "planted.so"])
@pytest.mark.usefixtures("in_tmp_path")
def test_the_working_directory_is_never_searched(pumice, example, mixed, tmp_path, name):
    (tmp_path / "pumice-plugins").mkdir()
    for place in ("planted", "planted.so", "libplanted.so", "pumice-plugins/planted.so"):
        shutil.copy(example, place)
    env = {"PUMICE_PLUGINS": ":.:pumice-plugins:./:", "PATH": ":."}
    message = pumice.fails("run", *mixed, "--device", name, env=env)
    assert f'there is no device "{name}"' in message
    own = library_beside_program().parent / "pumice-plugins"
    assert (f"no planted.so in {own};" in message) == (name == "planted")
    pumice("run", *mixed, "--device", "./planted.so")


def test_a_compiled_file_loads_no_plug_in(pumice, faulty, negations, tmp_path):
    """If it were loaded, its ABI would be refused."""
    env = {"PUMICE_PLUGINS": str(faulty.parent)}
    pumice("compile", negations[0], "--device", "faulty", "-o", tmp_path / "m.pum", env=env)
    pumice("run", tmp_path / "m.pum", *negations[1:], env=env | {"FAULT": "abi"})
    assert_same(results(tmp_path / "out"), [-np.exp(-X)])


# Faults


def test_files_that_are_no_plug_ins(pumice, negations, tmp_path):
    for path, words in [
        (tmp_path / "none.so", "No such file"),
        (negations[0], "cannot load the plug-in"),
        (library_beside_program(), "exports no pum_plugin_get()"),
    ]:
        message = pumice.fails("run", *negations, "--device", path)
        assert str(path) in message
        assert words in message


@pytest.mark.parametrize(
    ("fault", "option", "words"),
    [
        ("abi", "", "is for another ABI version, 2, and Pumice"),
        ("nothing", "", "is for another ABI version, and Pumice"),
        ("incomplete", "", "is incomplete"),
        ("", "open", "plug-in faulty failed to open: told to fail in open, 100%s"),
        ("", "compile", "plug-in faulty failed to compile: told to fail in compile"),
        ("", "register", "failed to register memory: told to fail"),
        ("", "execute", "plug-in faulty failed to run: told to fail in execute"),
        ("", "execute,rest=vulkan", "plug-in faulty failed to run: told to fail in execute"),
        ("", "silent", "failed to run: it gives no reason"),
        ("", "endless", "xxx..."),
        ("", "rest=faulty", 'the option rest cannot be "faulty"'),
        ("", "rest=vulkan:99", "vulkan:99"),
        ("", "ops=add+Conv", 'names "Conv", which is no op'),
    ],
)
def test_a_fault_is_a_clear_error(pumice, faulty, negations, tmp_path, fault, option, words):
    flags = ["--device", f"{faulty}:rest=cpu,{option}".rstrip(",")]
    assert words in pumice.fails("run", *negations, *flags, env={"FAULT": fault})
    assert not (tmp_path / "out").exists()


def test_a_failure_to_save_leaves_no_file(pumice, faulty, negations, tmp_path):
    flags = ["compile", negations[0], "--device", f"{faulty}:save", "-o", tmp_path / "m.pum"]
    assert "failed to save its context binary" in pumice.fails(*flags)
    assert not (tmp_path / "m.pum").exists()
    pumice(*flags, env={"FAULT": "short"})  # Its struct ends before that function.


@pytest.mark.parametrize("option", ["execute,rest=cpu", "silent,rest=vulkan"])
def test_a_session_goes_on_after_a_failed_run(faulty, option):
    session = Session(load(TWO_NEGATIONS), f"{faulty}:{option}")
    failure(Status.DEVICE_ERROR, session.run, {"x": X})
    assert_same(session.run({"x": X}), [-np.exp(-X)])


def test_onnx_runtime_leaks_nothing_whether_or_not_its_library_is_there(pumice, mixed, tmp_path):
    flags = ["run", *mixed, "-o", tmp_path, "--device"]
    assert "pip install onnxruntime" in pumice.fails(*flags, "onnxruntime:library=/none/lib.so")
    pumice(*flags, "onnxruntime:rest=cpu")
    assert_same(results(tmp_path), reference(parse(MIXED), {"x": floats(3, 4)}))
