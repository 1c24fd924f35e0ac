"""Order-preserving alignment of two sequences, by dynamic programming."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from kernelpair.support.arrays import Integers

Link = tuple[int, int]
Scores = NDArray[np.int32]
Path = Callable[[slice, slice], list[Link]]  # the `best_path` among these rows and columns

WINDOW = 700  # longer sequences are cut at landmarks, then aligned a window at a time
_LANDMARK = 8  # items in a row that must be equal, and unique on both sides
_NEAR = 4 * _LANDMARK  # equal items between landmarks this near need no search
_MIXING = np.uint64(0x9E3779B97F4A7C15)  # hashes them; a collision costs or adds one landmark


def best_path(scores: Scores) -> list[Link]:
    """The links with the highest total. Leaving an item out is free; 0 forbids a link."""
    rows, columns = scores.shape
    best = _totals(scores)
    links = []
    row = column = 0
    while row < rows and column < columns:
        here, score = best.item(row, column), scores.item(row, column)
        if score > 0 and here == best.item(row + 1, column + 1) + score:
            links.append((row, column))
            row, column = row + 1, column + 1
        elif here == best.item(row + 1, column):
            row += 1
        else:
            column += 1
    return links


def best_paths(scores: Scores) -> Scores:
    """`best_path` of many tables at once: for each table and row, its column or -1."""
    tables, rows, columns = scores.shape
    scores = scores.transpose(1, 2, 0)
    best = _totals(scores)
    here = best[:-1, :-1]
    links = (scores > 0) & (here == best[1:, 1:] + scores)
    leaves_row = links | (here == best[1:, :-1])
    found = np.full((rows, tables), -1, np.int32)
    column, table, across = np.zeros(tables, int), np.arange(tables), np.arange(columns)[:, None]
    for row in range(rows):  # each walk goes along the row, to the first cell that leaves it
        ahead = leaves_row[row] & (across >= column)
        stop = ahead.argmax(axis=0)
        inside = ahead[stop, table]
        linked = inside & links[row, stop, table]
        found[row, linked] = stop[linked]
        column = np.where(inside, stop + linked, columns)
    return found.T


def _totals(scores: Scores) -> Scores:
    """The best total from each cell on, so that a walk prefers the earliest of equal links."""
    backward = np.ascontiguousarray(scores[::-1, ::-1])
    best = np.zeros((len(scores) + 1, scores.shape[1] + 1, *scores.shape[2:]), np.int32)
    for gains, diagonal, above, row in zip(
        backward, best[:, :-1], best[:, 1:], best[1:, 1:], strict=False
    ):
        np.maximum.accumulate(np.maximum(diagonal + gains, above), out=row)
    return best[::-1, ::-1]


def align(a: Integers, b: Integers, path: Path) -> list[Link]:
    """Like `best_path`, in linear time. Items of `a` and `b` are equal where they surely match."""
    if max(len(a), len(b)) <= WINDOW:
        return path(slice(0, len(a)), slice(0, len(b)))
    ours, theirs = a.tolist(), b.tolist()
    links: list[Link] = []
    row = column = 0
    for next_row, next_column in [*_landmarks(a, b), (len(a), len(b))]:
        rows, columns = range(row, next_row), range(column, next_column)
        is_alike = len(rows) <= _NEAR and ours[row:next_row] == theirs[column:next_column]
        links += zip(rows, columns, strict=True) if is_alike else _windowed(rows, columns, path)
        row, column = next_row, next_column
    return links


def _windowed(rows: range, columns: range, path: Path) -> list[Link]:
    links: list[Link] = []
    while rows and columns:
        part = min(1.0, WINDOW / max(len(rows), len(columns)))
        height, width = (max(round(len(x) * part), min(len(x), 64)) for x in (rows, columns))
        found = path(slice(rows[0], rows[0] + height), slice(columns[0], columns[0] + width))
        done = height, width
        if part < 1:  # the far end of a window cannot see what follows it
            found = [(r, c) for r, c in found if r < 0.7 * height and c < 0.7 * width]
            done = (found[-1][0] + 1, found[-1][1] + 1) if found else (0, 0)
            if done[0] < height / 4 and done[1] < width / 4:
                done = max(done[0], height // 2), max(done[1], width // 2)
        links += [(rows[r], columns[c]) for r, c in found]
        rows, columns = rows[done[0] :], columns[done[1] :]
    return links


def _landmarks(a: Integers, b: Integers) -> list[Link]:
    """Well-spaced places at which both sequences run the same unique stretch, in order."""
    unique = []
    for side in (a.astype(np.uint64), b.astype(np.uint64)):
        grams = np.zeros(max(len(side) - _LANDMARK + 1, 0), np.uint64)
        for offset in range(_LANDMARK):
            grams = grams * _MIXING + side[offset : offset + len(grams)]
        hashes, places, counts = np.unique(grams, return_index=True, return_counts=True)
        unique.append((hashes[counts == 1], places[counts == 1]))
    (ours, rows), (theirs, columns) = unique
    _, in_a, in_b = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
    in_order = np.argsort(rows[in_a])
    rows, columns = rows[in_a][in_order], columns[in_b][in_order]
    # Of each stretch that is shifted alike, the last, and those that do not overlap before it.
    lasts = np.flatnonzero(np.diff(columns - rows, append=len(b) + 1))
    places = np.arange(len(rows))
    spaced = (lasts[lasts.searchsorted(places)] - places) % _LANDMARK == 0
    row, column = rows[spaced].tolist(), columns[spaced].tolist()
    return [(row[index], column[index]) for index in _longest_rise(column)][::-1]


def _longest_rise(values: list[int]) -> Iterator[int]:
    """The positions of a longest increasing subsequence, from its end."""
    ends, last, previous = [-1], [-1], []
    for index, value in enumerate(values):
        if value > ends[-1]:
            previous.append(last[-1])
            ends.append(value)
            last.append(index)
        else:
            length = bisect_left(ends, value)
            previous.append(last[length - 1])
            ends[length], last[length] = value, index
    index = last[-1]
    while index >= 0:
        yield index
        index = previous[index]
