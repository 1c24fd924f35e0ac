"""On the synthetic samples, whose built-in differences are listed in sample_traces/README.md."""

import re
from dataclasses import replace

import pytest
from rich.text import Text

from kernelpair import render
from kernelpair.model.events import Finished
from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import CODES
from kernelpair.support.text import duration
from kernelpair_tui.panes.names import Abbreviator
from sample_traces.generator import Model, write_trace


def replaying(comparison):
    async def stream(a, b, options):
        yield Finished(comparison)

    return stream


@pytest.mark.parametrize("size", [(80, 24), (150, 35), (200, 60)])
async def test_the_first_screen_answers(start, recorded, size):
    phase = recorded("moe_amd", "moe_nvidia")[-1].comparison.phases[0]
    async with start(size=size) as user:
        verdict, a, b, caveat, *causes = lines = user.pane("headline").split("\n")
        assert phase.verdict.text in verdict and phase.verdict.caveat in caveat
        assert len(causes) >= 3 and (len(lines) <= 7 or size[1] > 24)
        assert f"Fix first in A: {phase.fixes[0].what}" in causes.pop()
        for line, cause in zip(causes, phase.ledger, strict=False):
            assert re.search(
                f"A slower by {duration(cause.times.gap_us)} .*{re.escape(cause.name)}", line
            )
        a, b = (len(re.search("[█▓▒░]{5,}", line)[0]) for line in (a, b))
        assert a / b == pytest.approx(phase.times.wall.ratio, rel=0.06)
        for text in ("MI300X", "B200", "decode", "1 Layers", "2 Kernel pairs", "3 Warnings"):
            assert text in user.screen
        total = sum(layer.times.a_us for layer in phase.layers if layer.stack == 0)
        assert user.cursor("layers").startswith(f"▸ 24 attn+moe layers {duration(total)}")
        assert "layer 17 !" in user.pane("layers") and "layer 16" not in user.pane("layers")
        assert user.rows("layers")[0].startswith("GPU idle")
        assert "mean of 24 layers" in user.pane("pairs") and "add+norm" in user.rows("pairs")[0]
        assert "? help  q quit" in user.pane("footer")
        assert ("One layer in time" in user.screen) == (size[1] > 24)
        assert ("Details" in user.screen) == (size[1] == 60)


async def test_the_rows_of_the_layers_add_up_to_wall_time(start):
    async with start() as user:
        rows = [row for row in user.app.focused.rows if row.role != "member"]
        wall = user.app.session.phase.times.wall
        assert sum(row.times.gap_us for row in rows) == pytest.approx(wall.gap_us, abs=0.01)


async def test_moving_between_panes_and_layers(start):
    async with start(size=(156, 45)) as user:
        path = {"tab": "pairs", "l": "warnings", "h": "pairs", "1": "layers", "enter": "pairs"}
        for key, pane in path.items():
            await user.press(key)
            assert user.focus == pane
        assert "attention" in user.cursor("pairs")
        await user.press("k", "k", "]", "]", "]", "[")
        assert user.cursor("layers").startswith("layer 1")
        assert "Kernel pairs: layer 1" in user.screen
        assert "rope" in user.cursor("pairs")
        await user.press("escape", "escape", "space")
        assert user.cursor("layers").startswith("▸ 24") and "layer 16" not in user.screen
        await user.press("space")
        assert user.cursor("layers").startswith("▾ 24") and "layer 16" in user.screen


async def test_a_pair_that_is_jumped_to_is_shown_between_its_neighbours(start):
    async with start(size=(80, 24)) as user:
        await user.press("n", "n", "n", "g", "n")
        rows = user.rows("pairs")[:-1]  # the last spells out the names
        assert "moe_gemm+act" in user.cursor("pairs")
        assert not rows[0].startswith(">") and not rows[-1].startswith(">")


async def test_n_walks_the_ledger_and_the_layers_timeline_marks_the_pair(start):
    async with start(size=(80, 24)) as user:
        await user.press("n")
        assert "host work in build" in user.cursor("ledger")
        assert "called by prepare_inputs" in user.screen and "Shorten this code" in user.screen
        await user.press("n")
        assert user.cursor("pairs").startswith("~ attention")
        assert "2 of" in user.pane("footer")
        assert "paged_attention_ll4mi_QKV_mfma16" in user.rows("pairs")[-1]
        await user.press("n")
        assert user.cursor("pairs").startswith("* rope")
        assert "B fuses RoPE" in user.pane("pairs")
        await user.press("N", "t")
        marks = user.pane("timeline").split("\n")[2]
        assert marks.count("▲") > marks.count("▼") > 0


@pytest.mark.parametrize(
    ("name", "width", "short"),
    [
        ("triton_red rms_norm 0", 17, "triton rms_norm 0"),
        ("triton_red rms_norm 0", 12, "…rms_norm 0"),
        ("4 x mul strided bf16 +3", 19, "mul strided bf16 +3"),
        ("rotary_embedding", 13, "rotary_embed…"),
        ("ck_tile_fmha_fwd", 12, "…fmha_fwd"),
        ("paged_attention_ll4mi_reduce", 20, "paged_attenti…reduce"),
        ("sm90_xmma_gemm_bf16 128x128x64 +1", 18, "sm90 128x128x64 +1"),
        ("Cijk TN 128x160x64", 13, "…128x160x64"),
        ("copy strided bf16", 15, "copy strided…"),
        ("add_rmsnorm (no quant)", 15, "add_rmsnorm…"),
        ("volta_scudnn 64x64 [relu]", 20, "volta 64x64 [relu]"),
    ],
)
def test_a_shortened_name_keeps_what_tells_it_apart(name, width, short):
    known = [
        "triton_red rms_norm 0",
        "triton_red softmax 1",
        "ck_tile_fmha_fwd",
        "ck_tile_fmha_bwd",
        "paged_attention_ll4mi_QKV",
        "add_rmsnorm (no quant)",
        "add_rmsnorm (norm only)",
    ]
    assert Abbreviator(known)(Text(name), width).plain == short


async def test_a_narrow_pane_names_a_kernel_of_both_sides_once_and_whole(start):
    async with start(size=(80, 24)) as user:
        await user.press("2", "g")
        assert re.match(r"= add\+norm input fused_add_rms_norm \d", user.cursor("pairs"))
        await user.press("j")
        assert re.search("gemm qkv Cijk[^│]* │ nvjet", user.cursor("pairs"))
        await user.press("1")
        assert user.rows("layers")[0].startswith("GPU idle")


@pytest.mark.parametrize("sentences", range(3, 10))
async def test_a_long_caveat_is_whole_and_the_rest_gives_way(start, recorded, sentences):
    comparison = recorded("moe_amd", "moe_nvidia")[-1].comparison
    phase, caveat = comparison.phases[0], "One more reason to doubt 10.7 ms here. " * sentences
    phase = replace(phase, verdict=replace(phase.verdict, caveat=caveat))
    async with start(stream=replaying(replace(comparison, phases=(phase,))), size=(80, 24)) as user:
        await user.sees("faster")
        top = user.pane("headline")
        assert len(top.split("\n")) <= 7 and top.count("10.7 ms") == sentences
        assert "A MI300X" in top and "B B200" in top


async def test_the_cursor_starts_on_the_largest_gap(start, tmp_path):
    step = Model("dense", layers=8).step("decode")
    slower = [*step[:-1], replace(step[-1], duration_us=step[-1].duration_us + 50)]
    files = (write_trace(tmp_path / f"{n}.json", [x] * 3) for n, x in enumerate((step, slower)))
    async with start(*files) as user:
        assert user.cursor("layers").startswith("after layers")


async def test_like_layers_say_where_one_side_has_more(start, tmp_path):
    steps = {n: [Model("dense", layers=n).step("decode")] * 3 for n in (4, 6)}
    async with start(*(write_trace(tmp_path / f"{n}.json", x) for n, x in steps.items())) as user:
        assert "▸ 4 vs 6 attn+mlp layers" in user.pane("layers")


async def test_the_smallest_screen_cuts_no_title_and_no_tab(start, training_files):
    async with start(*training_files, size=(80, 24)) as user:
        for key in "wwwwwfffaaauu":
            await user.press(key)
            title = next(line for line in user.screen.split("\n") if line.startswith("╭─ "))
            assert "…" not in user.pane("tabs") + title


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


async def test_steps_show_what_was_set_aside(start):
    async with start() as user:
        await user.press("9")
        assert re.search(r"o +o +x", user.screen)
        assert "Wall time of each step" in user.screen
        assert re.search("idle +wait before +wall time", user.screen)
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


async def test_every_kind_of_evidence_is_a_pane_that_enter_reaches(start, recorded):
    by_view = {code.evidence: code for code in CODES.values() if code.evidence != "traces"}
    warnings = tuple(
        TraceWarning(code.name, "info", view, "Look.") for view, code in by_view.items()
    )
    comparison = replace(recorded("moe_amd", "moe_nvidia")[-1].comparison, warnings=warnings)
    async with start(stream=replaying(comparison)) as user:
        await user.sees("faster")
        await user.press("3")
        for view in by_view:
            await user.press("enter")
            assert user.focus == view
            await user.press("escape", "j")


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
        for text in ("Lost kernels.", "low confidence"):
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
            assert not re.search("A-B|A/B|slower by|▇▇▇▇", user.screen.split("Details")[0]), key
            assert "slower by" not in user.screen
        assert "the verdict is withheld" in user.pane("causes")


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
