"""`kernelpair snapshot`."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

import kernelpair
from kernelpair.reports.files import check_target
from kernelpair.reports.snapshots import for_a_snapshot, refuse_companions
from kernelpair.snapshots.storing import MOST_BYTES
from kernelpair.support.errors import InputError
from kernelpair_tui.cli.progress import ProgressLine
from kernelpair_tui.cli.report import compared, offering_force, say_verdict
from kernelpair_tui.cli.request import Request
from kernelpair_tui.cli.signals import tidy_on_signal
from kernelpair_tui.cli.streams import say


def run_snapshot(request: Request, output: str, *, force: bool) -> None:
    if request.b:
        raise InputError("--rank and --device", "A snapshot holds one GPU.", "Give one number.")
    if output == "-":
        raise InputError("--output", "A snapshot is not printed.", "Name a file, such as a.kpair.")
    refuse_companions(request.a)
    with offering_force(), tidy_on_signal(), closing(ProgressLine()) as progress:
        check_target(output, request.files, overwrite=force)
        request = replace(request, options=for_a_snapshot(request.options))
        alone = compared(request, progress)
        progress.show("Writing the snapshot")
        written = kernelpair.snapshot(alone.a.profile, output, request.options, overwrite=force)
    say_verdict(alone)
    size = written.stat().st_size
    say(f"Wrote {output} ({size / 1000:,.0f} kB)")
    if size > MOST_BYTES:
        say("That is larger than usual: the trace has very long steps, or thousands of iterations.")
