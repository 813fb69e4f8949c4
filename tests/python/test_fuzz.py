"""Replays what the fuzzers have found, and then a short round of mutations (docs/fuzzing.md)."""

import os
import re
import subprocess

import pytest

import seeds
from builds import ROOT

ROUNDS = {"onnx": 800, "ptd": 100, "pum": 100, "cache": 20}
USUAL_ROUNDS = 400


def replay(pumice, folder, target, rounds, files):
    """Gives the numbers of runs that were accepted and refused."""
    program = pumice.program.parent / "tests/fuzz/fuzz_replay"
    # Recording a stack for each allocation would take most of the time.
    options = os.environ.get("ASAN_OPTIONS", "") + ":malloc_context_size=2"
    result = subprocess.run(
        [program, target, str(rounds), *files],
        cwd=folder,
        env=os.environ | {"ASAN_OPTIONS": options},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=600,
        check=False,
    )
    assert result.returncode == 0, f"in {folder}:\n{result.stdout}{result.stderr[-5000:]}"
    return [int(count) for count in re.findall(r"\d+", result.stdout)]


def test_findings_stay_mended(pumice, tmp_path):
    for folder in sorted((ROOT / "tests/fuzz/findings").iterdir()):
        files = sorted(folder.iterdir())
        assert sum(replay(pumice, tmp_path, folder.name, 0, files)) >= len(files)


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_mutations_are_run_or_refused(pumice, tmp_path, target):
    names = [path.name for path in seeds.write(target, tmp_path)]
    accepted, refused = replay(pumice, tmp_path, target, ROUNDS.get(target, USUAL_ROUNDS), names)
    assert accepted > 0 and refused > 0
