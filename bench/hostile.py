"""Files that ask for too much, each with the word of the limit that refuses it."""

from collections.abc import Callable

import onnx
from onnx import helper

LOCAL = '<domain: "local", opset_import: ["": 21, "local": 1]>'
STEP = "body = b (int64 i, bool c, float[] s) => (bool d, float[] t) {{ d = Identity(c)  {} }}"


def model(nodes: str, constants: str = "", functions: str = "", x: str = "float[1]") -> bytes:
    header = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
    constants = f"<{constants}>" if constants else ""
    text = f"{header} g ({x} x) => (float[] y) {constants} {{ {nodes} }} {functions}"
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def field(number: int, content: bytes) -> bytes:
    """Of protobuf, whose own library stops at a depth of 100."""
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def of_graph(graph: bytes) -> bytes:
    return b"\x08\x0a" + field(7, graph) + field(8, b"\x10\x15")


def nested_branches() -> bytes:
    graph = b""
    for _ in range(2000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return of_graph(graph)


def loop(body: str, result: str = "y", start: str = "x") -> str:
    return f'{result} = Loop(n, "", {start}) <{STEP.format(body)}>'


def nested_loops() -> bytes:
    body = "t = Neg(s)"
    for _ in range(4):
        body = loop(body, "t", "s")
    return model(loop(body), "int64 n = {1000}")


def constants_and_steps() -> bytes:
    """Goes to the brink of one limit, and then past another."""
    ones = "ones = ConstantOfShape <value = float[1] {1}> (s)"
    folds = f'z = Loop(m, "", ones) <{STEP.format("t = Neg(s)")}>'
    steps = loop(loop("t = Mish(s)", "t", "s"), "u")
    constants = "int64[2] s = {1000, 1000}, int64 m = {10}, int64 n = {1000}"
    return model(f"{ones}  {folds}  {steps}  y = Add(u, z)", constants)


def doubling_functions() -> bytes:
    calls = [f"m = local.F{n + 1}(a)  b = local.F{n + 1}(m)" for n in range(40)] + ["b = Neg(a)"]
    functions = [f"{LOCAL} F{n} (a) => (b) {{ {body} }}" for n, body in enumerate(calls)]
    return model("y = local.F0(x)", functions="\n".join(functions))


def sparse_constant() -> bytes:
    proto = onnx.load_from_string(model("y = Add(x, w)"))
    values = helper.make_tensor("w", onnx.TensorProto.FLOAT, [1], [1])
    indices = helper.make_tensor("", onnx.TensorProto.INT64, [1], [0])
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [10**8]))
    return bytes(proto.SerializeToString())


def folded(nodes: str, shape: str) -> bytes:
    constants = f"int64[{shape.count(',') + 1}] s = {{{shape}}}, int64 n = {{10000}}"
    ones = "ones = ConstantOfShape <value = float[1] {1}> (s)"
    return model(f"{ones}  {nodes}  y = Add(x, z)", constants)


def ncnn(*layers: str) -> bytes:
    lines = ["7767517", f"{len(layers) + 1} {len(layers) + 1}", "Input x 0 1 x 0=1 1=1 2=1"]
    return "\n".join([*lines, *layers, ""]).encode()


def many_stages() -> bytes:
    """Each shape needs the result of more work than is done on the spot."""
    link = "a{0} = ReduceMax(x{0})  b{0} = Cast <to = 7> (a{0})  c{0} = Expand(x{0}, b{0})"
    link += "  x{1} = Abs(c{0})"
    links = [link.format(n, n + 1) for n in range(1000)]
    return model(
        "  ".join(["x0 = Pow(x, w)", *links, "y = Neg(x1000)"]), "float w = {0}", x="float[99]"
    )


def constant_boxes() -> bytes:
    """They are empty, so each is compared with all before it."""
    nodes = "b = ConstantOfShape(s)  c = ConstantOfShape(t)  y = NonMaxSuppression(b, c, n)"
    return model(
        nodes, "int64[3] s = {1, 200000, 4}, int64[3] t = {1, 1, 200000}, int64 n = {200000}"
    )


HUGE = "int64[3] s = {1024, 1024, 1024}"
RANGE = "float a = {0}, float b = {1e8}, float c = {1}"
FILES: dict[str, tuple[str, Callable[[], bytes]]] = {
    "ConstantOfShape": ("tensor", lambda: model("z = ConstantOfShape(s)  y = Add(x, z)", HUGE)),
    "Expand": ("tensor", lambda: model("y = Expand(x, s)", HUGE)),
    "Tile": ("tensor", lambda: model("y = Tile(x, s)", HUGE, x="float[1,1,1]")),
    "declared input": ("tensor", lambda: model("y = Neg(x)", x="float[40000,40000]")),
    "Range": ("constants", lambda: model("z = Range(a, b, c)  y = Add(x, z)", RANGE)),
    "sparse constant": ("constants", sparse_constant),
    "many constants": ("constants", lambda: folded(loop("t = Neg(s)", "z", "ones"), "1000, 1000")),
    "constant product": ("work", lambda: folded("z = MatMul(ones, ones)", "1000, 1000")),
    "constant pool": (
        "work",
        lambda: folded("z = MaxPool <kernel_shape = [500, 500]> (ones)", "1, 1, 1000, 1000"),
    ),
    "constant boxes": ("work", constant_boxes),
    "Resize": (
        "work",
        lambda: model('y = Resize(x, "", "", s)', "int64[1] s = {1000000000}"),
    ),
    "long loop": ("trips", lambda: model(loop("t = Neg(s)"), "int64 n = {2000000000}")),
    "many stages": ("stages", many_stages),
    "nested loops": ("steps", nested_loops),
    "constants and steps": ("steps", constants_and_steps),
    "doubling functions": ("steps", doubling_functions),
    "endless function": (
        "depth",
        lambda: model("y = local.F(x)", functions=f"{LOCAL} F (a) => (b) {{ b = local.F(a) }}"),
    ),
    "nested branches": ("depth", nested_branches),
    "a million nodes": ("nodes", lambda: of_graph(field(1, field(4, b"Relu")) * 10**6)),
    "ncnn, a million layers": ("nodes", lambda: ncnn(*["ReLU r 1 1 x x"] * 10**6)),
    "ncnn, many windows": ("constants", lambda: ncnn(*["Spectrogram s 1 1 x y 0=16384"] * 5000)),
    "ncnn, Tile": ("tensor", lambda: ncnn("Tile t 1 1 x y -23302=3,1024,1024,1024")),
    "ncnn, Interp": ("tensor", lambda: ncnn("Interp i 1 1 x y 0=1 3=30000 4=30000")),
}
