"""Gathers one side's kernels into units, the things that alignment links."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kernelpair.alignment.roles import head_roles, layer_roles
from kernelpair.kernels.idioms import find_chains
from kernelpair.kernels.traits import Run
from kernelpair.model.kernel import HEAVY
from kernelpair.model.profile import Site

Place = Literal["layer", "head", "whole step", "elsewhere"]
_REACH = 8  # how far from its kernel a helper may run


@dataclass(eq=False, slots=True)
class Unit:
    """A kernel with its helpers, or a chain of such units that spells out one operation."""

    slots: list[int]  # positions in the side's list of kernels
    site: Site
    primitives: tuple[str, ...]
    role: str
    us: float = 0  # the usual duration of its kernels, added up; 0 where it is not to count
    parts: Sequence[Unit] = ()
    within: str = ""  # the operation of the chain that it is a part of
    is_heavy: bool = field(init=False)
    identity: str = field(init=False)

    def __post_init__(self) -> None:
        kernel = self.site.kernel
        self.is_heavy = not kernel.helper and not HEAVY.isdisjoint(self.primitives)
        self.identity = (
            " ".join([x.identity for x in self.parts]) if self.parts else kernel.identity
        )

    @property
    def op(self) -> str:
        return "+".join(self.primitives)

    @property
    def kernels(self) -> int:
        return len(self.parts) or 1


def gather(sites: Sequence[Site], run: Run, us: Sequence[float], place: Place) -> list[Unit]:
    served = _served(sites)
    own = [slot for slot, master in enumerate(served) if master == slot]
    main = run[np.array(own, np.int32)]
    roles = {"layer": layer_roles, "head": head_roles}.get(place, lambda run: [""] * len(run))(main)
    by_slot = {
        slot: Unit([], sites[slot], sites[slot].kernel.primitives, role)
        for slot, role in zip(own, roles, strict=True)
    }
    for slot, master in enumerate(served):
        by_slot[master].slots.append(slot)
        by_slot[master].us += us[slot]

    singles = list(by_slot.values())
    units: list[Unit] = []
    reached = 0
    for start, stop, op in find_chains([unit.site.kernel for unit in singles], main):
        parts = singles[start:stop]
        role = "" if op == "attention" else next((x.role for x in parts if x.role), "")
        for part in parts:
            part.within = op
        slots = sorted(slot for part in parts for slot in part.slots)
        chain = Unit(slots, parts[0].site, (op,), role, sum(part.us for part in parts), parts)
        units += [*singles[reached:start], chain]
        reached = stop
    return units + singles[reached:]


def _served(sites: Sequence[Site]) -> list[int]:
    """For each kernel, the kernel that it helps, or itself."""
    served = list(range(len(sites)))
    for slot, site in enumerate(sites):
        if not site.kernel.helper:
            continue
        ahead = range(slot + 1, min(slot + _REACH, len(sites)))
        behind = range(slot - 1, max(slot - _REACH, -1), -1)
        expected, other = (ahead, behind) if site.kernel.helper == "before" else (behind, ahead)
        masters = [i for i in expected if not sites[i].kernel.helper]
        nearest = [i for i in other if not sites[i].kernel.helper][:1]
        # A layout transform runs on either side of its convolution; the nearer one is meant.
        candidates = masters[:1] + nearest + masters[1:]
        primitive = site.kernel.primitives[0]
        alike = [i for i in candidates if primitive in sites[i].kernel.primitives]
        alike = [] if primitive == "memset" else alike
        served[slot] = next(iter(alike + masters), slot)
    return served
