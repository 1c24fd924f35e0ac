"""Colours and marks. Marks carry the meaning; colour only repeats it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.text import Text

from kernelpair.support.text import duration

if TYPE_CHECKING:
    from kernelpair.model.pairs import Pair, Times

SIDE = {"a": "cyan", "b": "magenta"}
SEVERITY = {"error": ("X", "bold red"), "warning": ("!", "bold yellow"), "info": ("i", "dim")}
_MATCHES = {
    "same": "same kernel",
    "counterpart": "counterpart",
    "regrouped": "regrouped",
    "only_a": "only in A",
    "only_b": "only in B",
}
NOISE = "≈"


def side_name(side: str | None) -> Text:
    return Text.styled(side.upper(), f"bold {SIDE[side]}") if side else Text()


def match_in_words(pair: Pair) -> str:
    """`counterpart: same operation and shapes`."""
    words = _MATCHES[pair.match]
    return pair.reason if pair.reason.startswith(words) else f"{words}: {pair.reason}"


def gap_style(gap_us: float, within_noise: bool) -> str:
    """The colour of the slower side."""
    return "dim" if within_noise or not gap_us else SIDE["ab"[gap_us < 0]]


def gap_in_words(times: Times) -> Text:
    if not times.gap_us:
        return Text("no gap")
    noise = " (within noise)" if times.within_noise else ""
    words = f"{'AB'[times.gap_us < 0]} slower by {duration(abs(times.gap_us))}{noise}"
    return Text.styled(words, gap_style(times.gap_us, times.within_noise))
