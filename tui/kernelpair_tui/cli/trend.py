"""`kernelpair trend`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from kernelpair.pipeline.run import following
from kernelpair.reports import export, format_of, render
from kernelpair.reports.files import check_target
from kernelpair.reports.trend.choices import check_trend_choices
from kernelpair.support.errors import InputError
from kernelpair_tui.cli.progress import ProgressLine
from kernelpair_tui.cli.report import offering_force
from kernelpair_tui.cli.request import make_request
from kernelpair_tui.cli.signals import tidy_on_signal
from kernelpair_tui.cli.streams import say, terminal_width, write_out


def run_trend(paths: Sequence[str], given: dict[str, Any], *, on_terminal: bool) -> int:
    request = make_request(paths[:1], given)
    if request.b or not request.a or request.a.execution_trace or request.a.shapes_from:
        cause = "A trend takes one rank and one GPU for all runs, and no companion files."
        raise InputError("trend", cause, "Leave that option out, or give it one number.")
    runs = [replace(request.a, path=path) for path in paths]
    output, table = given["output"], given["table"]
    if on_terminal and not (output or table or given["format"]):
        from kernelpair_tui.app.launch import launch
        from kernelpair_tui.app.terminal import needs_ascii
        from kernelpair_tui.app.trend import TrendApp

        return launch(TrendApp(runs, request.options, ascii_only=needs_ascii()))

    output = None if output in ("-", "/dev/stdout") else output
    format = given["format"] or format_of(output or "") or "text"
    check_trend_choices(format, table)
    with offering_force(), tidy_on_signal(), closing(ProgressLine()) as progress:
        if output is not None:
            check_target(output, [*paths, *request.files], overwrite=given["force"])
        trend = following(runs, request.options)(progress.follow, None).trend
        progress.close()
        if output is None:
            pieces = render(trend, format, table=table, width=terminal_width(sys.stdout))
            write_out(pieces, for_people=format == "text")
        else:
            with suppress(BrokenPipeError):
                export(trend, output, format, table=table, overwrite=given["force"])
    if output is not None or format == "csv":
        say(f"{trend.phase}: {trend.text}. {trend.caveat}".strip())
        for warning in trend.warnings:
            say(f"{warning.severity} {warning.code}: {warning.message}")
    if output is not None:
        say(f"Wrote {output}")
    return 0
