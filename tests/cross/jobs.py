"""Models with inputs, run by probe.c on another system and by the native library here."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

import executorch_fixtures
import vgf_fixtures
from binding import DTYPES, INPUTS, Model, Session
from builds import ROOT
from onnx_text import floats, parse


@dataclass
class Job:
    path: Path
    inputs: list
    method: str = ""
    tolerance: float = 2e-6  # Of the largest element.

    def native(self):
        model = Model(self.path)
        model = model.select(self.method) if self.method else model
        return Session(model).run(dict(zip(model.values(INPUTS), self.inputs, strict=True)))

    def lines(self, target):
        yield f"model {target.path(self.path)}"
        if self.method:
            yield f"method {self.method}"
        for array in self.inputs:
            numbers = " ".join(map(str, [DTYPES.index(array.dtype), array.ndim, *array.shape]))
            yield f"input {numbers} :{array.tobytes().hex()}"
        yield "run"


def read_tensor(line):
    assert line.startswith("output "), line
    numbers, _, data = line.removeprefix("output ").partition(":")
    dtype, _, *shape = map(int, numbers.split())
    return np.frombuffer(bytes.fromhex(data), DTYPES[dtype]).reshape(shape)


def probe(target, jobs, program="cross_probe", device="cpu", **options):
    """What the probe prints for each job."""
    script = "".join(f"{line}\n" for job in jobs for line in job.lines(target))
    printed = target.run(program, device, input=script, **options).stdout
    return [answer.splitlines() for answer in printed.split("end\n")[:-1]]


def check(target, jobs, **options):
    assert jobs
    faults = [
        f"{job.path.name}: output {index} {fault}"
        for job, answer in zip(jobs, probe(target, jobs, **options), strict=True)
        for index, (line, want) in enumerate(zip(answer, job.native(), strict=True))
        if (fault := executorch_fixtures.difference(read_tensor(line), want, job.tolerance))
    ]
    assert not faults, "\n".join(faults)


def ncnn(folder):
    """The demo's network, with enough work for several threads."""
    for name in ("denoise.param", "denoise.bin"):
        (folder / name).write_bytes((ROOT / "examples/denoise" / name).read_bytes())
    return [Job(folder / "denoise.param", [floats(3, 20, 28)], tolerance=1e-5)]


def onnx_with_external_weights(folder):
    model = parse("g (float[5,64] x) => (float[5,32] y) { p = MatMul(x, w) y = Softmax(p) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(64, 32, seed=1), "w"))
    onnx.save(model, folder / "net.onnx", save_as_external_data=True, location="весы.bin")
    assert (folder / "весы.bin").exists()
    return [Job(folder / "net.onnx", [floats(5, 64)], tolerance=1e-5)]


def executorch(folder):
    """The first run of every fixture."""
    jobs = []
    for case in executorch_fixtures.all_fixtures():
        for kind in case.kinds:
            path = folder / f"{case.name.replace('/', '-')}-{kind}.pte"
            path.write_bytes(case.program(kind))
            if weights := case.files.get(f"{kind}.ptd"):
                path.with_suffix(".ptd").write_bytes(weights)
            jobs.append(Job(path, case.inputs(), case.runs[0]["method"], case.tolerance))
    return jobs


def vgf(folder):
    jobs = []
    for name in vgf_fixtures.NAMES:
        case, path = vgf_fixtures.fixture(name), folder / f"{name}.vgf"
        path.write_bytes(case.model)
        dtypes = [dtype for dtype, *_ in Model(path).values(INPUTS).values()]
        jobs.append(Job(path, list(map(vgf_fixtures.signed, case.feeds, dtypes))))
    return jobs
