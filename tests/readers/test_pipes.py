import json
import os
import pty
import subprocess
import sys

import pytest

from sample_traces.generator import PAIRS

REPORT = [sys.executable, "-c", "from kernelpair_tui.cli import main; main()", "report"]
TRACE = PAIRS / "mamba_amd.json.gz"


def report(*args, **streams):
    return subprocess.run([*REPORT, *args], capture_output=True, timeout=60, **streams)


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_trace_on_standard_input(name):
    done = report(name, TRACE, "-f", "json", input=TRACE.read_bytes())
    a, b = json.loads(done.stdout)["traces"].values()
    assert (a["name"], a["path"], a["gpu_events"]) == ("stdin", "/dev/stdin", b["gpu_events"])


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["-"], "not that of any supported trace format"),
        (["-", "/dev/stdin"], "can be read only once"),
        ([TRACE, TRACE, "--rules", "/dev/stdin"], "can be read only once"),
        ([TRACE, "--execution-trace", "-"], "not a PyTorch execution trace"),
    ],
)
def test_a_refusal_names_standard_input(args, cause):
    done = report(*args, input=b"junk")
    assert done.returncode == 2
    assert done.stderr.decode().startswith("kernelpair: /dev/stdin: ")
    assert cause in done.stderr.decode()


def test_nobody_is_asked_to_type_a_trace():
    ours, theirs = pty.openpty()
    assert b"Nothing is piped" in report("-", stdin=theirs).stderr
    os.close(ours)
    os.close(theirs)


def test_a_descriptor_that_is_not_open():
    assert b"not open" in report("/dev/fd/999").stderr
    assert b"not open" in report("-", preexec_fn=lambda: os.close(0)).stderr
