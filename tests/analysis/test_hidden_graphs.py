"""Steps in an Nsight export that shows each graph replay as one block."""

import sqlite3
from contextlib import closing

import pytest

from kernelpair import compare
from sample_traces.generator import Model

GAP_US = 100
PREFILL = [(k.name, k.duration_us) for k in Model(layers=4).step("prefill") if k.kind == "kernel"]
HEAD = [("nvjet_tst_128x64_64x8_2x1_v_bz_TNT", 200), ("sampling_kernel", 10)]
ATTENTION = "flash::flash_fwd_kernel", 50


@pytest.fixture
def exported(tmp_path):
    def export(steps):
        """A step is a list of (name, microseconds). A number for a name is a graph's id."""
        names, now, path = {}, 10**9, tmp_path / "a.sqlite"
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value)")
            for table, what in (("KERNEL", "demangledName"), ("GRAPH_TRACE", "graphId")):
                database.execute(f"CREATE TABLE CUPTI_ACTIVITY_KIND_{table}(start, [end], {what})")
            for step in steps:
                now += 1000 * GAP_US
                for what, us in step:
                    is_graph = isinstance(what, int)
                    table = "CUPTI_ACTIVITY_KIND_" + ("GRAPH_TRACE" if is_graph else "KERNEL")
                    key = what if is_graph else names.setdefault(what, len(names) + 1)
                    start, now = now, now + round(1000 * us)
                    database.execute(f"INSERT INTO {table} VALUES(?, ?, ?)", (start, now, key))
            database.executemany("INSERT INTO StringIds(value, id) VALUES(?, ?)", names.items())
        return path

    return export


def wall_us(step):
    return pytest.approx(GAP_US + sum(us for _, us in step), rel=1e-3)


@pytest.mark.parametrize(
    "step",
    [
        [(4, 3000), (2, 6000)],
        [(1, 40), *(x for piece in range(2, 10) for x in (ATTENTION, (piece, 160))), *HEAD],
    ],
    ids=["forward and backward", "piecewise"],
)
def test_graphs_that_take_turns_are_one_step(exported, step):
    (judged,) = compare(exported([step] * 7)).judged
    assert (judged.laps, judged.times.wall.a_us) == ((7,), wall_us(step))


def test_the_graphs_of_several_batch_sizes_are_steps(exported):
    result = compare(exported([[(graph, 2000)] for graph in (1, 1, 1, 2, 2, 3, 1, 1)]))
    assert result.judged[0].laps == (8,)


@pytest.mark.parametrize("rows", [(20,), (9, 12), (0, 6, 2, 15)])
def test_hidden_decoding_is_no_part_of_the_prefill_before_it(exported, rows):
    decode = [(7, 2000), *HEAD]
    result = compare(exported([x for row in rows for x in (PREFILL, *[decode] * row)]))
    found = next(judged for judged in result.judged if judged.name == "decode")
    assert (found.laps, found.times.wall.a_us) == ((sum(rows),), wall_us(decode))
    assert len(result.a.profile.steps) == sum(rows) + len(rows)
