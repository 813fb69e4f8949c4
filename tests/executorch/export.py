"""Writes the fixtures of test_executorch_fixtures.py, with tools/requirements-slow.txt installed.

    python tests/executorch/export.py SUBJECT[/CASE]...

Each `@fixture` function CASE of cases/SUBJECT.py becomes fixtures/SUBJECT/CASE.tar.xz, which holds
KIND.pte and perhaps KIND.ptd for each kind of export, RUN/input_N.npy, eager PyTorch's
RUN/output_N.npy, and case.json.
"""

import argparse
import copy
import fnmatch
import importlib
import io
import json
import logging
import tarfile
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import torch
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from torch.utils._pytree import tree_leaves

from case import PORTABLE, VULKAN, Function, Run

HERE = Path(__file__).resolve().parent


class Method(torch.nn.Module):
    """Another method of a module as `forward`, with the same names for weights and state."""

    def __init__(self, module, name):
        super().__init__()
        self.__dict__.update(module.__dict__)
        self.forward = getattr(type(module), name).__get__(self)


def as_module(model):
    return model if isinstance(model, torch.nn.Module) else Function(model)


def trace(case, run):
    module, shapes = as_module(case.model), case.dynamic_shapes
    shapes = shapes.get(run.method) if isinstance(shapes, dict) else shapes
    if shapes and isinstance(module, Function):
        shapes = (tuple(shapes),)
    module = module if run.method == "forward" else Method(module, run.method)
    return torch.export.export(module, copy.deepcopy(run.inputs), dynamic_shapes=shapes)


def partitioners(case, kind):
    options = case.partitioner.get(kind, {})
    if kind == VULKAN:
        dynamic = {"require_dynamic_shapes": True} if case.dynamic_shapes else {}
        return [VulkanPartitioner(**{"compile_options": dynamic} | options)]
    return None if kind == PORTABLE else [XnnpackPartitioner(**options)]


def lower(case, runs, kind):
    first_runs = {run.method: run for run in reversed(runs)}
    methods = {name: trace(case, run) for name, run in sorted(first_runs.items())}
    options = {"partitioner": partitioners(case, kind)} | case.to_edge
    edge = to_edge_transform_and_lower(methods, **options)
    return edge.to_executorch(ExecutorchBackendConfig(**case.to_executorch))


def program_files(case, runs, kind):
    program = case.export(kind) if case.export else lower(case, runs, kind)
    if isinstance(program, bytes):
        return {f"{kind}.pte": program}
    weights = [bytes(data) for data in program._tensor_data.values()]
    assert len(weights) <= 1, "a case may have one .ptd file"
    return {f"{kind}.pte": program.buffer} | {f"{kind}.ptd": data for data in weights}


def npy(value):
    """A file has no name for bfloat16, and holds it as pairs of bytes."""
    if not isinstance(value, torch.Tensor):
        array = np.array(value)
    elif value.dtype == torch.bfloat16:
        array = value.float().numpy().astype(ml_dtypes.bfloat16)
    else:
        array = value.detach().numpy()
    file = io.BytesIO()
    np.save(file, np.array(array, order="C"))
    return file.getvalue()


def run_eagerly(case, runs):
    """The files of all runs, and their entries in case.json."""
    files, entries, module = {}, [], None
    for index, run in enumerate(runs):
        if run.reset or module is None:
            module = copy.deepcopy(as_module(case.reference or case.model))
        with torch.no_grad():
            result = getattr(module, run.method)(*copy.deepcopy(run.inputs))
        inputs, outputs = tree_leaves(run.inputs), tree_leaves(result)
        names = [str(n) for n in range(len(outputs))]
        if isinstance(result, dict):
            names = [name for name, part in result.items() for _ in tree_leaves(part)]
        files |= {f"{index}/input_{n}.npy": npy(value) for n, value in enumerate(inputs)}
        files |= {f"{index}/output_{n}.npy": npy(value) for n, value in enumerate(outputs)}
        entries.append(
            {"method": run.method, "reset": run.reset, "inputs": len(inputs), "outputs": names}
        )
    return files, entries


def write(function, path):
    torch.manual_seed(zlib.crc32(function.__name__.encode()))
    case = function()
    runs = [run if isinstance(run, Run) else Run(tuple(run)) for run in case.runs]
    files, entries = run_eagerly(case, runs)
    for kind in case.kinds:
        files |= program_files(case, runs, kind)
    settings = "kinds", "tolerance", "fp16_tolerance", "fallback", "dispatches", "holds"
    description = {name: getattr(case, name) for name in settings} | {"runs": entries}
    description |= {"refusal": case.refusal} if case.refusal else {}

    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:xz", format=tarfile.USTAR_FORMAT, preset=9) as archive:
        for name, data in {"case.json": json.dumps(description).encode(), **files}.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    print(f"{path.relative_to(HERE)}: {path.stat().st_size} bytes", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", metavar="SUBJECT[/CASE]", help="may hold wildcards")
    torch.set_num_threads(1)
    logging.disable(logging.INFO)
    for name in parser.parse_args().names:
        subjects, _, cases = name.partition("/")
        chosen = [
            (function, HERE / "fixtures" / file.stem / f"{case}.tar.xz")
            for file in sorted((HERE / "cases").glob(f"{subjects}.py"))
            for case, function in vars(importlib.import_module(f"cases.{file.stem}")).items()
            if getattr(function, "is_fixture", None) is True and fnmatch.fnmatch(case, cases or "*")
        ]
        if not chosen:
            parser.error(f"no case is called {name}")
        for function, path in chosen:
            write(function, path)


if __name__ == "__main__":
    main()
