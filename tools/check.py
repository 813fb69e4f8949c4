"""Runs the stages of `make test` and counts their results.

Every stage runs even if an earlier one failed, unless it needs a build that failed. The last line
counts cmocka cases and pytest tests; a failed build or linter counts as one failure.
"""

import argparse
import os
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Thread
from unittest.mock import patch

import lines
from commands import (
    CROSS_TOOLS,
    ROOT,
    WEB_TOOLS,
    WORKERS,
    build,
    has_tools,
    run_programs,
    run_suite,
)
from lint import format_sources, lint
from tally import Tally, summarise

RELEASE, SANITIZE = ROOT / "build", ROOT / "build/sanitize"
OPTIMISED, THREADS, COVERAGE = (RELEASE / name for name in ("optimised", "threads", "coverage"))
CROSS_BUILDS = ["test-windows", "test-aarch64"]
SIDE_BY_SIDE = ["web", "cross"]  # Each keeps only one core busy.

# Tests that take too long under the sanitizers: they run whole networks, start many processes, or
# keep lavapipe's compiler busy with what the sanitized program has also run on the CPU.
OPTIMISED_FILES = "bench compiled ncnn_models onnx_models plugin_onnxruntime upscale_models"
OPTIMISED_FILES += " vgf_models webgpu"
OPTIMISED_ON_VULKAN = "ncnn_layers ncnn_products onnx_network onnx_tensor"
# Those that the slow stage runs again, with WebGPU in the place of Vulkan.
WEBGPU_TESTS = [
    "tests/python/test_executorch_fixtures.py",
    "tests/python/test_ncnn_models.py",
    "tests/python/test_onnx_models.py",
    "tests/python/test_vgf_models.py",
    "tests/python/test_vgf_ops.py",
]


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


def c_tests(tally: Tally) -> None:
    if tally.require("the sanitized build", build("sanitize")):
        with patch.dict(os.environ, PUMICE_BRIEF="1"):
            run_programs(tally, SANITIZE)


def any_file(names: str) -> str:
    return " or ".join(f"test_{name}.py" for name in names.split())


def python_tests(tally: Tally) -> None:
    if not tally.require("the builds that pytest needs", build("strict") and build("sanitize")):
        return
    chosen = f"{any_file(OPTIMISED_FILES)} or vulkan and ({any_file(OPTIMISED_ON_VULKAN)})"
    flags = ["--quiet", "--numprocesses", WORKERS, "-k"]
    run_suite(tally, "pytest", *flags, f"not ({chosen})", program=SANITIZE / "pumice")
    run_suite(tally, "pytest", *flags, chosen, program=RELEASE / "pumice")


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


def all_tests(tally: Tally, folder: Path) -> None:
    run_programs(tally, folder)
    run_suite(tally, "pytest", "--quiet", "--numprocesses", WORKERS, program=folder / "pumice")


def lesser_tests(tally: Tally, **variables: str) -> None:
    """Some tests look at the optimised library in build/, whichever program they are given."""
    if tally.require("the builds for lesser devices", build("strict") and build("optimised")):
        with patch.dict(os.environ, variables):
            all_tests(tally, OPTIMISED)


def subgroup_tests(tally: Tally, size: int) -> None:
    """Lavapipe has a thread for each 32 bits of its vectors. Its cache mixes up their widths."""
    cache = RELEASE / f"cache/mesa-{size}"
    cache.mkdir(parents=True, exist_ok=True)
    lesser_tests(tally, LP_NATIVE_VECTOR_WIDTH=str(32 * size), MESA_SHADER_CACHE_DIR=str(cache))


def count_lines(tally: Tally) -> None:
    if not tally.require("the builds for coverage", build("strict") and build("coverage")):
        return
    for counts in COVERAGE.rglob("*.gcda"):
        counts.unlink()
    all_tests(tally, COVERAGE)
    lines.report(ROOT, COVERAGE)


def slow_tests(tally: Tally) -> None:
    """In one process, since the table of ONNX ops reuses the results of the tests before it."""
    if tally.require("the builds that pytest needs", build("strict") and build("sanitize")):
        run_suite(tally, "pytest", "--quiet", "-m", "slow", program=RELEASE / "pumice")
        with patch.dict(os.environ, PUMICE_THOROUGH="1", PUMICE_GRAPHS="24"):
            run_programs(tally, SANITIZE, "plan_")
    web_tests(tally, "-m", "slow")
    cross_tests(tally, "-m", "slow")
    webgpu_tests(tally)
    thread_tests(tally)


STAGES: dict[str, Callable[[Tally], None]] = {
    "lint": lint,
    "c": c_tests,
    "python": python_tests,
    "web": web_tests,
    "cross": cross_tests,
    "webgpu": webgpu_tests,
    "threads": thread_tests,
    "minimal": partial(lesser_tests, PUMICE_MASK="minimal"),
    "subgroups-4": partial(subgroup_tests, size=4),
    "subgroups-16": partial(subgroup_tests, size=16),
    "coverage": count_lines,
    "slow": slow_tests,
    "format": format_sources,
}


def run_stage(stage: str) -> Tally:
    print(f"== {stage}", flush=True)
    tally, start = Tally(), time.monotonic()
    STAGES[stage](tally)
    print(f"== {stage} took {time.monotonic() - start:.0f} s", flush=True)
    return tally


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
    results = [run_stage(stage) for stage in stages if stage not in SIDE_BY_SIDE]
    with ThreadPoolExecutor() as pool:
        results += pool.map(run_stage, [stage for stage in stages if stage in SIDE_BY_SIDE])
    for result in results:
        tally.include(result)
    return 0 if summarise(tally) else 1


if __name__ == "__main__":
    sys.exit(main())
