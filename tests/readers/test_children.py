import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from kernelpair.readers.files import read_file
from kernelpair.support.errors import InputError
from kernelpair.support.processes import in_children, tell_parent


def run(function, *arguments, **options):
    return dict(in_children(function, arguments, jobs=2, source="a.json", **options))


def test_results_and_messages_reach_the_parent():
    results = run(np.arange, (3,), (100_000,), (0,))
    assert [results[i].sum() for i in range(3)] == [3, 4_999_950_000, 0]
    messages = {}
    run(tell_parent, ("first",), ("second",), on_message=messages.__setitem__)
    assert messages == {0: "first", 1: "second"}


def test_errors_are_raised_in_the_parent(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        run(read_file, (tmp_path / "absent",))
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        run(divmod, (1, 0))


def test_a_killed_child_gives_a_message():
    with pytest.raises(InputError, match=r"a\.json: .* lack of memory"):
        run(signal.raise_signal, (signal.SIGKILL,))


def test_a_death_names_the_source_of_that_child():
    tasks = [(signal.SIGCONT,), (signal.SIGKILL,)]
    with pytest.raises(InputError) as error:
        list(in_children(signal.raise_signal, tasks, jobs=2, source=["a.json", "b.json"]))
    assert error.value.source == "b.json"


def test_an_interrupt_ends_the_children():
    interrupt, cancel = os.pipe()
    os.close(cancel)
    assert run(time.sleep, (3600,), interrupt=interrupt) == {}
    os.close(interrupt)


def test_a_child_dies_with_its_parent():
    ours, theirs = os.pipe()
    work = f"import os, time; os.write({theirs}, b'up'); time.sleep(3600)"
    script = (
        "from kernelpair.support.processes import in_children;"
        f"list(in_children(exec, [({work!r},)], jobs=1, source='', pass_fds=[{theirs}]))"
    )
    with subprocess.Popen([sys.executable, "-c", script], pass_fds=[theirs]) as parent:
        os.close(theirs)
        assert os.read(ours, 2) == b"up"
        parent.kill()
    assert os.read(ours, 1) == b""  # only once every process that held the pipe has gone
    os.close(ours)
