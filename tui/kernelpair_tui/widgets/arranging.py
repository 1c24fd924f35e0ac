"""Filtering and sorting a table's rows, in batches between which the event loop can turn."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from kernelpair_tui.widgets.sheet import Column, Row, Sheet

BATCH = 800


@dataclass
class Arrangement(Generic[Row]):
    rows: list[Row] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)  # empty if the sheet has none
    places: dict[Hashable, int] = field(default_factory=dict)  # by the rows' keys
    heaviest: float = 0

    def fill(
        self, sheet: Sheet[Row], filter: str, by: Column[Row] | None, *, reverse: bool
    ) -> Iterator[None]:
        """Yields after each batch."""
        rows: list[Row] = []
        keys: list[Any] = []
        for start in range(0, len(sheet.rows), BATCH):
            batch = sheet.rows[start : start + BATCH]
            if sheet.listed:
                batch = [row for row in batch if sheet.listed(row, bool(filter or by))]
            if filter and sheet.matches:
                batch = [row for row in batch if sheet.matches(filter, row)]
            rows += batch
            keys += map(by.sort, batch) if by and by.sort else ()
            yield
        order: Sequence[int] = range(len(rows))
        if by:
            order = sorted(order, key=keys.__getitem__, reverse=by.number)
        order = order[::-1] if reverse else order
        for start in range(0, len(order), BATCH):
            yield
            batch = [rows[index] for index in order[start : start + BATCH]]
            self.rows += batch
            self.weights += map(sheet.weight, batch) if sheet.weight else ()
            self.places.update((sheet.key(row), index) for index, row in enumerate(batch, start))
        self.heaviest = max(self.weights, default=0)
