"""How every peer is timed, and how every result is checked.

Import it before ONNX Runtime, whose telemetry it turns off, here and in child processes.
"""

import math
import os
import statistics
import time
from collections.abc import Callable

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

TOLERANCE = 2e-2


class Failure(Exception):
    """One measurement cannot be made. The others go on."""

    log = ""  # The end of what a child process has printed.


def median_ms(step: Callable[[], object], runs: int) -> float:
    """`step` must not return before its work is done. A fifth as many runs warm it up."""
    times = []
    for _ in range(runs + max(runs // 5, 1)):
        start = time.perf_counter()
        step()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times[-runs:])


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    if actual.shape != expected.shape:
        return math.inf
    # Sums of squares rather than a norm: BLAS would leave threads spinning during the next timing.
    difference = np.square(np.subtract(actual, expected, dtype=np.float64)).sum()
    size = np.square(expected, dtype=np.float64).sum()
    return math.sqrt(difference / size) if size else math.inf


def checked_error(actual: np.ndarray, expected: np.ndarray) -> float:
    error = relative_error(actual, expected)
    if not error <= TOLERANCE:
        raise Failure(f"the relative L2 error is {error:.1e}, above {TOLERANCE:.0e}")
    return error
