"""Warns where two sets of steps are not alike, or where their times mislead."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from kernelpair.alignment.selection import OTHER_BATCH, OTHER_PHASE, OUTLIER, WARM_UP, Selection
from kernelpair.model.comparison import StepTimes
from kernelpair.model.pairs import Layer, Pair
from kernelpair.model.problems import SIDES, TraceWarning
from kernelpair.model.profile import LOST_KERNELS, Profile
from kernelpair.model.text import count, duration
from kernelpair.model.trace import EventKind
from kernelpair.structure.steps import UNKNOWN_PHASE

HOST_BOUND = "HOST_BOUND"
NO_WHOLE_STEP = "NO_WHOLE_STEP"
SPOILED = "SPOILED_TIMES"
UNRELATED = "UNRELATED_TRACES"
# With one of these, the traces did not do the same work.
UNLIKE = frozenset(
    {
        "NO_SHARED_PHASE",
        "DIFFERENT_LAYER_COUNTS",
        "DIFFERENT_WORKLOADS",
        "DIFFERENT_SHAPES",
        NO_WHOLE_STEP,
    }
)

_IDLE_SHARE = 0.3
_NOTABLE_SHARE = 0.25
_WORDS = {WARM_UP: "warm-up step", OUTLIER: "outlier step"}


def set_aside_warnings(
    profile: Profile, reasons: Sequence[str], *, chosen: bool
) -> Iterator[TraceWarning]:
    """`chosen`: the user named the phase, and knows that the others are left out."""
    tally = Counter(reasons)
    if odd := [count(tally[reason], word) for reason, word in _WORDS.items() if tally[reason]]:
        yield TraceWarning(
            "STEPS_SET_ASIDE",
            "info",
            f"Set aside for their unusual time: {' and '.join(odd)}.",
            "To look at one, choose it alone with --steps.",
            step=next(i for i, reason in enumerate(reasons) if reason in _WORDS),
        )
    if tally[OTHER_BATCH]:
        yield TraceWarning(
            "OTHER_BATCH_SIZES",
            "info",
            f"Set aside so that batch sizes match: {count(tally[OTHER_BATCH], 'step')}.",
            "Choose other steps with --steps.",
            step=reasons.index(OTHER_BATCH),
        )
    others = [x for x in profile.steps if reasons[x.index] == OTHER_PHASE and x.kernels]
    if others and not chosen:
        yield TraceWarning(
            "PHASE_NOT_COMPARED",
            "info",
            f"The other trace has nothing to set against {count(len(others), 'step')} of "
            f"{', '.join(dict.fromkeys(step.phase for step in others))}.",
            "Record the same workload on both sides, or open this trace alone.",
            step=others[0].index,
        )


def phase_warnings(
    selections: list[Selection], layers: Sequence[Layer], times: StepTimes
) -> Iterator[TraceWarning]:
    for side, selection, idle, step in zip(
        SIDES,
        selections,
        (times.idle.a_us, times.idle.b_us),
        (times.step.a_us, times.step.b_us),
        strict=False,
    ):
        steps = [x for x in selection.profile.steps if x.phase == selection.phase]
        lossy = [x for x in steps if x.flaw == LOST_KERNELS]
        if selection.steps[0].flaw == LOST_KERNELS or len(lossy) * 2 > len(steps):
            yield TraceWarning(
                SPOILED,
                "error",
                f"The profiler lost kernels in {len(lossy)} of {count(len(steps), 'step')} of "
                f"{selection.phase}, so their times are too low.",
                "Record this trace again.",
                side,
                lossy[0].index,
            )
        if selection.is_partial:
            whole = sum(layer.stack is not None for layer in layers)
            used = (
                f"{count(whole, 'whole layer')} stand in for one" if whole else "its part is used"
            )
            yield TraceWarning(
                NO_WHOLE_STEP,
                "warning",
                f"The recording holds no whole step; {used}. Layer numbers may be offset.",
                "Record for longer, starting between two steps.",
                side,
                selection.steps[0].index,
            )
        pause = _lone_pause(selection) if idle > _IDLE_SHARE * step else 0
        if pause and idle - pause <= _IDLE_SHARE * (step - pause):
            yield TraceWarning(
                "LONG_PAUSE",
                "info",
                f"The step's idle time is mostly one pause of {duration(pause)}, as when the "
                "profiler starts.",
                "Record several steps, to see whether it recurs.",
                side,
                selection.steps[0].index,
            )
        elif idle > _IDLE_SHARE * step:
            yield TraceWarning(
                HOST_BOUND,
                "warning",
                f"The GPU is idle for {idle / step:.0%} of a step "
                f"({duration(idle)} of {duration(step)}): it waits for the host.",
                "Faster kernels will change little. Try graphs or larger batches; Python stack "
                "recording slows the host too.",
                side,
            )
    pairs = [pair for layer in layers for pair in layer.pairs]
    yield from _erratic(selections, pairs, times)
    if len(selections) == 2:
        yield from _differences(selections[0], selections[1], layers)


def _lone_pause(selection: Selection) -> float:
    """The longest wait between two kernels, where only one step was counted; else 0."""
    profile, events = selection.profile, selection.profile.trace.events
    if len(selection.steps) > 1:
        return 0
    own = (profile.step == selection.steps[0].index) & (events.kind == EventKind.KERNEL)
    reached = np.maximum.accumulate((events.start + events.duration)[own])
    return float((events.start[own][1:] - reached[:-1]).max(initial=0)) / 1000


def _erratic(
    selections: list[Selection], pairs: list[Pair], times: StepTimes
) -> Iterator[TraceWarning]:
    """Some ROCm versions give a graph's kernels each other's durations; the sum stays right."""
    for side, selection in zip(SIDES, selections, strict=False):
        mean, spread = f"{side}_us", f"{side}_spread_us"
        total, total_spread = getattr(times.busy, mean), getattr(times.busy, spread)
        if len(selection.steps) < 5 or total_spread is None or total_spread > 0.05 * total:
            continue
        erratic = [
            x.times for x in pairs if getattr(x.times, spread) > 0.5 * getattr(x.times, mean)
        ]
        if sum(getattr(x, mean) for x in erratic) > 2 * _NOTABLE_SHARE * total:
            runtime = selection.profile.trace.device.runtime or "its runtime"
            yield TraceWarning(
                "ERRATIC_DURATIONS",
                "warning",
                "Most kernels' times change by over half from step to step while the steps' do "
                f"not. The profiler of {runtime} may have mixed up durations.",
                "Trust the step time, not the pairs; record again without graphs.",
                side,
            )


def _differences(a: Selection, b: Selection, layers: Sequence[Layer]) -> Iterator[TraceWarning]:
    shared = [x for x in layers if x.stack is None or None not in (x.index_a, x.index_b)]
    pairs = [pair for layer in shared for pair in layer.pairs]
    if why := _unrelated(a.profile, b.profile, pairs):
        yield TraceWarning(
            UNRELATED,
            "error",
            f"The traces seem unrelated: {why}.",
            "Check that both files are of one model.",
        )
        return
    if a.phase != b.phase:
        untold = UNKNOWN_PHASE in (a.phase, b.phase)
        yield TraceWarning(
            "NO_SHARED_PHASE",
            "warning",
            f"The traces share no phase: A's {a.phase} is set against B's {b.phase}."
            + (f" ({UNKNOWN_PHASE} means that nothing shows the phase.)" if untold else ""),
            "Record the same workload on both sides.",
        )
    depths = [
        sum(x.index_a is not None for x in layers),
        sum(x.index_b is not None for x in layers),
    ]
    if depths[0] != depths[1]:
        yield TraceWarning(
            "DIFFERENT_LAYER_COUNTS",
            "warning",
            f"A has {count(depths[0], 'layer')} and B has {depths[1]}.",
            "Compare the typical layer, not the step. If a count is wrong, pass --layers N.",
        )
    loads = [_workloads(x) for x in (a, b)]
    if all(loads) and _differ(a, b):
        yield TraceWarning(
            "DIFFERENT_WORKLOADS",
            "warning",
            f"A runs {loads[0]} and B runs {loads[1]}.",
            "Record the same requests on both sides.",
        )
    yield from _different_inputs(pairs)


def _unrelated(a: Profile, b: Profile, pairs: list[Pair]) -> str:
    names = a.architecture.name, b.architecture.name
    if {"SSM", "hybrid"} & set(names) and {"transformer", "MoE"} & set(names):
        return f"A's architecture is {names[0]} and B's is {names[1]}"
    matched = [x for x in pairs if x.a and x.b and x.confidence != "low"]
    shares = [
        sum(getattr(x.times, side) for x in matched)
        / (sum(getattr(x.times, side) for x in pairs) or 1)
        for side in ("a_us", "b_us")
    ]
    same_family = names[0] == names[1] != "unknown"
    if min(shares) < (0.2 if same_family else 0.4) and (max(shares) < 0.9 or names[0] != names[1]):
        return f"only {shares[0]:.0%} of A's time and {shares[1]:.0%} of B's has a counterpart"
    return ""


def _differ(a: Selection, b: Selection) -> bool:
    for field in ("batch", "tokens"):
        ours, theirs = ({getattr(step, field) for step in x.steps} for x in (a, b))
        if None not in ours | theirs and ours != theirs:
            return True
    return False


def _workloads(selection: Selection) -> str:
    parts = []
    for field, noun in (("batch", "request"), ("tokens", "token")):
        if values := {getattr(step, field) for step in selection.steps} - {None}:
            least = f"{min(values):,} to " if len(values) > 1 else ""
            parts.append(least + count(max(values), noun))
    return " with ".join(parts)


def _different_inputs(pairs: list[Pair]) -> Iterator[TraceWarning]:
    """Judged on heavy one-to-one pairs, by their time."""
    shapes: dict[bool, list[tuple[float, str]]] = {True: [], False: []}
    dtypes: dict[bool, list[tuple[float, str]]] = {True: [], False: []}
    for pair in pairs:
        heavy = [[x.site for x in side if x.site.kernel.is_heavy] for side in (pair.a, pair.b)]
        if len(heavy[0]) != 1 or len(heavy[1]) != 1:
            continue
        a, b, time = heavy[0][0], heavy[1][0], pair.times.a_us + pair.times.b_us
        types = a.kernel.dtype, b.kernel.dtype
        if a.inputs and b.inputs and a.inner_operator == b.inner_operator:
            sizes = [[shape for shape in x.shapes if shape][:3] for x in (a.inputs, b.inputs)]
            words = [" ".join("x".join(map(str, shape)) for shape in x) for x in sizes]
            shapes[sizes[0] == sizes[1]].append(
                (time, f"{pair.label} has {words[0]} in A, {words[1]} in B")
            )
            if not all(types) and a.inputs.dtypes and b.inputs.dtypes:
                types = a.inputs.dtypes[0], b.inputs.dtypes[0]
        if all(types):
            dtypes[types[0] == types[1]].append(
                (time, f"{pair.label} is {types[0]} in A, {types[1]} in B")
            )
    for code, what, found, suggestion in (
        (
            "DIFFERENT_SHAPES",
            "shapes",
            shapes,
            "Use the same model, batch size and sequence length.",
        ),
        (
            "DIFFERENT_DTYPES",
            "data types",
            dtypes,
            "Part of the gap may be precision, not hardware.",
        ),
    ):
        agreeing, differing = (sum(time for time, _ in found[x]) for x in (True, False))
        if differing > _NOTABLE_SHARE * (agreeing + differing):
            example = max(found[False])[1]
            yield TraceWarning(code, "warning", f"The {what} differ: {example}.", suggestion)
