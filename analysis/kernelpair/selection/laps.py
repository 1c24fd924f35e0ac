"""What a mean is taken over: laps, each a step or a training iteration, with their weights."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.profile import PARTIAL, Profile, Sequence, Step
from kernelpair.model.trace import OPAQUE_GRAPH
from kernelpair.support.arrays import Indices, Mask, weighted

_LEAST_WAITS = 2
_MUCH_HIDDEN = 0.05


@dataclass(frozen=True)
class Lap:
    steps: tuple[Step, ...]
    weight: float = 1  # relative to the other laps of its sample
    stalls: bool = False  # it is one of the slow laps that come at a fixed period
    turn: int = 0  # its place in a cycle of unlike laps

    @property
    def first(self) -> Step:
        return self.steps[0]

    @property
    def busy_us(self) -> float:
        return sum(step.busy_us for step in self.steps)

    @property
    def wall_us(self) -> float:
        return sum(step.wall_us for step in self.steps)

    @property
    def passes(self) -> list[Step]:
        """The step itself, or the forward pass of each micro-batch."""
        return [step for step in self.steps if step.phase == self.first.phase]

    @cached_property
    def tokens(self) -> int | None:
        tokens = [step.tokens for step in self.passes]
        return None if None in tokens else sum(filter(None, tokens))

    @property
    def workload(self) -> tuple[int | None, int | None]:
        return self.first.batch, self.tokens


@dataclass(frozen=True, eq=False)
class Sample:
    """The counted laps of one trace. A series of times has a column for each."""

    profile: Profile
    laps: list[Lap]

    @cached_property
    def steps(self) -> list[Step]:
        return [step for lap in self.laps for step in lap.steps]

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        weights = np.array([lap.weight * lap.first.stands_for for lap in self.laps], float)
        return np.asarray(weights / weights.sum())

    @cached_property
    def column_of_step(self) -> Indices:
        """-1 for a step that is not counted, and at the index -1, which stands for no step."""
        columns = np.full(len(self.profile.steps) + 1, -1, np.int32)
        sizes = [len(lap.steps) for lap in self.laps]
        columns[[step.index for step in self.steps]] = np.repeat(np.arange(len(sizes)), sizes)
        return columns

    @cached_property
    def known_waits(self) -> Mask:
        """The laps whose wait before them stands for the workload's."""
        known = np.array([lap.first.wait_is_known for lap in self.laps])
        if len(known) == 1:
            return np.zeros(1, bool)
        for column, lap in enumerate(self.laps if known.sum() <= _LEAST_WAITS else ()):
            # A long pause after other work, seen once or twice, may be the end of a benchmark.
            previous = self.profile.steps[lap.first.index - 1]
            is_pause = lap.first.wait_us > lap.wall_us / 2
            known[column] &= previous.phase == lap.steps[-1].phase or not is_pause
        return known

    @property
    def is_partial(self) -> bool:
        return self.steps[0].flaw == PARTIAL

    @cached_property
    def is_opaque(self) -> bool:
        """Whether so much runs in graph replays with hidden kernels that pairs mean nothing."""
        profile = self.profile
        hidden = np.array([x.kernel.name.startswith(OPAQUE_GRAPH) for x in profile.sites])
        if not hidden.any():
            return False
        time = profile.time * (self.column_of_step[profile.step] >= 0)
        return bool(time[hidden[profile.site]].sum() > _MUCH_HIDDEN * time.sum())

    def mean(self, values: list[int | None]) -> float | None:
        """Of one value for each lap; None unless all are known."""
        return None if None in values else float(weighted(np.array(values), self.weights))


@dataclass(frozen=True, eq=False)
class Selection(Sample):
    """The counted steps of one phase."""

    size: str = ""  # `long steps`, where a phase is compared in several classes
    is_mixed: bool = False  # it holds steps of several sizes that the other trace cannot match

    @property
    def phase(self) -> str:
        return self.steps[0].phase

    @cached_property
    def sequences(self) -> list[tuple[Sequence, Indices]]:
        """Each sequence with its counted rows, the most frequent first."""
        found = [
            (sequence, np.flatnonzero(self.column_of_step[sequence.steps] >= 0).astype(np.int32))
            for sequence in self.profile.sequences
        ]
        return sorted((x for x in found if len(x[1])), key=lambda x: -len(x[1]))

    def keys(self) -> Iterator[tuple[int, int | None]]:
        for sequence, _ in self.sequences:
            yield from ((block.stack, block.layer) for block in sequence.blocks)
