"""The library on Windows and on AArch64 gives what it gives here."""

import os
import re
import shutil
import subprocess

import pytest

import jobs
import targets
from binding import ROOT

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


def test_a_missing_file_is_named(target, folder):
    [[line]] = jobs.probe(target, [jobs.Job(folder / "ない.onnx", [])])
    assert line.startswith(f"error cannot open {target.path(folder / 'ない.onnx')}: ")


def test_files_threads_and_libraries(target, tmp_path, folder):
    for age, name in enumerate(["б.old", "d.old", "a.old", "ç.old", "precious"]):
        (folder / name).write_text("12345")
        os.utime(folder / name, (10_000 - age, 10_000 - age))
    for place in (tmp_path, folder):
        shutil.copy(target.build / target.library, place / "planted.dll")
    cache = target.path(folder / "cache")
    env = {"GREETING": FOLDER, "XDG_CACHE_HOME": cache, "LOCALAPPDATA": cache}
    target.run("cross_base", cwd=tmp_path, env=env)

    left = {path.name for path in folder.iterdir()}
    assert left == {"б.old", "d.old", "precious", "planted.dll", "new", "cache"}
    assert [path.read_bytes() for path in (folder / "new").iterdir()] == [b"two\nlines"]
    assert [path.read_text() for path in folder.glob("cache/pumice/**/entry")] == ["cached"]


def test_the_dll_exports_the_interface_and_needs_only_windows(windows):
    command = ["x86_64-w64-mingw32-objdump", "-p"]
    dll = subprocess.check_output([*command, windows.build / windows.library], text=True)
    assert sorted(re.findall(r"DLL Name: (\S+)", dll)) == ["KERNEL32.dll", "msvcrt.dll"]
    headers = "".join(path.read_text() for path in (ROOT / "include/pumice").iterdir())
    declared = re.findall(r"^PUM_API [^(]*\b(\w+)\(", headers, re.MULTILINE)
    assert set(re.findall(r"^\t\[ *\d+\] (\w+)$", dll, re.MULTILINE)) == set(declared)

    client = [*command, windows.build / "cross_probe_static.exe"]
    assert "pum_" not in subprocess.check_output(client, text=True)


@pytest.mark.slow
def test_vulkan_under_wine(tmp_path, folder):
    """Wine passes Vulkan on to the host's driver, which takes a display and a whole prefix."""
    windows = targets.windows(tmp_path / "wine")
    windows.launcher.insert(0, "xvfb-run")
    windows.launcher.insert(1, "--auto-servernum")
    models = jobs.ncnn(folder) + jobs.onnx_with_external_weights(folder)
    try:
        jobs.check(windows, models, device="vulkan")
    finally:
        targets.stop_wine(windows)
    assert list((tmp_path / "wine/drive_c/users").glob("*/AppData/Local/pumice/cache/*"))
    shutil.rmtree(tmp_path / "wine")
