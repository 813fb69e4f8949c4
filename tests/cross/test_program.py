"""The command line on Windows, as it is installed from an optimised build."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import jobs
from builds import ROOT
from targets import natively

BUILD = ROOT / "build/windows-program"
LIBRARIES = ROOT / "build/windows-libraries"
MODEL, PICTURE = "网络/denoise.param", "网络\\bruité.png"


def test_it_compiles():
    """The host's headers stand in for those of its libraries."""
    flags = ["-std=c11", "-Wall", "-Werror", "-fsyntax-only", f"-I{ROOT}/include"]
    flags += ["-idirafter/usr/include", "-idirafter/usr/include/x86_64-linux-gnu"]
    sources = [*ROOT.glob("cli/*.c"), *ROOT.glob("cli/windows/*.c")]
    subprocess.run(["x86_64-w64-mingw32-gcc", *flags, *sources], check=True)


@pytest.fixture(scope="module")
def installed(windows, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("Programme für Windows")
    if not (LIBRARIES / "Library/lib/libcjson.a").exists():
        subprocess.run([ROOT / "tools/windows-libraries", LIBRARIES], check=True)
    options = ["-DPUMICE_CLI=ON", "-DPUMICE_TESTS=ON", "-DPUMICE_WERROR=ON"]
    options += [f"-DCMAKE_FIND_ROOT_PATH={LIBRARIES}/Library"]
    for arguments in (
        ["--preset", "windows", "-B", BUILD, *options],
        ["--build", BUILD],
        ["--install", BUILD, "--prefix", prefix],
    ):
        subprocess.run(["cmake", *arguments], cwd=ROOT, check=True)
    for dll in LIBRARIES.glob("Library/bin/*.dll"):
        shutil.copy(dll, prefix / "bin")
    return replace(windows, build=prefix / "bin")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "网络").mkdir()
    jobs.ncnn(tmp_path / "网络")
    with Image.open(ROOT / "examples/denoise/noisy.png") as picture:
        picture.crop((0, 0, 48, 40)).save("网络/bruité.png")
    return tmp_path


def pixels(path):
    with Image.open(path) as picture:
        return np.asarray(picture, int)


@pytest.mark.slow
class TestInstalled:
    def test_the_optimised_library_gives_the_native_results(self, installed, folder):
        models = jobs.ncnn(folder) + jobs.executorch(folder) + jobs.vgf(folder)
        jobs.check(replace(installed, build=BUILD), models)

    @pytest.mark.parametrize("suffix", ["png", "jpg", "webp"])
    def test_run_reads_and_replaces_files_in_any_script(self, installed, folder, suffix):
        with Image.open("网络/bruité.png") as picture:
            picture.save(f"фото.{suffix}")
        arguments = ["run", MODEL, "-i", f"фото.{suffix}", "--png", "--device", "cpu", "-o"]
        natively(*arguments, "native")
        for _ in range(2):
            printed = installed.run("pumice", *arguments, installed.path(folder / "结果/🙂")).stdout
        assert "结果\\🙂" in printed
        made, native = folder / "结果/🙂", folder / "native"
        assert {path.name for path in made.iterdir()} == {"0_clean.npy", "0_clean.png"}
        got, want = np.load(made / "0_clean.npy"), np.load(native / "0_clean.npy")
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-5)
        assert np.abs(pixels(made / "0_clean.png") - pixels(native / "0_clean.png")).max() <= 1

    def test_inspect_prints_the_same(self, installed, folder):
        arguments = ["inspect", MODEL, "--json"]
        printed = installed.run("pumice", *arguments).stdout
        assert json.loads(printed) == json.loads(natively(*arguments))

    def test_compile_writes_a_file_that_runs_here(self, installed, folder):
        arguments = ["compile", MODEL, "--device", "cpu", "--shape", "3x40x48", "-o", "编译.pum"]
        for _ in range(2):
            installed.run("pumice", *arguments)
        for model, out in ((MODEL, "plain"), ("编译.pum", "compiled")):
            natively("run", model, "-i", PICTURE, "--device", "cpu", "-o", out)
        np.testing.assert_array_equal(np.load("compiled/0_clean.npy"), np.load("plain/0_clean.npy"))

    @pytest.mark.parametrize("suffix", ["png", "jpg"])
    def test_a_damaged_picture_is_named(self, installed, folder, suffix):
        with Image.open("网络/bruité.png") as picture:
            picture.save(path := folder / f"abîmé.{suffix}")
        path.write_bytes(path.read_bytes()[:100])
        result = installed.run("pumice", "run", MODEL, "-i", path.name, "-o", "out", status=1)
        assert path.name in result.stderr
        assert not (folder / "out").exists()

    def test_a_trace_goes_to_a_file_or_a_device(self, installed, folder):
        arguments = ["bench", MODEL, "-i", PICTURE, "--runs", 1, "--device", "cpu", "--trace"]
        installed.run("pumice", *arguments, "NUL")
        installed.run("pumice", *arguments, "网络\\след.json")
        assert json.loads((folder / "网络/след.json").read_text())
        assert [path.name for path in folder.iterdir()] == ["网络"]

    def test_upscale_does_a_folder_once(self, installed, folder):
        (folder / "相册/été").mkdir(parents=True)
        names = ["été/a.png", "b.JPG", "写" * 80 + ".webp"]
        with Image.open("网络/bruité.png") as picture:
            for name in names:
                picture.save(folder / "相册" / name)
        arguments = ["upscale", "--device", "cpu", "--format", "png", MODEL, "相册\\"]
        natively(*arguments, "native")
        installed.run("pumice", *arguments, "结果\\")
        made = sorted(path for path in (folder / "结果").rglob("*") if path.is_file())
        assert len(made) == len(names)
        for path in made:
            native = folder / "native" / path.relative_to(folder / "结果")
            assert np.abs(pixels(path) - pixels(native)).max() <= 1

        times = [path.stat().st_mtime_ns for path in made]
        installed.run("pumice", *arguments, "结果\\")
        assert [path.stat().st_mtime_ns for path in made] == times

    def test_upscale_knows_an_input_under_another_spelling(self, installed, folder):
        result = installed.run("pumice", "upscale", MODEL, PICTURE, PICTURE.upper(), status=1)
        assert "never overwritten" in result.stderr
