"""Names the corrections in a result that they changed, and those that matched nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from kernelpair.model.corrections import Corrections
from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings.runs import CORRECTED, MATCHES_NOTHING
from kernelpair.support.text import count, listed, printable

_MOST_NAMED = 5


def joined(found: Iterable[Mapping[str, bool]]) -> dict[str, bool]:
    """Whether each rule and correction matched anywhere."""
    matched: dict[str, bool] = {}
    for own in found:
        matched |= {source: hit or matched.get(source, False) for source, hit in own.items()}
    return matched


def correction_warnings(
    corrections: Corrections, matched: Mapping[str, bool]
) -> Iterator[TraceWarning]:
    ours = [x for x, hit in matched.items() if hit and x.endswith(f" of {corrections.path}")]
    if ours and corrections != Corrections():  # else --rules named a file of that name
        unsaved = len(corrections.unsaved)
        note = f" {count(unsaved, 'correction is', 'corrections are')} not saved." * bool(unsaved)
        what = _some([source.removesuffix(f" of {corrections.path}") for source in ours])
        yield CORRECTED(printable(f"{corrections.path} changed this result, by {what}.{note}"))
    if idle := [source for source, hit in matched.items() if not hit]:
        yield MATCHES_NOTHING(printable(f"Nothing here is matched by {_some(idle)}."))


def _some(sources: list[str]) -> str:
    more = len(sources) - _MOST_NAMED
    return listed([*sources[:_MOST_NAMED], *[f"{more} more"] * (more > 0)])
