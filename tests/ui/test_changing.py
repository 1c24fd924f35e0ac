"""Changing what is compared, and exporting it."""

import csv
import errno
import os
import shutil
from pathlib import Path

from sample_traces.generator import Model, slowed, write_trace

SAMPLES = Path(__file__).parents[2] / "sample_traces" / "pairs"
REPORT = "kernelpair-mamba_amd-vs-mamba_nvidia.md"


async def test_phase_swap_and_steps_need_no_file(start, tmp_path):
    a, b = (Path(shutil.copy(SAMPLES / f"moe_{v}.json.gz", tmp_path)) for v in ("amd", "nvidia"))
    async with start(a, b) as user:
        a.unlink(), b.unlink()
        await user.press("p")
        assert "prefill (2/2), 2 steps" in user.screen
        await user.press("p", "]", "]", "x")
        await user.sees("A is 1.")
        assert user.screen.index("B200") < user.screen.index("MI300X")
        assert user.cursor("layers").startswith("layer 1 ")

        await user.press("r", *"9-5", "enter")
        assert "Write it as 5-9." in user.screen
        await user.press("ctrl+u", *"5-9", "enter")
        await user.sees("5 steps (5-9)")

        await user.press("r", "ctrl+u", *"99", "enter")
        await user.sees("Error")
        assert "5 steps (5-9)" in user.screen
        await user.press("escape")
        assert "Error" not in user.screen


async def test_the_picker_opens_traces_and_replaces_a_bad_one(start, tmp_path):
    (folder := tmp_path / "runs").mkdir()
    shutil.copy(SAMPLES / "mamba_amd.json.gz", folder / "before.gz")
    shutil.copy(SAMPLES / "mamba_nvidia.json.gz", folder / "after.gz")
    (folder / "empty.json").touch()
    async with start(None, None, size=(80, 24)) as user:
        await user.sees("runs/")
        await user.press("r", "tab")
        await user.sees("before.gz")
        await user.press("down", "enter")
        await user.sees("Open trace B")
        await user.press(*"emp", "enter")
        await user.sees("Error")
        assert "The file is empty." in user.pane("error")

        await user.press("o")
        assert "> Replace B: empty.json" in user.screen
        await user.press("enter", *"aft", "enter")
        await user.sees("B is 1.")
        assert "Error" not in user.screen


async def test_ranks_name_the_straggler_and_switch(start, tmp_path):
    step = Model("tensor_parallel", layers=2).step("decode")
    (folder := tmp_path / "ranks").mkdir()
    for rank in range(3):
        own = slowed(step, 3, op="gemm") if rank == 2 else slowed(step, 8, op="communication")
        write_trace(folder / f"{rank}.json", [own] * 3, annotations="profiler_step", rank=rank)
    async with start(folder, None) as user:
        await user.press("3", "/", *"strag", "enter", "enter", "G")
        assert "straggler" in user.cursor("ranks")
        assert ["▇" in row for row in user.rows("ranks")] == [False, False, True]
        assert "total lateness" in user.screen and "less in collectives" in user.screen
        await user.press("k", "enter")
        await user.sees("A rank 1")
        await user.sees("with the GPU busy")
        assert "chosen" in user.cursor("ranks")
        await user.press("d", "j", "enter")
        await user.sees("A rank 2")


async def test_a_shape_is_written_as_a_script_and_replaces_no_file(start, tmp_path):
    async with start("eager", "fused") as user:
        await user.press("R")
        assert "Choose a GEMM" in user.screen
        await user.press("ctrl+p", *"shapes", "enter", "/", *"gemm", "enter", "R", "enter")
        await user.sees("Wrote")
        (script,) = tmp_path.glob("*.py")
        compile(script.read_text(), script, "exec")
        script.write_text("mine")
        await user.press("R", "enter")
        assert "The file exists. Choose another name." in user.screen
        assert script.read_text() == "mine"


async def test_enter_alone_exports_and_never_overwrites_unasked(start, tmp_path):
    report = tmp_path / REPORT
    async with start("mamba_amd", "mamba_nvidia", size=(200, 24)) as user:
        await user.press("e", "enter")
        await user.sees(f"Wrote {report}")
        assert "faster" in report.read_text()

        report.write_text("mine")
        await user.press("e", "enter")
        await user.sees("exists")
        await user.press("enter")
        assert report.read_text() == "mine"
        await user.press("enter")
        await user.sees("exists")
        await user.press("j", "enter")
        await user.sees("Wrote")
        assert "faster" in report.read_text()


async def test_export_of_the_present_view_holds_its_rows(start, tmp_path):
    async with start("mamba_amd", "mamba_nvidia") as user:
        await user.press("]", "2", "/", *"gemm", "enter")
        shown = len(user.app.focused.rows)
        await user.press("e", "left", "left", "tab", "right")
        assert "[csv]" in user.screen
        await user.press("enter")
        await user.sees("Wrote")
    with (tmp_path / REPORT).with_suffix(".csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == shown > 0
    assert {row["layer"] for row in rows} == {"0"}


async def test_export_survives_a_missing_folder_and_a_full_disk(start, tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    async with start("mamba_amd", "mamba_nvidia") as user:
        await user.press("e", "up", "ctrl+u", *"no/r.html")
        assert "[html]" in user.screen
        await user.press("enter")
        await user.sees("folder")
        await user.press("home", "delete", "delete", "delete")
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            await user.press("enter")
            await user.sees("no space left")
        assert not list(tmp_path.iterdir())
        await user.press("enter")
        await user.sees("Wrote")
    assert (tmp_path / "r.html").read_text().lower().startswith("<!doctype html>")
