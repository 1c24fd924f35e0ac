"""What the user should know about one trace's steps, and about faults of its profiler."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kernelpair.model.problems import TraceWarning
from kernelpair.model.profile import LOST_KERNELS, NO_LAYERS, OUTSIDE, PARTIAL, Profile, Step
from kernelpair.model.warnings import steps as codes
from kernelpair.structure.busy_time import Timing
from kernelpair.structure.steps.annotations import CAPTURE_PHASE
from kernelpair.structure.steps.drafts import Draft
from kernelpair.structure.steps.lost_kernels import Losses
from kernelpair.support.text import count, duration, listed

_SOURCES = {
    "sequence": "the kernel sequence",
    "frames": "Python frames",
    "kernels": "the kernels",
    "tokens": "token counts",
    "label": "annotations",
}


def step_warnings(profile: Profile, drafts: list[Draft]) -> Iterator[TraceWarning]:
    def work(steps: list[Step]) -> str:
        kernels = count(sum(step.kernels for step in steps), "kernel")
        return f"{kernels} ({duration(sum(step.busy_us for step in steps))})"

    steps = [step for step in profile.steps if step.kernels]
    if early := [step for step in steps if drafts[step.index].left_over]:
        yield codes.PARTIAL_STEP(
            f"{work(early)} left over from an earlier step were set aside.",
            "Synchronize the GPU before you start the profiler.",
            step=early[0].index,
        )
    for step in steps if any(not step.flaw for step in steps) else []:
        if step.flaw == PARTIAL and not drafts[step.index].left_over:
            yield codes.PARTIAL_STEP(
                f"Step {step.index} is incomplete: its {work([step])} were set aside.",
                step=step.index,
            )
    if idle := [step for step in steps if step.flaw in (NO_LAYERS, OUTSIDE)]:
        yield codes.WORK_OUTSIDE_STEPS(
            f"{work(idle)} outside the passes through the model were set aside.",
            step=idle[0].index,
        )
    if all(step.phase == CAPTURE_PHASE for step in steps):
        yield codes.GRAPH_CAPTURE(
            f"This is the capture of a graph, whose kernels do not run; it has only {work(steps)}."
        )
    for dispute, index in {x.dispute: i for i, x in enumerate(drafts) if x.dispute}.items():
        yield codes.DISPUTED_STEPS(dispute, step=index)
    if not any(step.phase_source == "label" for step in steps):
        yield codes.NO_PHASE_ANNOTATIONS(_sources(profile, steps))


def _sources(profile: Profile, steps: list[Step]) -> str:
    found = {
        "phases": {x.phase_source for x in steps},
        "token counts": {x.tokens_source for x in steps},
    }
    told = [
        f"{what} from {listed([_SOURCES.get(x, x) for x in sorted(own) if x])}"
        for what, own in found.items()
        if any(own)
    ]
    source = _SOURCES.get(profile.step_source, profile.step_source)
    sources = "; ".join([source, *told])
    return f"No annotation names a phase or a batch size. Steps come from {sources}."


def recording_warnings(profile: Profile, timing: Timing, losses: Losses) -> Iterator[TraceWarning]:
    trace = profile.trace
    runtime = f" ({trace.device.runtime})" if trace.device.runtime else ""
    lossy = np.array([step.flaw == LOST_KERNELS for step in profile.steps])
    graphs, thin, launches = (
        int(x[lossy].sum()) for x in (losses.graphs, losses.thin, losses.launches)
    )
    first = int(np.argmax(lossy))
    if graphs or thin:
        what = (
            f"{count(graphs, 'graph launch', 'graph launches')} gave no kernel"
            if graphs
            else f"Graph replays lack {count(thin, 'kernel')} that other replays have"
        )
        yield codes.LOST_GRAPH_KERNELS(
            f"{what}: the profiler lost kernels{runtime}. Lost kernels look like a speed-up.",
            step=first,
        )
    if launches:
        yield codes.LAUNCHES_WITHOUT_KERNELS(
            f"{count(launches, 'launch', 'launches')} gave no kernel: the profiler lost them.",
            step=first,
        )
    if untimed := np.flatnonzero(~timing.usable).tolist():
        yield codes.ZERO_TIMESTAMPS(
            f"{count(len(untimed), 'GPU event')} have no valid time and were left out.",
            event=untimed[0],
        )
    if len(timing.runaways):
        worst = int(max(timing.runaways, key=trace.events.duration.__getitem__))
        yield codes.RUNAWAY_DURATIONS(
            f"{count(len(timing.runaways), 'kernel')} seem to outlast the kernels after them, "
            f"{profile.sites[profile.site[worst]].kernel.short_name} by running for "
            f"{duration(trace.events.duration[worst] / 1000)}. Each was cut where the next starts.",
            f"This is a fault of the profiler{runtime}; record again to be sure of these kernels.",
            step=int(profile.step[worst]),
            event=worst,
        )
    if not trace.has_python_stacks and trace.format.startswith("PyTorch"):
        yield codes.NO_PYTHON_STACKS(
            "The trace has no Python stacks, so kernels cannot be traced to source lines."
        )
