"""What the user should know about the faults of one trace's profiler."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kernelpair.model.problems import TraceWarning
from kernelpair.model.profile import LOST_KERNELS, Profile
from kernelpair.model.warnings import steps as codes
from kernelpair.structure.false_times import Ends
from kernelpair.structure.steps.lost_kernels import Losses
from kernelpair.structure.steps.spoiled import drifted
from kernelpair.support.arrays import Indices, Mask
from kernelpair.support.text import count, duration

_FEW_SURVIVORS = 10  # steps
_MOST_LOST = 3  # times as many launches as gave kernels


def _runtime(profile: Profile) -> str:
    return f" ({profile.trace.device.runtime})" if profile.trace.device.runtime else ""


def _name(profile: Profile, event: int) -> str:
    return profile.sites[int(profile.site[event])].kernel.short_name


def loss_warnings(profile: Profile, losses: Losses) -> Iterator[TraceWarning]:
    lossy = np.array([step.flaw == LOST_KERNELS for step in profile.steps])
    graphs, thin, hollow, launches = (
        int(x[lossy].sum()) for x in (losses.graphs, losses.thin, losses.hollow, losses.launches)
    )
    first = int(np.argmax(lossy))
    signs = {
        f"{count(graphs, 'graph launch', 'graph launches')} gave no kernel": graphs,
        f"Graph replays lack {count(thin, 'kernel')} that other replays have": thin,
        f"In {count(hollow, 'step')}, most of a graph replay's time has no kernel": hollow,
    }
    if what := next(filter(signs.__getitem__, signs), ""):
        yield codes.LOST_GRAPH_KERNELS(
            f"{what}: the profiler lost kernels{_runtime(profile)}. Lost kernels look like a "
            "speed-up.",
            step=first,
        )
    if gapped := [x.index for x in profile.steps if losses.gapped[x.index] and not x.flaw]:
        yield codes.GAPS_IN_GRAPHS(
            f"The graph replays of {count(len(gapped), 'step')} have gaps that could hold kernels. "
            f"The profiler{_runtime(profile)} may have lost the same ones from each.",
            step=gapped[0],
        )
    if launches:
        yield codes.LAUNCHES_WITHOUT_KERNELS(
            f"{count(launches, 'launch', 'launches')} gave no kernel: the profiler lost them.",
            step=first,
        )
    if losses.beyond:
        is_most = losses.beyond > _MOST_LOST * losses.recorded
        is_few = is_most and sum(not step.flaw for step in profile.steps) < _FEW_SURVIVORS
        yield codes.EMPTY_STEPS(
            f"Before the first step or after the last, {losses.beyond:,} of the "
            f"{count(losses.beyond + losses.recorded, 'launch', 'launches')} gave no kernel.",
            severity="error" if is_few else "warning" if losses.beyond_a_step else "info",
        )


def time_warnings(
    profile: Profile, ends: Ends, moved: Indices, spins: list[int]
) -> Iterator[TraceWarning]:
    raw = profile.trace.events.duration
    if untimed := np.flatnonzero(~ends.usable).tolist():
        yield codes.ZERO_TIMESTAMPS(
            f"{count(len(untimed), 'GPU event')} have no valid time and were left out.",
            event=untimed[0],
        )
    if len(ends.runaways):
        worst = int(max(ends.runaways, key=raw.__getitem__))
        yield codes.RUNAWAY_DURATIONS(
            f"{count(len(ends.runaways), 'kernel')} cannot have run as long as recorded, such as "
            f"{_name(profile, worst)} for {duration(raw[worst] / 1000)}. Each was given the time "
            "of its other calls.",
            f"This is a fault of the profiler{_runtime(profile)}; record again to be sure of "
            "these kernels.",
            step=int(profile.step[worst]),
            event=worst,
        )
    for code, events, what in (
        (codes.LOST_ENDS, ends.lost, "no end, and took the time of its other calls"),
        (codes.STAMPED_BEFORE_LAUNCH, moved, "a start before its launch, and was moved"),
    ):
        if len(events):
            event = int(events[0])
            more = f" So did {len(events) - 1:,} more." * (len(events) > 1)
            yield code(f"{_name(profile, event)} had {what}.{more}", event=event)
    for event in spins:
        yield codes.SPINNING_COLLECTIVE(
            f"{_name(profile, event)} ran for {duration(raw[event] / 1000)}, far longer than its "
            "other calls: it waited for another rank.",
            step=int(profile.step[event]),
            event=event,
        )


def drift_warnings(profile: Profile, communicates: Mask) -> Iterator[TraceWarning]:
    if steps := sorted(drifted(profile.sequences, profile.time, communicates)):
        yield codes.ERRATIC_DURATIONS(
            f"In {count(len(steps), 'step')}, most kernels' times are not those of an equal step, "
            f"though their sum is. The profiler{_runtime(profile)} may have mixed up durations.",
            step=steps[0],
        )
