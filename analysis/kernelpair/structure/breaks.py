"""Tells the stretches that end a stack from those that only join two layers.

The end of a stack holds work that its neighbours lack: a final norm, a head, sampling, the next
embedding. Each sign is weighed, because stray kernels can fake any single one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from statistics import median_low

from kernelpair.structure import traits as t
from kernelpair.structure.mixers import Mixer
from kernelpair.structure.stretch import Stretch

_PEERS = 3  # on each side; in a two-layer model the middle one of them is a break itself
_REACH = 24
_MANY_NEW_KERNELS = 6


class Break(IntEnum):
    NONE = 0
    MISSING_MIXER = 1  # two layers' worth of kernels: the mixer between them was lost or renamed
    WEAK = 2
    CERTAIN = 3


def find_breaks(mixers: Sequence[Mixer], stretches: Sequence[Stretch]) -> list[Break]:
    """One verdict for each stretch; `stretches[i]` lies between mixers `i` and `i + 1`."""
    shapes = [(mixers[i].kind, mixers[i + 1].kind, x.ffn) for i, x in enumerate(stretches)]
    known: dict[tuple[object, ...], Break] = {}
    verdicts = []
    for i, stretch in enumerate(stretches):
        low, high = max(i - _REACH, 0), i + _REACH + 1
        key = (i - low, *stretches[low:high])
        if key not in known:
            left = [stretches[j] for j in range(i - 1, low - 1, -1) if shapes[j] == shapes[i]]
            right = [
                x for j, x in enumerate(stretches[i + 1 : high]) if shapes[i + 1 + j] == shapes[i]
            ]
            adjacent = [*stretches[max(i - 1, 0) : i], *stretches[i + 1 : i + 2]]
            known[key] = (
                Break.CERTAIN
                if _samples_or_embeds(stretch, stretches[low:high])
                else _judge(stretch, left[:_PEERS], right[:_PEERS], adjacent)
            )
        verdicts.append(known[key])
    _drop_unsupported(verdicts, stretches)
    return verdicts


def _samples_or_embeds(stretch: Stretch, around: Sequence[Stretch]) -> bool:
    """Holds for breaks that follow each other too, as after the passes of a draft model."""
    return any(
        sum(stretch.tokens[i] in other.light for other in around) <= (len(around) + 1) // 2
        for i in _middle(stretch)
        if stretch.traits[i] & (t.SAMPLING | t.EMBEDDING)
    )


def _judge(
    stretch: Stretch, left: list[Stretch], right: list[Stretch], adjacent: list[Stretch]
) -> Break:
    if not adjacent:
        return Break.NONE
    new = {
        stretch.tokens[i]: stretch.traits[i]
        for i in _middle(stretch)
        if stretch.tokens[i] in stretch.light
        and not any(stretch.tokens[i] in other.light for other in adjacent)
    }
    sides = [side for side in (left, right) if side]
    if sides:
        gemms = max(median_low(len(x.gemms) for x in side) for side in sides)
        norms = max(median_low(x.norms for x in side) for side in sides)
        extra_gemms, extra_norms = len(stretch.gemms) - gemms, stretch.norms - norms
    else:
        gemms, extra_gemms, extra_norms = 0, 0, 0
    if any(traits & t.PASS_EDGE for traits in new.values()):
        return Break.CERTAIN
    if extra_gemms == gemms > 1 and extra_norms > 0 and len(new) < 2:
        return Break.MISSING_MIXER
    signs = (
        (extra_gemms > 0) + (extra_norms > 0) + (len(new) >= 2) + (len(new) >= _MANY_NEW_KERNELS)
    )
    if signs >= 3 or _changes_design(stretch, left, right):
        return Break.CERTAIN
    return Break.WEAK if signs == 2 else Break.NONE


def _middle(stretch: Stretch) -> range:
    """From the end of the FFN to the last input projection: where a head and an embedding lie."""
    _, entry = stretch.parsed
    if entry is None:
        return range(len(stretch))
    later = [g for g in stretch.residual_gaps() if g >= entry]
    return range(stretch.gap(entry).start, stretch.gap(max(later, default=entry)).stop)


def _changes_design(stretch: Stretch, left: list[Stretch], right: list[Stretch]) -> bool:
    """Whether two designs of layer meet here with nothing between, as in a diffusion model."""
    if len(left) < 2 or len(right) < 2 or stretch.ffn == "moe":
        return False
    before, after = ({(len(x.gemms), x.norms) for x in side[:2]} for side in (left, right))
    if len(before) > 1 or len(after) > 1:
        return False
    (gemms, norms), (later_gemms, later_norms) = *before, *after
    is_last_of_old = (len(stretch.gemms), stretch.norms) not in (
        (gemms, norms),
        (later_gemms, later_norms),
    )
    return is_last_of_old and abs(gemms - later_gemms) >= 2 and norms != later_norms


def _drop_unsupported(verdicts: list[Break], stretches: Sequence[Stretch]) -> None:
    """Where passes end beyond doubt, a weak break between like layers is a side branch."""
    if Break.WEAK not in verdicts:
        return
    kinds = Counter(verdicts)
    for i, verdict in enumerate(verdicts):
        if verdict is Break.WEAK and 0 < i < len(stretches) - 1:
            alike = stretches[i - 1].tokens == stretches[i + 1].tokens
            if alike and kinds[Break.CERTAIN]:
                verdicts[i] = Break.NONE
