"""Gathers one side's kernels into units, the things that alignment links."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kernelpair.alignment.roles import head_roles, layer_roles
from kernelpair.kernels.idioms import find_chains
from kernelpair.kernels.traits import Run
from kernelpair.model.kernel import HEAVY, Kernel
from kernelpair.model.profile import Site

Place = Literal["layer", "head", "whole step", "elsewhere"]
# How lasting the work is, the work, its occurrence, and the number of a chain's part or 0.
Occurrence = tuple[int, str, int, int]
_REACH = 8  # how far from its kernel a helper may run


@dataclass(eq=False, slots=True)
class Unit:
    """A kernel with its helpers, or a chain of such units that spells out one operation."""

    slots: list[int]  # positions in the side's list of kernels
    site: Site
    primitives: tuple[str, ...]
    is_heavy: bool
    identity: str
    role: str = ""
    us: float = 0  # the usual duration of its kernels, added up; 0 where it is not to count
    parts: Sequence[Unit] = ()
    within: str = ""  # the operation of the chain that it is a part of
    place: Occurrence = (0, "", 0, 0)  # see `pair_keys`

    @property
    def op(self) -> str:
        return "+".join(self.primitives)

    @property
    def kernels(self) -> int:
        return len(self.parts) or 1


def gather(sites: Sequence[Site], run: Run, us: Sequence[float], place: Place) -> list[Unit]:
    kernels = [site.kernel for site in sites]
    served = _served(kernels)
    own = [slot for slot in range(len(sites)) if slot not in served]
    main, kernels = run[np.array(own, np.int32)], [kernels[slot] for slot in own]
    roles = {"layer": layer_roles, "head": head_roles}.get(place, lambda run: [""] * len(run))(main)
    singles = [
        Unit([slot], sites[slot], x.primitives, x.is_heavy, x.identity, role, us[slot])
        for slot, x, role in zip(own, kernels, roles, strict=True)
    ]
    for helper, master in served.items():
        unit = singles[bisect_left(own, master)]
        insort(unit.slots, helper)
        unit.us += us[helper]

    units: list[Unit] = []
    reached = 0
    for start, stop, op in find_chains(kernels, main):
        units += [*singles[reached:start], _chain(singles[start:stop], op)]
        reached = stop
    return units + singles[reached:]


def _chain(parts: list[Unit], op: str) -> Unit:
    for part in parts:
        part.within = op
    slots = sorted(slot for part in parts for slot in part.slots)
    identity, us = " ".join(part.identity for part in parts), sum(part.us for part in parts)
    role = "" if op == "attention" else next((x.role for x in parts if x.role), "")
    return Unit(slots, parts[0].site, (op,), op in HEAVY, identity, role, us, parts)


def _served(kernels: Sequence[Kernel]) -> dict[int, int]:
    """For each helper, the kernel that it helps, if that is near."""
    served = {}
    for slot, kernel in enumerate(kernels):
        if not kernel.helper:
            continue
        ahead = range(slot + 1, min(slot + _REACH, len(kernels)))
        behind = range(slot - 1, max(slot - _REACH, -1), -1)
        expected, other = (ahead, behind) if kernel.helper == "before" else (behind, ahead)
        masters = [i for i in expected if not kernels[i].helper]
        nearest = [i for i in other if not kernels[i].helper][:1]
        # A layout transform runs on either side of its convolution; the nearer one is meant.
        candidates = masters[:1] + nearest + masters[1:]
        primitive = kernel.primitives[0]
        alike = [i for i in candidates if primitive in kernels[i].primitives]
        if found := masters if primitive == "memset" else alike + masters:
            served[slot] = found[0]
    return served
