import subprocess

import pytest

from kernelpair_tui.cli import main
from sample_traces.generator import Model, slowed, write_trace


@pytest.fixture
def command(capsys):
    """Runs `kernelpair` in this process."""

    def run(*args):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, args)))
        return subprocess.CompletedProcess(args, ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="package")
def traces(tmp_path_factory):
    """Two prefill and eight decode steps. In `after`, decode takes 10% longer."""
    folder, model = tmp_path_factory.mktemp("traces"), Model(layers=3)
    for name, factor in ("before", 1), ("after", 1.1):
        steps = [model.step("prefill")] * 2 + [slowed(model.step("decode"), factor)] * 8
        write_trace(folder / f"{name}.json", steps, annotations="vllm", host="launches")
    return folder / "before.json", folder / "after.json"
