"""Builds ONNX models of many independent nodes, each of which gives an output."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Model:
    def __init__(self, opset):
        self.opset = opset
        self.random = np.random.default_rng(opset)
        self.nodes, self.constants, self.outputs, self.feeds = [], [], [], {}

    def feed(self, values, dtype=None):
        name = f"input{len(self.feeds)}"
        self.feeds[name] = np.array(values, dtype)
        return name

    def floats(self, *shape):
        return self.feed(self.random.normal(size=shape), np.float32)

    def integers(self, dtype, low, high, *shape):
        return self.feed(self.random.integers(low, high, shape), dtype)

    def operand(self, value):
        """A name stands for itself, and anything else becomes a constant."""
        if isinstance(value, str):
            return value
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(value), name))
        return name

    def __call__(self, op, *inputs, outputs=1, hidden=False, **attributes):
        """`outputs` is a count, or the places of those wanted. "ms." means com.microsoft."""
        prefix, _, op = op.rpartition(".")
        attributes["domain"] = "com.microsoft" if prefix else ""
        places = range(outputs) if isinstance(outputs, int) else outputs
        names = [f"{op}{len(self.nodes)}_{i}" * (i in places) for i in range(places[-1] + 1)]
        operands = [self.operand(value) for value in inputs]
        self.nodes.append(helper.make_node(op, operands, names, name=names[0], **attributes))
        self.outputs += [] if hidden else filter(None, names)
        return names[0]

    def proto(self):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feeds.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "ops", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def save(self, folder):
        """Gives the arguments with which `pumice run` reads the model and writes into `folder`."""
        onnx.save(self.proto(), folder / "m.onnx")
        np.savez(folder / "inputs.npz", **self.feeds)
        return folder / "m.onnx", "-i", folder / "inputs.npz", "-o", folder, "--precision", "fp32"

    def results(self, folder):
        return [np.load(folder / f"{i}_{name}.npy") for i, name in enumerate(self.outputs)]
