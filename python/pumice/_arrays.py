"""Makes dense arrays of the model's types from whatever users give, and loses nothing silently.

The extension comes here only for a value that is not such an array already.
"""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pumice._errors import InputError, InputTypeError, UnsupportedError


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


Array: TypeAlias = NDArray[Any]
Input: TypeAlias = ArrayLike | SupportsDLPack

MAX_RANK = 8
ANY_DTYPE = -1
# In the order of pum_dtype.
NAMES = (
    *("float32", "float16", "int32", "int8", "bool", "uint8", "int16", "uint16", "uint32"),
    *("int64", "uint64", "bfloat16", "float64"),
)


class Dtypes(dict[int, np.dtype[Any]]):
    """By pum_dtype. NumPy lacks bfloat16, so that one is looked for only when a model needs it."""

    def __missing__(self, code: int) -> np.dtype[Any]:
        try:
            import ml_dtypes
        except ImportError:
            raise UnsupportedError("bfloat16 arrays need `pip install ml_dtypes`") from None
        return self.setdefault(code, np.dtype(ml_dtypes.bfloat16))


DTYPES = Dtypes({code: np.dtype(name) for code, name in enumerate(NAMES) if name != "bfloat16"})


def code_of(dtype: np.dtype[Any]) -> int:
    if dtype.name not in NAMES:
        raise InputTypeError(f"Pumice has no type {dtype}")
    return NAMES.index(dtype.name)


def host_place(array: Array) -> tuple[int, tuple[int, ...], int, None]:
    """For the extension, which does not keep the array alive."""
    return code_of(array.dtype), array.shape, array.ctypes.data, None


class BareCapsule:
    """What `torch.utils.dlpack.to_dlpack` gives, in the form that NumPy takes."""

    def __init__(self, capsule: object) -> None:
        self.capsule = capsule

    def __dlpack__(self, **_: object) -> object:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


def from_dlpack(tensor: Any) -> Array:
    """Shares the memory of a plain tensor on the host."""
    if getattr(tensor, "requires_grad", False):
        tensor = tensor.detach()
    try:
        return np.from_dlpack(tensor)
    except (BufferError, RuntimeError):
        # NumPy takes neither bfloat16 nor another device's memory, but the tensor may oblige.
        if str(getattr(tensor, "dtype", "")) == "torch.bfloat16":
            return from_dlpack(tensor.float())
        if hasattr(tensor, "cpu"):
            return np.from_dlpack(tensor.cpu())
        if hasattr(tensor, "__array__"):
            return np.asarray(tensor)
        raise


def as_array(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        return from_dlpack(value)
    if type(value).__name__ == "PyCapsule":
        return from_dlpack(BareCapsule(value))
    return np.asarray(value)


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or (dtype.kind == "V" and dtype.name == "bfloat16")


def subject(name: str | None) -> str:
    return "the array" if name is None else f'input "{name}"'


def cast(array: Array, dtype: np.dtype[Any], name: str | None) -> Array:
    """Floats may be rounded, but not to infinity. Integers are kept exactly."""
    rounds = is_float(array.dtype)
    if rounds and not is_float(dtype) and array.size:
        raise InputTypeError(
            f"{subject(name)} is {array.dtype.name}, but must be {dtype}; round it and use astype()"
        )
    if not rounds and np.can_cast(array.dtype, dtype):
        return array.astype(dtype, order="C")
    with np.errstate(all="ignore"):
        result = array.astype(dtype, order="C")
        lost = np.isinf(result) if rounds else result != array
    if np.count_nonzero(lost) and (lost := lost & np.isfinite(array)).any():
        raise InputError(f"{subject(name)} holds {array[lost][0]}, which {dtype} cannot hold")
    return result


def convert(value: object, code: int, name: str | None) -> tuple[Array, int]:
    """With ANY_DTYPE the array keeps its type, except that float64 becomes float32."""
    try:
        array = as_array(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputTypeError(f"{subject(name)} cannot be made an array: {error}") from error
    if not (array.dtype.kind in "biuf" or is_float(array.dtype)):
        given = f"{type(value).__name__} of {array.dtype}"
        raise InputTypeError(f"{subject(name)} must hold real numbers, but is a {given}")
    if array.ndim > MAX_RANK:
        raise InputError(f"{subject(name)} has {array.ndim} axes, but the limit is {MAX_RANK}")

    if array.dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
        array = np.asarray(array.view(np.uint8) != 0)  # Pillow's True is 255.
    if code == ANY_DTYPE:
        code = NAMES.index("float32") if array.dtype.name == "float64" else code_of(array.dtype)
    if array.dtype != DTYPES[code]:
        return cast(array, DTYPES[code], name), code
    return (array if array.flags.c_contiguous and array.flags.aligned else array.copy()), code
