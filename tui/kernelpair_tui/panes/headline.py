"""The top of the screen: the traces, the verdict and the largest causes."""

from __future__ import annotations

import re
import textwrap
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from kernelpair.inspection.evidence import evidence, ranked_causes
from kernelpair.model.problems import Side
from kernelpair.support.errors import InputError
from kernelpair.support.text import count, duration, printable
from kernelpair_tui.panes import look
from kernelpair_tui.panes.pairs import brief_names
from kernelpair_tui.session import Session, Slot
from kernelpair_tui.widgets.text import KEY, file_size, gauge, hints, shorten

if TYPE_CHECKING:
    from kernelpair.model.comparison import PhaseComparison, Total

_LEAST_EXPLANATION = 24  # columns; fewer would say nothing


def headline(session: Session, width: int) -> RenderableType:
    if not session.slots:
        return Text.assemble(("kernelpair", "bold"), "  Press ", ("o", KEY), " to open traces.")
    phase = session.phase
    lines = [_traces(session, width)]
    if session.loading:
        lines += [_progress(side, slot, width) for side, slot in session.slots.items()]
        if runs := session.runs_read:
            lines.append(Text(f"Read {runs.done} of {runs.total} runs; times are of the first two"))
        elif aligned := session.aligned:
            lines.append(Text(f"Aligning {aligned.done:,}/{aligned.total:,}; totals are partial"))
        elif all(slot.profile for slot in session.slots.values()):
            lines.append(Text("Aligning..."))
    if phase:
        verdict = phase.verdict
        lines.append(Text(verdict.text, "bold red" if session.withheld else "bold"))
        if verdict.caveat:
            caveat = "\n  ".join(textwrap.wrap(verdict.caveat, max(width - 2, 1)))
            lines.append(Text.assemble(("! ", "bold yellow"), caveat))
        lines += _causes(phase, session.paired, width)
    return Group(*lines)


def _context(session: Session) -> list[str]:
    """What is compared, the most important first."""
    phase, comparison = session.phase, session.comparison
    if not phase or not comparison:
        return []
    steps = [len(phase.steps_a), len(phase.steps_b)][: len(session.slots)]
    counted = (
        count(steps[0], "step") if len(set(steps)) == 1 else "{:,} and {:,} steps".format(*steps)
    )
    if session.chosen_steps:
        counted += f" ({session.chosen_steps})"
    phases = comparison.phases
    place = f" ({phases.index(phase) + 1}/{len(phases)})" if len(phases) > 1 else ""
    models = dict.fromkeys(
        f"{trace.profile.architecture.name}, "
        + (f"{'+'.join(map(str, trace.profile.stack_sizes)) or 'no'} layers")
        for trace in comparison.traces.values()
    )
    return [f"{phase.name}{place}, {counted}", " against ".join(models)]


def error_message(error: InputError, *, recovered: bool) -> RenderableType:
    keys = [("esc", "dismiss")] if recovered else [("o", "open another trace"), ("q", "quit")]
    return Group(
        Text(printable(error.source), "bold"),
        Text(printable(error.cause)),
        Text(printable(error.remedy)),
        hints(keys),
    )


def _traces(session: Session, width: int) -> Text:
    facts = _context(session)
    for brief, shown in ((False, 2), (True, 2), (True, 1)):
        labels = [_label(side, slot, brief=brief) for side, slot in session.slots.items()]
        right = Text(" · ".join(facts[:shown]))
        room = width - right.cell_len
        if sum(label.cell_len + 3 for label in labels) <= room:
            break
    else:
        labels = [shorten(label, room // len(labels) - 3, middle=True) for label in labels]
    left = Text("   ").join(labels)
    return shorten(left + Text(" " * max(room - left.cell_len, 1)) + right, width)


def _label(side: Side, slot: Slot, *, brief: bool) -> Text:
    """Briefly, `A H100 before` for `A NVIDIA H100 80GB HBM3 before.json.gz`."""
    gpu, name = slot.device.label if slot.device else "", slot.name
    if brief:
        gpu = next((word for word in gpu.split() if not word.isalpha()), gpu)
        gpu = gpu.removesuffix(" GPU")
        name = re.sub(r"(?<=.)(\.[a-z]\w*)+$", "", name)
    if slot.profile and len(slot.profile.ranks) > 1:
        trace = slot.profile.trace
        by_rank = len({times.rank for times in slot.profile.ranks}) > 1
        gpu = f"{f'rank {trace.rank}' if by_rank else f'GPU {trace.device.index}'} {gpu}"
    parts = look.side_name(side), Text(gpu, look.SIDE[side]), Text(name)
    return Text(" ").join(part for part in parts if part)


def _progress(side: Side, slot: Slot, width: int) -> Text:
    line, progress = look.side_name(side) + Text(" "), slot.progress
    if slot.profile:
        return line + Text(f"read: {count(len(slot.profile.site), 'GPU event')}")
    if not progress:
        return line + Text("opening")
    done = file_size(progress.done_bytes)
    if not progress.total_bytes:
        return line + Text(f"reading: {done}")
    share, cells = progress.done_bytes / progress.total_bytes, min(width // 2, 50)
    bar = gauge(share, cells, look.SIDE[side])
    rest = Text("·" * (cells - bar.cell_len), "dim")
    return line + bar + rest + Text(f" {share:4.0%}  {done} of {file_size(progress.total_bytes)}")


def _causes(phase: PhaseComparison, paired: bool, width: int) -> list[Text]:
    causes = [c for c in ranked_causes(phase)[:3] if c.times.gap_us and not c.times.within_noise]
    sizes = [
        look.gap_in_words(cause.times) if paired else Text(duration(cause.times.a_us))
        for cause in causes
    ]
    title = "Largest gaps" if paired else "Most time"
    size_width = max(map(len, sizes), default=0)
    name_width = max((len(cause.name) for cause in causes), default=0)
    name_width = max(min(name_width, width - len(title) - size_width - 4), 1)
    lines: list[Text] = []
    for size, cause in zip(sizes, causes, strict=True):
        name = shorten(Text(cause.name), name_width, middle=True)
        name.align("left", name_width)
        size.align("left" if paired else "right", size_width)
        line = Text("  ").join([Text(" " * len(title) if lines else title), name, size])
        if width - line.cell_len > _LEAST_EXPLANATION:
            line.append(f"  {_explanation(phase, cause, paired)}", "dim")
        lines.append(shorten(line, width))
    return lines


def _explanation(phase: PhaseComparison, cause: Total, paired: bool) -> str:
    (_, pair), *others = evidence(phase, cause.pairs)
    more = f", and {count(len(others), 'more pair' if paired else 'more place')}" if others else ""
    if not paired:
        return brief_names(pair.a) + more
    a, b = brief_names(pair.a) or "nothing", brief_names(pair.b) or "nothing"
    return phase.note(pair) or (f"{a} on both" if a == b else f"{a} against {b}") + more
