"""A language model in a .pte file, run through as much of Pumice's C interface as that takes."""

import ctypes as c
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

LIBRARY = Path(__file__).resolve().parents[2] / "build/libpumice.so"
PRECISIONS = ["auto", "fp32", "fp16"]
INT64, INPUTS = 9, 0
C_TYPES: dict[int, Any] = {0: c.c_float, INT64: c.c_int64}


class PumiceError(Exception):
    pass


def struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


# Options carry their size, and results are handed out by pointer, so later fields can be left out.
size, text, address = c.c_size_t, c.c_char_p, c.c_void_p
Error = struct(status=c.c_int, message=c.c_char * 2044)
Tensor = struct(dtype=c.c_int, rank=c.c_int, shape=c.c_int64 * 8, data=address)
DeviceOptions = struct(size=size, device=text, cache=text, mask=text)
SessionOptions = struct(
    size=size,
    precision=c.c_int,
    no_fallback=c.c_bool,
    profile=c.c_bool,
    outputs=address,
    output_count=size,
    method=text,
    exact_sizes=c.c_bool,
)
DeviceInfo = struct(id=text, name=text, driver=text)
ValueInfo = struct(name=text)
PlanInfo = struct(
    precision=c.c_int,
    **dict.fromkeys(["steps", "dispatches", "barriers", "cpu_ops", "pipelines", "compiled"], size),
    device_bytes=c.c_uint64,
)


def options(kind: Any, **fields: Any) -> Any:
    return c.byref(kind(c.sizeof(kind), **fields))


class Runner:
    """Its keys and values stay on the device. `position` counts the tokens that they stand for."""

    def __init__(
        self,
        path: Path,
        device: str = "auto",
        precision: str = "auto",
        library: Path = LIBRARY,
        mask: str = "",
        **session_options: bool,
    ) -> None:
        self.pum = c.CDLL(str(library))
        self.pum.pum_device_get_info.restype = c.POINTER(DeviceInfo)
        self.pum.pum_model_get_value.restype = c.POINTER(ValueInfo)
        self.pum.pum_session_get_plan.restype = c.POINTER(PlanInfo)
        self.error = Error()
        self.device, self.model, self.session = address(), address(), address()

        chosen = options(DeviceOptions, device=device.encode(), mask=mask.encode() or None)
        self.call("device_open", chosen, out=self.device)
        self.call("model_load", bytes(path), None, out=self.model)
        chosen = options(SessionOptions, precision=PRECISIONS.index(precision), **session_options)
        self.call("session_create", self.device, self.model, chosen, out=self.session)

        (self.context,) = self.constant("get_max_context_len")
        self.position = 0
        self.tokens, self.start = np.zeros((1, 0), np.int64), np.zeros(1, np.int64)
        self.bind(1, self.start)

    def close(self) -> None:
        self.pum.pum_session_release(self.session)
        self.pum.pum_model_release(self.model)
        self.pum.pum_device_release(self.device)

    def call(self, name: str, *arguments: Any, out: Any = None) -> Any:
        results = [] if out is None else [c.byref(out)]
        if getattr(self.pum, f"pum_{name}")(*arguments, c.byref(self.error), *results):
            raise PumiceError(self.error.message.decode(errors="replace"))
        return out

    def bind(self, index: int, array: NDArray[np.int64]) -> None:
        name = self.pum.pum_model_get_value(self.model, INPUTS, size(index)).contents.name
        tensor = Tensor(INT64, array.ndim, array.shape, array.ctypes.data)
        self.call("session_set_input", self.session, name, c.byref(tensor))

    def output(self, session: c.c_void_p, index: int) -> NDArray[Any]:
        tensor = self.call("session_get_output", session, size(index), out=Tensor())
        count = int(np.prod(tensor.shape[: tensor.rank]))
        return np.ctypeslib.as_array((C_TYPES[tensor.dtype] * count).from_address(tensor.data))

    def constant(self, method: str) -> list[int]:
        """The exporter stores facts about a model as methods without inputs."""
        chosen = options(SessionOptions, method=method.encode())
        session = self.call("session_create", self.device, self.model, chosen, out=address())
        try:
            self.call("session_run", session)
            count = self.pum.pum_session_count_outputs(session)
            return [int(value) for index in range(count) for value in self.output(session, index)]
        finally:
            self.pum.pum_session_release(session)

    def feed(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Gives the logits of the token after these. They last until the next call."""
        if len(tokens) != self.tokens.size:
            self.tokens = np.zeros((1, len(tokens)), np.int64)
            self.bind(0, self.tokens)
        self.tokens[0], self.start[0] = tokens, self.position
        self.call("session_run", self.session)
        self.position += len(tokens)
        return self.output(self.session, 0)

    def reset(self) -> None:
        self.call("session_reset", self.session)
        self.position = 0

    @property
    def device_info(self) -> Any:
        return self.pum.pum_device_get_info(self.device).contents

    @property
    def plan(self) -> Any:
        return self.pum.pum_session_get_plan(self.session).contents
