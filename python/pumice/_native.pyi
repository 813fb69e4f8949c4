from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

@final
class Handle: ...

# A name, a pum_dtype, a shape and the names of its dimensions.
Value: TypeAlias = tuple[str, int, tuple[int, ...] | None, list[str | None] | tuple[()]]
# A pum_dtype, a shape, and an address on the host or a buffer.
Place: TypeAlias = tuple[int, tuple[int, ...], int, Handle | None]
Arguments: TypeAlias = tuple[tuple[bytes, Place], ...]
# The height, the width, the channels, a pum_dtype and an address.
Picture: TypeAlias = tuple[int, int, int, int, int]
# By name: the name as bytes, a pum_dtype, and whether the input is linked.
Ports: TypeAlias = Mapping[str, tuple[bytes, int, bool]]

VERSION: str

# device.c
def list_devices() -> tuple[list[tuple[Any, ...]], str | None]: ...
def open_device(
    name: bytes, cache: bytes | None, mask: bytes | None, threads: int, memory_limit: int, /
) -> Handle: ...
def describe_device(device: Handle, /) -> tuple[Any, ...]: ...

# model.c
def load_model(
    path: bytes | None,
    content: bytes | None,
    weights_path: bytes | None,
    weights: bytes | None,
    random_weights: bool,
    no_shaders: bool,
    limits: bytes | None,
    custom_ops: tuple[tuple[bytes, Callable[..., list[NDArray[Any]]]], ...],
    /,
) -> Handle: ...
def select_method(model: Handle, name: bytes, /) -> Handle: ...
def describe_model(model: Handle, /) -> tuple[str, list[str], list[tuple[str, str]], bool]: ...
def list_values(model: Handle, which: int, /) -> list[Value]: ...

# session.c
def create_session(
    device: Handle,
    model: Handle,
    outputs: tuple[bytes, ...],
    share_state: Handle | None,
    precision: int,
    no_fallback: bool,
    profile: bool,
    exact_sizes: bool,
    /,
) -> Handle: ...
def link_output(session: Handle, output: bytes, input: bytes, /) -> None: ...
def unbind_input(session: Handle, name: bytes, /) -> None: ...
def reset(session: Handle, /) -> None: ...
def describe_plan(
    session: Handle, /
) -> tuple[int, list[tuple[Any, ...]], tuple[int, ...]] | None: ...
def get_trace(session: Handle, /) -> str: ...

# run.c
def run(
    session: Handle, ports: Ports, feed: dict[str, Any], wanted: tuple[int, ...], /
) -> list[NDArray[Any]]: ...
def prepare(session: Handle, ports: Ports, feed: dict[str, Any], /) -> None: ...
def dump(
    session: Handle, ports: Ports, feed: dict[str, Any], /
) -> list[tuple[str, NDArray[Any]]]: ...
def cancel(session: Handle, /) -> None: ...

# compile.c
def compile_model(
    device: Handle,
    model: Handle,
    outputs: tuple[bytes, ...],
    sets: tuple[Arguments, ...],
    precision: int,
    no_fallback: bool,
    path: bytes,
    /,
) -> None: ...

# compute.c
def create_shader(
    device: Handle, code: bytes, entry: bytes | None, constants: Arguments, /
) -> Handle: ...
def describe_shader(shader: Handle, /) -> tuple[tuple[int, int, int], list[tuple[Any, ...]]]: ...
def create_buffer(device: Handle, size: int, /) -> Handle: ...
def transfer(buffer: Handle, address: int, size: int, writes: bool, /) -> None: ...
def create_list(device: Handle, /) -> Handle: ...
def add_dispatch(
    commands: Handle,
    shader: Handle,
    arguments: Arguments,
    threads: tuple[int, ...],
    groups: tuple[int, ...],
    grid_from: bytes | None,
    /,
) -> None: ...
def add_model(
    commands: Handle, model: Handle, inputs: Arguments, outputs: Arguments, precision: int, /
) -> None: ...
def add_copy(commands: Handle, source: Place, target: Place, /) -> None: ...
def run_list(commands: Handle, /) -> None: ...

# upscale.c
def create_upscaler(
    device: Handle,
    model: Handle,
    output: bytes | None,
    precision: int,
    no_fallback: bool,
    tile: int,
    overlap: int,
    bgr: bool,
    mean: tuple[float, ...],
    scale: tuple[float, ...],
    /,
) -> Handle: ...
def describe_result(upscaler: Handle, picture: Picture, /) -> tuple[int, ...]: ...
def upscale(upscaler: Handle, picture: Picture, result: Picture, /) -> None: ...
