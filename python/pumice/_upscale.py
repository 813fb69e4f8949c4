"""Pictures of any size through an image-to-image model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pumice import _native
from pumice._arrays import Array, Input, as_array, code_of
from pumice._errors import ArgumentError, InputError, InputTypeError

Colours = float | Sequence[float]


class Tiling(NamedTuple):
    """The options of pum_upscaler_options that a model's own do not give."""

    tile: int
    overlap: int
    bgr: bool
    mean: tuple[float, ...]
    scale: tuple[float, ...]


def for_each_colour(name: str, numbers: Colours) -> tuple[float, ...]:
    if np.shape(numbers) not in ((), (1,), (3,)):
        raise ArgumentError(f"`{name}` is one number, or one for each of three colours")
    return tuple(np.broadcast_to(np.asarray(numbers, float), 3).tolist())


def as_pixels(picture: Input) -> Array:
    """Dense, and in the host's byte order."""
    mode = getattr(picture, "mode", None)
    if isinstance(mode, str) and mode not in ("L", "LA", "RGB", "RGBA", "I;16"):
        raise InputError(f'the picture has the mode {mode}; use convert("RGB") or convert("RGBA")')
    pixels = as_array(picture)
    if pixels.dtype.kind != "u" or pixels.dtype.itemsize > 2:
        raise InputTypeError(f"a picture is uint8 or uint16, but this is {pixels.dtype}")
    if pixels.ndim not in (2, 3) or not 1 <= np.atleast_3d(pixels).shape[2] <= 4:
        raise InputError(f"a picture is height x width x 1 to 4 channels, not {pixels.shape}")
    return np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))


def place(pixels: Array) -> "_native.Picture":
    height, width, channels = np.atleast_3d(pixels).shape
    return height, width, channels, code_of(pixels.dtype), pixels.ctypes.data


def upscale(upscaler: "_native.Handle", pixels: Array, out: Array | None) -> Array:
    shape = _native.describe_result(upscaler, place(pixels))
    shape = shape[:2] if pixels.ndim == 2 and shape[2] == 1 else shape
    if out is None:
        out = np.empty(shape, pixels.dtype)
    elif (out.shape, out.dtype) != (shape, pixels.dtype) or not out.flags.carray:
        raise ArgumentError(f"`out` must be a dense, writable {pixels.dtype} array of {shape}")
    elif np.may_share_memory(pixels, out):
        pixels = pixels.copy()
    _native.upscale(upscaler, place(pixels), place(out))
    return out
