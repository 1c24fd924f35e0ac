"""The views beside the layers: each is a table, with more about its current row below."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType

from kernelpair_tui.session import Session
from kernelpair_tui.views import findings, ranks, steps
from kernelpair_tui.widgets.sheet import Sheet

if TYPE_CHECKING:
    from kernelpair.model.comparison import PhaseComparison


@dataclass(frozen=True)
class View:
    key: str
    table: str  # its name in reports
    title: str
    heading: str  # what its rows are
    sheet: Callable[[Session, PhaseComparison], Sheet[Any]]
    about: Callable[[Session, PhaseComparison, Any], RenderableType] | None
    needs_two: bool = False


def _about_total(session: Session, phase: PhaseComparison, total: Any) -> RenderableType:
    return findings.about_total(phase, total, session.paired)


VIEWS = (
    View(
        "4",
        "causes",
        "Causes",
        "each place in the model, over all layers",
        lambda session, phase: findings.totals_sheet(phase.causes, session.paired),
        _about_total,
    ),
    View(
        "5",
        "operations",
        "Operations",
        "each kind of work, over all layers",
        lambda session, phase: findings.totals_sheet(phase.operations, session.paired),
        _about_total,
    ),
    View(
        "6",
        "fusion",
        "Fusion",
        "what one side fuses and the other does not",
        lambda session, phase: findings.fusion_sheet(phase),
        lambda session, phase, row: findings.about_fusion(row),
        needs_two=True,
    ),
    View(
        "7",
        "opportunities",
        "Opportunities",
        "what could be fused; savings are estimates",
        lambda session, phase: findings.opportunities_sheet(phase, session.paired),
        lambda session, phase, row: findings.about_opportunity(row),
    ),
    View(
        "8",
        "same_kernels",
        "Same kernels",
        "what both sides run",
        lambda session, phase: findings.same_kernels_sheet(phase),
        lambda session, phase, row: findings.about_same_kernel(row),
        needs_two=True,
    ),
    View(
        "9",
        "steps",
        "Steps",
        "every pass through the model",
        lambda session, phase: steps.steps_sheet(session),
        None,
    ),
    View(
        "0",
        "ranks",
        "Ranks",
        "every GPU, over the whole recording",
        lambda session, phase: ranks.ranks_sheet(session),
        lambda session, phase, row: ranks.about_rank(row),
    ),
)
