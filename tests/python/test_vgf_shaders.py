"""Compute segments of VGF files, against NumPy."""

import json
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

import vgf_shaders as v
from binding import Failure, Model, Session, Status
from builds import ROOT
from lesser import needs
from vgf_shaders import Segment, constant, encode, given, inner, result, spirv

RANDOM = np.random.default_rng(0)
DISCRETE = "no-unified-memory"


def run(file, *feeds, device="vulkan", mask=""):
    """Twice, since a run must leave nothing behind for the next."""
    session = Session(Model(file), device, mask=mask, no_fallback=True)
    first, second = (session.run({f"x{n}": x for n, x in enumerate(feeds)}) for _ in range(2))
    assert_same(second, first)
    return first


def assert_same(got, want):
    assert len(got) == len(want)
    for a, b in zip(got, want, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


def numbers(dtype, *shape, most=100):
    return RANDOM.integers(0 if np.dtype(dtype).kind == "u" else -most, most, shape).astype(dtype)


# Files from Arm's converter -----------------------------------------------------------------------


@pytest.mark.parametrize(
    ("name", "mask", "steps"),
    [
        ("warp", "no-matrices", ["to image", "shader", "from image"]),
        ("warp", DISCRETE, ["to image", "shader", "from image"]),
        ("int8_passes", "no-push-descriptors", ["to image", "shader", "shader"]),
    ],
)
@needs("Vulkan 1.1")
def test_a_chain_of_graph_shader_and_graph_stays_on_the_device(pumice, tmp_path, name, mask, steps):
    with np.load(ROOT / f"tests/vgf/chains/{name}.npz") as file:
        arrays = dict(file)
    model, want = tmp_path / "chain.vgf", arrays.pop("output")
    model.write_bytes(arrays.pop("model").tobytes())
    flags = ["--device", "vulkan", "--precision", "fp32", "--mask", mask, "--no-fallback"]
    for key, array in arrays.items():
        np.save(tmp_path / key, array)
        flags += ["-i", tmp_path / f"{key}.npy"]
    pumice("run", model, *flags, "-o", tmp_path)
    np.testing.assert_array_equal(np.load(next(tmp_path.glob("0_*.npy"))), want, strict=True)

    report = pumice("inspect", model, "--plan", "--json", *flags[:6])
    kernels = [step["kernel"] for step in json.loads(report.stdout)["plan"]["steps"]]
    assert [kernel for kernel in kernels if kernel in ("to image", "shader", "from image")] == steps
    assert not {"upload", "download"} & set(kernels[kernels.index("to image") + 1 : -1])
    device = json.loads(pumice("devices", "--json").stdout)[0]
    if mask == DISCRETE or device["kind"] == "software":  # Else the memory may be of either kind.
        assert ("upload" in kernels) == (mask == DISCRETE)


# Buffers ------------------------------------------------------------------------------------------

SCALE = """
layout(local_size_x = 8) in;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) uniform Settings { vec4 scale; float shift; };
layout(binding = 2) buffer Y { float y[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < y.length())
        y[i] = x[i] * scale[i % 4] + shift + x.length();
}"""


def scaling(x=None, settings=None, y=None, **changes):
    x = x or given(v.BUFFER, v.F32, (3, 7))
    settings = settings or given(v.UNIFORM, v.F32, (5,))
    y = y or result(v.BUFFER, v.F32, (3, 7))
    segment = replace(Segment(spirv(SCALE), [[x, settings, y]], (4, 1, 1)), **changes)
    return encode([segment], [r for r in (x, settings) if r.category == "Input"], [y])


def scaled(x, settings):
    scales = np.resize(settings[:4], x.shape)
    return x * scales + settings[4] + x.size


@pytest.mark.parametrize("mask", ["", DISCRETE])
def test_buffers_have_the_length_of_their_resource(mask):
    x, settings = numbers("f4", 3, 7), numbers("f4", 5)
    assert_same(run(scaling(), x, settings, mask=mask), [scaled(x, settings)])
    assert_same(
        run(scaling(settings=constant(v.F32, settings)), x, mask=mask), [scaled(x, settings)]
    )


def test_a_buffer_shows_the_gaps_of_its_strides():
    x, settings = numbers("f4", 3, 7), numbers("f4", 5)
    rows = {"shape": (3, 7), "strides": (40, 4)}
    file = scaling(given(v.BUFFER, v.F32, **rows), y=result(v.BUFFER, v.F32, **rows))
    assert_same(run(file, x, settings), [scaled(np.pad(x, ((0, 0), (0, 3))), settings)[:, :7]])


def test_a_shader_is_not_skipped_for_a_missing_input():
    """Its result starts as another input, and that must not come back unchanged."""
    y = given(v.BUFFER, v.F32, (3, 7), alias=0)
    bound = [given(v.BUFFER, v.F32, (3, 7)), given(v.UNIFORM, v.F32, (5,)), y]
    file = encode([Segment(spirv(SCALE), [bound])], bound, [replace(y, category="Output")])
    with pytest.raises(Failure, match="input 'x1' is missing"):
        Session(Model(file), "vulkan").run(dict.fromkeys(["x0", "x2"], numbers("f4", 3, 7)))


TALLY = """
layout(local_size_x = 16) in;
layout(set = 0, binding = 1) buffer Values { int values[]; };
layout(set = 0, binding = 2) buffer Again { int again[]; };
layout(set = 1, binding = 0) buffer Counts { int counts[4]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= values.length())
        return;
    atomicAdd(counts[values[i] & 3], 1);
    values[i] *= 3;
    again[i] += 1;
}"""


@pytest.mark.parametrize("mask", ["", DISCRETE])
def test_what_is_read_and_written_starts_from_its_content_or_from_zeros(mask):
    values, counts = given(v.BUFFER, v.I32, (-1,), alias=0), result(v.BUFFER, v.I32, (4,))
    segment = Segment(spirv(TALLY), [[None, values, values], [counts]], (2, 1, 1))
    file = encode([segment, segment], [values], [result(v.TENSOR, v.I32, (-1,), alias=0), counts])
    session = Session(Model(file), "vulkan", mask=mask)
    for size in 30, 5, 17, 30:
        x = numbers("i4", size)
        tally = np.bincount(np.concatenate([x, 3 * x + 1]) & 3, minlength=4).astype("i4")
        assert_same(session.run({"x0": x}), [9 * x + 4, tally])


# Images -------------------------------------------------------------------------------------------

IMAGES = """
layout(local_size_x = 4, local_size_y = 4) in;
layout(binding = 0) uniform sampler2D wrapped;
layout(binding = 1) uniform sampler2D framed;
layout(binding = 2) uniform itexture3D volume;
layout(binding = 3, rgba8) uniform image2D canvas;
layout(binding = 4, rgba32f) uniform image2D sampled;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    vec2 uv = (at + vec2(-1.25, 0.75)) / textureSize(wrapped, 0);
    vec4 sum = texture(wrapped, uv) + texture(framed, uv) + texelFetch(volume, ivec3(at, 1), 0).y;
    imageStore(sampled, at, sum);
    if (at.x > 1)
        imageStore(canvas, at, imageLoad(canvas, at).wzyx);
}"""


def test_images_are_sampled_fetched_and_stored_to():
    picture = given(v.COMBINED, v.RGBA16_FLOAT, (1, 4, 8, 4), alias=0)
    picture.sampler = v.NEAREST, v.REPEAT, v.CLAMP, v.TRANSPARENT
    framed = replace(
        picture, category="Intermediate", sampler=(v.LINEAR, v.BORDER, v.BORDER, v.WHITE)
    )
    volume = given(v.SAMPLED, v.RG32_INT, (2, 4, 8, 2))
    canvas = given(v.IMAGE, v.RGBA8_UNORM, (4, 8, 4), alias=1)
    sampled = result(v.IMAGE, v.RGBA32_FLOAT, (1, 4, 8, 4))
    segment = Segment(spirv(IMAGES), [[picture, framed, volume, canvas, sampled]], (2, 1, 1))
    file = encode(
        [segment], [picture, volume, canvas], [sampled, result(v.TENSOR, v.I8, (128,), alias=1)]
    )

    feeds = numbers("f2", 1, 4, 8, 4), numbers("i4", 2, 4, 8, 2), numbers("u1", 4, 8, 4, most=256)
    image, (y, x) = feeds[0][0].astype("f4"), np.indices((4, 8))
    total = image[y, (x - 2) % 8] + v.sample(image, x - 1.75, y + 0.25, 1) + feeds[1][1, ..., 1:]
    painted = np.where(x[..., None] > 1, feeds[2][..., ::-1], feeds[2])
    assert_same(run(file, *feeds), [total[None].astype("f4"), painted.view("i1").ravel()])


# Tensors ------------------------------------------------------------------------------------------

ELEMENTS = [
    ("int8_t", v.I8, "i1"),
    ("uint16_t", v.U16, "u2"),
    ("int16_t", v.I16, "i2"),
    ("float16_t", v.F16, "f2"),
    ("float", v.F32, "f4"),
    ("bool", v.BOOL, "?"),
]

# Reads runs that cross both ends of an axis, and writes some that cross one.
SHIFT = """
layout(binding = {0}) uniform tensorARM<{type}, 2> x{0};
layout(binding = {1}) uniform tensorARM<{type}, 2> y{0};
void shift{0}(uint row, uint column) {{
    {type} run[2];
    uint from[] = {{row - 1, column + 2}};
    tensorReadARM(x{0}, from, run, gl_TensorOperandsOutOfBoundsValueARM, {type}(7));
    tensorWriteARM(y{0}, uint[](row, column), run);
}}"""


@pytest.mark.parametrize("vulkan", ["1.0", "1.3"])
@needs("narrow types")
def test_tensors_of_each_type_guard_their_bounds(vulkan):
    source = "layout(local_size_x = 4, local_size_y = 4) in;"
    source += "".join(SHIFT.format(2 * n, 2 * n + 1, type=e[0]) for n, e in enumerate(ELEMENTS))
    calls = [f"shift{2 * n}(at.y, 2 * at.x);" for n in range(len(ELEMENTS))]
    source += f"void main() {{ uvec3 at = gl_GlobalInvocationID; {''.join(calls)} }}"
    resources = [kind(v.TENSOR, e[1], (3, 5)) for e in ELEMENTS for kind in (given, result)]
    file = encode([Segment(spirv(source, vulkan), [resources])], resources[0::2], resources[1::2])

    feeds = [numbers(e[2], 3, 5, most=2 if e[2] == "?" else 30000) for e in ELEMENTS]
    moved = [np.pad(x, ((1, 0), (0, 2)), constant_values=7)[:3, 2:] for x in feeds]
    assert_same(run(file, *feeds), moved)


PASSED = """
#pragma use_vulkan_memory_model
layout(local_size_x = 6) in;
layout(binding = 0) uniform tensorARM<int, 3> a;
layout(binding = 1) uniform tensorARM<int, 3> b;
layout(binding = 2) uniform tensorARM<int, 3> sums;
layout(binding = 3) uniform tensorARM<int, 3> measured;
layout(binding = 4) uniform tensorARM<int, 1> idle;
int last(tensorARM<int, 3> t, uint i) {
    int value;
    tensorReadARM(t, uint[](tensorSizeARM(t, 0) - 1, tensorSizeARM(t, 1) - 1, i), value);
    return value;
}
void add(tensorARM<int, 3> t, uint i, int more) {
    tensorWriteARM(t, uint[](0, 1, i), last(t, i) + more, gl_TensorOperandsNonTemporalARM);
}
void main() {
    uint i = gl_GlobalInvocationID.x;
    add(sums, i, last(a, i) * last(b, i) + int(tensorSizeARM(measured, 2)));
}"""


def passing():
    a, b = (
        given(v.TENSOR, v.I32, (-1, -1, 4)),
        given(v.TENSOR, v.I32, (2, 3, 6), strides=(96, 32, 4)),
    )
    sums, measured = result(v.TENSOR, v.I32, (1, 2, 6)), inner(v.TENSOR, v.I32, (1, 1, 9))
    return encode([Segment(spirv(PASSED, "1.3"), [[a, b, sums, measured]])], [a, b], [sums])


def test_tensors_are_passed_to_functions_and_have_the_shape_of_the_run():
    session = Session(Model(passing()), "vulkan")
    for shape in (1, 2, 4), (3, 5, 4):
        x, y = numbers("i4", *shape), numbers("i4", 2, 3, 6)
        want = np.zeros((1, 2, 6), "i4")
        want[0, 1] = np.pad(x[-1, -1], (0, 2)) * y[-1, -1] + 9
        assert_same(session.run({"x0": x, "x1": y}), [want])


# Alias groups -------------------------------------------------------------------------------------

VIEWS = {v.U8: "u1", v.I8: "i1", v.I16: "i2", v.U16: "u2", v.F16: "f2", v.I32: "i4", v.F32: "f4"}
VIEWS[v.BF16] = ml_dtypes.bfloat16


def alias(x, written, read, device):
    inputs = [given(v.TENSOR, written, x.shape, alias=5)]
    shapes = [(x.nbytes // np.dtype(VIEWS[each]).itemsize,) for each in read]
    outputs = [result(v.BUFFER, *view, alias=5) for view in zip(read, shapes, strict=True)]
    return run(encode([], inputs, outputs), x, device=device)


@pytest.mark.parametrize("written", VIEWS)
def test_the_members_of_an_alias_group_have_the_same_bytes(written):
    # All of float16 but what an exponent of ones makes a NaN, as which no type keeps its bits.
    halves = np.arange(1 << 16, dtype="u2")
    x = np.append(halves[halves & 0x7C00 != 0x7C00], np.array([0x7C00, 0xFC00], "u2"))
    x = x.view(VIEWS[written]).reshape(1, -1)
    outputs = alias(x, written, list(VIEWS), "cpu")
    assert [y.tobytes() == x.tobytes() for y in outputs] == [True] * len(VIEWS)
    if written in (v.F16, v.I32):
        outputs = alias(x, written, [v.I16, v.F16], "vulkan")
        assert [y.tobytes() == x.tobytes() for y in outputs] == [True] * 2


def test_strides_place_an_alias_within_another():
    x = numbers("i2", 60)
    part = {"shape": (2, 3, 2), "strides": (60, 14, 4), "alias": 0}
    want = np.lib.stride_tricks.as_strided(x, part["shape"], part["strides"])
    file = encode([], [given(v.BUFFER, v.I16, (60,), alias=0)], [result(v.TENSOR, v.I16, **part)])
    assert_same(run(file, x, device="cpu"), [want])

    spread = np.zeros_like(x)
    np.lib.stride_tricks.as_strided(spread, part["shape"], part["strides"])[:] = want
    file = encode([], [given(v.TENSOR, v.I16, **part)], [result(v.BUFFER, v.I32, (30,), alias=0)])
    assert_same(run(file, want, device="cpu"), [spread.view("i4")])


# Refusals -----------------------------------------------------------------------------------------


def patched(code, old, new):
    old, new = (np.array(words, "u4").tobytes() for words in (old, new))
    assert old in code
    return code.replace(old, new)


def one_binding(declaration, statement, resource):
    source = f"layout(binding = 0{declaration} it; void main() {{ {statement}; }}"
    return encode([Segment(spirv(source), [[resource]])], [], [resource])


def aliases(*members):
    return encode([], [r for r in members if r.category == "Input"], [members[-1]])


STORE = ", rgba32f) uniform image2D", "imageStore(it, ivec2(0), vec4(1))"
WRITE = ") uniform tensorARM<float, 2>", "tensorWriteARM(it, uint[](0, 0), 1.0)"
WORKGROUP = """
layout(local_size_x = 77) in;
layout(binding = 2) buffer Y { int y; };
void main() { y = 1; }"""
PUSHED = """
layout(push_constant) uniform Pushed { int p; };
layout(binding = 2) buffer Y { int y; };
void main() { y = p; }"""

AT_LOAD = {
    "cut short": lambda: scaling(code=spirv(SCALE)[:-4]),
    "this is not SPIR-V": lambda: scaling(code=b"#version 450" * 4),
    "is not defined": lambda: scaling(code=patched(spirv(SCALE), [5, 4], [5, 4000])),
    "no entry point 'other'": lambda: scaling(entry="other"),
    "workgroup size of 0 x 1 x 1": lambda: scaling(
        code=patched(spirv(WORKGROUP, "1.3"), [77], [0])
    ),
    "dispatches 4 x 0 x 1": lambda: scaling(groups=(4, 0, 1)),
    "binding 0 of set 0 (X): the shader uses it, but the file binds nothing": lambda: scaling(
        sets=[]
    ),
    "(Settings): its resource, float32 of shape 4, is too small": lambda: scaling(
        settings=given(v.UNIFORM, v.F32, (4,))
    ),
    "wants a uniform buffer": lambda: scaling(settings=given(v.BUFFER, v.F32, (5,))),
    "it is a constant": lambda: scaling(y=constant(v.F32, numbers("f4", 21))),
    "stride of 24 bytes along axis 0": lambda: scaling(given(v.BUFFER, v.F32, (3, 7), (24, 4))),
    "an image of its format is [H, W, 4]": lambda: one_binding(
        *STORE, result(v.IMAGE, v.RGBA32_FLOAT, (1, 4, 4, 3))
    ),
    "int32 of shape 2x2, and the shader declares another": lambda: one_binding(
        *WRITE, result(v.TENSOR, v.I32, (2, 2))
    ),
    "float32 of shape 4, and the shader declares another": lambda: one_binding(
        *WRITE, result(v.TENSOR, v.F32, (4,))
    ),
    "alias group 3 is inconsistent: resource 0 is float32 of shape 4x4": lambda: aliases(
        given(v.TENSOR, v.F32, (4, 4), alias=3), result(v.BUFFER, v.F32, (4, 5), alias=3)
    ),
    "resource 1 is int8 of shape 4x4": lambda: aliases(
        given(v.TENSOR, v.F32, (4, 4), alias=3), result(v.BUFFER, v.I8, (4, 4), alias=3)
    ),
    "two of the model's inputs": lambda: aliases(
        *(kind(v.TENSOR, v.F32, (4,), alias=3) for kind in (given, given, result))
    ),
    "GLSL source text": lambda: scaling(code=SCALE),
    "leaves its shader to the application": lambda: scaling(code=b""),
    "push constants": lambda: scaling(code=spirv(PUSHED)),
}


@pytest.mark.parametrize("message", AT_LOAD)
def test_a_faulty_file_is_refused_before_any_device_is_open(message):
    file = AT_LOAD[message]()
    with pytest.raises(Failure) as caught:
        Model(file)
    assert message in caught.value.message
    assert caught.value.status in (Status.BAD_MODEL, Status.UNSUPPORTED)


FEEDS = numbers("f4", 3, 7), numbers("f4", 5)
LATER = {
    "too small": lambda: run(
        scaling(settings=given(v.UNIFORM, v.F32, (-1,))), FEEDS[0], numbers("f4", 3)
    ),
    "nothing has written it": lambda: run(scaling(inner(v.BUFFER, v.F32, (21,))), FEEDS[1]),
    "whose free sizes nothing tells": lambda: run(
        scaling(y=result(v.BUFFER, v.F32, (-1,))), *FEEDS
    ),
    "choose a Vulkan device": lambda: run(scaling(), *FEEDS, device="cpu"),
    "this device cannot run": lambda: run(scaling(), *FEEDS, device="webgpu"),
    "workgroups": lambda: run(scaling(groups=(1, 1 << 31, 1)), *FEEDS),
    "RGBA16_FLOAT": lambda: run(one_binding(*STORE, result(v.IMAGE, v.RGBA16_FLOAT, (2, 2, 4)))),
    "1048576": lambda: run(one_binding(*STORE, result(v.IMAGE, v.RGBA32_FLOAT, (1, 1 << 20, 4)))),
}


@pytest.mark.parametrize("message", LATER)
def test_what_depends_on_the_sizes_or_the_device_is_refused_by_the_session(message):
    with pytest.raises(Failure) as caught:
        LATER[message]()
    assert message in caught.value.message
    assert "shader_0" in caught.value.message
