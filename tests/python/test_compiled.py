"""`pumice compile`, and compiled files in the place of a model."""

import json
import os
import shutil
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

import pum_file
from binding import Model, Session, Status
from builds import ROOT
from cli_models import classifier, classify, difference, files_under, noise, saved
from executorch_fixtures import fixture
from lesser import needs
from onnx_text import assert_same, failure, parse, reference
from pum_file import NEEDED, Section

pytestmark = pytest.mark.usefixtures("in_tmp_path")

MASK = "no-matrices"
VULKAN = ["--device", "vulkan", "--mask", MASK, "--cache", "off"]
GPU = [*VULKAN, "--precision", "fp32"]
CPU = ["--device", "cpu"]
KEPT = ROOT / "tests/compiled/version1.pum"
IMAGE = noise(3, 6, 7)


def bench(pumice, *arguments):
    """What had to be compiled and packed. There must be no warning."""
    result = pumice("bench", *arguments, "--runs", 1, "--json")
    assert result.stderr == ""
    report = json.loads(result.stdout)
    assert report["pipelines"] > 0
    return report["pipelines_compiled"], report["weights_packed"]


def described(pumice, *arguments):
    return json.loads(pumice("inspect", *arguments, "--json").stdout)


def sets_of(pumice, path):
    sets = described(pumice, path)["compiled"]["sets"]
    return [(each["method"], *(x["shape"] for x in each["inputs"])) for each in sets]


def run(pumice, model, *arguments):
    """The outputs, and the warnings."""
    shutil.rmtree("out", ignore_errors=True)
    warnings = pumice("run", model, "-o", "out", *arguments).stderr
    return [np.load(path) for path in sorted(Path("out").iterdir())], warnings


def classified(pumice, model, *flags, image=IMAGE):
    """The warnings of a run of classifier(), which must be right."""
    outputs, warnings = run(pumice, model, "-i", saved("image.npy", image), *flags)
    assert_same(outputs, [classify(image)[name] for name in ("map", "scores")])
    return warnings


@pytest.fixture(scope="module")
def made(pumice, tmp_path_factory):
    """classifier() for two shapes, without its source."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("made"))
        pumice("compile", classifier(), "--shape=3x6x7", "--shape=3x2x9", *GPU, "-o", "net.pum")
        Path("net.param").unlink()
        Path("net.bin").unlink()
        return Path("net.pum").resolve()


# Where the signature matches ----------------------------------------------------------------------


def test_nothing_is_compiled_or_packed_for_its_shapes(pumice, made):
    assert min(bench(pumice, classifier(), "--shape", "3x6x7", *GPU)) > 0
    assert bench(pumice, made, *GPU) == (0, 0)
    assert bench(pumice, made, "--shape", "3x2x9", *GPU) == (0, 0)
    assert classified(pumice, made, *GPU) == ""


def test_another_shape_compiles_but_packs_nothing(pumice, made):
    compiled, packed = bench(pumice, made, "--shape", "3x9x5", *GPU)
    assert (compiled > 0, packed) == (True, 0)
    assert classified(pumice, made, *GPU, image=noise(3, 9, 5)) == ""


def test_the_device_gets_the_weights_that_were_packed(pumice, made):
    """Also through staging memory, which lavapipe needs a mask for."""
    staged = [*GPU, "--mask", f"{MASK},no-unified-memory"]
    pumice("compile", made, *staged, "-o", "staged.pum")
    assert classified(pumice, "staged.pum", *staged) == ""
    sections = pum_file.read("staged.pum")
    zeroed = [replace(s, data=bytes(len(s.data))) if s.tag == b"PACK" else s for s in sections]
    Path("zeroed.pum").write_bytes(pum_file.encode(zeroed))
    (picture, _), _ = run(pumice, "zeroed.pum", "-i", "image.npy", *staged)
    assert (picture == 0.5).all()


@pytest.mark.skipif("PUMICE_WGPU" not in os.environ, reason="needs wgpu-native")
def test_webgpu_is_spared_the_packing(pumice, made):
    flags = ["--device", "webgpu"]
    pumice("compile", made, *flags, "-o", "web.pum")
    assert bench(pumice, "web.pum", *flags)[1] == 0
    assert classified(pumice, "web.pum", *flags) == ""


@needs("the driver's name")
def test_inspect_shows_the_signature(pumice, made):
    device = json.loads(pumice("devices", "--json").stdout)[0]
    found = described(pumice, made, *GPU)
    signature = found["signature"]
    assert (found["format"], signature["matches"]) == ("ncnn", True)
    assert signature["library"].startswith(pumice("--version").stdout.split()[-1] + "+")
    assert (signature["device"], signature["driver"]) == (
        f"vulkan: {device['name']}",
        device["driver"],
    )
    assert sets_of(pumice, made) == [(None, [3, 6, 7]), (None, [3, 2, 9])]
    shown = pumice("inspect", made, *CPU)
    assert all(
        part in shown.stdout for part in (device["driver"], "does not match cpu", "data=3x2x9")
    )
    assert shown.stderr == ""


def test_verify_takes_a_compiled_file(pumice, made):
    result = pumice("verify", made, *GPU)
    assert (result.stdout.splitlines()[-1], result.stderr) == (
        "The device agrees with the CPU.",
        "",
    )


# Where it does not --------------------------------------------------------------------------------


@pytest.mark.parametrize(
    ("flags", "part"),
    [
        (CPU, "device"),
        pytest.param([*GPU, "--mask", "no-subgroups"], "set of features", marks=needs("subgroups")),
    ],
)
def test_another_device_rebuilds_and_says_so(pumice, made, flags, part):
    (warning,) = classified(pumice, made, *flags, "--dump", "all").splitlines()
    assert f"signature of another {part}" in warning
    assert "rebuilt from the source" in warning


@pytest.mark.parametrize(("key", "part"), [("library", "build of Pumice"), ("driver", "driver")])
def test_the_sections_of_another_signature_are_not_used(pumice, made, key, part):
    old = described(pumice, made, *GPU)["signature"][key].encode()
    sections = pum_file.read(made)
    for section in sections:
        if section.tag == b"SIGN":
            section.data = section.data.replace(old, b"-" * len(old))
        if section.tag == b"PACK":  # As another build might have packed it.
            section.data = section.data[::-1]
    Path("other.pum").write_bytes(pum_file.encode(sections))
    assert f"signature of another {part}" in classified(pumice, "other.pum", *GPU)


def test_a_file_of_version_1_runs_and_can_be_refreshed(pumice):
    """The file is never to be written anew. It holds classifier(), compiled for another build."""
    assert [s.tag for s in pum_file.read(KEPT)][:4] == [b"INFO", b"MODL", b"DATA", b"SIGN"]
    assert "rebuilt from the source" in classified(pumice, KEPT, *GPU)
    shutil.copy(KEPT, "net.pum")
    assert pumice("compile", "net.pum", *GPU, "-o", "net.pum").stderr == ""
    assert sets_of(pumice, "net.pum") == [(None, [3, 6, 7]), (None, [3, 2, 9])]
    assert described(pumice, "net.pum")["compiled"]["precision"] == "fp32"
    assert bench(pumice, "net.pum", *GPU) == (0, 0)


def test_later_versions(pumice, made):
    sections = pum_file.read(made)
    sections[0].data += b"more options"
    Path("minor.pum").write_bytes(pum_file.encode([*sections, Section(b"NEW!", b"?")], (1, 7)))
    assert bench(pumice, "minor.pum", *GPU) == (0, 0)
    for file, words in [
        (pum_file.encode([*sections, Section(b"NEW!", b"?", NEEDED)], (1, 7)), "kind of section"),
        (pum_file.MAGIC + struct.pack("<HH", 2, 0), "compiled file of version 2"),
    ]:
        message = failure(Status.UNSUPPORTED, Model, file)
        assert words in message
        assert "Update Pumice" in message


# Damage, beyond what tests/api/test_compiled.c does to every byte ---------------------------------


def test_damage_is_rebuilt_or_refused(pumice, made):
    whole = made.read_bytes()
    places = {section.tag: section.offset for section in pum_file.read(made)}

    def damaged(at):
        Path("bad.pum").write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        return "bad.pum"

    assert "has a damaged section" in classified(pumice, damaged(places[b"PACK"]), *GPU)
    assert "is damaged" in pumice.fails("run", damaged(places[b"DATA"]), "-i", "image.npy", *CPU)


def test_blobs_with_good_checksums_are_still_checked(pumice, made):
    wrong = {b"PACK": lambda data: data[:-16], b"PIPE": lambda data: b"\xff" * len(data)}
    sections = [replace(s, data=wrong.get(s.tag, bytes)(s.data)) for s in pum_file.read(made)]
    Path("odd.pum").write_bytes(pum_file.encode(sections))
    assert bench(pumice, "odd.pum", *GPU) == bench(pumice, classifier(), "--shape", "3x6x7", *GPU)


def test_no_shaders_keeps_its_pipelines_from_the_driver(pumice, made):
    compiled, packed = bench(pumice, made, "--no-shaders", *GPU)
    assert (compiled > 0, packed) == (True, 0)


@pytest.mark.parametrize(
    ("field", "number"), [(2, 0), (2, 65), (2, 2**64 - 64), (3, 2**64 - 1), (3, 2**40), (3, 0)]
)
def test_a_table_with_a_good_checksum_is_still_checked(made, field, number):
    def edit(row):
        return [*row[:field], number, *row[field + 1 :]] if row[0] == b"DATA" else row

    file = pum_file.encode(pum_file.read(made), edit_row=edit)
    assert "is damaged" in failure(Status.BAD_MODEL, Model, file)


def test_options_with_a_good_checksum_are_still_checked(made):
    info, *rest = pum_file.read(made)
    start = struct.pack("<II", 0, 0)
    one_input = start + struct.pack("<6I", 0, 0, 0, 1, 0, 1) + pum_file.text("data")
    for data in [
        *(info.data[:size] for size in range(len(info.data))),
        struct.pack("<II", 0, 3) + info.data[8:],
        start + pum_file.text("forward") + bytes(12),
        start + struct.pack("<II", 0, 1) + pum_file.text("absent") + bytes(8),
        start + struct.pack("<II", 0, 2**32 - 1) + bytes(64),
        one_input + struct.pack("<II", 0, 9) + bytes(100),
        one_input + struct.pack("<IIqI", 0, 1, -1, 0),
        one_input + struct.pack("<IIqI", 0, 1, 2, 4) + bytes(4),
    ]:
        failure(Status.BAD_MODEL, Model, pum_file.encode([replace(info, data=data), *rest]))
    for sections in (rest, [info, *rest[1:]], [info, info, *rest]):
        failure(Status.BAD_MODEL, Model, pum_file.encode(sections))


# Formats and options ------------------------------------------------------------------------------


def test_onnx_with_a_file_for_each_tensor(pumice):
    """One of them has several pieces to its checksum."""
    model = parse(
        "g (float[n, 3] x) => (float[n, 3] y) { s = Gather(w, i) p = Mul(x, s) y = Add(p, b) }"
    )
    tensors = {"w": noise(700_000, 3), "i": np.array([699_999]), "b": noise(3, seed=1)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, n) for n, x in tensors.items())
    feeds = {"x": noise(2, 3)}
    expected = reference(model, feeds)
    Path("model").mkdir()
    apart = {"all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(model, "model/m.onnx", save_as_external_data=True, **apart)
    pumice("compile", "model/m.onnx", "--shape", "2x3", *CPU, "-o", "m.pum")
    shutil.rmtree("model")
    assert [section.tag for section in pum_file.read("m.pum")].count(b"FILE") == 3
    pumice("compile", "m.pum", *CPU, "-o", "again.pum")
    assert Path("again.pum").read_bytes() == Path("m.pum").read_bytes()
    for source in (Path("m.pum"), Path("m.pum").read_bytes()):
        assert_same(Session(Model(source)).run(feeds), expected)


def test_the_stages_of_a_run_and_an_input_that_steers(pumice):
    text = """g (float[6] x, int64[2] s, float[3] p) => (float[a, b] y, float[c] z) {
        r = Reshape(x, s)  y = Exp(r)
        e = Exp(p)  k = Greater(e, p)  c = Compress(e, k)  z = Sin(c) }"""
    onnx.save(parse(text), "m.onnx")
    inputs = ["-i", saved("x.npy", noise(6)), "-i", saved("s.npy", np.array([3, 2]))]
    inputs += ["-i", saved("p.npy", noise(3))]
    pumice("compile", "m.onnx", *inputs, *GPU, "-o", "m.pum")
    assert noise(6).tobytes() not in Path("m.pum").read_bytes()
    pumice("compile", "m.pum", *GPU, "-o", "m.pum")
    report = json.loads(pumice("bench", "m.pum", *inputs, *GPU, "--runs", 1, "--json").stdout)
    assert (report["pipelines"] > 1, report["pipelines_compiled"]) == (True, 0)


def test_every_method_of_a_program(pumice):
    case = fixture("container/methods")
    Path("m.pte").write_bytes(case.program("xnnpack"))
    pumice("compile", "m.pte", "--method", "twice", *GPU, "-o", "m.pum")
    assert {("forward", (2, 4)), ("get_count",)} <= {
        (method, *map(tuple, shapes)) for method, *shapes in sets_of(pumice, "m.pum")
    }
    for index, flags in enumerate([["--method", "forward"], []]):
        np.savez("in.npz", *case.inputs(index))
        assert_same(run(pumice, "m.pum", "-i", "in.npz", *flags, *GPU)[0], case.outputs(index))
        assert bench(pumice, "m.pum", *flags, *GPU) == (0, 0)


@pytest.mark.parametrize("name", ["m.ptd", "_default_external_constant.ptd", "named"])
def test_a_program_takes_its_data_along(pumice, name):
    case = fixture("container/external_weights")
    Path("m.pte").write_bytes(case.program("portable"))
    Path(name).write_bytes(case.files["portable.ptd"])
    pumice("compile", "m.pte", *CPU, "-o", "m.pum", *(["--weights", name] * (name == "named")))
    Path(name).unlink()
    model = Model(Path("m.pum"))
    assert_same(Session(model).run(case.feeds(model)), case.outputs())


@needs("Vulkan 1.1")
def test_vgf_with_a_shader_of_its_own(pumice):
    with np.load(ROOT / "tests/vgf/chains/int8_passes.npz") as file:
        arrays = dict(file)
    Path("m.vgf").write_bytes(arrays.pop("model").tobytes())
    expected = arrays.pop("output")
    inputs = [word for key, x in arrays.items() for word in ("-i", saved(f"{key}.npy", x))]
    pumice("compile", "m.vgf", *GPU, "-o", "m.pum")
    assert bench(pumice, "m.pum", *GPU) == (0, 0)
    np.testing.assert_array_equal(run(pumice, "m.pum", *inputs, *GPU)[0][0], expected, strict=True)


def test_its_options_are_the_defaults(pumice):
    flags = ["--random-weights", "--precision", "fp16", "--output", "mixed", "--no-fallback"]
    image = ["-i", saved("image.npy", IMAGE), *VULKAN]
    pumice("compile", classifier(), *image, *flags, "-o", "net.pum")
    assert bench(pumice, "net.pum", *VULKAN) == (0, 0)
    (expected,), _ = run(pumice, "net.param", *image, *flags)
    np.testing.assert_array_equal(run(pumice, "net.pum", *image)[0], [expected])
    assert files_under("out") == ["0_mixed.npy"]
    (exact,), _ = run(pumice, "net.pum", *image, "--precision", "fp32")
    assert 0 < np.abs(exact - expected).max() < 1e-2


@pytest.mark.parametrize(
    "shapes", ["2 2 5 5", "a=2 b=2 b=5 a=5", "2 b=2 5 5", "b=2 2 a=5 b=5"], ids=str
)
def test_shapes_fall_into_sets(pumice, shapes):
    pumice("compile", difference(), *(f"--shape={s}" for s in shapes.split()), *CPU, "-o", "m.pum")
    assert sets_of(pumice, "m.pum") == [(None, [2], [2]), (None, [5], [5])]


def test_open_sizes_are_left_for_later(pumice):
    assert "--shape data=" in pumice("compile", classifier(), *CPU, "-o", "net.pum").stderr
    assert classified(pumice, "net.pum", *CPU) == ""


def test_a_failure_changes_no_file(pumice):
    command = ["compile", classifier(), *CPU]
    Path("old.pum").write_text("old")
    Path("folder").mkdir()
    before = {name: Path(name).is_file() and Path(name).read_bytes() for name in files_under()}
    assert "needs a file to write" in pumice.fails(*command, status=2)
    assert "channels" in pumice.fails(*command, "--shape", "4x2x2", "-o", "old.pum")
    assert "absent" in pumice.fails(*command, "--output", "absent", "-o", "old.pum")
    for path, words in [("net.bin", "model itself"), ("folder", "folder"), ("old.pum/x", "write")]:
        assert words in pumice.fails(*command, "--shape", "3x2x2", "-o", path)
    assert before == {n: Path(n).is_file() and Path(n).read_bytes() for n in files_under()}


# The cache on disk --------------------------------------------------------------------------------


def test_two_processes_fill_one_cache(pumice):
    flags = [classifier(), "-i", saved("image.npy", IMAGE), *GPU, "--cache", "shared"]
    both = [
        subprocess.Popen([pumice.program, "run", *flags, "-o", folder], env=pumice.environment())
        for folder in "ab"
    ]
    assert [process.wait() for process in both] == [0, 0]
    for folder in "ab":
        assert_same([np.load(f"{folder}/0_map.npy")], [classify(IMAGE)["map"]])
    assert bench(pumice, *flags)[0] == 0
