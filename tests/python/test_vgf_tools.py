"""Against Arm's tools themselves: other data than the fixtures have, and the benchmark."""

import subprocess
import sys

import numpy as np
import pytest

from binding import ALL_VALUES, INPUTS, Model, Session
from builds import ROOT
from export import CASES, build
from rebuild import rebuild
from vgf_fixtures import REAL_MODELS, Fixture

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "options", [[], ["--emit-debug-info"], ["--disable-replicated-composites"]]
)
def test_cases(name, options):
    graph = build(name, seed=len(str(options)))
    case = Fixture(graph.vgf(*options), graph.feeds, graph.reference())
    case.check("cpu")
    case.check("vulkan")
    case.check("vulkan", mask="no-int64")


@pytest.mark.parametrize(("name", "shape"), [("nss", (2, 72, 104, 12)), ("vww4", (1, 128, 128, 1))])
def test_every_layer_of_real_models(models, name, shape):
    path, feed = (
        models / REAL_MODELS[name][0],
        np.random.default_rng(0).integers(-128, 128, shape, "i1"),
    )
    graph, model = rebuild(path, [feed]), Model(path)
    graph.outputs = [results[0] for _, op, _, _, results in graph.lines if op == "rescale"]
    names = [name for name in model.values(ALL_VALUES) if name.startswith("rescale")]
    expected = graph.reference()
    for device in "cpu", "vulkan":
        got = Session(model, device, names).run(dict.fromkeys(model.values(INPUTS), feed))
        for each, ours, theirs in zip(names, got, expected, strict=True):
            np.testing.assert_array_equal(ours, theirs, f"{each} on {device}")


def test_the_benchmark(pumice, models, tmp_path):
    path, static = models / REAL_MODELS["nss"][0], tmp_path / "static.vgf"
    static.write_bytes(rebuild(path, [np.zeros((1, 16, 24, 12))]).vgf())
    command = [sys.executable, ROOT / "bench/vgf.py", path, "--static", static, "--runs", "2"]
    shown = subprocess.check_output([*command, "--program", pumice.program], text=True)
    assert "The outputs agree" in shown
    assert "times as long" in shown
