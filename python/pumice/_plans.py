"""What a model has made of its last inputs."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

# In the order of pum_precision and pum_step_kind.
Precision: TypeAlias = Literal["auto", "fp32", "fp16"]
StepKind: TypeAlias = Literal["dispatch", "copy", "cpu", "plugin"]


@dataclass(frozen=True)
class Step:
    kind: StepKind
    kernel: str
    """The kernel and its tile, the direction of a copy, or the CPU's op."""
    nodes: str
    """The nodes of the file that it computes."""
    flops: int
    bytes: int
    start_ms: float
    """From the start of the last run. This and `time_ms` are zero without `profile=True`."""
    time_ms: float


@dataclass(frozen=True)
class Plan:
    precision: Precision
    """Never "auto"."""
    steps: tuple[Step, ...] = field(repr=False)
    dispatches: int
    barriers: int
    cpu_ops: int
    pipelines: int
    pipelines_compiled: int
    """Those that no cache had."""
    weights_packed: int
    """Constants that neither the device nor a compiled file had."""
    device_bytes: int


def plan_of(precision: int, steps: list[tuple[Any, ...]], counts: tuple[int, ...]) -> Plan:
    described = tuple(Step(get_args(StepKind)[kind], *rest) for kind, *rest in steps)
    return Plan(get_args(Precision)[precision], described, *counts)
