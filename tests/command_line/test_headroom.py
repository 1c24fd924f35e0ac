import ast
import csv

import pytest

from tests.findings.headroom.made import layer, tokens, write, write_capture


@pytest.fixture
def files(tmp_path):
    replay = write(tmp_path / "replay.json", layer() * 4, graph=True, label=tokens(4096))
    return replay, write_capture(tmp_path / "capture.json", layer() * 4)


def test_the_second_lender_is_b_s_and_lends_to_no_other(command, files):
    replay, capture = files
    lenders = "--shapes-from", "", "--shapes-from", capture
    done = command("report", replay, replay, *lenders, "-f", "csv", "-t", "shapes")
    assert {row["trace"] for row in csv.DictReader(done.stdout.splitlines())} == {"b"}


def test_a_reproducer_for_a_borrowed_shape(command, files):
    replay, capture = files
    done = command("reproduce", replay, "--shapes-from", capture)
    assert done.returncode == 0 and "[4096,1024] x [1024,8192]" in done.stderr
    assert ast.parse(done.stdout) and "'shape': (1024, 8192)" in done.stdout
    done = command("reproduce", replay)
    assert done.returncode == 2 and "record_shapes=True" in done.stderr


@pytest.mark.parametrize("flag", ["--shapes-from", "--gpus"])
def test_a_further_input_must_exist_and_is_never_overwritten(command, files, flag):
    replay, capture = files
    done = command("report", replay, flag, capture.with_name("missing"))
    assert done.returncode == 2 and "missing" in done.stderr
    done = command("report", replay, flag, capture, "-o", capture, "--force")
    assert done.returncode == 2 and "never overwritten" in done.stderr
