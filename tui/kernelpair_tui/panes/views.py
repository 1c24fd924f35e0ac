"""The list views, one for each declared table that has no pane of its own, and their groups."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernelpair.tables import REGISTRY
from kernelpair.tables.core.table import Listing, Table
from kernelpair_tui.session import Session

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison, PhaseComparison

_ORDER = re.compile(r"[,;] [^,;]* first\b.*")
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
class Group:
    key: str
    title: str
    brief: str
    first: tuple[str, ...]  # the tables that come before the others


GROUPS = {
    "why": Group("w", "Where the time goes", "Why", ("ledger",)),
    "fix": Group("f", "What to fix", "Fix", ("fixes", "opportunities")),
    "kernels": Group("a", "All kernels", "Kernels", ("kernels",)),
    "run": Group("u", "Steps and ranks", "Steps", ("steps", "ranks")),
}


@dataclass(frozen=True)
class View:
    table: Table
    of_iteration: bool = False

    @property
    def name(self) -> str:
        return self.table.name + "_of_an_iteration" * self.of_iteration

    @property
    def digit(self) -> str:
        return DIGITS.get(self.name, "")

    def title(self, session: Session) -> str:
        """Where a table is also of the whole iteration, the other view names its phase."""
        title, phase = self.table.tab or title_of(self.table.name), session.phase
        is_part = self.table.iteration and not self.of_iteration and phase and phase.in_iteration
        return f"{title} of {phase.name}" if phase and is_part else title

    def heading(self, session: Session) -> str:
        """Without the rows' order, which the bars show and a sort changes."""
        return f"{self.title(session)}: each {_ORDER.sub('', self.table.each)}"

    def listing(self, session: Session) -> Listing | None:
        return session.listing(self.table, of_iteration=self.of_iteration)

    def has_rows(self, comparison: Comparison, phase: PhaseComparison) -> bool:
        of = Listing(self.table, comparison, phase, of_iteration=self.of_iteration)
        if self.of_iteration and not phase.in_iteration:
            return False
        return of.offered and next(of.rows(), None) is not None


def title_of(name: str) -> str:
    return name.replace("_", " ").capitalize()


def views_with_rows(comparison: Comparison) -> dict[str, set[str]]:
    """Their names, for each phase. Some tables take a while, so it runs off the screen's thread."""
    return {
        phase.name: {view.name for view in list_views() if view.has_rows(comparison, phase)}
        for phase in comparison.phases
    }


def list_views() -> list[View]:
    """Group by group."""
    tables = [table for table in REGISTRY if table.name not in PANES and table.shown()]
    views = [View(x, whole) for x in tables for whole in (True, False) if x.iteration or not whole]

    def order(view: View) -> tuple[int, int]:
        first = (*GROUPS[view.table.group].first, view.table.name)
        return list(GROUPS).index(view.table.group), first.index(view.table.name)

    return sorted(views, key=order)
