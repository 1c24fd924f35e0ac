"""The Warnings pane, and the page of facts about the traces that warnings refer to."""

from __future__ import annotations

from collections import Counter

from rich.console import Group, RenderableType
from rich.text import Text

from kernelpair.model.problems import TraceWarning
from kernelpair.support.text import count, printable, stacks_in_words
from kernelpair.tables.core.table import Row
from kernelpair.tables.warnings import WARNINGS
from kernelpair_tui.panes import look
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.sheet import Column, Sheet
from kernelpair_tui.widgets.text import Fields, hints, shorten


def warnings_sheet(session: Session) -> Sheet[TraceWarning]:
    columns: list[Column[TraceWarning]] = [
        Column("", lambda warning: Text(*look.SEVERITY[warning.severity])),
        Column("", lambda warning: look.side_name(warning.trace if session.paired else None)),
        Column("message", lambda warning: printable(warning.message), least=90),
        Column("suggestion", lambda w: Text(printable(w.suggestion), "dim"), least=40, optional=1),
    ]
    return Sheet(
        tuple(session.warnings),
        columns,
        key=lambda warning: warning,
        matches=lambda text, warning: Row(WARNINGS, warning).matches(text),
        empty="None." if session.comparison else "",
        header=False,
    )


def warnings_line(session: Session, width: int) -> Text:
    """All that a small screen has room for."""
    line = hints([("3", f"Warnings ({len(session.warnings)})")])
    if session.warnings:
        first = session.warnings[0]
        side = look.side_name(first.trace if session.paired else None)
        mark = Text(*look.SEVERITY[first.severity])
        parts = (line, mark, side, Text(printable(first.message)))
        line = Text(" ").join(part for part in parts if part)
    return shorten(line, width)


def about_warning(warning: TraceWarning) -> RenderableType:
    return Fields(
        [
            (
                Text(warning.severity, look.SEVERITY[warning.severity][1]),
                printable(warning.message),
            ),
            ("what to do", printable(warning.suggestion)),
            ("code", warning.code),
        ]
    )


def traces_page(session: Session) -> RenderableType:
    parts: list[RenderableType] = []
    for side, slot in session.slots.items():
        rows: list[tuple[str | Text, RenderableType]] = [
            (look.side_name(side), printable(str(slot.input.path)))
        ]
        if profile := slot.profile:
            trace, device = profile.trace, profile.trace.device
            phases = Counter(step.phase for step in profile.steps)
            steps = ", ".join(f"{number:,} {phase}" for phase, number in phases.items())
            layers = profile.stack_sizes and stacks_in_words(profile.stack_sizes)
            rows += [
                ("format", trace.format),
                ("GPU", ", ".join(filter(None, (device.label, device.runtime)))),
                ("rank", "" if trace.rank is None else f"{trace.rank}, GPU {device.index}"),
                ("recorded", count(len(trace.events), "GPU event")),
                ("steps", f"{steps}; from {profile.step_source}"),
                ("layers", f"{layers}; from {profile.layer_source}" if layers else "none found"),
                ("architecture", profile.architecture.name),
                ("shown by", ", ".join(profile.architecture.evidence)),
            ]
        parts += [Fields(rows), Text()]
    return Group(*parts)
