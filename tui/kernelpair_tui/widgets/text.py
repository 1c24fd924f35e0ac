"""Small pieces of text: bars, labelled values and key hints."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.text import Text

KEY = "bold green"
LEVELS = "▁▂▃▄▅▆▇█"


def file_size(size: int) -> str:
    scale, unit = (1e9, "GB") if size >= 1e9 else (1e6, "MB") if size >= 1e6 else (1e3, "kB")
    return f"{size / scale:.1f} {unit}"


def gauge(share: float, width: int, style: str) -> Text:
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


def key_hints(keys: Sequence[tuple[str, str]], width: int, *, keep: int = 2) -> Text:
    """As many as fit, and always the last `keep`."""
    shown = list(keys)
    while len(shown) > keep and hints(shown).cell_len > width:
        del shown[-keep - 1]
    return shorten(hints(shown), width)
