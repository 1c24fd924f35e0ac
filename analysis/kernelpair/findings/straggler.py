"""Whether the ranks of a run wait for one of them.

A collective ends on all ranks at once, so it is shortest on the rank that comes last. That needs
no common clock, but holds only among ranks that run the same collectives.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernelpair.model.problems import TraceWarning
from kernelpair.model.trace import RankTimes, Trace
from kernelpair.model.warnings import files as codes
from kernelpair.support.text import duration

_STRETCHES = 32  # durations are averaged in this many stretches of the recording
_LEAST_COLLECTIVES = 4
_LEAST_WAIT = 0.05  # of the recording


@dataclass(frozen=True)
class _Waiting:
    wait_us: float  # of a typical GPU, over the recording
    shares: tuple[tuple[RankTimes, float], ...]  # of that wait, by who came last; largest first
    straggler: RankTimes | None


def mark_straggler(
    trace: Trace, ranks: tuple[RankTimes, ...]
) -> tuple[Trace, tuple[RankTimes, ...]]:
    """Both, with a warning and a marked rank where waiting takes a real share of the recording."""
    if (waiting := _waiting([gpu for gpu in ranks if gpu.ran_model])) is None:
        return trace, ranks
    marked = tuple(replace(gpu, straggler=gpu is waiting.straggler) for gpu in ranks)
    return replace(trace, warnings=(*trace.warnings, _warning(waiting))), marked


def _waiting(gpus: Sequence[RankTimes]) -> _Waiting | None:
    # The first collective also waits for the other ranks' profilers to start.
    durations = [gpu.collectives.duration[1:] / 1000 for gpu in gpus]
    counts = list(map(len, durations))
    if (
        len(gpus) < 2
        or min(counts) < max(_LEAST_COLLECTIVES, 0.95 * max(counts))
        or len({_kernels(gpu) for gpu in gpus}) > 1
        or len({min(count, _STRETCHES) for count in counts}) > 1
        or not all(gpu.is_whole for gpu in gpus)
    ):
        return None
    stretches = min(counts[0], _STRETCHES)
    times = np.array([[x.mean() for x in np.array_split(d, stretches)] for d in durations])
    times *= np.mean(counts) / stretches  # [GPU, stretch]
    in_order = np.sort(times, axis=0)
    waits = np.median(in_order[1:], axis=0) - in_order[0]
    span = np.median([gpu.compute_us + gpu.communication_us + gpu.idle_us for gpu in gpus])
    if waits.sum() - waits.max() <= _LEAST_WAIT * span:  # one hiccup is no pattern
        return None
    last = times.argmin(axis=0)
    shares = np.bincount(last, waits, len(gpus)) / waits.sum()
    order = np.argsort(-shares, kind="stable")
    # Where two ranks are equally late, the lead of one over the other is noise.
    lead = (np.delete(times, order[0], axis=0).min(axis=0) - times[order[0]]).sum()
    is_one = (
        (last == order[0]).mean() >= 0.6 and shares[order[0]] >= 0.75 and lead >= waits.sum() / 3
    )
    return _Waiting(
        float(waits.sum()),
        tuple((gpus[index], float(shares[index])) for index in order if shares[index] > 0),
        gpus[order[0]] if is_one else None,
    )


def _kernels(gpu: RankTimes) -> frozenset[str]:
    return frozenset(gpu.collectives.names[name] for name in np.unique(gpu.collectives.name))


def _warning(waiting: _Waiting) -> TraceWarning:
    wait = f"A typical GPU waits {duration(waiting.wait_us)} in the recording's collectives"
    if (gpu := waiting.straggler) is None:
        shares = ", ".join(f"{share:.0%} for {gpu.label}" for gpu, share in waiting.shares[:3])
        return codes.UNEVEN_RANKS(f"{wait}, but for no single straggler: {shares}.")
    option = f"--device {gpu.device.index}" if gpu.rank is None else f"--rank {gpu.rank}"
    suggestion = (
        "Compare it with another rank to see why it is late."
        if gpu.chosen
        else f"Communication times here include that wait. Pass {option} to see why it is late."
    )
    message = (
        f"The straggler is {gpu.label}. {wait}, {waiting.shares[0][1]:.0%} of it for this one."
    )
    return codes.STRAGGLER(message, suggestion)
