"""What `make && cmake --install build` gives, after it has been moved to another folder."""

import os
import re
import shlex
import subprocess

import pytest

from builds import ROOT

CLIENTS = ROOT / "tests/install"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
EVERY_HEADER = [f"-includepumice/{path.name}" for path in (ROOT / "include/pumice").iterdir()]
VERSION = re.search('define PUM_VERSION "(.*)"', (ROOT / "include/pumice/pumice.h").read_text())[1]


def output_of(*command, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.check_output(command, text=True, env=environment)


def install(prefix, *flags):
    output_of("cmake", "--install", ROOT / "build", "--prefix", prefix, *flags)
    return {str(path.relative_to(prefix)) for path in prefix.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    install(folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def lib(prefix):
    """Distributions name it differently."""
    return next(prefix.rglob("libpumice.a")).parent


def check_client(program, shared, **variables):
    model = ROOT / "examples/denoise/denoise.param"
    assert output_of(program, model, **variables) == f"{VERSION} 0.5\n"
    assert ("[libpumice.so.0]" in output_of("readelf", "--dynamic", program)) == shared


def check_project(folder, *flags):
    output_of("cmake", "-GNinja", "-S", CLIENTS, "-B", folder, *flags)
    output_of("cmake", "--build", folder)
    for name in ("c_pumice", "cpp_pumice", "c_static", "cpp_static"):
        check_client(folder / name, shared=name.endswith("pumice"))


def test_cmake_finds_the_package(prefix, tmp_path):
    flags = " ".join(STRICT + EVERY_HEADER)
    # The flags name headers that CMake's own trials of the compilers cannot find.
    script = tmp_path / "flags.cmake"
    script.write_text(f"add_compile_options({flags})")
    check_project(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_PROJECT_INCLUDE={script}")


@pytest.mark.slow
def test_cmake_takes_the_source_as_a_subdirectory(tmp_path):
    check_project(tmp_path, f"-DPUMICE_SOURCE={ROOT}")
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (tmp_path / "CMakeCache.txt").read_text()
    assert not (tmp_path / "pumice/pumice").exists()


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize(("compiler", "source"), [("cc", "client.c"), ("c++", "client.cpp")])
def test_pkg_config_gives_the_flags(lib, tmp_path, compiler, source, shared):
    query = [
        "pkg-config",
        "--cflags",
        "--libs",
        f"pumice = {VERSION}",
        *["--static"] * (not shared),
    ]
    flags = output_of(*query, PKG_CONFIG_PATH=lib / "pkgconfig")
    flags = shlex.split(flags if shared else flags.replace("-lpumice", "-l:libpumice.a"))
    output_of(compiler, *STRICT, *EVERY_HEADER, CLIENTS / source, *flags, "-o", tmp_path / "client")
    check_client(tmp_path / "client", shared, LD_LIBRARY_PATH=lib)


def test_the_program_finds_the_library_beside_it(prefix):
    assert output_of(prefix / "bin/pumice", "--version") == f"pumice {VERSION}\n"
    assert f"libpumice.so.0 => {prefix}/" in output_of("ldd", prefix / "bin/pumice")


def test_the_static_library_keeps_to_its_prefix(lib):
    listing = output_of("nm", "--extern-only", "--defined-only", lib / "libpumice.a")
    names = re.findall(r"^\w+ \w (\S+)$", listing, re.MULTILINE)
    assert "pum_session_run" in names
    assert [name for name in names if not name.startswith("pum_")] == []


def test_components_share_out_the_files(prefix, lib, tmp_path):
    names = ["runtime", "program", "development"]
    runtime, program, development = (install(tmp_path / n, "--component", n) for n in names)
    folder = lib.relative_to(prefix)
    libraries = ["libpumice.so.0", f"libpumice.so.{VERSION}", "pumice-plugins/onnxruntime.so"]
    assert runtime == {f"{folder}/{name}" for name in libraries}
    assert program == {"bin/pumice", "share/man/man1/pumice.1"}
    assert sorted([*runtime, *program, *development]) == sorted(install(tmp_path / "all"))


def test_the_manual_has_every_command_and_option(prefix):
    page, program = prefix / "share/man/man1/pumice.1", prefix / "bin/pumice"
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=1000n", page]
    typeset = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not typeset.stderr
    manual = " ".join(typeset.stdout.split())

    commands = re.findall(r"^  (\w+) ", output_of(program, "--help"), re.MULTILINE)
    assert {"run", "devices"} <= set(commands)
    for name in commands:
        help_text = output_of(program, name, "--help").removeprefix("usage: ")
        for line in help_text.splitlines():
            assert " ".join(line.split()) in manual
        section = re.search(rf"^   pumice {name}\b.*?^ {{0,3}}\S", typeset.stdout, re.M | re.S)[0]
        assert set(re.findall(r"--[\w-]+", help_text)) <= set(re.findall(r"--[\w-]+", section))
