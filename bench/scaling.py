"""Measures what docs/limits.md promises: that CPU time and peak memory grow linearly with the
number of nodes, and that a file past a limit is refused in under a second and 100 MB.

    python bench/scaling.py [--program build/pumice] [--devices cpu vulkan]

Each figure is of a whole `pumice run` on tiny tensors, so nearly all of it is loading and planning.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import hostile

ROOT = Path(__file__).resolve().parents[1]
WIDTH = 8
Array = NDArray[np.float32]

# A process starts with the peak memory of its parent, so a small one stands between.
MEASURE = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)"""


@dataclass
class Usage:
    status: int
    seconds: float
    megabytes: float
    message: str


def measure(*command: object) -> Usage:
    arguments = [sys.executable, "-S", "-c", MEASURE, *map(str, command)]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    status, seconds, megabytes = result.stdout.splitlines()[-1].split()
    return Usage(int(status), float(seconds), float(megabytes), result.stderr)


@dataclass
class Network:
    """Products with weights of their own, each followed by a tanh: one after another, or else side
    by side and joined."""

    weights: Array
    wide: bool

    def layers(self) -> Iterator[tuple[str, str, str]]:
        """The input, the product and the result of each."""
        for n in range(len(self.weights)):
            yield "x" if self.wide or n == 0 else f"t{n - 1}", f"p{n}", f"t{n}"

    def ends(self) -> list[str]:
        results = [result for _, _, result in self.layers()]
        return results if self.wide else results[-1:]

    def expected(self, x: Array) -> Array:
        if self.wide:
            return np.asarray(np.tanh(self.weights @ x).ravel())
        for matrix in self.weights:
            x = np.tanh(matrix @ x)
        return x

    def write_onnx(self, folder: Path) -> Path:
        nodes, constants = [], []
        for (x, p, t), matrix in zip(self.layers(), self.weights, strict=True):
            nodes += [helper.make_node("MatMul", [x, f"w{p}"], [p])]
            nodes += [helper.make_node("Tanh", [p], [t])]
            constants.append(numpy_helper.from_array(matrix.T, f"w{p}"))
        nodes.append(helper.make_node("Concat", self.ends(), ["y"], axis=0))
        given = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [WIDTH])
        result = helper.make_empty_tensor_value_info("y")
        graph = helper.make_graph(nodes, "g", [given], [result], constants)
        onnx.save(helper.make_model(graph), folder / "m.onnx")
        return folder / "m.onnx"

    def write_ncnn(self, folder: Path) -> Path:
        lines = [f"Input x 0 1 x 0={WIDTH}"]
        for x, p, t in self.layers():
            lines += [f"InnerProduct {p} 1 1 {x} {p} 0={WIDTH} 2={WIDTH * WIDTH}"]
            lines += [f"TanH {t} 1 1 {p} {t}"]
        lines.append(f"Concat y {len(self.ends())} 1 {' '.join(self.ends())} y")
        (folder / "m.param").write_text(
            "\n".join(["7767517", f"{len(lines)} {len(lines)}", *lines])
        )
        (folder / "m.bin").write_bytes(b"".join(bytes(4) + w.tobytes() for w in self.weights))
        return folder / "m.param"


def measure_network(program: Path, model: Path, device: str, network: Network) -> Usage:
    folder, x = model.parent, np.linspace(0.1, 1, WIDTH, dtype=np.float32)
    np.save(folder / "x.npy", x)
    flags = ["--device", device, "--precision", "fp32", "--threads", 1, "--cache", folder / "cache"]
    usage = measure(program, "run", model, "-i", folder / "x.npy", "-o", folder, *flags)
    if usage.status != 0:
        sys.exit(usage.message)
    np.testing.assert_allclose(np.load(folder / "0_y.npy"), network.expected(x), atol=1e-4)
    return usage


def report_growth(program: Path, devices: list[str], counts: list[int], folder: Path) -> None:
    print("| Format | Graph | Device |", *(f"{count:,} nodes |" for count in counts))
    print("|---" * (3 + len(counts)) + "|")
    for name, wide, device in product(["ONNX", "ncnn"], [False, True], devices):
        cells = []
        for count in counts:
            # Positive weights make a chain settle, so that rounding errors do not grow.
            weights = np.random.default_rng(0).uniform(0.1, 0.3, (count // 2, WIDTH, WIDTH))
            network = Network(weights.astype(np.float32), wide)
            model = network.write_onnx(folder) if name == "ONNX" else network.write_ncnn(folder)
            usage = measure_network(program, model, device, network)
            cells.append(f"{usage.seconds:.2f} s, {usage.megabytes:.0f} MB |")
        print(f"| {name} | {'wide' if wide else 'chain'} | {device} |", *cells, flush=True)


def report_refusals(program: Path, folder: Path) -> None:
    print("| File | Bytes | Limit | Refused after |\n|---|---|---|---|")
    for name, (word, make) in hostile.FILES.items():
        size = (folder / "hostile").write_bytes(make())
        usage = measure(program, "bench", folder / "hostile", "--device", "cpu")
        if usage.status != 1 or f"--limits {word}=" not in usage.message:
            sys.exit(f"{name} was not refused for its {word}: {usage.message}")
        print(f"| {name} | {size:,} | `{word}` | {usage.seconds:.2f} s, {usage.megabytes:.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/pumice")
    parser.add_argument("--devices", nargs="*", default=["cpu", "vulkan"])
    parser.add_argument("--nodes", nargs="+", type=int, default=[5000, 50000])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report_refusals(given.program.resolve(), Path(folder))
        print()
        report_growth(given.program.resolve(), given.devices, given.nodes, Path(folder))


if __name__ == "__main__":
    main()
