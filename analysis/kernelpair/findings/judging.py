"""Judges a phase or a training iteration: its times, its ledger, its warnings and its verdict."""

from __future__ import annotations

from collections.abc import Sequence

from kernelpair.findings.ledger.idle import idle_rows
from kernelpair.findings.ledger.rows import take_apart
from kernelpair.findings.ledger.tiles import tiles_of
from kernelpair.findings.ledger.work import Work
from kernelpair.findings.verdict import verdict
from kernelpair.findings.waiting import waiting_warnings
from kernelpair.model.comparison import Judged
from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import CODES
from kernelpair.model.warnings.comparison import NOISY_STEPS
from kernelpair.selection.laps import Sample
from kernelpair.support.arrays import Indices


def judge(
    name: str,
    unit: str,
    samples: Sequence[Sample],
    pair_of_event: Sequence[Indices],
    works: Sequence[Work],
    known: Sequence[TraceWarning],
) -> tuple[Judged, list[TraceWarning]]:
    """`known` are the warnings so far that bear on it. Gives those that its times add."""
    sides = tiles_of(samples, pair_of_event)
    idle = [idle_rows(tiles, works) for tiles in sides]
    times, ledger = take_apart(sides, works, idle)
    found = list(waiting_warnings(sides, [list(x.values()) for x in idle], times.wall))
    if times.wall.is_too_noisy:
        found.append(
            NOISY_STEPS("The steps vary so much that even this large a gap is within noise.")
        )
    raised = [*(x for sample in samples for x in sample.profile.warnings), *known, *found]
    flaw = next((CODES[x.code].withholds for x in raised if x.severity == "error"), "")
    tokens = tuple(sample.mean([lap.tokens for lap in sample.laps]) for sample in samples)
    steps = [tuple(step.index for step in sample.steps) for sample in samples]
    judged = Judged(
        name=name,
        steps_a=steps[0],
        steps_b=steps[1] if steps[1:] else (),
        laps=tuple(len(sample.laps) for sample in samples),
        verdict=verdict(name, unit, tokens, times, {x.code for x in raised}, flaw),
        times=times,
        ledger=ledger,
    )
    return judged, found
