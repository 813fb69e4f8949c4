"""The C interface through ctypes, for tests of the library that run too many models to start a
program each.

The package `pumice` would hide what these tests look for. It converts each input to the type that
the model declares, gives exceptions in place of statuses, and binds inputs for one run only. Nor
does it offer sealing, preparing without data, or all that a plan and a dump tell. A test that needs
none of this should use the package.
"""

import ctypes as c
from enum import IntEnum
from functools import cache
from pathlib import Path

import ml_dtypes
import numpy as np

from builds import GPU, loadable_library

DTYPES = [
    *map(np.dtype, ["f4", "f2", "i4", "i1", "?", "u1", "i2", "u2", "u4", "i8", "u8"]),
    *map(np.dtype, [ml_dtypes.bfloat16, "f8"]),
]
INPUTS, OUTPUTS, ALL_VALUES = range(3)
FP32, FP16 = 1, 2
Dims = c.c_int64 * 8


class Status(IntEnum):
    OK = 0
    PENDING = 1
    BAD_ARGUMENT = 2
    NO_MEMORY = 3
    IO_ERROR = 4
    BAD_MODEL = 5
    UNSUPPORTED = 6
    BAD_INPUT = 7
    NO_DEVICE = 8
    DEVICE_ERROR = 9
    DEVICE_LOST = 10
    OVERFLOW = 11


class Failure(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status.name}: {message}")
        self.status, self.message = status, message


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


size, text, address = c.c_size_t, c.c_char_p, c.c_void_p
Error = struct(status=c.c_int, message=c.c_char * 2044)
Tensor = struct(dtype=c.c_int, rank=c.c_int, shape=Dims, data=address)
ValueInfo = struct(name=text, node=text, op=text, dtype=c.c_int, rank=c.c_int, shape=Dims)
DumpedValue = struct(index=size, info=c.POINTER(ValueInfo), tensor=Tensor, missing=text)
DumpFunction = c.CFUNCTYPE(c.c_bool, address, c.POINTER(DumpedValue))
DeviceOptions = struct(
    size=size, device=text, cache=text, mask=text, threads=c.c_int, log=address, log_user=address
)
ModelOptions = struct(
    size=size,
    weights=text,
    random_weights=c.c_bool,
    custom_ops=address,
    custom_op_count=size,
    limits=text,
    no_shaders=c.c_bool,
)
SessionOptions = struct(
    size=size,
    precision=c.c_int,
    no_fallback=c.c_bool,
    profile=c.c_bool,
    outputs=c.POINTER(text),
    output_count=size,
    method=text,
    exact_sizes=c.c_bool,
    share_state=c.c_void_p,
)

PlanInfo = struct(
    precision=c.c_int,
    **dict.fromkeys(["steps", "dispatches", "barriers", "cpu_ops", "pipelines", "compiled"], size),
    device_bytes=c.c_uint64,
    other_bytes=c.c_uint64 * 3,
    times=c.c_double * 4,
    weights_packed=size,
    partitions=size,
)


@cache
def library():
    result = c.CDLL(str(loadable_library()))
    result.pum_model_get_value.restype = c.POINTER(ValueInfo)
    result.pum_session_get_plan.restype = c.POINTER(PlanInfo)
    return result


def call(name, *arguments, out=None):
    error = Error()
    results = [] if out is None else [c.byref(out)]
    status = getattr(library(), f"pum_{name}")(*arguments, c.byref(error), *results)
    if status:
        raise Failure(Status(status), error.message.decode(errors="replace"))
    return out


def options(kind, **fields):
    return c.byref(kind(c.sizeof(kind), **fields))


def view(tensor, data):
    """An array on the memory at `data`, which is of the type and shape of `tensor`."""
    dtype, shape = DTYPES[tensor.dtype], tensor.shape[: tensor.rank]
    count = int(np.prod(shape)) * dtype.itemsize
    memory = (c.c_char * count).from_address(data) if count else b""
    return np.frombuffer(memory, dtype).reshape(shape)


@cache
def device(name, mask=""):
    """Stays open until the process ends."""
    name = GPU if name == "vulkan" else name
    given = options(DeviceOptions, device=name.encode(), mask=mask.encode() or None)
    return call("device_open", given, out=address())


class Model:
    """From a path, or from bytes. `weights` may be either too."""

    handle = None

    def __init__(self, source, weights=b"", **flags):
        named = isinstance(weights, Path)
        self.borrowed = source, weights
        given = options(ModelOptions, weights=bytes(weights) if named else None, **flags)
        if isinstance(source, Path):
            self.handle = call("model_load", bytes(source), given, out=address())
        else:
            weights = None if named or not weights else weights
            buffers = source, size(len(source)), weights, size(len(weights or b""))
            self.handle = call("model_load_memory", *buffers, given, out=address())

    def __del__(self):
        library().pum_model_release(self.handle)

    def select(self, method):
        other = Model.__new__(Model)
        other.borrowed = self.borrowed
        other.handle = call("model_select_method", self.handle, method.encode(), out=address())
        return other

    def values(self, which):
        """The type and shape of each value, by name. A shape that is unknown is None."""
        result = {}
        for index in range(library().pum_model_count_values(self.handle, which)):
            info = library().pum_model_get_value(self.handle, which, size(index)).contents
            shape = tuple(info.shape[: info.rank]) if info.rank >= 0 else None
            result[info.name.decode(errors="replace")] = DTYPES[info.dtype], shape
        return result


class Session:
    handle = None

    def __init__(self, model, device_name="cpu", outputs=(), precision=FP32, mask="", **flags):
        self.model, self.feeds = model, {}
        names = (text * len(outputs))(*(name.encode() for name in outputs))
        given = options(
            SessionOptions, precision=precision, outputs=names, output_count=len(outputs), **flags
        )
        self.handle = call(
            "session_create", device(device_name, mask), model.handle, given, out=address()
        )

    def __del__(self):
        library().pum_session_release(self.handle)

    def bind(self, feeds, with_data=True):
        for name, value in feeds.items():
            self.feeds[name] = array = np.array(value, order="C")
            data = array.ctypes.data if with_data else None
            tensor = Tensor(DTYPES.index(array.dtype), array.ndim, Dims(*array.shape), data)
            call("session_set_input", self.handle, name.encode(), c.byref(tensor))

    def prepare(self, feeds):
        """With the shapes of `feeds`, but not their data."""
        self.bind(feeds, with_data=False)
        call("session_prepare", self.handle)

    def link(self, output, input_name):
        call("session_link", self.handle, output.encode(), input_name.encode())

    def reset(self):
        call("session_reset", self.handle)

    def dump(self, most=None):
        """Every value by name: an array, or the words that say why there is none."""
        values = {}

        def visit(_, pointer):
            value = pointer.contents
            values[value.info.contents.name.decode()] = (
                value.missing.decode()
                if value.missing
                else view(value.tensor, value.tensor.data).copy()
            )
            return len(values) != most

        call("session_dump", self.handle, DumpFunction(visit), None)
        return values

    @property
    def plan(self):
        return library().pum_session_get_plan(self.handle).contents

    def run(self, feeds):
        """A linked output, which has no data, is None."""
        self.bind(feeds)
        call("session_run", self.handle)
        count = library().pum_session_count_outputs(self.handle)
        tensors = [
            call("session_get_output", self.handle, size(index), out=Tensor())
            for index in range(count)
        ]
        return [
            view(t, t.data).copy() if t.data or 0 in t.shape[: t.rank] else None for t in tensors
        ]
