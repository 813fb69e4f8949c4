"""Choosing devices. Opening one is slow, so all who ask for it with equal options share it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, get_args
from weakref import WeakValueDictionary

from pumice import _native
from pumice._errors import ArgumentError, DeviceError, DeviceLostError, warn
from pumice._text import PathLike, absolute, encode, encode_optional

# In the order of pum_device_kind.
Kind: TypeAlias = Literal["cpu", "discrete", "integrated", "virtual", "software", "plugin"]


@dataclass(frozen=True)
class DeviceInfo:
    id: str
    """What selects it: "cpu", "vulkan:0"."""
    name: str
    driver: str
    kind: Kind
    memory_bytes: int
    """0 if unknown."""
    subgroup_size: int
    matrices: bool
    """Whether fp16 products use cooperative matrices (tensor cores)."""
    prefers_fp16: bool
    """Whether the precision "auto" means fp16."""


def device_info(fields: tuple[Any, ...]) -> DeviceInfo:
    identifier, name, driver, kind, *rest = fields
    return DeviceInfo(identifier, name, driver, get_args(Kind)[kind], *rest)


def devices() -> list[DeviceInfo]:
    """Every device, the CPU last. A warning says why, if GPUs cannot be listed."""
    found, fault = _native.list_devices()
    if fault:
        warn(fault)
    return [device_info(fields) for fields in found]


@dataclass(frozen=True)
class Device:
    """A device's name with options. It is only a description, and opens nothing."""

    name: str = "auto"
    """As for the command line: "auto", "cpu", "vulkan", "webgpu", an id or a plug-in."""
    _: KW_ONLY
    cache: PathLike | None = None
    """The folder for compiled pipelines, or "off". The default is in the user's cache folder."""
    threads: int = 0
    """For work on the CPU. The default is one for each core."""
    mask: str | None = None
    """Features to leave unused, such as "no-matrices"."""
    memory_limit: int = 0
    """The most bytes that all who share the device may hold on it. The default is no limit."""

    def __post_init__(self) -> None:
        if self.threads < 0 or self.memory_limit < 0:
            raise ArgumentError("`threads` and `memory_limit` cannot be negative")
        if self.cache not in (None, "off"):
            object.__setattr__(self, "cache", absolute(self.cache or ""))


DeviceLike: TypeAlias = str | Device | DeviceInfo


def as_device(device: DeviceLike) -> Device:
    if isinstance(device, Device):
        return device
    return Device(device.id if isinstance(device, DeviceInfo) else device)


class OpenDevice:
    def __init__(self, device: Device) -> None:
        self.handle = _native.open_device(
            encode(device.name),
            None if device.cache is None else os.fsencode(device.cache),
            encode_optional(device.mask),
            device.threads,
            int(device.memory_limit),
        )
        self.info = device_info(_native.describe_device(self.handle))


FORK_ADVICE = (
    "this process was forked from one that had opened the GPU; start workers with "
    'multiprocessing.get_context("spawn")'
)


class Registry:
    """The devices that are in use."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.devices: WeakValueDictionary[Device, OpenDevice] = WeakValueDictionary()
        self.used_gpu = self.forked_from_gpu = False

    def start_child(self) -> None:
        self.lock, self.devices = threading.RLock(), WeakValueDictionary()
        self.forked_from_gpu = self.used_gpu

    def open(self, device: Device) -> OpenDevice:
        with self.lock:
            return self.devices.get(device) or self.devices.setdefault(device, self.connect(device))

    def connect(self, device: Device) -> OpenDevice:
        """NVIDIA's driver refuses the forked child of a process that has used it."""
        try:
            opened = OpenDevice(device)
        except DeviceError as error:
            if self.forked_from_gpu:
                raise DeviceError(f"{error}; {FORK_ADVICE}") from None
            raise
        if self.forked_from_gpu and device.name == "auto" and opened.info.kind == "cpu":
            warn(FORK_ADVICE)
        self.used_gpu |= opened.info.kind not in ("cpu", "software", "plugin")
        return opened

    def forget(self, lost: OpenDevice | None) -> None:
        with self.lock:
            for device in [key for key, value in self.devices.items() if value is lost]:
                del self.devices[device]

    @contextmanager
    def using(self, device: OpenDevice) -> Iterator[None]:
        """If the device turns out to be lost, whoever asks next gets a new one."""
        try:
            yield
        except DeviceLostError:
            self.forget(device)
            raise


registry = Registry()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=registry.start_child)
