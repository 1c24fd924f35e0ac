"""What explains a gap, and what could close it. Times are microseconds a step."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from kernelpair.model.pairs import Times
from kernelpair.model.problems import Side


@dataclass(frozen=True)
class FusionDifference:
    kind: Literal["fused", "maybe_fused", "launch_count"]
    what: str  # `RMSNorm`, `merged QKV projection`
    fused_side: Side
    fused_kernels: tuple[str, ...]  # short names
    unfused_kernels: tuple[str, ...]
    message: str
    where: str  # `in all 24 layers`
    times: Times
    pairs: tuple[int, ...]


@dataclass(frozen=True)
class SameKernel:
    name: str  # short
    op: str
    calls_a: float
    calls_b: float
    call_a_us: float
    call_b_us: float
    shapes_agree: bool | None  # None: not recorded
    where: str
    times: Times
    pairs: tuple[int, ...]
    changes: str = ""  # in its launch: `grid 64x1x1 in A, 32x1x1 in B`

    @property
    def call_ratio(self) -> float:
        return Times(self.call_a_us, self.call_b_us).ratio


@dataclass(frozen=True)
class Opportunity:
    trace: Side
    pattern: str
    signature: str
    operations: tuple[str, ...]
    inputs: tuple[str, ...]
    output: str
    dtype: str
    dataflow: Literal["exact", "inferred"]
    instances: int  # in all counted steps
    where: str
    time_us: float  # measured
    speedup: float  # an estimate, like saving_us
    saving_us: float
    basis: str  # what the estimate rests on
    measured_fused_us: float | None  # the same work on the other side, where that is fused
    remedy: str
    pairs: tuple[int, ...]


@dataclass(frozen=True)
class Throughput:
    """What one side of a pair achieved, from its recorded shapes."""

    value: float
    unit: Literal["TFLOP/s", "GB/s"]
    note: str = ""  # what may make it wrong
    percent: float | None = None  # of the roofline; None where the GPU or the work is not known
    bound: str | None = None  # `arithmetic` or `memory`, with `percent`
