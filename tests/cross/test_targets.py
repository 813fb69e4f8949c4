"""The library on Windows and on AArch64 gives what it gives here."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

import abi
import jobs
import targets
from onnx_text import floats, parse

FOLDER = "größe 模型 🙂"  # As in base.c.


@pytest.fixture
def folder(tmp_path):
    (tmp_path / FOLDER).mkdir()
    return tmp_path / FOLDER


@pytest.mark.parametrize(
    "models", [jobs.ncnn, jobs.onnx_with_external_weights, jobs.executorch, jobs.vgf]
)
def test_models_give_the_native_results(target, folder, models):
    jobs.check(target, models(folder))


def test_the_static_library_runs_a_model(target, folder):
    jobs.check(target, jobs.ncnn(folder), program="cross_probe_static")


def test_a_plug_in_is_found_by_name_and_by_path(target, folder):
    [built] = target.build.glob("examples/example.*")
    shutil.copy(built, folder / f"adder{built.suffix}")
    model = parse(
        "g (float[4,3] x, float[4,3] y) => (float[4,3] z) { s = Add(x, y) z = Mul(s, x) }"
    )
    onnx.save(model, folder / "sum.onnx")
    models = [jobs.Job(folder / "sum.onnx", [floats(4, 3), floats(4, 3, seed=1)])]
    jobs.check(target, models, device="adder", env={"PUMICE_PLUGINS": target.path(folder)})
    jobs.check(target, models, device=target.path(built))


def test_a_file_that_was_compiled_here_runs_there(target, folder):
    [job] = jobs.ncnn(folder)
    compiled = folder / "denoise.pum"
    targets.natively("compile", job.path, "--device", "cpu", "--shape", "3x20x28", "-o", compiled)
    jobs.check(target, [replace(job, path=compiled)])


def test_a_missing_file_is_named(target, folder):
    [[line]] = jobs.probe(target, [jobs.Job(folder / "ない.onnx", [])])
    assert line.startswith(f"error cannot open {target.path(folder / 'ない.onnx')}: ")


def test_files_threads_and_libraries(target, tmp_path, folder):
    for age, name in enumerate(["ж.old", "d.old", "a.old", "ç.old", "precious"]):
        (folder / name).write_text("12345")
        os.utime(folder / name, (10_000 - age, 10_000 - age))
    for place in (tmp_path, folder):
        shutil.copy(target.build / target.library, place / "planted.dll")
    env = {"GREETING": FOLDER, "XDG_CACHE_HOME": str(tmp_path)}
    target.run("cross_base", cwd=tmp_path, env=env)

    left = {path.name for path in folder.iterdir()}
    assert left == {"ж.old", "d.old", "precious", "planted.dll", "new"}
    assert [path.read_bytes() for path in (folder / "new").iterdir()] == [b"two\nlines"]
    if prefix := target.environment.get("WINEPREFIX"):
        [entry] = Path(prefix).glob("drive_c/users/*/AppData/Local/pumice/cache/entry")
    else:
        entry = tmp_path / "pumice/entry"
    assert entry.read_text() == "cached"


def test_the_dll_exports_the_interface_and_needs_only_windows(windows):
    command = ["x86_64-w64-mingw32-objdump", "-p"]
    dll = subprocess.check_output([*command, windows.build / windows.library], text=True)
    assert sorted(re.findall(r"DLL Name: (\S+)", dll)) == ["KERNEL32.dll", "msvcrt.dll"]
    declared = {key.split()[1] for key in abi.read_headers() if key.startswith("function ")}
    assert set(re.findall(r"^\t\[ *\d+\] (\w+)$", dll, re.MULTILINE)) == declared

    client = [*command, windows.build / "cross_probe_static.exe"]
    assert "pum_" not in subprocess.check_output(client, text=True)


@pytest.mark.parametrize("triple", ["x86_64-w64-mingw32", "aarch64-linux-gnu"])
def test_structs_are_laid_out_as_they_are_here(triple):
    assert abi.read_headers(target=triple) == abi.read_headers()


@pytest.mark.slow
def test_vulkan_under_wine(tmp_path, folder):
    """Wine passes Vulkan on to the host's driver, which takes a display and a whole prefix."""
    windows = targets.windows(tmp_path / "wine")
    windows.launcher[:0] = ["xvfb-run", "--auto-servernum"]
    models = jobs.ncnn(folder) + jobs.onnx_with_external_weights(folder)
    try:
        jobs.check(windows, models, device="vulkan")
    finally:
        targets.stop_wine(windows)
    assert list((tmp_path / "wine/drive_c/users").glob("*/AppData/Local/pumice/cache/*"))
    shutil.rmtree(tmp_path / "wine")
