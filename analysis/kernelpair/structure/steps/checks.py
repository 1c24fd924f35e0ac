"""What the user should know about one trace's steps, and about faults of its profiler."""

from __future__ import annotations

from collections.abc import Iterator

from kernelpair.model.problems import TraceWarning
from kernelpair.model.profile import NO_LAYERS, OUTSIDE, PARTIAL, Profile, Step
from kernelpair.model.warnings import steps as codes
from kernelpair.structure.steps.annotations import CAPTURE_PHASE
from kernelpair.structure.steps.drafts import Draft
from kernelpair.support.text import count, duration, listed

_SOURCES = {
    "sequence": "the kernel sequence",
    "frames": "Python frames",
    "kernels": "the kernels",
    "tokens": "token counts",
    "times": "the steps' times",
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
    trace = profile.trace
    if not trace.has_python_stacks and trace.format.startswith("PyTorch"):
        yield codes.NO_PYTHON_STACKS(
            "The trace has no Python stacks, so kernels cannot be traced to source lines."
        )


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
