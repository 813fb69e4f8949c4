"""The TOSA graph of a VGF file with one segment, from what Arm's own vgf_dump finds in it.

It knows the ops of int8 networks, and shares nothing with Pumice's reader. As a program, it has
Arm's converter write the same network for one size of its input, as Arm's runtimes need it:

python tests/vgf/rebuild.py MODEL 1x544x960x12 RESULT
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from mlir import TYPES, Graph, tool

WINDOW = "pad stride dilation acc_type local_bound"
# The name of each op, its attributes, and which of its operands are shapes.
OPS = {
    1: ("avg_pool2d", "kernel stride pad acc_type", []),
    2: ("conv2d", WINDOW, []),
    4: ("depthwise_conv2d", WINDOW, []),
    14: ("add", "", []),
    30: ("table", "", []),
    54: ("concat", "axis", []),
    55: ("pad", "", [1]),
    56: ("reshape", "", [1]),
    63: ("resize", "mode", [1, 2, 3]),
    65: ("rescale", "scale32 rounding_mode per_channel input_unsigned output_unsigned", []),
}
ENUMS = {
    "acc_type": ["i32", "f16", "f32", "i48"],
    "mode": ["NEAREST_NEIGHBOR", "BILINEAR"],
    "rounding_mode": ["SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"],
}
EXT_INST, TYPE_INT, TRUE, FALSE, CONSTANT, COMPOSITE, NULL = 12, 21, 41, 42, 43, 44, 46
TYPE_TENSOR, GRAPH_CONSTANT, GRAPH_INPUT, SET_OUTPUT, REPLICATE = 4163, 4181, 4184, 4185, 4461
WITH_TYPE = {
    EXT_INST,
    TRUE,
    FALSE,
    CONSTANT,
    COMPOSITE,
    NULL,
    GRAPH_CONSTANT,
    GRAPH_INPUT,
    REPLICATE,
}


def instructions(words):
    at = 5
    while at < len(words):
        count = words[at] >> 16
        yield words[at] & 0xFFFF, words[at + 1 : at + count]
        at += count


class Module:
    def __init__(self, path):
        self.path = path
        self.segment = json.loads(tool("vgf_dump", "-i", path))["model_sequence"]["segments"][0]
        self.code = list(instructions(np.frombuffer(self.dump("spirv", 0), "u4").tolist()))
        self.types = {w[0]: (op, w[1:]) for op, w in self.code if op in (TYPE_INT, TYPE_TENSOR)}
        self.defined = {w[1]: (op, w[0], w[2:]) for op, w in self.code if op in WITH_TYPE}

    def dump(self, what, index):
        with tempfile.NamedTemporaryFile() as file:
            tool("vgf_dump", "-i", self.path, f"--dump-{what}", index, "-o", file.name)
            return Path(file.name).read_bytes()

    def element(self, type_):
        op, words = self.types[type_]
        return self.element(words[0]) if op == TYPE_TENSOR else f"i{words[0]}"

    def constant(self, id_):
        op, type_, words = self.defined[id_]
        if op in (TRUE, FALSE):
            return np.array(op == TRUE)
        if op == COMPOSITE:
            return np.array([self.constant(part) for part in words])
        dtype = TYPES[self.element(type_)]
        if op == CONSTANT:
            return np.array(words[0], "u4").astype(dtype)
        kind, described = self.types[type_]
        shape = self.constant(described[2]) if kind == TYPE_TENSOR else ()
        if op == GRAPH_CONSTANT:
            bindings = self.segment["constant_bindings"]
            found = [
                b["constant_table_index"] for b in bindings if b["graph_constant_id"] == words[0]
            ]
            return np.frombuffer(self.dump("constant", found[0]), dtype).reshape(shape)
        return np.full(shape, self.constant(words[0]) if op == REPLICATE else 0, dtype)


def rebuild(path, feeds):
    module, graph, values, outputs = Module(path), Graph(), {}, {}

    def setting(name, id_):
        value = module.constant(id_).tolist()
        return ENUMS[name][value - 1] if name in ENUMS else value

    def operand(id_, is_shape):
        if is_shape:
            return module.constant(id_).tolist()
        if id_ not in values:
            values[id_] = graph.constant(
                module.element(module.defined[id_][1]), module.constant(id_)
            )
        return values[id_]

    for op, words in module.code:
        if op == GRAPH_INPUT:
            values[words[1]] = graph.feed(
                module.element(words[0]), feeds[module.constant(words[2])]
            )
        elif op == SET_OUTPUT:
            outputs[int(module.constant(words[1]))] = values[words[0]]
        elif op == EXT_INST:
            name, names, shapes = OPS[words[3]]
            given = {
                key: setting(key, id_) for key, id_ in zip(names.split(), words[4:], strict=False)
            }
            operands = [operand(id_, i in shapes) for i, id_ in enumerate(words[4 + len(given) :])]
            values[words[1]] = graph.op(name, *operands, to=module.element(words[0]), **given)
    graph.output(*(outputs[index] for index in sorted(outputs)))
    return graph


if __name__ == "__main__":
    model, dims, result = sys.argv[1:]
    Path(result).write_bytes(rebuild(model, [np.zeros([*map(int, dims.split("x"))])]).vgf())
