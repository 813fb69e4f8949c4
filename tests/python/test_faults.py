"""Fails each allocation and each Vulkan call in turn. tests/faults/sweep.c has the rules."""

import numpy as np
import pytest

import sweeps
from lesser import MASKED
from onnx_text import floats, parse
from sweeps import EVERY, TINY, sweep

DISCRETE = ["-d", "vulkan", "-m", "no-unified-memory,non-coherent"]
WITHOUT_A_GPU = [name for name in TINY if name != "list"]
# Frames that tell one site from another; about five are the sweep's and the arena's own.
SITES, MORE_SITES = ["-s", 7], ["-s", 11]


def assert_swept(counts, least):
    """Some faults are survived, such as one in making a plan that is optional.

    Without the sanitizers an arena takes whole blocks, and there are far fewer points.
    """
    tried, failed = counts
    assert tried and all(tried[fault] >= least and failed[fault] > 0 for fault in tried)


def tiny(folder, names=TINY):
    return [TINY[name](folder) for name in names]


@pytest.mark.parametrize("name", WITHOUT_A_GPU)
def test_every_allocation_on_the_cpu(tmp_path, name):
    assert_swept(sweep("allocation", tiny(tmp_path, [name])), 30)
    assert not list(tmp_path.glob("*.pum*"))


def test_lack_of_memory_is_not_taken_for_a_missing_file(tmp_path):
    path = sweeps.executorch(tmp_path, "container/external_weights", "portable")
    assert_swept(sweep("allocation", [path]), 30)


def test_lack_of_memory_is_not_taken_for_an_unset_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("PUMICE_PLUGINS", str(sweeps.build() / "examples"))
    assert_swept(sweep("allocation", [sweeps.for_the_plug_in(tmp_path)], "-d", "example"), 30)


@pytest.mark.slow
def test_every_allocation_with_a_plug_in(tmp_path):
    plugin = sweeps.build() / "examples/example.so"
    assert_swept(
        sweep("allocation", [f"compile:{sweeps.for_the_plug_in(tmp_path)}"], "-d", plugin), 50
    )


def test_formulas_notice_a_failed_builder(tmp_path):
    """It gives scalars, whose last axes rotary embeddings and attention must not look for."""
    attention = parse("""g (float[2,3,4] q, float[2,5,4] k, float[2,5,4] v) => (float[2,3,4] y) {
        t = Transpose<perm = [0, 2, 1]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v) }""")
    inputs = [floats(2, 3, 4), floats(2, 5, 4), floats(2, 5, 4, seed=1)]
    paths = [
        sweeps.write(tmp_path / "attention.onnx", attention.SerializeToString(), inputs),
        sweeps.executorch(tmp_path, "vulkan/fused", "vulkan"),
    ]
    assert_swept(sweep("allocation", paths, "-s", 10), 30)


def test_every_vulkan_call(tmp_path):
    """The device is so slow that the list takes several submissions."""
    flags = [*DISCRETE[:-1], f"{DISCRETE[-1]},slowest-flops=20000"]
    assert_swept(sweep("call,loss", tiny(tmp_path, ["ncnn", "list"]), *flags), 20)


def test_each_site_on_vulkan(tmp_path):
    scenarios = tiny(tmp_path, ["pum", "onnx", "pte", "list"])
    assert_swept(sweep("allocation", scenarios, *DISCRETE, *SITES), 50)


def test_refused_pipelines_give_way_to_simpler_ones_and_to_the_cpu(tmp_path):
    tried, failed = sweep("refusal,refusals", tiny(tmp_path, ["ncnn", "onnx"]), *DISCRETE)
    assert min(tried.values()) >= 4 and not any(failed.values())


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_changing_sizes_and_repeated_loads_leave_nothing(tmp_path, device):
    """Each size is new, and has constants of its own."""
    model = parse("""g (float[N,8] x) => (float[N,8] y)
        <int64 zero = {0}, int64 one = {1}, int64[1] axis = {1}> {
        shape = Shape(x)  rows = Gather(shape, zero)  range = Range(zero, rows, one)
        places = Cast<to = 1>(range)  column = Unsqueeze(places, axis)  y = Add(x, column) }""")
    rows = [200, 500, *np.random.default_rng(0).permutation(range(201, 350))]
    path = sweeps.write(
        tmp_path / "m.onnx", model.SerializeToString(), *([floats(n, 8)] for n in rows)
    )
    runs, releases = sweeps.census(path, device, loads=3)
    settled = 140 if MASKED else 50  # Where each size needs a plan, pipelines are kept until then.
    assert len(runs) == 3 * len(rows) and len(set(runs[settled : len(rows)])) == 1
    assert len(releases) == 3 and len(set(releases)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", TINY)
@pytest.mark.parametrize("fault", ["allocation", "allocations", "call", "calls", "loss"])
def test_every_point_on_vulkan(tmp_path, name, fault):
    assert_swept(sweep(fault, tiny(tmp_path, [name]), *DISCRETE), 2)


@pytest.mark.slow
def test_with_threads_a_cache_and_a_shader(tmp_path):
    scenarios = [TINY["ncnn"](tmp_path), sweeps.vgf_with_shader(tmp_path)]
    flags = ["-d", "vulkan", "-t", 3, "-c", tmp_path / "cache", *MORE_SITES]
    assert_swept(sweep("allocations,calls", scenarios, *flags), 50)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "vulkan"])
@pytest.mark.parametrize("name", EVERY)
def test_each_site_in_all_fixtures(tmp_path, name, device):
    depth = MORE_SITES if device == "cpu" else SITES
    assert_swept(sweep("allocation", EVERY[name](tmp_path), "-d", device, *depth), 30)
