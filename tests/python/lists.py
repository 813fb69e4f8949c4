"""compute.h's lists through ctypes. As a program, with allocation_counter.c preloaded, it prints
what the first run of a list allocates, and then three more."""

import ctypes as c

import numpy as np

from binding import (
    DTYPES,
    FP32,
    Dims,
    Model,
    address,
    call,
    device,
    library,
    options,
    size,
    struct,
    text,
)
from decoding import start_counting

Array = struct(
    dtype=c.c_int,
    rank=c.c_int,
    shape=Dims,
    data=address,
    buffer=address,
    offset=c.c_uint64,
    image=address,
)
Argument = struct(name=text, array=Array, sampler=address)
BufferOptions = struct(size=size, bytes=c.c_uint64, kind=c.c_int)
ImageOptions = struct(
    size=size, format=c.c_int, width=c.c_uint32, height=c.c_uint32, depth=c.c_uint32
)
ModelCall = struct(
    size=size,
    inputs=c.POINTER(Argument),
    outputs=c.POINTER(Argument),
    input_count=size,
    output_count=size,
    precision=c.c_int,
    share_state=address,
)


def like(array, **place):
    """The type and shape of a NumPy array, which is also the place unless another is given."""
    place = place or {"data": array.ctypes.data}
    return Array(DTYPES.index(array.dtype), array.ndim, Dims(*array.shape), **place)


def as_array(value):
    return value if isinstance(value, Array) else like(value)


def model_call(inputs, outputs, **fields):
    def arguments(named):
        given = (Argument(name.encode(), as_array(value)) for name, value in named.items())
        return (Argument * len(named))(*given)

    counts = {"input_count": len(inputs), "output_count": len(outputs)}
    return options(
        ModelCall, inputs=arguments(inputs), outputs=arguments(outputs), **counts, **fields
    )


def empty_outputs(model, inputs, names):
    """NumPy arrays of the types and shapes that the model will give, by name."""
    found = (Array * len(names))()
    given = model_call(inputs, dict.fromkeys(names, Array()))
    call("model_infer_outputs", model.handle, given, out=found)
    arrays = (np.zeros(each.shape[: each.rank], DTYPES[each.dtype]) for each in found)
    return dict(zip(names, arrays, strict=True))


class List:
    """Takes NumPy arrays, which it keeps alive, wherever it takes an Array."""

    def __init__(self, mask="no-matrices", api="vulkan"):
        self.device, self.kept, self.made = device(api, mask), [], []
        self.handle = self.create("list", None)

    def __del__(self):
        for kind, handle in self.made:
            getattr(library(), f"pum_{kind}_release")(handle)

    def create(self, kind, given):
        self.made.append((kind, call(f"{kind}_create", self.device, given, out=address())))
        return self.made[-1][1]

    def buffer(self, size_in_bytes):
        return self.create("buffer", options(BufferOptions, bytes=size_in_bytes))

    def image(self, texel_format, width, height):
        given = options(ImageOptions, format=texel_format, width=width, height=height)
        return self.create("image", given)

    def add(self, verb, source, target, *rest):
        self.kept += source, target
        ends = (c.byref(as_array(end)) for end in (source, target))
        call(f"list_add_{verb}", self.handle, *ends, *rest)

    def copy(self, source, target):
        self.add("copy", source, target, None)

    def cast(self, source, target):
        self.add("cast", source, target)

    def model(self, model, inputs, outputs, precision=FP32, **fields):
        self.kept += model, inputs, outputs
        given = model_call(inputs, outputs, precision=precision, **fields)
        call("list_add_model", self.handle, model.handle, given)

    def run(self):
        call("list_run", self.handle)


def main():
    commands, x = List(), np.ones(8, "f4")
    double = Model(b"7767517\n2 2\nInput in 0 1 x\nBinaryOp double 1 1 x y 0=2 1=1 2=2.0\n")
    commands.model(double, {"x": x}, {"y": x})
    count = start_counting()
    commands.run()
    counts = [count.value]
    for _ in range(3):
        count.value = 0
        commands.run()
        counts.append(count.value)
    assert (x == 16).all()
    print(counts)


if __name__ == "__main__":
    main()
