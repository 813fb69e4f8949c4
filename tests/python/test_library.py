"""The optimised shared library, as an application meets it."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ROOT / "build/libpumice.so"
HEADERS = sorted((ROOT / "include/pumice").glob("*.h"))
LINK = [f"-I{ROOT}/include", f"-L{LIBRARY.parent}", f"-Wl,-rpath,{LIBRARY.parent}", "-lpumice"]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def symbols(which):
    lines = output_of("nm", "--dynamic", which, LIBRARY).splitlines()
    return {line.split()[-1].partition("@")[0] for line in lines}


def test_is_under_two_megabytes_when_stripped(tmp_path):
    output_of("strip", "-o", tmp_path / "stripped.so", LIBRARY)
    assert (tmp_path / "stripped.so").stat().st_size < 2_000_000


def test_needs_only_libc_and_libm():
    needed = re.findall(r"\(NEEDED\).*\[(\w+)", output_of("readelf", "--dynamic", LIBRARY))
    assert sorted(needed) == ["libc", "libm"]


def test_can_neither_abort_nor_print():
    forbidden = {"abort", "exit", "_exit", "__assert_fail", "stdout", "stderr", "printf", "puts"}
    assert not symbols("--undefined-only") & forbidden


@pytest.mark.parametrize("header", [header.name for header in HEADERS])
@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_header_serves_c_and_cxx(tmp_path, language, standard, header):
    source, program = tmp_path / "source", tmp_path / "program"
    source.write_text(
        f"#include <pumice/{header}>\n"
        "#include <string.h>\n"
        "int main(void) { return strcmp(pum_version(), PUM_VERSION) != 0; }\n"
    )
    output_of("cc", "-x", language, f"-std={standard}", *STRICT, source, *LINK, "-o", program)
    assert subprocess.run([program], check=False).returncode == 0


def test_the_code_for_android_compiles(tmp_path):
    source, built = ROOT / "src/gpu/vulkan/android.c", tmp_path / "android.o"
    flags = ["-std=c11", "-DVK_USE_PLATFORM_ANDROID_KHR", "-Wno-missing-field-initializers"]
    output_of(
        "cc", *STRICT, *flags, f"-I{ROOT}/include", f"-I{ROOT}/src", "-c", source, "-o", built
    )
    assert b"vkGetAndroidHardwareBufferPropertiesANDROID" in built.read_bytes()


def test_example_removes_noise(tmp_path):
    program = tmp_path / "denoise"
    output_of("cc", *STRICT, ROOT / "examples/denoise.c", *LINK, "-lm", "-o", program)
    report = output_of(program, ROOT / "examples/denoise/denoise.param")
    before, after = map(float, re.match(r"noise (\S+) before, (\S+) after", report).groups())
    assert after < before / 3
