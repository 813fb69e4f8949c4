"""Runs builds and test suites for the stages of check.py."""

import os
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from xml.etree import ElementTree

from tally import Tally, count_cmocka, count_pytest

ROOT = Path(__file__).resolve().parents[1]
WORKERS = "2"
WEB_TOOLS = ["clang-14", "wasm-ld-14", "chromium", "npm", "tsc"]
CROSS_TOOLS = ["x86_64-w64-mingw32-gcc", "/usr/lib/wine/wine64", "clang-14", "qemu-aarch64"]


def run(*command: str | Path, program: Path | None = None) -> bool:
    environment = os.environ | ({"PUMICE": str(program)} if program else {})
    return subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode == 0


def run_quietly(*command: str | Path) -> bool:
    """Shows the command's output only if it fails."""
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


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


def has_tools(tally: Tally, tools: list[str], purpose: str) -> bool:
    missing = [tool for tool in tools if not shutil.which(tool)]
    tally.add("skipped", f"{purpose}, for want of {', '.join(missing)}", int(bool(missing)))
    return not missing


def run_suite(tally: Tally, runner: str, *arguments: str | Path, program: Path) -> None:
    """Runs ctest or pytest in the environment of the tests, and counts its JUnit report."""
    flag, count = {
        "ctest": ("--output-junit", count_cmocka),
        "pytest": ("--junit-xml", count_pytest),
    }[runner]
    failed_before = tally.counts["failed"]
    with TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        succeeded = run(ROOT / "tools/env", runner, flag, report, *arguments, program=program)
        for test in ElementTree.parse(report).iter("testcase") if report.exists() else []:
            count(tally, test)
    tally.require(runner, succeeded or tally.counts["failed"] > failed_before)


def run_programs(tally: Tally, folder: Path, pattern: str = ".") -> None:
    flags = ["--parallel", WORKERS, "--output-on-failure", "--no-tests=error", "--timeout", "3600"]
    flags += ["--test-output-size-passed", "10000000", "--test-output-size-failed", "10000000"]
    run_suite(
        tally, "ctest", "--test-dir", folder, "-R", pattern, *flags, program=folder / "pumice"
    )
