"""One run of the pipeline: what was asked for, and what its events have said so far."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from kernelpair.model import events
from kernelpair.model.options import Options, TraceInput
from kernelpair.model.problems import SIDES, Side, TraceWarning
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable
from kernelpair.tables.core.table import Listing, Row, Table
from kernelpair.tables.ledger import LEDGER, ranked

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison, Judged, PhaseComparison
    from kernelpair.model.pairs import Layer
    from kernelpair.model.profile import Profile
    from kernelpair.model.trace import Device, RankTimes
    from kernelpair.pipeline.run import Runs

Stream = Callable[["Runs", "Runs | None", Options], AsyncGenerator[events.Event, None]]
Further = Sequence[tuple[TraceInput, ...]]  # each side's runs after its first

# What the views import when they first need it. Importing it then would stall the screen.
_HEAVY_MODULES = (
    "kernelpair_tui.screens.details",
    "kernelpair.inspection.steps",
    "kernelpair_tui.screens.timeline",
)


@dataclass
class Slot:
    """Side A or side B."""

    input: TraceInput
    device: Device | None = None
    progress: events.Progress | None = None
    profile: Profile | None = None
    repeats: tuple[TraceInput, ...] = ()  # further runs of this side

    @property
    def name(self) -> str:
        path = Path(self.input.path)
        name = printable(str(path) if path.name.isdigit() or not path.name else path.name)
        return f"{len(self.repeats) + 1} runs from {name}" if self.repeats else name

    @property
    def source(self) -> Runs:
        first = self.profile or self.input
        return [first, *self.repeats] if self.repeats else first

    def again(self) -> Slot:
        """For another run, which reads nothing that has been read."""
        return Slot(self.input, self.device, None, self.profile, self.repeats)


@dataclass
class Session:
    slots: dict[Side, Slot] = field(default_factory=dict)
    options: Options = field(default_factory=Options)
    phase_name: str | None = None  # the one to show, if there is such a phase
    layers: list[Layer] = field(default_factory=list)  # aligned so far
    aligned: events.LayerAligned | None = None
    runs_read: events.RunRead | None = None
    warnings: list[TraceWarning] = field(default_factory=list)
    comparison: Comparison | None = None
    error: InputError | None = None
    views: dict[str, set[str]] = field(default_factory=dict)  # with rows, for each phase
    _streamed: str | None = None  # the phase of `layers`

    @classmethod
    def of(cls, slots: list[Slot], options: Options, phase_name: str | None = None) -> Session:
        return cls(dict(zip(SIDES, slots, strict=False)), options, phase_name)

    @property
    def paired(self) -> bool:
        return len(self.slots) == 2

    @property
    def failed(self) -> bool:
        return self.error is not None

    @property
    def loading(self) -> bool:
        return bool(self.slots) and not self.comparison and not self.failed

    @property
    def phase(self) -> PhaseComparison | None:
        if not self.comparison:
            return None
        phases = self.comparison.phases
        parts = (phase for phase in phases if phase.in_iteration)
        first = max(parts, key=lambda phase: abs(phase.times.wall.gap_us), default=phases[0])
        return next((phase for phase in phases if phase.name == self.phase_name), first)

    @property
    def judged(self) -> Judged | None:
        """What the headline is of: the phase, or the training iteration that it is in."""
        phase = self.phase
        return (
            self.comparison.iteration if self.comparison and phase and phase.in_iteration else phase
        )

    @property
    def withheld(self) -> bool:
        return self.judged is not None and self.judged.verdict.outcome == "withheld"

    @property
    def causes(self) -> list[Row]:
        of = self.listing(LEDGER, of_iteration=self.judged is not self.phase)
        return ranked(of) if of else []

    def phase_of(self, pairs: Sequence[int]) -> PhaseComparison | None:
        return self.comparison.phase_of(pairs) if self.comparison else None

    def listing(self, table: Table, *, of_iteration: bool = False) -> Listing | None:
        if not self.comparison or not self.phase:
            return None
        return Listing(table, self.comparison, self.phase, of_iteration=of_iteration)

    def rows(self, table: Table) -> list[Row]:
        return list(of.rows()) if (of := self.listing(table)) else []

    @property
    def chosen_steps(self) -> str:
        """The range of steps as it is typed, or empty."""
        steps, profiles = self.options.steps, [slot.profile for slot in self.slots.values()]
        if not steps:
            return ""
        recorded = max((len(profile.steps) for profile in profiles if profile), default=steps.stop)
        last = "" if steps.stop > recorded else steps[-1]
        return str(steps.start) if len(steps) == 1 else f"{steps.start}-{last}"

    @property
    def at_fault(self) -> int:
        """The place of the trace that is most likely to be replaced: 0 for A, 1 for B."""
        a = self.slots["a"].input.path
        return 0 if self.error and self.error.source in (str(a), str(Path(a).absolute())) else 1

    def again(self, *, options: Options) -> Session:
        return Session.of([slot.again() for slot in self.slots.values()], options, self.phase_name)

    def swapped(self) -> Session:
        slots = [slot.again() for slot in reversed(self.slots.values())]
        return Session.of(slots, self.options, self.phase_name)

    def with_rank(self, side: Side, rank: RankTimes) -> Session:
        session = self.again(options=self.options)
        runs = (self.slots[side].input, *self.slots[side].repeats)
        first, *repeats = (replace(x, rank=rank.rank, device=rank.device.index) for x in runs)
        session.slots[side] = Slot(first, repeats=tuple(repeats))
        return session

    def run(self, stream: Stream) -> AsyncGenerator[events.Event, None]:
        a, *b = (slot.source for slot in self.slots.values())
        return stream(a, b[0] if b else None, self.options)

    def apply(self, event: events.Event) -> None:
        match event:
            case events.DeviceFound(side, device):
                self.slots[side].device = device
            case events.Progress():
                self.slots[event.side].progress = event
            case events.TraceReady(side, profile):
                self.slots[side].profile, self.slots[side].device = profile, profile.trace.device
            case events.WarningRaised(warning):
                self.warnings.append(warning)
            case events.LayerAligned():
                self.aligned = event
                self._streamed = self._streamed or self.phase_name or event.phase
                if event.phase == self._streamed:
                    self.layers.append(event.layer)
            case events.RunRead():
                self.runs_read = event
            case events.Finished(comparison):
                self.comparison, self.warnings = comparison, list(comparison.warnings)
                for side, trace in comparison.traces.items():
                    self.apply(events.TraceReady(side, trace.profile))


async def import_for_views() -> None:
    """Off the event loop, and when the pipeline has done its own imports."""
    for module in _HEAVY_MODULES:
        await asyncio.to_thread(import_module, module)
