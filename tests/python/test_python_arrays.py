"""What the Python package takes as an input, and what it gives back."""

import array
import gc
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

import pumice
from python_models import MINUS, A, B, assert_equal, identity, load

X = np.arange(24, dtype="f4").reshape(2, 3, 4) - 5


class Tensor:
    """Offers nothing but DLPack."""

    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "given",
    [
        pytest.param(X, id="plain"),
        pytest.param(X.astype("f8"), id="float64"),
        pytest.param(X.astype("f2"), id="float16"),
        pytest.param(X.astype(ml_dtypes.bfloat16), id="bfloat16"),
        pytest.param(X.astype("i8"), id="integers"),
        pytest.param(X > 0, id="bools"),
        pytest.param(X.astype(">f4"), id="big-endian"),
        pytest.param(np.asfortranarray(X), id="Fortran order"),
        pytest.param(np.asfortranarray(X.astype(">f8")), id="all three"),
        pytest.param(X[::-1, :, ::2], id="strided"),
        pytest.param(np.broadcast_to(X[0, 0], (5, 4)), id="broadcast"),
        pytest.param(read_only(X), id="read-only"),
        pytest.param(np.frombuffer(b"\0" + X.tobytes(), "f4", offset=1), id="unaligned"),
        pytest.param(X.view(np.recarray), id="subclass"),
        pytest.param(X[:, :0], id="empty"),
        pytest.param(np.array(2.5, "f4"), id="no axes"),
        pytest.param(np.float32(2.5), id="NumPy scalar"),
        pytest.param(2.5, id="float"),
        pytest.param(True, id="bool"),
        pytest.param([[1, 2.5], [3, 4]], id="lists"),
        pytest.param([np.inf, -np.inf, np.nan], id="not finite"),
        pytest.param(array.array("f", [1, 2]), id="buffer"),
        pytest.param(Image.linear_gradient("L"), id="picture"),
    ],
)
def test_an_input_arrives_as_its_values(given):
    assert_equal(identity().run(given), [np.array(given, "f4")])


@pytest.mark.parametrize("values", [X, X.T, X[:, 1:, ::2], X.astype("f8"), X[:0]])
def test_dlpack(values):
    assert_equal(identity().run(Tensor(values)), [values.astype("f4")])
    assert_equal(identity().run(values.__dlpack__()), [values.astype("f4")])


@pytest.mark.slow
def test_pytorch_tensors():
    import torch

    x = torch.from_numpy(X)
    for tensor in x, x.permute(2, 0, 1), x.double(), x.bfloat16(), x.clone().requires_grad_():
        assert_equal(identity().run(tensor), [tensor.detach().float().numpy()])
    assert torch.equal(torch.from_dlpack(identity().run(x)[0]), x)


@pytest.mark.parametrize(
    "element",
    "float16 double bfloat16 bool int8 uint8 int16 uint16 int32 uint32 int64 uint64".split(),  # noqa: SIM905
)
def test_every_type_comes_back(element):
    values = np.array([[0, 1, 100]]).astype(element)
    model = identity(element)
    assert model.inputs[0].dtype == values.dtype
    assert_equal(model.run(values), [values])
    assert_equal(model.run(values.tolist()), [values])
    assert_equal(model.run([]), [values[0, :0]])


def test_a_true_of_any_byte_is_one():
    model = load("g (bool[2] x) => (float[2] y) { y = Cast<to = 1>(x) }")
    assert_equal(model.run(np.uint8([0, 255]).view(bool)), [np.float32([0, 1])])


def test_bfloat16_names_the_package_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    monkeypatch.delitem(pumice._arrays.DTYPES, pumice._arrays.NAMES.index("bfloat16"), False)
    with pytest.raises(pumice.UnsupportedError, match="pip install ml_dtypes"):
        identity("bfloat16")


@pytest.mark.parametrize(
    ("element", "given", "kind", "words"),
    [
        ("int32", X, TypeError, 'input "x" is float32, but must be int32'),
        ("float", X.astype("c8"), TypeError, "must hold real numbers"),
        ("float", "1.5", TypeError, "is a str"),
        ("float", None, TypeError, "is a NoneType"),
        ("float", [[1], [2, 3]], TypeError, "cannot be made an array"),
        ("float", [1, 1e300], ValueError, "holds 1e.300, which float32 cannot hold"),
        ("float", 2**24 + 1, ValueError, "holds 16777217"),
        ("uint8", [3, -1], ValueError, "holds -1, which uint8 cannot hold"),
        ("int64", np.uint64([2**63]), ValueError, "which int64 cannot hold"),
        ("int64", [2**40], ValueError, "beyond 32 bits"),
        ("bool", [0, 2], ValueError, "holds 2"),
        ("float", np.zeros([1] * 9, "f4"), ValueError, "has 9 axes"),
    ],
)
def test_what_would_lose_something_is_refused(element, given, kind, words):
    model = identity(element)
    with pytest.raises(kind, match=words) as caught:
        model.run(given)
    assert isinstance(caught.value, pumice.InputError)
    assert model.run([1])[0].tolist() == [1]


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_outputs_are_the_callers_own(device):
    model = load(MINUS, device)
    first = model.run(A, B)
    second = model.run(B, A)
    model.close()
    assert_equal(first, [A - B, -A])
    assert_equal(second, [B - A, -B])
    assert all(each.flags.owndata and each.flags.writeable for each in first)


def test_a_large_output_is_whole():
    values = np.arange(300_000, dtype="f4")
    assert_equal(identity().run(values), [values])


def test_a_run_keeps_nothing_of_its_inputs():
    model, a = load(MINUS), A.copy()
    watcher = weakref.ref(a)
    model.run(a, B)
    del a
    assert watcher() is None
    with pytest.raises(pumice.InputError, match=r"""['"]a['"]"""):
        model.run(b=B)


def test_calls_leak_no_objects():
    model = load(MINUS, profile=True)

    def exercise():
        for _ in range(200):
            model.run(A, b=B.tolist())
            assert model.profile()
            assert model.dump(A, B)
            assert load(MINUS).inputs
            for wrong in {"a": A, "b": "text"}, {"a": A}, {"a": A, "c": B}:
                with pytest.raises(pumice.Error):
                    model.run(wrong)
        gc.collect()
        sys._clear_type_cache()  # It holds on to the names of attributes that were sought.
        return sys.getallocatedblocks(), sys.getrefcount(A)

    blocks, references = exercise()
    later_blocks, later_references = exercise()
    assert later_blocks - blocks < 100
    assert later_references == references
