"""The options that every command takes, and the traces and Options that they come to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from kernelpair.model.corrections import FILE_NAME, Corrections
from kernelpair.model.options import Options, TraceInput
from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath
from kernelpair_tui.values import parse_each, parse_steps

Function = TypeVar("Function", bound=Callable[..., Any])

# Click checks nothing of a path: whoever opens it can say better what is wrong.
PATH = click.Path(readable=False)
_PHASES = ("prefill", "decode", "mixed", "forward", "backward", "optimizer")


@dataclass(frozen=True)
class Request:
    a: TraceInput | None
    b: TraceInput | None
    options: Options
    further: tuple[tuple[TraceInput, ...], ...] = ((), ())  # each side's runs after its first

    @property
    def files(self) -> list[FilePath]:
        traces = [trace for trace in (self.a, self.b, *chain(*self.further)) if trace]
        own = (x for t in traces for x in (t.path, t.execution_trace, t.shapes_from) if x)
        corrections = self.options.corrections
        named = [] if isinstance(corrections, Corrections | None) else [corrections]
        return [*own, *named, *self.options.rules, *self.options.gpus]


def _complete_phase(_: click.Context, __: click.Parameter, start: str) -> list[CompletionItem]:
    return [CompletionItem(phase) for phase in _PHASES if phase.startswith(start)]


_OPTIONS = (
    click.option(
        "--phase",
        metavar="NAME",
        shell_complete=_complete_phase,
        help="Compare only this phase, such as prefill or decode.",
    ),
    click.option("--steps", metavar="RANGE", help="Compare only these steps: 5, 5-20, 5- or -20."),
    click.option("--rank", metavar="N[,N]", help="The rank to use: one for both, or A's and B's."),
    click.option("--device", metavar="N[,N]", help="The GPU to use: one for both, or A's and B's."),
    click.option(
        "--rules",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="Your own rules for classifying kernels. May be repeated.",
    ),
    click.option(
        "--corrections", type=PATH, metavar="FILE", help=f"Use this in place of ./{FILE_NAME}."
    ),
    click.option("--no-corrections", is_flag=True, help=f"Leave ./{FILE_NAME} out."),
    click.option(
        "--layer-marker", metavar="REGEX", help="Matches a kernel that runs once in each layer."
    ),
    click.option(
        "--layers", metavar="N[,N]", help="The number of layers: one for both, or A's and B's."
    ),
    click.option(
        "--execution-trace",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="A PyTorch execution trace, for exact dataflow. Give it once for A, again for B.",
    ),
    click.option(
        "--shapes-from",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="A graph's capture or an eager trace, to borrow shapes from. Once for A, again for B.",
    ),
    click.option(
        "--gpus", type=PATH, metavar="FILE", multiple=True, help="The peaks of further GPUs."
    ),
    click.option(
        "--min-group",
        type=int,
        metavar="N",
        help=f"Fewest operators in an elementwise group to fuse (default {Options.min_group}).",
    ),
    click.option(
        "--max-group",
        type=int,
        metavar="N",
        help=f"Most operators in one (default {Options.max_group}).",
    ),
    click.option("-j", "--jobs", type=int, metavar="N", help="Cores to read with (default all)."),
    click.option("--no-cache", is_flag=True, help="Neither read nor write the cache."),
)


def comparison_options(command: Function) -> Function:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def make_request(paths: Sequence[str], given: dict[str, Any]) -> Request:
    """`given` holds the values of `comparison_options`."""
    paths, further = _first_and_further(paths)
    ranks, devices = parse_each("--rank", given["rank"]), parse_each("--device", given["device"])
    if len(paths) == 1 and (ranks[0] != ranks[1] or devices[0] != devices[1]):
        paths = [*paths, *paths]  # two ranks or two GPUs of one recording
    graphs, lenders = (
        _for_each(flag, given[name], len(paths))
        for flag, name in (
            ("--execution-trace", "execution_trace"),
            ("--shapes-from", "shapes_from"),
        )
    )
    if not paths and (given["rank"] or given["device"]):
        option = "--rank" if given["rank"] else "--device"
        raise InputError(option, "No trace is named for it to choose from.", "Name the trace too.")
    if "" in chain(paths, *further):
        raise InputError('""', "A trace's name is empty.", "Check the variable that holds it.")
    a, b = (
        TraceInput(paths[n], ranks[n], devices[n], graphs[n], lenders[n])
        if n < len(paths)
        else None
        for n in range(2)
    )
    runs = (tuple(TraceInput(x, ranks[n], devices[n]) for x in further[n]) for n in range(2))
    return Request(a, b, _options(given), tuple(runs))


def _for_each(flag: str, files: Sequence[str], traces: int) -> list[str | None]:
    """A's file and B's. An empty name stands for none."""
    if len(files) > traces:
        cause = "It is given more often than there are traces."
        raise InputError(flag, cause, "Give it once for A, and again for B.")
    return [*(file or None for file in files), None, None]


def _first_and_further(words: Sequence[str]) -> tuple[Sequence[str], list[Sequence[str]]]:
    """`A1 A2 vs B1 B2` gives A1 and B1, and each side's other runs."""
    if "vs" not in words or len(words) == 1:
        if len(words) > 2:
            raise click.UsageError(
                f"Name one or two traces, not {len(words)}. Put 'vs' between repeated runs of A and"
                " of B, or follow many runs with 'kernelpair trend'."
            )
        return words, [(), ()]
    a, b = words[: words.index("vs")], words[words.index("vs") + 1 :]
    if not a or not b or "vs" in b:
        raise click.UsageError("Put one 'vs' between the runs of A and the runs of B.")
    return [a[0], b[0]], [a[1:], b[1:]]


def _corrections(given: dict[str, Any]) -> str | None:
    named, off = given["corrections"], given["no_corrections"]
    if off and named is not None:
        raise click.UsageError("Give --corrections or --no-corrections, not both.")
    is_found = Path(FILE_NAME).is_file() and Path(FILE_NAME) not in map(Path, given["rules"])
    return named or (FILE_NAME if is_found and not off else None)


def _options(given: dict[str, Any]) -> Options:
    layers = parse_each("--layers", given["layers"])
    least = Options.min_group if given["min_group"] is None else given["min_group"]
    most = max(Options.max_group, least) if given["max_group"] is None else given["max_group"]
    options = Options(
        phase=given["phase"],
        steps=None if given["steps"] is None else parse_steps(given["steps"]),
        rules=given["rules"],
        gpus=given["gpus"],
        corrections=_corrections(given),
        layer_marker=given["layer_marker"],
        layers=layers[0] if layers[0] == layers[1] else layers,
        min_group=least,
        max_group=most,
        jobs=given["jobs"],
        cache=not given["no_cache"],
    )
    options.check()  # before the app takes over the terminal
    return options
