"""The installed command on a real pseudo-terminal."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

if sys.platform != "linux":
    pytest.skip("finds child processes through /proc", allow_module_level=True)

import termios

from tests.ui.terminal import LEAVE_ALTERNATE_SCREEN, SHOW_CURSOR, Terminal

SAMPLES = Path(__file__).parents[2] / "sample_traces" / "pairs"
KERNELPAIR = [sys.executable, "-c", "from kernelpair_tui.cli import main; main()"]


@pytest.fixture
def terminal():
    opened = []
    yield lambda *args, **more: opened.append(Terminal([*KERNELPAIR, *args], **more)) or opened[-1]
    for each in opened:
        each.close()


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return children + [pid for child in children for pid in descendants(child)]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("ending", "status"),
    [(b"q", 0), (b"\x03", 0), (signal.SIGTERM, 143), (signal.SIGHUP, 129), ("hang up", 129)],
)
def test_ending_while_reading_restores_the_terminal_and_leaves_no_worker(
    terminal, tmp_path, ending, status
):
    # Nothing is ever written to this pipe, so its reader ends only if it is ended.
    os.mkfifo(endless := tmp_path / "endless")
    app = terminal(endless)
    app.until(lambda: b"Layers" in app.output and descendants(app.process.pid))
    workers = descendants(app.process.pid)
    assert termios.tcgetattr(app.slave) != app.modes

    if ending == "hang up":
        app.hang_up()
    elif isinstance(ending, bytes):
        os.write(app.master, ending)
    else:
        app.process.send_signal(ending)

    assert app.exit_status() == status
    app.until(lambda: not any(map(is_running, workers)))
    if ending != "hang up":
        assert termios.tcgetattr(app.slave) == app.modes
        assert SHOW_CURSOR in app.output.rpartition(LEAVE_ALTERNATE_SCREEN)[2]
        assert LEAVE_ALTERNATE_SCREEN in app.output
        assert b"Traceback" not in app.output


def test_keys_in_one_burst_export_a_view_in_the_c_locale_without_colour(terminal, tmp_path):
    app = terminal(SAMPLES / "eager.json.gz", SAMPLES / "fused.json.gz", LC_ALL="C", NO_COLOR="1")
    app.until(lambda: b"faster" in app.output)
    report = tmp_path / "norms.csv"
    os.write(app.master, b"5/norm\re\t \t\x15" + bytes(report) + b"\r")
    app.until(lambda: b"Wrote" in app.output)
    os.write(app.master, b"q")

    assert app.exit_status() == 0
    _, *rows = report.read_text().splitlines()
    assert rows
    assert all("norm" in row for row in rows)
    assert app.output.isascii()
    assert not any(b"[%d" % colour in app.output for colour in (32, 35, 36, 38))


def test_the_demo_opens_and_takes_keys(terminal):
    app = terminal("demo")
    for shown, keys in ((b"faster", b"2\r"), (b"Details", b"q")):
        app.until(lambda: shown in app.output or app.process.poll() is not None)  # noqa: B023
        assert shown in app.output
        os.write(app.master, keys)
    assert app.exit_status() == 0


def test_an_unreadable_input_ends_with_status_2(terminal, tmp_path):
    (empty := tmp_path / "empty.json").touch()
    app = terminal(empty)
    app.until(lambda: b"Error" in app.output)
    os.write(app.master, b"q")
    assert app.exit_status() == 2


def test_the_first_frame_needs_no_heavy_import():
    program = """
import asyncio, sys
from kernelpair.model.options import TraceInput
from kernelpair_tui.app.launch import KernelpairApp

async def silent(a, b, options):
    await asyncio.Event().wait()
    yield

async def main():
    async with KernelpairApp(TraceInput("a"), TraceInput("b"), stream=silent).run_test() as pilot:
        await pilot.press("4", "question_mark")
    print(*{"numpy", "jinja2", "kernelpair.alignment", "textual"} & set(sys.modules))

asyncio.run(main())
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"textual"]
