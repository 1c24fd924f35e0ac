"""The headline, the layers and the pairs, at several sizes."""

import re
from dataclasses import replace

import pytest
from rich.text import Text

from kernelpair.support.text import duration
from kernelpair_tui.panes.names import Abbreviator
from sample_traces.generator import Model, write_trace
from tests.ui.conftest import replaying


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
