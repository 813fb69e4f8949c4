#!/usr/bin/env python3
"""Times the start of a model from its source, with cold and warm caches, and from a compiled file.

Without --model it exports ResNet-50, which needs PyTorch, torchvision and onnx. Each start is a
process of its own, and is timed only once its result has been checked.
"""

import argparse
import json
import os
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import cases
from program import ROOT, Files, Pumice, driver_caches, evict
from timing import Failure

COLUMNS = {
    "ready_ms": "Ready",
    "file_ms": "File",
    "import_ms": "Import",
    "lower_ms": "Lower",
    "weights_ms": "Weights",
    "compile_ms": "Compile",
    "device_ms": "Device",
    "first_result_ms": "First result",
    "median_ms": "Run",
    "pipelines_compiled": "Compiled",
    "weights_packed": "Packed",
}


def export(folder: Path) -> Files:
    import torch

    import torch_models

    case = cases.REAL.for_starting()
    files = Files(folder / "model.onnx", folder / "input.npy", folder / "expected.npy")
    net, sample = torch_models.build(case), torch_models.sample(case.shape)
    np.save(files.input, sample.numpy())
    np.save(files.expected, net(sample).numpy())
    torch.onnx.export(net, (sample,), str(files.model), dynamo=False)
    return files


def time_start(pumice: Pumice, files: Files, rounds: int, from_disk: bool) -> dict[str, Any]:
    """The median of each figure. Checking the result also fills the caches, if there are any."""
    pumice.check(files)
    starts = []
    for _ in range(rounds):
        if from_disk:
            evict(files.model.parent)
        start = pumice.bench(files, pumice.runs)
        starts.append(start | {"file_ms": start["open_ms"] - start["device_ms"]})
    return starts[0] | {key: statistics.median(one[key] for one in starts) for key in COLUMNS}


def measure(pumice: Pumice, source: Files, rounds: int, folder: Path) -> dict[str, dict[str, Any]]:
    compiled = replace(source, model=folder / "compiled/model.pum")
    pumice("compile", *pumice.flags(source), "-o", compiled.model)
    warm = replace(pumice, caches=str(folder / "caches"))
    results = {
        "Source, no caches": time_start(pumice, source, rounds, from_disk=False),
        "Source, warm caches": time_start(warm, source, rounds, from_disk=False),
        "Compiled file, no caches": time_start(pumice, compiled, rounds, from_disk=False),
        "The same, read from disk": time_start(pumice, compiled, rounds, from_disk=True),
    }
    if results["Compiled file, no caches"]["weights_packed"]:
        raise Failure("the compiled file's weights were not used")
    return results


def table(results: dict[str, dict[str, Any]]) -> str:
    lines = [f"| Start | {' | '.join(COLUMNS.values())} |", "|---|" + "--:|" * len(COLUMNS)]
    for title, start in results.items():
        digits = {key: 2 if key == "median_ms" else int(key.endswith("_ms")) for key in COLUMNS}
        cells = [f"{start[key]:.{digits[key]}f}" for key in COLUMNS]
        lines.append(f"| {title} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--program", type=Path, default=ROOT / "build/pumice")
    add("--device", default="vulkan")
    add("--mask", default="")
    add("--model", nargs=3, type=Path, metavar=("MODEL", "INPUT.npy", "EXPECTED.npy"))
    add("--rounds", type=int, default=5, help="processes for each row")
    add("--runs", type=int, default=20, help="warm runs in each")
    add("--json", action="store_true")
    given = parser.parse_args()

    os.environ.update(driver_caches(None))
    pumice = Pumice(given.program.resolve(), given.device, given.runs, given.mask)
    with tempfile.TemporaryDirectory() as folder:
        source = Files(*given.model) if given.model else export(Path(folder))
        results = measure(pumice, source, given.rounds, Path(folder))
    device = next(iter(results.values()))["device"]
    heading = f"Milliseconds on {device}. Ready is all of loading but opening the device.\n\n"
    print(json.dumps(results, indent=1) if given.json else heading + table(results))


if __name__ == "__main__":
    main()
