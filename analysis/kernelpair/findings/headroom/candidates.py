"""Everything that could be fixed in one trace, each with its own estimate. They may overlap."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelpair.kernels.gpus import Gpu
from kernelpair.model.comparison import Judged, PhaseComparison
from kernelpair.model.headroom import Fix, FixKind, Shape
from kernelpair.model.idle import WAITS_FOR_HOST
from kernelpair.model.ledger import LedgerRow
from kernelpair.model.operator_work import OperatorWork
from kernelpair.model.pairs import Pair
from kernelpair.model.problems import Side
from kernelpair.support.text import duration, listed

_FAR = 0.6  # of the best rate known
_BETTER = 0.9  # of the time
_REMEDIES = {
    "gemm": "Tune this GEMM, with TunableOp or the tuner of hipBLASLt or cuBLASLt.",
    "moe_gemm": "Tune the expert kernel for these sizes, or try another MoE backend.",
    "attention": "Try another attention backend.",
    "convolution": "Let the library search (torch.backends.cudnn.benchmark), or try channels_last.",
}
_LIGHT_REMEDY = "Make its tensors contiguous and aligned, or fuse it with its neighbours."


@dataclass(frozen=True)
class Candidate:
    fix: Fix
    gains: dict[int, float]  # its saving, by pair; empty for idle time
    origin: str  # candidates of one origin never hold the same time


@dataclass(frozen=True)
class Rival:
    """The other trace, where it does the same work."""

    name: str
    is_same_gpu: bool
    factor: float | None  # its time by this is enough on our GPU, whatever bounds the work

    @staticmethod
    def of(side: Side, same_gpu: bool, ours: Gpu | None, theirs: Gpu | None) -> Rival:
        factor = 1.0 if same_gpu else None
        if ours and theirs and not same_gpu:
            shared = ours.tflops.keys() & theirs.tflops.keys() & {"bf16", "fp16"}
            ratios = [theirs.tflops[x] / ours.tflops[x] for x in shared]
            factor = max([theirs.bandwidth / ours.bandwidth, *ratios])
        return Rival(side.upper(), same_gpu, factor)

    def takes(self, time_us: float) -> str:
        scaled = (
            ""
            if self.is_same_gpu
            else f", or {duration(time_us * (self.factor or 1))} by this GPU's peaks"
        )
        return f"{self.name} takes {duration(time_us)}{scaled}."


class Candidates:
    def __init__(
        self,
        judged: Judged,
        parts: Sequence[tuple[PhaseComparison, float]],  # each with its steps in a lap of `judged`
        side: Side,
        rival: Rival | None,
        *,
        has_stacks: bool,
    ) -> None:
        self._judged, self._parts, self._side, self._rival = judged, parts, side, rival
        self._other: Side = "b" if side == "a" else "a"
        self._has_stacks = has_stacks
        self._pairs: dict[int, tuple[Pair, PhaseComparison, float]] = {
            pair.id: (pair, phase, steps)
            for phase, steps in parts
            for layer in phase.layers
            for pair in layer.pairs
        }

    def __iter__(self) -> Iterator[Candidate]:
        for row in self._judged.ledger:
            if row.times.of(self._side) > 0:
                yield from self._of_row(row)
        for phase, steps in self._parts:
            yield from self._fusions(phase, steps)
            yield from self._kernels(phase, steps)

    def _of_row(self, row: LedgerRow) -> Iterator[Candidate]:
        time, theirs, rival = row.times.of(self._side), row.times.of(self._other), self._rival
        if row.reason in WAITS_FOR_HOST:
            evidence = f"The GPU waits {duration(time)} ({row.places[self._side == 'b']})."
            evidence += " Recording Python stacks slows the host." * self._has_stacks
            yield self._made("idle", "idle", row.name, evidence, row.advice, time, time, {})
        elif row.kind == "communication":
            evidence = f"No computation hides {duration(time)} of it, {row.where}. "
            is_shown = rival and 0 < theirs < _BETTER * time
            computing = sum(
                x.times.of(self._side) for x in self._judged.ledger if x.kind == "compute"
            )
            kept = theirs if is_shown else max(time - computing, 0)
            hidden = "The estimate hides as much as there is computation to hide it."
            evidence += f"{rival.name} takes {duration(kept)}." if rival and is_shown else hidden
            remedy = (
                row.advice or "Overlap it with computation, send less, or even out the ranks' work."
            )
            own = self._times(row.pairs)
            yield self._made(
                "communication", "ledger", row.name, evidence, remedy, time, time - kept, own
            )
        elif (
            row.kind == "compute"
            and rival
            and rival.factor
            and row.pairs
            and not row.times.within_noise
        ):
            places = [self._pairs[x] for x in row.pairs if x in self._pairs]
            has_shapes = any((self._side, x.id) in phase.headroom.work for x, phase, _ in places)
            if places and not has_shapes and 0 < theirs * rival.factor < _BETTER * time:
                ours, other = (_names(places[0][0], x) for x in (self._side, self._other))
                evidence = f"It runs {ours}, {row.where}. {rival.takes(theirs)}"
                remedy = (
                    f"Find out why {rival.name} is quicker"
                    + f" with {other}" * (ours != other)
                    + "."
                )
                saving, own = time - theirs * rival.factor, self._times(row.pairs)
                yield self._made("kernel", "ledger", row.name, evidence, remedy, time, saving, own)

    def _fusions(self, phase: PhaseComparison, steps: float) -> Iterator[Candidate]:
        rival, measured = self._rival, set()
        for found in phase.fusion if rival and rival.factor else ():
            assert rival and rival.factor
            time, theirs = found.times.of(self._side), found.times.of(self._other)
            if (
                found.fused_side != self._side
                and found.kind == "fused"
                and theirs * rival.factor < time
            ):
                measured |= set(found.pairs)
                evidence = f"It runs unfused {found.where}. Fused, {rival.takes(theirs * steps)}"
                remedy = f"Fuse it, as {rival.name} does with {listed(found.fused_kernels)}."
                saving, own = (time - theirs * rival.factor) * steps, self._times(found.pairs)
                what = self._named(phase, found.what)
                yield self._made(
                    "fusion", "fused", what, evidence, remedy, time * steps, saving, own
                )
        for chance in phase.opportunities:
            if chance.trace == self._side and 2 * len(measured & set(chance.pairs)) < len(
                chance.pairs
            ):
                what = self._named(
                    phase, f"{chance.pattern} ({', '.join(dict.fromkeys(chance.operations))})"
                )
                evidence = f"It runs as {len(chance.operations)} kernels {chance.where}."
                evidence += f" The estimate: {chance.basis}."
                time, saving, own = (
                    chance.time_us * steps,
                    chance.saving_us * steps,
                    self._times(chance.pairs),
                )
                yield self._made(
                    "fusion", "unfused", what, evidence, chance.remedy, time, saving, own
                )

    def _kernels(self, phase: PhaseComparison, steps: float) -> Iterator[Candidate]:
        others = {
            getattr(x, self._side): getattr(x, self._other) for x in phase.headroom.shape_pairs
        }
        for shape in phase.headroom.shapes:
            if shape.trace == self._side and (
                found := _target(shape, others.get(shape), self._rival)
            ):
                target, why = found
                own = {pair: time * steps for pair, time in shape.busy_us.items()}
                time, work = sum(own.values()), shape.work
                what = self._named(phase, f"{work.op} {work.shape}" if work.flops else work.shape)
                evidence = f"{shape.kernels[0]} takes {duration(shape.call_us)} a call{why}"
                evidence += f" Its {shape.call.borrowing}." * bool(shape.call.lender)
                remedy = _remedy(work)
                saving = time * (1 - target / shape.call_us)
                yield self._made(
                    "kernel", "shape", what, evidence, remedy, time, saving, own, shape.call.source
                )

    def _named(self, phase: PhaseComparison, what: str) -> str:
        return what if phase is self._judged else f"{phase.name} {what}"

    def _times(self, pairs: Sequence[int]) -> dict[int, float]:
        places = (self._pairs[x] for x in pairs if x in self._pairs)
        return {pair.id: pair.times.of(self._side) * steps for pair, _, steps in places}

    def _made(
        self,
        kind: FixKind,
        origin: str,
        what: str,
        evidence: str,
        remedy: str,
        time: float,
        saving: float,
        times: dict[int, float],
        source: str = "",
    ) -> Candidate:
        pairs, total = sorted(times, key=lambda x: -times[x]), sum(times.values())
        if pairs and not source:
            source = self._pairs[pairs[0]][1].headroom.source(pairs, [self._side])
        fix = Fix(
            trace=self._side,
            kind=kind,
            what=what,
            evidence=evidence,
            remedy=remedy,
            time_us=time,
            saving_us=saving,
            source=source,
            pairs=tuple(pairs),
        )
        return Candidate(fix, {x: saving * times[x] / total for x in pairs if times[x]}, origin)


def _remedy(work: OperatorWork) -> str:
    """Tensor cores load rows of 16 bytes, and libraries fall back to old kernels for other rows."""
    odd = [x for x in dict.fromkeys((work.sizes or ())[2:]) if x % 8 and x > 64]
    if work.op == "gemm" and odd:
        return f"Pad {listed([str(x) for x in odd])} to a multiple of 16, or tune this GEMM."
    return _REMEDIES.get(work.op, _LIGHT_REMEDY)


def _names(pair: Pair, side: Side) -> str:
    uses = sorted(pair.a if side == "a" else pair.b, key=lambda use: -use.time_us)
    return uses[0].site.kernel.short_name if uses else "nothing"


def _target(shape: Shape, other: Shape | None, rival: Rival | None) -> tuple[float, str] | None:
    """The time that a call could take, and why: what the other trace shows, or the best rate."""
    limit = shape.roofline
    near = f", {shape.roofline_percent:.0f}% of its {limit.bound} roofline." if limit else "."
    if other and rival and other.work.dtype == shape.work.dtype:
        theirs = f" In {rival.name}, {other.kernels[0]}"
        if rival.is_same_gpu and other.call_us < _BETTER * shape.call_us:
            return other.call_us, f"{near}{theirs} takes {duration(other.call_us)}."
        if limit and other.roofline and not rival.is_same_gpu:
            time = max(other.call_us * limit.time_us / other.roofline.time_us, limit.reachable_us)
            if time < _BETTER * shape.call_us:
                return time, f"{near}{theirs} reaches {other.roofline_percent:.0f}%."
    if limit and limit.reachable_us < _FAR * shape.call_us:
        rate = "best measured" if limit.is_measured else "best assumed"
        best = f" At the {rate} rate it would take {duration(limit.reachable_us)}."
        return limit.reachable_us, near + best
    return None
