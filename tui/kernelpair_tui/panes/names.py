"""Shortens kernel names so that what tells them apart stays."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from rich.text import Text

from kernelpair_tui.widgets.text import shorten

# `2 x triton_red rms_norm 0 +3`: a count, the name, and the number of other kernels.
_PARTS = re.compile(r"([\d.,]+ x |or )?(.*?)( \+\d+)?")
_LEAST_FAMILY = 7  # characters; a shorter first word, as in `mul bf16`, is the kernel's meaning
_ROOM_FOR_A_COUNT = 22


class Abbreviator:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        heads = Counter(name.partition(" ")[0] for name in self._names if " " in name)
        self._families = {
            x for x, n in heads.items() if n > 1 and len(x) >= _LEAST_FAMILY and "_" in x
        }

    def __call__(self, text: Text, width: int) -> Text:
        """First the family goes, as `triton_red` or `nvjet_tst`. Then the end, or the middle."""
        if text.cell_len <= width or not (parts := _PARTS.fullmatch(text.plain)):
            return shorten(text, width)
        before, name, after = parts.groups("")
        before = before if width >= _ROOM_FOR_A_COUNT or before == "or " else ""
        if (room := width - len(before) - len(after)) < _LEAST_FAMILY:
            return shorten(text, width)
        family, _, rest = name.partition(" ")
        if family in self._families and len(name) > room:
            shorter = (f"{family.partition('_')[0]} {rest}", f"…{rest}")
            name = next((each for each in shorter if len(each) <= room), rest)
            short = shorten(Text(name), room, middle=True)
        else:
            start = name[: room - 1]
            is_ambiguous = any(x != name and x.startswith(start) for x in self._names)
            short = shorten(Text(name), room, middle=is_ambiguous and name in self._names)
        return Text(f"{before}{short}{after}", text.spans[0].style if text.spans else text.style)
