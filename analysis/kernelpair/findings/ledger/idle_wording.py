"""Says why the GPU waited, where, and what could be done about it."""

from __future__ import annotations

import re

from kernelpair.model.idle import IdleCause
from kernelpair.model.profile import Profile
from kernelpair.support.text import shorten

BETWEEN_STEPS = "between steps"
IN_LAYERS = "in the layers"
OUTSIDE_LAYERS = "outside the layers"
_FRAME = re.compile(r"(?:.*[/\\])?(.+)\((\d+)\): (.+)")
_INSTANCE = re.compile(r"[ _#]\d+$|\.\d+(?=\.)|^autograd::engine::evaluate_function: ")
_CLASS = re.compile(r"(?<=[\w)])#[\w.]+$")  # as in Optimizer.step#SGD.step
_LONGEST_CALL = 48
# With its file, such a function is as good as named.
_COMMON = ("forward", "run", "step", "get", "call", "main")


def _function(call: str) -> str:
    """Without what differs from one version, layer or step to the next."""
    if frame := _FRAME.fullmatch(call):
        file, _, name = frame.groups()
        return f"{name} ({file})" if name in _COMMON or name.startswith(("__", "<")) else name
    return shorten(_INSTANCE.sub("", _CLASS.sub("", call)), _LONGEST_CALL)


def _located(call: str) -> str:
    frame = _FRAME.fullmatch(call)
    return f"{frame[3]} ({frame[1]}:{frame[2]})" if frame else _function(call)


def name_of(cause: IdleCause, place: str, next_work: str) -> str:
    """Gaps of one name are one row."""
    if cause.reason == "synchronization":
        return "synchronization: " + " in ".join(map(_function, cause.calls[:2]))
    if cause.reason == "host work":
        return (
            f"host work in {_function(cause.calls[0])}"
            if cause.calls
            else f"host work {place}".strip()
        )
    if cause.reason == "launch overhead":
        return cause.reason
    what = "with work queued" if cause.reason == "queued" else "for an unknown reason"
    if not cause.is_long:
        return f"short gaps {what}"
    when = place if place == BETWEEN_STEPS else f"before {next_work or 'other work'}"
    return f"wait {when}, {what}"


def where_of(cause: IdleCause, place: str, launcher: str, count: float) -> str:
    if cause.calls:
        return ": ".join(filter(None, (place, ", called by ".join(map(_located, cause.calls)))))
    if place == BETWEEN_STEPS and cause.is_long:
        return place
    one, many = (
        ("late launch", "late launches") if cause.reason == "launch overhead" else ("gap", "gaps")
    )
    number = f"{count:,.0f}" if count >= 9.5 else f"{count:.2g}"
    what = one if number == "1" else many
    return f"{number} {what}, above all before {_function(launcher)}"


def advice_for(cause: IdleCause, profile: Profile, gap: int) -> str:
    """`gap` is one that has this cause."""
    match cause.reason:
        case "synchronization":
            return "Drop this call or put it off, so that the host can launch ahead of the GPU."
        case "host work" if any("DataLoader" in call for call in cause.calls):
            return "Give the DataLoader more workers and pinned memory, or prepare data in advance."
        case "host work" if cause.calls:
            return "Shorten this code, or run it while the GPU is still busy with the work before."
        case "host work":
            return (
                "To see what the host was doing, record with with_stack=True, or put NVTX or "
                "ROCTx ranges around its work."
            )
        case "launch overhead" if cause.is_replay:
            return "Join the graphs into fewer, or let the host launch ahead of the GPU."
        case "launch overhead" if _is_mostly_replayed(profile, gap):
            return "These launches are outside the graph. Capture them too, or fuse them."
        case "launch overhead":
            return "Launch less often: try graphs, fused kernels or larger batches."
        case "queued" if cause.is_long:
            return (
                "The launch was already issued. Look for a wait on another stream, or for kernels "
                "that the trace lacks."
            )
        case "queued":
            return "The host was ahead. Only fewer kernels make these gaps fewer."
    return "To see why, record the host's launch calls too: CPU activity, or the CUDA or HIP API."


def _is_mostly_replayed(profile: Profile, gap: int) -> bool:
    """Of the gap's step."""
    trace, step = profile.trace, profile.step[profile.clock.gaps.event[gap]]
    return bool(trace.launches.are_graphs(trace.events.launch[profile.step == step]).mean() > 0.5)
