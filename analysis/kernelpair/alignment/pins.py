"""Pins and parts pairs as the user said, once the rest is aligned."""

from __future__ import annotations

from collections.abc import Sequence

from kernelpair.alignment.explaining import Plan, explain
from kernelpair.alignment.linking import Group
from kernelpair.alignment.units import Unit
from kernelpair.model.corrections import Corrections, Pin

Found = tuple[int, Unit]  # a plan's place in its row, and one of its kernels with its helpers


class Pins:
    """Each works on the pairs that those before it have left."""

    def __init__(self, corrections: Corrections) -> None:
        self._pins = corrections.of(Pin)
        self.matched = dict.fromkeys(self._pins, False)

    def apply(self, key: str, plans: list[Plan], units: Sequence[list[Unit]]) -> list[Plan]:
        """`key` is that of the row."""
        if not self._pins or len(units) < 2:
            return plans
        row = _Row(key, plans, units)
        for source, pin in self._pins.items():
            named = (pin.a, pin.a_at), (pin.b, pin.b_at)
            for ours, theirs in (named, named[::-1]):  # A and B may have been swapped since
                a, b = row.find(0, *ours), row.find(1, *theirs)
                if a and b and (pin.together or a[0] == b[0]):
                    row.pin(a, b) if pin.together else row.part(a[0])
                    self.matched[source] = True
                    break
        return row.plans


class _Row:
    def __init__(self, key: str, plans: list[Plan], units: Sequence[list[Unit]]) -> None:
        self._key, self.plans = key, list(plans)
        self._singles = [[x for unit in side for x in unit.parts or [unit]] for side in units]

    def find(self, side: int, name: str, key: str) -> Found | None:
        """Which of two like keys has the prime may depend on the order of the traces."""
        found = [
            (place, unit)
            for place, plan in enumerate(self.plans)
            if f"{self._key}/{plan.key}".rstrip("'") == key.rstrip("'")
            for unit in self._units(plan, side)
            if unit.site.kernel.name == name
        ]
        return min(found, key=lambda x: not key.endswith(self.plans[x[0]].key), default=None)

    def _units(self, plan: Plan, side: int) -> list[Unit]:
        return [unit for unit in self._singles[side] if unit.slots[0] in plan.slots[side]]

    def part(self, place: int) -> None:
        plan = self.plans.pop(place)
        groups = [Group(([x], [])) for x in self._units(plan, 0)]
        groups += [Group(([], [x])) for x in self._units(plan, 1)]
        for offset, group in enumerate(groups):
            self._insert(place + offset, group, plan.key, "parted by you")

    def pin(self, a: Found, b: Found) -> None:
        for place in sorted({a[0], b[0]}, reverse=True):
            plan = self.plans.pop(place)
            rest = [[x for x in self._units(plan, n) if x not in (a[1], b[1])] for n in (0, 1)]
            if place == a[0]:
                self._insert(place, Group(([a[1]], [b[1]])), plan.key, "pinned by you")
            if any(rest):
                self._insert(place + (place == a[0]), Group((rest[0], rest[1])), plan.key, "")

    def _insert(self, place: int, group: Group, key: str, reason: str) -> None:
        while any(plan.key == key for plan in self.plans):
            key += "'"
        (plan,) = explain([group], [key])
        self.plans.insert(
            place, plan._replace(confidence="high", reason=reason) if reason else plan
        )
