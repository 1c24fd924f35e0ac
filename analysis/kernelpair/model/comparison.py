"""The result: one trace, or two, compared phase by phase."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.changes import Change
from kernelpair.model.findings import FusionDifference, Opportunity, SameKernel
from kernelpair.model.headroom import Fix, Headroom
from kernelpair.model.kernel import Kernel
from kernelpair.model.ledger import LedgerRow
from kernelpair.model.pairs import Layer, Pair, Stack, Times, first_known
from kernelpair.model.problems import Side, TraceWarning
from kernelpair.model.profile import Profile
from kernelpair.model.warnings.code import Code
from kernelpair.support.arrays import Indices, Mask

Outcome = Literal["a_faster", "b_faster", "no_difference", "withheld", "single"]
ITERATION = "iteration"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome  # by wall time
    text: str  # `A is 1.07x faster: 29.7 ms against 31.8 ms a step`
    caveat: str  # what must be read with it, GPU time first
    like_for_like: bool  # False where the models or the workloads differ
    phase: str  # what was judged
    wall: Times
    codes: tuple[Code, ...] = field(repr=False)  # of the warnings that bear on it
    # What it takes to give it again, for other times:
    unit: str = field(repr=False)  # `a step`
    tokens: tuple[float | None, ...] = field(repr=False)  # for each trace: those of a mean lap
    flaw: str = field(repr=False)  # why it is withheld


@dataclass(frozen=True)
class StepTimes:
    """The mean counted step or iteration."""

    kernel: Times  # raw durations of the kernels, added up
    busy: Times  # what layers and pairs add up to
    copies: Times  # memcpys and memsets; part of busy
    idle: Times  # the part of `step` in which the GPU ran nothing
    exposed_communication: Times  # part of busy
    step: Times  # from its first kernel to its last
    wall: Times  # what the ledger adds up to


@dataclass(frozen=True)
class Total:
    """Pairs added up over all layers: by operation, or by their place in the layer."""

    name: str
    calls_a: float
    calls_b: float
    times: Times
    pairs: tuple[int, ...]  # the one with the largest gap first
    kernels_a: tuple[str, ...]  # short names, the most time first
    kernels_b: tuple[str, ...]


class KernelTotal(NamedTuple):
    """One kernel of one trace, added up over all pairs."""

    trace: Side
    kernel: Kernel
    calls: float
    time_us: float
    call_us: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Judged:
    """A phase or a training iteration, by the wall clock. Of one trace, every B time is 0."""

    name: str  # `decode`, `iteration`; `prefill vs decode` where the traces share no phase
    steps_a: tuple[int, ...]  # counted
    steps_b: tuple[int, ...]
    laps: tuple[int, ...]  # for each trace: how many steps or iterations its means are over
    verdict: Verdict
    times: StepTimes
    ledger: tuple[LedgerRow, ...]  # largest gap first
    fixes: tuple[Fix, ...] = ()  # of the slower trace; a part of an iteration has none


@dataclass(frozen=True, eq=False)
class PairedLayers:
    layers: tuple[Layer, ...]  # in running order
    stacks: tuple[Stack, ...]

    @cached_property
    def _pairs(self) -> dict[int, Pair]:
        return {pair.id: pair for layer in self.layers for pair in layer.pairs}

    @cached_property
    def _layer_of(self) -> dict[int, int]:
        return {pair.id: n for n, layer in enumerate(self.layers) for pair in layer.pairs}

    def find(self, pair_id: int) -> tuple[Layer, Pair] | None:
        """The pair with this id and its layer, or None if it is of another phase."""
        pair = self._pairs.get(pair_id)
        return (self.layers[self._layer_of[pair_id]], pair) if pair else None

    def layers_of(self, pair_ids: Iterable[int]) -> list[Layer]:
        """Each layer once, in the order of the pairs."""
        numbers = dict.fromkeys(map(self._layer_of.get, pair_ids))
        return [self.layers[number] for number in numbers if number is not None]

    @cached_property
    def depths(self) -> Counter[tuple[int | None, bool]]:
        """The number of layers, by their stack and by whether both sides have them."""
        return Counter((layer.stack, layer.is_shared) for layer in self.layers)


@dataclass(frozen=True, eq=False, kw_only=True)
class PhaseComparison(Judged, PairedLayers):
    """A phase of A against a phase of B."""

    operations: tuple[Total, ...]  # largest gap first, like causes
    causes: tuple[Total, ...]
    kernels: tuple[KernelTotal, ...]  # A's and then B's, the most time first
    in_iteration: bool  # it is judged as a part of `Comparison.iteration`
    changes: tuple[Change, ...] = ()
    fusion: tuple[FusionDifference, ...] = ()
    same_kernels: tuple[SameKernel, ...] = ()
    opportunities: tuple[Opportunity, ...] = ()
    headroom: Headroom = field(default_factory=Headroom)

    @cached_property
    def _notes(self) -> dict[int, str]:
        return {pair: found.message for found in reversed(self.fusion) for pair in found.pairs}

    def note(self, pair: Pair) -> str:
        """The fusion difference that this pair shows, if any."""
        return first_known(self._notes, pair)


@dataclass(frozen=True, eq=False)
class ComparedTrace:
    """One trace, and what the comparison made of each of its steps and GPU events."""

    profile: Profile
    set_aside: tuple[str, ...]  # for each step: why it is not counted, or empty
    counted: Mask  # for each GPU event
    pair: Indices  # for each GPU event; every counted one has a pair, the rest -1
    weight: NDArray[np.float64]  # for each step: its part in the mean of its phase


@dataclass(frozen=True)
class RepeatedRun:
    """One of several runs of a side, in one phase."""

    side: Side
    path: str
    phase: str
    wall_us: float
    busy_us: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    a: ComparedTrace
    b: ComparedTrace | None
    phases: tuple[PhaseComparison, ...]  # never empty; the one with the most time first
    warnings: tuple[TraceWarning, ...]  # the most severe first
    iteration: Judged | None = None  # where the traces are of training
    runs: tuple[RepeatedRun, ...] = ()  # where a side has several; `a` and `b` are the first

    @property
    def judged(self) -> tuple[Judged, ...]:
        """What the headline and the gates judge, the most important first."""
        phases = tuple(phase for phase in self.phases if not phase.in_iteration)
        return (self.iteration, *phases) if self.iteration else phases

    @property
    def verdict(self) -> Verdict:
        return self.judged[0].verdict

    def phase_of(self, pairs: Sequence[int]) -> PhaseComparison | None:
        """The phase that has the first of these pairs."""
        return next((phase for phase in self.phases if pairs and phase.find(pairs[0])), None)

    def __repr__(self) -> str:
        lines = (f"{x.name}: {x.verdict.text}. {x.verdict.caveat}".strip() for x in self.judged)
        return "<Comparison " + "\n            ".join(lines) + ">"

    @property
    def needs_events(self) -> str:
        """Why no single event can be shown; empty unless a trace is a snapshot."""
        names = [x.profile.name for x in self.traces.values() if x.profile.trace.is_snapshot]
        return f"This needs the trace's events, and {names[0]} is a snapshot." if names else ""

    @property
    def traces(self) -> dict[Side, ComparedTrace]:
        return {"a": self.a} if self.b is None else {"a": self.a, "b": self.b}
