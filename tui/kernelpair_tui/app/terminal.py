"""Fitting in with the terminal: its own colours, and ASCII where it cannot show more."""

from __future__ import annotations

import os
import sys
from dataclasses import replace

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import BUILTIN_THEMES

# Only the default colours and the basic eight: whoever set up the terminal made those legible.
THEME = replace(
    BUILTIN_THEMES["ansi-dark"],
    name="terminal",
    variables={
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "border": "ansi_green",
        "border-blurred": "ansi_default",
        "block-cursor-background": "ansi_default",
        "block-cursor-text-style": "reverse",
        "block-cursor-blurred-text-style": "reverse",
        "input-selection-foreground": "ansi_black",
    },
)

_ASCII = {
    glyph: plain
    for glyphs, plain in {
        "─━": "-",
        "│┃▏": "|",
        "╭╮╰╯┏┓┗┛": "+",
        "█▌▇": "#",
        "▓▅▆": "=",
        "▒◆": "*",
        "▸": "+",
        "▾": "-",
        "░▃▄": ":",
        "▁▂": "_",
        "·": ".",
        "≈±…": "~",
        "↑▲": "^",
        "↓▼": "v",
        "└": "`",
    }.items()
    for glyph in glyphs
}


def needs_ascii() -> bool:
    """Textual draws on standard error, which Python calls UTF-8 even in the C locale."""
    encoding = sys.__stderr__.encoding if sys.__stderr__ else ""
    # In its UTF-8 mode Python has overwritten LC_CTYPE.
    ctype = None if sys.flags.utf8_mode else os.environ.get("LC_CTYPE")
    locale = os.environ.get("LC_ALL") or ctype or os.environ.get("LANG")
    return locale in ("C", "POSIX") or not encoding.lower().startswith("utf")


class AsciiFilter(LineFilter):
    """Replaces each character that is not ASCII on its way to the screen, keeping its width."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            segment if segment.text.isascii() else segment._replace(text=_plain(segment.text))
            for segment in segments
        ]


def _plain(text: str) -> str:
    return "".join(c if c.isascii() else _ASCII.get(c) or "?" * cell_len(c) for c in text)
