"""The npm package: its size, what is in it, and that it can be installed and imported."""

import gzip
import json
import re
import subprocess

import pytest

from builds import ROOT
from hosts import BUILD
from nets import AFFINE, onnx_bytes

PACKAGE = BUILD / "package"
MOST_BYTES = 500_000

PROGRAM = """
import * as pumice from "pumice";

async function main() {
    const warnings: string[] = [];
    const model = await pumice.load("net.onnx", { onWarning: (text) => warnings.push(text) });
    const { y } = await model.run({ x: Float32Array.of(1, 2, 3, 4) });
    const numbers = [...y.data];
    console.log(JSON.stringify([model.device.kind, y.shape, numbers, warnings]));
    // @ts-expect-error
    await model.run({ x: [1, 2] }).catch((error) => error instanceof pumice.PumiceError);
}
main();
"""


def output_of(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_download_is_small():
    """Each file counts by itself, at the level of compression that servers commonly use."""
    files = [PACKAGE / "pumice.wasm", *PACKAGE.glob("*.js")]
    sizes = [len(gzip.compress(path.read_bytes(), 6)) for path in files]
    print(f"{sizes[0]} bytes of WebAssembly and {sum(sizes[1:])} of JavaScript")
    assert sum(sizes) < MOST_BYTES


@pytest.mark.parametrize("mark", [b"vkGetInstanceProcAddr", b"wgpuCreate"])
def test_native_back_ends_are_left_out(mark):
    assert mark in (ROOT / "build/libpumice.so").read_bytes()
    assert mark not in (PACKAGE / "pumice.wasm").read_bytes()


def test_version_is_the_librarys():
    header = (ROOT / "include/pumice/pumice.h").read_text()
    version = json.loads((PACKAGE / "package.json").read_text())["version"]
    assert re.findall(r'#define PUM_VERSION "(.*)"', header) == [version]


def test_typescript_program_uses_the_packed_package(tmp_path):
    npm = ["npm", "--offline", "--no-update-notifier", "--cache", tmp_path / "cache"]
    archive = output_of(*npm, "pack", "--silent", PACKAGE, cwd=tmp_path).strip()
    (tmp_path / "package.json").write_text('{"type": "module"}')
    output_of(*npm, "install", "--no-audit", "--no-fund", f"./{archive}", cwd=tmp_path)

    (tmp_path / "net.onnx").write_bytes(onnx_bytes(AFFINE))
    (tmp_path / "main.ts").write_text(PROGRAM)
    flags = ["--strict", "--skipDefaultLibCheck", "--target", "es2022", "--module", "node16"]
    output_of("tsc", *flags, "main.ts", cwd=tmp_path)
    assert json.loads(output_of("node", "main.js", cwd=tmp_path)) == [
        "cpu",
        [1, 4],
        [-2, -4, -6, -8],
        ["no usable GPU, so running on the CPU: there is no WebGPU here"],
    ]
