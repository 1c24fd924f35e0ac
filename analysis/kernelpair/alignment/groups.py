"""Builds the groups of one layer: links first, then what lies around them.

Whatever is done here is done to both sides alike, so that swapping A and B mirrors the result.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator

from kernelpair.alignment.linking import Group, are_twins, linked
from kernelpair.alignment.pace import AGREEING
from kernelpair.alignment.reordering import FARTHEST_MOVE
from kernelpair.alignment.roles import EXPERTS, FFN_ACTIVATION
from kernelpair.alignment.scoring import work_of
from kernelpair.alignment.units import Unit
from kernelpair.model.kernel import LIGHT, UNFUSABLE

Alone = dict[Unit, int]  # a side's units that have no counterpart, and their positions in it
_REACH = 3  # how many units away a fused kernel's missing part may run
_MICROBENCHMARK = 8  # the most units in its step
_USUAL_MERGES = {"qkv": 3, "cross qkv": 3, "up": 2, "input": 0, "shared expert": 0}
_SPLITS = frozenset({"attention", "ssm", "kv_cache", "rope", "moe_routing", "moe_finalize"})


def find_groups(a: list[Unit], b: list[Unit], *, in_layer: bool, whole_step: bool) -> list[Group]:
    """Every unit ends in exactly one group. Groups come in running order."""
    keys = zip(map(_sort_key, a), map(_sort_key, b), strict=False)
    if next((ours > theirs for ours, theirs in keys if ours != theirs), len(a) > len(b)):
        mirrored = find_groups(b, a, in_layer=in_layer, whole_step=whole_step)
        for group in mirrored:
            group.sides = group.sides[1], group.sides[0]
        return mirrored
    groups = linked(a, b)
    if a and b:
        grouping = _Grouping(groups)
        grouping.merge_projections()
        alone = grouping.alone(0), grouping.alone(1)
        grouping.link_moved(alone, in_layer)
        for side in (0, 1):
            grouping.absorb(alone[side], side, in_layer)
    groups = [group for group in groups if group.sides[0] or group.sides[1]]
    return _with_renamed(groups, short=whole_step and max(len(a), len(b)) <= _MICROBENCHMARK)


def _with_renamed(groups: list[Group], *, short: bool) -> list[Group]:
    """Mark the kernels that only their place shows to be one: `tiled_v1` and `pipelined_v2`."""
    twins = [are_twins(*group.sides) for group in groups]
    others = [index for index, twin in enumerate(twins) if not twin]
    if short and any(twins) and len(others) == 2 and others[0] + 1 == others[1]:
        first, second = groups[others[0]], groups[others[1]]
        a, b = (first.sides[side] + second.sides[side] for side in (0, 1))
        if len(a) == len(b) == 1:  # their names even tell of different work
            return [*groups[: others[0]], Group((a, b), "renamed"), *groups[others[1] + 1 :]]
    for index in others:
        a, b = groups[index].sides
        between_twins = 0 < index < len(groups) - 1 and twins[index - 1] and twins[index + 1]
        has_place = (short or between_twins) and len(a) == len(b) == 1
        if has_place and (work_of(a[0]).is_opaque or work_of(b[0]).is_opaque):
            groups[index].how = groups[index].how or "renamed"
    return groups


def _sort_key(unit: Unit) -> tuple[str, str, str, int, float]:
    return unit.site.kernel.name, unit.site.operator, unit.site.module, len(unit.slots), unit.us


class _Grouping:
    def __init__(self, groups: list[Group]) -> None:
        self.groups = groups
        self.group_of = {unit: x for x in groups for side in x.sides for unit in side}
        self.units = tuple([unit for x in groups for unit in x.sides[side]] for side in (0, 1))

    def _move(self, unit: Unit, side: int, target: Group, how: str) -> None:
        source = self.group_of[unit]
        if source is not target:
            source.sides[side].remove(unit)
            target.sides[side].append(unit)
            target.sides[side].sort(key=lambda unit: unit.slots[0])
            self.group_of[unit] = target
        target.how = target.how or how

    def alone(self, side: int) -> Alone:
        lone = {unit for x in self.groups if not x.sides[1 - side] for unit in x.sides[side]}
        return {unit: index for index, unit in enumerate(self.units[side]) if unit in lone}

    def _still(self, alone: Alone) -> list[Unit]:
        return [unit for unit in alone if not self.group_of[unit].is_matched]

    def merge_projections(self) -> None:
        """Three projections against one merged GEMM; a loop over experts against a grouped one."""
        by_role: dict[str, tuple[list[Unit], list[Unit]]] = defaultdict(lambda: ([], []))
        loops = any(unit.role == EXPERTS for side in self.units for unit in side)
        for side in (0, 1):
            for unit in self.units[side]:
                if unit.is_heavy and unit.role and not _has_its_own(self.group_of[unit]):
                    is_expert = loops and "moe_gemm" in unit.primitives
                    by_role[EXPERTS if is_expert else unit.role][side].append(unit)
        for role, sides in by_role.items():
            if len(sides[0]) != len(sides[1]) and all(sides) and self._are_merged(role, sides):
                matched = [x for unit in sides[0] if (x := self.group_of[unit]).is_matched]
                target = matched[0] if matched else self.group_of[sides[0][0]]
                for side in (0, 1):
                    for unit in sides[side]:
                        self._move(unit, side, target, "merged")
                if role == EXPERTS:
                    self._merge_expert_activations(target)

    def _merge_expert_activations(self, experts: Group) -> None:
        sides = [[x for x in side if x.role == FFN_ACTIVATION] for side in self.units]
        target = self.group_of[sides[0][0]] if all(sides) else experts
        for side, units in enumerate(sides):
            for unit in units:
                self._move(unit, side, target, "merged")

    def _are_merged(self, role: str, sides: tuple[list[Unit], list[Unit]]) -> bool:
        """Not if one of the GEMMs has the same shape on both sides: a merged one would be wider."""
        if role == EXPERTS:
            return sides[0][0].primitives != sides[1][0].primitives
        if role not in _USUAL_MERGES:
            return False
        links = [x.sides for unit in sides[0] if (x := self.group_of[unit]).is_matched]
        if any(a[0].site.inputs and a[0].site.inputs == b[0].site.inputs for a, b in links):
            return False
        few, many = sorted(map(len, sides))
        if many > (_USUAL_MERGES[role] or many):
            return False
        usual = few == 1 and many == _USUAL_MERGES[role]
        return usual or not any(a[0].identity == b[0].identity for a, b in links)

    def link_moved(self, alone: tuple[Alone, Alone], in_layer: bool) -> None:
        """Link left-over units that do the same work but run in another order."""
        position = {group: index for index, group in enumerate(self.groups)}
        keys: list[Callable[[Unit], str]] = [lambda unit: unit.identity]
        if in_layer:
            keys.append(lambda unit: "" if _is_light(unit) else unit.op)
        for key in keys:
            waiting: dict[tuple[str, str], deque[Unit]] = defaultdict(deque)
            for unit in self._still(alone[1]):
                waiting[key(unit), unit.role].append(unit)
            for unit in self._still(alone[0]):
                here, others = self.group_of[unit], waiting[key(unit), unit.role]
                # A copy or an add says little of what it is for, unless it stays close by.
                reach = _REACH * 2 if _is_light(unit) else FARTHEST_MOVE
                while others and position[self.group_of[others[0]]] < position[here] - reach:
                    others.popleft()
                if (
                    key(unit)
                    and others
                    and position[self.group_of[others[0]]] <= position[here] + reach
                ):
                    self._move(others.popleft(), 1, here, "moved")

    def absorb(self, alone: Alone, side: int, in_layer: bool) -> None:
        """Give a left-over unit to the neighbouring pair whose other side does its work too."""
        units = self.units[side]
        for _ in range(2):  # a unit that joins a pair brings its neighbours within reach
            for unit, index in alone.items():
                if self.group_of[unit].is_matched:
                    continue
                for distance, neighbour in _around(units, index, wraps=in_layer):
                    target = self.group_of[neighbour]
                    if target.is_matched and (
                        how := _belongs(unit, neighbour, distance, target, side)
                    ):
                        self._move(unit, side, target, how)
                        break


def _around(units: list[Unit], index: int, *, wraps: bool) -> Iterator[tuple[int, Unit]]:
    """Neighbours, nearest first. A layer's last add is fused into the first norm of the next."""
    for distance in range(1, _REACH + 1):
        for other in (index + distance, index - distance):
            if 0 <= other < len(units) or (wraps and other == len(units)):
                yield distance, units[other % len(units)]


def _has_its_own(group: Group) -> bool:
    """Whether a GEMM has a counterpart that its role does not show: moved, or of no known name."""
    unknown = any(unit.primitives == ("other",) for side in group.sides for unit in side)
    return group.how == "moved" or (unknown and group.is_matched and group.apart < AGREEING)


def _is_light(unit: Unit) -> bool:
    return LIGHT.issuperset(unit.primitives)


def _belongs(unit: Unit, neighbour: Unit, distance: int, target: Group, side: int) -> str:
    """How `unit` would join the pair of its neighbour; empty if it has no place there."""
    others = target.sides[1 - side]
    ours, theirs = (
        {op for x in members for op in x.primitives} for members in (target.sides[side], others)
    )
    work = set(unit.primitives)
    twins = any(other.identity == neighbour.identity for other in others)
    if unit.role == FFN_ACTIVATION and "activation" in theirs:
        # The rest of a gated or spelled-out activation.
        whole = len(others) == 1 and {"mul", "gelu"} & set(others[0].site.kernel.functions)
        if "activation" not in ours or (not twins and (whole or others[0].is_heavy)):
            return "fused"
    # One kernel that normalizes queries and keys stands for two that normalize either.
    missing = theirs - ours | (
        theirs & {"norm"} if unit.role == "qk" and len(theirs) > 1 else set()
    )
    if work <= missing - {"other"} and (distance == 1 or not _is_light(unit)):
        return "fused"
    if distance > 1:
        return ""
    if work <= _SPLITS and unit.primitives == neighbour.primitives and not twins:
        return "split"
    site = unit.site
    one_call = (site.operator, site.module) == (neighbour.site.operator, neighbour.site.module)
    both_call = site.operator.startswith("aten::") and site.operator == others[0].site.operator
    return "call" if one_call and both_call and neighbour.is_heavy and not work & UNFUSABLE else ""
