"""Tells which known form each event of a piece has, with no Python for each event."""

from __future__ import annotations

import numpy as np

from kernelpair.readers.formats.chrome.forms import Form
from kernelpair.support.arrays import Integers, Positions, rare

UNKNOWN = 0
NODES = 1 << 15
LONGEST = 1 << 14  # bytes of an event that has a form
_OPENS_OBJECT = np.isin(np.arange(256), list(b'" \t\r\n'))


def event_starts(piece: bytes) -> Positions:
    """A guess: the braces that open an object that is not a key's value."""
    text = np.frombuffer(piece, np.uint8)
    braces = rare(text[:-1] == ord("{"))
    likely = _OPENS_OBJECT.take(text[1:].take(braces))
    for before in (1, 2):
        likely &= text.take(braces - before) != ord(":")
    return braces.compress(likely)


class FormTree:
    """Forms of one length share a tree. Each fork looks at one byte in which its forms differ."""

    def __init__(self) -> None:
        self._roots = np.zeros(LONGEST + 2, np.intp)
        self._offsets = np.zeros(NODES, np.intp)  # 0 in a leaf, which leads to itself
        self._children = np.zeros((NODES, 256), np.uint16)
        self._lows, self._highs = np.full((2, NODES), b"", object)
        self._leaves: dict[bytes, int] = {}
        self._size = UNKNOWN + 1

    @property
    def is_full(self) -> bool:
        return self._size + 2 > NODES

    def match(self, piece: bytes, starts: Positions, ends: Positions) -> Integers:
        """The form of each event, as `add` numbered it. The events must tile the piece."""
        text, children = np.frombuffer(piece, np.uint8), self._children.reshape(-1)
        nodes = self._roots.take(ends - starts, mode="clip")
        while (offsets := self._offsets.take(nodes)).any():
            nodes = children.take((nodes << 8) + text.take(starts + offsets)).astype(np.intp)

        # The forks saw a few bytes of each event. Now check them all.
        lows, highs = self._lows.take(nodes).tolist(), self._highs.take(nodes).tolist()
        unknown = (nodes == UNKNOWN).nonzero()[0]
        for at, size in zip(unknown.tolist(), (ends - starts)[unknown].tolist(), strict=True):
            lows[at] = highs[at] = bytes(size)
        for exceeds, bounds in ((np.less, lows), (np.greater, highs)):
            if (wrong := exceeds(text, np.frombuffer(b"".join(bounds), np.uint8))).any():
                nodes[np.logical_or.reduceat(wrong, starts)] = UNKNOWN
        return nodes

    def add(self, form: Form, text: bytes) -> int:
        """Lead `text`, which has this form, to the form's number."""
        if (leaf := self._leaves.get(form.low)) is None:
            leaf = self._leaves[form.low] = self._new_node(0)
            self._children[leaf, ord("{")] = leaf
            self._lows[leaf], self._highs[leaf] = form.low, form.high
        ways: Integers = self._roots[len(text) :][:1]
        node = int(ways[0])
        while offset := int(self._offsets[node]):
            ways = self._children[node, form.low[offset] : form.high[offset] + 1]
            node = int(self._children[node, text[offset]])
        if node != leaf:
            ways[ways == node] = leaf if node == UNKNOWN else self._fork(node, leaf)
        return leaf

    def _fork(self, *leaves: int) -> int:
        lows, highs = (
            [np.frombuffer(texts[leaf], np.uint8) for leaf in leaves]
            for texts in (self._lows, self._highs)
        )
        offset = int(((lows[0] > highs[1]) | (lows[1] > highs[0])).argmax())
        fork = self._new_node(offset)
        for leaf in leaves:
            self._children[fork, self._lows[leaf][offset] : self._highs[leaf][offset] + 1] = leaf
        return fork

    def _new_node(self, offset: int) -> int:
        self._offsets[self._size] = offset
        self._size += 1
        return self._size - 1
