"""Int8 convolutional models on Qualcomm's NPU, or on x86-64 its simulator, through onnxruntime-qnn.

The NPU rounds in its own way, so results are held to a few steps of their quantisation.
"""

import importlib.util
import json

import numpy as np
import pytest

import executorch_fixtures
from onnx_compare import keyword_spotter, oracle
from onnx_text import floats
from plugin_tools import plan_of, results, save

DEVICE = "onnxruntime:provider=qnn,rest=cpu"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("onnxruntime_qnn"), reason="tools/setup slow"),
]


def kernels(plan):
    return [step["kernel"] for step in plan["steps"]]


def test_int8_model_runs_and_again_from_its_context_binary(pumice, models, tmp_path):
    model, sizes = keyword_spotter(models)
    feeds = {model.graph.input[0].name: floats(1, 1960)}
    source, *inputs = save(tmp_path, model, **feeds)

    pumice("run", source, *inputs, "--device", DEVICE, "--no-fallback", "-o", tmp_path / "first")
    first = results(tmp_path / "first")
    pairs = zip(first, oracle(source).run(None, feeds), sizes, strict=True)
    steps = [round(np.abs(got - want).max() / size) for got, want, size in pairs]
    print(f"{steps} steps")
    assert max(steps) <= 2

    compiled = tmp_path / "m.pum"
    pumice("compile", source, "--device", DEVICE, "-o", compiled)
    # What is left to the CPU quantises the input and dequantises the two outputs.
    assert kernels(plan_of(pumice, compiled, DEVICE)) == [
        "onnxruntime: 1 QNN context, 3 nodes on the CPU (restored)"
    ]
    again = pumice("run", compiled, *inputs, "--device", DEVICE, "-o", tmp_path / "again")
    assert "warning" not in again.stderr
    np.testing.assert_array_equal(results(tmp_path / "again"), first)

    flags = ["--device", DEVICE, "--runs", 1, "--profile", "--json"]
    (step,) = json.loads(pumice("bench", compiled, *flags).stdout)["steps"]
    assert any(part["kernel"].startswith("QNN") for part in step["parts"])


def test_int8_program_of_executorch(pumice, tmp_path):
    case = executorch_fixtures.fixture("quantized/int8_network")
    (tmp_path / "m.pte").write_bytes(case.program("portable"))
    np.savez(tmp_path / "in.npz", **case.feeds(case.model("portable")))
    pumice("run", tmp_path / "m.pte", "-i", tmp_path / "in.npz", "--device", DEVICE, "-o", tmp_path)
    for got, want in zip(results(tmp_path), case.outputs(), strict=True):
        error = np.abs(got - want).max() / np.abs(want).max()
        print(f"{error:.4f} of the largest")
        assert error <= 4 / 127
    (kernel,) = kernels(plan_of(pumice, tmp_path / "m.pte", DEVICE))
    print(kernel)
    assert kernel.startswith("onnxruntime: 1 QNN context,")


def test_a_missing_back_end_is_an_error(pumice, models):
    flags = ["--device", f"{DEVICE},backend=/none/libQnnHtp.so", "--plan"]
    message = pumice.fails("inspect", models / "onnx/mnist/mnist.onnx", *flags)
    assert "cannot load QNN's back end: /none/libQnnHtp.so" in message
