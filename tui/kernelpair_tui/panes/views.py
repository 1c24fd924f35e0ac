"""The list views: one for each declared table that has no pane of its own."""

from __future__ import annotations

from dataclasses import dataclass

from kernelpair.tables import REGISTRY
from kernelpair.tables.core.table import Listing, Table
from kernelpair_tui.session import Session

PANES = ("layers", "pairs", "warnings")
DIGITS = {
    "causes": "4",
    "operations": "5",
    "fusion": "6",
    "opportunities": "7",
    "same_kernels": "8",
    "steps": "9",
    "ranks": "0",
}


@dataclass(frozen=True)
class View:
    table: Table
    of_iteration: bool = False

    @property
    def name(self) -> str:
        return self.table.name + "_of_an_iteration" * self.of_iteration

    @property
    def title(self) -> str:
        return title_of(self.name)

    @property
    def key(self) -> str:
        """Its digit, or the key that lists all views."""
        return DIGITS.get(self.name, "v")

    def listing(self, session: Session) -> Listing | None:
        return session.listing(self.table, of_iteration=self.of_iteration)

    def has_rows(self, session: Session) -> bool:
        of = self.listing(session)
        return bool(of and of.offered and next(of.rows(), None))


def title_of(name: str) -> str:
    return name.replace("_", " ").capitalize()


def list_views() -> list[View]:
    tables = [table for table in REGISTRY if table.name not in PANES and table.shown()]
    views = [*map(View, tables), *(View(table, True) for table in tables if table.iteration)]
    return sorted(views, key=lambda view: "4567890v".index(view.key))
