"""The result: one trace, or two, compared phase by phase."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from kernelpair.model.findings import FusionDifference, Opportunity, SameKernel
from kernelpair.model.pairs import Layer, Pair, Stack, Times
from kernelpair.model.problems import Side, TraceWarning
from kernelpair.model.profile import Profile
from kernelpair.support.arrays import Indices, Mask

Outcome = Literal["a_faster", "b_faster", "no_difference", "withheld", "single"]


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    text: str  # `A is 1.07x faster: 29.7 ms against 31.8 ms a step`
    caveat: str = ""  # what must be read with it, such as that the run is host-bound
    like_for_like: bool = True  # False where the models or the workloads differ


@dataclass(frozen=True)
class StepTimes:
    """The mean counted step, taken apart: step = busy + idle."""

    kernel: Times  # raw durations of the kernels, added up
    busy: Times  # what layers and pairs add up to
    copies: Times  # memcpys and memsets; part of busy
    idle: Times
    exposed_communication: Times  # part of busy
    step: Times


@dataclass(frozen=True)
class Total:
    """Pairs added up over all layers: by operation, or by their place in the layer."""

    name: str
    calls_a: float
    calls_b: float
    times: Times
    pairs: tuple[int, ...]  # the one with the largest gap first


@dataclass(frozen=True, eq=False)
class PhaseComparison:
    """A phase of A against a phase of B. Of one trace alone, every B time is 0."""

    name: str  # `decode`; `prefill vs decode` where the traces share none
    steps_a: tuple[int, ...]  # counted
    steps_b: tuple[int, ...]
    verdict: Verdict
    times: StepTimes
    layers: tuple[Layer, ...]  # in running order
    stacks: tuple[Stack, ...]
    operations: tuple[Total, ...]  # largest gap first, like causes
    causes: tuple[Total, ...]
    fusion: tuple[FusionDifference, ...] = ()
    same_kernels: tuple[SameKernel, ...] = ()
    opportunities: tuple[Opportunity, ...] = ()

    @cached_property
    def _places(self) -> dict[int, tuple[Layer, Pair]]:
        return {pair.id: (layer, pair) for layer in self.layers for pair in layer.pairs}

    @cached_property
    def _notes(self) -> dict[int, str]:
        return {pair: found.message for found in reversed(self.fusion) for pair in found.pairs}

    def find(self, pair_id: int) -> tuple[Layer, Pair] | None:
        """The pair with this id and its layer, or None if it is of another phase."""
        return self._places.get(pair_id)

    def note(self, pair: Pair) -> str:
        """The fusion difference that this pair shows, if any."""
        return next((self._notes[m] for m in pair.members if m in self._notes), "")


@dataclass(frozen=True, eq=False)
class ComparedTrace:
    """One trace, and what the comparison made of each of its steps and GPU events."""

    profile: Profile
    set_aside: tuple[str, ...]  # for each step: why it is not counted, or empty
    counted: Mask  # for each GPU event
    pair: Indices  # for each GPU event; every counted one has a pair, the rest -1


@dataclass(frozen=True, eq=False)
class Comparison:
    a: ComparedTrace
    b: ComparedTrace | None
    phases: tuple[PhaseComparison, ...]  # never empty; the one with the most time first
    warnings: tuple[TraceWarning, ...]  # the most severe first

    @property
    def traces(self) -> dict[Side, ComparedTrace]:
        return {"a": self.a} if self.b is None else {"a": self.a, "b": self.b}
