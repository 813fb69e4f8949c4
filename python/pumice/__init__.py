"""Runs ncnn, ONNX, ExecuTorch and VGF models on any GPU.

    model = pumice.load("net.onnx")
    (scores,) = model.run(image)

Programs that were written for ONNX Runtime can use `InferenceSession` instead.
"""

from pumice._compute import Buffer, CommandList, Kernel, Parameter
from pumice._devices import Device, DeviceInfo, devices
from pumice._errors import (
    ArgumentError,
    CancelledError,
    DeviceError,
    DeviceLostError,
    Error,
    FileError,
    InputError,
    InputTypeError,
    MissingFileError,
    ModelError,
    NoDeviceError,
    OutOfMemoryError,
    PrecisionError,
    PumiceWarning,
    UnsupportedError,
)
from pumice._model import Model, load
from pumice._native import VERSION
from pumice._onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    ModelMetadata,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
)
from pumice._plans import Plan, Step
from pumice._signatures import ValueInfo

__version__ = VERSION

__all__ = [
    "ArgumentError",
    "Buffer",
    "CancelledError",
    "CommandList",
    "Device",
    "DeviceError",
    "DeviceInfo",
    "DeviceLostError",
    "Error",
    "ExecutionMode",
    "FileError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InputError",
    "InputTypeError",
    "Kernel",
    "MissingFileError",
    "Model",
    "ModelError",
    "ModelMetadata",
    "NoDeviceError",
    "NodeArg",
    "OutOfMemoryError",
    "Parameter",
    "Plan",
    "PrecisionError",
    "PumiceWarning",
    "RunOptions",
    "SessionOptions",
    "Step",
    "UnsupportedError",
    "ValueInfo",
    "devices",
    "get_available_providers",
    "get_device",
    "load",
]
