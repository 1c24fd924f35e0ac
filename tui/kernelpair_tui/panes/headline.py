"""The top of the screen: the verdict, each side's wall time as a bar, and the largest causes."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from kernelpair.model.problems import Side
from kernelpair.support.errors import InputError
from kernelpair.support.text import count, duration, printable, stacks_in_words
from kernelpair.tables.core.common import SHARE
from kernelpair.tables.core.table import Row
from kernelpair.tables.core.words import named_verdict, wrap
from kernelpair.tables.fixes import FIXES
from kernelpair.tables.ledger import CAUSE, EXPLANATION, KINDS, bar_cells
from kernelpair_tui.panes import look
from kernelpair_tui.session import Session, Slot
from kernelpair_tui.widgets.text import KEY, file_size, gauge, hints, shorten

if TYPE_CHECKING:
    from kernelpair.model.comparison import Judged
    from kernelpair.model.pairs import Times

_GLYPHS = dict(zip(KINDS, "█▓▒░", strict=True))
_LEAST_EXPLANATION = 16  # columns; fewer would say nothing
_MOST_CAUSES = 3


def headline(session: Session, width: int, rows: int) -> RenderableType:
    """The verdict and its caveat are never cut. To stay within `rows`, these go in turn: the third
    cause, an iteration's parts, the fix, the second cause, the bars, and the first cause.
    """
    if not session.slots:
        return Text.assemble(("kernelpair", "bold"), "  Press ", ("o", KEY), " to open traces.")
    comparison, judged = session.comparison, session.judged
    if not comparison or not judged:
        return Group(*_reading(session, width))
    verdict, causes = judged.verdict, session.causes
    text = named_verdict(comparison, judged)
    lines = [Text(x, "bold red" if session.withheld else "bold") for x in wrap(text, width)]
    model = Text(_model(session), "dim")
    if (room := width - lines[0].cell_len - model.cell_len) > 2:
        lines[0] = Text.assemble(lines[0], " " * room, model)
    doubtful = any(code.remark for code in verdict.codes) or not verdict.like_for_like
    mark = Text.styled("! " * doubtful, "bold yellow")
    caveat = [
        Text.assemble(" " * len(mark) if n else mark, words)
        for n, words in enumerate(wrap(verdict.caveat, width - len(mark)))
    ]
    bars = _bars(session, judged, width)
    if len(lines) + len(bars) + len(caveat) >= rows:
        each = trace_labels(session, (width - 2) // len(session.slots))
        bars = [Text("  ").join(each)]
    lines += [*bars, *caveat]
    shown = [row for row in causes[:_MOST_CAUSES] if not (row.comparable and row["within_noise"])]
    room = max(rows - len(lines), 0)
    fix = _first_fix(session, width) if room > min(len(shown), 2) else []
    parts = _parts(session, width) if room > min(len(shown), 2) + len(fix) else []
    return Group(*lines, *parts, *_causes(shown[: room - len(fix) - len(parts)], width), *fix)


def error_message(error: InputError, *, recovered: bool) -> RenderableType:
    keys = [("esc", "dismiss")] if recovered else [("o", "open another trace"), ("q", "quit")]
    return Group(
        Text(printable(error.source), "bold"),
        Text(printable(error.cause)),
        Text(printable(error.remedy)),
        hints(keys),
    )


def cause_size(row: Row) -> Text:
    if row.comparable:
        return look.gap_in_words(row.item.times)
    return Text(f"{duration(row['a_us']):>7} {SHARE.text(row):>4}")


def trace_labels(session: Session, width: int) -> list[Text]:
    """Of one length: `A NVIDIA H100 80GB HBM3 before.json.gz`, or else `A H100 before`."""
    for brief in (False, True):
        labels = [_label(side, slot, brief=brief) for side, slot in session.slots.items()]
        if (longest := max(label.cell_len for label in labels)) <= width:
            break
    labels = [shorten(label, width, middle=True) for label in labels]
    return [label + " " * (min(longest, width) - label.cell_len) for label in labels]


def _model(session: Session) -> str:
    profiles = (slot.profile for slot in session.slots.values() if slot.profile)
    models = (
        f"{each.architecture.name}, ".removeprefix("unknown, ") + stacks_in_words(each.stack_sizes)
        for each in profiles
    )
    return " against ".join(dict.fromkeys(models))


def _bars(session: Session, judged: Judged, width: int) -> list[Text]:
    if session.withheld:
        return trace_labels(session, width)
    labels, sides = trace_labels(session, width // 3), list(session.slots)
    seen = zip(KINDS, *(bar_cells(judged, side, width // 2) for side in sides), strict=True)
    present = [kind for kind, *cells in seen if any(cells)]
    words = [
        f"{_GLYPHS[x]} {'comm.' if x == 'communication' and width < 110 else x}" for x in present
    ]
    each = -(-len(words) // len(sides))
    legends = [" ".join(words[n * each : (n + 1) * each]) for n in range(len(sides))]
    room = max(width - labels[0].cell_len - max(map(len, legends)) - 11, 1)
    lines = []
    for side, label, legend in zip(sides, labels, legends, strict=True):
        cells = zip(_GLYPHS.values(), bar_cells(judged, side, room), strict=True)
        bar = "".join(glyph * size for glyph, size in cells)
        time = f" {duration(judged.times.wall.of(side))}".ljust(room - len(bar) + 10)
        line = Text.assemble(label, " ", (bar, look.SIDE[side]), time, (legend, "dim"))
        lines.append(shorten(line, width))
    return lines


def _parts(session: Session, width: int) -> list[Text]:
    """The phases of a training iteration."""
    comparison = session.comparison
    if not comparison or session.judged is not comparison.iteration or session.withheld:
        return []
    parts = sorted((x for x in comparison.phases if x.in_iteration), key=lambda x: x.steps_a[0])

    def line(start: str, words: Callable[[Times], str]) -> Text:
        styles = ("bold" if x is session.phase else "" for x in parts)
        texts = map(Text, (f"{x.name} {words(x.times.wall)}" for x in parts), styles)
        return Text(start) + Text(" · ").join(texts)

    both = line("", lambda wall: " against ".join(duration(wall.of(x)) for x in session.slots))
    gaps = line("A-B: ", lambda wall: duration(wall.gap_us, signed=True))
    return [shorten(gaps if both.cell_len > width and session.paired else both, width)]


def _first_fix(session: Session, width: int) -> list[Text]:
    of = session.listing(FIXES, of_iteration=session.judged is not session.phase)
    if not of or not of.offered or not (fix := next(of.rows(), None)) or not fix["saving_us"]:
        return []
    side = f" in {fix['trace'].upper()}" * session.paired
    start, saving = f"Fix first{side}: ", f", which could save {duration(fix['saving_us'])}"
    what = shorten(Text(fix["what"]), width - len(start) - len(saving))
    return [_explained(Text.assemble((start, "bold"), what, saving), fix["remedy"], width)]


def _explained(line: Text, explanation: str, width: int) -> Text:
    if explanation and width - line.cell_len > _LEAST_EXPLANATION:
        line.append(f" - {explanation}", "dim")
    return shorten(line, width)


def _causes(rows: list[Row], width: int) -> list[Text]:
    sizes, names = [cause_size(row) for row in rows], [CAUSE.text(row) for row in rows]
    size_width, lines = max(map(len, sizes), default=0), []
    for row, size, name in zip(rows, sizes, names, strict=True):
        line = Text.assemble(size, " " * (size_width - len(size) + 2), name)
        lines.append(_explained(line, EXPLANATION.text(row), width))
    return lines


def _label(side: Side, slot: Slot, *, brief: bool) -> Text:
    gpu, name = slot.device.label if slot.device else "", slot.name
    if brief:
        gpu = next((word for word in re.split("[ -]", gpu) if not word.isalpha()), gpu)
        gpu = gpu.removesuffix(" GPU").removeprefix("unknown")
        name = re.sub(r"(?<=.)(\.[a-z]\w*)+$", "", name)
    if slot.profile and len(slot.profile.ranks) > 1:
        trace = slot.profile.trace
        by_rank = len({times.rank for times in slot.profile.ranks}) > 1
        gpu = f"{f'rank {trace.rank}' if by_rank else f'GPU {trace.device.index}'} {gpu}"
    parts = look.side_name(side), Text(gpu.strip(), look.SIDE[side]), Text(name)
    return Text(" ").join(part for part in parts if part)


def _reading(session: Session, width: int) -> list[Text]:
    lines = trace_labels(session, width // 3 if session.loading else width)
    if not session.loading:
        return lines
    lines = [
        shorten(label + " " + _progress(side, slot, min(width // 4, 50)), width)
        for label, (side, slot) in zip(lines, session.slots.items(), strict=True)
    ]
    if runs := session.runs_read:
        lines.append(Text(f"Read {runs.done} of {runs.total} runs; times are of the first two"))
    elif aligned := session.aligned:
        lines.append(Text(f"Aligning {aligned.done:,}/{aligned.total:,}; totals are partial"))
    elif all(slot.profile for slot in session.slots.values()):
        lines.append(Text("Aligning..."))
    return lines


def _progress(side: Side, slot: Slot, cells: int) -> Text:
    if slot.profile:
        return Text(f"read: {count(len(slot.profile.site), 'GPU event')}")
    if not (progress := slot.progress):
        return Text("opening")
    done = file_size(progress.done_bytes)
    if not progress.total_bytes:
        return Text(f"reading: {done}")
    share = progress.done_bytes / progress.total_bytes
    bar = gauge(share, cells, look.SIDE[side])
    words = f" {share:4.0%}  {done} of {file_size(progress.total_bytes)}"
    return Text.assemble(bar, ("·" * (cells - bar.cell_len), "dim"), words)
