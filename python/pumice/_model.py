"""load(), and the object that it gives."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pumice import _native
from pumice._arrays import Array, Input, host_place
from pumice._devices import DeviceInfo, DeviceLike, as_device
from pumice._engine import PRECISIONS, CustomOp, Engine, Recipe, arrivals, receive
from pumice._errors import ArgumentError
from pumice._plans import Plan, Precision, Step, plan_of
from pumice._signatures import Program, Signature, ValueInfo
from pumice._text import PathLike, Source, encode, locate
from pumice._upscale import Colours, Tiling, as_pixels, for_each_colour


def load(
    path: Source,
    device: DeviceLike = "auto",
    precision: Precision = "auto",
    *,
    weights: Source | None = None,
    method: str | None = None,
    outputs: Iterable[str] = (),
    links: Mapping[str, str] | None = None,
    no_fallback: bool = False,
    profile: bool = False,
    exact_sizes: bool = False,
    random_weights: bool = False,
    custom_ops: Mapping[str, CustomOp] | None = None,
    limits: str | None = None,
    no_shaders: bool = False,
) -> "Model":
    """Opens a model of any format. Its files must not change while it is open.

    Args:
        path: The file, or its content.
        device: "auto" takes the best real GPU, or else the CPU with a warning.
        precision: "auto" is fp16 where the device gains from it, and fp32 once a value overflows.
        weights: An ncnn .bin or a .ptd that does not lie beside the model, or its content.
        method: Of a .pte file. The default is "forward", or else the first.
        outputs: The values to compute, inner ones included. The default is the model's outputs.
        links: Outputs that stay on the device, each with the input that it becomes in the next run.
        no_fallback: Fail rather than run tensor work on the CPU beside a GPU.
        profile: Time every step, for Model.profile(). Runs become slower.
        exact_sizes: Make a plan for each size of input, rather than one for a range of sizes.
        random_weights: Make weights up, to time a bare network.
        custom_ops: Functions by node type, called as function(*inputs, **attributes).
        limits: On what the file may ask for, in place of the defaults: "trips=100000,tensor=8G".
        no_shaders: Refuse a file that holds shaders, which are code for the GPU's driver.
    """
    if precision not in PRECISIONS:
        raise ArgumentError(f"there is no precision {precision!r}; choose auto, fp16 or fp32")
    source, beside = locate(path), None if weights is None else locate(weights)
    if isinstance(source, Path) and isinstance(beside, bytes):
        source = source.read_bytes()
    recipe = Recipe(
        source=source,
        weights=beside,
        random_weights=random_weights,
        no_shaders=no_shaders,
        limits=limits,
        custom_ops=dict(custom_ops or {}),
        device=as_device(device),
        precision=precision,
        no_fallback=no_fallback,
        profile=profile,
        exact_sizes=exact_sizes,
    )
    return start(Engine(recipe), method, outputs, links)


def start(
    engine: Engine, method: str | None, outputs: Iterable[str], links: Mapping[str, str] | None
) -> "Model":
    """Makes the session at once, so that what is wrong with the options shows now."""
    names = (outputs,) if isinstance(outputs, str) else tuple(outputs)
    program = Program(method, names, tuple((links or {}).items()))
    signature = engine.signature(program)
    with engine.lock:
        engine.session(signature)
    return Model(engine, program, engine.file.has_state or bool(links))


def unpickle(recipe: Recipe, identity: bytes | None, program: Program) -> "Model":
    return Model(receive(recipe, identity), program, has_state=identity is None)


class Model:
    """A model on a device, from load().

    Threads may share it, and then take turns; copy.copy() gives one that runs alongside. It pickles
    as its path and options. Copies, and a model in a forked child, start with new state.
    """

    def __init__(self, engine: Engine, program: Program, has_state: bool) -> None:
        self._engine: Engine | None = engine
        self._program, self._has_state = program, has_state

    def _live(self) -> Engine:
        engine = self._engine
        if engine is None:
            raise ArgumentError("the model is closed")
        return engine

    def _open(self) -> tuple[Engine, Signature]:
        engine = self._engine or self._live()  # On every run's path, so it spares the call.
        return engine, engine.signature(self._program)

    # Running

    def run(self, /, *arrays: Input | Mapping[str, Input], **named: Input) -> list[Array]:
        """Gives new arrays, in the order of `outputs`.

        Inputs come in the order of `inputs`, by name, or as one mapping. A name may also be that of
        an inner value, which then replaces the nodes that compute it.
        """
        engine, signature = self._open()
        feed = signature.feed(arrays, named)
        with engine.lock:
            return engine.call(_native.run, signature, feed, signature.given)

    __call__ = run

    def prepare(self, /, *arrays: Input | Mapping[str, Input], **named: Input) -> None:
        """Compiles for inputs like these, which a first run would do too, and runs nothing."""
        engine, signature = self._open()
        feed = signature.feed(arrays, named)
        with engine.lock:
            engine.call(_native.prepare, signature, feed)

    def dump(self, /, *arrays: Input | Mapping[str, Input], **named: Input) -> dict[str, Array]:
        """Every value that these inputs lead to, inner ones included. It counts as no run."""
        engine, signature = self._open()
        feed = signature.feed(arrays, named)
        with engine.lock:
            return dict(engine.call(_native.dump, signature, feed))

    def upscale(
        self,
        picture: Input,
        *,
        tile: int = 0,
        overlap: int = 0,
        bgr: bool = False,
        mean: Colours = 0,
        scale: Colours = 0,
        out: Array | None = None,
    ) -> Array:
        """Puts a picture of any size through an image-to-image model, in tiles if need be.

        Args:
            picture: uint8 or uint16, height x width x (grey, grey and alpha, RGB or RGBA).
            tile: The pixels along a side that a tile contributes. By default memory decides.
            overlap: The most that it sees beyond each side. The default is the receptive field.
            bgr: The model's colours are blue, green, red.
            mean, scale: The model takes (pixel - mean) * scale. The default gives it 0 to 1.
            out: Receives the result, in place of a new array.
        """
        engine, signature = self._open()
        pixels = as_pixels(picture)
        colours = for_each_colour("mean", mean), for_each_colour("scale", scale)
        with engine.lock:
            return engine.upscale(signature, Tiling(tile, overlap, bgr, *colours), pixels, out)

    def cancel(self) -> None:
        """Makes another thread's run fail soon with CancelledError, if one is under way."""
        if session := self._live().sessions.get(self._program):
            _native.cancel(session)

    def reset(self) -> None:
        """Gives the state its first content. Linked inputs must then be given again."""
        engine = self._live()
        with engine.lock:
            engine.reset()

    def method(
        self, name: str, *, outputs: Iterable[str] = (), links: Mapping[str, str] | None = None
    ) -> "Model":
        """Another method of the file. It shares this one's weights, state and turn."""
        return start(self._live(), name, outputs, links)

    def compile(self, path: PathLike, *input_sets: Mapping[str, Input]) -> None:
        """Writes a .pum file, which on this device loads with nothing left to compile or pack.

        Each set has, by name, a shape as a tuple, or an array like those that runs will get. With
        none, it compiles for the shapes that the model fixes or suggests.
        """
        engine, signature = self._open()
        arrays = [[signature.sample(*each) for each in inputs.items()] for inputs in input_sets]
        with engine.lock:
            device = engine.connect()
        _native.compile_model(
            device.handle,
            signature.model,
            tuple(map(encode, self._program.outputs)),
            tuple(tuple((name, host_place(array)) for name, array in each) for each in arrays),
            PRECISIONS[engine.recipe.precision],
            engine.recipe.no_fallback,
            os.fsencode(path),
        )

    # What the file says

    @property
    def inputs(self) -> list[ValueInfo]:
        return list(self._open()[1].inputs)

    @property
    def outputs(self) -> list[ValueInfo]:
        """What run() gives, so not those that are linked."""
        return list(self._open()[1].outputs)

    @property
    def value_names(self) -> list[str]:
        """Of all values, inner ones included, in the order in which they are computed."""
        return list(self._open()[1].ports.all_values)

    @property
    def format(self) -> str:
        return self._live().file.format

    @property
    def methods(self) -> list[str]:
        """Only a .pte file has any."""
        return list(self._live().file.methods)

    @property
    def metadata(self) -> dict[str, str]:
        return dict(self._live().file.metadata)

    @property
    def has_state(self) -> bool:
        """Whether a run may depend on earlier ones, through the file's state or through links."""
        return self._has_state

    # How it runs

    @property
    def device(self) -> DeviceInfo:
        engine = self._live()
        with engine.lock:
            return engine.connect().info

    @property
    def plan(self) -> Plan | None:
        """Of the last run or prepare(). None before the first, and after a failure."""
        engine, signature = self._open()
        with engine.lock:
            described = _native.describe_plan(engine.session(signature))
        return plan_of(*described) if described else None

    def profile(self) -> list[Step]:
        """The steps of the last run, with their times."""
        plan = self.plan
        if not (self._live().recipe.profile and plan):
            raise ArgumentError("load the model with profile=True, and run it first")
        return list(plan.steps)

    def trace(self) -> str:
        """The phases of loading and, with profile=True, the last run, as JSON for Perfetto."""
        engine, signature = self._open()
        with engine.lock:
            return _native.get_trace(engine.session(signature))

    # Its life

    def close(self) -> None:
        """Frees its memory, once the runs under way and its other methods have finished too."""
        engine, self._engine = self._engine, None
        if engine and arrivals.get(engine.identity) is engine:
            arrivals.pop(engine.identity, None)

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __copy__(self) -> "Model":
        return Model(Engine(self._live().recipe), self._program, self._has_state)

    def __deepcopy__(self, _: object) -> "Model":
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        engine = self._live()
        return unpickle, (engine.recipe, None if self.has_state else engine.identity, self._program)

    def __repr__(self) -> str:
        engine = self._engine
        if engine is None:
            return "<pumice.Model, closed>"
        source, device = engine.recipe.source, engine.recipe.device.name
        origin = repr(str(source)) if isinstance(source, Path) else f"of {len(source)} bytes"
        return f"<pumice.Model {origin} on {device}>"
