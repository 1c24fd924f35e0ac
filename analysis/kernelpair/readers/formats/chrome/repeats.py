"""Reads the events whose form it has met before, without decoding them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from kernelpair.readers.formats.chrome import digits, matching
from kernelpair.readers.formats.chrome.batches import LONGEST_US
from kernelpair.readers.formats.chrome.columns import Collector
from kernelpair.readers.formats.chrome.decoding import decode_sound
from kernelpair.readers.formats.chrome.forms import NUMBERS, TIMES, form_of
from kernelpair.readers.recording import Columns, rows
from kernelpair.support.arrays import Integers, Positions, groups

# Learning a form costs as much as decoding 30 events. Any event may be the one that is learned, so
# common forms come first, and a trace in which nothing repeats loses little.
_LEARNED_A_PIECE = 8


class Repeats:
    def __init__(self, collector: Collector) -> None:
        self._collector, self._tree = collector, matching.FormTree()
        # Of each form: its Home, its number there, and where each of its NUMBERS stands.
        self._homes, self._numbers = np.zeros((2, matching.NODES), np.int32)
        slots = np.zeros((3, matching.NODES, len(NUMBERS)), np.int64)
        self._points, self._layouts, self._constants = slots
        self._waiting: list[tuple[Positions, Integers, NDArray[np.void]]] = []

    def read(self, piece: bytes) -> bool:
        """Give all its events to the collector. If the piece may be damaged, give none."""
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
        if len(kept := self._homes.take(forms).astype(np.bool_).nonzero()[0]):
            forms = forms.take(kept)
            points = self._points.take(forms, axis=0)
            points += starts.take(kept).repeat(len(NUMBERS)).reshape(points.shape)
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
        layouts = self._layouts.take(forms, axis=0)
        whole, thousandths = digits.numbers(texts, layouts)
        whole += self._constants.take(forms, axis=0)
        columns = dict(zip(NUMBERS, whole.T, strict=True))
        columns |= {"place": places, "number": self._numbers.take(forms)}
        columns["usable"] = (columns["start"] < LONGEST_US) & (columns["duration"] < LONGEST_US)
        for name, fraction in zip(TIMES, thousandths.T, strict=False):
            columns[name] = columns[name] * 1000 + fraction
        return {table: rows(columns, mine) for table, mine in groups(self._homes.take(forms))}

    def _learn(self, text: bytes) -> None:
        if len(text) > matching.LONGEST or self._tree.is_full or not (form := form_of(text)):
            return
        if home := self._collector.home_of(form.event):
            number = self._tree.add(form, text)
            self._homes[number], self._numbers[number] = home
            self._points[number] = [slot.point for slot in form.slots]
            self._layouts[number] = [slot.layout for slot in form.slots]
            self._constants[number] = [slot.constant for slot in form.slots]
