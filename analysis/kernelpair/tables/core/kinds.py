"""What a field can hold. Its kind gives its JSON type, its wording and its sort."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from kernelpair.support.text import duration

# `names` come one to a line and may lose their middle; `prose` goes under its row.
Style = Literal["text", "number", "gap", "names", "prose"]


@dataclass(frozen=True)
class Kind:
    json: str  # the JSON Schema type; of a list, that of its items
    words: Callable[[Any], str] = str
    style: Style = "text"
    is_list: bool = False
    choices: tuple[str, ...] = ()
    nullable: bool = False
    needs_verdict: bool = False  # not shown to people where the verdict is withheld

    @property
    def is_number(self) -> bool:
        return self.style in ("number", "gap")


def number(value: float) -> str:
    """`1,024`, `2.5`, `0.004`."""
    return f"{value:.1g}" if value < 0.01 else f"{value:,.2f}".rstrip("0").rstrip(".")


def ratio(value: float) -> str:
    if not 0 < value < math.inf:
        return "only A" if value else "only B"
    return "<0.01x" if value < 0.005 else f"{value:,.2f}x"


def maybe(kind: Kind) -> Kind:
    return replace(kind, nullable=True)


def list_of(kind: Kind) -> Kind:
    return replace(kind, words=lambda values: ", ".join(map(kind.words, values)), is_list=True)


def one_of(*choices: str, **worded: str) -> Kind:
    """A choice that is given as a keyword is shown to people in those words."""
    return Kind("string", lambda choice: worded.get(choice, choice), choices=(*choices, *worded))


TEXT = Kind("string")
PROSE = Kind("string", style="prose")
KERNEL = Kind("string", style="names")
SIDE = one_of(a="A", b="B")
FLAG = Kind("boolean", lambda flag: "yes" if flag else "no")
INDEX = Kind("integer", style="number")
COUNT = Kind("integer", number, "number")
NUMBER = Kind("number", number, "number")
FACTOR = Kind("number", "{:.1f}x".format, "number")
SHARE = Kind("number", lambda share: f"{share:.1%}" if share < 0.0995 else f"{share:.0%}", "number")
TIME = Kind("number", duration, "number")
GAP = Kind("number", lambda us: duration(us, signed=True), "gap", needs_verdict=True)
RATIO = Kind("number", ratio, "number", nullable=True, needs_verdict=True)  # JSON has no infinity
