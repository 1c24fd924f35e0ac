"""`kernelpair report`: compares, writes the report and applies the regression gate."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from types import MappingProxyType
from typing import TYPE_CHECKING

from kernelpair.model.events import Finished
from kernelpair.reports import FileExists, export, format_of, render
from kernelpair.reports.choices import check_choices
from kernelpair.reports.files import check_target
from kernelpair.reports.gate import GATE_FLAGS, Measure, gate
from kernelpair.support.errors import InputError
from kernelpair_tui.cli.progress import ProgressLine
from kernelpair_tui.cli.request import Request
from kernelpair_tui.cli.signals import tidy_on_signal
from kernelpair_tui.cli.streams import say, terminal_width, write_out

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison


def run_report(
    request: Request,
    *,
    format: str | None = None,
    table: str | None = None,
    output: str | None = None,
    force: bool = False,
    limits: Mapping[Measure, float] = MappingProxyType({}),
) -> int:
    """The exit status. What can be refused is refused before the traces are read."""
    output = None if output in ("-", "/dev/stdout") else output
    format = format or format_of(output or "") or ("csv" if table == "launches" else "text")
    check_choices(format, table)
    if limits and request.b is None:
        cause, remedy = "It needs two traces.", "Name the baseline first and the new trace second."
        raise InputError(GATE_FLAGS[next(iter(limits))], cause, remedy)
    if not any(request.further):
        gc.set_threshold(10_000_000)  # one comparison keeps nearly all the objects that it makes
    with offering_force():
        if output is not None:
            check_target(output, request.files, overwrite=force)
        with tidy_on_signal(), closing(ProgressLine()) as progress:
            comparison = compared(request, progress)
            if output is None:
                progress.close()
                pieces = render(comparison, format, table=table, width=terminal_width(sys.stdout))
                write_out(pieces, for_people=format == "text")
            else:
                progress.show("Writing the report")
                with suppress(BrokenPipeError):
                    export(comparison, output, format, table=table, overwrite=force)
    if output is not None or format in ("csv", "perfetto"):
        say_verdict(comparison)
    if output is not None:
        say(f"Wrote {output}")
    results = [x for measure, limit in limits.items() for x in gate(comparison, limit, measure)]
    for result in results:
        say(f"Regression gate {'passed' if result.passed else 'FAILED'}: {result.message}")
    cycle: list[object] = [comparison]  # left to the exit, which is quicker than freeing each pair
    cycle.append(cycle)
    return 0 if all(result.passed for result in results) else 1


@contextmanager
def offering_force() -> Iterator[None]:
    try:
        yield
    except FileExists as error:
        remedy = "Choose another name, or add --force to replace it."
        raise InputError(error.source, error.cause, remedy) from None


def compared(request: Request, progress: ProgressLine) -> Comparison:
    from kernelpair.pipeline.run import run

    assert request.a is not None
    a, b = [request.a, *request.further[0]], request.b and [request.b, *request.further[1]]
    with closing(run(a, b, request.options)) as events:
        for event in events:
            if isinstance(event, Finished):
                return event.comparison
            progress.follow(event)
    raise AssertionError("the pipeline ends with Finished")


def say_verdict(comparison: Comparison) -> None:
    """For whoever ran the command and does not see the verdict in its output."""
    for phase in comparison.judged:
        say(f"{phase.name}: {phase.verdict.text}")
        if phase.verdict.caveat:
            say(f"  {phase.verdict.caveat}")
    for warning in comparison.warnings:
        if warning.severity != "info":
            side = f" in {warning.trace.upper()}" if warning.trace and comparison.b else ""
            say(f"{warning.severity} {warning.code}{side}: {warning.message}")
