#!/usr/bin/env python3
"""Times ONNX models through the plug-in `onnxruntime`, against ONNX Runtime by itself.

Both use the CPU provider of the installed wheel and the same number of threads, and take turns for
several rounds. The plug-in's outputs are checked first. Without models, it runs the real ones of
the tests.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from program import ROOT, Pumice
from timing import Failure, relative_error

# isort: split
import onnxruntime

TOLERANCE = 1e-3
DTYPES = {"float": "f4", "float16": "f2", "double": "f8"}

# The shape of the first input, where the file leaves more than the batch open.
REAL_MODELS = {
    "magika": "",
    "micro-kws-qdq": "",
    "mnist": "",
    "openseeface-lm0": "",
    "ppocr-cls": "1x3x48x192",
    "ultraface-rfb-320": "",
    "yunet": "1x3x320x320",
}

Feeds = dict[str, np.ndarray]


@dataclass(frozen=True)
class Times:
    """Milliseconds: the median of the rounds' medians, and the fastest run."""

    median: float
    least: float

    @staticmethod
    def of(rounds: list["Times"]) -> "Times":
        return Times(statistics.median(t.median for t in rounds), min(t.least for t in rounds))


def start(model: Path, threads: int, exact: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, threads
    if exact:  # As the plug-in has it.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def make_feeds(session: onnxruntime.InferenceSession, shape: str) -> Feeds:
    """`shape` is for every input of its rank. Other free dimensions are 1."""
    random, feeds = np.random.default_rng(0), {}
    given = [int(size) for size in shape.split("x")] if shape else None
    for port in session.get_inputs():
        dims = [size if isinstance(size, int) else 1 for size in port.shape]
        dims = given if given and len(given) == len(dims) else dims
        kind = port.type.removeprefix("tensor(").removesuffix(")")
        limit = 2 if "mask" in port.name or "type" in port.name else 256
        values = random.random(dims) if kind in DTYPES else random.integers(0, limit, dims)
        feeds[port.name] = values.astype(DTYPES.get(kind, kind))
    return feeds


def time_own(model: Path, feeds: Feeds, threads: int, seconds: float) -> tuple[Times, int]:
    """Also gives the number of runs. The session then ends, so that its threads stop spinning."""
    session, times = start(model, threads, exact=False), list[float]()
    session.run(None, feeds)
    while len(times) < 5 or sum(times) < seconds * 1e3:
        begin = time.perf_counter()
        session.run(None, feeds)
        times.append((time.perf_counter() - begin) * 1e3)
    return Times(statistics.median(times), min(times)), len(times)


def compare(pumice: Pumice, model: Path, shape: str, given: argparse.Namespace) -> str:
    session = start(model, 1, exact=True)
    feeds = make_feeds(session, shape)
    expected = session.run(None, feeds)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/in.npz", allow_pickle=False, **feeds)
        flags = [model, "-i", f"{folder}/in.npz", "--device", pumice.device]
        flags += ["--threads", str(given.threads)] if given.threads else []
        pumice("run", *flags, "-o", folder)
        results = [np.load(next(Path(folder).glob(f"{i}_*"))) for i in range(len(expected))]
        error = max(map(relative_error, results, expected))
        if not error <= TOLERANCE:
            raise Failure(f"the relative L2 error is {error:.1e}, above {TOLERANCE:.0e}")

        theirs, ours = [], []
        for _ in range(given.rounds):
            times, runs = time_own(model, feeds, given.threads, given.seconds)
            report = json.loads(pumice("bench", *flags, "--runs", runs, "--json"))
            theirs.append(times)
            ours.append(Times(report["median_ms"], report["min_ms"]))
    own, plugged = Times.of(theirs), Times.of(ours)
    cells = [
        f"{own.median:.3f}",
        f"{plugged.median:.3f}",
        f"{plugged.median / own.median:.2f}",
        f"{plugged.least / own.least:.2f}",
        f"{error:.0e}",
        f"{report['partitions']} + {report['cpu_ops']}",
    ]
    return " | ".join(cells)


def real_models() -> list[str]:
    folder = Path(os.environ.get("PUMICE_MODELS", ROOT.parent / "shared/models"), "onnx")
    return [
        f"{path}:{shape}"
        for name, shape in REAL_MODELS.items()
        for path in (folder / name).glob("*.onnx")
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL[:SHAPE]")
    parser.add_argument("--pumice", type=Path, default=ROOT / "build/pumice")
    parser.add_argument("--threads", type=int, default=0, help="0 is ONNX Runtime's choice")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="of each side in each round")
    given = parser.parse_args()
    models = given.models or real_models()
    if not models:
        parser.error("name some models, or set PUMICE_MODELS to the folder of the real ones")

    library = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.*"))
    pumice = Pumice(given.pumice, f"onnxruntime:rest=cpu,library={library}", runs=0)
    print(f"ONNX Runtime {onnxruntime.__version__}, threads: {given.threads or 'default'}\n")
    print(
        "| Model | Alone, ms | Plug-in, ms | Ratio | Of the fastest | Error | Plug-in + CPU steps |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    failed = False
    for entry in models:
        name, _, shape = entry.partition(":")
        path = Path(name).resolve()
        try:
            row = compare(pumice, path, shape, given)
        except Failure as failure:
            row, failed = str(failure), True
        print(f"| {path.parent.name}/{path.stem} | {row} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
