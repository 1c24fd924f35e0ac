"""Everything that could be fixed in one trace, each with its own estimate. They may overlap."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from kernelpair.findings.headroom.targets import BETTER, Rival, remedy_for, target
from kernelpair.model.comparison import Judged, PhaseComparison
from kernelpair.model.headroom import Fix
from kernelpair.model.idle import WAITS_FOR_HOST
from kernelpair.model.ledger import LedgerRow
from kernelpair.model.pairs import Pair
from kernelpair.model.problems import SIDES, Side
from kernelpair.model.warnings.comparison import HOST_BOUND
from kernelpair.support.text import duration, listed

_OVERLAP = "Overlap it with computation, send less, or even out the ranks' work."


@dataclass(frozen=True)
class Candidate:
    fix: Fix
    origin: str  # candidates of one origin never hold the same time
    gains: dict[int, float]  # its saving, by pair; empty for idle time


class Candidates:
    def __init__(
        self,
        judged: Judged,
        parts: Sequence[tuple[PhaseComparison, float]],  # each with its steps in a lap of `judged`
        side: Side,
        rival: Rival | None,
        *,
        has_stacks: bool,
    ) -> None:
        self._judged, self._parts, self._side, self._rival = judged, parts, side, rival
        self._other: Side = "b" if side == "a" else "a"
        self._has_stacks, self._fix = has_stacks, partial(Fix, side)
        self._pairs = {
            pair.id: (pair, phase, steps)
            for phase, steps in parts
            for layer in phase.layers
            for pair in layer.pairs
        }

    def __iter__(self) -> Iterator[Candidate]:
        # A little idle time for no known reason may be the GPU's own gaps between kernels.
        is_idle = HOST_BOUND in self._judged.verdict.codes
        for row in (row for row in self._judged.ledger if row.times.of(self._side) > 0):
            if row.reason in WAITS_FOR_HOST or (row.reason == "unknown" and is_idle):
                yield self._idle(row)
            elif row.kind == "communication":
                yield self._communication(row)
            elif row.kind == "compute" and self._rival:
                yield from self._without_shapes(row, self._rival)
        for phase, steps in self._parts:
            measured = list(self._fused_in(self._rival, phase, steps)) if self._rival else []
            yield from measured
            yield from self._opportunities(phase, steps, {x for c in measured for x in c.gains})
            yield from self._shapes(phase, steps)

    def _idle(self, row: LedgerRow) -> Candidate:
        time = row.times.of(self._side)
        evidence = f"The GPU waits {duration(time)} ({row.places[SIDES.index(self._side)]})."
        evidence += " Recording Python stacks slows the host." * self._has_stacks
        return Candidate(self._fix("idle", row.name, evidence, row.advice, time, time), "idle", {})

    def _communication(self, row: LedgerRow) -> Candidate:
        time, theirs = row.times.of(self._side), row.times.of(self._other)
        evidence = f"No computation hides {duration(time)} of it, {row.where}. "
        if self._rival and 0 < theirs < BETTER * time:
            saving = time - theirs
            evidence += f"{self._rival.name} takes {duration(theirs)}."
        else:
            computing = (x for x in self._judged.ledger if x.kind == "compute")
            saving = min(time, sum(x.times.of(self._side) for x in computing))
            evidence += "The estimate hides as much as there is computation to hide it."
        fix = self._fix("communication", row.name, evidence, row.advice or _OVERLAP, time, saving)
        return self._spread(fix, "ledger", self._times(row.pairs))

    def _without_shapes(self, row: LedgerRow, rival: Rival) -> Iterator[Candidate]:
        time, theirs = row.times.of(self._side), row.times.of(self._other)
        places = [self._pairs[x] for x in row.pairs if x in self._pairs]
        if not places or row.times.within_noise or not 0 < theirs * rival.factor < BETTER * time:
            return
        if any((self._side, pair.id) in phase.headroom.work for pair, phase, _ in places):
            return
        ours, other = (_longest([y[0] for y in places], x) for x in (self._side, self._other))
        evidence = f"It runs {ours}, {row.where}. {rival.takes(theirs)}"
        remedy = f"Find out why {rival.name} is quicker{f' with {other}' * (ours != other)}."
        fix = self._fix("kernel", row.name, evidence, remedy, time, time - theirs * rival.factor)
        yield self._spread(fix, "ledger", self._times(row.pairs))

    def _fused_in(self, rival: Rival, phase: PhaseComparison, steps: float) -> Iterator[Candidate]:
        for found in phase.fusion:
            time, theirs = (found.times.of(x) * steps for x in (self._side, self._other))
            saving = time - theirs * rival.factor
            if found.kind == "fused" and found.fused_side != self._side and saving > 0:
                what = self._named(phase, found.what)
                evidence = f"It runs unfused {found.where}. Fused, {rival.takes(theirs)}"
                remedy = f"Fuse it, as {rival.name} does with {listed(found.fused_kernels)}."
                fix = self._fix("fusion", what, evidence, remedy, time, saving)
                yield self._spread(fix, "fused", self._times(found.pairs))

    def _opportunities(
        self, phase: PhaseComparison, steps: float, measured: set[int]
    ) -> Iterator[Candidate]:
        """A measurement of the fused form is better than an estimate of it."""
        for found in phase.opportunities:
            if found.trace == self._side and 2 * len(measured & {*found.pairs}) < len(found.pairs):
                chain = ", ".join(dict.fromkeys(found.operations))
                what = self._named(phase, f"{found.pattern} ({chain})")
                evidence = f"Each call runs as {len(found.operations)} kernels, {found.where}."
                evidence += f" The estimate: {found.basis}."
                time, saving = found.time_us * steps, found.saving_us * steps
                fix = self._fix("fusion", what, evidence, found.remedy, time, saving)
                yield self._spread(fix, "unfused", self._times(found.pairs))

    def _shapes(self, phase: PhaseComparison, steps: float) -> Iterator[Candidate]:
        others = {x.of(self._side): x.of(self._other) for x in phase.headroom.shape_pairs}
        for shape in (x for x in phase.headroom.shapes if x.trace == self._side):
            if found := target(shape, others.get(shape), self._rival):
                (call_us, evidence), work = found, shape.work
                times = {pair: time * steps for pair, time in shape.busy_us.items()}
                time = sum(times.values())
                what = self._named(phase, shape.name)
                evidence += f" The shape is borrowed from {shape.call.lender}." * shape.is_borrowed
                saving = time * (1 - call_us / shape.call_us)
                fix = self._fix("kernel", what, evidence, remedy_for(work), time, saving)
                yield self._spread(replace(fix, source=shape.call.source), "shape", times)

    def _named(self, phase: PhaseComparison, what: str) -> str:
        return what if phase is self._judged else f"{phase.name} {what}"

    def _times(self, pairs: Sequence[int]) -> dict[int, float]:
        places = (self._pairs[x] for x in pairs if x in self._pairs)
        return {pair.id: pair.times.of(self._side) * steps for pair, _, steps in places}

    def _spread(self, fix: Fix, origin: str, times: dict[int, float]) -> Candidate:
        """Shares the saving among the pairs, by their time."""
        pairs = sorted(filter(times.__getitem__, times), key=lambda x: -times[x])
        if pairs and not fix.source:
            source = self._pairs[pairs[0]][1].headroom.source(pairs, [self._side])
            fix = replace(fix, source=source)
        each = fix.saving_us / (sum(times.values()) or 1)
        gains = {pair: each * times[pair] for pair in pairs}
        return Candidate(replace(fix, pairs=tuple(pairs)), origin, gains)


def _longest(pairs: Sequence[Pair], side: Side) -> str:
    uses = sorted((x for pair in pairs for x in getattr(pair, side)), key=lambda x: -x.time_us)
    return str(uses[0].site.kernel.short_name) if uses else "nothing"
