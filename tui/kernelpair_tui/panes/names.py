"""Shortens kernel names so that what tells them apart stays."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from rich.text import Text

from kernelpair_tui.widgets.text import shorten

BETWEEN_SIDES = " │ "
# `2 x triton_red rms_norm 0 [a mark] +3`: a count, the name, and what must stay.
_PARTS = re.compile(r"([\d.,]+ x |or )?(.*?)((?: \[[^\]]*\])?(?: \+\d+)?)")
_TILE = re.compile(r"\d+x\d+(?:x\d+)?")
_WORD_START = re.compile(r"(?<=_)(?=.{7})|(?<=[a-z])(?=[A-Z].{6})")  # with enough left to read
_LEAST_FAMILY = 7  # characters; a shorter first word, as in `mul bf16`, is the kernel's meaning
_ROOM_FOR_A_COUNT = 22
_ROOM_FOR_BOTH_ENDS = 17


class Abbreviator:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        # `triton_red` is a family. `add_rmsnorm` in `add_rmsnorm (no quant)` is the kernel.
        heads = Counter(x.partition(" ")[0] for x in self._names if re.match(r"\S+_\S+ \w", x))
        self._families = {x for x, n in heads.items() if n > 1 and len(x) >= _LEAST_FAMILY}

    def __call__(self, text: Text, width: int, beside: str = "") -> Text:
        """`beside` is the name that it stands next to."""
        if text.cell_len <= width or not (parts := _PARTS.fullmatch(text.plain)):
            return shorten(text, width)
        before, name, after = parts.groups("")
        before = "" if before.endswith(" x ") and width < _ROOM_FOR_A_COUNT else before
        if (room := width - len(before) - len(after)) < _LEAST_FAMILY:
            return shorten(text, width, middle=True)
        is_ambiguous = any(x != name and x.startswith(name[: room - 1]) for x in self._names)
        ways = self._ways(name, beside, by_its_end=is_ambiguous and room < _ROOM_FOR_BOTH_ENDS)
        if not (short := next((way for way in ways if len(way) <= room), "")):
            family, _, rest = name.partition(" ")
            kept = rest if family in self._families else name
            short = shorten(Text(kept), room, middle=is_ambiguous).plain
        return Text(f"{before}{short}{after}", text.spans[0].style if text.spans else text.style)

    def both(self, text: Text, width: int) -> Text:
        """Of A's name and B's in one cell. What the shorter leaves goes to the longer."""
        a, between, b = text.plain.partition(BETWEEN_SIDES)
        if not b or text.cell_len <= width:
            return self(text, width)
        room = width - len(between)
        first = self(Text(a), max(room // 2, room - len(b)), b)
        return Text.assemble(first, between, self(Text(b), room - first.cell_len, a))

    def _ways(self, name: str, beside: str, *, by_its_end: bool) -> Iterator[str]:
        """The name, and then ways to say less of it that cut no word."""
        yield name
        family, _, rest = name.partition(" ")
        maker = re.split("[_ ]", name)[0]
        if tile := _TILE.search(rest):
            yield from (f"{maker} {rest}", f"{maker} {tile[0]}")
            # Beside another library's GEMM, the library says more than the tile.
            yield f"…{tile[0]}" if not beside or maker in beside else f"{maker}…"
        elif family in self._families:
            yield from (f"{maker} {rest}", f"…{rest}")
        elif rest:
            words = name.split()
            yield from (" ".join(words[:n]) + "…" for n in range(len(words) - 1, 0, -1))
        elif by_its_end:
            ends = (name[word.start() :] for word in _WORD_START.finditer(name))
            yield from (f"…{x}" for x in ends if sum(y.endswith(x) for y in self._names) < 2)
