"""What a method of a model takes and gives, and how the arguments of a call meet its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pumice import _native
from pumice._arrays import ANY_DTYPE, DTYPES, Array, convert
from pumice._errors import ArgumentError, InputTypeError
from pumice._text import encode

INPUTS, OUTPUTS, ALL_VALUES = range(3)


@dataclass(frozen=True)
class ValueInfo:
    """A named tensor of a model, as far as the file tells."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None
    """None for a free dimension, and for the whole if the file does not tell the rank."""
    dim_names: tuple[str | None, ...]
    """What the file calls each free dimension, such as "batch"."""


def value_info(value: "_native.Value") -> ValueInfo:
    name, code, shape, dim_names = value
    sizes = None if shape is None else tuple(size if size >= 0 else None for size in shape)
    return ValueInfo(name, DTYPES[code], sizes, tuple(dim_names))


class Program(NamedTuple):
    """What tells two sessions of one file apart."""

    method: str | None
    outputs: tuple[str, ...]
    links: tuple[tuple[str, str], ...]  # From an output to an input.


class Ports(dict[str, tuple[bytes, int, bool]]):
    """What the extension needs to bind a value: its name, its type, and whether it is linked."""

    def __init__(self, model: "_native.Handle", linked: frozenset[str]) -> None:
        self.model, self.linked = model, linked
        self.listed: dict[str, _native.Value] = {}
        for name, code, *_ in _native.list_values(model, INPUTS):
            self[name] = encode(name), code, name in linked

    @property
    def all_values(self) -> dict[str, "_native.Value"]:
        if not self.listed:
            self.listed = {each[0]: each for each in _native.list_values(self.model, ALL_VALUES)}
        return self.listed

    def __missing__(self, name: str) -> tuple[bytes, int, bool]:
        """An inner value has a type only if it has a shape. The library refuses unknown names."""
        _, code, shape, _ = self.all_values.get(name, (name, ANY_DTYPE, None, ()))
        return encode(name), ANY_DTYPE if shape is None else code, name in self.linked


class Signature:
    def __init__(self, file: "_native.Handle", program: Program) -> None:
        self.program, method = program, program.method
        self.model = file if method is None else _native.select_method(file, encode(method))
        self.ports = Ports(self.model, frozenset(target for _, target in program.links))
        self.input_names = tuple(self.ports)
        self.inputs = tuple(map(value_info, _native.list_values(self.model, INPUTS)))

        # A linked output stays on the device, so the session computes it but does not give it.
        chosen = map(self.find, program.outputs)
        values = chosen if program.outputs else _native.list_values(self.model, OUTPUTS)
        sources = [source for source, _ in program.links]
        self.outputs = tuple(value_info(value) for value in values if value[0] not in sources)
        names = (*(output.name for output in self.outputs), *sources)
        self.computed = names if program.outputs or sources else ()
        self.given = tuple(range(len(self.outputs)))

    def find(self, name: str) -> "_native.Value":
        if name not in self.ports.all_values:
            outputs = ", ".join(f'"{v[0]}"' for v in _native.list_values(self.model, OUTPUTS))
            raise ArgumentError(f'the model has no value "{name}"; its outputs are {outputs}')
        return self.ports.all_values[name]

    def sample(self, name: str, value: Any) -> tuple[bytes, Array]:
        """A tuple stands for zeros of that shape."""
        encoded, code, _ = self.ports[name]
        if isinstance(value, tuple):
            value = np.zeros(value, np.float32 if code == ANY_DTYPE else DTYPES[code])
        return encoded, convert(value, code, name)[0]

    def feed(self, arrays: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        """Arguments meet inputs as they meet a function's parameters, or come as one mapping."""
        # On every run's path, where a test for a Mapping and a keyword to zip() take a microsecond.
        only = arrays[0] if len(arrays) == 1 and type(arrays[0]) is not np.ndarray else None
        if only is not None and isinstance(only, Mapping):
            feed = dict(only)
        elif len(arrays) <= len(self.input_names):
            feed = dict(zip(self.input_names, arrays))  # noqa: B905
        else:
            names = ", ".join(f'"{name}"' for name in self.input_names) or "none"
            raise InputTypeError(f"got {len(arrays)} arrays, but the model's inputs are: {names}")
        if feed and named and (twice := feed.keys() & named.keys()):
            raise InputTypeError(f'input "{min(twice)}" is given twice')
        return feed | named if named else feed
