"""One step of A above one of B as a Chrome trace, with layers, pairs and idle causes marked."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from kernelpair.inspection.gaps import gap_in_words
from kernelpair.model.comparison import ComparedTrace, Comparison, PhaseComparison
from kernelpair.model.pairs import Layer, Pair
from kernelpair.model.profile import Profile, Step
from kernelpair.reports.choices import phases_in
from kernelpair.support.text import printable
from kernelpair.tables.core.table import Scope

Args = dict[str, Any]


@dataclass
class _Slice:
    name: str
    start: int  # nanoseconds from the start of the step
    end: int
    args: Args


def write(comparison: Comparison, scope: Scope) -> Iterator[str]:
    phase = phases_in(comparison, scope)[0]
    verdict = phase.verdict if scope.phase else comparison.verdict
    about = {"phase": phase.name, "verdict": verdict.text, "caveat": verdict.caveat}
    for number, warning in enumerate(comparison.warnings, 1):
        side = f" in {warning.trace.upper()}" if warning.trace else ""
        about[f"warning {number}"] = f"{warning.code}{side}: {warning.message}"
    yield f'{{"displayTimeUnit":"ns","otherData":{orjson.dumps(about).decode()},"traceEvents":['
    for position, event in enumerate(_events(comparison, phase, about)):
        text = orjson.dumps(event, option=orjson.OPT_SERIALIZE_NUMPY).decode()
        yield f"{',' if position else ''}\n{text}"
    yield "\n]}\n"


def _events(comparison: Comparison, phase: PhaseComparison, about: Args) -> Iterator[Args]:
    """All in one process: Perfetto orders processes as it likes, but threads by their ids."""
    profiles = {side.upper(): trace.profile for side, trace in comparison.traces.items()}
    title = ", ".join(f"{side}: {profile.name}" for side, profile in profiles.items())
    yield {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": printable(title)}}
    tid = 1
    for side, trace in comparison.traces.items():
        counted = phase.steps_a if side == "a" else phase.steps_b
        steps = sorted((trace.profile.steps[n] for n in counted), key=lambda step: step.busy_us)
        tracks = _tracks(comparison, trace, phase, steps[(len(steps) - 1) // 2], about)
        for track, slices in tracks.items():
            for number, lane in enumerate(_lanes(slices)):
                tid += 1
                thread = {"ph": "M", "pid": 1, "tid": tid}
                # Perfetto shows the id after the name, where it would read as a step's number.
                name = f"{side.upper()} {track}{', overlapping' if number else ''}, track"
                yield thread | {"name": "thread_name", "args": {"name": name}}
                yield thread | {"name": "thread_sort_index", "args": {"sort_index": tid}}
                for each in lane:
                    times = {"ts": each.start / 1000, "dur": (each.end - each.start) / 1000}
                    yield thread | {"ph": "X", "name": each.name, **times, "args": each.args}


def _tracks(
    comparison: Comparison, trace: ComparedTrace, phase: PhaseComparison, step: Step, about: Args
) -> dict[str, list[_Slice]]:
    profile, events = trace.profile, trace.profile.trace.events
    chosen = np.flatnonzero((profile.step == step.index) & trace.counted)
    origin = int(events.start[chosen[0]]) if len(chosen) else step.start_ns
    if step.wait_is_known:  # the step's wall time begins with the wait before it
        origin = min(origin, int(profile.clock.edges[step.index]))
    starts, ends = events.start[chosen] - origin, profile.clock.end[chosen] - origin
    layers: dict[int, _Slice] = {}
    pairs: dict[int, _Slice] = {}
    streams: dict[int, list[_Slice]] = {}
    for event, start, end in zip(chosen.tolist(), starts.tolist(), ends.tolist(), strict=True):
        site = profile.sites[profile.site[event]]
        args: Args = {"name": site.kernel.demangled, "op": site.kernel.op}
        if site.operator:
            args["operator"] = site.operator
        if place := phase.find(int(trace.pair[event])):
            layer, pair = place
            args |= {"layer": layer.name, "pair": pair.id}
            if id(layer) not in layers:
                layers[id(layer)] = _Slice(_title(layer), start, end, _means(layer, comparison))
            if pair.id not in pairs:
                pairs[pair.id] = _Slice(pair.label, start, end, _pair(pair, phase, comparison))
            for around in (layers[id(layer)], pairs[pair.id]):
                around.end = max(around.end, end)
        kernel = _Slice(site.kernel.short_name, start, end, args)
        streams.setdefault(int(events.stream[event]), []).append(kernel)
    title = f"step {step.index} ({step.phase}) of {profile.name} on {profile.trace.device.label}"
    whole = _Slice(printable(title), 0, int(ends.max(initial=0)), about)
    tracks = {"step": [whole], "layers": list(layers.values()), "pairs": list(pairs.values())}
    tracks["GPU idle"] = list(_idle(profile, origin, origin + whole.end))
    return tracks | {f"stream {stream}": streams[stream] for stream in sorted(streams)}


def _idle(profile: Profile, begin: int, end: int) -> Iterator[_Slice]:
    gaps = profile.clock.gaps
    for gap in np.flatnonzero((gaps.start >= begin) & (gaps.end <= end)).tolist():
        name, callers, advice = gap_in_words(profile, gap)
        args = {"reason": gaps.causes[gaps.cause[gap]].reason, "host": callers, "advice": advice}
        yield _Slice(name, int(gaps.start[gap]) - begin, int(gaps.end[gap]) - begin, args)


def _title(layer: Layer) -> str:
    return layer.name if layer.stack is None else f"layer {layer.name} {layer.kind}".strip()


def _means(item: Layer | Pair, comparison: Comparison) -> Args:
    names = ("a_us", "b_us", "gap_us") if comparison.b else ("a_us",)
    return {f"mean_{name}": round(getattr(item.times, name), 3) for name in names}


def _pair(pair: Pair, phase: PhaseComparison, comparison: Comparison) -> Args:
    args: Args = {"pair": pair.id, **_means(pair, comparison)}
    if comparison.b is not None:
        args |= {"match": pair.match, "confidence": pair.confidence, "reason": pair.reason}
        args["a_kernels"] = ", ".join(use.site.kernel.short_name for use in pair.a)
        args["b_kernels"] = ", ".join(use.site.kernel.short_name for use in pair.b)
        args["fusion_note"] = phase.note(pair)
    return {name: value for name, value in args.items() if value != ""}


def _lanes(slices: list[_Slice]) -> list[list[_Slice]]:
    """Kernels overlap, even on one stream, and Perfetto drops slices that do not nest."""
    lanes: list[list[_Slice]] = []
    for each in slices:  # by start
        lane = next((lane for lane in lanes if lane[-1].end <= each.start), None)
        if lane is None:
            lanes.append([each])
        else:
            lane.append(each)
    return lanes
