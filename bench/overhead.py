#!/usr/bin/env python3
"""Times a call from Python, in Pumice and in ONNX Runtime, on models with next to no work.

Each time is the whole call, so on the CPU it is an upper bound on the overhead. On a GPU it also
holds the trip there and back. The outputs are checked first.
"""

import argparse
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

import report
from program import ROOT
from timing import checked_error, median_ms

sys.path.insert(0, str(ROOT / "build/python"))

import onnxruntime

import pumice

X = np.arange(16, dtype=np.float32).reshape(4, 4)


def negations(count: int) -> bytes:
    inputs, outputs = (", ".join(f"float[4,4] {v}{i}" for i in range(count)) for v in "xy")
    nodes = " ".join(f"y{i} = Neg(x{i})" for i in range(count))
    text = f'<ir_version: 10, opset_import: ["": 21]> g ({inputs}) => ({outputs}) {{ {nodes} }}'
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def microseconds(call: Callable[[], Any], given: Any, runs: int) -> str:
    for output in call():
        checked_error(output, -np.asarray(given))
    return f"{median_ms(call, runs) * 1e3:.1f}"


def measure(title: str, count: int, given: Any, device: str, runs: int) -> report.Row:
    content, arrays = negations(count), [given] * count
    feed = {f"x{i}": given for i in range(count)}
    model = pumice.load(content, device)
    ours = pumice.InferenceSession(content, device=device)
    theirs = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    is_taken = getattr(given, "dtype", None) != np.float64
    return {
        "Inputs and outputs": title,
        "`Model.run`, µs": microseconds(lambda: model.run(*arrays), given, runs),
        "`InferenceSession.run`, µs": microseconds(lambda: ours.run(None, feed), given, runs),
        "ONNX Runtime, µs": (
            microseconds(lambda: theirs.run(None, feed), given, runs) if is_taken else "Refused"
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="Pumice's; ONNX Runtime is on the CPU")
    parser.add_argument("--runs", type=int, default=20000, help="timed calls (default: 20000)")
    args = parser.parse_args()
    cases = [
        ("One of each", 1, X),
        ("Four of each", 4, X),
        ("One, strided", 1, X.T),
        ("One, as lists", 1, X.tolist()),
        ("One, as float64", 1, X.astype(np.float64)),
    ]
    print(report.table([measure(*case, args.device, args.runs) for case in cases]))


if __name__ == "__main__":
    main()
