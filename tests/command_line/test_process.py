"""The command as a process of its own: its imports, streams, signals and completion."""

import json
import os
import pty
import resource
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from sample_traces.generator import Kernel, Model, write_trace

KERNELPAIR = [sys.executable, "-c", "from kernelpair_tui.cli import main; main()"]


def run(*args, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **environment):
    command = [*KERNELPAIR, *args]
    env = os.environ | environment
    return subprocess.run(command, stdout=stdout, stderr=stderr, env=env, timeout=60)


def imported(*args):
    lines = run(*args, PYTHONPROFILEIMPORTTIME="1").stderr.decode().splitlines()
    return {line.split("|")[-1].strip() for line in lines}


def test_help_and_reports_import_only_what_they_need(traces):
    assert imported("--help") & {"click", "numpy", "textual", "rich"} == {"click"}
    modules = imported("report", traces[0], "-f", "json")
    assert modules & {"numpy", "textual", "rich", "jinja2"} == {"numpy"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems ignore this limit")
@pytest.mark.parametrize("megabytes", [25, 100])  # too little for our imports; for numpy's
def test_too_little_memory_to_start_is_no_failed_gate(traces, megabytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes * 10**6,) * 2)

    done = subprocess.run([*KERNELPAIR, "report", *traces], capture_output=True, preexec_fn=limit)
    assert done.returncode == 2 and b"too little memory" in done.stderr


def test_a_closed_pipe_is_no_error_and_does_not_hide_the_gate(traces):
    reading, writing = os.pipe()
    os.close(reading)
    done = run("report", *traces, stdout=writing)
    gated = run("report", *traces, "--fail-on-regression", "1", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")
    assert gated.returncode == 1 and b"FAILED" in gated.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_behind_standard_output(traces):
    with Path("/dev/full").open("wb") as full:
        done = run("report", traces[0], stdout=full)
    assert done.returncode == 2
    assert done.stderr.count(b"\n") == 1 and b"no space left" in done.stderr


def test_an_ascii_locale_and_a_file_name_that_is_not_utf8(tmp_path):
    steps = [[*Model(layers=2).step(), Kernel("größe", 500)]] * 2
    path = write_trace(tmp_path / os.fsdecode(b"caf\xe9.json"), steps)
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    text = run("report", path, "-t", "kernels", **locale)
    assert text.returncode == 0 and "gr??e" in text.stdout.decode("ascii")
    report = json.loads(run("report", path, "-f", "json", **locale).stdout.decode("utf-8"))
    assert "größe" in {kernel["full_name"] for kernel in report["phases"][0]["kernels"]}


def test_progress_shows_on_a_terminal_and_is_wiped(traces):
    screen, terminal = pty.openpty()
    done = run("report", *traces, "--no-cache", stderr=terminal, TERM="xterm")
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # how Linux ends a closed terminal
        while piece := os.read(screen, 1 << 16):
            shown += piece
    os.close(screen)
    assert done.returncode == 0 and b"\x1b" not in done.stdout
    assert b"A: ready" in shown and shown.endswith(b"\r\x1b[K")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_workers_quietly(tmp_path, number):
    def as_in_a_shell():
        signal.signal(number, signal.SIG_DFL)

    endless = tmp_path / "endless.json"
    os.mkfifo(endless)
    command = [*KERNELPAIR, "report", endless, "-o", tmp_path / "out.md"]
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=as_in_a_shell
    )
    with endless.open("wb") as pipe:  # returns once a worker is reading
        # Ctrl+C reaches the whole group; `kill` reaches only the parent.
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        _, errors = process.communicate(timeout=30)
        watch = select.poll()
        watch.register(pipe, select.POLLERR)
        assert watch.poll(30_000), "a worker still has the pipe open"
    assert (process.returncode, errors) == (-number, b"")
    assert list(tmp_path.iterdir()) == [endless]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("repo", ["plain,report"]),
        ("re", ["plain,report", "plain,reproduce", "plain,resnet.json"]),
        ("res", ["file,res"]),
        ("a.json re", ["file,re"]),
        ("a.json --lay", ["plain,--layer-marker", "plain,--layers"]),
        ("a.json --phase d", ["plain,decode"]),
        ("report a.json b", ["file,b"]),
        ("report a.json --table sa", ["plain,same_kernels"]),
        ("report a.json --rules r", ["file,r"]),
    ],
)
def test_completion(command, monkeypatch, tmp_path, typed, offered):
    (tmp_path / "resnet.json").touch()
    monkeypatch.chdir(tmp_path)
    assert "_KERNELPAIR_COMPLETE=bash_complete" in command("completion", "bash").stdout
    monkeypatch.setenv("_KERNELPAIR_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"kernelpair {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert command().stdout.split() == offered
