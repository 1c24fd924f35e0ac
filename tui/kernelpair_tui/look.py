"""Colours, marks and small pieces of text. Marks carry the meaning; colour only repeats it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.segment import Segment
from rich.text import Text

from kernelpair.support.text import duration

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderableType, RenderResult

    from kernelpair.model.pairs import Pair, Times

SIDE = {"a": "cyan", "b": "magenta"}
KEY = "bold green"
SEVERITY = {"error": ("X", "bold red"), "warning": ("!", "bold yellow"), "info": ("i", "dim")}
MATCH = {
    "same": ("=", "same kernel"),
    "counterpart": ("~", "counterpart"),
    "regrouped": ("*", "regrouped"),
    "only_a": ("A", "only in A"),
    "only_b": ("B", "only in B"),
}
NOISE = "≈"
LEVELS = "▁▂▃▄▅▆▇█"


def side_name(side: str | None) -> Text:
    return Text.styled(side.upper(), f"bold {SIDE[side]}") if side else Text()


def match_in_words(pair: Pair) -> str:
    """`counterpart: same operation and shapes`."""
    words = MATCH[pair.match][1]
    return pair.reason if pair.reason.startswith(words) else f"{words}: {pair.reason}"


def gap_style(times: Times) -> str:
    """The colour of the slower side."""
    return "dim" if times.within_noise or not times.gap_us else SIDE["ab"[times.gap_us < 0]]


def gap(times: Times) -> Text:
    if not times.gap_us:
        return Text("0", "dim")
    mark = NOISE if times.within_noise else ""
    return Text(mark + duration(times.gap_us, signed=True), gap_style(times))


def gap_in_words(times: Times) -> Text:
    if not times.gap_us:
        return Text("no gap")
    noise = " (within noise)" if times.within_noise else ""
    words = f"{'AB'[times.gap_us < 0]} slower by {duration(abs(times.gap_us))}{noise}"
    return Text.styled(words, gap_style(times))


def time(microseconds: float) -> Text:
    return Text(duration(microseconds)) if microseconds else Text("-", "dim")


def spread(microseconds: float, deviation: float | None) -> str:
    return duration(microseconds) + (f" ± {duration(deviation)}" if deviation else "")


def ratio(value: float) -> str:
    if not 0 < value < math.inf:
        return "-"
    if value < 0.005:
        return "<0.01x"
    return f"{value:.2f}x" if value < 99.5 else f"{value:.0f}x"


def file_size(size: int) -> str:
    scale, unit = (1e9, "GB") if size >= 1e9 else (1e6, "MB") if size >= 1e6 else (1e3, "kB")
    return f"{size / scale:.1f} {unit}"


def calls(value: float) -> str:
    """A mean number of calls: `3`, `0.5`, `1,024`."""
    return f"{value:,.0f}" if value >= 10 else f"{round(value, 2) or value:.2g}"


def bar(share: float, width: int, style: str) -> Text:
    cells = min(share, 1) * width
    return Text.styled("▇" * round(cells) or "▏" * (cells > 0.1), style)


def sparkline(values: Sequence[int]) -> str:
    top = max(values)
    return "".join(LEVELS[(8 * value - 1) // top] if value else "·" for value in values)


def shorten(text: Text, width: int, *, middle: bool = False) -> Text:
    """Kernel and file names lose their middle, since their ends tell them apart."""
    if text.cell_len <= width:
        return text
    tail = width // 3 if middle and width > 8 and cell_len(text.plain) == len(text) else 0
    short = text.copy()
    short.truncate(max(width - tail, 1), overflow="ellipsis")
    return Text.assemble(short, text[-tail:]) if tail else short


class Fields:
    """Labelled values, without the empty ones. Strings are never read as markup.

    Rich's own table measures every cell twice, which is too slow for a pane that follows a cursor.
    """

    def __init__(self, rows: Iterable[tuple[str | Text, RenderableType]]) -> None:
        self._rows = [
            (
                Text.styled(label, "dim") if isinstance(label, str) else label,
                Text(value) if isinstance(value, str) else value,
            )
            for label, value in rows
            if value
        ]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        indent = max((label.cell_len for label, _ in self._rows), default=0) + 2
        options = options.update(width=max(options.max_width - indent, 8), height=None)
        for label, value in self._rows:
            for y, line in enumerate(console.render_lines(value, options, pad=False)):
                yield from () if y else Text.assemble(label).render(console)
                yield Segment(" " * (indent if y else indent - label.cell_len))
                yield from line
                yield Segment.line()


def hints(keys: Iterable[tuple[str, str]]) -> Text:
    return Text("  ").join(Text.assemble((key, KEY), " ", action) for key, action in keys)
