"""The commands. Each imports what it needs, so that `--help` is instant."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from kernelpair.reports import FORMATS, TABLES
from kernelpair.reports.gate import GATE_FLAGS
from kernelpair.reports.trend.choices import TREND_FORMATS
from kernelpair.support.errors import InputError
from kernelpair.tables.trend import TREND_TABLES
from kernelpair_tui.cli.request import PATH, Request, comparison_options, make_request
from kernelpair_tui.cli.root import Root
from kernelpair_tui.cli.streams import say, terminal_width
from kernelpair_tui.values import parse_percent

_DEMO = ("moe_amd.json.gz", "moe_nvidia.json.gz")


def run(args: Sequence[str] | None) -> NoReturn:
    try:
        kernelpair.main(args, prog_name="kernelpair")
    except InputError as error:
        say(f"kernelpair: {error}")
        sys.exit(2)
    except MemoryError:
        say("kernelpair: Memory ran out. Try --jobs 1, or a shorter recording.")
        sys.exit(2)
    except Exception as error:
        if os.environ.get("KERNELPAIR_DEBUG"):
            raise
        # Python's own status, 1, would read as a failed regression gate.
        say(f"kernelpair: This is a fault in kernelpair: {error!r}.")
        say("Run it again with KERNELPAIR_DEBUG=1, and report what that prints.")
        sys.exit(3)


@click.group(
    cls=Root,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@comparison_options
@click.version_option(package_name="kernelpair", message="%(prog)s %(version)s")
@click.pass_context
def kernelpair(context: click.Context, /, **given: Any) -> None:
    """Compare two GPU profiler traces, layer by layer and kernel by kernel.

    A and B are trace files, or folders with a file for each rank. One trace alone is browsed;
    with none, a file picker opens. Where the output is no terminal, the text report is printed.
    With repeated runs, A1 A2 A3 vs B1 B2 B3, noise is the variation between runs.
    """
    if context.invoked_subcommand is None:
        _open(make_request(context.args, given))


@kernelpair.command(short_help="Write the comparison as text, Markdown, HTML, JSON or CSV.")
@click.argument("traces", type=PATH, nargs=-1, required=True, metavar="A [B] | A... vs B...")
@click.option(
    "-f",
    "--format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    metavar="NAME",
    help=f"{', '.join(FORMATS)}. By default, what the extension of -o says, or else text.",
)
@click.option(
    "-t",
    "--table",
    type=click.Choice(TABLES, case_sensitive=False),
    metavar="NAME",
    help=f"Only this table, in full: {', '.join(TABLES)}. CSV's default is pairs.",
)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write to this file.")
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@click.option(
    GATE_FLAGS["wall"],
    "wall",
    metavar="PERCENT",
    help="Exit with 1 if B's wall time exceeds A's by more than this and beyond noise, or if the"
    " two cannot be compared.",
)
@click.option(GATE_FLAGS["busy"], "busy", metavar="PERCENT", help="The same for GPU busy time.")
@comparison_options
def report(traces: tuple[str, ...], **given: Any) -> NoReturn:
    """Write the comparison of traces A and B, or a breakdown of A alone.

    Exit status: 0 done, 1 a gate failed, 2 bad input or usage.
    """
    from kernelpair_tui.cli.report import run_report

    status = run_report(
        make_request(traces, given),
        format=given["format"],
        table=given["table"],
        output=given["output"],
        force=given["force"],
        limits={
            x: parse_percent(flag, given[x])
            for x, flag in GATE_FLAGS.items()
            if given[x] is not None
        },
    )
    sys.exit(status)


@kernelpair.command(short_help="Follow many runs, and find where a lasting change begins.")
@click.argument("runs", type=PATH, nargs=-1, required=True)
@click.option(
    "-f",
    "--format",
    type=click.Choice(TREND_FORMATS, case_sensitive=False),
    metavar="NAME",
    help=f"Write a report in place of opening the app: {', '.join(TREND_FORMATS)}.",
)
@click.option(
    "-t",
    "--table",
    type=click.Choice(TREND_TABLES, case_sensitive=False),
    metavar="NAME",
    help=f"Only this table, in full: {', '.join(TREND_TABLES)}. CSV's default is runs.",
)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write to this file.")
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@comparison_options
def trend(runs: tuple[str, ...], **given: Any) -> NoReturn:
    """Follow wall time and the ledger over RUNS, which are traces or snapshots, oldest first.

    Runs that differ in batch size or tokens are shown as a sweep.
    """
    from kernelpair_tui.cli.trend import run_trend

    sys.exit(run_trend(runs, given, on_terminal=_can_open_app()))


@kernelpair.command(short_help="Write a small file that stands in for a trace.")
@click.argument("trace", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="FILE", required=True, help="Such as a.kpair.")
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@comparison_options
def snapshot(trace: str, output: str, force: bool, **given: Any) -> None:
    """Write a file that is small enough to commit, and that stands in for TRACE in any command."""
    from kernelpair_tui.cli.snapshot import run_snapshot

    run_snapshot(make_request([trace], given), output, force=force)


@kernelpair.command(short_help="Print a PyTorch script that times one shape.")
@click.argument("traces", type=PATH, nargs=-1, required=True, metavar="A [B]")
@click.option("--shape", type=int, metavar="ID", help="Its id in the table (default the longest).")
@comparison_options
def reproduce(traces: tuple[str, ...], shape: int | None, **given: Any) -> None:
    """Print a PyTorch script that times a GEMM, attention or a convolution as a trace ran it.

    Name the same traces and options as for the report that gave the shape's id.
    """
    from kernelpair_tui.cli.reproduce import run_reproduce

    run_reproduce(make_request(traces, given), shape)


@kernelpair.command()
@comparison_options
def demo(**given: Any) -> NoReturn:
    """Open two bundled synthetic traces, AMD against NVIDIA."""
    from importlib.resources import files

    _open(make_request([str(files("kernelpair_samples") / name) for name in _DEMO], given))


@kernelpair.command("clear-cache")
def clear_cache() -> None:
    """Delete the cache of parsed traces."""
    from kernelpair.readers import cache

    say(f"Cleared the cache: {cache.clear_cache() / 1e6:,.1f} MB freed.")


@kernelpair.command(short_help="Print the script that sets up tab completion.")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that sets up tab completion. In your shell's start-up file:

    \b
      eval "$(kernelpair completion bash)"
      eval "$(kernelpair completion zsh)"
      kernelpair completion fish | source
    """
    from click.shell_completion import shell_complete

    shell_complete(kernelpair, {}, "kernelpair", "_KERNELPAIR_COMPLETE", f"{shell}_source")


def _can_open_app() -> bool:
    on_terminal = terminal_width(sys.stdin) and terminal_width(sys.stdout)
    return bool(on_terminal) and os.environ.get("TERM") != "dumb"


def _open(request: Request) -> NoReturn:
    if _can_open_app():
        from kernelpair_tui.app.launch import run_app

        sys.exit(run_app(request.a, request.b, request.options, request.further))
    if request.a is None:
        raise click.UsageError("Name one or two traces: the file picker needs a terminal.")
    from kernelpair_tui.cli.report import run_report

    sys.exit(run_report(request))
