"""Names every pair of times in a result, so that those of several comparisons can be joined."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import fields, replace
from typing import Any, TypeVar

from kernelpair.model.comparison import StepTimes
from kernelpair.model.pairs import Times

Item = TypeVar("Item")
Place = tuple[Hashable, ...]
_NAMING = ("key", "stack", "kind", "name", "what", "fused_side", "shapes_agree")


def times_by_place(item: object) -> dict[Place, Times]:
    found: dict[Place, Times] = {}
    with_times(item, found.setdefault)
    return found


def with_times(item: Item, change: Callable[[Place, Times], Times], place: Place = ()) -> Item:
    """`item` with its times changed, and those of its rows, layers and pairs at any depth."""
    parent: Any = item
    changed: dict[str, object] = {}
    for field in fields(parent):
        value, inside = getattr(item, field.name), (*place, field.name)
        if isinstance(value, Times):
            changed[field.name] = change(inside, value)
        elif isinstance(value, StepTimes):
            changed[field.name] = with_times(value, change, inside)
        elif isinstance(value, tuple) and value and hasattr(value[0], "times"):
            seen: Counter[Place] = Counter()
            rows = []
            for row in value:
                name = name_of(row)
                seen[name] += 1
                rows.append(with_times(row, change, (*inside, name, seen[name])))
            changed[field.name] = tuple(rows)
    return replace(parent, **changed)  # type: ignore[no-any-return]


def name_of(row: object) -> Place:
    return tuple(getattr(row, field, None) for field in _NAMING)
