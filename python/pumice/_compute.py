"""Users' own shaders, arrays that stay on the device, and lists that join those with models."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import DTypeLike

from pumice import _native
from pumice._arrays import ANY_DTYPE, DTYPES, Array, Input, code_of, convert, host_place
from pumice._devices import DeviceLike, as_device, registry
from pumice._engine import PRECISIONS
from pumice._errors import ArgumentError, InputError
from pumice._host_arrays import HostArrays, is_tensor
from pumice._model import Model
from pumice._text import Source, encode, encode_optional, locate

# In the order of pum_parameter_kind.
ParameterKind: TypeAlias = Literal[
    "storage buffer",
    "uniform buffer",
    "storage image",
    "sampled image",
    "combined image",
    "sampler",
    "push constant",
    "specialization",
]
Grid: TypeAlias = int | Sequence[int]


class Buffer:
    """An array on a device. Its content is undefined until it is written."""

    def __init__(
        self, shape: int | Sequence[int], dtype: DTypeLike = "f4", device: DeviceLike = "vulkan"
    ) -> None:
        self.shape: tuple[int, ...] = np.broadcast_shapes(shape)
        self._code = code_of(np.dtype(dtype))
        self.dtype = DTYPES[self._code]
        self._device = registry.open(as_device(device))
        size = math.prod(self.shape) * self.dtype.itemsize
        with registry.using(self._device):
            self._handle = _native.create_buffer(self._device.handle, size)

    @staticmethod
    def of(array: Input, device: DeviceLike = "vulkan") -> "Buffer":
        """A buffer with the content of `array`. float64 becomes float32."""
        dense, _ = convert(array, ANY_DTYPE, None)
        buffer = Buffer(dense.shape, dense.dtype, device)
        buffer.write(dense)
        return buffer

    def write(self, array: Input) -> None:
        dense, _ = convert(array, self._code, None)
        if dense.shape != self.shape:
            raise InputError(f"the array has the shape {dense.shape}, but the buffer {self.shape}")
        self._transfer(dense, writes=True)

    def read(self) -> Array:
        array = np.empty(self.shape, self.dtype)
        self._transfer(array, writes=False)
        return array

    def _transfer(self, array: Array, writes: bool) -> None:
        with registry.using(self._device):
            _native.transfer(self._handle, array.ctypes.data, array.nbytes, writes)


Operand: TypeAlias = Buffer | Input


def place(operand: Buffer | Array) -> "_native.Place":
    if isinstance(operand, Buffer):
        return operand._code, operand.shape, 0, operand._handle
    return host_place(operand)


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: ParameterKind
    dtype: np.dtype[Any]
    """Of its scalars. uint8 if they differ: give it an array of a structured type, or its bytes."""
    set: int
    binding: int
    reads: bool
    writes: bool


class Kernel:
    """A compute shader in SPIR-V, from a file or its content. It pickles as its code."""

    def __init__(
        self,
        source: Source,
        device: DeviceLike = "vulkan",
        entry: str | None = None,
        constants: Mapping[str, Input] | None = None,
    ) -> None:
        code = locate(source)
        self._code = code.read_bytes() if isinstance(code, Path) else code
        self._options = as_device(device), entry, dict(constants or {})
        self._device = registry.open(self._options[0])
        self._compile({})
        if constants:  # Only now are their types known.
            self._compile({name: self._read(name, value) for name, value in constants.items()})

    def _compile(self, constants: Mapping[str, Array]) -> None:
        given = tuple((encode(name), place(array)) for name, array in constants.items())
        entry = encode_optional(self._options[1])
        with registry.using(self._device):
            self._handle = _native.create_shader(self._device.handle, self._code, entry, given)
        self.workgroup, described = _native.describe_shader(self._handle)
        self.parameters = [
            Parameter(name, get_args(ParameterKind)[kind], DTYPES[code], *rest)
            for name, kind, code, *rest in described
        ]

    def _find(self, name: str) -> Parameter | None:
        """The library knows further names for a parameter, such as that of its block."""
        for each in self.parameters:
            is_bound = each.kind not in ("push constant", "specialization")
            if name == each.name or (is_bound and name == f"{each.set}:{each.binding}"):
                return each
        return None

    def _read(self, name: str, value: object) -> Array:
        if isinstance(value, np.ndarray | np.void) and value.dtype.names:
            value = np.ascontiguousarray(value, value.dtype.newbyteorder("=")).view(np.uint8)
        parameter = self._find(name)
        is_raw = isinstance(value, np.ndarray) and value.dtype == np.uint8
        code = ANY_DTYPE if is_raw or not parameter else code_of(parameter.dtype)
        return convert(value, code, name)[0]

    def run(
        self,
        arguments: Mapping[str, Operand] | None = None,
        /,
        *,
        threads: Grid = (),
        groups: Grid = (),
        grid_from: str | None = None,
        **named: Operand,
    ) -> None:
        """Runs it once. The arrays that it writes are changed in place.

        By default there is a thread for each item of the first binding that it writes, or else of
        the one that `grid_from` names.
        """
        commands = CommandList(self._options[0])
        given = {**(arguments or {}), **named}
        commands.dispatch(self, given, threads=threads, groups=groups, grid_from=grid_from)
        commands.run()

    __call__ = run

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._code, *self._options)


def three(grid: Grid) -> tuple[int, ...]:
    sizes = np.ravel(grid).tolist()
    if len(sizes) > 3 or not all(isinstance(size, int) and 0 < size < 2**32 for size in sizes):
        raise ArgumentError(f"a grid has up to three whole numbers from 1 to 2^32 - 1, not {grid}")
    return (*sizes, 0, 0, 0)[:3]


class CommandList:
    """Kernels, models and copies that are recorded once, and run with no trip through the host.

    Each run reads its host arrays anew, and fills those that it writes.
    """

    def __init__(self, device: DeviceLike = "vulkan") -> None:
        self._device = registry.open(as_device(device))
        self._handle = _native.create_list(self._device.handle)
        self._lock = threading.Lock()
        self._host = HostArrays()
        self._models: list[_native.Handle] = []  # They keep the bytes that the library borrows.

    @contextmanager
    def _adding(self) -> Iterator[None]:
        with self._lock, registry.using(self._device), self._host.adding():
            yield

    def _input(self, name: str, value: Operand, code: int) -> "_native.Place":
        if isinstance(value, Buffer):
            return place(value)
        return self._host.read(name, value, lambda: convert(value, code, name)[0])

    def _output(self, name: str, value: Operand) -> "_native.Place":
        return place(value) if isinstance(value, Buffer) else self._host.write(name, value)

    def _result(self, name: str, value: Operand) -> "_native.Place":
        """Without axes, the library would take it to have room for whatever the model gives."""
        code, shape, address, buffer = self._output(name, value)
        return code, shape or (1,), address, buffer

    def _argument(self, kernel: Kernel, name: str, value: Operand) -> "_native.Place":
        """Under a name that only the library knows, whatever can be written may be."""
        parameter = kernel._find(name)
        is_writable = not isinstance(value, np.ndarray) or value.flags.writeable
        writes = parameter.writes if parameter else is_tensor(value) and is_writable
        if writes or isinstance(value, Buffer):
            return self._output(name, value)
        if parameter:
            return self._host.read(name, value, lambda: kernel._read(name, value))
        return self._host.read(name, value, lambda: kernel._read(name, value).copy())

    def dispatch(
        self,
        kernel: Kernel,
        arguments: Mapping[str, Operand] | None = None,
        /,
        *,
        threads: Grid = (),
        groups: Grid = (),
        grid_from: str | None = None,
        **named: Operand,
    ) -> None:
        """Adds what Kernel.run() would do. Push constants are read only now."""
        grid = three(threads), three(groups), encode_optional(grid_from)
        with self._adding():
            pairs = {**(arguments or {}), **named}.items()
            given = tuple((encode(key), self._argument(kernel, key, value)) for key, value in pairs)
            _native.add_dispatch(self._handle, kernel._handle, given, *grid)

    def model(
        self, model: Model, inputs: Mapping[str, Operand], outputs: Mapping[str, Operand]
    ) -> None:
        """Compiles a model for these operands, on the list's device and with state of its own."""
        engine, signature = model._open()
        with self._adding():
            sources = tuple(
                (encode(name), self._input(name, value, signature.ports[name][1]))
                for name, value in inputs.items()
            )
            targets = tuple((encode(key), self._result(key, to)) for key, to in outputs.items())
            precision = PRECISIONS[engine.recipe.precision]
            self._models.append(signature.model)
            _native.add_model(self._handle, signature.model, sources, targets, precision)

    def copy(self, source: Operand, target: Operand) -> None:
        """Between arrays of as many elements. If their types differ, the device converts."""
        with self._adding():
            ends = self._input("source", source, ANY_DTYPE), self._output("target", target)
            _native.add_copy(self._handle, *ends)

    def run(self) -> None:
        with self._lock, registry.using(self._device):
            self._host.before_run()
            _native.run_list(self._handle)
            self._host.after_run()
