"""The app's questions. Each gives None if the user backs out."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import App

from kernelpair.model.options import TraceInput
from kernelpair.reports import reproducer
from kernelpair.reports.files import FileExists, check_target, inputs_of, write_file
from kernelpair.support.errors import InputError
from kernelpair_tui.screens.ask import Choice, Prompt
from kernelpair_tui.screens.picker import Picker
from kernelpair_tui.session import Session, Slot
from kernelpair_tui.values import parse_steps

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison
    from kernelpair.model.headroom import Shape


async def traces(app: App[None], session: Session) -> Session | None:
    slots = [slot.again() for slot in session.slots.values()]
    if not slots:
        a = await app.push_screen_wait(Picker("Open trace A", Path()))
        if not a:
            return None
        b = await app.push_screen_wait(Picker("Open trace B, or Esc to browse A alone", a.parent))
        return Session.of([Slot(TraceInput(path)) for path in (a, b) if path], session.options)
    choices = [f"Replace {side.upper()}: {slot.name}" for side, slot in session.slots.items()]
    choices += [] if session.paired else ["Add a trace B to compare with"]
    place = await app.push_screen_wait(Choice("Open a trace", choices, session.at_fault))
    if place is None:
        return None
    folder = Path(slots[min(place, len(slots) - 1)].input.path).parent
    folder = folder if folder.is_dir() and folder != Path("/dev/fd") else Path()
    path = await app.push_screen_wait(Picker(f"Open trace {'AB'[place]}", folder))
    if not path:
        return None
    slots[place : place + 1] = [Slot(TraceInput(path))]
    # Step numbers and phases belong to the trace that was there.
    return Session.of(slots, replace(session.options, steps=None, phase=None), session.phase_name)


async def steps(app: App[None], session: Session) -> Session | None:
    recorded = ", ".join(
        f"{side.upper()} has 0-{len(slot.profile.steps) - 1}"
        for side, slot in session.slots.items()
        if slot.profile
    )
    advice = f"One step (5) or a range (5-20, 5-); empty for all. {recorded}."
    now = session.chosen_steps
    text = await app.push_screen_wait(Prompt("Steps to compare", advice, now, _step_range))
    if text is None:
        return None
    return session.again(options=replace(session.options, steps=_step_range(text)))


async def reproducer_file(app: App[None], comparison: Comparison, shape: Shape) -> Path | None:
    """Writes the script under a name that the user confirms. No file is replaced."""
    written: list[Path] = []

    def write(path: str) -> None:
        script = reproducer.script(shape).encode()
        try:
            target = check_target(path, inputs_of(comparison), overwrite=False)
            written.append(write_file(path, target, [script], overwrite=False))
        except FileExists as error:
            raise InputError(path, error.cause, "Choose another name.") from None

    advice = "A PyTorch script that times this shape alone."
    await app.push_screen_wait(Prompt("Write a script", advice, reproducer.file_name(shape), write))
    return next(iter(written), None)


def _step_range(text: str) -> range | None:
    return parse_steps(text) if text.strip() else None
