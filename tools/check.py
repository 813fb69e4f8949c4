"""Runs the stages of `make test` and counts their results.

Every stage runs even if an earlier one failed, unless it needs a build that failed. The last line
counts cmocka cases and pytest tests; a failed build or linter counts as one failure.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from threading import Lock, Thread
from unittest.mock import patch
from xml.etree import ElementTree

import includes
import lines

ROOT = Path(__file__).resolve().parents[1]
RELEASE, SANITIZE, WEB = ROOT / "build", ROOT / "build/sanitize", ROOT / "build/web"
THREADS, COVERAGE = ROOT / "build/threads", ROOT / "build/coverage"
C_FILES = includes.c_files(ROOT, ["src", *includes.CLIENTS, "tests", "bench"])
WEB_C_FILES = includes.c_files(ROOT, ["web"])
WINDOWS_C_FILES = [path for path in C_FILES if path.parent.name == "windows"]
CLANG_FORMAT, CLANG_TIDY = "clang-format-14", "clang-tidy-14"
ENV = ROOT / "tools/env"
WORKERS = "2"
TIDY_BATCH = 8  # Files for one process, which is slow to start.
WEB_TOOLS = ["clang-14", "wasm-ld-14", "chromium", "npm", "tsc"]
CROSS_TOOLS = ["x86_64-w64-mingw32-gcc", "/usr/lib/wine/wine64", "clang-14", "qemu-aarch64"]
CROSS_BUILDS = ["test-windows", "test-aarch64"]

# Tests that run whole networks or start many processes, which takes too long under the sanitizers.
OPTIMISED_TESTS = [
    "tests/python/test_bench.py",
    "tests/python/test_compiled.py",
    "tests/python/test_ncnn_models.py",
    "tests/python/test_onnx_models.py",
    "tests/python/test_plugin_onnxruntime.py",
    "tests/python/test_upscale_models.py",
    "tests/python/test_vgf_models.py",
    "tests/python/test_webgpu.py",
]
# Those that the slow stage runs again, with WebGPU in the place of Vulkan.
WEBGPU_TESTS = [
    "tests/python/test_executorch_fixtures.py",
    "tests/python/test_ncnn_models.py",
    "tests/python/test_onnx_models.py",
    "tests/python/test_vgf_models.py",
    "tests/python/test_vgf_ops.py",
]
# The stage `lesser` runs these on each of its devices: they check results, with kernels of our own.
LESSER_PROGRAMS = (
    "api_(calls|memory)|gpu_tiers|plan_(attention|memory|ops|random|ranges|state|tiles)"
)
LESSER_TESTS = [
    "tests/python/test_executorch_fixtures.py",
    "tests/python/test_ncnn_detection.py",
    "tests/python/test_ncnn_layers.py",
    "tests/python/test_ncnn_products.py",
    "tests/python/test_onnx_control.py",
    "tests/python/test_vgf_ops.py",
]
# Each device's variables, and what it leaves out. With four bindings a GRU has no kernel, and less
# is fused. Lavapipe's subgroups have a thread for each 32 bits of its vectors.
LESSER_DEVICES = [
    (
        {"PUMICE_MASK": "minimal,non-coherent,no-unified-memory"},
        "not (recurren or one_dispatch or residual_block)",
    ),
    ({"LP_NATIVE_VECTOR_WIDTH": "128"}, ""),
    ({"LP_NATIVE_VECTOR_WIDTH": "512"}, ""),
]


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.failures: list[str] = []
        self.omissions: list[str] = []

    def add(self, outcome: str, name: str, count: int = 1) -> None:
        self.counts[outcome] += count
        if count and outcome != "passed":
            (self.failures if outcome == "failed" else self.omissions).append(name)

    def require(self, name: str, succeeded: bool) -> bool:
        self.add("failed", name, int(not succeeded))
        return succeeded


def run(*command: str | Path, program: Path | None = None) -> bool:
    environment = os.environ | ({"PUMICE": str(program)} if program else {})
    return subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode == 0


def run_quietly(*command: str | Path) -> bool:
    """Shows the command's output only if it fails."""
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def python_tool(*command: str) -> bool:
    return run(sys.executable, "-m", *command)


def once(action: Callable[[str], bool]) -> Callable[[str], bool]:
    """Does `action` once for each preset, whichever threads ask."""
    cached, locks = cache(action), defaultdict[str, Lock](Lock)

    def locked(preset: str) -> bool:
        with locks[preset]:
            return cached(preset)

    return locked


@once
def configure(preset: str) -> bool:
    return run_quietly("cmake", "--preset", preset)


@once
def build(preset: str) -> bool:
    return configure(preset) and run_quietly("cmake", "--build", "--preset", preset, "--", "-k0")


def build_shaders() -> bool:
    """Tests and examples include their compiled shaders."""
    command = ["cmake", "--build", "--preset", "sanitize", "--target", "shaders"]
    return configure("sanitize") and run_quietly(*command)


def build_ahead(stages: list[str]) -> None:
    """Makes the builds of later stages at the lowest priority, whenever a core is idle."""
    os.nice(19)  # On Linux, for this thread alone.
    for stage, tools, presets in [
        ("python", [], ["strict"]),
        ("web", WEB_TOOLS, ["web"]),
        ("cross", CROSS_TOOLS, CROSS_BUILDS),
    ]:
        if stage in stages and all(map(shutil.which, tools)):
            all(map(build, presets))


def has_tools(tally: Tally, tools: list[str], purpose: str) -> bool:
    missing = [tool for tool in tools if not shutil.which(tool)]
    tally.add("skipped", f"{purpose}, for want of {', '.join(missing)}", int(bool(missing)))
    return not missing


def tidy(files: list[Path], build_folder: Path, *flags: str) -> bool:
    """The compile commands carry -Werror, so this also holds the code to clang's warnings."""
    sources = [path for path in files if path.suffix == ".c"]
    command = [CLANG_TIDY, "--quiet", "-p", str(build_folder), *flags]
    batches = [sources[first : first + TIDY_BATCH] for first in range(0, len(sources), TIDY_BATCH)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(lambda batch: run_quietly(*command, *batch), batches)))


def lint(tally: Tally) -> None:
    violations = list(includes.violations(ROOT))
    print(*violations, sep="\n", end="\n" if violations else "")
    tally.require("includes", not violations)
    tally.require("ruff check", python_tool("ruff", "check", "--quiet"))
    tally.require("ruff format", python_tool("ruff", "format", "--quiet", "--diff"))
    tally.require("mypy", python_tool("mypy", "--no-error-summary"))
    if not (shutil.which(CLANG_FORMAT) and shutil.which(CLANG_TIDY)):
        tally.add("skipped", f"the lint of C, which needs {CLANG_FORMAT} and {CLANG_TIDY}")
        return
    tally.require(
        "clang-format", run(CLANG_FORMAT, "--dry-run", "--Werror", *C_FILES, *WEB_C_FILES)
    )
    native = [path for path in C_FILES if path not in WINDOWS_C_FILES]
    tally.require("clang-tidy", build_shaders() and tidy(native, SANITIZE))
    if has_tools(tally, CROSS_TOOLS, "the lint of the code for Windows"):
        # Two thirds of the time would go into the intrinsics that windows.h includes.
        folder, flag = ROOT / "build/test-windows", "--extra-arg=-D__X86INTRIN_H"
        tidied = configure("test-windows") and tidy(WINDOWS_C_FILES, folder, flag)
        tally.require("clang-tidy of the code for Windows", tidied)
    if has_tools(tally, WEB_TOOLS, "the lint of web/"):
        tally.require("clang-tidy of web/", configure("web") and tidy(WEB_C_FILES, WEB))
        tally.require("tsc", run("tsc", "--project", "web"))


def format_sources(tally: Tally) -> None:
    tally.require("clang-format", run(CLANG_FORMAT, "-i", *C_FILES, *WEB_C_FILES))
    tally.require("ruff format", python_tool("ruff", "format"))


def count_cmocka(tally: Tally, program: ElementTree.Element) -> None:
    """Counts the cases in one program's output. A case that began and did not end has failed."""
    name, output = program.get("name", ""), program.findtext("system-out", "")
    passed = output.count("[       OK ]")
    skipped = sum(map(int, re.findall(r"\[  SKIPPED \] (?:\S+: )?(\d+) test\(s\)", output)))
    unfinished = output.count("[ RUN      ]") - passed - skipped
    tally.add("passed", name, passed)
    tally.add("skipped", f"cases of {name}", skipped)
    # A program can also fail after its last case, with a leak.
    tally.add("failed", name, max(unfinished, int(program.get("status") != "run")))


def count_pytest(tally: Tally, test: ElementTree.Element) -> None:
    name = f"{test.get('classname')}.{test.get('name')}"
    if test.find("failure") is not None or test.find("error") is not None:
        tally.add("failed", name)
    else:
        tally.add("passed" if test.find("skipped") is None else "skipped", name)


def run_suite(tally: Tally, runner: str, *arguments: str | Path, program: Path) -> None:
    """Runs ctest or pytest in the environment of the tests, and counts its JUnit report."""
    report = program.parent / f"{runner}.xml"
    report.unlink(missing_ok=True)
    flag, count = {
        "ctest": ("--output-junit", count_cmocka),
        "pytest": ("--junit-xml", count_pytest),
    }[runner]
    failed_before = tally.counts["failed"]
    succeeded = run(ENV, runner, flag, report, *arguments, program=program)
    for test in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        count(tally, test)
    tally.require(runner, succeeded or tally.counts["failed"] > failed_before)


def run_programs(tally: Tally, folder: Path, pattern: str = ".") -> None:
    flags = ["--parallel", WORKERS, "--output-on-failure", "--no-tests=error", "--timeout", "3600"]
    flags += ["--test-output-size-passed", "10000000", "--test-output-size-failed", "10000000"]
    run_suite(
        tally, "ctest", "--test-dir", folder, "-R", pattern, *flags, program=folder / "pumice"
    )


def c_tests(tally: Tally) -> None:
    if tally.require("the sanitized build", build("sanitize")):
        run_programs(tally, SANITIZE)


def python_tests(tally: Tally) -> None:
    if not tally.require("the builds that pytest needs", build("strict") and build("sanitize")):
        return
    flags = ["--quiet", "--numprocesses", WORKERS]
    ignored = [f"--ignore={path}" for path in OPTIMISED_TESTS]
    run_suite(tally, "pytest", *flags, *ignored, program=SANITIZE / "pumice")
    run_suite(tally, "pytest", *flags, *OPTIMISED_TESTS, program=RELEASE / "pumice")


def web_tests(tally: Tally, *flags: str) -> None:
    """The optimised library gives the results to compare with."""
    if not has_tools(tally, WEB_TOOLS, "the tests of web/"):
        return
    if tally.require("the builds for the web", build("strict") and build("web")):
        run_suite(tally, "pytest", "--quiet", "tests/web", *flags, program=RELEASE / "pumice")


def cross_tests(tally: Tally, *flags: str) -> None:
    """The optimised library gives the results to compare with."""
    if not has_tools(tally, CROSS_TOOLS, "the tests for Windows and AArch64"):
        return
    if tally.require("the cross builds", all(map(build, ["strict", *CROSS_BUILDS]))):
        run_suite(tally, "pytest", "--quiet", "tests/cross", *flags, program=RELEASE / "pumice")


def webgpu_tests(tally: Tally) -> None:
    if tally.require("the optimised build", build("strict")):
        flags = ["--quiet", "--numprocesses", WORKERS, "-m", "", *WEBGPU_TESTS]
        with patch.dict(os.environ, PUMICE_ALL_ON_WEBGPU="1"):
            run_suite(tally, "pytest", *flags, program=RELEASE / "pumice")


def thread_tests(tally: Tally) -> None:
    """The validation layer's locks would order what the library leaves unordered."""
    if tally.require("the build with ThreadSanitizer", build("threads")):
        with patch.dict(os.environ, PUMICE_NO_VALIDATION="1"):
            run_programs(tally, THREADS, "api_threads")


def lesser_tests(tally: Tally) -> None:
    if not tally.require("the builds for lesser devices", build("strict") and build("sanitize")):
        return
    for variables, selection in LESSER_DEVICES:
        print(*(f"{name}={value}" for name, value in variables.items()), flush=True)
        # Mesa's cache would give lavapipe code for another width of vectors, which can crash it.
        cache_folder = RELEASE / f"cache/mesa-{variables.get('LP_NATIVE_VECTOR_WIDTH', 'default')}"
        cache_folder.mkdir(parents=True, exist_ok=True)
        with patch.dict(os.environ, variables, MESA_SHADER_CACHE_DIR=str(cache_folder)):
            run_programs(tally, SANITIZE, LESSER_PROGRAMS)
            flags = ["--quiet", "--numprocesses", WORKERS, "-k", selection, *LESSER_TESTS]
            run_suite(tally, "pytest", *flags, program=RELEASE / "pumice")


def count_lines(tally: Tally) -> None:
    """Some tests look at the optimised library, whichever program they are given."""
    if not tally.require("the builds for coverage", build("strict") and build("coverage")):
        return
    for counts in COVERAGE.rglob("*.gcda"):
        counts.unlink()
    run_programs(tally, COVERAGE)
    run_suite(tally, "pytest", "--quiet", "--numprocesses", WORKERS, program=COVERAGE / "pumice")
    lines.report(ROOT, COVERAGE)


def slow_tests(tally: Tally) -> None:
    """In one process, since the table of ONNX ops reuses the results of the tests before it."""
    if tally.require("the builds that pytest needs", build("strict") and build("sanitize")):
        run_suite(tally, "pytest", "--quiet", "-m", "slow", program=RELEASE / "pumice")
        with patch.dict(os.environ, PUMICE_THOROUGH="1", PUMICE_GRAPHS="24"):
            run_programs(tally, SANITIZE, "plan_(ops|random)")
    web_tests(tally, "-m", "slow")
    cross_tests(tally, "-m", "slow")
    webgpu_tests(tally)
    thread_tests(tally)


STAGES = {
    "lint": lint,
    "c": c_tests,
    "python": python_tests,
    "web": web_tests,
    "cross": cross_tests,
    "webgpu": webgpu_tests,
    "threads": thread_tests,
    "lesser": lesser_tests,
    "coverage": count_lines,
    "slow": slow_tests,
    "format": format_sources,
}


def summarise(tally: Tally) -> bool:
    if os.environ.get("CI") == "true":
        tally.require("nothing may be skipped in CI", not tally.omissions)
    print()
    for name in tally.omissions:
        print(f"Skipped: {name}")
    for name in tally.failures:
        print(f"FAILED: {name}")
    print(", ".join(f"{tally.counts[word]} {word}" for word in ("passed", "failed", "skipped")))
    return not tally.failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"any of {', '.join(STAGES)}")
    stages = parser.parse_args().stages or ["lint", "c", "python", "web", "cross"]
    if unknown := set(stages) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)}; choose from {', '.join(STAGES)}")
    tally = Tally()
    if {"c", "python", "slow"} & set(stages) and not (ROOT / ".tools/vulkan/packages").exists():
        tally.add(
            "skipped",
            "the cooperative-matrix tier, the validation layer, spirv-val and the leak check, "
            "which need micromamba, mamba or conda on the path",
        )
    Thread(target=build_ahead, args=[stages], daemon=True).start()
    for stage in stages:
        print(f"== {stage}", flush=True)
        start = time.monotonic()
        STAGES[stage](tally)
        print(f"== {stage} took {time.monotonic() - start:.0f} s", flush=True)
    return 0 if summarise(tally) else 1


if __name__ == "__main__":
    sys.exit(main())
