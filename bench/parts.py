"""The parts of the benchmark: what each measures, and in which order.

Whatever is slow and needs no timing, such as exporting and compiling, runs side by side. Nothing
runs beside a timing.
"""

import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from os import cpu_count
from pathlib import Path
from typing import Any

import numpy as np

import networks
import wheel_search
from cases import Case, Sizes
from children import Call, child
from program import Files, Pumice
from results import Entry, Key, Results
from timing import Failure

TORCH_RUNNER = "torch_runner"
PEERS = {"cuda-graph": False, "compile": True}  # Whether torch.compile is used.
# Whether the shader caches are warm, and whether the model's file has to come from the disk.
STARTS = {"warm": (True, False), "cold": (False, False), "cold-disk": (False, True)}


@dataclass
class Benchmark:
    results: Results
    pumice: Pumice
    sizes: Sizes
    folder: Path  # For the models' files.
    jobs: int
    ncnn_options: list[str]
    wanted: Callable[[Key], bool]
    failed_exports: dict[Case, Failure] = field(default_factory=dict)

    def measure(self, key: Key, function: Callable[[], Entry]) -> None:
        if self.wanted(key):
            self.results.measure(key, function)

    def side_by_side(
        self, maker: str, jobs: Sequence[tuple[Case, tuple[Any, ...]]]
    ) -> Iterator[Call]:
        """Gives a child for each job, once its whole group is ready or has failed."""
        for first in range(0, len(jobs), self.jobs):
            group = jobs[first : first + self.jobs]
            threads = max((cpu_count() or 1) // len(group), 1)
            start = time.monotonic()
            with ExitStack() as stack:
                calls = [
                    stack.enter_context(child(f"{TORCH_RUNNER}:{maker}", case, threads, *more))
                    for case, more in group
                ]
                for call in calls:
                    with suppress(Failure):  # It is raised again by the next call.
                        call()
                seconds = time.monotonic() - start
                print(f"{maker}: {len(group)} ready (took {seconds:.0f} s)", file=sys.stderr)
                yield from calls

    # Networks from PyTorch

    def export_folder(self, case: Case) -> Path:
        return self.folder / f"{case.network}-{case.size}"

    def export(self, cases: Sequence[Case]) -> None:
        drafts = {
            case: self.export_folder(case).with_suffix(".draft")
            for case in cases
            if not self.export_folder(case).exists()
        }
        for draft in drafts.values():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
        calls = self.side_by_side("export", [(case, (draft,)) for case, draft in drafts.items()])
        for call, (case, draft) in zip(calls, drafts.items(), strict=True):
            try:
                call()
                draft.rename(self.export_folder(case))
            except Failure as failure:
                self.failed_exports[case] = failure

    def on_export(self, case: Case, method: Callable[[Files], Entry]) -> Entry:
        if case in self.failed_exports:
            raise self.failed_exports[case]
        names = ("model.onnx", "input.npy", "expected.npy")
        return method(Files(*(self.export_folder(case) / name for name in names)))

    def measure_on_exports(self, keyed: dict[Key, tuple[Case, Callable[[Files], Entry]]]) -> None:
        self.export([case for key, (case, _) in keyed.items() if self.wanted(key)])
        for key, (case, how) in keyed.items():
            self.measure(key, partial(self.on_export, case, how))

    def time_exports(self) -> None:
        """Pumice's share of the parts `pytorch`, `scaling` and `start`."""
        sizes, in_place = self.sizes, self.pumice.time_in_place
        tasks: list[tuple[str, str, Case, Callable[[Files], Entry]]] = [
            *(("pytorch", "pumice", case, in_place) for case in sizes.against_pytorch()),
            *(("scaling", case.size, case, in_place) for case in sizes.for_scaling()),
            *(
                ("start", name, sizes.for_starting(), partial(self.pumice.time_start, *state))
                for name, state in STARTS.items()
            ),
        ]
        self.measure_on_exports(
            {Key(part, case.network, name): (case, how) for part, name, case, how in tasks}
        )

    def time_pytorch(self) -> None:
        setup = self.results.setup
        jobs = {
            key: (case, (compiled, setup["device"], setup["rehearsal"]))
            for name, compiled in PEERS.items()
            for case in self.sizes.against_pytorch()
            if self.wanted(key := Key("pytorch", case.network, name))
        }
        for call, key in zip(self.side_by_side("Peer", list(jobs.values())), jobs, strict=True):
            self.measure(key, partial(call, "measure", self.pumice.runs))

    def time_onnxruntime(self, precision: str, files: Files) -> Entry:
        with child("ort_runner:Peer", files, precision) as call:
            return dict(call("measure", self.pumice.runs))

    def time_webgpu(self) -> None:
        contenders: dict[str, Callable[[Files], Entry]] = {}
        for precision in ("fp32", "fp16"):
            on_webgpu = replace(self.pumice, device="webgpu", precision=precision)
            contenders[f"pumice-{precision}"] = on_webgpu.time_copying
            contenders[f"onnxruntime-{precision}"] = partial(self.time_onnxruntime, precision)
        contenders["no-matrices"] = self.pumice.masking("no-matrices").time_copying
        keyed = {
            Key("webgpu", case.network, name): (case, method)
            for case in self.sizes.against_pytorch()
            for name, method in contenders.items()
        }
        self.measure_on_exports(keyed)

    # Networks as ncnn files

    def ncnn_files(self, network: str) -> Files:
        param = self.folder / f"{network}.param"
        files = Files(param, param.with_suffix(".npy"), param.with_suffix(".expected.npy"))
        if not files.expected.exists():
            np.save(files.expected, wheel_search.reference(networks.write(network, self.folder)))
        return files

    def time_wheel(self, files: Files) -> Entry:
        expected, device = np.load(files.expected), self.results.setup["device"]
        return wheel_search.fastest(
            files.model, expected, device, self.pumice.runs, self.ncnn_options
        )

    def time_ncnn(self) -> None:
        contenders: dict[str, Callable[[Files], Entry]] = {
            "pumice": self.pumice.time_copying,
            "no-matrices": self.pumice.masking("no-matrices").time_copying,
            "ncnn": self.time_wheel,
        }

        def on_files(network: str, method: Callable[[Files], Entry]) -> Entry:
            return method(self.ncnn_files(network))

        for network in networks.NETWORKS:
            for name, method in contenders.items():
                self.measure(Key("ncnn", network, name), partial(on_files, network, method))

    def run(self) -> None:
        self.time_exports()
        self.time_pytorch()
        self.time_ncnn()
        self.time_webgpu()
