"""What an ONNX file may look like, and the messages for those that Pumice cannot use."""

import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from binding import ALL_VALUES, DTYPES, INPUTS, OUTPUTS, Model, Session, Status
from onnx_text import assert_same, check, failure, floats, load, parse, reference

pytestmark = pytest.mark.usefixtures("in_tmp_path")

X = {"x": floats(2, 3)}
AFFINE = "g (float[N,3] x) => (float[N,4] y) { p = MatMul(x, w)\n y = Add(p, b) }"


def affine():
    model = parse(AFFINE)
    model.graph.initializer.extend(
        [
            numpy_helper.from_array(floats(3, 4, seed=1), "w"),
            numpy_helper.from_array(floats(4), "b"),
        ]
    )
    return model


def giving(tensor):
    """A model whose output is the initialiser `c`."""
    model = parse("g () => (float y) { y = Identity(c) }")
    model.graph.output[0].ClearField("type")
    sparse = isinstance(tensor, onnx.SparseTensorProto)
    (model.graph.sparse_initializer if sparse else model.graph.initializer).append(tensor)
    return model


def rejection(model, status=Status.BAD_MODEL):
    return failure(status, Model if isinstance(model, bytes | Path) else load, model)


# Tensors ------------------------------------------------------------------------------------------


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_constants_of_every_type(dtype, raw):
    values = np.array([[0, 1, 100], [3, -2 if dtype.kind != "u" else 200, 7]]).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(dtype)
    tensor = helper.make_tensor("c", code, values.shape, values.tobytes() if raw else values, raw)
    # Each length of name puts the data at another alignment.
    for padding in range(4):
        model = giving(tensor)
        model.producer_name = "p" * (1 + padding)
        assert_same(Session(load(model)).run({}), [values])


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize(("dtype", "low"), [(ml_dtypes.int4, -8), (ml_dtypes.uint4, 1)])
def test_four_bit_constants_are_unpacked(dtype, low, raw):
    values = np.arange(low, low + 15).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    model = parse("g () => (int32[15] y) { y = Cast<to = 6>(c) }")
    model.graph.initializer.append(
        numpy_helper.from_array(values, "c") if raw else helper.make_tensor("c", code, [15], values)
    )
    assert_same(Session(load(model)).run({}), [values.astype("i4")])


def test_int64_constants_saturate():
    tensor = numpy_helper.from_array(np.array([2**63 - 1, -(2**63), 5]), "c")
    assert_same(Session(load(giving(tensor))).run({}), [np.array([2**31 - 1, -(2**31), 5])])


def message(number, content):
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


def test_lists_may_be_packed_unpacked_or_both():
    dims = message(1, b"\x01\x02") + b"\x08\x02"
    elements = b"\x25" + struct.pack("<f", 1) + message(4, struct.pack("<3f", 2, 3, 4))
    model = giving(TensorProto())
    del model.graph.initializer[:]
    graph = model.graph.SerializeToString() + message(5, dims + b"\x10\x01" + elements + b"B\x01c")
    model.ClearField("graph")
    results = Session(Model(model.SerializeToString() + message(7, graph))).run({})
    assert_same(results, [np.float32([[[1, 2], [3, 4]]])])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initialisers(indices):
    def sparse(positions):
        values = numpy_helper.from_array(np.float32([7, 8]), "c")
        return giving(helper.make_sparse_tensor(values, numpy_helper.from_array(positions), [2, 3]))

    results = Session(load(sparse(np.array(indices)))).run({})
    assert_same(results, [np.float32([[0, 7, 0], [0, 0, 8]])])
    assert "indices of the sparse tensor 'c'" in rejection(sparse(np.array(indices) + 1))


@pytest.mark.parametrize(
    ("dims", "words"),
    [([5], "needs 20 bytes, but has 16"), ([-4], "negative"), ([2**20, 2**20], "2^31")],
)
def test_a_tensor_must_match_its_shape(dims, words):
    for data in ({"raw_data": bytes(16)}, {"float_data": [0] * 4}):
        assert words in rejection(giving(TensorProto(name="c", data_type=1, dims=dims, **data)))


# External data ------------------------------------------------------------------------------------


def save_external(path, **options):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    onnx.save(affine(), path, save_as_external_data=True, size_threshold=0, **options)
    return Path(path)


def edit_external(path, key, value):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        next(entry for entry in tensor.external_data if entry.key == key).value = value
    path.write_bytes(model.SerializeToString())


def assert_is_affine(model):
    assert_same(Session(model).run(X), reference(affine(), X))


@pytest.mark.parametrize("path", ["m.onnx", "folder/m.onnx"])
@pytest.mark.parametrize("together", [True, False])
def test_external_data(path, together):
    assert_is_affine(Model(save_external(path, all_tensors_to_one_file=together)))


def test_external_data_in_a_folder_below():
    path = save_external("m.onnx", location="data")
    Path("below").mkdir()
    Path("data").rename("below/..data")
    edit_external(path, "location", "./below/..data")
    assert_is_affine(Model(path))


def test_external_data_in_a_hugging_face_cache():
    save_external("blobs/1111", location="model.onnx_data")
    Path("blobs/model.onnx_data").rename("blobs/2222")
    snapshot = Path("snapshots/main")
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/1111")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/2222")
    assert_is_affine(Model(snapshot / "model.onnx"))


def test_external_data_given_by_the_caller():
    path = save_external("m.onnx", location="data")
    elsewhere = Path("data").rename("elsewhere")
    assert_is_affine(Model(path, weights=elsewhere))
    assert_is_affine(Model(path.read_bytes(), weights=elsewhere.read_bytes()))
    assert "keeps weights in the file data" in rejection(path.read_bytes(), Status.IO_ERROR)
    assert "cannot open data" in rejection(path, Status.IO_ERROR)


@pytest.mark.parametrize(
    "location", ["../data", "x/../../data", "..\\data", "{}/data", "C:data", ""]
)
def test_external_data_stays_in_the_folder(tmp_path, location):
    path = save_external("folder/m.onnx", location="data")
    Path("folder/data").rename("data")
    Path("folder/x").mkdir()
    edit_external(path, "location", location.format(tmp_path))
    assert "no file in its folder" in rejection(path)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("offset", "17", "past the end of data"),
        ("offset", "-1", "past the end of data"),
        ("offset", "9" * 30, "past the end of data"),
        ("length", "4", "needs 48 bytes, but has 4"),
    ],
)
def test_external_data_must_lie_in_its_file(key, value, words):
    path = save_external("m.onnx", location="data")
    edit_external(path, key, value)
    assert words in rejection(path)


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"


def test_external_data_that_is_a_pointer():
    path = save_external("m.onnx", location="data")
    edit_external(path, "offset", "4096")
    Path("data").write_bytes(LFS_POINTER)
    assert "data is a Git LFS pointer" in rejection(path)


# Files that are no use ----------------------------------------------------------------------------


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (LFS_POINTER, "a Git LFS pointer"),
        (b"\n<!DOCTYPE html>\n<html>", "a web page"),
        (b"", "is empty"),
        (numpy_helper.from_array(floats(4)).SerializeToString(), "in no format"),
    ],
)
def test_a_stand_in_is_named(content, words):
    Path("m.onnx").write_bytes(content)
    assert words in rejection(Path("m.onnx"))


def test_a_file_cut_anywhere_says_so():
    model = affine()
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for length in range(3, len(whole)):
        assert f"cut short after {length} bytes" in rejection(whole[:length])


def test_a_garbled_file_says_so():
    assert "damaged" in rejection(affine().SerializeToString().replace(b'"\x03Add', b'"\x7fAdd'))


def test_all_unknown_ops_are_listed_once():
    text = rejection(
        """g (string[1] s, bool c) => (float y) {
            a = Frobnicate(s)  b = Frobnicate(a)  d = local.Used(b)
            y = If(c) <then_branch = t () => (float r) { r = vendor.InBranch(d) },
                       else_branch = e () => (float r) { r = Neg(d) }>
        }
        <domain: "local", opset_import: ["": 21]> Used (x) => (y) { y = InFunction(x) }
        <domain: "local", opset_import: ["": 21]> Unused (x) => (y) { y = NeverCalled(x) }""",
        Status.UNSUPPORTED,
    )
    assert "lacks: Frobnicate, vendor.InBranch, InFunction. " in text


def test_a_long_list_of_unknown_ops_keeps_its_advice():
    nodes = " ".join(f"v{i + 1} = AnUnknownOp{i}(v{i})" for i in range(500))
    text = rejection(f"g (float v0) => (float v500) {{ {nodes} }}", Status.UNSUPPORTED)
    assert " more. Export" in text
    assert text.endswith("custom_ops)")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("g (string[1] x) => (string[1] y) { y = Identity(x) }", "input 'x' has the type string"),
        ("g (float x) => (float8e5m2 y) { y = Cast<to=19>(x) }", "'y' has the type float8e5m2"),
        ("g (float x) => (seq(float) y) { y = SequenceConstruct(x) }", "output 'y' is a sequence"),
        ("g (float[1,1,1,1,1,1,1,1,1] x) => (float y) { y = Neg(x) }", "9 axes"),
        ("g (float x) => (float y) { y = Neg<odd = 1>(x) }", "(Neg) has the attribute 'odd'"),
        ('g () => (float y) <string s = {"a"}> { y = Size(s) }', "tensor 's' has the type string"),
    ],
)
def test_types_and_attributes_are_refused_by_name(text, words):
    assert words in rejection(text, Status.UNSUPPORTED)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("y = Neg(z)", "'z' is read, but never defined"),
        ("y = Neg(x)  y = Abs(x)", "'y' is defined twice"),
        ("y = Neg(z)  z = Add(x, y)", "depends on its own output"),
    ],
)
def test_a_graph_must_be_well_formed(nodes, words):
    assert words in rejection(f"g (float x) => (float y) {{ {nodes} }}")


def test_nesting_is_bounded():
    def field(number, content):
        size = len(content)
        return (
            bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + content
        )

    graph = b""
    for _ in range(2000):
        graph = field(1, field(5, field(6, graph)))
    assert "nested" in rejection(b"\x08\x0a" + field(7, graph) + field(8, b""), Status.UNSUPPORTED)


def test_weights_cannot_be_made_up():
    assert "made up" in failure(Status.BAD_ARGUMENT, load, affine(), random_weights=True)


# Values -------------------------------------------------------------------------------------------


def test_a_long_graph_in_reverse_order():
    count = 30_001
    model = parse(f"g (float[2,3] v0) => (float[2,3] v{count}) {{ v1 = Neg(v0) }}")
    model.graph.node.extend(
        helper.make_node("Identity", [f"v{i - 1}"], [f"v{i}"]) for i in range(count, 1, -1)
    )
    loaded = load(model)
    assert list(loaded.values(ALL_VALUES)) == [f"v{i}" for i in range(count + 1)]
    assert_same(Session(loaded).run({"v0": X["x"]}), [-X["x"]])


def test_values_are_described_as_declared():
    model = load(
        """g (int64[N,3] a, bool b, double[] c) => (float16[N,3] y) <float[N,3] f, float k = {2}>
        { f = Cast<to=1>(a)  m = Mul(f, k)  y = Cast<to=10>(m) }"""
    )
    assert model.values(INPUTS) == {"a": ("i8", (-1, 3)), "b": ("?", ()), "c": ("f8", None)}
    assert model.values(OUTPUTS) == {"y": ("f2", (-1, 3))}
    values = model.values(ALL_VALUES)
    assert (list(values), values["f"], values["m"][1]) == ([*"abcfmy"], ("f4", (-1, 3)), None)


def test_an_initialiser_listed_as_an_input_may_be_fed():
    model = affine()
    model.graph.input.append(helper.make_tensor_value_info("b", TensorProto.FLOAT, [4]))
    assert list(load(model).values(INPUTS)) == ["x"]
    check(model, X)
    check(model, X | {"b": floats(4, seed=5)})


def test_inner_values_can_be_read_and_fed():
    model, (weights, bias) = load(affine()), map(numpy_helper.to_array, affine().graph.initializer)
    assert_same(Session(model, outputs=["p", "x"]).run(X), [X["x"] @ weights, X["x"]])
    assert_same(Session(model).run({"p": floats(5, 4)}), [floats(5, 4) + bias])


@pytest.mark.parametrize(
    ("feeds", "words"),
    [
        ({}, "input 'x' is missing"),
        ({"x": np.zeros((2, 3))}, "input 'x' was given as float64 of shape 2x3"),
        ({"x": floats(3)}, "input 'x' was given as float32 of shape 3"),
        ({"x": floats(2, 4)}, "input 'x' was given as float32 of shape 2x4"),
    ],
)
def test_feeds_are_held_to_the_declaration(feeds, words):
    text = failure(Status.BAD_INPUT, Session(load(affine())).run, feeds)
    assert text.startswith(f"{words}; the model expects float32 of shape ?x3")


def test_a_misfit_names_the_node_and_the_inputs_behind_it():
    model = load(
        "g (float[N] a, float[M] b, float c) => (float[N] y, float z) { y = Add(a, b)  z = Neg(c) }"
    )
    feeds = {"a": floats(2), "b": floats(3), "c": floats()}
    text = failure(Status.BAD_INPUT, Session(model).run, feeds)
    assert text.startswith("node 'y' (Add): ")
    assert text.endswith("Input 'a' was given as 2. Input 'b' was given as 3")
