"""Makes a snapshot, and opens one in place of a trace."""

from __future__ import annotations

import msgspec

from kernelpair.corrections.traces import rules_for
from kernelpair.kernels import Rules
from kernelpair.model.comparison import Comparison
from kernelpair.model.options import Options, TraceInput
from kernelpair.model.profile import Profile
from kernelpair.pipeline.comparing import compare_profiles
from kernelpair.readers.snapshot import SnapshotFound
from kernelpair.snapshots import stored
from kernelpair.snapshots.restoring import restore
from kernelpair.snapshots.storing import snapshot_of
from kernelpair.support.errors import InputError


def make_snapshot(alone: Comparison, options: Options) -> bytes:
    """It is opened again, to measure how far its ledger is from the trace's."""
    trace = alone.a.profile.trace
    if trace.is_snapshot:
        raise InputError(trace.path, "It is a snapshot already.", "Copy it, or name a trace.")
    snapshot = snapshot_of(alone.a)
    restored = restore(trace.path, snapshot, rules_for(options))
    again = {x.name: x for x in compare_profiles([restored], options, lambda _: None).judged}
    error = 0.0
    for judged in alone.judged:
        rows: dict[tuple[str, str], float] = {}
        for sign, own in ((1, judged), (-1, again.get(judged.name))):
            for row in own.ledger if own else ():
                # Without events, waiting for other ranks is not told from the rest.
                key = row.kind, row.name * (row.kind != "communication")
                rows[key] = rows.get(key, 0) + sign * row.times.a_us
        error = max(error, *(abs(off) / judged.times.wall.a_us for off in rows.values()))
    return stored.encode(msgspec.structs.replace(snapshot, ledger_error=round(error, 6)))


def open_snapshot(
    found: SnapshotFound, source: TraceInput, rules: Rules, options: Options
) -> Profile:
    if found.text is None:
        raise stored.damaged(found.source, "it is cut short, or its checksum is wrong")
    snapshot = stored.decode(found.source, found.text)
    if source.rank not in (None, snapshot.rank or 0):
        cause = f"This snapshot holds only rank {snapshot.rank or 0}."
        raise InputError(found.source, cause, f"Make one with --rank {source.rank}.")
    if source.execution_trace:
        cause = "An execution trace is joined to events, and this is a snapshot."
        raise InputError(found.source, cause, "Name its trace, or leave --execution-trace out.")
    if options.steps is not None and max(snapshot.steps.stands_for) > 1:
        cause = "Its steps are merged, so --steps cannot choose among them."
        raise InputError(found.source, cause, "Name its trace, or leave --steps out.")
    return restore(found.source, snapshot, rules)
