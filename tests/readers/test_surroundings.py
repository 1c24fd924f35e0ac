"""Faults that lie in the caller or the machine, and not in the trace."""

import gzip
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

import kernelpair
from kernelpair import InputError, Options, TraceInput
from kernelpair.readers import cache
from kernelpair.readers.files import read_file
from sample_traces.generator import PAIRS
from tests.readers.chrome.traces import document, eager_run
from tests.readers.formats import writers

TRACE = PAIRS / "mamba_amd.json.gz"


@pytest.mark.parametrize("closed", [(0, 1), (0, 1, 2), (1,)])
def test_a_daemon_can_compare(tmp_path, closed):
    script = f"import kernelpair as k; k.export(k.compare({str(TRACE)!r}), 'out.json')"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, preexec_fn=lambda: list(map(os.close, closed))
    )
    assert (done.returncode, b"mamba_amd" in (tmp_path / "out.json").read_bytes()) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((b"a.json",), "a: .*type bytes. Give a path"),
        ((TRACE, {TRACE}), "b: .*type set. Give a path"),
        ((TRACE, Options()), r"b: Options stand .*options=\.\.\."),
        ((TRACE, TRACE, {"phase": "decode"}), "options: .*type dict"),
        ((TRACE, None, Options(rules="mine.toml")), "rules: It is a single path. Give a tuple"),
        ((TRACE, None, Options(rules=Path("mine.toml"))), "rules: It is a single path"),
        ((TRACE, None, Options(steps="1-3")), "steps: .*type str. Give a range"),
        ((TRACE, None, Options(layers="3")), "layers: .*type str. Give a number"),
        ((TraceInput(TRACE, rank="3"),), "rank: .*type str. Give a number"),
        ((TraceInput(b"a.json"),), "path: .*type bytes"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(arguments, words):
    with pytest.raises(InputError, match=f"^{words}"):
        kernelpair.compare(*arguments)


@pytest.mark.parametrize("room", [0, 4096])
def test_a_full_temporary_folder_is_not_blamed_on_the_trace(tmp_path, room):
    (run := tmp_path / "run").mkdir()
    database = writers.nsight_sqlite(tmp_path / "plain", writers.make_run())
    (run / "rank0.sqlite.gz").write_bytes(gzip.compress(database.read_bytes()))
    (run / "rank1.json").write_bytes(document(eager_run()))
    done = subprocess.run(
        [sys.executable, "-B", "-c", f"import kernelpair; kernelpair.compare({str(run)!r})"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        stderr=subprocess.PIPE,
        text=True,
    )
    assert f"Error: {tmp_path}: The temporary folder cannot take" in done.stderr


def grow(path):
    with path.open("ab") as file:
        file.write(b"\n")


def rewrite(path):
    path.write_bytes(path.read_bytes().replace(b"11.5", b"91.5"))


def exchange(path):
    (other := path.with_name("other")).write_bytes(path.read_bytes())
    other.replace(path)


@pytest.mark.parametrize("change", [grow, rewrite, exchange, lambda path: path.write_bytes(b"")])
def test_a_file_that_changes_while_it_is_read_is_refused(tmp_path, monkeypatch, change):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (path := tmp_path / "trace.json").write_bytes(document(eager_run()))
    os.utime(path, (1, 1))
    with pytest.raises(InputError, match="changed while it was being read"):
        read_file(path, on_device=lambda _: change(path))
    assert list(cache.folder().glob("*")) == []
