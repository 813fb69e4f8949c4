"""Writes TOSA graphs as MLIR, for Arm's converter and for TOSA's reference model."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np

TYPES = {
    "i1": np.dtype("?"),
    "i4": np.dtype("i1"),
    "i8": np.dtype("i1"),
    "ui8": np.dtype("u1"),
    "i16": np.dtype("i2"),
    "i32": np.dtype("i4"),
    "i48": np.dtype("i8"),
    "f16": np.dtype("f2"),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype("f4"),
}
ENUMS = {"nan_mode": "nan_mode", "mode": "resize_mode", "rounding_mode": "rounding_mode"}


@dataclass
class Value:
    name: str
    type: str  # "shape" for a list of numbers.
    shape: tuple
    known: np.ndarray | None = None

    def declaration(self, free=False):
        if self.type == "shape":
            return f"!tosa.shape<{self.shape[0]}>"
        dims = list(map(str, self.shape))
        if free and self.known is None:
            dims[:-1] = "?" * (len(dims) - 1)
        return f"tensor<{'x'.join([*dims, self.type])}>"


def slide(extents, sizes, pad, stride, dilation):
    reach = np.add(extents, pad[0::2]) + pad[1::2] - np.multiply(np.subtract(sizes, 1), dilation)
    return (reach - 1) // stride + 1


def result_shape(op, operands, given):
    """As the specification has it."""
    x, *rest = [np.array(operand.shape, int) for operand in operands]
    lists = [operand.known for operand in operands if operand.type == "shape"]
    axis = given.get("axis")
    window = [given.get(name) for name in ("pad", "stride")]
    match op:
        case "conv2d" | "conv3d":
            return [x[0], *slide(x[1:-1], rest[0][1:-1], *window, given["dilation"]), rest[0][0]]
        case "depthwise_conv2d":
            return [
                x[0],
                *slide(x[1:3], rest[0][:2], *window, given["dilation"]),
                rest[0][2:].prod(),
            ]
        case "transpose_conv2d":
            pad = np.reshape(given["out_pad"], (2, 2)).sum(1)
            return [x[0], *((x[1:3] - 1) * given["stride"] + pad + rest[0][1:3]), rest[0][0]]
        case "avg_pool2d" | "max_pool2d":
            return [x[0], *slide(x[1:3], given["kernel"], *window, 1), x[3]]
        case "resize":
            scale, offset, border = lists
            return [
                x[0],
                *(((x[1:3] - 1) * scale[0::2] - offset + border) // scale[1::2] + 1),
                x[3],
            ]
        case "matmul":
            return [*x[:2], rest[0][2]]
        case "rfft2d":
            return [*x[:2], x[2] // 2 + 1]
        case "gather":
            return [*rest[0], x[2]]
        case "argmax":
            return np.delete(x, axis)
        case "concat":
            return [sum(s[axis] for s in [x, *rest]) if i == axis else n for i, n in enumerate(x)]
        case "pad":
            return x + lists[0].reshape(-1, 2).sum(1)
        case "reshape" | "slice":
            return lists[-1]
        case "tile":
            return x * lists[0]
        case "transpose":
            return x[given["perms"]]
        case "rescale" | "table" | "scatter" | "negate":
            return x
        case _ if op.startswith("reduce"):
            return [1 if i == axis else n for i, n in enumerate(x)]
    return np.broadcast_shapes(*map(tuple, [x, *rest[: 1 if op == "mul" else None]]))


def attribute(name, value, element):
    if name in ENUMS:
        return f"#tosa.{ENUMS[name]}<{value}>"
    if isinstance(value, bool | str):
        return str(value).lower()
    if isinstance(value, list):
        return f"array<{'i32' if name == 'perms' else 'i64'}: {', '.join(map(str, value))}>"
    return f"{value} : {'i32' if name == 'axis' else element}"


class Graph:
    """Any other method is an op. Its result has the type of its first operand, or else `to`."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.inputs, self.feeds, self.outputs, self.lines = [], [], [], []
        self.free = False  # Whether the VGF file leaves all dimensions but the last open.

    def noise(self, type_, shape, low=None, high=None):
        """Integers reach both ends of their range."""
        dtype = TYPES[type_]
        if type_ == "i1":
            return self.random.random(shape) < (0.5 if high is None else high)
        if dtype.kind not in "iu":
            return self.random.uniform(*((-2, 2) if low is None else (low, high)), shape).astype(
                dtype
            )
        if low is None:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = self.random.integers(low, high, shape, dtype, endpoint=True)
        if values.size > 3:
            values.flat[self.random.choice(values.size, 2, replace=False)] = low, high
        return values

    def feed(self, type_, values):
        values = np.asarray(values, TYPES[type_])
        self.feeds.append(values)
        self.inputs.append(Value(f"%in{len(self.inputs)}", type_, values.shape))
        return self.inputs[-1]

    def input(self, type_, *shape, **limits):
        return self.feed(type_, self.noise(type_, shape, **limits))

    def weights(self, type_, *shape, **limits):
        return self.constant(type_, self.noise(type_, shape, **limits))

    def constant(self, type_, values):
        values = np.atleast_1d(np.asarray(values, TYPES.get(type_, int)))
        result = Value(f"%v{len(self.lines)}", type_, values.shape, values)
        text = str(values.tolist()).lower()
        if type_ not in ("i1", "i4", "i48", "shape"):
            text = f'"0x{values.tobytes().hex()}"'
        op, held = "const", result.declaration()
        if type_ == "shape":
            op, held = "const_shape", f"tensor<{values.size}xindex>"
            text = text if values.size else ""
        self.lines.append((result.name, op, [], f"values = dense<{text}> : {held}", [result]))
        return result

    def op(self, op, *operands, to=None, **given):
        """A list among the operands is a shape."""
        operands = [self.constant("shape", x) if isinstance(x, list) else x for x in operands]
        shape, name = tuple(map(int, result_shape(op, operands, given))), f"%v{len(self.lines)}"
        names = [f"{name}#0", f"{name}#1"] if op.endswith("fft2d") else [name]
        results = [Value(each, to or operands[0].type, shape) for each in names]
        text = ", ".join(f"{k} = {attribute(k, v, operands[0].type)}" for k, v in given.items())
        self.lines.append((f"{name}:{len(names)}", op, operands, text, results))
        return results if len(results) > 1 else results[0]

    def __getattr__(self, op):
        return lambda *operands, **given: self.op(op, *operands, **given)

    def output(self, *values):
        self.outputs += values

    def mlir(self, free=False):
        def names(values):
            return ", ".join(value.name for value in values)

        def types(values):
            return ", ".join(value.declaration(free) for value in values)

        arguments = ", ".join(f"{value.name}: {value.declaration(free)}" for value in self.inputs)
        body = [
            f'{name} = "tosa.{op}"({names(operands)}) {{{text}}}'
            f" : ({types(operands)}) -> ({types(results)})"
            for name, op, operands, text, results in self.lines
        ]
        start = f"func.func @main({arguments}) -> ({types(self.outputs)}) {{"
        return "\n".join(
            [start, *body, f"return {names(self.outputs)} : {types(self.outputs)}", "}"]
        )

    def vgf(self, *options):
        return convert(self.mlir(self.free), *options)

    def reference(self):
        """The outputs of TOSA's reference model."""
        inputs = [f"TosaInput_{index}" for index in range(len(self.inputs))]
        passed_on = {value.name: name for value, name in zip(self.inputs, inputs, strict=True)}
        outputs = [passed_on.get(v.name, f"TosaOutput_{i}") for i, v in enumerate(self.outputs)]
        test = {"tosa_file": "graph.tosa", "ifm_name": inputs, "ofm_name": outputs}
        test |= {
            f"{side}_file": [f"{name}.npy" for name in test[f"{side}_name"]]
            for side in ("ifm", "ofm")
        }
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "graph.tosa").write_bytes(convert(self.mlir(), "--tosa-flatbuffer"))
            (folder / "test.json").write_text(json.dumps(test))
            for file, array in zip(test["ifm_file"], self.feeds, strict=True):
                np.save(folder / file, array)
            tool("tosa_reference_model", "--test_desc", folder / "test.json")
            arrays = [np.load(folder / file) for file in test["ofm_file"]]
        return [
            array.view(TYPES[value.type]).reshape(value.shape)
            for array, value in zip(arrays, self.outputs, strict=True)
        ]


def tool(name, *arguments):
    command = [name, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, (result.stdout + result.stderr)[:3000]
    return result.stdout


def convert(mlir, *options):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "graph.mlir"), Path(folder, "converted")
        source.write_text(mlir)
        tool("model-converter", "-i", source, "-o", target, *options)
        return target.read_bytes()
