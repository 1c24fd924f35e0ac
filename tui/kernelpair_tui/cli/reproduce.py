"""`kernelpair reproduce`: prints the script that times one shape."""

from __future__ import annotations

from contextlib import closing

from kernelpair.reports import reproducer
from kernelpair_tui.cli.progress import ProgressLine
from kernelpair_tui.cli.report import compared
from kernelpair_tui.cli.request import Request
from kernelpair_tui.cli.signals import tidy_on_signal
from kernelpair_tui.cli.streams import say, write_out


def run_reproduce(request: Request, number: int | None) -> None:
    with tidy_on_signal(), closing(ProgressLine()) as progress:
        shape = reproducer.find_shape(compared(request, progress), number)
    write_out([reproducer.script(shape)], for_people=False)
    say(f"Shape {shape.id}: {shape.work.op} {shape.work.shape}, {shape.work.dtype}")
