"""pumice.load(), and the calls of the object that it gives."""

import gc
import io
import json
import os
import pickle
import warnings
import weakref
from pathlib import Path

import numpy as np
import pytest

import pumice
import vgf_fixtures
from builds import run_sanitized
from cli_models import NO_VULKAN, affine_chain, classifier, classify, noise
from executorch_fixtures import difference, fixture
from lesser import needs
from onnx_text import parse
from python_models import MINUS, TOTAL, A, B, assert_equal, content, load, run_script, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")

DEVICES = ["cpu", "vulkan"]
IMAGE = noise(3, 4, 5)


def assert_close(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6)


# Loading


@pytest.mark.parametrize(
    "form",
    [
        Path,
        str,
        os.fsencode,
        Path.read_bytes,
        lambda path: memoryview(path.read_bytes()),
        lambda path: io.BytesIO(path.read_bytes()),
    ],
)
def test_a_model_comes_from_a_path_or_its_content(form):
    path = saved(MINUS, Path("mod èle 模型.onnx"))
    assert_equal(pumice.load(form(path), "cpu").run(A, B), [A - B, -A])


@pytest.mark.parametrize("model_form", [Path, Path.read_bytes])
@pytest.mark.parametrize("weights_form", [Path, Path.read_bytes])
def test_weights_may_lie_elsewhere(model_form, weights_form):
    param = Path(classifier())
    weights = param.with_suffix(".bin").rename("other")
    model = pumice.load(model_form(param), "cpu", weights=weights_form(weights))
    assert_close(model.run(IMAGE)[1], classify(IMAGE)["scores"])


@pytest.mark.parametrize(
    "name", ["elementwise/casts", "movement/sized_by_data", "vulkan/wide_types"]
)
def test_executorch_programs_give_their_results(name):
    case = fixture(name)
    model = pumice.load(case.program(case.kinds[0]), "cpu")
    assert_as_recorded(case, 0, model.run(*case.inputs(0)))


def test_a_vgf_file_gives_its_results():
    case = vgf_fixtures.fixture(vgf_fixtures.NAMES[0])
    model = pumice.load(case.model, "cpu")
    feeds = map(vgf_fixtures.signed, case.feeds, (each.dtype for each in model.inputs))
    for got, wanted in zip(model.run(*feeds), case.outputs, strict=True):
        tolerance = vgf_fixtures.TOLERANCES.get(wanted.dtype.name)
        assert difference(got, vgf_fixtures.signed(wanted, got.dtype), tolerance) is None


def test_it_tells_what_the_file_says():
    proto = parse(MINUS)
    proto.metadata_props.add(key="names", value="{0: 'chat', 1: '猫'}")
    model = pumice.load(proto.SerializeToString(), "cpu")
    assert model.inputs[1] == pumice.ValueInfo("b", np.dtype("f4"), (None, 3), ("N", None))
    assert [output.name for output in model.outputs] == ["y", "z"]
    assert model.metadata == {"names": "{0: 'chat', 1: '猫'}"}
    assert (model.format, model.methods, model.has_state) == ("onnx", [], False)
    assert pumice.load(classifier(), "cpu").inputs[0].name == "data"


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ({"path": "absent.onnx"}, FileNotFoundError, "absent.onnx"),
        ({"path": b"absent.onnx"}, FileNotFoundError, "absent.onnx"),
        ({"weights": "absent.bin"}, FileNotFoundError, "absent.bin"),
        ({"path": "."}, IsADirectoryError, "folder"),
        ({"path": content(MINUS)[:40]}, ValueError, "cut short"),
        ({"path": b""}, ValueError, "empty|format"),
        ({"path": content("g (float x) => (float y) { y = a.B(x) }")}, NotImplementedError, "a.B"),
        ({"device": "vulkan:9"}, RuntimeError, "vulkan:9"),
        ({"precision": "half"}, ValueError, "choose auto, fp16 or fp32"),
        ({"method": "forward"}, ValueError, 'no method "forward"'),
        ({"outputs": ["absent"]}, ValueError, 'its outputs are "map", "scores"'),
        ({"links": {"scores": "absent"}}, ValueError, 'no value "absent"'),
        ({"limits": "nodes=2"}, NotImplementedError, "nodes"),
    ],
)
def test_failures_are_ordinary_exceptions(arguments, kind, words):
    with pytest.raises(kind, match=words) as caught:
        pumice.load(**{"path": classifier(), "device": "cpu"} | arguments).run(IMAGE)
    assert isinstance(caught.value, pumice.Error)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (type(caught.value), str(caught.value))


def test_weights_that_are_missing_are_not_found():
    Path(classifier()).with_suffix(".bin").unlink()
    with pytest.raises(FileNotFoundError, match=r"net\.bin"):
        pumice.load("net.param", "cpu")
    assert pumice.load("net.param", "cpu", random_weights=True).run(IMAGE)[1].shape == (5,)


def test_the_memory_limit_is_a_memory_error():
    model = load(MINUS, pumice.Device("cpu", memory_limit=1 << 20))
    large = np.zeros((1 << 18, 3), "f4")
    with pytest.raises(MemoryError):
        model.run(large, large)
    assert_equal(model.run(A, B), [A - B, -A])


@needs("the driver's name")
def test_devices_are_listed_and_can_be_chosen():
    listed = pumice.devices()
    assert (listed[0].id, listed[-1].id, listed[-1].kind) == ("vulkan:0", "cpu", "cpu")
    assert load(MINUS, listed[0]).device == listed[0]
    assert not load(MINUS, pumice.Device("vulkan", mask="no-matrices")).device.matrices


def test_a_plug_in_is_a_device():
    model = pumice.load(classifier(), "onnxruntime")
    assert_close(model.run(IMAGE)[1], classify(IMAGE)["scores"])
    assert model.device.kind == "plugin"
    assert "plugin" in {step.kind for step in model.plan.steps}


def test_the_log_warns_at_the_callers_line():
    script = f"""
        import os, warnings, pumice
        os.environ.update({NO_VULKAN})
        with warnings.catch_warnings(record=True) as caught:
            print(pumice.load("net.param").device.id)
        print(*[(each.category.__name__, each.filename, each.lineno) for each in caught])
        print(caught[0].message)
        warnings.simplefilter("error")
        try:
            pumice.load("net.param")
        except pumice.PumiceWarning:
            print("raised")
    """
    classifier()
    device, place, message, last = run_script(script).splitlines()
    assert (device, place, last) == ("cpu", "('PumiceWarning', '<string>', 5)", "raised")
    assert "no usable GPU" in message


def test_closing():
    with load(MINUS) as model:
        assert_equal(model(A, B), [A - B, -A])
    model.close()
    assert repr(model) == "<pumice.Model, closed>"
    with pytest.raises(ValueError, match="closed"):
        model.run(A, B)


def test_closing_gives_the_memory_back():
    device, large = pumice.Device("cpu", memory_limit=1 << 22), np.zeros((1 << 16, 3), "f4")
    first, second = load(MINUS, device), load(MINUS, device)
    first.run(large, large)
    with pytest.raises(MemoryError):
        second.run(large, large)
    first.close()
    assert_equal(second.run(large, large), [large, large])


# Arguments


def test_inputs_come_in_order_by_name_or_as_a_mapping():
    model = load(MINUS)
    for results in model.run(A, B), model.run(A, b=B), model.run(b=B, a=A):
        assert_equal(results, [A - B, -A])
    assert_equal(model.run({"b": B}, a=A), [A - B, -A])


@pytest.mark.parametrize("name", ["input.1", "self", "arrays", "onnx::Add_0", "é", "\udcff"])
def test_any_name_will_do(name):
    text = f"7767517\n2 2\nInput in 0 1 {name}\nReLU relu 1 1 {name} y\n"
    model = pumice.load(text.encode(errors="surrogateescape"), "cpu")
    assert model.inputs[0].name == name
    assert_equal(model.run(**{name: [-1, 2]}), [np.float32([0, 2])])


@pytest.mark.parametrize(
    ("arrays", "named", "kind", "words"),
    [
        ((A, B, A), {}, TypeError, 'got 3 arrays, but the model\'s inputs are: "a", "b"'),
        ((A,), {"a": A}, TypeError, '"a" is given twice'),
        ((A,), {"c": B}, ValueError, 'no value "c"; its inputs are "a", "b"'),
        (({0: A},), {}, ValueError, "0 is no name"),
        ((A,), {"b\0": B}, ValueError, "is no name"),
        ((A,), {}, ValueError, "b"),
        ((A, B.T), {}, ValueError, "3, 2|3x2"),
    ],
)
def test_wrong_arguments_leave_it_usable(arrays, named, kind, words):
    model = load(MINUS)
    with pytest.raises(kind, match=words):
        model.run(*arrays, **named)
    assert_equal(model.run(A, B), [A - B, -A])


@pytest.mark.parametrize("device", DEVICES)
def test_inner_values_can_be_read_fed_and_dumped(device):
    expected = classify(IMAGE)
    model = pumice.load(classifier(), device, "fp32", outputs=["scores", "pooled"])
    for results in model.run(IMAGE), model.run(mixed=expected["mixed"].astype("f8")):
        assert_close(results, [expected["scores"], expected["pooled"]])
    dumped = model.dump(IMAGE)
    assert list(dumped) == model.value_names == list(expected)
    for name, values in expected.items():
        assert_close(dumped[name], values)


# State


def assert_as_recorded(case, index, results):
    for got, wanted in zip(results, case.outputs(index), strict=True):
        assert difference(got, wanted, case.tolerance) is None


@pytest.mark.parametrize("device", DEVICES)
def test_methods_share_their_state(device):
    case = fixture("container/shared_state")
    model = pumice.load(case.program("portable"), device)
    assert (sorted(model.methods), model.has_state) == (["forward", "peek"], True)
    model.prepare(*case.inputs(0))
    for index, run in enumerate(case.runs):
        if run["reset"]:
            model.reset()
        with model.method(run["method"]) as method:
            assert_as_recorded(case, index, method.run(*case.inputs(index)))


@pytest.mark.parametrize("device", DEVICES)
def test_a_linked_output_is_the_next_input(device):
    model = load(TOTAL, device, links={"total": "before"})
    assert ([output.name for output in model.outputs], model.has_state) == (["twice"], True)
    assert_equal(model.run([1, 2], [10, 20]), [np.float32([22, 44])])
    with pytest.raises(pumice.InputError):
        model.run([1, 2, 3])
    assert_equal(model.run([1, 1]), [np.float32([24, 46])])
    assert_equal(model.run([1, 1], before=[0, 0]), [np.float32([2, 2])])
    model.reset()
    with pytest.raises(pumice.InputError, match="before"):
        model.run([1, 1])


# Overflow

ONES = np.ones((4, 6, 6), "f4")


@pytest.fixture
def auto_is_fp16(monkeypatch):
    """As on a real GPU."""
    codes = pumice._engine.PRECISIONS
    monkeypatch.setitem(codes, "auto", codes["fp16"])


def overflowing(**options):
    """Gives its input back, by way of a value 1024 times as large."""
    device = pumice.Device("vulkan", mask="no-matrices")
    return pumice.load(affine_chain((1024, 0), (1 / 1024, 0)), device, **options)


@pytest.mark.usefixtures("auto_is_fp16")
def test_auto_goes_over_to_fp32_with_one_warning():
    model = overflowing()
    assert_equal(model.run(ONES), [ONES])
    assert model.plan.precision == "fp16"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for scale in 100, 200:
            assert_equal(model.run(ONES * scale), [ONES * scale])
    assert [(each.category, each.filename) for each in caught] == [(pumice.PumiceWarning, __file__)]
    assert model.plan.precision == "fp32"


def test_fp16_that_was_asked_for_overflows():
    with pytest.raises(OverflowError, match="step0"):
        overflowing(precision="fp16").run(ONES * 100)


@pytest.mark.usefixtures("auto_is_fp16")
def test_an_overflow_never_drops_state_silently():
    device = pumice.Device("vulkan", mask="no-matrices")
    path = affine_chain((64, 0), (1, 0), (1, 0))
    model = pumice.load(path, device, outputs=["v2"], links={"v1": "x"})
    assert_equal(model.run(ONES), [ONES * 64])
    assert_equal(model.run(), [ONES * 64**2])
    with pytest.raises(pumice.PrecisionError, match="state is lost"):
        model.run()
    model.run(ONES)
    model.run()
    assert_equal(model.run(), [ONES * 64**3])


@pytest.mark.parametrize("earlier_runs", [0, 1])
def test_an_overflow_repeats_a_run_only_while_the_state_is_new(monkeypatch, earlier_runs):
    case = fixture("container/state")
    model = pumice.load(case.program("portable"), "cpu")
    for index in range(earlier_runs):
        model.run(*case.inputs(index))
    real_run, faults = pumice._native.run, [pumice.PrecisionError("too large")]

    def overflow_once(*arguments):
        results = real_run(*arguments)
        if faults:
            raise faults.pop()
        return results

    monkeypatch.setattr(pumice._native, "run", overflow_once)
    if earlier_runs:
        with pytest.raises(pumice.PrecisionError, match="state is lost"):
            model.run(*case.inputs(1))
        assert_as_recorded(case, 0, model.run(*case.inputs(0)))
    else:
        with pytest.warns(pumice.PumiceWarning, match="fp32"):
            assert_as_recorded(case, 0, model.run(*case.inputs(0)))


def test_a_lost_device_is_opened_anew(monkeypatch):
    model, other = load(MINUS), load(MINUS)

    def lose(*_):
        raise pumice.DeviceLostError("gone")

    with monkeypatch.context() as patch:
        patch.setattr(pumice._native, "run", lose)
        with pytest.raises(pumice.DeviceLostError):
            model.run(A, B)
    assert_equal(model.run(A, B), [A - B, -A])
    assert model._engine.device is not other._engine.device


# Looking inside


@needs("timestamps")
def test_the_profile_times_each_step():
    model = pumice.load(classifier(), "vulkan", profile=True)
    assert model.plan is None
    model.run(IMAGE)
    dispatches = [step for step in model.profile() if step.kind == "dispatch"]
    assert len(dispatches) == model.plan.dispatches > 0
    assert all(step.time_ms > 0 for step in dispatches)
    assert any("mix" in step.nodes and step.flops > 0 for step in dispatches)
    assert len(json.loads(model.trace())["traceEvents"]) > len(dispatches)
    with pytest.raises(ValueError, match="profile=True"):
        load(MINUS).profile()


def test_a_compiled_file_has_nothing_left_to_compile():
    device = pumice.Device("vulkan", cache="off")
    with pumice.load(classifier(), device, "fp32") as source:
        source.compile("net.pum", {"data": IMAGE.shape}, {"data": IMAGE[:, :2]})
    for image in IMAGE, IMAGE[:, :2]:
        with pumice.load("net.pum", device) as model:
            assert_close(model.run(image)[1], classify(image)["scores"])
            assert (model.plan.pipelines_compiled, model.plan.weights_packed) == (0, 0)
    with pytest.raises(OSError, match=r"net\.bin"):
        pumice.load("net.pum", device).compile("net.bin/net.pum")


# Custom ops

SCALE = """g (float[N,3] x) => (float[N,3] y)
    { n = Neg(x)  s = vendor.Scale<gain = [1.0, 2.0, 3.5], axis = 1, mode = "on">(n)
      y = Neg(s) }"""


def scale(x, gain, axis, mode):
    assert (x.shape[axis], mode) == (len(gain), "on")
    return x * gain


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.filterwarnings("ignore:.*CPU:pumice.PumiceWarning")
def test_a_custom_op_is_a_function(device):
    model = pickle.loads(pickle.dumps(load(SCALE, device, custom_ops={"vendor.Scale": scale})))
    for x in A, A[:1], np.vstack([A, B]):
        assert_equal(model.run(x), [x * np.float32([1, 2, 3.5])])


def test_a_custom_op_may_give_wide_integers():
    text = "g (float[2,3] x) => (float[2] y, int64[2] i) { i = a.B(x) y = Cast<to = 1>(i) }"
    model = load(text, custom_ops={"a.B": lambda x: x.argmax(axis=1)})
    assert_equal(model.run(A), [np.float32([2, 2]), np.int64([2, 2])])


def test_a_model_whose_op_is_a_method_of_its_owner_is_freed():
    class Owner:
        def __init__(self):
            self.model = load(SCALE, custom_ops={"vendor.Scale": self.op})

        def op(self, x, **_):
            return x

    owner = Owner()
    gc.collect()
    assert_equal(owner.model.run(A), [A])
    watcher = weakref.ref(owner)
    del owner
    gc.collect()
    assert watcher() is None


def test_a_custom_op_of_executorch():
    case = fixture("container/external_weights")
    program = case.program("portable").replace(b"aten::tanh", b"mine::bend")
    options = {"weights": case.files["portable.ptd"], "custom_ops": {"mine::bend": np.tanh}}
    assert_as_recorded(case, 0, pumice.load(program, "cpu", **options).run(*case.inputs(0)))


@pytest.mark.parametrize(
    ("op", "kind", "words"),
    [
        (lambda x, **_: {}["key"], KeyError, "key"),
        (lambda x, **_: {}["key"] if x.any() else x, KeyError, "key"),
        (lambda x, **_: (x, x), ValueError, "one array for each output"),
        (lambda x, **_: x[:1] if x.any() else x, ValueError, "depend only on the shapes"),
        (lambda x, **_: None, TypeError, "real numbers"),
    ],
)
def test_a_custom_op_that_fails(op, kind, words):
    with pytest.raises(kind, match=words):
        load(SCALE, custom_ops={"vendor.Scale": op}).run(A)


@pytest.mark.slow
def test_the_extension_is_clean_under_the_sanitizers(monkeypatch):
    monkeypatch.setenv("PYTHONMALLOC", "malloc")
    files = [Path(__file__).with_name(f"test_python_{each}.py") for each in ("arrays", "model")]
    chosen = "not (sanitizers or vulkan or leak or fp16 or fp32 or silently or warns or plug)"
    run_sanitized("-m", "pytest", "-qx", "-p", "no:cacheprovider", "-k", chosen, *files)
