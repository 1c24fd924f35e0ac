"""Help and the command palette's entries, both made from the key bindings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.binding import Binding
from textual.dom import DOMNode

from kernelpair_tui.panes import look
from kernelpair_tui.widgets.text import KEY, Fields

_MARKS = (
    ("A-B", "above 0, A is slower; times are for one step"),
    ("A/B", "above 1, A is slower"),
    ("▇▇", "the size of the gap, in the slower side's colour"),
    (look.NOISE, "the gap is within the noise between steps"),
    ("=", "the same kernel on both sides"),
    ("~", "different kernels that do the same work"),
    ("*", "the same work in a different number of kernels"),
    ("A B", "on that side only"),
    ("?", "paired with low confidence"),
    ("name +2", "and two more kernels; enter lists them"),
    ("name [x]", "one of several kernels of that name, with a word of its full name"),
    ("▸ ▾", "like layers, added up; space opens or closes them"),
    ("!", "a layer that stands out from its kind"),
    ("X ! i", "an error, a warning, a note"),
)


def own_bindings(*classes: type[DOMNode]) -> Iterator[Binding]:
    for owner in classes:
        yield from (binding for binding in owner.BINDINGS if isinstance(binding, Binding))


def keys_of(binding: Binding) -> str:
    return binding.key.replace(",", " ").replace("comma", ",")


def help_page(sections: Mapping[str, Iterable[Binding]], width: int) -> RenderableType:
    blocks = [
        _block(title, [(keys_of(b), b.description) for b in bindings], KEY)
        for title, bindings in sections.items()
    ]
    blocks.insert(1, _block("Marks", _MARKS, "bold"))
    columns = max(min(width // 58, 3), 1)
    grid = Table.grid(padding=(0, 3))
    each = -(-len(blocks) // columns)
    grid.add_row(*(Group(*blocks[start : start + each]) for start in range(0, len(blocks), each)))
    return grid


def _block(title: str, rows: Sequence[tuple[str, str]], style: str) -> RenderableType:
    table = Fields((Text(key, style), meaning) for key, meaning in rows)
    return Group(Text(title, "bold underline"), table, Text())
