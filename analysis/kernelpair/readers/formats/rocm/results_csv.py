"""Reads the results.csv of the first rocprof, and that of rocprofv2, which only renames columns."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

import numpy as np

from kernelpair.model.trace import EventKind
from kernelpair.model.warnings.files import COUNTERS_COLLECTED
from kernelpair.readers.formats.rocm.agents import gpu
from kernelpair.readers.formats.rows.collector import Collector
from kernelpair.readers.formats.rows.csv_header import find_header
from kernelpair.readers.formats.rows.csv_rows import Rows
from kernelpair.readers.recording import Recording, per_row
from kernelpair.readers.source.stream import Source

_DESCRIPTOR = re.compile(r"(\.kd| \[clone \.kd\]| \(\.kd\))$")
_COUNTER = re.compile(
    r"(SQC?|TC[ACP]|T[AD]|GRBM|SPI|CP[CF]|GL2C)_|(FETCH|WRITE)_?SIZE|[VS]ALU|Wavefronts|L2Cache",
    re.IGNORECASE,
)


def recognizes(head: bytes) -> bool:
    return find_header(head, _is_header) is not None


def _is_header(keys: Collection[str]) -> bool:
    """rocprofv3 has the columns of rocprofv2 too, but calls a GPU an agent."""
    has_times = "beginns" in keys or ("gpuid" in keys and "starttimestamp" in keys)
    return has_times and "kernelname" in keys and ("endns" in keys or "endtimestamp" in keys)


def read(source: Source) -> Recording:
    header = find_header(source.head, _is_header)
    assert header is not None
    is_first = "beginns" in header.columns
    collector = Collector("rocprof CSV" if is_first else "rocprofv2 CSV")
    start = "beginns" if is_first else "starttimestamp"
    end = "endns" if "endns" in header.columns else "endtimestamp"
    rows = Rows(source, header, name="kernelname", start=start, end=end)
    recording = collector.recording

    @per_row
    def geometry(items: str, group: str) -> int:
        """Only the product of the three axes is recorded."""
        sizes = rows.number(items), 1, 1, rows.number(group), 1, 1
        return collector.geometry(sizes, in_work_items=True)

    def ids_of(cells: Sequence[str]) -> list[int]:
        """An unreadable cell must not make a process or a GPU of its own: it gets the usual id."""
        ids = rows.ids(cells)
        known, counts = np.unique(ids[ids >= 0], return_counts=True)
        return list(np.where(ids >= 0, ids, known[counts.argmax()] if len(known) else 0).tolist())

    name = per_row(lambda text: collector.names[_DESCRIPTOR.sub("", text)])
    place = per_row(lambda pid, *at: collector.place(str(pid), *at))
    sizes = ("grd", "wgr") if "grd" in header.columns else ("gridsize", "workgroupsize")
    for batch in rows:
        ids = np.arange(len(batch.start)) + len(recording.events) + 1
        pid, tid, device, queue = map(ids_of, batch.columns("pid", "tid", "gpuid", "queueid"))
        collector.events(
            start=batch.start,
            end=batch.end,
            name=name(batch.names),
            kind=EventKind.KERNEL,
            place=place(pid, device, queue),
            correlation=ids,
            geometry=geometry(*batch.columns(*sizes)),
        )
        # When the host queued the kernel. `assemble` takes a call of any name for its launch.
        queued = rows.ids(batch["dispatchns"])
        known = queued > 0
        recording.calls.add(
            start=queued[known],
            end=queued[known],
            name=collector.names["dispatch"],
            thread=collector.threads(pid, tid)[known],
            correlation=ids[known],
        )
    recording.warnings += rows.finish()
    if any(map(_COUNTER.match, header.titles)):
        message = (
            "rocprof collected hardware counters, and so ran the kernels one at a time. "
            "The time between them is the profiler's, not the workload's."
        )
        recording.warnings.append(COUNTERS_COLLECTED(message))
    recording.devices = {place.device: gpu(place.device) for place in collector.places}
    return collector.finish()
