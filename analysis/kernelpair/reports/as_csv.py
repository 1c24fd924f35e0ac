"""One table as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.comparison import ComparedTrace, Comparison
from kernelpair.model.problems import Side
from kernelpair.model.trace import EventKind
from kernelpair.reports.choices import iteration_listings, phases_in
from kernelpair.support.arrays import Indices, Nanoseconds
from kernelpair.support.text import four_places, printable
from kernelpair.tables import TABLES
from kernelpair.tables.core.table import Listing, Scope

_ROWS_AT_ONCE = 4096
# Where a spreadsheet would start a formula. Some locales split cells at a semicolon.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@])""")
_THOUSANDTHS = np.array([f".{n:03}" for n in range(1000)], dtype=object)


def write(comparison: Comparison, scope: Scope) -> Iterator[str]:
    table, phases = TABLES[scope.table or "pairs"], phases_in(comparison, scope)
    names = [field.name for field in table.data(comparison)]
    listings = [of for of in iteration_listings(comparison, scope) if of.table is table]
    listings += [Listing(table, comparison, phase, scope) for phase in phases]
    if table.per_phase:
        names.insert(len(names) if names[0] == "trace" else 0, "phase")
    yield ",".join(names) + "\n"
    if table.name == "launches":
        for side, trace in comparison.traces.items():
            yield from _launches(side, trace)
    for of in listings if table.per_phase else listings[:1]:
        given = {"phase": of.judged.name} if table.per_phase else {}
        for row in of.rows():
            yield ",".join([cell(given.get(name) or row[name]) for name in names]) + "\n"


def cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "1" if value else "0"
        case float():
            return f"{four_places([value])[0]:.4f}".rstrip("0").rstrip(".")
        case str():
            return _text(value)
        case list() | tuple():
            return _text(" | ".join(map(str, value)))
    return str(value)


def _text(text: str) -> str:
    text = _FORMULA.sub(r"\1'", printable(text))
    return '"' + text.replace('"', '""') + '"' if any(c in text for c in ',";') else text


def _launches(side: Side, trace: ComparedTrace) -> Iterator[str]:
    """Each distinct value is formatted once, and the rows are put together by column."""
    profile, events = trace.profile, trace.profile.trace.events
    kinds = _column([f"{side},{kind.name.lower()}" for kind in EventKind])
    names = _column([_text(name) for name in profile.trace.names])
    ops = _column([_text(site.kernel.op) for site in profile.sites])
    steps = _column([*(f"{step.index},{_text(step.phase)}" for step in profile.steps), ","])
    layers, pairs = _numbers(profile.layer), _numbers(trace.pair)
    for first in range(0, len(events), _ROWS_AT_ONCE):
        part = slice(first, first + _ROWS_AT_ONCE)
        cells = zip(
            kinds[events.kind[part]].tolist(),
            _microseconds(events.start[part]),
            _microseconds(events.duration[part]),
            names[events.name[part]].tolist(),
            ops[profile.site[part]].tolist(),
            steps[profile.step[part]].tolist(),
            layers[profile.layer[part]].tolist(),
            pairs[trace.pair[part]].tolist(),
            np.where(trace.counted[part], "1", "0").tolist(),
            ["" if stream < 0 else str(stream) for stream in events.stream[part].tolist()],
            strict=True,
        )
        yield "\n".join(map(",".join, cells)) + "\n"


def _column(texts: list[str]) -> NDArray[np.object_]:
    return np.array(texts, dtype=object)


def _numbers(values: Indices) -> NDArray[np.object_]:
    """The text of every number up to the greatest, and an empty one at index -1."""
    return _column([*map(str, range(int(values.max(initial=-1)) + 1)), ""])


def _microseconds(nanoseconds: Nanoseconds) -> list[str]:
    """Exact: a float cannot hold the nanoseconds of a time since 1970."""
    whole, rest = np.divmod(np.abs(nanoseconds), 1000)
    texts = [f"{w}{r}" for w, r in zip(whole.tolist(), _THOUSANDTHS[rest].tolist(), strict=True)]
    for negative in np.flatnonzero(nanoseconds < 0).tolist():
        texts[negative] = "-" + texts[negative]
    return texts
