"""Casts against NumPy, and models in lists against their formats' own runtimes."""

import ml_dtypes
import numpy as np
import pytest

from binding import DTYPES, INPUTS, OUTPUTS, Model, Session, Status
from builds import ROOT
from decoding import count_allocations
from executorch_fixtures import difference, fixture
from lesser import needs
from lists import Array, List, empty_outputs, like
from onnx_text import assert_same, failure, floats, load, parse, reference

BF16 = np.dtype(ml_dtypes.bfloat16)
CAST_TYPES = [dtype for dtype in DTYPES if dtype != "f8"]
FLOATS = [0, -0.0, 0.5, -0.75, 1.5, 2.5, 127.9, -128.9, 255.5, 256, 1.00390625, 1.01171875]
FLOATS += [32767.5, -4e4, 65000, 2**31, -(2**31), 3e9, 2**32, -1e20, np.inf, -np.inf, np.nan]
INTEGERS = [0, 1, -1, 127, 128, -129, 255, 256, 2049, -32769, 65535, 2**24 + 1, 2**31 - 1, -(2**31)]


def is_float(dtype):
    return dtype == BF16 or dtype.kind == "f"


def cast(x, dtype):
    """NumPy's, but that floats saturate, and within 32 bits."""
    if is_float(x.dtype) and dtype.kind in "iu":
        limits = np.iinfo(f"{dtype.kind}{min(dtype.itemsize, 4)}")
        x = np.clip(np.nan_to_num(x.astype("f8")), limits.min, limits.max)
    return x.astype(dtype)


def samples(dtype, other):
    x = np.array(FLOATS, "f4") if is_float(dtype) else np.array(INTEGERS)
    x = x.astype("u4").astype(dtype) if dtype == "u8" else x.astype(dtype)
    # Vulkan leaves open whether what is too large for fp16 becomes infinite.
    return x[~(np.abs(x.astype("f8")) > 65504)] if other == "f2" else x


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid")
@pytest.mark.parametrize("other", ["f4", "i4"])
def test_every_type_is_cast_to_and_from(other):
    commands, cases = List(), []
    for dtype in CAST_TYPES:
        for source, target in (dtype, np.dtype(other)), (np.dtype(other), dtype):
            x = samples(source, target)
            cases.append((x, np.zeros(x.shape, target)))
            commands.cast(*cases[-1])
    commands.run()
    for x, y in cases:
        wanted = cast(x, y.dtype)
        if is_float(y.dtype):
            y, wanted = y.astype("f8"), wanted.astype("f8")
        np.testing.assert_array_equal(y, wanted, f"from {x.dtype}")


@pytest.mark.parametrize("mask", ["no-matrices", "no-unified-memory,wide-alignment,max-groups=2"])
def test_a_cast_touches_only_its_own_bytes(mask):
    commands, x = List(mask), np.arange(1501, dtype="i2")
    buffer, everything = commands.buffer(4000), np.full(4000, 7, "u1")
    commands.copy(everything, like(everything, buffer=buffer))
    commands.copy(x, like(x, buffer=buffer, offset=3))
    commands.cast(
        like(x, buffer=buffer, offset=3), like(x.astype("u1"), buffer=buffer, offset=2001)
    )
    commands.copy(like(everything, buffer=buffer), everything)
    wanted = everything.copy()
    wanted[3:3005], wanted[2001:3502] = x.view("u1"), x.astype("u1")
    commands.run()
    np.testing.assert_array_equal(everything, wanted)


# The number of the format, its type and channels, the code of 1, and whether blue comes first.
TEXELS = {
    "rgba8": (37, "u1", 4, 255, False),
    "bgra8": (44, "u1", 4, 255, True),
    "rg8_snorm": (17, "i1", 2, 127, False),
    "r16": (70, "u2", 1, 65535, False),
    "rgba16f": (97, "f2", 4, 1, False),
    "rgba8_sint": (42, "i1", 4, 1, False),
}


@pytest.mark.parametrize("planar", [True, False])
@pytest.mark.parametrize("name", TEXELS)
def test_an_image_is_seen_as_an_array(name, planar):
    number, dtype, slots, one, blue_first = TEXELS[name]
    channels, order = min(slots, 3), [2, 1, 0, 3] if blue_first else slice(None)
    pixels = floats(5, 7, channels) * (100 if name == "rgba8_sint" else 1)
    given = np.ascontiguousarray(pixels.transpose(2, 0, 1) if planar else pixels)
    commands, texels, back = List(), np.zeros((5, 7, slots), dtype), np.zeros_like(given)
    image = Array(image=commands.image(number, 7, 5))
    commands.cast(given, image)
    commands.copy(image, texels)
    commands.cast(image, back)
    commands.run()

    wanted = np.concatenate([pixels, np.ones((5, 7, 1), "f4")], 2)[..., :slots] * np.float32(one)
    if dtype != "f2":
        limits = np.iinfo(dtype)
        wanted = np.clip(
            np.rint(wanted), max(limits.min, -one) if one > 1 else limits.min, limits.max
        )
    np.testing.assert_array_equal(texels[..., order], wanted.astype(dtype))
    seen = texels[..., order][..., :channels].astype("f8") / one
    np.testing.assert_allclose(back, seen.transpose(2, 0, 1) if planar else seen, rtol=1e-6)


def test_integers_are_an_images_codes():
    codes, back = np.arange(18, dtype="u1").reshape(1, 2, 3, 3), np.zeros((2, 3, 4), "u1")
    commands = List()
    first, second = (commands.image(number, 3, 2) for number in (37, 44))
    commands.cast(codes, like(codes, image=first))
    commands.cast(Array(image=first), Array(image=second))
    commands.cast(like(back, image=second), back)
    commands.run()
    np.testing.assert_array_equal(back[..., :3], codes[0])
    assert (back[..., 3] == 255).all()


def test_models_follow_each_other_in_their_own_types():
    first = parse("""g (int64[5] ids, float[5, 3] x, float[2] unused)
        => (double[5, 3] y, int64[5] same, float[2] fixed, bool[5] odd) {
        table = Constant<value = float[4, 3] {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}>()
        rows = Gather(table, ids)
        sum = Add(rows, x)
        y = Cast<to = 11>(sum)
        same = Identity(ids)
        fixed = Constant<value = float[2] {3, 4}>()
        one = Constant<value = int64 {1}>()
        odd = Equal(ids, one)
    }""")
    second = parse("g (float[5, 3] x) => (float[5, 3] y) { y = Softmax(x) }")
    feeds = {"ids": np.int64([3, 1, -1, 0, 1]), "x": floats(5, 3), "unused": floats(2)}
    commands, model, result = List("no-matrices,no-unified-memory"), load(first), floats(5, 3)
    outputs = empty_outputs(model, feeds, ["y", "same", "fixed", "odd"])
    assert (outputs["y"].dtype, outputs["y"].shape) == ("f8", (5, 3))
    assert "float64" in failure(Status.UNSUPPORTED, commands.model, model, feeds, outputs)
    between = like(result, buffer=commands.buffer(60))
    commands.model(model, feeds, outputs | {"y": between})
    commands.model(load(second), {"x": between}, {"y": result})
    for _ in range(2):
        commands.run()
        y, *rest = reference(first, feeds)
        assert_same(list(outputs.values())[1:], rest)
        assert_same([result], reference(second, {"x": y.astype("f4")}))
        feeds["ids"][:] = feeds["ids"][::-1].copy()


def test_an_input_that_decides_a_shape_stays_on_the_host_and_the_same():
    model = parse(
        "g (float[6] x, int64[2] shape) => (float[N, M] y) { t = Reshape(x, shape) y = Softmax(t) }"
    )
    feeds, y, commands = {"x": floats(6), "shape": np.int64([2, 3])}, floats(2, 3), List()
    on_device = feeds | {"shape": like(feeds["shape"], buffer=commands.buffer(16))}
    assert "shape" in failure(Status.BAD_INPUT, commands.model, load(model), on_device, {"y": y})
    commands.model(load(model), feeds, {"y": y})
    commands.run()
    assert_same([y], reference(model, feeds))
    feeds["shape"][:] = 3, 2
    assert "has changed" in failure(Status.BAD_INPUT, commands.run)


def test_work_for_the_host_is_refused():
    model = load("g (float[4] x) => (int64[1, N] y) { t = Relu(x) y = NonZero(t) }")
    message = failure(Status.UNSUPPORTED, List().model, model, {"x": floats(4)}, {"y": Array()})
    assert "use a session" in message


def test_lists_share_a_sessions_cache_and_check_its_position():
    case = fixture("container/cache")
    model = case.model("portable")
    session = Session(model, "vulkan", mask="no-matrices")
    for run in range(len(case.runs)):
        commands, feeds = List(), case.feeds(model, run)
        outputs = empty_outputs(model, feeds, list(model.values(OUTPUTS)))
        commands.model(model, feeds, outputs, share_state=session.handle)
        commands.run()
        for got, want in zip(outputs.values(), case.outputs(run), strict=True):
            assert difference(got, want, case.tolerance) is None
    position = list(model.values(INPUTS))[1]
    feeds[position][0] = 1000
    assert "holds 1000" in failure(Status.BAD_INPUT, commands.run)
    feeds[position] = like(feeds[position], buffer=commands.buffer(8))
    assert "on the host" in failure(Status.BAD_INPUT, commands.model, model, feeds, outputs)


def test_a_replay_allocates_nothing(tmp_path):
    first, *later = count_allocations(tmp_path, "lists.py")
    assert first > 0
    assert later == [0, 0, 0]


@pytest.mark.parametrize("name", ["warp", "int8_passes"])
@needs("Vulkan 1.1")
def test_a_vgf_with_shaders_of_its_own_runs_on_the_callers_buffers(name):
    with np.load(ROOT / f"tests/vgf/chains/{name}.npz") as file:
        feeds = dict(file)
    model, want = Model(feeds.pop("model").tobytes()), feeds.pop("output")
    commands, got = List("no-matrices,no-unified-memory"), np.zeros_like(want)
    inputs = {key: like(x, buffer=commands.buffer(x.nbytes)) for key, x in feeds.items()}
    for key, x in feeds.items():
        commands.copy(x, inputs[key])
    output = like(got, buffer=commands.buffer(got.nbytes))
    commands.model(model, inputs, dict.fromkeys(model.values(OUTPUTS), output))
    commands.copy(output, got)
    for _ in range(2):
        commands.run()
        np.testing.assert_array_equal(got, want)
