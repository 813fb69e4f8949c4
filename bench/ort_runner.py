"""ONNX Runtime's WebGPU provider, as a child process runs it."""

import numpy as np
import onnx

from program import Files
from results import Entry
from timing import Failure, checked_error, median_ms

# isort: split
import onnxruntime
import onnxruntime_ep_webgpu as webgpu
from onnxruntime.transformers.float16 import convert_float_to_float16


class Peer:
    """It has no switch for fp16, so for that its own converter narrows the model's inside."""

    def __init__(self, files: Files, precision: str) -> None:
        self.files = files
        model = onnx.load(files.model)
        if precision == "fp16":
            model = convert_float_to_float16(model, keep_io_types=True)
        onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
        found = [one for one in onnxruntime.get_ep_devices() if one.ep_name == webgpu.get_ep_name()]
        if not found:
            raise Failure("ONNX Runtime finds no WebGPU device")
        options = onnxruntime.SessionOptions()
        options.add_provider_for_devices(found[:1], {})
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        self.session.disable_fallback()
        if self.session.get_providers()[0] != webgpu.get_ep_name():
            raise Failure("ONNX Runtime has fallen back to the CPU")

    def measure(self, runs: int) -> Entry:
        feeds = {self.session.get_inputs()[0].name: np.load(self.files.input)}
        (output,) = self.session.run(None, feeds)
        return {
            "version": onnxruntime.__version__,
            "error": checked_error(output, np.load(self.files.expected)),
            "median_ms": median_ms(lambda: self.session.run(None, feeds), runs),
        }
