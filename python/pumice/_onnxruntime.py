"""ONNX Runtime's names for the common calls, so that `import pumice as ort` is all the change."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, TypeAlias

from pumice import _native
from pumice._arrays import Array, Input
from pumice._devices import Device, DeviceLike, device_info
from pumice._errors import ArgumentError
from pumice._model import load
from pumice._plans import Precision
from pumice._signatures import ValueInfo
from pumice._text import Source

Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]

ON_CPU, ON_GPU = "CPUExecutionProvider", "PumiceExecutionProvider"
TYPE_NAMES = {"float32": "float", "float64": "double"}


class GraphOptimizationLevel(Enum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(Enum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class Settings:
    """Takes any attribute, since most of ONNX Runtime's tune what Pumice does not have."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)


class SessionOptions(Settings):
    """Only these three count. ONNX Runtime's own class will do as well."""

    intra_op_num_threads = 0
    enable_profiling = False
    profile_file_prefix = "onnxruntime_profile_"

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Has no effect."""


class RunOptions(Settings):
    """Has no effect."""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]


def node_arg(value: ValueInfo) -> NodeArg:
    sizes = zip(value.shape or (), value.dim_names, strict=True)
    element = TYPE_NAMES.get(value.dtype.name, value.dtype.name)
    return NodeArg(value.name, f"tensor({element})", [name or size for size, name in sizes])


def real_gpus() -> list[str]:
    found = map(device_info, _native.list_devices()[0])
    return [each.id for each in found if each.kind in ("discrete", "integrated", "virtual")]


def get_available_providers() -> list[str]:
    return [ON_GPU, ON_CPU] if real_gpus() else [ON_CPU]


def get_device() -> str:
    return "GPU" if real_gpus() else "CPU"


def choose_device(providers: Sequence[Provider], options: Sequence[Mapping[str, Any]]) -> str:
    """The first provider decides. Any but the CPU's stands for a GPU."""
    if not providers:
        return "auto"
    first = providers[0]
    name, own = (first, options[0] if options else {}) if isinstance(first, str) else first
    if name == ON_CPU:
        return "cpu"
    index = int(own.get("device_id", 0))
    return f"vulkan:{index}" if index else "auto"


class InferenceSession:
    """Takes every format that load() takes. `device` overrides the providers."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: Any = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        device: DeviceLike | None = None,
        precision: Precision = "auto",
        **_: object,
    ) -> None:
        self._options = SessionOptions() if sess_options is None else sess_options
        chosen = [providers] if isinstance(providers, str) else providers or []
        name = choose_device(chosen, provider_options or []) if device is None else device
        threads = max(self._options.intra_op_num_threads, 0)
        self.model = load(
            path_or_bytes,
            Device(name, threads=threads) if isinstance(name, str) else name,
            precision,
            profile=self._options.enable_profiling,
        )
        """The Model underneath."""
        self._indices = {output.name: index for index, output in enumerate(self.model.outputs)}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Input],
        run_options: object = None,
    ) -> list[Array]:
        engine, signature = self.model._open()
        wanted = tuple(map(self._index, output_names)) if output_names else signature.given
        with engine.lock:
            return engine.call(_native.run, signature, dict(input_feed), wanted)

    def _index(self, name: str) -> int:
        if name not in self._indices:
            outputs = ", ".join(f'"{each}"' for each in self._indices)
            raise ArgumentError(f'the model has no output "{name}"; its outputs are {outputs}')
        return self._indices[name]

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(value) for value in self.model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(value) for value in self.model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self.model.metadata)

    def get_providers(self) -> list[str]:
        return [ON_CPU] if self.model.device.kind == "cpu" else [ON_GPU, ON_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: {} for name in self.get_providers()}

    def get_session_options(self) -> Any:
        return self._options

    def end_profiling(self) -> str:
        """Writes a trace of the last run and gives its path, or "" without `enable_profiling`."""
        if not self._options.enable_profiling:
            return ""
        path = f"{self._options.profile_file_prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}.json"
        Path(path).write_text(self.model.trace(), encoding="utf-8")
        return path
