#!/usr/bin/env python3
"""Times a folder of frames through an ncnn upscaler, in Pumice and in the ncnn wheel on Vulkan.

The model's blobs are named as Real-ESRGAN's are. Frames are drawn from one photo, with noise. Both
results are first compared with ncnn's in fp32 on the CPU.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
from PIL import Image

import wheel_runner
import wheel_search
from children import child
from program import ROOT
from timing import Failure

sys.path.insert(0, str(ROOT / "build/python"))

import pumice

MOST_LEVELS = 2  # By which Pumice may differ from the reference.
WORKERS = os.cpu_count() or 1


def draw_frames(photo: Path, size: tuple[int, int], count: int, folder: Path) -> None:
    base = np.asarray(Image.open(photo).convert("RGB").resize(size, Image.Resampling.BICUBIC))

    def draw(index: int) -> None:
        grain = np.random.default_rng(index).integers(-4, 5, base.shape, np.int16)
        pixels = (np.roll(base, 7 * index, axis=1) + grain).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{index:04}.png", compress_level=1)

    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(draw, range(count)))


def read(path: Path) -> np.ndarray:
    return np.array(Image.open(path))


def to_pixels(planes: np.ndarray) -> np.ndarray:
    return np.asarray((planes * 255 + 0.5).clip(0, 255).astype(np.uint8).transpose(1, 2, 0))


def levels(result: np.ndarray, expected: np.ndarray) -> int:
    return int(np.abs(result.astype(np.int16) - expected).max())


def ms_for_each(work: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3 / count


class Wheel(wheel_runner.Runner):
    """One thread has the GPU at a time, while others convert, decode and encode."""

    lock = threading.Lock()

    def upscale(self, pixels: np.ndarray) -> np.ndarray:
        height, width, _ = pixels.shape
        planes = ncnn.Mat.from_pixels(pixels, ncnn.Mat.PixelType.PIXEL_RGB, width, height)
        planes.substract_mean_normalize([], [1 / 255] * 3)
        with self.lock:
            self.input = planes
            output = self.run()
        return np.ascontiguousarray(to_pixels(np.asarray(output)))

    def convert(self, source: Path, folder: Path) -> None:
        Image.fromarray(self.upscale(read(source))).save(folder / source.name, compress_level=1)

    def time(self, threads: int, paths: list[Path], folder: Path) -> dict[str, Any]:
        self.net.opt.num_threads = threads
        frames = [read(path) for path in paths]
        with ThreadPoolExecutor(WORKERS) as pool:
            first, *_ = pool.map(self.upscale, frames[:WORKERS])
            memory = ms_for_each(lambda: list(pool.map(self.upscale, frames)), len(frames))
            files = ms_for_each(
                lambda: list(pool.map(self.convert, paths, [folder] * len(paths))), len(paths)
            )
        return {"first": first, "memory_ms": memory, "files_ms": files}


def time_pumice(given: argparse.Namespace, paths: list[Path], folder: Path) -> dict[str, Any]:
    frames = [read(path) for path in paths]
    with pumice.load(given.model, given.device) as model:
        first = model.upscale(frames[0])
        out = first.copy()
        memory = ms_for_each(lambda: [model.upscale(x, out=out) for x in frames], len(frames))
        device = model.device.name
    command = [given.program, "upscale", given.model, paths[0].parent, folder]
    command += ["--device", given.device]
    files = ms_for_each(lambda: subprocess.run(command, check=True, stdout=2), len(paths))
    if levels(read(folder / paths[0].name), first) > 0:
        raise Failure("the command and the package disagree")
    return {"first": first, "memory_ms": memory, "files_ms": files, "device": device}


def measure(given: argparse.Namespace, folder: Path) -> dict[str, Any]:
    for name in ("frames", "pumice", "ncnn"):
        (folder / name).mkdir()
    draw_frames(given.photo, (given.width, given.height), given.frames, folder / "frames")
    paths = sorted((folder / "frames").iterdir())
    param = folder / "model.param"
    for suffix in (".param", ".bin"):
        param.with_suffix(suffix).symlink_to(given.model.resolve().with_suffix(suffix))
    planes = np.ascontiguousarray(read(paths[0]).transpose(2, 0, 1) / 255, np.float32)
    np.save(param.with_suffix(".npy"), planes)
    reference = wheel_search.reference(param)

    ours = time_pumice(given, paths, folder / "pumice")
    ours["levels"] = levels(ours.pop("first"), to_pixels(reference))
    if ours["levels"] > MOST_LEVELS:
        raise Failure(f"Pumice is {ours['levels']} levels off")
    option_sets = list(wheel_search.OPTION_SETS)
    best = wheel_search.fastest(param, reference, ours["device"], given.frames // 2, option_sets)
    options = wheel_search.OPTION_SETS[best["options"]]
    with child("upscale:Wheel", param, options, ours["device"]) as call:
        theirs = best | call("time", best["threads"], paths, folder / "ncnn")
    theirs["levels"] = levels(theirs.pop("first"), to_pixels(reference))
    return {"pumice": ours, "ncnn": theirs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", type=Path, help="a .param file")
    add("photo", type=Path)
    add("--program", type=Path, default=ROOT / "build/pumice")
    add("--device", default="vulkan")
    add("--frames", type=int, default=96)
    add("--width", type=int, default=1920)
    add("--height", type=int, default=1080)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(given, Path(folder)), indent=1))


if __name__ == "__main__":
    main()
