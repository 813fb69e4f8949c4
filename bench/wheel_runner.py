"""The ncnn wheel, as a child process runs it.

On Vulkan a network is set up as ncnn's own benchmark program does it: fp16 throughout, cooperative
matrices (on by default), and pooled host and device allocators that outlive every run.
"""

import time
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from networks import INPUT, OUTPUT
from timing import Failure, median_ms


class Runner:
    """A loaded network with its input: on the Vulkan device of that name, or else on the CPU."""

    def __init__(self, param: Path, options: dict[str, bool], device: str | None) -> None:
        self.net = ncnn.Net()
        self.device = "CPU" if device is None else self.use_vulkan(device)
        for name, value in options.items():
            setattr(self.net.opt, name, value)
        start = time.perf_counter()
        if self.net.load_param(str(param)) or self.net.load_model(str(param.with_suffix(".bin"))):
            raise Failure(f"cannot load {param}")
        self.load_ms = (time.perf_counter() - start) * 1e3
        pixels = np.load(param.with_suffix(".npy"))
        self.input = ncnn.Mat(pixels).clone()

    def use_vulkan(self, wanted: str) -> str:
        names = [ncnn.get_gpu_info(i).device_name() for i in range(ncnn.get_gpu_count())]
        if not names:
            raise Failure("found no Vulkan device")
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
                raise Failure("the run failed")
        return output

    def describe(self) -> dict[str, Any]:
        return {"device": self.device, "version": ncnn.__version__, "load_ms": self.load_ms}

    def output(self) -> np.ndarray:
        return np.array(self.run())

    def thread_counts(self) -> list[int]:
        """ncnn casts between fp32 and fp16 on the CPU, so its threads matter on Vulkan too."""
        return [count for count in (1, 4, 8, 16) if count <= ncnn.get_cpu_count()]

    def median_ms(self, threads: int, runs: int) -> float:
        self.net.opt.num_threads = threads
        return median_ms(self.run, runs)
