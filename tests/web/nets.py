"""Small models for the tests, and how to run one in a host."""

from pathlib import Path

import numpy as np
from PIL import Image

import vgf_fixtures
from binding import INPUTS, Model, Session
from builds import ROOT
from onnx_text import parse

DENOISE = ROOT / "examples/denoise"
AFFINE = "g (float[n, 4] x) => (float[n, 4] y) { a = Add(x, x)  y = Neg(a) }"

RUN = """
    const model = await pumice.load(url, options);
    const results = [];
    for (const { inputs, method, reset } of runs) {
        if (reset) await model.reset();
        const infos = (model.methods.find(({ name }) => name === method) ?? model).inputs;
        const named = Array.isArray(inputs)
            ? Object.fromEntries(inputs.map((tensor, index) => [infos[index].name, tensor]))
            : inputs;
        const outputs = await model.run(named, { method });
        const names = (model.methods.find(({ name }) => name === method) ?? model).outputs;
        results.push({ outputs: names.map(({ name }) => outputs[name]), plan: model.plan });
    }
    await model.release();
    return results;
"""


def run(host, url, *runs, **options):
    """Each run has `inputs`, by name or in order, and gives `outputs` in order and the `plan`."""
    options = {"device": host.device, "precision": "fp32"} | options
    return host.run(RUN, url=url, runs=runs, options=options)


def onnx_bytes(text):
    return parse(text).SerializeToString()


def files_beside(path):
    """A model's file, and then those with the same stem."""
    return {p.name: p.read_bytes() for p in [path, *path.parent.glob(f"{path.stem}.*")]}


def executorch_files(case, kind):
    return {name: case.files[name] for name in (f"{kind}.pte", f"{kind}.ptd") if name in case.files}


def executorch_runs(case):
    return [
        {"inputs": case.inputs(index), "method": each["method"], "reset": each["reset"]}
        for index, each in enumerate(case.runs)
    ]


def vgf_feeds(case):
    inputs = Model(case.model).values(INPUTS)
    pairs = zip(inputs, case.feeds, strict=True)
    return {name: vgf_fixtures.signed(x, inputs[name][0]) for name, x in pairs}


def on_cpu(source, inputs):
    """The native library's results."""
    return Session(Model(source), "cpu").run(inputs)


def planes(path: Path):
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB"), "f4").transpose(2, 0, 1) / 255


def assert_near(results, expected, tolerance):
    """In relative L2 error; integers must be exact."""
    for got, want in zip(results, expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want)
        else:
            assert np.linalg.norm(got - want) <= tolerance * np.linalg.norm(want)
