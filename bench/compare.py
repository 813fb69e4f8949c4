#!/usr/bin/env python3
"""Times Pumice and the ncnn wheel side by side, on Vulkan in fp16, from host input to host output.

Pumice is timed only after its result has matched ncnn's fp32 result on the CPU. The table goes to
standard output, progress to standard error. The exit status is 1 if any row is incomplete.
Needs NumPy and the ncnn wheel, but none of the packages that the wheel asks for.
"""

import argparse
import json
import math
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import networks
import wheel_runner

TOLERANCE = 2e-2
OUTSIDE_THE_MEAN = {"realesrgan-x2"}  # It would count one network twice.
# Load times are those of a first run: neither the driver nor Pumice may keep compiled shaders.
NO_DRIVER_CACHE = {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}


class PumiceError(Exception):
    pass


@dataclass
class Row:
    """What is known of one network. `pumice` holds all that `pumice bench --json` reports."""

    network: str
    pumice: dict[str, Any] = field(default_factory=dict)
    ncnn: dict[str, Any] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    @property
    def speedup(self) -> float | None:
        if "median_ms" in self.pumice and "median_ms" in self.ncnn:
            return float(self.ncnn["median_ms"] / self.pumice["median_ms"])
        return None


def pumice(program: Path, *arguments: object) -> str:
    command = [str(program), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise PumiceError(f"status {result.returncode}: {result.stderr.strip()}")
    return result.stdout


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    if actual.shape != expected.shape:
        return math.inf
    # Sums of squares rather than a norm: BLAS would leave threads spinning during the next timing.
    difference = np.square(actual - expected, dtype=np.float64).sum()
    return math.sqrt(difference / np.square(expected, dtype=np.float64).sum())


def measure_pumice(row: Row, param: Path, expected: np.ndarray, args: argparse.Namespace) -> None:
    flags = ["--device", args.device, "--precision", "fp16", "--no-fallback", "--cache", "off"]
    flags += ["--mask", args.mask] if args.mask else []
    pixels = param.with_suffix(".npy")
    with tempfile.TemporaryDirectory() as folder:
        pumice(args.program, "run", param, "-i", pixels, "-o", folder, *flags)
        error = relative_error(np.load(Path(folder, f"0_{networks.OUTPUT}.npy")), expected)
    row.pumice["error"] = error
    if not error <= TOLERANCE:
        raise PumiceError(f"the relative L2 error is {error:.1e}, above {TOLERANCE:.0e}")
    shape = "x".join(map(str, np.load(pixels).shape))
    flags += ["--shape", shape, "--runs", str(args.runs), "--json"]
    row.pumice |= json.loads(pumice(args.program, "bench", param, *flags))


def measure(name: str, folder: Path, device: str, args: argparse.Namespace) -> Row:
    row = Row(name)
    param = networks.write(name, folder)
    try:
        expected = wheel_runner.reference(param)
        try:
            measure_pumice(row, param, expected, args)
        except PumiceError as error:
            row.failures.append(f"Pumice: {error}")
        if not args.no_ncnn:
            row.ncnn = asdict(wheel_runner.fastest(param, device, args.runs, args.ncnn_options))
            row.ncnn["error"] = relative_error(row.ncnn.pop("output"), expected)
            if row.ncnn["device"] != device:
                row.failures.append(f"ncnn ran on another device, {row.ncnn['device']}")
    except wheel_runner.NcnnError as error:
        row.failures.append(f"ncnn: {error}")
    return row


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"


def describe_setup(args: argparse.Namespace) -> dict[str, Any]:
    devices = json.loads(pumice(args.program, "devices", "--json"))
    found = [device for device in devices if device["id"] == args.device]
    if not found:
        raise PumiceError(f"there is no device {args.device}; see `pumice devices`")
    return {
        "device": found[0]["name"],
        "driver": found[0]["driver"],
        "processor": processor(),
        "pumice": pumice(args.program, "--version").split()[-1],
        "ncnn": wheel_runner.version(),
        "runs": args.runs,
        "mask": args.mask,
    }


def geometric_mean(rows: list[Row]) -> float | None:
    """None if a network that counts is missing a time: a mean of the rest would flatter."""
    speedups = [row.speedup for row in rows if row.network not in OUTSIDE_THE_MEAN]
    known = [speedup for speedup in speedups if speedup]
    return statistics.geometric_mean(known) if known and known == speedups else None


def cell(value: float | None, spec: str, unit: float = 1) -> str:
    return "-" if value is None else format(value / unit, spec)


def cells(row: Row) -> dict[str, str]:
    ours, theirs = row.pumice, row.ncnn
    return {
        "Network": row.network + ("\\*" if row.network in OUTSIDE_THE_MEAN else ""),
        "Pumice ms": cell(ours.get("median_ms"), ".3f"),
        "ncnn ms": cell(theirs.get("median_ms"), ".3f"),
        "Speed-up": cell(row.speedup, ".2f"),
        "Dispatches": cell(ours.get("dispatches"), ".0f"),
        "Device MB": cell(ours.get("device_bytes"), ".1f", 1e6),
        "Pumice load s": cell(ours.get("load_ms"), ".2f", 1e3),
        "ncnn load s": cell(theirs.get("load_ms"), ".2f", 1e3),
        "Pumice error": cell(ours.get("error"), ".1e"),
        "ncnn error": cell(theirs.get("error"), ".1e"),
        "ncnn options, threads": f"{theirs['options']}, {theirs['threads']}" if theirs else "-",
    }


def markdown(rows: list[Row], setup: dict[str, Any]) -> str:
    titles = list(cells(rows[0]))
    mean = {"Network": "**Geometric mean**", "Speed-up": f"**{cell(geometric_mean(rows), '.2f')}**"}
    table = [titles, ["---", *["--:"] * (len(titles) - 2), "---"]]
    table += [[line.get(title, "") for title in titles] for line in [*map(cells, rows), mean]]
    mask = f" with `--mask {setup['mask']}`" if setup["mask"] else ""
    notes = [
        f"{setup['device']}, driver {setup['driver']}; {setup['processor']}.",
        f"Pumice {setup['pumice']}{mask}, ncnn {setup['ncnn']}.",
        f"Medians of {setup['runs']} runs at batch 1 in fp16, from host input to host output.",
        "Loading includes compiling every shader.",
        "Errors are relative L2 against ncnn's fp32 result on the CPU.",
    ]
    if any(row.network in OUTSIDE_THE_MEAN for row in rows):
        notes.append("\\* Not in the mean.")
    notes += [f"\n**{row.network} failed.** {text}" for row in rows for text in row.failures]
    return "\n".join([*(f"| {' | '.join(line)} |" for line in table), "", *notes])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    networks.add_networks_argument(parser)
    add("--runs", type=int, default=100, help="timed runs of each network (default: 100)")
    add("--program", type=Path, default=Path(__file__).resolve().parents[1] / "build/pumice")
    add("--device", default="vulkan:0", help="from `pumice devices` (default: the best)")
    add("--mask", help="features that Pumice leaves unused, such as no-matrices")
    add("--keep", type=Path, metavar="DIR", help="keep the generated networks in this folder")
    add("--json", type=Path, metavar="FILE", help="also write the results to this file")
    add("--no-ncnn", action="store_true", help="check and time Pumice, but do not time ncnn")
    option_sets = list(wheel_runner.OPTION_SETS)
    add("--ncnn-options", nargs="+", choices=option_sets, default=option_sets, help="sets to try")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    args.program = args.program.absolute()
    if not args.program.is_file():
        parser.error(f"{args.program} does not exist; run `make`, or name it with --program")
    return args


def main() -> int:
    args = parse_arguments()
    for name, value in NO_DRIVER_CACHE.items():
        os.environ.setdefault(name, value)
    try:
        setup = describe_setup(args)
    except PumiceError as error:
        sys.exit(f"compare.py: {error}")
    rows = []
    for name in args.networks:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure(name, args.keep or Path(scratch), setup["device"], args))
        print("  ".join([*cells(rows[-1]).values(), *rows[-1].failures]), file=sys.stderr)
    print(markdown(rows, setup))
    if args.json:
        results = [asdict(row) | {"speedup": row.speedup} for row in rows]
        report = setup | {"networks": results, "geometric_mean": geometric_mean(rows)}
        args.json.write_text(json.dumps(report, indent=2) + "\n")
    return int(any(row.failures for row in rows))


if __name__ == "__main__":
    sys.exit(main())
