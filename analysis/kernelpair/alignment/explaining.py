"""Says of each group what it is, how sure that is, and why."""

from __future__ import annotations

from typing import NamedTuple

from kernelpair.alignment.linking import Group
from kernelpair.alignment.pace import AGREEING, FAR_APART
from kernelpair.alignment.roles import EXPERTS
from kernelpair.alignment.scoring import work_of
from kernelpair.alignment.units import Unit
from kernelpair.model.kernel import LIGHT, UNFUSABLE
from kernelpair.model.pairs import Confidence, Match
from kernelpair.support.records import named_tuples
from kernelpair.support.text import count

SPELLED_OUT = {"norm": "in norm", "rope": "in RoPE", "softmax": "in softmax"}


class Plan(NamedTuple):
    """A pair without its times. It holds for every layer that runs the same kernels."""

    slots: tuple[list[int], list[int]]
    key: str  # within its row
    op: str
    role: str
    match: Match
    confidence: Confidence
    reason: str


def explain(groups: list[Group], keys: list[str]) -> list[Plan]:
    known: dict[object, tuple[str, str, Match, Confidence, str]] = {}
    rows = []
    for group, place in zip(groups, keys, strict=True):
        a, b = group.sides
        # A long step repeats a few kinds of group.
        key: tuple[object, ...] = len(a), group.how, group.apart < AGREEING, group.apart < FAR_APART
        for unit in (units := a + b):
            key += id(unit.site), unit.role, unit.within, unit.primitives, len(unit.parts)
        if not (described := known.get(key)):
            verdict = _matched(group) if group.is_matched else _one_sided(group)
            described = known[key] = _op(units), _role(units), *verdict
        rows.append(((_slots(a), _slots(b)), place, *described))
    return named_tuples(Plan, rows)


def _slots(units: list[Unit]) -> list[int]:
    return units[0].slots if len(units) == 1 else sorted(x for unit in units for x in unit.slots)


def _op(units: list[Unit]) -> str:
    """The fullest description that any kernel of the group gives."""
    lead = max(
        units,
        key=lambda x: (
            x.is_heavy,
            not work_of(x).is_opaque,
            len(set(x.primitives) - LIGHT),
            len(x.primitives),
            x.op,
        ),
    )
    return lead.op


def _role(units: list[Unit]) -> str:
    if len({unit.within for unit in units}) == 1 and units[0].within in SPELLED_OUT:
        return SPELLED_OUT[units[0].within]
    leads = [unit for unit in units if unit.is_heavy] or units
    roles = {unit.role for unit in leads} - {""}
    if not roles and all(unit.within == "attention" for unit in units):
        return "in attention"
    return EXPERTS if EXPERTS in roles else "/".join(sorted(roles, reverse=True))


def _one_sided(group: Group) -> tuple[Match, Confidence, str]:
    a, b = group.sides
    unit = (a or b)[0]
    match: Match = "only_a" if a else "only_b"
    if UNFUSABLE.intersection(unit.primitives):
        return match, "medium", f"unmatched: the other trace has no {unit.op} kernel here"
    if work_of(unit).is_opaque:
        return match, "low", "no counterpart found, and its name does not say what it does"
    return match, "medium", f"the other trace has no {unit.op} kernel here"


def _matched(group: Group) -> tuple[Match, Confidence, str]:
    a, b = group.sides
    sizes = [sum(unit.kernels for unit in side) for side in group.sides]
    if group.how == "call":
        return "counterpart", "high", f"launched by the same call of {a[0].site.operator}"
    if sizes == [1, 1]:
        return _unnamed(group) or _one_to_one(group)
    tally = f"{count(sizes[0], 'kernel')} against {sizes[1]}"
    match: Match = "counterpart" if sizes[0] == sizes[1] else "regrouped"
    if any(work_of(unit).is_opaque for unit in (*a, *b)):
        return match, "low", f"{tally}, in the same place; a name does not say what its kernel does"
    reason = {
        "merged": "the same projections, merged differently",
        "fused": "one side fuses what the other runs apart",
        "split": "the same operation, divided differently",
    }.get(group.how, f"the same {_op([*a, *b])} operation, in different steps")
    return match, "medium", f"{reason}: {tally}"


def _unnamed(group: Group) -> tuple[Match, Confidence, str] | None:
    """Where the names say too little, and place or duration decided."""
    (a,), (b,) = group.sides
    as_long = group.apart < AGREEING
    if a.site.kernel.anonymous and a.site.kernel.name == b.site.kernel.name:
        reason = "same name, which a compiler gives to many kernels"
        if as_long:
            return "same", "medium", f"{reason}, and a like duration"
        return "counterpart", "low", f"{reason}, but another duration"
    if group.how == "renamed" and not (a.site.operator and a.site.operator == b.site.operator):
        return "counterpart", "medium", "in the same place, under another name"
    if as_long and (a.is_heavy or b.is_heavy) and ("other",) in (a.primitives, b.primitives):
        return (
            "counterpart",
            "medium",
            "in the same place and of a like duration; a name is unknown",
        )
    return None


def _one_to_one(group: Group) -> tuple[Match, Confidence, str]:
    (a,), (b,) = group.sides
    moved = group.how == "moved"
    same_kernel = a.identity == b.identity and not a.site.kernel.anonymous
    same_op = a.primitives == b.primitives
    same_operator = bool(a.site.operator) and a.site.operator == b.site.operator
    same_role = bool(a.role) and a.role == b.role
    inputs = a.site.inputs, b.site.inputs
    agreements = {
        "kernel": same_kernel,
        "operation": same_op and not same_kernel and not work_of(a).is_opaque,
        "role": same_role,
        "operator": same_operator,
        "module": bool(a.site.module) and a.site.module == b.site.module,
        "shapes": bool(inputs[0] and inputs[1] and inputs[0].shapes == inputs[1].shapes),
    }
    *first, last = [name for name, agrees in agreements.items() if agrees] or [""]
    reason = f"same {', '.join(first)} and {last}" if first else f"same {last}"
    order = ", in another order" if moved else ""
    opaque = work_of(a).is_opaque or work_of(b).is_opaque
    if opaque and not same_operator and (not same_kernel or a.primitives != ("other",)):
        return (
            "counterpart",
            "low",
            "between the same neighbours; a name does not say what its kernel does",
        )
    if same_kernel:
        plain = set(a.primitives) <= LIGHT
        return "same", ("low" if plain else "medium") if moved else "high", reason + order
    if not (same_op or same_operator):
        overlap = set(a.primitives) & set(b.primitives)
        related = f"{a.op} against {b.op}" + (f", {reason}" if last else "")
        return "counterpart", "medium" if overlap else "low", related + order
    if a.role and b.role and not same_role:
        return "counterpart", "low", f"{reason}, but the roles differ"
    if group.apart >= FAR_APART and "gemm" in a.primitives and not same_operator:
        return "counterpart", "medium", f"{reason}{order}, but its ratio is far from the others'"
    distinctive = same_role or not (set(a.primitives) <= LIGHT or "gemm" in a.primitives)
    sure = (
        distinctive or (same_operator and (agreements["module"] or agreements["shapes"]))
    ) and not moved
    return "counterpart", "high" if sure else "medium", reason + order
