"""A snapshot stands in for its trace."""

import json
import lzma
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import kernelpair
from kernelpair import InputError, Options, TraceInput, compare
from kernelpair.snapshots.privacy import scrubbed
from sample_traces.generator import Kernel, Model, Pause, slowed, trace_document
from tests.findings.headroom import made

MODEL = Model(layers=2)
STEP = MODEL.step()
SAMPLES = Path(__file__).parents[2] / "sample_traces" / "pairs"
VERSION_1 = Path(__file__).with_name("version_1.kpair")  # kept for good: never write it again


@pytest.fixture
def both(profile_of, tmp_path):
    """The comparisons of a trace, and of its snapshot, with another trace; and the snapshot."""

    def both(path, other):
        trace, other = profile_of(path), profile_of(other)
        written = kernelpair.snapshot(trace, tmp_path / "base.kpair")
        return compare(trace, other), compare(written, other), written

    return both


@pytest.fixture(scope="module")
def small(record, profile_of, tmp_path_factory):
    trace = record([STEP] * 6)
    return trace, kernelpair.snapshot(profile_of(trace), tmp_path_factory.mktemp("s") / "a.kpair")


def ledger(judged):
    return {(row.kind, row.name): row.times.a_us for row in judged.ledger}


def pairs(phase):
    return [(x.name, pair.key, pair.match) for x in phase.layers for pair in x.pairs]


def assert_stands_in(direct, stored, within):
    for ours, theirs in zip(stored.judged, direct.judged, strict=True):
        wall = theirs.times.wall.a_us
        assert (ours.name, ours.verdict.outcome) == (theirs.name, theirs.verdict.outcome)
        assert ours.times.wall.a_us == pytest.approx(wall, rel=within / 2)
        assert ledger(ours) == pytest.approx(ledger(theirs), abs=within * wall)
    codes = [{warning.code for warning in each.warnings} for each in (direct, stored)]
    assert codes[0] ^ codes[1] == {"SNAPSHOT"}


@pytest.mark.parametrize("names", [("moe_amd", "moe_nvidia"), ("eager", "fused")])
def test_the_samples_give_the_same_verdict_ledger_and_pairs(both, names):
    direct, stored, _ = both(*(SAMPLES / f"{name}.json.gz" for name in names))
    assert_stands_in(direct, stored, 1e-5)
    assert stored.verdict.text == direct.verdict.text
    for ours, theirs in zip(stored.phases, direct.phases, strict=True):
        assert pairs(ours) == pairs(theirs)
        assert [x.message for x in ours.fusion] == [x.message for x in theirs.fusion]


@pytest.mark.parametrize(
    ("steps", "recording"),
    [
        ([Model("training", 2).step()] * 5, {"annotations": "none", "host": "launches"}),
        ([STEP] * 12, {"pauses": (Pause(us=900, calls=("load",), steps=(3, 7, 11)),)}),
        ([STEP] * 9, {"pauses": (Pause(us=99, before=9, synchronizes=True),), "overlap": 0.3}),
        ([[Kernel("early_kernel", 2, stream=9), *STEP]] * 5, {"runs_ahead": True}),
        ([slowed(STEP, 9), *[STEP] * 5, slowed(STEP, 3), STEP], {"host": "none"}),
    ],
    ids=["training", "stalls", "synchronizes", "runs ahead", "outliers"],
)
def test_idle_time_and_what_counts_are_kept(both, record, steps, recording):
    direct, stored, _ = both(record(steps, **recording), record(steps, **recording))
    assert_stands_in(direct, stored, 1e-4)
    assert stored.a.set_aside == direct.a.set_aside


def test_a_long_trace_with_hundreds_of_sizes_and_no_two_steps_alike(both, record, tmp_path):
    sized = {size: MODEL.step(batch=size) for size in range(8, 400)}

    def steps(number, seed):
        chance = random.Random(seed)
        for _ in range(number):
            step = [k for k in sized[chance.randrange(8, 400)] if not k.helper]
            tile = f"nvjet_tst_{64 * chance.randint(1, 4)}x{8 * chance.randint(1, 16)}_64x4_TNT"
            step = [replace(k, name=tile) if k.op == "gemm" else k for k in step]
            if chance.random() < 0.3:
                step.insert(chance.randrange(2, len(step) - 4), Kernel("fill_kernel", 4))
            yield step

    stalls = Pause(us=5000, calls=("collect",), steps=(700, 1900, 3100, 3333))
    direct, stored, written = both(record(steps(4000, 1), pauses=(stalls,)), record(steps(300, 2)))
    assert written.stat().st_size < 300_000
    assert len(stored.a.profile.steps) < 4000
    wall = direct.verdict.wall
    assert stored.verdict.wall.ratio == pytest.approx(wall.ratio, rel=0.001)
    ours, theirs = ledger(stored.judged[0]), ledger(direct.judged[0])
    assert max(abs(ours.get(x, 0) - theirs.get(x, 0)) for x in ours | theirs) < 0.003 * wall.a_us
    assert ours["idle", "host work in collect"] > 0
    with pytest.raises(InputError, match="merged"):
        compare(written, options=Options(steps=range(5)))
    named = 'version = 2\n[[phases]]\nfound = "decode"\nname = "draft"\nlast_step = 99'
    (tmp_path / "c.toml").write_text(named)
    renamed = compare(written, options=Options(corrections=tmp_path / "c.toml"))
    assert made.warning(renamed, "MATCHES_NOTHING")


def test_merged_steps_keep_each_pairs_noise(both, record):
    direct, stored, _ = both(record([STEP] * 900, noise=0.1), record([STEP] * 9))
    spreads = [[x.times.a_spread_us for x in y.phases[0].layers[1].pairs] for y in (direct, stored)]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.25)


def test_nothing_of_the_recording_machine_is_kept(tmp_path):
    calls = (
        "load /data/alice",
        "/home/alice/serve/engine.py(5): step",
        "C:\\Users\\alice\\x.py(7): f",
    )
    document = trace_document([STEP] * 4, host="python", pauses=(Pause(us=900, calls=calls),))
    document |= {"host_name": "node17", "traceName": "/home/alice/t", "env": {"TOKEN": "hunter2"}}
    (folder := tmp_path / "alice").mkdir()
    for rank in (0, 1):
        ranked = document | {"distributedInfo": {"rank": rank}}
        (folder / f"node17_{rank}.pt.trace.json").write_text(json.dumps(ranked))
    written = kernelpair.snapshot(TraceInput(folder, rank=1), tmp_path / "a.kpair")
    text = lzma.decompress(written.read_bytes()).decode()
    assert "engine.py(5): step" in text
    assert not [word for word in ("alice", "node17", "hunter2", str(tmp_path)) if word in text]
    with pytest.raises(InputError, match="only rank 1"):
        compare(TraceInput(written, rank=0))


def test_the_name_of_a_file_that_could_not_be_read_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")  # with no nsys, the remedy is a command that names the file
    Path("run").mkdir()
    Path("run/rank0.json").write_text(json.dumps(trace_document([STEP] * 4)))
    Path("run/node17_rank1.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report")
    text = lzma.decompress(kernelpair.snapshot("run", "a.kpair").read_bytes()).decode()
    assert "MISSING_RANKS" in text and "node17" not in text


def test_a_loan_of_shapes_is_neither_kept_nor_claimed(tmp_path):
    eager = made.write(tmp_path / "eager.json", made.layer() * 4)
    replay = made.write(tmp_path / "replay.json", made.layer() * 4, graph=True)
    lent = compare(TraceInput(replay, shapes_from=eager))
    assert made.warning(lent, "BORROWED_SHAPES")
    stored = compare(kernelpair.snapshot(lent.a.profile, tmp_path / "a.kpair"))
    assert not made.warning(stored, "BORROWED_SHAPES") and not made.table(stored, "shapes")


def test_a_gemm_in_several_launches_keeps_its_rate(both, record):
    def changed(kernel):
        return [kernel, replace(kernel, helper=True)] if kernel.op == "gemm" else [kernel]

    step = [each for kernel in MODEL.step("prefill") for each in changed(kernel)]
    path = record([step] * 3, host="operators")
    direct, stored, _ = both(path, path)
    assert made.table(direct, "shapes")
    assert rates(stored) == rates(direct)


def test_masks_and_strides_are_kept_and_other_arguments_are_not(both, tmp_path):
    scalars = ("", "", "", "0.", "True", "alice")
    attention = "aten::_scaled_dot_product_flash_attention", ((1, 8, 2048, 128),) * 3, scalars
    ops = [
        made.Op("flash_fwd_kernel", 90, *attention),
        made.Op("add_kernel", 9, "aten::add", ((4096, 1024),) * 2, strides=((1024, 1), (0, 1))),
    ]
    path = made.write(tmp_path / "a.json", ops)
    direct, stored, written = both(path, path)
    assert "causal" in rates(direct)[0][0] and rates(stored) == rates(direct)
    assert b"alice" not in lzma.decompress(written.read_bytes())


def rates(comparison):
    fields = ("shape", "calls", "roofline_percent")
    return [[row[x] for x in fields] for row in made.table(comparison, "shapes")]


def test_no_more_is_promised_than_the_host_could_keep_up_with(profile_of, tmp_path):
    ops = [made.Op("fill_kernel", 1, "aten::fill_", ((8,),))] * 200 + made.layer(up_us=800) * 8
    trace = profile_of(made.write(tmp_path / "a.json", ops, host_us=110, syncs=False))
    direct, stored = (
        sum(float(row["saving_us"]) for row in made.table(compare(each), "fixes"))
        for each in (trace, kernelpair.snapshot(trace, tmp_path / "a.kpair"))
    )
    assert stored == pytest.approx(direct, rel=0.01)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("alice/proj/x.py(3): f", "x.py(3): f"),
        ("k<(lambda at /home/alice/k.hip:3:1)>", "k<(lambda at ...)>"),
        ("get https://node17:80/v1 as alice@node17 from 10.0.0.7", "get ... as ... from ..."),
        ("read ~alice/x", "read ..."),
        ("Model/Layer/MLP", "Model/Layer/MLP"),
        ("void at::operator/<float>(a/b)", "void at::operator/<float>(a/b)"),
    ],
)
def test_paths_and_addresses_go_and_names_stay(text, kept):
    assert scrubbed(text) == kept


def repacked(change):
    def damage(data):
        change(document := json.loads(lzma.decompress(data)))
        return lzma.compress(json.dumps(document).encode())

    return damage


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:40], "damaged"),
        (lambda data: data[:900] + b"x" + data[901:], "damaged"),
        (repacked(lambda x: x.pop("steps")), "damaged"),
        (repacked(lambda x: x["steps"]["busy"].pop()), "damaged"),
        (repacked(lambda x: x["sites"].pop()), "damaged"),
        (repacked(lambda x: x["patterns"][0]["blocks"].pop()), "damaged"),
        (repacked(lambda x: x["patterns"][0]["stream"].__setitem__(0, 2**40)), "damaged"),
        (repacked(lambda x: x.update(kernelpair_snapshot=2, steps=0)), "version 2.*Upgrade"),
    ],
)
def test_a_damaged_or_later_snapshot_is_refused(small, tmp_path, damage, said):
    (path := tmp_path / "bad.kpair").write_bytes(damage(small[1].read_bytes()))
    with pytest.raises(InputError, match=f"bad.kpair: This snapshot is.*{said}"):
        compare(path)


def test_unknown_fields_and_warnings_of_a_later_release_are_not_lost(small, tmp_path):
    def later(severity):
        note = {"code": "NEW", "severity": severity, "message": "\x1b[2Jnew", "suggestion": "Act."}
        change = repacked(lambda x: x.update(more=1, warnings=[note]))
        (path := tmp_path / "later.kpair").write_bytes(change(small[1].read_bytes()))
        return path

    found = {warning.message: warning.severity for warning in compare(later("warning")).warnings}
    assert found["\ufffd[2Jnew"] == "warning"
    with pytest.raises(InputError, match="found its times false"):
        compare(later("error"))


def test_a_folder_of_snapshots_says_how_to_name_them(small):
    with pytest.raises(InputError, match=r"Name each snapshot"):
        kernelpair.trend([small[1].parent])


def test_reports_that_need_events_say_so(small):
    result = compare(small[1], small[0])
    for format in ("text", "md", "html", "json"):
        assert "A snapshot of 6 steps" in "".join(kernelpair.render(result, format))
    for format, table in (("perfetto", None), ("csv", "launches")):
        with pytest.raises(InputError, match="needs every event"):
            kernelpair.render(result, format, table=table)


def test_the_command_writes_the_same_bytes_and_replaces_nothing_unasked(command, small, tmp_path):
    output = tmp_path / "a.kpair"
    assert command("snapshot", small[0], "-o", output).returncode == 0
    assert output.read_bytes() == small[1].read_bytes()
    assert "--force" in command("snapshot", small[0], "-o", output).stderr
    assert "never overwritten" in command("snapshot", small[0], "-o", small[0], "--force").stderr
    assert "Name a file" in command("snapshot", small[0], "-o", "-").stderr
    lent = command("snapshot", small[0], "-o", output, "--force", "--shapes-from", small[0])
    assert "keeps nothing of this file" in lent.stderr
    assert "already" in command("snapshot", small[1], "-o", output, "--force").stderr
    assert output.read_bytes() == small[1].read_bytes()
    assert os.listdir(tmp_path) == ["a.kpair"]  # noqa: PTH208


def test_it_is_taken_from_a_pipe_and_among_repeated_runs(small):
    code = "from kernelpair_tui.cli import main; main()"
    words = ["report", small[0], "-", "vs", small[1], "--fail-on-slowdown", "1"]
    done = subprocess.run(
        [sys.executable, "-c", code, *words], input=small[1].read_bytes(), capture_output=True
    )
    assert done.returncode == 0 and done.stdout.startswith(b"No difference")


def test_a_version_1_file_gives_what_its_trace_gave():
    """The trace was synthetic: 3 prefill and 24 decode steps, four of which stall."""
    result = compare(VERSION_1)
    decode, prefill = result.phases
    assert (decode.name, decode.laps, prefill.name, prefill.laps) == (
        "decode",
        (24,),
        "prefill",
        (3,),
    )
    assert decode.times.wall.a_us == pytest.approx(662.508, abs=0.01)
    assert decode.times.busy.a_us == pytest.approx(311.135, abs=0.01)
    assert prefill.times.wall.a_us == pytest.approx(1851.726, abs=0.01)
    rows = ledger(decode)
    assert rows["idle", "host work in detokenize"] == pytest.approx(167.34, abs=0.01)
    assert rows["compute", "attention"] == pytest.approx(48.594, abs=0.01)
    assert rows["compute", "gemm qkv"] == pytest.approx(36.702, abs=0.01)
    assert [layer.index_a for layer in decode.layers] == [None, 0, 1, 2, None]
    assert result.a.profile.trace.device.name == "NVIDIA B200 (synthetic)"
