"""Text, paths and the content of files, on their way to the library."""

import os
import re
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pumice._errors import ArgumentError

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | bytes | bytearray | memoryview | BinaryIO

# No model is free of control characters, and hardly a path has one.
PATH = re.compile(rb"[^\x00-\x1f]{1,4096}")


def encode(text: str) -> bytes:
    """A name that was not UTF-8 in its file gets its own bytes back."""
    if not isinstance(text, str) or "\0" in text:
        raise ArgumentError(f"{text!r} is no name; give a str without NUL")
    return text.encode(errors="surrogateescape")


def encode_optional(text: str | None) -> bytes | None:
    return None if text is None else encode(text)


def absolute(path: PathLike | bytes) -> Path:
    """Links stay, since the files that belong to a model lie beside its link."""
    return Path(os.fsdecode(path)).absolute()


def locate(source: Source) -> Path | bytes:
    """An absolute path, or the content of a file."""
    if isinstance(source, str | os.PathLike):
        return absolute(source)
    if isinstance(source, bytes) and PATH.fullmatch(source):
        return absolute(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if hasattr(source, "read"):
        return bytes(source.read())
    raise TypeError(f"expected a path, bytes or a binary file, not {type(source).__name__}")
