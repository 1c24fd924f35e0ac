"""CSV that a spreadsheet saved again gives the same events, or a message that says why not."""

import pytest

from kernelpair.support.errors import InputError
from tests.readers.formats import writers
from tests.readers.formats.writers import codes, expected, kernels_of, make_run, read, table

RUN = make_run(steps=40)
HEADER, *ROWS = writers.nsight_rows(RUN)


@pytest.fixture
def opened(tmp_path):
    def write_and_read(text, encoding="utf-8"):
        (path := tmp_path / "trace.csv").write_bytes(text.encode(encoding))
        return read(path)

    return write_and_read


def timed(write, unit="(ns)", rows=ROWS):
    header = [f"Start {unit}", f"Duration {unit}", *HEADER[2:]]
    return [header, *([write(row[0]), write(row[1]), *row[2:]] for row in rows)]


def decimal(nanoseconds, digits, thousands="", mark="."):
    whole, fraction = divmod(nanoseconds, 10**digits)
    return f"{whole:,}".replace(",", thousands) + f"{mark}{fraction:0{digits}}"


PLAIN = table([HEADER, *ROWS])
FORMS = {
    "semicolons": table([HEADER, *ROWS], delimiter=";"),
    "tabs and CRLF": table([HEADER, *ROWS], delimiter="\t", lineterminator="\r\n"),
    "bars and CR": table([HEADER, *ROWS], delimiter="|", lineterminator="\r"),
    "no last line break": PLAIN.rstrip(),
    "upper case": table([[title.upper() for title in HEADER], *ROWS]),
    "columns reversed": table([row[::-1] for row in (HEADER, *ROWS)]),
    "title rows": f"sep=,\n[1/1] Executing 'cuda_gpu_trace'\nRun 7,by me,,\n\n{PLAIN}",
    "empty, repeated and total rows": table(
        [HEADER, *ROWS[:9], [], [""] * 12, HEADER, *ROWS[9:], [1, 2, *[""] * 9, "Total"]]
    ),
    "another report after it": f"{PLAIN}\nProcessing [x.sqlite] with [y.py]...\n1234567,2,3\n",
    "microseconds": table(timed(lambda t: decimal(t, 3), "(µs)")),
    "milliseconds": table(timed(lambda t: decimal(t, 6), "[ms]")),
    "seconds": table(timed(lambda t: decimal(t, 9), "(sec)")),
    "units in a row": table(
        [(rows := timed(lambda t: decimal(t, 3), ""))[0], ["us", "us", *[""] * 10], *rows[1:]]
    ),
    "decimal commas": table(timed(lambda t: decimal(t, 3, "", ","), "(us)"), delimiter=";"),
    "points and commas": table(timed(lambda t: decimal(t, 3, ".", ","), "(us)"), delimiter=";"),
    "thousands commas": table(timed("{:,}".format)),
    "thousands points": table(timed(lambda t: f"{t:,}".replace(",", "."))),
    "thousands spaces": table(timed(lambda t: f"{t:,}".replace(",", "\u202f"))),
    "thousands in durations only": table([HEADER, *([r[0], f"{r[1]:,}", *r[2:]] for r in ROWS)]),
    "whole numbers with a point": table(timed("{}.00".format)),
    "exact exponents": table(timed("{:.13E}".format)),
    "full-width digits": table(
        timed(lambda t: "".join(chr(ord(c) + 0xFEE0) for c in decimal(t, 3)), "(us)")
    ),
    "text cells": table(timed('="{}"'.format)),
}


@pytest.mark.parametrize("form", FORMS)
def test_same_events(opened, form):
    trace = opened(FORMS[form])
    assert (kernels_of(trace), trace.warnings) == (expected(RUN), ())
    assert (len(trace.launches), len(trace.geometries)) == (40 + 4 + 39, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(opened, encoding):
    assert kernels_of(opened(FORMS["microseconds"], encoding)) == expected(RUN)


NEAR = [[1001 + 3000 * i, 1280, *row[2:]] for i, row in enumerate(ROWS[:5])]
EPOCH = [[(1_777_842_320 * 10**9 + r[0]) // 10**4 * 10**4, 900, *r[2:]] for r in ROWS]
REFUSED = {
    r'"1,001" on line 2.*thousands or decimals': table(timed("{:,}".format, "(us)", NEAR)),
    r'"Start \(ns\)" has been rounded to 100 ms.*9.07549E\+13': table(timed("{:.5E}".format)),
    "rounded to 1.00 ms": table(timed(lambda t: f"{t / 1e9:.3f}", "(s)")),
    "rounded to 10.0 us": table([HEADER, *EPOCH]),
    "has no unit": table(timed(lambda t: decimal(t, 3), "")),
    "unit that is not known": table(timed(str, "(cycles)")),
    "decimal point and the other a decimal comma": table(
        [HEADER, *([f"{r[0]}.5", f"{r[1]},5", *r[2:]] for r in ROWS)]
    ),
    '200 rows cannot be read; line 2 has "###"': table(timed(lambda _: "###")),
    "header and no rows": table([HEADER]),
    "start times is missing": table([row[1:] for row in (HEADER, *ROWS)]),
    "is a summary": "Time (%),Total Time (ns),Instances,Name\n50.0,12,1,k\n",
    "host calls": "Start (ns),Duration (ns),Name,Result,CorrID,Pid\n1,2,cudaMalloc,0,1,2\n",
    "hardware counters": "Kernel_Name,Counter_Name,Start_Timestamp,End_Timestamp\nk,c,1,2\n",
    "no header row": "city,people\nOslo,700000\nBern,130000\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(opened, cause):
    with pytest.raises(InputError, match=cause):
        opened(REFUSED[cause])


def test_mild_rounding_is_warned_of(opened):
    trace = opened(table(timed(lambda t: t // 1000, "(us)")))
    assert codes(trace) == ["ROUNDED_TIMES"]
    assert kernels_of(trace)[1][1] == RUN.kernels[1].start // 1000 * 1000


@pytest.mark.parametrize("damage", ["#VALUE!", '"123', "1,2,3,4"])
def test_a_damaged_row_costs_only_itself(opened, damage):
    trace = opened(PLAIN.replace(f"\n{RUN.kernels[1].start},", f"\n{damage},"))
    assert kernels_of(trace) == expected(RUN)[:1] + expected(RUN)[2:]
    assert codes(trace) == ["DAMAGED_TRACE"]
    assert "1 row cannot be read; line 4" in trace.warnings[0].message


def test_a_name_cut_short_is_no_new_kernel(opened):
    trace = opened(PLAIN[:-3])
    assert (kernels_of(trace), codes(trace)) == (expected(RUN)[:-1], ["TRUNCATED_TRACE"])
