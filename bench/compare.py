#!/usr/bin/env python3
"""Times Pumice beside PyTorch, ncnn and ONNX Runtime on one GPU, from host input to host output.

Results are saved as they come. The same command run again measures only what is missing or has
failed, so it can be stopped, or run in parts. The tables go to standard output, progress to
standard error. The exit status is 1 if a measurement has failed.

The part `ncnn` needs NumPy and the ncnn wheel, but none of the packages that the wheel asks for.
The others need PyTorch, torchvision, timm, transformers and onnxscript, and `webgpu` also needs
wgpu-native, onnxruntime and onnxruntime-ep-webgpu.
"""

import argparse
import hashlib
import json
import os
import platform
import sys
import tempfile
from pathlib import Path

import cases
import report
import wheel_search
from parts import Benchmark
from program import ROOT, Pumice, driver_caches
from results import Entry, Key, Results
from timing import Failure

BUILD = ROOT / "build"
BYTES_A_JOB = 4 << 30


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"


def describe_setup(pumice: Pumice, rehearsal: bool) -> Entry:
    """What must stay the same for times to stand in one table."""
    found = [one for one in json.loads(pumice("devices", "--json")) if one["id"] == pumice.device]
    if not found:
        raise Failure(f"there is no device {pumice.device}; see `pumice devices`")
    return {
        "device": found[0]["name"],
        "kind": found[0]["kind"],
        "driver": found[0]["driver"],
        "processor": processor(),
        "version": pumice("--version").split()[-1],
        "program": hashlib.sha256(pumice.program.read_bytes()).hexdigest()[:12],
        "runs": pumice.runs,
        "mask": pumice.mask,
        "rehearsal": rehearsal,
    }


def usual_jobs() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(min(os.cpu_count() or 1, memory // BYTES_A_JOB), 1)


def parse_arguments(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument

    def add_choice(flag: str, choices: list[str], words: str, default: list[str]) -> None:
        help_text = (
            f"{words}: any of {', '.join(choices)} (default: {'all' if default else 'none'})"
        )
        add(flag, nargs="+", choices=choices, default=default, metavar="NAME", help=help_text)

    parts, networks = list(report.SECTIONS), list(cases.TITLES)
    options = list(wheel_search.OPTION_SETS)
    add_choice("--parts", parts, "what to measure", parts)
    add_choice("--networks", networks, "on which", networks)
    add_choice("--skip", [*report.PEERS, "no-matrices"], "contenders to leave out", [])
    add_choice("--ncnn-options", options, "sets to try", options)
    add("--results", type=Path, default=BUILD / "results.json", help="default: build/results.json")
    add("--again", action="store_true", help="also measure what the results already hold")
    add("--publish", action="store_true", help="then write the tables and the chart into docs/")
    add("--runs", type=int, default=200, help="timed runs of each network (default: 200)")
    add("--program", type=Path, default=BUILD / "pumice", help="default: build/pumice")
    add("--device", default="vulkan:0", help="from `pumice devices` (default: the best)")
    add("--mask", default="", help="features that Pumice leaves unused throughout")
    add("--keep", type=Path, metavar="DIR", help="keep the models in this folder, and reuse them")
    add("--jobs", type=int, default=usual_jobs(), help="processes that get ready side by side")
    add("--rehearse", action="store_true", help="tiny inputs for PyTorch, which may use the CPU")
    args = parser.parse_args(words)
    if min(args.runs, args.jobs) < 1:
        parser.error("--runs and --jobs must be at least 1")
    if not args.program.is_file():
        parser.error(f"{args.program} does not exist; run `make`, or name it with --program")
    return args


def compare(args: argparse.Namespace) -> bool:
    pumice = Pumice(args.program.absolute(), args.device, args.runs, args.mask)
    results = Results(args.results, describe_setup(pumice, args.rehearse))
    results.save()  # A file that cannot be written is better found now.

    def chosen(key: Key) -> bool:
        named = key.part in args.parts and key.network in args.networks
        return named and key.contender not in args.skip

    def wanted(key: Key) -> bool:
        return chosen(key) and (args.again or not results.get(key))

    sizes = cases.TINY if args.rehearse else cases.REAL
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).absolute()
        Benchmark(results, pumice, sizes, folder, args.jobs, args.ncnn_options, wanted).run()
    print(report.whole(results), flush=True)
    if args.publish:
        report.publish(results, report.DOCS)
    return all(results.get(key) for p in args.parts for key in results.entries(p) if chosen(key))


def main(words: list[str] | None = None) -> int:
    args = parse_arguments(words)
    # Load times are those of a first run: the driver may keep no compiled shaders either.
    for name, value in driver_caches(None).items():
        os.environ.setdefault(name, value)
    try:
        return 0 if compare(args) else 1
    except (Failure, OSError) as error:
        print(f"compare.py: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
