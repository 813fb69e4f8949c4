"""Whole models against ONNX Runtime. Each error is printed, for `pytest -rP` to show.

A software driver compiles cooperative matrices for minutes, so they are left unused unless
PUMICE_THOROUGH is set.
"""

import os

import numpy as np
import onnx
import onnxruntime
from PIL import Image

from binding import FP16, FP32, Model, Session

THOROUGH = bool(os.environ.get("PUMICE_THOROUGH"))

# The device, the precision, and the greatest relative L2 error.
SETTINGS = {
    "cpu": ("cpu", FP32, 1e-3),
    "vulkan-fp32": ("vulkan", FP32, 1e-3),
    "vulkan-fp16": ("vulkan", FP16, 2e-2),
}


def oracle(path):
    """Without its optimiser, which rounds differently when it fuses quantised ops."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def start(path, setting, no_fallback=True):
    device, precision, _ = SETTINGS[setting]
    mask = "" if THOROUGH or device == "cpu" else "no-matrices"
    return Session(Model(path), device, precision=precision, mask=mask, no_fallback=no_fallback)


def relative_error(results, expected):
    """That of the worst output."""
    assert [(x.dtype, x.shape) for x in results] == [(x.dtype, x.shape) for x in expected]
    errors = [
        np.linalg.norm(got.astype("f8") - want) / np.linalg.norm(want.astype("f8"))
        for got, want in zip(results, expected, strict=True)
    ]
    return np.max(errors)


def assert_near(results, expected, tolerance):
    error = relative_error(results, expected)
    print(f"relative error {error:.1e}")
    assert error <= tolerance


def compare(path, setting, runs, **options):
    """Runs each set of feeds in one session."""
    session, reference = start(path, setting, **options), oracle(path)
    for feeds in runs:
        assert_near(session.run(feeds), reference.run(None, feeds), SETTINGS[setting][2])


def pictures(models, names, height, width):
    """A batch of RGB images, from 0 to 255."""
    images = (Image.open(models / "images" / name).convert("RGB") for name in names)
    pixels = np.float32([np.asarray(image.resize((width, height))) for image in images])
    return pixels.transpose(0, 3, 1, 2)


def keyword_spotter(models):
    """An int8 model, and the step of each output's quantisation.

    Its softmax saturates, so the scores before that are made an output too.
    """
    model = onnx.load(models / "onnx/micro-kws-qdq/micro_kws_m_static_qdq.onnx")
    graph = model.graph
    (softmax,) = (node for node in graph.node if node.op_type == "Softmax")
    graph.output.append(onnx.helper.make_empty_tensor_value_info(softmax.input[0]))
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    return model, [constants[makers[port.name].input[1]] for port in graph.output]
