"""Times a VGF file in Pumice and in Arm's emulation layer, once their outputs have been compared.

    python bench/vgf.py MODEL [--static FILE]

It needs the wheels ai-ml-emulation-layer-for-vulkan, ai-ml-sdk-scenario-runner and
ai-ml-sdk-vgf-library. Arm's runner takes no free dimensions; for such a model, `--static` names a
copy of one size, as tests/vgf/rebuild.py writes it, and Pumice runs the original at that size.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from program import PROGRAM_SECONDS, ROOT, Pumice
from timing import Failure, checked_error

LAYERS = "VK_LAYER_ML_Graph_Emulation:VK_LAYER_ML_Tensor_Emulation"
DTYPES = {"8_SINT": "i1", "8_UINT": "u1", "16_SINT": "i2", "32_SINT": "i4"}
DTYPES |= {"16_SFLOAT": "f2", "32_SFLOAT": "f4"}


def installed(package: str) -> Path:
    found = importlib.util.find_spec(package)
    if not found or not found.origin:
        raise Failure(f"the package {package} is not installed")
    return Path(found.origin).parent


def tool(package: str, name: str, *arguments: object, env: dict[str, str] | None = None) -> str:
    result = subprocess.run(
        [installed(package) / "binaries/bin" / name, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=PROGRAM_SECONDS,
        check=False,
    )
    if result.returncode:
        raise Failure(
            f"{name}: status {result.returncode}: {(result.stdout + result.stderr)[-2000:]}"
        )
    return result.stdout + result.stderr


def seeded(tensor: dict[str, Any], random: np.random.Generator) -> np.ndarray:
    if "?" in tensor["dims"]:
        raise Failure("Arm's runner takes no free dimensions; give it a file with --static")
    dtype = np.dtype(DTYPES[tensor["format"].removeprefix("VK_FORMAT_R")])
    values = random.uniform(-1, 1, tensor["dims"])
    return np.array(values if dtype.kind == "f" else (128 * values).astype("i4"), dtype)


class Scenario:
    """The runner's description of a run, with its inputs and outputs as files of `folder`."""

    def __init__(self, model: Path, folder: Path) -> None:
        self.folder = folder
        self.inputs: list[Path] = []
        self.outputs: list[Path] = []
        described = json.loads(tool("vgf_lib", "vgf_dump", "-i", model, "--scenario-template"))
        random = np.random.default_rng(0)
        (folder / model.name).symlink_to(model.resolve())
        for tensor in [each["tensor"] for each in described["resources"] if "tensor" in each]:
            path = folder / f"{tensor['uid']}.npy"
            tensor["src" if "src" in tensor else "dst"] = path.name
            (self.inputs if "src" in tensor else self.outputs).append(path)
            if "src" in tensor:
                np.save(path, seeded(tensor, random))
        (folder / "scenario.json").write_text(json.dumps(described))

    def run(self, runs: int) -> dict[str, Any]:
        deploy, times = installed("emulation_layer") / "deploy", self.folder / "times.json"
        libraries = [str(deploy / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        # Older loaders stack layers in the order of finding, and the graph's must be first.
        manifests = sorted((deploy / "share/vulkan/explicit_layer.d").glob("*.json"))
        env = {
            "LD_LIBRARY_PATH": os.pathsep.join(libraries),
            "VK_LAYER_PATH": os.pathsep.join(map(str, manifests)),
            "VK_INSTANCE_LAYERS": LAYERS,
        }
        flags = ["--scenario", self.folder / "scenario.json", "--output", self.folder]
        flags += ["--profiling-dump-path", times, "--repeat", str(runs + max(runs // 5, 1))]
        log = tool("scenario_runner", "scenario-runner", *flags, env=env)
        totals: Counter[int] = Counter()
        for command in json.loads(times.read_text())["Timestamps"]:
            totals[command["Iteration"]] += command["Time for command [ms]"]
        return {
            "device": log.partition("Device: ")[2].partition(", Type")[0],
            "gpu_ms": statistics.median(list(totals.values())[-runs:]),
        }


def compare(ours: list[Path], theirs: list[Path]) -> None:
    for index, (own, other) in enumerate(zip(ours, theirs, strict=True)):
        actual = np.load(own)
        expected = np.load(other).view(actual.dtype)
        if actual.dtype.kind == "f":
            checked_error(actual, expected)
        elif not np.array_equal(actual, expected):
            raise Failure(f"output {index} differs in {(actual != expected).sum()} elements")


def measure(pumice: Pumice, model: Path, static: Path, folder: Path) -> dict[str, Any]:
    scenario = Scenario(static, folder)
    flags: list[object] = [model, "--device", pumice.device, "--no-fallback"]
    flags += [flag for path in scenario.inputs for flag in ("-i", path)]
    flags += ["--mask", pumice.mask] if pumice.mask else []
    pumice("run", *flags, "-o", folder / "pumice")
    emulation = scenario.run(pumice.runs)
    ours = sorted((folder / "pumice").iterdir(), key=lambda path: int(path.name.split("_")[0]))
    compare(ours, scenario.outputs)

    report = json.loads(pumice("bench", *flags, "--runs", pumice.runs, "--profile", "--json"))
    # Profiled steps run one by one, so their sum errs on the slow side.
    report["gpu_ms"] = sum(s["time_ms"] for s in report["steps"] if s["kind"] == "dispatch")
    return {"pumice": report, "emulation": emulation}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--static", type=Path, help="the same network without free dimensions")
    parser.add_argument("--program", type=Path, default=ROOT / "build/pumice")
    parser.add_argument("--device", default="vulkan")
    parser.add_argument("--mask", default="")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--json", type=Path, help="where to keep all figures, each step's too")
    given = parser.parse_args()
    pumice = Pumice(given.program, given.device, given.runs, given.mask)
    try:
        with tempfile.TemporaryDirectory() as folder:
            result = measure(pumice, given.model, given.static or given.model, Path(folder))
    except Failure as failure:
        sys.exit(str(failure))
    if given.json:
        given.json.write_text(json.dumps(result, indent=1))
    ours, theirs = result["pumice"], result["emulation"]
    print("The outputs agree.")
    print(f"Pumice on {ours['device']}, in {ours['dispatches']} dispatches")
    print(f"  {ours['gpu_ms']:.3f} ms of GPU time, {ours['median_ms']:.3f} ms from host to host")
    print(f"Arm's emulation layer on {theirs['device']}")
    ratio = theirs["gpu_ms"] / ours["gpu_ms"]
    print(f"  {theirs['gpu_ms']:.3f} ms of GPU time, {ratio:.1f} times as long")


if __name__ == "__main__":
    main()
