"""How each table reads to a person: its title, its headings and the wording of its cells."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from kernelpair.reports.rows import Row
from kernelpair.support.text import duration

Style = Literal["text", "number", "gap", "names", "prose"]

_MARKS = {"same": "=", "counterpart": "~", "regrouped": "*", "only_a": "A", "only_b": "B"}
_MARKS_LEGEND = "= same kernel, ~ counterpart, * fused or split on one side, A or B one side only."
_MEASURES = {
    "kernel": "kernels, added up",
    "busy": "GPU busy",
    "exposed_communication": "of it, exposed comm.",
    "copies": "of it, copies",
    "idle": "GPU idle",
    "step": "step (busy + idle)",
}


@dataclass(frozen=True)
class Column:
    heading: str
    field: str  # what it sorts by, and what says whether it applies to one trace alone
    style: Style
    text: Callable[[Row], str]  # kernel names come one to a line
    alone: str | None = None  # the heading for one trace alone, where that differs


@dataclass(frozen=True)
class Layout:
    title: str
    columns: tuple[Column, ...]
    note: str = ""


def _text(heading: str, field: str, style: Style = "text") -> Column:
    return Column(heading, field, style, lambda row: "" if row[field] is None else str(row[field]))


def _time(heading: str, field: str, alone: str | None = None) -> Column:
    return Column(
        heading, field, "number", lambda r: "" if r[field] is None else duration(r[field]), alone
    )


def _count(heading: str, field: str, alone: str | None = None) -> Column:
    def text(row: Row) -> str:
        return "" if row[field] is None else _number(row[field])

    return Column(heading, field, "number", text, alone)


def _ratio(field: str) -> Column:
    def text(row: Row) -> str:
        if row["a_us"] == row["b_us"] == 0:
            return ""
        ratio = row[field]
        if not 0 < ratio < math.inf:
            return "only A" if ratio else "only B"
        return "<0.01x" if ratio < 0.005 else f"{ratio:,.2f}x"

    return Column("A/B", field, "number", text)


def _side(field: str) -> Column:
    # Filed under `b_` since one trace alone needs no such column.
    return Column("", f"b_{field}", "text", lambda row: (row[field] or "").upper())


def _names(side: str, most: int) -> Column:
    def text(row: Row) -> str:
        lines = _folded(row[f"{side}_kernels"], row.get(f"{side}_kernel_calls"))
        if len(lines) > most:
            lines[most - 1 :] = [f"{lines[most - 1]} (+{len(lines) - most} more)"]
        return "\n".join(lines)

    return Column(f"{side.upper()} runs", f"{side}_kernels", "names", text, "kernels")


def _rate(side: str) -> Column:
    def text(row: Row) -> str:
        if (rate := row[f"{side}_throughput"]) is None:
            return ""
        digits = 0 if rate >= 100 else 1 if rate >= 1 else 3
        return f"{rate:,.{digits}f} {row[f'{side}_throughput_unit']}"

    return Column(f"{side.upper()} achieves", f"{side}_throughput", "number", text, "achieves")


def _rate_note(row: Row) -> str:
    notes = dict.fromkeys(filter(None, (row["a_throughput_note"], row["b_throughput_note"])))
    return f"Throughput {'; '.join(notes)}." if notes else ""


def _folded(names: Sequence[str], calls: Sequence[float] | None = None) -> list[str]:
    """`3 x gemm` for a run of one name; `0.04 x norm` for one that few layers or steps run."""
    runs = groupby(zip(names, calls or [1] * len(names), strict=True), key=lambda use: use[0])
    counts = ((name, _number(sum(use[1] for use in run))) for name, run in runs)
    return [name if times == "1" else f"{times} x {name}" for name, times in counts]


def _number(value: float) -> str:
    return f"{value:.1g}" if value < 0.01 else f"{value:,.2f}".rstrip("0").rstrip(".")


def _remarks(row: Row) -> str:
    remarks = {
        "within noise": row.get("within_noise") and row["gap_us"],
        "outlier": row.get("outlier"),
        "unsure pair": row.get("confidence") == "low",
        "chosen": row.get("chosen"),
        "straggler": row.get("straggler"),
    }
    return ", ".join(remark for remark, holds in remarks.items() if holds)


def _opportunity(row: Row) -> str:
    chain = ", ".join(_folded(row["operations"]))
    facts = ", ".join(filter(None, (row["dtype"], f"dataflow {row['dataflow']}")))
    fused = row["measured_fused_us"]
    measured = "" if fused is None else f" Fused in the other trace, it takes {duration(fused)}."
    return f"{chain} {row['where']} ({facts}).{measured} {row['remedy']}"


def _shapes(row: Row) -> str:
    return {True: "agree", False: "differ", None: "unknown"}[row["shapes_agree"]]


_REMARKS = Column("", "remarks", "text", _remarks)
_TIMES = (
    _time("A", "a_us", "time"),
    _time("B", "b_us"),
    Column("A-B", "gap_us", "gap", lambda row: duration(row["gap_us"], signed=True)),
    _ratio("ratio"),
)
_CALLS = (_count("A calls", "a_calls", "calls"), _count("B calls", "b_calls"))
_OPERATION = Column("operation", "op", "text", lambda row: f"{row['op']} {row['role']}".strip())
_PLACE = (_text("stack", "stack"), _text("layer", "layer"))
_RATES = (_rate("a"), _rate("b"), Column("", "throughput_note", "prose", _rate_note))
_PAIR = (
    Column("", "match", "text", lambda row: _MARKS[row["match"]]),
    _OPERATION,
    *_TIMES,
    _names("a", 10),
    _names("b", 10),
    _REMARKS,
)

LAYOUTS = {
    "summary": Layout(
        "GPU time",
        (
            Column("", "measure", "text", lambda row: _MEASURES[row["measure"]]),
            *_TIMES,
            _time("A s.d.", "a_spread_us", "s.d."),
            _time("B s.d.", "b_spread_us"),
            _REMARKS,
        ),
    ),
    "causes": Layout(
        "Largest causes", (_text("work", "name"), *_TIMES, _names("a", 2), _names("b", 2), _REMARKS)
    ),
    "operations": Layout("By operation", (_text("operation", "name"), *_TIMES, *_CALLS, _REMARKS)),
    "layers": Layout("Layers", (*_PLACE, _text("kind", "kind"), *_TIMES, _REMARKS)),
    "pairs": Layout("Kernel pairs", (*_PLACE, *_PAIR, *_RATES), _MARKS_LEGEND),
    "typical_pairs": Layout("Typical layer", _PAIR, _MARKS_LEGEND),
    "throughput": Layout(
        "Throughput",
        (*_PLACE, _OPERATION, *_TIMES[:2], *_RATES),
        "From the recorded shapes: TFLOP/s of arithmetic, or GB/s of memory traffic.",
    ),
    "fusion": Layout(
        "Fusion differences",
        (_text("what", "what"), *_TIMES, _REMARKS, _text("finding", "message", "prose")),
    ),
    "same_kernels": Layout(
        "Same kernels",
        (
            _text("kernel", "name", "names"),
            _time("A a call", "a_call_us"),
            _time("B a call", "b_call_us"),
            _ratio("call_ratio"),
            *_CALLS,
            Column("shapes", "shapes_agree", "text", _shapes),
            # Noise is judged on the total, which speaks for a call only if the calls are as many.
            replace(_REMARKS, text=lambda r: _remarks(r) if r["a_calls"] == r["b_calls"] else ""),
        ),
        "Where their shapes agree, these are the cleanest comparison of the hardware.",
    ),
    "opportunities": Layout(
        "Fusion opportunities",
        (
            _side("trace"),
            _text("pattern", "pattern"),
            _count("instances", "instances"),
            _time("measured", "time_us"),
            _time("est. saving", "saving_us"),
            Column("est. speed-up", "speedup", "number", lambda row: f"{row['speedup']:.1f}x"),
            Column("chain and remedy", "remedy", "prose", _opportunity),
        ),
        "Savings are estimates, not measurements. Instances are those of all counted steps.",
    ),
    "kernels": Layout(
        "Kernels",
        (
            _side("trace"),
            _text("kernel", "name", "names"),
            _text("operation", "op"),
            _time("time", "time_us"),
            _count("calls", "calls"),
            _time("a call", "call_us"),
        ),
    ),
    "steps": Layout(
        "Steps",
        (
            _side("trace"),
            _text("step", "step", "number"),
            _text("phase", "phase"),
            _count("batch", "batch"),
            _count("kernels", "kernels"),
            _time("busy", "busy_us"),
            _time("idle", "idle_us"),
            _time("step time", "step_us"),
            _text("set aside", "set_aside"),
        ),
    ),
    "ranks": Layout(
        "Ranks",
        (
            _side("trace"),
            _text("rank", "rank", "number"),
            _text("device", "device", "number"),
            _count("kernels", "kernels"),
            _time("compute", "compute_us"),
            _time("communication", "exposed_communication_us"),
            _time("idle", "idle_us"),
            _REMARKS,
        ),
        "Times are of the whole recording. Communication is what compute does not hide.",
    ),
}
