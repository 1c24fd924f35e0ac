"""The kernels that both sides run: the cleanest comparison of hardware that two traces hold."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

from kernelpair.findings.places import where
from kernelpair.model.comparison import ComparedTrace, PhaseComparison
from kernelpair.model.findings import SameKernel
from kernelpair.model.kernel import Kernel
from kernelpair.model.pairs import KernelUse, Pair, Times
from kernelpair.model.trace import EventKind

Shapes = tuple[tuple[int, ...], ...]
_KERNEL = int(EventKind.KERNEL)


@dataclass
class _Calls:
    """One kernel's uses on each side, and the pairs that hold them."""

    a: list[KernelUse] = field(default_factory=list)
    b: list[KernelUse] = field(default_factory=list)
    pairs: dict[int, Pair] = field(default_factory=dict)

    def add(self, pair: Pair, a: list[KernelUse], b: list[KernelUse]) -> None:
        self.a += a
        self.b += b
        self.pairs[pair.id] = pair


def same_kernels(
    phase: PhaseComparison, a: ComparedTrace, b: ComparedTrace
) -> tuple[SameKernel, ...]:
    """The most time first. Calls that do the same work are compared apart from the rest."""
    paired: defaultdict[tuple[str, bool | None], _Calls] = defaultdict(_Calls)
    apart: defaultdict[str, _Calls] = defaultdict(_Calls)
    for layer in phase.layers:
        for pair in layer.pairs:
            in_a, in_b = _by_identity(pair.a, a), _by_identity(pair.b, b)
            for identity in in_a | in_b:
                uses = in_a.get(identity, []), in_b.get(identity, [])
                calls = paired[identity, _shapes_agree(*uses)] if all(uses) else apart[identity]
                calls.add(pair, *uses)
    found = [_row(phase, calls, agree) for (_, agree), calls in paired.items()]
    compared = {identity for identity, _ in paired}
    found += [
        _row(phase, calls, _shapes_agree(calls.a, calls.b), "at different places in A and B")
        for identity, calls in apart.items()
        if calls.a and calls.b and identity not in compared
    ]
    return tuple(sorted(found, key=lambda same: (-same.times.a_us - same.times.b_us, same.name)))


def with_changes(
    found: tuple[SameKernel, ...], changes: dict[int, dict[str, str]]
) -> tuple[SameKernel, ...]:
    """Each with how its launch differs, in the pair with the largest gap where it does."""

    def change(same: SameKernel) -> str:
        return next((x for pair in same.pairs if (x := changes.get(pair, {}).get(same.name))), "")

    return tuple(replace(same, changes=change(same)) for same in found)


def _by_identity(uses: tuple[KernelUse, ...], trace: ComparedTrace) -> dict[str, list[KernelUse]]:
    kinds = trace.profile.trace.events.kind
    found: dict[str, list[KernelUse]] = {}
    for use in uses:
        if kinds.item(use.event) == _KERNEL:
            found.setdefault(_identity(use.site.kernel), []).append(use)
    return found


def _identity(kernel: Kernel) -> str:
    # `triton_poi_fused_3` and `triton_poi_fused_7` may be anything.
    return kernel.name if kernel.identity.endswith("_fused") else kernel.identity


def _shapes_agree(a: list[KernelUse], b: list[KernelUse]) -> bool | None:
    if not a[0].site.inputs:
        return None
    shapes_a, shapes_b = {_shapes(use) for use in a}, {_shapes(use) for use in b}
    return None if () in shapes_a | shapes_b else shapes_a == shapes_b


def _shapes(use: KernelUse) -> Shapes:
    """Of tensors only: versions of an operator differ in their scalar arguments."""
    return tuple(filter(None, use.site.inputs.shapes)) if use.site.inputs else ()


def _row(phase: PhaseComparison, calls: _Calls, agree: bool | None, place: str = "") -> SameKernel:
    pairs = sorted(calls.pairs.values(), key=lambda pair: -abs(pair.times.gap_us))
    ids = tuple(pair.id for pair in pairs)
    calls_a, calls_b = (sum(use.calls for use in uses) for uses in (calls.a, calls.b))
    kernel = calls.a[0].site.kernel
    return SameKernel(
        name=kernel.short_name,
        op=kernel.op,
        calls_a=calls_a,
        calls_b=calls_b,
        call_a_us=sum(use.calls * use.call_us for use in calls.a) / calls_a,
        call_b_us=sum(use.calls * use.call_us for use in calls.b) / calls_b,
        shapes_agree=agree,
        where=place or where(phase, ids),
        times=Times(
            sum(use.time_us for use in calls.a),
            sum(use.time_us for use in calls.b),
            within_noise=all(pair.times.within_noise for pair in pairs),
        ),
        pairs=ids,
    )
