"""Says who is faster, and what must be read with that."""

from __future__ import annotations

from collections.abc import Sequence

from kernelpair.model.comparison import StepTimes, Verdict
from kernelpair.model.pairs import Times
from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import CODES
from kernelpair.model.warnings.code import Code
from kernelpair.model.warnings.comparison import HOST_BOUND, LONG_PAUSE, NO_WHOLE_STEP, NOISY_STEPS
from kernelpair.support.text import count, duration

_LEAST_RATIO = 1.005  # below this, two digits would read 1.00x
_SLIGHT_COPIES = 0.01


def verdict(
    times: StepTimes, warnings: Sequence[TraceWarning], layers: int, *, alone: bool
) -> Verdict:
    """`warnings` are those of the traces and of this phase; `layers` were compared."""
    codes = [code for code in CODES.values() if code.among(warnings)]
    busy = times.busy
    unit = "a step"
    if NO_WHOLE_STEP in codes:
        unit = f"in {count(layers, 'whole layer')}" if layers else "in part of a step"
    errors = [warning.code for warning in warnings if warning.severity == "error"]
    flaw = CODES[errors[0]].withholds if errors else ""
    if alone:
        caveats = [f"Not to be trusted: {flaw}."] * bool(flaw)
        caveats += [f"Host-bound: {duration(times.step.a_us)} with idle gaps."] * (
            HOST_BOUND in codes
        )
        return Verdict("single", f"{duration(busy.a_us)} of GPU time {unit}", " ".join(caveats))
    if flaw:
        caveat = f"As recorded: {_both(busy)} {unit}."
        return Verdict("withheld", f"No verdict: {flaw}", caveat, like_for_like=False)

    caveat, alike = _caveat(times, codes), all(code.like_for_like for code in codes)
    shown = _headline_times(times)
    figures = f"{_both(shown)} {unit}"
    factor = max(busy.ratio, Times(busy.b_us, busy.a_us).ratio)
    if NOISY_STEPS in codes:
        return Verdict("no_difference", f"Too noisy to tell: {figures}", caveat, alike)
    if factor < _LEAST_RATIO or busy.within_noise:
        beyond = " beyond noise" if factor >= _LEAST_RATIO else ""
        return Verdict("no_difference", f"No difference{beyond}: {figures}", caveat, alike)
    side = "B" if busy.gap_us > 0 else "A"
    only_kernels = HOST_BOUND in codes or _idle_matters(times, codes)
    subject = f"{side}'s kernels are" if only_kernels else f"{side} is"
    faster, slower = map(
        duration, (shown.b_us, shown.a_us) if side == "B" else (shown.a_us, shown.b_us)
    )
    text = (
        f"{subject} {factor:.{2 if factor < 10 else 1}f}x faster: {faster} against {slower} {unit}"
    )
    return Verdict("b_faster" if side == "B" else "a_faster", text, caveat, alike)


def _both(times: Times) -> str:
    return f"A {duration(times.a_us)}, B {duration(times.b_us)}"


def _headline_times(times: StepTimes) -> Times:
    """The kernels' own time, which profilers' summaries give too, unless copies matter."""
    busy, copies = times.busy, times.copies
    if copies.a_us > _SLIGHT_COPIES * busy.a_us or copies.b_us > _SLIGHT_COPIES * busy.b_us:
        return busy
    return Times(busy.a_us - copies.a_us, busy.b_us - copies.b_us)


def _idle_matters(times: StepTimes, codes: list[Code]) -> bool:
    """Whether step time tells another story than busy time."""
    shift = times.step.ratio / (times.busy.ratio or 1)
    opposes = times.step.gap_us * times.busy.gap_us < 0
    tolerance = 1.03 if opposes else 1.1
    return LONG_PAUSE not in codes and not 1 / tolerance < shift < tolerance


def _caveat(times: StepTimes, codes: list[Code]) -> str:
    caveats = []
    if differences := list(dict.fromkeys(code.differs for code in codes if code.differs)):
        *first, last = differences
        listed = f"{', '.join(first)} and {last}" if first else last
        caveats.append(f"Not like for like: {listed} differ.")
    caveats += [code.remark for code in codes if code.remark]
    if HOST_BOUND in codes:
        caveats.append(f"Host-bound: {_both(times.step)} with idle gaps.")
    elif _idle_matters(times, codes):
        caveats.append(f"With idle gaps: {_both(times.step)}.")
    gap = times.busy.gap_us
    if abs(gap) > 0.02 * times.busy.a_us and times.exposed_communication.gap_us / gap > 0.5:
        caveats.append("Most of the gap is communication, which includes waiting for other ranks.")
    if not caveats and _both(_headline_times(times)) != _both(times.busy):
        caveats.append(f"With copies: {_both(times.busy)}.")
    if times.busy.a_spread_us is None and times.busy.b_spread_us is None:
        caveats.append("Noise unknown: no step repeats.")
    return " ".join(caveats)
