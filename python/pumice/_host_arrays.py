"""The host arrays of a command list, which the library borrows and uses anew in each run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from pumice import _native
from pumice._arrays import Array, as_array, host_place
from pumice._errors import Error, InputTypeError


def is_tensor(value: object) -> bool:
    return hasattr(value, "__dlpack__")


class HostArrays:
    """Keeps them alive. One that is not dense, or not of the right type, gets a stand-in."""

    def __init__(self) -> None:
        self.kept: list[Array] = []
        self.converted: list[tuple[Callable[[], Array], Array]] = []
        self.written: list[tuple[Array, Array]] = []

    @contextmanager
    def adding(self) -> Iterator[None]:
        """Forgets the arrays of a command that is refused."""
        kept, converted, written = len(self.kept), len(self.converted), len(self.written)
        try:
            yield
        except Error:
            del self.kept[kept:], self.converted[converted:], self.written[written:]
            raise

    def keep(self, name: str, array: Array, dense: Array) -> None:
        for earlier, its_dense in self.written:
            has_stand_in = earlier is not its_dense or not np.may_share_memory(array, dense)
            if has_stand_in and np.shares_memory(array, earlier):
                raise InputTypeError(
                    f'"{name}" shares memory with an array that the list writes, so both must be '
                    "dense and of the type that is needed"
                )
        self.kept.append(dense)

    def read(self, name: str, value: object, make_dense: Callable[[], Array]) -> "_native.Place":
        dense = make_dense()
        array = as_array(value) if is_tensor(value) else dense
        self.keep(name, array, dense)
        if dense.size and not np.may_share_memory(array, dense):
            self.converted.append((make_dense, dense))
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
        for make_dense, dense in self.converted:
            dense[...] = make_dense()
        for array, dense in self.written:
            if dense is not array:
                dense[...] = array

    def after_run(self) -> None:
        for array, dense in self.written:
            if dense is not array:
                array[...] = dense
