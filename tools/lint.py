"""The formatters, linters and type checkers."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import includes
from commands import CROSS_TOOLS, ROOT, WEB_TOOLS, configure, has_tools, run, run_quietly
from tally import Tally

C_FILES = includes.c_files(ROOT, ["src", *includes.CLIENTS, "tests", "bench"])
WEB_C_FILES = includes.c_files(ROOT, ["web"])
WINDOWS_C_FILES = [path for path in C_FILES if path.parent.name == "windows"]
CLANG_FORMAT, CLANG_TIDY = "clang-format-14", "clang-tidy-14"
TIDY_BATCH = 8  # Files for one process, which is slow to start.


def python_tool(*command: str) -> bool:
    return run(sys.executable, "-m", *command)


def build_shaders() -> bool:
    """Tests and examples include their compiled shaders."""
    command = ["cmake", "--build", "--preset", "sanitize", "--target", "shaders"]
    return configure("sanitize") and run_quietly(*command)


def tidy(files: list[Path], preset: str, *flags: str) -> bool:
    """The compile commands carry -Werror, so this also holds the code to clang's warnings."""
    sources = [path for path in files if path.suffix == ".c"]
    command = [CLANG_TIDY, "--quiet", "-p", str(ROOT / "build" / preset), *flags]
    batches = [sources[first : first + TIDY_BATCH] for first in range(0, len(sources), TIDY_BATCH)]
    if not configure(preset):
        return False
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
    tally.require("clang-tidy", build_shaders() and tidy(native, "sanitize"))
    if has_tools(tally, CROSS_TOOLS, "the lint of the code for Windows"):
        # Two thirds of the time would go into the intrinsics that windows.h includes.
        tidied = tidy(WINDOWS_C_FILES, "test-windows", "--extra-arg=-D__X86INTRIN_H")
        tally.require("clang-tidy of the code for Windows", tidied)
    if has_tools(tally, WEB_TOOLS, "the lint of web/"):
        tally.require("clang-tidy of web/", tidy(WEB_C_FILES, "web"))
        tally.require("tsc", run("tsc", "--project", "web"))


def format_sources(tally: Tally) -> None:
    tally.require("clang-format", run(CLANG_FORMAT, "-i", *C_FILES, *WEB_C_FILES))
    tally.require("ruff format", python_tool("ruff", "format"))
