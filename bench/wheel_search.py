"""Finds the options with which the ncnn wheel runs a network fastest."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from children import child
from timing import Failure, relative_error

RUNNER = "wheel_runner:Runner"

# The options that change ncnn's choice of shaders. Each set needs a load of its own.
OPTION_SETS: dict[str, dict[str, bool]] = {
    "default": {},
    "winograd23": {"use_winograd43_convolution": False},
    "no-winograd": {"use_winograd_convolution": False},
    "fp32-arithmetic": {"use_fp16_arithmetic": False},
}
FP32 = {
    "use_fp16_packed": False,
    "use_fp16_storage": False,
    "use_fp16_arithmetic": False,
    "use_bf16_storage": False,
}


def reference(param: Path) -> np.ndarray:
    """The network's result in fp32 on the CPU."""
    with child(RUNNER, param, FP32, None) as call:
        return np.asarray(call("output"))


@contextmanager
def passing_over(option_set: str, causes: list[Failure]) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        print(f"  ncnn with the options '{option_set}': {failure}", file=sys.stderr)
        causes.append(failure)


def fastest(
    param: Path, expected: np.ndarray, device: str, runs: int, option_sets: list[str]
) -> dict[str, Any]:
    """Tries every option set and thread count briefly, and times the best of them in full."""
    with ExitStack() as stack:
        # The children compile their shaders side by side; no timing starts until all have finished.
        calls = {
            name: stack.enter_context(child(RUNNER, param, OPTION_SETS[name], device))
            for name in option_sets
        }
        causes: list[Failure] = []
        loaded = []
        for name, call in calls.items():
            with passing_over(name, causes):
                call()
                loaded.append(name)
        trials = []
        for name in loaded:
            with passing_over(name, causes):
                call, brief = calls[name], max(runs // 16, 1)
                trials += [(call("median_ms", n, brief), name, n) for n in call("thread_counts")]
        if not trials:
            raise causes[0]
        _, name, threads = min(trials)
        call = calls[name]
        return dict(call("describe")) | {
            "options": name,
            "threads": threads,
            "error": relative_error(call("output"), expected),
            "median_ms": call("median_ms", threads, runs),
        }
