"""Tells apart the distinct kernels that share one short name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from typing import TYPE_CHECKING

from kernelpair.support.text import shorten

if TYPE_CHECKING:
    from kernelpair.model.kernel import Kernel
    from kernelpair.model.pairs import Pair

_WORD = re.compile(r"[^\W_]+")
_MOST_WORDS, _LONGEST_WORD = 2, 16


def told_apart(kernels: Iterable[Kernel]) -> dict[str, str]:
    """By the name in the file: `memcpy HtoD [Pinned]`. Unique short names get no entry."""
    alike = defaultdict[str, dict[str, str]](dict)
    for kernel in kernels:
        alike[kernel.short_name][kernel.name] = kernel.demangled
    return {
        name: f"{short_name} [{mark}]"
        for short_name, names in alike.items()
        if len(names) > 1
        for name, mark in zip(names, _marks(list(names.values())), strict=True)
    }


def lookalikes(pair: Pair) -> dict[str, str]:
    """The same for a pair whose sides would seem to run one kernel, and do not."""
    if pair.match == "same":
        return {}
    a, b = ([use.site.kernel for use in uses] for uses in (pair.a, pair.b))
    same = {x.identity for x in a} & {x.identity for x in b}
    shared = {x.short_name for x in a} & {x.short_name for x in b}
    return told_apart(x for x in (*a, *b) if x.short_name in shared and x.identity not in same)


def _marks(names: list[str]) -> list[str]:
    """The first words in which they differ. Where a few words do not do, they are numbered."""
    marks: list[tuple[str, ...]] = [() for _ in names]
    for words in zip_longest(*map(_WORD.findall, names), fillvalue="-"):
        if len(set(words)) == 1:
            continue
        seen = defaultdict[tuple[str, ...], set[str]](set)
        for mark, word in zip(marks, words, strict=True):
            seen[mark].add(word)
        marks = [
            (*mark, word) if len(seen[mark]) > 1 else mark
            for mark, word in zip(marks, words, strict=True)
        ]
        if len(set(marks)) == len(marks):
            break
    said = [" ".join(shorten(x, _LONGEST_WORD) for x in mark[:_MOST_WORDS]) for mark in marks]
    return said if len(set(said)) == len(said) else [f"#{n + 1}" for n in range(len(said))]
