"""`pip install`, into a fresh environment, and what it gives outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import pumice
from builds import ROOT
from cli_models import difference, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SOURCES = ["cli", "cmake", "include", "plugins", "python", "src"]
SOURCES += ["CMakeLists.txt", "LICENSE", "README.md", "pyproject.toml"]
UNOPTIMISED = {"SKBUILD_CMAKE_BUILD_TYPE": "None"}
# Takes the library's objects from the optimised build, as ccache would. Slow tests compile them.
LAUNCHER = """#!/bin/sh
for word; do
    case $previous$word in -oCMakeFiles/pumice_*/src/*.o) exec cp "$BUILT/$word" "$word" ;; esac
    previous=$word
done
exec "$@"
"""
CLIENT = """
import pumice
model: pumice.Model = pumice.load("net.param", device="vulkan", precision="fp32")
print(pumice.__file__, model.run([5, 7], b=[1, 2])[0].tolist())
"""


def call(*command, env=None, **options):
    """Without the variables by which the build's own package and library could be found."""
    own = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(command, env=own | (env or {}), text=True, **options)


def copy_sources():
    """What is being tested, whether it is committed or not. No test or tool comes along."""
    Path("source").mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, f"source/{name}")
    return Path("source").absolute()


def install(python, requirement, env=None):
    """The tests' own pip does it, which saves installing another."""
    call(python, "-m", "venv", "--without-pip", "env")
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", "env"]
    call(*pip, "install", "--quiet", "--no-compile", requirement, env=env)
    shutil.rmtree("source", ignore_errors=True)


def check_installation():
    model = difference()
    place, result = call("env/bin/python", "-c", CLIENT).split(maxsplit=1)
    package = Path(place).parent
    assert (package.is_relative_to(Path("env").absolute()), result) == (True, "[4.0, 5.0]\n")
    assert all((package / name).exists() for name in ("py.typed", "_native.pyi", "_native.abi3.so"))

    assert (package / "lib/pumice-plugins/onnxruntime.so").exists()

    assert pumice.__version__ in call("env/bin/pumice", "--version")
    inputs = ["-i", saved("a.npy", [5.0]), "-i", saved("b.npy", [2.0])]
    call("env/bin/pumice", "run", model, *inputs, "--device", "cpu")
    assert Path("0_y.npy").exists()
    with pytest.raises(subprocess.CalledProcessError, match="status 2"):
        call("env/bin/python", "-m", "pumice", "run", stderr=subprocess.DEVNULL)
    return package


def test_from_a_git_url():
    source = copy_sources()
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "test"]:
        call(*git, *command, "--quiet" if command[0] != "add" else "--all")
    launcher = Path("launcher").absolute()
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o755)
    reuse = {"CMAKE_C_COMPILER_LAUNCHER": str(launcher), "BUILT": str(ROOT / "build")}
    install(sys.executable, f"git+{source.as_uri()}", UNOPTIMISED | reuse)
    check_installation()


@pytest.mark.slow
def test_from_the_folder():
    install(sys.executable, f"{copy_sources()}[onnxruntime]")
    check_installation()
    # The plug-in finds the wheel beside its own, though no Python is on the path.
    on_plug_in = CLIENT.replace("vulkan", "onnxruntime")
    assert "[4.0, 5.0]" in call("env/bin/python", "-c", on_plug_in, env={"PATH": ""})
    Path("client.py").write_text(CLIENT)
    call(
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--python-executable",
        "env/bin/python",
        "client.py",
    )


@pytest.mark.slow
def test_a_missing_library_is_named_with_the_fix():
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", copy_sources()]
    with pytest.raises(subprocess.CalledProcessError) as caught:
        call(*command, env={"PKG_CONFIG_LIBDIR": "/absent"}, stderr=subprocess.STDOUT)
    assert "libwebp" in caught.value.output
    assert "make setup" in caught.value.output


@pytest.mark.slow
def test_one_wheel_serves_every_python():
    """PUMICE_PYTHONS names further interpreters, separated like PATH."""
    pip = [sys.executable, "-m", "pip"]
    call(*pip, "wheel", "--quiet", "--no-deps", copy_sources(), env=UNOPTIMISED)
    (wheel,) = Path().glob(f"pumice-{pumice.__version__}-cp310-abi3-*.whl")
    assert sum("libpumice" in name for name in zipfile.ZipFile(wheel).namelist()) == 1
    others = filter(None, os.environ.get("PUMICE_PYTHONS", "").split(os.pathsep))
    for python in sys.executable, *others:
        install(python, wheel.absolute())
        check_installation()
        shutil.rmtree("env")
