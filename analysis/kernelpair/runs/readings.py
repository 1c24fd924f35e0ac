"""What a trend keeps of each run: a few numbers for each row of its ledger."""

from __future__ import annotations

from dataclasses import dataclass

from kernelpair.model.comparison import Comparison, Judged
from kernelpair.model.ledger import LedgerRow
from kernelpair.model.problems import Side, TraceWarning
from kernelpair.selection.laps import Sample
from kernelpair.selection.weights import NEAR_TOKENS
from kernelpair.support.text import listed

Row = tuple[str, str]  # its kind and name
SIZES = ("batch size", "tokens", "context")
_NEAR_MIX = 1.25  # the means of two servers' mixes of sizes


@dataclass(frozen=True)
class Workload:
    phase: str
    sizes: tuple[float | None, ...]  # the mean of each of SIZES
    is_mix: bool

    def differs_in(self, other: Workload) -> list[int]:
        """Indices into SIZES."""
        near = _NEAR_MIX if self.is_mix or other.is_mix else NEAR_TOKENS
        sizes = zip(self.sizes, other.sizes, (near, near, _NEAR_MIX), strict=True)
        return [
            n for n, (x, y, limit) in enumerate(sizes) if x and y and max(x, y) > limit * min(x, y)
        ]

    def is_like(self, other: Workload) -> bool:
        return self.phase == other.phase and not self.differs_in(other)


def workload_of(phase: str, sample: Sample) -> Workload:
    laps = sample.laps
    sizes = [
        [x.first.batch for x in laps],
        [x.tokens for x in laps],
        [x.first.context for x in laps],
    ]
    return Workload(phase, tuple(map(sample.mean, sizes)), len({x.workload for x in laps}) > 1)


@dataclass(frozen=True)
class Reading:
    workload: Workload
    unit: str  # `a step`
    is_paired: bool  # with the baseline; else it was taken apart alone
    wall_us: float
    busy_us: float
    times: dict[Row, float]
    baseline: dict[Row, float]  # the baseline's time for the same work, whatever its name there
    kernels: dict[Row, str]  # the one with the most time
    flaw: str  # why its times cannot be trusted
    note: str
    warnings: tuple[TraceWarning, ...]


def reading_of(comparison: Comparison, judged: Judged, workload: Workload, scale: float) -> Reading:
    """Of the last trace of the comparison."""
    side: Side = "b" if comparison.b else "a"
    times: dict[Row, float] = {}
    baseline: dict[Row, float] = {}
    for row in judged.ledger:
        key = row.kind, row.name
        times[key] = times.get(key, 0) + scale * row.times.of(side)
        baseline[key] = baseline.get(key, 0) + scale * row.times.a_us * (side == "b")
    differences = list(dict.fromkeys(x.differs for x in judged.verdict.codes if x.differs))
    return Reading(
        workload,
        judged.verdict.unit,
        side == "b",
        scale * judged.times.wall.of(side),
        scale * judged.times.busy.of(side),
        times,
        baseline,
        {(row.kind, row.name): _kernel(comparison, row, side) for row in judged.ledger},
        judged.verdict.flaw,
        f"Its {listed(differences)} differ from the first run's." if differences else "",
        tuple(x for x in comparison.warnings if x.trace in (side, None)),
    )


def _kernel(comparison: Comparison, row: LedgerRow, side: Side) -> str:
    found = (phase.find(pair) for phase in comparison.phases for pair in row.pairs)
    uses = (use for _, pair in filter(None, found) for use in getattr(pair, side))
    times: dict[str, float] = {}
    for use in uses:
        name = use.site.kernel.short_name
        times[name] = times.get(name, 0) + use.time_us
    return max(times, key=times.__getitem__, default="")
