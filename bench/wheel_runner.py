"""Runs the ncnn wheel in child processes, where a crash or a hang at exit costs nothing.

On Vulkan a network is set up as ncnn's own benchmark program does it: fp16 throughout, cooperative
matrices (on by default), and pooled host and device allocators that outlive every run.
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from networks import INPUT, OUTPUT

# The options that change ncnn's choice of shaders. Each set needs a load of its own.
OPTION_SETS: dict[str, dict[str, bool]] = {
    "default": {},
    "winograd23": {"use_winograd43_convolution": False},
    "no-winograd": {"use_winograd_convolution": False},
    "fp32-arithmetic": {"use_fp16_arithmetic": False},
}
FP32 = {
    "use_fp16_packed": False,
    "use_fp16_storage": False,
    "use_fp16_arithmetic": False,
    "use_bf16_storage": False,
}
ANSWER_SECONDS = 600


class NcnnError(Exception):
    pass


@dataclass(frozen=True)
class Timing:
    device: str
    options: str
    threads: int
    load_ms: float
    median_ms: float
    output: np.ndarray


class Runner:
    """A loaded network with its input: on the Vulkan device of that name, or else on the CPU."""

    def __init__(self, param: Path, options: dict[str, bool], device: str | None) -> None:
        self.net = ncnn.Net()
        self.device = "CPU" if device is None else self.use_vulkan(device)
        for name, value in options.items():
            setattr(self.net.opt, name, value)
        start = time.perf_counter()
        if self.net.load_param(str(param)) or self.net.load_model(str(param.with_suffix(".bin"))):
            raise NcnnError(f"cannot load {param}")
        self.load_ms = (time.perf_counter() - start) * 1e3
        pixels = np.load(param.with_suffix(".npy"))
        self.input = ncnn.Mat(pixels).clone()

    def use_vulkan(self, wanted: str) -> str:
        names = [ncnn.get_gpu_info(i).device_name() for i in range(ncnn.get_gpu_count())]
        if not names:
            raise NcnnError("found no Vulkan device")
        index = names.index(wanted) if wanted in names else ncnn.get_default_gpu_index()
        gpu = ncnn.get_gpu_device(index)
        # The options only point at the allocators, so they are kept alive here.
        self.host_pools = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
        self.device_pools = ncnn.VkBlobAllocator(gpu), ncnn.VkStagingAllocator(gpu)
        for pool in self.host_pools:
            pool.set_size_compare_ratio(0.0)
        options = self.net.opt
        options.use_vulkan_compute = True
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = True
        options.blob_allocator, options.workspace_allocator = self.host_pools
        options.blob_vkallocator, options.staging_vkallocator = self.device_pools
        options.workspace_vkallocator = options.blob_vkallocator
        self.net.set_vulkan_device(index)
        return str(names[index])

    def run(self) -> Any:
        # This form of extract() hands over ncnn's own buffer; the shorter one copies it.
        output = ncnn.Mat()
        with self.net.create_extractor() as extractor:
            if extractor.input(INPUT, self.input) or extractor.extract(OUTPUT, output):
                raise NcnnError("the run failed")
        return output

    def describe(self) -> tuple[str, float]:
        return self.device, self.load_ms

    def output(self) -> np.ndarray:
        return np.array(self.run())

    def median_ms(self, threads: int, runs: int) -> float:
        self.net.opt.num_threads = threads
        times = []
        for _ in range(runs + max(runs // 5, 1)):
            start = time.perf_counter()
            self.run()
            times.append((time.perf_counter() - start) * 1e3)
        return statistics.median(times[-runs:])


def serve(pipe: Connection, log: str, *arguments: Any) -> None:
    """The child: calls the methods of one Runner that the parent names, until it is killed."""
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, sys.stdout.fileno())
    os.dup2(descriptor, sys.stderr.fileno())
    try:
        runner = Runner(*arguments)
        while True:
            method, values = pipe.recv()
            pipe.send(getattr(runner, method)(*values))
    except Exception as error:
        print(repr(error), flush=True)
    os._exit(1)


@contextmanager
def child(
    param: Path, options: dict[str, bool], device: str | None
) -> Iterator[Callable[..., Any]]:
    """Starts to load a Runner in a child, and gives a function that calls its methods by name."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with tempfile.NamedTemporaryFile("r", errors="replace") as log, ours:
        process = context.Process(target=serve, args=(theirs, log.name, param, options, device))
        process.start()
        theirs.close()

        def call(method: str, *values: Any) -> Any:
            try:
                ours.send((method, values))
                if not ours.poll(ANSWER_SECONDS):
                    raise NcnnError(f"no answer in {ANSWER_SECONDS} s")
                return ours.recv()
            except (EOFError, ConnectionError):
                process.join()
                last_words = " ".join(log.read().splitlines()[-2:])
                raise NcnnError(f"ended with status {process.exitcode}: {last_words}") from None

        try:
            yield call
        finally:
            process.kill()
            process.join()


def reference(param: Path) -> np.ndarray:
    """The network's result in fp32 on the CPU."""
    with child(param, FP32, None) as call:
        return np.asarray(call("output"))


def fastest(param: Path, device: str, runs: int, option_sets: list[str]) -> Timing:
    """Tries every option set and thread count briefly, and times the best of them in full."""
    # ncnn casts between fp32 and fp16 on the CPU, so its threads matter on Vulkan too.
    thread_counts = [n for n in (1, 4, 8, 16) if n <= ncnn.get_cpu_count()]
    with ExitStack() as stack:
        # The children compile their shaders side by side; no timing starts until all have finished.
        calls = {n: stack.enter_context(child(param, OPTION_SETS[n], device)) for n in option_sets}
        loaded = {}
        for name, call in calls.items():
            with passing_over(name):
                loaded[name] = call("describe")
        trials = []
        for name in loaded:
            with passing_over(name):
                brief = max(runs // 8, 1)
                trials += [(calls[name]("median_ms", n, brief), name, n) for n in thread_counts]
        if not trials:
            raise NcnnError("no option set ran on Vulkan")
        _, name, threads = min(trials)
        used_device, load_ms = loaded[name]
        median_ms = calls[name]("median_ms", threads, runs)
        return Timing(used_device, name, threads, load_ms, median_ms, calls[name]("output"))


@contextmanager
def passing_over(option_set: str) -> Iterator[None]:
    try:
        yield
    except NcnnError as error:
        print(f"  ncnn with the options '{option_set}': {error}", file=sys.stderr)


def version() -> str:
    return str(ncnn.__version__)
