"""On the synthetic samples, whose built-in differences are listed in sample_traces/README.md."""

import re
import threading
from dataclasses import replace

import pytest

from kernelpair import render
from kernelpair_tui.panes import details
from sample_traces.generator import Model, write_trace
from tests.ui.conftest import replaying


async def test_an_idle_fix_starts_with_its_remedy_and_leads_to_its_row_of_the_ledger(start):
    async with start(size=(80, 24)) as user:
        await user.press("f", "/", *"build_meta", "enter")
        assert re.search("what to try +Shorten this code", user.screen)
        await user.press("enter")
        assert "build_meta" in user.cursor("ledger")


async def test_a_groups_key_goes_through_its_views_that_have_rows(start):
    async with start("eager", "fused") as user:
        seen = []
        while not seen or user.focus != seen[0] or len(seen) == 1:
            await user.press("w")
            seen.append(user.focus)
        assert seen[0] == "ledger" and {"causes", "operations", "fusion"} <= set(seen)
        await user.press("u")
        assert "9 Steps" in user.pane("tabs") and "Ranks" not in user.pane("tabs")


async def test_training_is_headed_by_its_iteration(start, training_files):
    async with start(*training_files, size=(80, 24)) as user:
        headline = user.pane("headline")
        assert "an iteration" in headline and "host work in DataLoader" in headline
        assert len(headline.split("\n")) <= 7 and "Layers: forward" in user.screen
        await user.press("p")
        assert user.pane("headline") == headline and "Layers: forward" not in user.screen
        await user.press("3", "/", *"idle", "enter", "enter")
        assert "host work in Data" in user.cursor("ledger_of_an_iteration")
        await user.pilot.resize_terminal(120, 40)
        await user.settle()
        assert re.search("forward .* backward .* optimizer", user.pane("headline"))


async def test_filter_sort_and_enlarge(start):
    async with start() as user:
        await user.press("s")
        assert "layer 17 !" in user.rows("layers")[1]  # after the idle time
        await user.press("j")
        await user.press("2", "/", *"rope")
        assert re.search(r"/rope: 1 of \d+", user.pane("pairs"))
        await user.press("enter", "]")
        assert (user.focus, user.cursor("pairs")[:6]) == ("pairs", "* rope")
        await user.press("+")
        assert "─ 1 Layers" not in user.screen
        await user.press("escape")
        assert "gemm qkv" in user.pane("pairs")
        assert user.cursor("pairs").startswith("* rope")
        await user.press("/", "z", "z")
        assert "Nothing matches" in user.screen
        await user.press("escape", "+")
        assert "─ 1 Layers" in user.screen


@pytest.mark.parametrize("size", [(80, 24), (200, 60)])
async def test_each_finding_leads_to_its_pair_and_back(start, size):
    views = {
        "4": ("causes", "rope", "A slower by"),
        "5": ("operations", "rope", "rotary_embedding"),
        "6": ("fusion", "rope", "B fuses RoPE"),
        "7": ("opportunities", "rope", "inferred"),
        "8": ("same_kernels", "kv_", "shapes"),
    }
    async with start("eager", "fused", size=size) as user:
        for key, (name, word, about) in views.items():
            await user.press(key, "/", *word, "enter", "space")
            assert about in user.screen
            await user.press("escape", "enter")
            assert user.focus == "pairs"
            assert word in user.cursor("pairs")
            await user.press("escape")
            assert user.focus == name


async def test_pair_details_python_stack_and_copy(start, recorded):
    phase = recorded("eager", "fused")[-1].comparison.phases[0]
    pair = next(pair for pair in phase.stacks[0].typical[0].pairs if pair.role == "down")
    async with start("eager", "fused", size=(200, 60)) as user:
        await user.press("2", "/", *"down", "enter", "y")
        assert pair.a[0].site.kernel.name in user.app.clipboard
        assert "Sent to" in user.screen
        await user.press("enter")
        for text in (pair.reason, "median", "grid", "stream", "aten::", "DecoderLayer", "TFLOP/s"):
            assert text in user.screen
        await user.press("enter")
        await user.sees("layers.py")
        await user.press("escape", "escape")
        assert user.focus == "pairs"


@pytest.mark.parametrize(("keys", "pane"), [((), "details"), (("enter",), "page")])
async def test_keys_work_while_a_large_traces_details_are_measured(start, monkeypatch, keys, pane):
    allowed, measure = threading.Event(), details.pair_details
    monkeypatch.setattr(details, "_QUICK_EVENTS", 0)
    monkeypatch.setattr(details, "pair_details", lambda *of: allowed.wait(30) and measure(*of))
    async with start("eager", "fused", size=(200, 60)) as user:
        try:
            await user.press("2", "/", *"attention", "enter", *keys)
            assert "Measuring..." in user.pane(pane)
        finally:
            allowed.set()
        await user.sees("per call")
        assert "TFLOP/s if unmasked" in user.pane(pane)  # of the pair that is selected by now


async def test_details_give_the_source_what_was_borrowed_and_the_launch_change(start, recorded):
    comparison = recorded("eager", "fused")[-1].comparison
    phase = comparison.phases[0]
    lent = {"source": "model.py:7 forward", "lender": "capture.json"}
    calls = {key: replace(call, **lent) for key, call in phase.headroom.calls.items()}
    changes = {pair: "twice the blocks" for _, pair in calls}
    phase = replace(phase, headroom=replace(phase.headroom, calls=calls, changes=changes))
    async with start(stream=replaying(replace(comparison, phases=(phase,)))) as user:
        await user.sees("faster")
        await user.press("2", "/", *"down", "enter", "enter")
        assert "model.py:7 forward (borrowed)" in user.screen
        assert re.search(r"capture\.json.*: aten::", user.screen)
        assert "Launched differently: twice the blocks." in user.screen


async def test_a_throughput_comes_with_what_it_assumes(start):
    async with start("fused", None, size=(200, 60)) as user:
        await user.press("2", "/", *"attention", "enter", "enter")
        assert "TFLOP/s if unmasked" in user.screen


async def test_a_list_view_has_the_words_of_the_report(start, recorded):
    comparison = recorded("eager", "fused")[-1].comparison
    report = "".join(render(comparison, "md", table="operations"))
    first = report.split("By operation")[1].splitlines()[4]
    async with start("eager", "fused", size=(200, 60)) as user:
        await user.press("5")
        assert set(first.replace("|", " ").split()) <= set(user.cursor("operations").split())


async def test_a_new_table_is_reached_through_the_list_of_views_and_the_palette(
    start, new_table, training_files
):
    async with start(*training_files, size=(80, 24)) as user:
        await user.press("v")
        assert "w Heaviest: each heavy operation" in user.screen
        assert "Ranks" not in user.screen  # one GPU in each trace
        await user.press("escape", "ctrl+p", *"heavi", "enter")
        assert user.cursor("heaviest_of_an_iteration").startswith("everything 1.50 ms")
        await user.press("w")
        assert user.cursor("heaviest").startswith("gemm")
        await user.press("enter")
        assert "gemm" in user.cursor("pairs")


async def test_a_view_without_rows_is_not_offered(start):
    async with start("moe_amd", None) as user:
        await user.press("v")
        assert "All kernels: each" in user.screen
        assert "Same kernels" not in user.screen and "Throughput" not in user.screen


async def test_one_trace_alone_has_no_b_columns(start):
    async with start("hybrid_amd", None, size=(200, 60)) as user:
        assert re.search(r"time +share +idle before", user.pane("layers"))
        assert re.search(r"layers .* \d+% ", user.cursor("layers"))
        for key in "14579waz":
            await user.press(key)
            assert not re.search(r"\bB\b", user.screen), key
        await user.press("escape", "6")
        assert "needs two traces" in user.screen
        await user.press("x")
        assert "nothing to swap" in user.screen


async def test_stacks_are_grouped(start, tmp_path):
    model = Model("several_stacks", layers=8)
    path = write_trace(tmp_path / "stacks.json", [model.step("prefill")] * 2, host="modules")
    async with start(path, None, size=(200, 60)) as user:
        for number, size in enumerate(model.stack_sizes, 1):
            assert re.search(rf"▸ stack {number}: {size} .*layers", user.pane("layers"))


async def test_markup_and_escapes_in_names_are_shown_as_text(start, tmp_path):
    step = Model("dense", layers=2).step("decode")
    step = [replace(k, name="[/x]\x1b[31m") if k.op == "kv_cache" else k for k in step]
    path = write_trace(tmp_path / "[b]\x1b.json", [step] * 2, annotations="profiler_step")
    async with start(path, path, size=(200, 60)) as user:
        for keys in (["2", "/", "[", "/", "enter"], ["enter"], ["escape", "9", "enter"]):
            await user.press(*keys)
            assert "[/x]" in user.screen
            assert "\x1b" not in user.screen
        await user.press("escape", "i")
        assert "[b]\ufffd.json" in user.screen


async def test_help_lists_every_key_and_the_palette_runs_them(start):
    async with start(size=(200, 60)) as user:
        bindings = [active.binding for active in user.app.screen.active_bindings.values()]
        await user.press("?")
        for binding in bindings:
            assert binding.description in user.screen or binding.key in ("ctrl+q", "super+c")
        await user.press("escape", "ctrl+p", "pagedown", "pagedown", "pageup")
        assert not user.pane("choices").startswith(">")
        await user.press(*"same ker")
        await user.sees("Same kernels (8)")
        await user.press("enter")
        await user.sees("8 Same kernels: ")


async def test_any_size_and_ascii_only(start):
    async with start("eager", "fused", ascii_only=True) as user:
        for size in ((80, 24), (20, 6), (200, 60)):
            await user.pilot.resize_terminal(*size)
            for key in ("9", "z", "L", "escape", "2", "enter", "escape"):
                await user.press(key)
                assert user.screen.isascii()
        assert "?" not in user.pane("pairs") + user.pane("timeline") + user.pane("details")
