"""How much work operators did, how near the GPU's limit they came, and what to fix first."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from kernelpair.model.findings import Throughput
from kernelpair.model.kernel import HEAVY
from kernelpair.model.operator_work import OperatorCall, OperatorWork
from kernelpair.model.pairs import Pair, Times, first_known
from kernelpair.model.problems import SIDES, Side

Bound = Literal["arithmetic", "memory"]
FixKind = Literal["idle", "communication", "fusion", "kernel"]


def is_as_much(work: float, other: float) -> bool:
    """One shape is not always as much work: paged attention may have more keys to read."""
    return math.isclose(work, other, rel_tol=0.02)


@dataclass(frozen=True)
class Roofline:
    """The least time that some work could take on one GPU, in microseconds."""

    type: str  # whose peak holds for its arithmetic, if it has any: `bf16`, `tf32`
    arithmetic_us: float
    memory_us: float
    reachable_us: float  # at the best rates known, which are below the datasheet's
    is_measured: bool  # those rates were measured on this kind of GPU, and not assumed

    @property
    def time_us(self) -> float:
        return max(self.arithmetic_us, self.memory_us)

    @property
    def bound(self) -> Bound:
        return "arithmetic" if self.arithmetic_us > self.memory_us else "memory"

    def excess(self, time_us: float) -> str:
        """Why a time can be below the roofline's, if it is."""
        if time_us >= self.time_us:
            return ""
        if time_us >= self.arithmetic_us:
            return "over 100%: its data was in cache, or less of it moved than was counted"
        return "over 100%: it does less arithmetic than was counted, or in a faster type"


@dataclass(frozen=True, eq=False, kw_only=True)
class Shape:
    """The calls of one operation with one shape, in one phase of one trace."""

    id: int  # unique in the comparison
    trace: Side
    gpu: str
    work: OperatorWork  # of one call
    call: OperatorCall  # of most of its time
    kernels: tuple[str, ...]  # short names, the main one first, then by their time
    full_name: str  # of that first kernel
    calls: float  # a step
    call_us: float  # raw durations of all the kernels of a call
    roofline: Roofline | None  # None where the GPU or the work is not known
    busy_us: Mapping[int, float]  # a step, in each pair

    @property
    def name(self) -> str:
        """The shape of light work begins with its operator's name already."""
        work = self.work
        return f"{work.op} {work.shape}" if work.op in HEAVY else work.shape

    @property
    def is_borrowed(self) -> bool:
        return bool(self.call.lender)

    @property
    def time_us(self) -> float:
        return self.calls * self.call_us

    @property
    def pairs(self) -> tuple[int, ...]:
        return tuple(self.busy_us)

    @property
    def tflops(self) -> float | None:
        return self.work.flops / self.call_us / 1e6 or None

    @property
    def gbps(self) -> float | None:
        return self.work.bytes / self.call_us / 1e3 or None

    @property
    def roofline_percent(self) -> float | None:
        return 100 * self.roofline.time_us / self.call_us if self.roofline else None

    @property
    def note(self) -> str:
        excess = self.roofline.excess(self.call_us) if self.roofline else ""
        return "; ".join(filter(None, (self.call.borrowing, self.work.note, excess)))


@dataclass(frozen=True)
class ShapePair:
    """One shape in A and in B. One of them may lack it."""

    a: Shape | None
    b: Shape | None

    def of(self, side: Side) -> Shape | None:
        return self.a if side == "a" else self.b

    @property
    def slower(self) -> Shape:
        return max(filter(None, (self.a, self.b)), key=lambda shape: shape.call_us)

    @property
    def times(self) -> Times:
        return Times(self.a.time_us if self.a else 0, self.b.time_us if self.b else 0)

    @property
    def call_ratio(self) -> float | None:
        return self.a.call_us / self.b.call_us if self.a and self.b else None

    @property
    def hardware_ratio(self) -> float | None:
        a, b = self.a, self.b
        if a and b and a.roofline and b.roofline and is_as_much(a.work.flops, b.work.flops):
            return a.roofline.time_us / b.roofline.time_us
        return None

    @property
    def kernel_ratio(self) -> float | None:
        ratio, hardware = self.call_ratio, self.hardware_ratio
        return ratio / hardware if ratio and hardware else None

    @property
    def pairs(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(x for side in (self.a, self.b) if side for x in side.pairs))


@dataclass(frozen=True)
class PairWork:
    """One side of a pair. Beside a GEMM, attention or convolution, light kernels add only time."""

    time_us: float  # raw, a step
    parts: tuple[tuple[Shape, float], ...]  # each with its calls a step

    @property
    def amount(self) -> float:
        """Operations, or else bytes."""
        return sum((x.work.flops or x.work.bytes) * calls for x, calls in self.parts)

    @property
    def roofline_us(self) -> float | None:
        times = [x.roofline.time_us * calls if x.roofline else 0 for x, calls in self.parts]
        return sum(times) if all(times) else None

    @cached_property
    def throughput(self) -> Throughput:
        main = max(self.parts, key=lambda part: part[0].call_us * part[1])[0]
        note = "; ".join(dict.fromkeys(x.note for x, _ in self.parts if x.note))
        rate = self.amount / self.time_us
        found = Throughput(rate / 1e3, "GB/s", note)
        if main.work.flops:
            found = Throughput(rate / 1e6, "TFLOP/s", note)
        if not (main.roofline and (least := self.roofline_us)):
            return found
        return replace(found, percent=100 * least / self.time_us, bound=main.roofline.bound)


@dataclass(frozen=True)
class Headroom:
    """Of one phase. The mappings are by a pair's id, and leave out what is not known."""

    shapes: tuple[Shape, ...] = ()  # the most time first
    shape_pairs: tuple[ShapePair, ...] = ()  # the largest gap first
    work: Mapping[tuple[Side, int], PairWork] = field(default_factory=dict)
    calls: Mapping[tuple[Side, int], OperatorCall] = field(default_factory=dict)  # its longest
    changes: Mapping[int, str] = field(default_factory=dict)  # in how one kernel is launched

    def work_of(self, pair: Pair, side: Side) -> PairWork | None:
        first = self.work.get((side, pair.members[0]))
        if not first or not pair.members[1:]:
            return first
        found = [own for member in pair.members if (own := self.work.get((side, member)))]
        if len(found) < len(pair.members):
            return None
        return PairWork(sum(x.time_us for x in found), tuple(p for x in found for p in x.parts))

    def throughput(self, pair: Pair, side: Side) -> Throughput | None:
        work = self.work_of(pair, side)
        return work.throughput if work else None

    def split(self, pair: Pair) -> tuple[float, float] | None:
        """The hardware's and the kernels' factors of A / B, where both do the same work."""
        a, b = self.work_of(pair, "a"), self.work_of(pair, "b")
        if not (a and b and (ours := a.roofline_us) and (theirs := b.roofline_us)):
            return None
        same = is_as_much(a.amount, b.amount)
        return (ours / theirs, a.time_us / b.time_us * theirs / ours) if same else None

    def change(self, pair: Pair) -> str:
        return first_known(self.changes, pair)

    def source(self, pairs: Iterable[int], sides: Sequence[Side] = SIDES) -> str:
        """The model's code behind the first of these pairs for which it is known."""
        if not self.calls:
            return ""
        calls = (self.calls.get((side, pair)) for pair in pairs for side in sides)
        return next(
            (x.source + " (borrowed)" * bool(x.lender) for x in calls if x and x.source), ""
        )


@dataclass(frozen=True)
class Fix:
    """Times are microseconds a step, or an iteration. All but `time_us` are estimates."""

    trace: Side
    kind: FixKind
    what: str
    evidence: str
    remedy: str
    time_us: float  # of what would be fixed
    saving_us: float  # of wall time
    capped_us: float = 0  # GPU time that it would save too, while the step waits for the host
    step_us: float = 0  # wall time with this fix alone
    cumulative_step_us: float = 0  # with those before it too
    source: str = ""
    pairs: tuple[int, ...] = ()
