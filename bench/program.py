"""Pumice, through its command line. It is timed only on a model whose result has been checked."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from timing import Failure, checked_error

ROOT = Path(__file__).resolve().parents[1]
PROGRAM_SECONDS = 300
START_ROUNDS = 3


@dataclass(frozen=True)
class Files:
    model: Path
    input: Path
    expected: Path


def driver_caches(folder: str | None) -> dict[str, str]:
    """The variables with which NVIDIA's and Mesa's drivers keep shaders in `folder`, or nowhere."""
    if folder is None:
        return {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}
    places = ["__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR", "XDG_CACHE_HOME"]
    switches = {"__GL_SHADER_DISK_CACHE": "1", "MESA_SHADER_CACHE_DISABLE": "false"}
    return switches | dict.fromkeys(places, folder)


def evict(folder: Path) -> None:
    """Asks the system to drop the files of `folder` from memory."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@dataclass(frozen=True)
class Pumice:
    program: Path
    device: str
    runs: int
    mask: str = ""
    precision: str = "fp16"
    caches: str | None = None  # A folder for the driver's cache and Pumice's own.

    def __call__(self, *arguments: object) -> str:
        result = subprocess.run(
            [self.program, *map(str, arguments)],
            env=os.environ | (driver_caches(self.caches) if self.caches else {}),
            capture_output=True,
            encoding="utf-8",
            timeout=PROGRAM_SECONDS,
            check=False,
        )
        if result.returncode:
            raise Failure(f"status {result.returncode}: {result.stderr.strip()}")
        return result.stdout

    def masking(self, word: str) -> "Pumice":
        return replace(self, mask=f"{self.mask},{word}".lstrip(","))

    def flags(self, files: Files) -> list[object]:
        flags: list[object] = [files.model, "-i", files.input, "--device", self.device]
        flags += ["--precision", self.precision, "--no-fallback"]
        flags += ["--cache", Path(self.caches, "pumice") if self.caches else "off"]
        return flags + (["--mask", self.mask] if self.mask else [])

    def check(self, files: Files) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            self("run", *self.flags(files), "-o", folder)
            process_ms = (time.perf_counter() - start) * 1e3
            (output,) = Path(folder).iterdir()
            error = checked_error(np.load(output), np.load(files.expected))
        return {"error": error, "process_ms": process_ms}

    def bench(self, files: Files, runs: int, *more: str) -> dict[str, Any]:
        return dict(json.loads(self("bench", *self.flags(files), "--runs", runs, "--json", *more)))

    def time_copying(self, files: Files) -> dict[str, Any]:
        """All that `pumice bench` reports, with the input copied from the caller's memory."""
        return self.check(files) | self.bench(files, self.runs)

    def time_in_place(self, files: Files) -> dict[str, Any]:
        """The same with the input filled in place. Adds the time with a copy, and a profile."""
        copying = self.time_copying(files)
        return copying | {
            **self.bench(files, self.runs, "--in-place"),
            "copying_ms": copying["median_ms"],
            "steps": self.bench(files, 1, "--profile")["steps"],
        }

    def start_once(self, files: Files, warm: bool, evicted: bool) -> dict[str, Any]:
        """Two starts, each with caches of its own: one as Pumice times it, and one from outside."""
        result: dict[str, Any] = {}
        for start in (Pumice.check, lambda pumice, files: pumice.bench(files, 1)):
            with tempfile.TemporaryDirectory() as folder:
                pumice = replace(self, caches=folder)
                if warm:
                    start(pumice, files)
                if evicted:
                    evict(files.model.parent)
                result |= start(pumice, files)
        if result["pipelines_compiled"] != (0 if warm else result["pipelines"]):
            state = "warm" if warm else "cold"
            raise Failure(f"a {state} start compiled {result['pipelines_compiled']} pipelines")
        return result

    def time_start(self, warm: bool, evicted: bool, files: Files) -> dict[str, Any]:
        rounds = [self.start_once(files, warm, evicted) for _ in range(START_ROUNDS)]
        times = [key for key in rounds[0] if key.endswith("_ms")]
        return rounds[0] | {key: statistics.median(one[key] for one in rounds) for key in times}
