"""The library's statuses as exceptions. Each is also the built-in one that Python would raise."""

import errno
import inspect
import os
import re
import warnings


class Error(Exception):
    """The base of Pumice's exceptions."""


class ArgumentError(Error, ValueError):
    """The call itself is wrong: an unknown name or option, or a model that is closed."""


class InputError(Error, ValueError):
    """An input is missing, or its shape or content does not suit the model."""


class InputTypeError(InputError, TypeError):
    """An input is of a type that cannot be converted, or there are too many."""


class ModelError(Error, ValueError):
    """A file is damaged, cut short or in no known format."""


class UnsupportedError(Error, NotImplementedError):
    """The model is valid, but needs something that is not available."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """The model's file does not exist, or that of its weights."""


class _ForbiddenFileError(FileError, PermissionError):
    pass


class _FolderError(FileError, IsADirectoryError):
    pass


class OutOfMemoryError(Error, MemoryError):
    """On the host or on the device, or beyond the device's `memory_limit`."""


class DeviceError(Error, RuntimeError):
    """The driver refused something."""


class NoDeviceError(DeviceError):
    """The device that was asked for does not exist."""


class DeviceLostError(DeviceError):
    """The device is gone, and any state with it. A model's next run opens it anew."""


class PrecisionError(Error, OverflowError):
    """A value does not fit fp16."""


class CancelledError(Error, RuntimeError):
    """By Model.cancel()."""


class PumiceWarning(RuntimeWarning):
    """Something is slower than it could be, as when work falls back to the CPU."""


BY_STATUS: dict[int, type[Error]] = {
    2: ArgumentError,
    3: OutOfMemoryError,
    4: FileError,
    5: ModelError,
    6: UnsupportedError,
    7: InputError,
    8: NoDeviceError,
    9: DeviceError,
    10: DeviceLostError,
    11: PrecisionError,
    12: CancelledError,
}
# The library gives no errno, but its messages tell.
BY_WORDS = [
    (
        f": {os.strerror(errno.ENOENT)}| is missing|there is (no|neither) ",
        errno.ENOENT,
        MissingFileError,
    ),
    (f": {os.strerror(errno.EACCES)}", errno.EACCES, _ForbiddenFileError),
    ("it is a folder", errno.EISDIR, _FolderError),
]


def failure(status: int, message: str) -> Error:
    kind = BY_STATUS.get(status, Error)
    for words, number, special in BY_WORDS if kind is FileError else []:
        if re.search(words, message):
            return special(number, message)
    return kind(message)


def warn(message: str) -> None:
    """In the name of the line that has called the package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PumiceWarning, stacklevel=level)
