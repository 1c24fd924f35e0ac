"""Matches a graph's replay with the launches that were captured into it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kernelpair.alignment.paths import Link, align, best_path
from kernelpair.findings.headroom.loans import Offer, Refusal, lacking
from kernelpair.kernels.work import count_work, family
from kernelpair.model.profile import Profile, Step
from kernelpair.model.trace import EventKind, SpanKind
from kernelpair.readers.capture import UNNAMED, Lender
from kernelpair.structure.steps.annotations import CAPTURE_PHASE, read_label
from kernelpair.support.arrays import Indices, number_distinct, numbered
from kernelpair.support.text import listed

_MOST = 0.9  # of a capture's launches, that must match
_SOME = 0.1  # of its GEMMs: rows that are so frequent may be its tokens


@dataclass(frozen=True, eq=False)
class _Pass:
    events: Indices
    rows: Counter[int]  # how often its plain GEMMs have each number of rows

    @property
    def tokens(self) -> int:
        return max(self.rows, key=self.rows.__getitem__, default=0)

    def fits(self, tokens: int | None) -> bool:
        """An engine pads a batch to the next size that it captured.

        A diffusion model has streams of several lengths, of which any may pass for its tokens.
        """
        if not tokens or not self.rows or self.rows[tokens] >= _SOME * self.rows.total():
            return True
        return tokens <= self.tokens < min(2 * tokens, tokens + max(8, tokens / 4))


class FromCapture:
    def __init__(self, profile: Profile, lender: Lender, offer: Offer) -> None:
        self._profile, self._offer, self._passes = profile, offer, _passes(lender, offer)
        events = profile.trace.events
        self._open = lacking(profile) & (events.kind == EventKind.KERNEL)
        self._replayed = profile.trace.launches.are_graphs(events.launch)
        self._known: dict[tuple[bytes, int], Indices | None] = {}
        ours, theirs = profile.sites, offer.sites
        names = numbered(x.kernel.name for x in (*ours, *theirs))
        self._names = names[: len(ours)], names[len(ours) :]
        self._is_unnamed = np.array([x.kernel.name == UNNAMED for x in theirs])[offer.site]
        self._is_gemm = np.array([x.kernel.is_heavy and "gemm" in x.kernel.op for x in ours])
        self._is_heavy = np.array([x.kernel.is_heavy for x in ours])
        # One of ATen's operators says which kind of kernel it launches. Any other may launch any.
        kinds = [
            family(x, offer.kernel(0)) if x.operator.startswith("aten::") else "?"
            for x in offer.callers.calls
        ]
        self._kind = np.array(kinds)[offer.callers.call]

    def __call__(self, step: Step, events: Indices) -> tuple[Indices, bool]:
        is_open = self._open[events]
        columns = np.flatnonzero(
            is_open & self._replayed[events] if self._replayed.any() else is_open
        )
        sites = self._profile.site[events[columns]]
        if not self._is_heavy[sites].any():
            return np.full(len(events), -1, np.int32), True
        fitting = [number for number, each in enumerate(self._passes) if each.fits(step.tokens)]
        if not fitting:
            sizes = [f"{size:,}" for size in sorted({x.tokens for x in self._passes})]
            captured = f"it was captured for {listed(sizes[-6:])} tokens"
            raise Refusal(f"{captured}, and a step has {step.tokens:,}")
        tried = ((self._passes[number].tokens, self._match(sites, number)) for number in fitting)
        matches = [(tokens, found) for tokens, found in tried if found is not None]
        if not matches:
            raise Refusal("its launches are not the kernels that were replayed")
        if not step.tokens and len({tokens for tokens, _ in matches}) > 1:
            raise Refusal("graphs of several sizes fit, and the steps' tokens are not known")
        tokens, best = min(matches, key=lambda match: (match[0], -(match[1] >= 0).sum()))
        found = np.full(len(events), -1, np.int32)
        found[columns] = best
        return found, bool(step.tokens and tokens)

    def _match(self, sites: Indices, number: int) -> Indices | None:
        key = self._names[0][sites].tobytes(), number
        if key not in self._known:
            self._known[key] = self._aligned(sites, self._passes[number].events)
        return self._known[key]

    def _aligned(self, sites: Indices, captured: Indices) -> Indices | None:
        if len(sites) < _MOST * len(captured):
            return None
        ours, theirs = self._names[0][sites], self._names[1][self._offer.site[captured]]
        is_gemm, is_heavy = self._is_gemm[sites, None], self._is_heavy[sites, None]
        unnamed, kind = self._is_unnamed[captured], self._kind[captured]

        def path(rows: slice, columns: slice) -> list[Link]:
            plausible = np.where(kind[columns] == "", ~is_heavy[rows], 1)
            plausible += 2 * (is_gemm[rows] & (kind[columns] == "gemm"))
            same = ours[rows, None] == theirs[columns]
            return best_path(np.where(unnamed[columns], plausible, same).astype(np.int32))

        found = np.full(len(sites), -1, np.int32)
        for row, column in align(ours, theirs, path):
            found[row] = captured[column]
        is_lent = found >= 0
        # With no names to go by, only a whole match is evidence.
        if is_lent.sum() < (1 if unnamed.any() else _MOST) * len(captured):
            return None
        return found if is_lent[is_heavy[:, 0]].mean() >= _MOST else None


def _passes(lender: Lender, offer: Offer) -> list[_Pass]:
    """The launches for each size. A pass may be captured in many pieces."""
    trace = lender.trace
    spans, start = trace.spans, trace.events.start
    marks = [
        spans.start[x]
        for x in np.flatnonzero(spans.kind == SpanKind.ANNOTATION).tolist()
        if (label := read_label(trace.names[spans.name[x]])) and label.phase == CAPTURE_PHASE
    ]
    assert lender.graphs is not None
    edges = np.unique([0, *np.searchsorted(start, marks or lender.graphs), len(start)])
    found: list[_Pass] = []
    for first, stop in pairwise(edges.tolist()):
        events = np.arange(first, stop, dtype=np.int32)
        piece = _Pass(events, _rows(offer, events))
        if found and not marks and len({found[-1].tokens, piece.tokens} - {0}) < 2:
            before = found.pop()
            piece = _Pass(np.append(before.events, events), before.rows + piece.rows)
        found.append(piece)
    return found


def _rows(offer: Offer, events: Indices) -> Counter[int]:
    kind, first = number_distinct(offer.callers.call[events])
    found: Counter[int] = Counter()
    for event, calls in zip(events[first].tolist(), np.bincount(kind).tolist(), strict=True):
        work = count_work(offer.callers.calls[offer.callers.call[event]], offer.kernel(event))
        if work and work.op == "gemm" and work.sizes and work.sizes[0] == 1:
            found[work.sizes[1]] += calls
    return found
