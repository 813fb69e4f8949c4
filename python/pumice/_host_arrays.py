"""The host arrays of a command list, which the library borrows and uses anew in each run."""

import numpy as np

from pumice import _native
from pumice._arrays import Array, as_array, code_of, convert, host_place
from pumice._errors import InputTypeError


def is_tensor(value: object) -> bool:
    return hasattr(value, "__dlpack__")


class HostArrays:
    """Keeps them alive. One that is not dense, or not of the right type, gets a stand-in."""

    def __init__(self) -> None:
        self.kept: list[Array] = []
        self.converted: list[tuple[object, Array, str]] = []
        self.written: list[tuple[Array, Array]] = []

    def keep(self, name: str, array: Array, dense: Array) -> None:
        for earlier, its_dense in self.written:
            has_stand_in = earlier is not its_dense or not np.may_share_memory(array, dense)
            if has_stand_in and np.shares_memory(array, earlier):
                raise InputTypeError(
                    f'"{name}" shares memory with an array that the list writes, so both must be '
                    "dense and of the type that is needed"
                )
        self.kept.append(dense)

    def read(self, name: str, value: object, dense: Array) -> "_native.Place":
        array = as_array(value) if is_tensor(value) else dense
        self.keep(name, array, dense)
        if not np.may_share_memory(array, dense) and not array.dtype.names:
            self.converted.append((value, dense, name))
        return host_place(dense)

    def write(self, name: str, value: object) -> "_native.Place":
        array = dense = as_array(value)
        # Only a view of the value's own memory comes out in the same place twice.
        is_view = array.size == 0 or np.may_share_memory(array, as_array(value))
        if not (is_view and array.flags.writeable):
            raise InputTypeError(f'"{name}" is written, so give a writable array on the host')
        if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
            dense = array.astype(array.dtype.newbyteorder("="), order="C")
        self.keep(name, array, dense)
        self.written.append((array, dense))
        return host_place(dense.reshape(-1).view(np.uint8) if dense.dtype.names else dense)

    def before_run(self) -> None:
        for value, dense, name in self.converted:
            dense[...] = convert(value, code_of(dense.dtype), name)[0]
        for array, dense in self.written:
            if dense is not array:
                dense[...] = array

    def after_run(self) -> None:
        for array, dense in self.written:
            if dense is not array:
                array[...] = dense
