"""Other programs on the same traces. Each does far less than a comparison."""

from __future__ import annotations

import math
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measuring import Command, Cost, measure

# In pieces: a whole file would time how fast the system hands out gigabytes of memory.
_SIMDJSON = r"""
import os, simdjson, sys
parser, rest, events = simdjson.Parser(), b"", 0
with open(sys.argv[1], "rb") as file:
    while b'"traceEvents"' not in file.readline():
        pass
    while block := file.read(1 << 19):
        whole, end, rest = (rest + block).rpartition(b"\n  },")
        if end:
            events += len(parser.parse(b"".join((b"[", whole, b"}]"))))
os._exit(not events)
"""
_DUCKDB = '''
import duckdb, os, sys
query = """
    SELECT e.name, sum(e.dur) FROM (
        SELECT unnest(traceEvents) AS e FROM read_json(
            $path,
            columns = {traceEvents: 'STRUCT(cat VARCHAR, name VARCHAR, dur DOUBLE)[]'},
            maximum_object_size = $size
        )
    ) WHERE e.cat = 'kernel' GROUP BY e.name
"""
for path in sys.argv[1:]:
    assert duckdb.execute(query, {"path": path, "size": os.path.getsize(path) + 1}).fetchall()
os._exit(0)
'''
_HTA = """
import logging, sys, warnings
from hta.trace_diff import DeviceType, LabeledTrace, TraceDiff
logging.disable(); warnings.simplefilter("ignore")
a, b = (LabeledTrace(label, trace_dir=folder) for label, folder in zip("ab", sys.argv[1:]))
TraceDiff.compare_traces(a, b, 0, 0, a.iterations(), b.iterations(), DeviceType.GPU)
"""


def simdjson(paths: Sequence[Path]) -> Cost:
    """Parses each file in a process of its own, and reads no value."""
    return _tried(*([sys.executable, "-c", _SIMDJSON, str(path)] for path in paths))


def duckdb(paths: Sequence[Path]) -> Cost:
    """Totals kernel time by name, a file at a time: each takes many times its size in memory."""
    return _tried([sys.executable, "-c", _DUCKDB, *paths])


def holistic_trace_analysis(python: str, paths: Sequence[Path]) -> Cost:
    """Each trace must be alone in its folder."""
    return _tried([python, "-c", _HTA, *(path.parent for path in paths)])


def _tried(*commands: Command) -> Cost:
    """One that fails, as for lack of memory, takes for ever."""
    try:
        return measure(*commands)
    except subprocess.CalledProcessError:
        return Cost(math.inf, 0)
