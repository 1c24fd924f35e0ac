"""On the synthetic samples, whose built-in differences are listed in sample_traces/README.md."""

import re
from dataclasses import replace

import pytest

from kernelpair import render
from kernelpair.model.events import Finished
from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import CODES
from kernelpair.support.text import duration
from sample_traces.generator import Model, write_trace


def replaying(comparison):
    async def stream(a, b, options):
        yield Finished(comparison)

    return stream


@pytest.mark.parametrize("size", [(80, 24), (128, 35), (200, 60)])
async def test_the_first_screen_answers(start, recorded, size):
    phase = recorded("moe_amd", "moe_nvidia")[-1].comparison.phases[0]
    async with start(size=size) as user:
        headline = " ".join(user.pane("headline").split())
        assert phase.verdict.text in headline
        gaps = user.pane("headline").split("\n")[-3:]
        for line, cause in zip(gaps, phase.causes, strict=False):
            in_words = f"A slower by {duration(cause.times.gap_us)}"
            assert re.search(f"{re.escape(cause.name)} +{in_words}", line)
        assert len({line.index("A slower") for line in gaps}) == 1
        for text in ("MI300X", "B200", "decode", "1 Layers", "2 Kernel pairs", "3 Warnings"):
            assert text in user.screen
        assert user.cursor("layers").startswith("all 24 layers")
        typical = phase.stacks[0].typical[0].times
        assert f"{duration(typical.a_us)} {duration(typical.b_us)}" in user.cursor("layers")
        assert "mean of 24" in user.pane("layers")
        assert "▇" in user.pane("layers")
        assert user.cursor("pairs").startswith("~ attention")
        assert "? help  q quit" in user.pane("footer")
        assert ("Timeline" in user.screen) == (size[1] > 24)
        assert ("Details" in user.screen) == (size[1] == 60)


async def test_moving_between_panes_and_layers(start):
    async with start() as user:
        path = {"tab": "pairs", "l": "warnings", "h": "pairs", "1": "layers", "enter": "pairs"}
        for key, pane in path.items():
            await user.press(key)
            assert user.focus == pane
        await user.press("k", "k")
        assert "rope" in user.cursor("pairs")
        await user.press("]", "]", "]", "[")
        assert user.cursor("layers").startswith("layer 0")
        assert "Kernel pairs: layer 0" in user.screen
        assert "attention" in user.cursor("pairs")
        await user.press("k", "k", "]")
        assert "rope" in user.cursor("pairs")
        await user.press("escape", "escape")
        assert user.focus == "layers"
        assert user.app.is_running


async def test_a_pair_that_is_jumped_to_is_shown_between_its_neighbours(start):
    async with start(size=(80, 24)) as user:
        await user.press("n", "n", "g", "n")
        rows = user.rows("pairs")
        assert "moe_gemm+act" in user.cursor("pairs")
        assert not rows[0].startswith(">") and not rows[-1].startswith(">")


async def test_n_walks_the_causes_and_the_timeline_marks_the_pair(start):
    async with start(size=(80, 24)) as user:
        await user.press("n")
        assert user.cursor("pairs").startswith("~ attention")
        assert "Gap 1 of" in user.pane("footer")
        await user.press("n")
        assert user.cursor("pairs").startswith("* rope")
        assert "B fuses RoPE" in user.pane("pairs")
        await user.press("N", "t")
        assert user.cursor("pairs").startswith("~ attention")
        a, b = (line.count("█") for line in user.pane("timeline").split("\n")[2:4])
        assert a > b > 0


async def test_filter_sort_and_enlarge(start):
    async with start() as user:
        await user.press("s")
        assert user.cursor("layers").startswith("layer 17 !")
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


async def test_a_throughput_comes_with_what_it_assumes(start):
    async with start("fused", None, size=(200, 60)) as user:
        await user.press("2", "/", *"attention", "enter", "enter")
        assert "TFLOP/s if unmasked" in user.screen


async def test_steps_show_what_was_set_aside(start):
    async with start() as user:
        await user.press("9")
        assert re.search(r"o +o +x", user.screen)
        assert "idle" in user.screen
        await user.press("n")
        assert "warm-up" in user.cursor("steps")
        await user.press("enter")
        assert "Step 2 of A" in user.screen
        assert "paged_attention" in user.screen


async def test_warnings_lead_to_their_evidence(start, recorded):
    comparison = recorded("moe_amd", "moe_nvidia")[-1].comparison
    prefill = comparison.phases[1]
    layer = next(layer for layer in prefill.layers if layer.index_a == 5)
    event = next(pair for pair in layer.pairs if pair.op == "attention").b[0].event
    by_steps = next(code for code in CODES.values() if code.evidence == "steps")
    warnings = (
        TraceWarning("ONE", "warning", "About a kernel.", "Look at it.", "b", event=event),
        TraceWarning("TWO", "warning", "About a step.", "Skip it.", "b", step=4),
        TraceWarning("THREE", "info", "About [/x] it all.", "Relax."),
        TraceWarning(by_steps.name, "info", "About the steps.", "Count them."),
    )
    async with start(
        stream=replaying(replace(comparison, warnings=warnings)), size=(80, 24)
    ) as user:
        await user.sees("3 Warnings (4) ! B About a kernel.")
        await user.press("3")
        assert "Look at it." in user.screen
        await user.press("enter")
        assert "prefill" in user.pane("headline")
        assert user.cursor("layers").startswith("layer 5")
        assert "attention" in user.cursor("pairs")
        await user.press("escape", "j", "enter")
        assert user.cursor("steps").startswith("B 4 ")
        await user.press("escape", "j", "enter")
        assert "About [/x] it all." in user.screen
        assert "from repetition" in user.screen
        await user.press("escape", "j", "enter")
        assert user.focus == "steps"


async def test_doubts_are_visible_on_a_small_screen(start, recorded):
    comparison = recorded("mamba_amd", "mamba_nvidia")[-1].comparison
    phase = comparison.phases[0]
    layer = phase.layers[1]
    pair = replace(layer.pairs[0], confidence="low")
    pair = replace(pair, times=replace(pair.times, a_us=pair.times.b_us + 1, within_noise=True))
    stack = replace(phase.stacks[0], typical=(replace(layer, pairs=(pair,), repeats=12),))
    verdict = replace(phase.verdict, text="Hard to say.", caveat="Lost kernels.")
    doubtful = replace(comparison, phases=(replace(phase, verdict=verdict, stacks=(stack,)),))
    async with start(stream=replaying(doubtful), size=(80, 24)) as user:
        await user.sees("Hard to say.")
        for text in ("! Lost kernels.", "low confidence"):
            assert text in user.screen
        assert re.match(r"\S\? .* ≈\+1.00 us", user.cursor("pairs"))


async def test_the_screen_withholds_what_the_reports_withhold(start, recorded):
    comparison = recorded("eager", "fused")[-1].comparison
    verdict = replace(comparison.phases[0].verdict, outcome="withheld", text="No verdict.")
    withheld = replace(comparison, phases=(replace(comparison.phases[0], verdict=verdict),))
    async with start(stream=replaying(withheld), size=(200, 60)) as user:
        await user.sees("No verdict.")
        for key in "25684":
            await user.press(key)
            assert not re.search("A-B|A/B|slower by|▇▇", user.screen.split("Details")[0]), key
            assert "slower by" not in user.screen
        assert "the verdict is withheld" in user.pane("causes")


async def test_a_list_view_has_the_words_of_the_report(start, recorded):
    comparison = recorded("eager", "fused")[-1].comparison
    report = "".join(render(comparison, "md", table="operations"))
    first = report.split("By operation")[1].splitlines()[4]
    async with start("eager", "fused", size=(200, 60)) as user:
        await user.press("5")
        assert set(first.replace("|", " ").split()) <= set(user.cursor("operations").split())


async def test_a_new_table_is_reached_through_the_list_of_views_and_the_palette(start, new_table):
    async with start("eager", "fused", size=(80, 24)) as user:
        await user.press("v")
        assert "Heaviest: each heavy operation" in user.screen
        assert "Ranks" not in user.screen  # one GPU in each trace
        await user.press("G", "enter")
        assert user.cursor("heaviest_of_an_iteration").startswith("everything 1.50 ms")
        await user.press("ctrl+p", *"heavi", "enter")
        assert user.cursor("heaviest").startswith("gemm")
        await user.press("enter")
        assert "gemm" in user.cursor("pairs")


async def test_a_view_without_rows_is_not_offered(start):
    async with start("moe_amd", None) as user:
        await user.press("v")
        assert "Kernels: each" in user.screen
        assert "Same kernels" not in user.screen and "Throughput" not in user.screen


async def test_one_trace_alone_has_no_b_columns(start):
    async with start("hybrid_amd", None, size=(200, 60)) as user:
        assert "Most time" in user.screen
        for key in "14579":
            await user.press(key)
            assert not re.search(r"\bB\b", user.screen), key
        await user.press("6")
        assert "needs two traces" in user.screen
        await user.press("x")
        assert "nothing to swap" in user.screen


async def test_stacks_are_grouped(start, tmp_path):
    model = Model("several_stacks", layers=8)
    path = write_trace(tmp_path / "stacks.json", [model.step("prefill")] * 2, host="modules")
    async with start(path, None, size=(200, 60)) as user:
        for number, size in enumerate(model.stack_sizes, 1):
            for row in (f"all {size}", "total", str(size - 1)):
                assert f"stack {number}: {row} " in user.pane("layers")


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
            for key in ("9", "2", "enter", "escape"):
                await user.press(key)
                assert user.screen.isascii()
        assert "?" not in user.pane("pairs") + user.pane("timeline") + user.pane("details")
