"""The sentences of a fusion difference."""

from __future__ import annotations

from collections.abc import Sequence

from kernelpair.findings.fusion.cases import MERGED, Case, Uses, launches
from kernelpair.findings.fusion.naming import in_words
from kernelpair.model.comparison import PhaseComparison
from kernelpair.model.pairs import Times
from kernelpair.support.text import duration

_NAMES_IN_A_MESSAGE = 3

Surplus = tuple[float, float]  # launches a step, the unfused side's first


def message(
    cases: Sequence[Case], times: Times, place: str, surplus: Surplus | None, phase: PhaseComparison
) -> str:
    kind, what = cases[0].kind, in_words(cases[0].what)
    few, many = ("A", "B") if cases[0].fused_side == "a" else ("B", "A")
    fused, unfused = [case.fused for case in cases], [case.unfused for case in cases]
    cost = _cost(times, place if phase.stacks else "")
    as_often = ""
    if surplus:
        more, fewer = surplus
        as_often = f"{more / fewer:.1f} times as often as {few} ({more:,.0f} against {fewer:,.0f})"
    if kind == "launch_count":
        return f"Here {many} launches {what} {as_often}, with {_listed(unfused)}. {cost}"
    if kind == "maybe_fused":
        op = unfused[0][0].site.kernel.op
        overall = f" In all, {many} launches {op} {as_often}." if surplus else ""
        return (
            f"Only {many} runs {what} by itself here ({_listed(unfused)})."
            f" It may be fused elsewhere in {few}, or {few} may not need it. {cost}{overall}"
        )
    if cases[0].what in MERGED.values():
        claim = f"runs a {what} as"
    elif any(case.what != cases[0].what for case in cases):
        claim = f"fuses {what}, with any residual add before it, into"
    else:
        claim = f"fuses {what} into"
    caveat = "" if phase.verdict.like_for_like else " The models or workloads differ too."
    return f"{few} {claim} {_counted(fused)}; {many} runs {_counted(unfused)}. {cost}{caveat}"


def names(places: Sequence[Uses]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(use.site.kernel.short_name for uses in places for use in uses))


def _cost(times: Times, place: str) -> str:
    if times.a_us and times.b_us:
        measured = f"{duration(times.a_us)} a step in A against {duration(times.b_us)} in B"
    else:
        measured = f"{duration(times.a_us or times.b_us)} a step"
    return f"{place[0].upper()}{place[1:]}: {measured}." if place else f"That takes {measured}."


def _counted(places: Sequence[Uses]) -> str:
    counts = sorted({max(round(launches(uses)), 1) for uses in places})
    number = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    if number == "1":
        return f"one kernel ({_listed(places, ' or ')})"
    return f"{number} kernels ({_listed(places)})"


def _listed(places: Sequence[Uses], joint: str = ", ") -> str:
    found = names(places)
    return joint.join(found[:_NAMES_IN_A_MESSAGE]) + (
        ", ..." if found[_NAMES_IN_A_MESSAGE:] else ""
    )
