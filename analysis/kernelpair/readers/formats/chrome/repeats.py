"""Reads the events whose form it has met before, without decoding them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from kernelpair.readers.formats.chrome import digits, matching
from kernelpair.readers.formats.chrome.batches import LONGEST_US
from kernelpair.readers.formats.chrome.columns import Collector
from kernelpair.readers.formats.chrome.decoding import decode_sound
from kernelpair.readers.formats.chrome.forms import form_of
from kernelpair.readers.formats.chrome.tables import Home
from kernelpair.readers.recording import Columns, rows
from kernelpair.support.arrays import Integers, Positions, groups

# Learning a form costs as much as decoding 30 events. Any event may be the one that is learned, so
# common forms come first, and a trace in which nothing repeats loses little.
_LEARNED_A_PIECE = 8
_PATIENCE = 8  # after so many pieces with no known form, only one piece in so many is tried


class Repeats:
    def __init__(self, collector: Collector) -> None:
        self._collector, self._tree = collector, matching.FormTree()
        # Of each form: its Home, its number there, and where its start, duration and id stand.
        self._homes, self._numbers = np.zeros((2, matching.NODES), np.int32)
        self._points, self._layouts = np.zeros((2, matching.NODES, 3), np.intp)
        self._waiting: list[tuple[Positions, Integers, NDArray[np.void]]] = []
        self._fruitless = 0

    def read(self, piece: bytes) -> bool:
        """Give all its events to the collector, or else none: the piece may be damaged."""
        self._fruitless += 1
        if self._fruitless > _PATIENCE and self._fruitless % _PATIENCE:
            return False
        starts = matching.event_starts(piece)
        if not len(starts) or starts[0]:
            return False
        ends = np.append(starts[1:], len(piece))
        forms = self._tree.match(piece, starts, ends)
        first = self._collector.make_room(len(starts))
        new = (forms == matching.UNKNOWN).nonzero()[0]
        texts = [piece[a:z] for a, z in zip(starts[new].tolist(), ends[new].tolist(), strict=True)]
        if texts:
            events = decode_sound(b"".join(texts))
            if events is None or len(events) != len(texts):
                return False
            self._collector.add(events, (first + new).tolist())
        if len(texts) < len(starts):
            self._fruitless = 0
        if len(kept := self._homes.take(forms).astype(np.bool_).nonzero()[0]):
            forms = forms.take(kept)
            points = self._points.take(forms, axis=0)
            points += starts.take(kept).repeat(3).reshape(points.shape)
            self._waiting.append((first + kept, forms, digits.around(piece, points)))
        for text in texts[:: len(texts) // _LEARNED_A_PIECE + 1]:
            self._learn(text)
        return True

    def take(self) -> dict[int, Columns]:
        """The rows of each table since the last call, for `Collector.flush`."""
        if self._tree.is_full:
            self._tree = matching.FormTree()
        if not self._waiting:
            return {}
        places, forms, texts = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting.clear()
        whole, thousandths = digits.numbers(texts, self._layouts.take(forms, axis=0))
        start, duration, ids = whole.T
        columns: Columns = {
            "place": places,
            "number": self._numbers.take(forms),
            "start": start * 1000 + thousandths[:, 0],
            "duration": duration * 1000 + thousandths[:, 1],
            "usable": np.maximum(start, duration) < LONGEST_US,
            "id": ids,
        }
        return {table: rows(columns, mine) for table, mine in groups(self._homes.take(forms))}

    def _learn(self, text: bytes) -> None:
        if len(text) > matching.LONGEST or self._tree.is_full or not (form := form_of(text)):
            return
        event = form.event
        if not (found := self._collector.home_of(event)):
            return
        home, number = found
        own = event.args.record_id if home == Home.SPANS else event.args.correlation
        slots = [x for x in (form.time(event.ts), form.time(event.dur), form.id(own)) if x]
        if home == Home.NOWHERE or len(slots) == 3:
            leaf = self._tree.add(form, text)
            self._homes[leaf], self._numbers[leaf] = home, number
            for at, slot in enumerate(slots):
                self._points[leaf, at], self._layouts[leaf, at] = slot.point, slot.layout
