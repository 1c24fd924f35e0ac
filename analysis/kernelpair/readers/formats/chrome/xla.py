"""Events with no category, as JAX, XLA and the legacy autograd profiler write them.

Their meaning depends on the names of their process and thread, which may come anywhere in the file.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from kernelpair.model.warnings import files as codes
from kernelpair.readers.formats import xla_timeline
from kernelpair.readers.formats.chrome.events import Event
from kernelpair.readers.recording import Columns, Recording, Stream, Thread, rows
from kernelpair.support.arrays import Nanoseconds, groups

_EVENT_CAPS = (1_000_000, 5_000_000)  # by version, on the JSON only


@dataclass
class Uncategorized:
    """`timeline.events` holds them all, each with its pid and tid in its stream's `process`."""

    timeline: Recording = field(default_factory=lambda: Recording(""))
    processes: dict[str, str] = field(default_factory=dict)
    threads: dict[Thread, str] = field(default_factory=dict)

    def add_label(self, event: Event) -> None:
        if event.name == "process_name":
            self.processes[str(event.pid)] = str(event.args.name)
        elif event.name == "thread_name":
            self.threads[Thread(str(event.pid), str(event.tid))] = str(event.args.name)

    def add(self, events: list[Event], start: Nanoseconds, duration: Nanoseconds) -> None:
        into = self.timeline
        shapes = [xla_timeline.geometry(e.args.kernel_details) for e in events]
        into.events.add(
            start=start,
            duration=duration,
            name=into.names.indices(map(_name, events)),
            kind=0,
            stream=into.streams.indices(Stream(0, 0, f"{e.pid}\0{e.tid}") for e in events),
            correlation=[xla_timeline.whole_number(e.args.correlation_id) for e in events],
            geometry=[into.geometries[shape] if shape else -1 for shape in shapes],
        )

    def absorb(self, other: Uncategorized) -> None:
        self.timeline.absorb(other.timeline)
        self.processes |= other.processes
        self.threads |= other.threads

    def interpret(self) -> Recording | None:
        """The recording that these events make, if they come from a profiler that we know."""
        source = self.timeline
        lanes = [_lane(stream) for stream in source.streams]
        if any(xla_timeline.GPU.search(name) for name in self.processes.values()):
            return self._xla(source.events.take(), lanes)
        if any(lane.process == "CUDA functions" for lane in lanes):
            return self._autograd(source.events.take(), lanes)
        return None

    def _xla(self, events: Columns, lanes: list[Thread]) -> Recording:
        result = Recording(
            "JAX/XLA", names=self.timeline.names, geometries=self.timeline.geometries
        )
        # XProf can show several hosts at once, as in `node2 /device:GPU:0`.
        host_of = {
            pid: re.split("/device:|/host:", name)[0] for pid, name in self.processes.items()
        }
        hosts = sorted({host_of[pid] for pid, name in self.processes.items() if "/device:" in name})
        ranks = {host: rank for rank, host in enumerate(hosts)} if len(hosts) > 1 else {}
        for index, mine in groups(events.pop("stream")):
            lane = lanes[index]
            plane, label = self.processes.get(lane.process, ""), self.threads.get(lane, "")
            lane = lane._replace(rank=ranks.get(host_of.get(lane.process, "")))
            xla_timeline.add_row(result, plane, label, lane, rows(events, mine))
        xla_timeline.warn_of_hidden_graphs(result)
        for cap in _EVENT_CAPS:
            if 0.99 * cap <= len(events["start"]) <= cap:
                message = (
                    f"The JSON is at XLA's limit of {cap:,} events, so later ones may be lost."
                )
                suggestion = "Open the .xplane.pb beside it, which has them all."
                result.warnings.append(codes.TRUNCATED_TRACE(message, suggestion))
        return result

    def _autograd(self, events: Columns, lanes: list[Thread]) -> Recording:
        result = Recording("PyTorch autograd profiler", names=self.timeline.names)
        for index, lane in enumerate(lanes):
            if lane.process == "CUDA functions":
                mine = rows(events, events["stream"] == index)
                mine = rows(mine, np.lexsort((-mine["duration"], mine["start"])))
                # Operators nest, and only the innermost may count.
                middle = mine["start"] + mine["duration"] // 2
                innermost = np.append(middle[1:] >= (mine["start"] + mine["duration"])[:-1], True)
                device = int(lane.thread) if re.fullmatch(r"[0-9]{1,9}", lane.thread) else 0
                mine["stream"][:] = result.streams[Stream(device, 0)]
                result.events.add(**rows(mine, innermost))
        message = (
            "The legacy autograd profiler times whole operators with CUDA events. "
            "Each row is an operator, not a kernel, and includes the gaps inside it."
        )
        result.warnings.append(codes.OPERATOR_TIMES_ONLY(message))
        return result


def _lane(stream: Stream) -> Thread:
    process, _, thread = (stream.process or "").partition("\0")
    return Thread(process, thread)


def _name(event: Event) -> str:
    is_call = event.args.correlation_id is not None
    return xla_timeline.event_name(event.name, None if is_call else event.args.step_num)
