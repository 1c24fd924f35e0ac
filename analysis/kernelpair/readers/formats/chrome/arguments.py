"""An operator's recorded arguments, from their JSON text. What cannot be read is left empty."""

from __future__ import annotations

from typing import Any

import msgspec

from kernelpair.model.trace import Arguments, Inputs
from kernelpair.readers.formats import repair
from kernelpair.readers.formats.chrome.events import Int64
from kernelpair.support.text import printable


def read_inputs(shapes: bytes, dtypes: bytes) -> Inputs | None:
    found = _sizes(shapes)
    return Inputs(found, (_texts(dtypes) + ("",) * len(found))[: len(found)]) if found else None


def read_arguments(scalars: bytes, strides: bytes) -> Arguments | None:
    return Arguments(_texts(scalars), _sizes(strides)) if scalars or strides else None


def _listed(raw: bytes) -> list[Any]:
    try:
        value = repair.loads(raw) if raw else None
    except ValueError:
        return []
    return value if isinstance(value, list) else []


def _texts(raw: bytes) -> tuple[str, ...]:
    return tuple(printable(text) if isinstance(text, str) else "" for text in _listed(raw))


def _sizes(raw: bytes) -> tuple[tuple[int, ...], ...]:
    def of_one(sizes: Any) -> tuple[int, ...]:
        try:
            return msgspec.convert(sizes, tuple[Int64, ...], strict=False)
        except msgspec.ValidationError:  # a list of tensors
            return ()

    return tuple(map(of_one, _listed(raw)))
