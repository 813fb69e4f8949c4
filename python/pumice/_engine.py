"""A file on a device: the sessions of its methods, which share one state and one lock.

All of it can be made again from the recipe. That is how a model survives pickling, a fork, the loss
of its device and an overflow of fp16.
"""

import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, get_args
from weakref import WeakSet, proxy

import numpy as np

from pumice import _native
from pumice._arrays import Array, as_array, cast
from pumice._devices import Device, OpenDevice, registry
from pumice._errors import DeviceLostError, PrecisionError, warn
from pumice._plans import Precision
from pumice._signatures import Program, Signature
from pumice._text import encode, encode_optional
from pumice._upscale import Tiling, upscale

CustomOp: TypeAlias = Callable[..., Any]
Result = TypeVar("Result")

PRECISIONS = {name: code for code, name in enumerate(get_args(Precision))}


@dataclass(frozen=True)
class Recipe:
    source: Path | bytes
    weights: Path | bytes | None
    random_weights: bool
    no_shaders: bool
    limits: str | None
    custom_ops: dict[str, CustomOp]
    device: Device
    precision: Precision
    no_fallback: bool
    profile: bool
    exact_sizes: bool


def attribute(value: str | list[float]) -> Any:
    if isinstance(value, str):
        return value
    numbers = [int(number) if number.is_integer() else number for number in value]
    return numbers[0] if len(numbers) == 1 else numbers


def op_result(value: object) -> Array:
    """Within a model, integers of more than a byte are int32."""
    array = as_array(value)
    is_wide = array.dtype.kind in "iu" and array.itemsize > 1
    return cast(array, np.dtype("int32"), None) if is_wide else array


def call_op(op: CustomOp, inputs: list[Array], attributes: Iterable[Any]) -> list[Array]:
    """It also sees zeros, to tell its shapes, and should not warn of dividing by them."""
    with np.errstate(all="ignore"):
        result = op(*inputs, **{name: attribute(value) for name, value in attributes})
    return [op_result(each) for each in (result if isinstance(result, tuple | list) else [result])]


def path_and_content(source: Path | bytes | None) -> tuple[bytes | None, bytes | None]:
    return (os.fsencode(source), None) if isinstance(source, Path) else (None, source)


class File:
    def __init__(self, recipe: Recipe) -> None:
        # The garbage collector cannot see into a handle. So that only borrows the ops, or one that
        # refers to its model, as a method of the model's owner does, would keep it for ever.
        self.ops = {name: partial(call_op, op) for name, op in recipe.custom_ops.items()}
        self.handle = _native.load_model(
            *path_and_content(recipe.source),
            *path_and_content(recipe.weights),
            recipe.random_weights,
            recipe.no_shaders,
            encode_optional(recipe.limits),
            tuple((encode(name), proxy(op)) for name, op in self.ops.items()),
        )
        self.format, self.methods, self.metadata, self.has_state = _native.describe_model(
            self.handle
        )


class Engine:
    """Opens nothing until it is needed, so that a scheduler can unpickle it and pass it on."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.identity = os.urandom(16)
        self.files: list[File] = []
        self.signatures: dict[Program, Signature] = {}
        self.lock = threading.Lock()
        self.disconnect()
        engines.add(self)

    def disconnect(self) -> None:
        self.sessions: dict[Program, _native.Handle] = {}
        self.upscalers: dict[tuple[Program, Tiling], _native.Handle] = {}  # The last one.
        self.device: OpenDevice | None = None
        self.has_run = False  # Since the state was new.

    # These two take no lock. Threads that meet in them both do the work, and one result stands.

    @property
    def file(self) -> File:
        if not self.files:
            self.files.append(File(self.recipe))
        return self.files[0]

    def signature(self, program: Program) -> Signature:
        known = self.signatures.get(program)
        return known or self.signatures.setdefault(program, Signature(self.file.handle, program))

    # The rest need the lock.

    def connect(self) -> OpenDevice:
        self.device = self.device or registry.open(self.recipe.device)
        return self.device

    def give_up_device(self) -> None:
        registry.forget(self.device)
        self.disconnect()

    def session(self, signature: Signature) -> "_native.Handle":
        if session := self.sessions.get(signature.program):
            return session
        session = _native.create_session(
            self.connect().handle,
            signature.model,
            tuple(map(encode, signature.computed)),
            next(iter(self.sessions.values()), None),
            PRECISIONS[self.recipe.precision],
            self.recipe.no_fallback,
            self.recipe.profile,
            self.recipe.exact_sizes,
        )
        for source, target in signature.program.links:
            _native.link_output(session, encode(source), encode(target))
        self.sessions[signature.program] = session
        return session

    def call(
        self, work: Callable[..., Result], signature: Signature, feed: dict[str, Any], *rest: object
    ) -> Result:
        """`work` is the extension's run, prepare or dump."""
        try:
            result = work(self.session(signature), signature.ports, feed, *rest)
        except DeviceLostError:
            self.give_up_device()
            raise
        except PrecisionError as error:
            if self.recipe.precision != "auto" or work is not _native.run:
                raise
            self.widen(signature, feed, str(error))
        else:
            self.has_run |= work is _native.run
            return result
        return self.call(work, signature, feed, *rest)

    def widen(self, signature: Signature, feed: dict[str, Any], cause: str) -> None:
        """Goes on in fp32. The run can be repeated unless it needs what earlier runs have left."""
        loses_state = self.file.has_state and self.has_run
        self.recipe = replace(self.recipe, precision="fp32")
        self.sessions, self.has_run = {}, False
        if loses_state or not signature.ports.linked <= feed.keys():
            raise PrecisionError(
                f"{cause}. The model now runs in fp32, but its state is lost: start the sequence "
                'again, or load it with precision="fp32"'
            ) from None
        warn(
            'a value does not fit fp16, so the model runs in fp32; precision="fp32" saves the '
            "first attempt"
        )

    def upscale(
        self, signature: Signature, tiling: Tiling, pixels: Array, out: Array | None
    ) -> Array:
        key = signature.program, tiling
        if key not in self.upscalers:
            self.upscalers.clear()
            self.upscalers[key] = _native.create_upscaler(
                self.connect().handle,
                signature.model,
                encode_optional(next(iter(signature.program.outputs), None)),
                PRECISIONS[self.recipe.precision],
                self.recipe.no_fallback,
                *tiling,
            )
        try:
            return upscale(self.upscalers[key], pixels, out)
        except DeviceLostError:
            self.give_up_device()
            raise

    def reset(self) -> None:
        for session in list(self.sessions.values())[:1]:
            _native.reset(session)
        for program, session in self.sessions.items():
            for _, target in program.links:
                _native.unbind_input(session, encode(target))
        self.has_run = False


engines: WeakSet[Engine] = WeakSet()


def start_child() -> None:
    """A fork has left behind the device, and any thread that held a lock."""
    for engine in engines:
        engine.lock = threading.Lock()
        engine.disconnect()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=start_child)


# A pool sends a model along with each task. So the last few that have arrived stay open, and copies
# of one original find their plans made. Those with state are not shared.
KEPT_ARRIVALS = 4
arrivals: dict[bytes, Engine] = {}


def receive(recipe: Recipe, identity: bytes | None) -> Engine:
    if identity is None:
        return Engine(recipe)
    engine = arrivals.pop(identity, None) or Engine(recipe)
    engine.identity = identity
    arrivals[identity] = engine
    for oldest in list(arrivals)[:-KEPT_ARRIVALS]:
        arrivals.pop(oldest, None)
    return engine
