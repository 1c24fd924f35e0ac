"""The timeline of the whole run, on the demo: A's host stalls before every step."""

import re

import pytest


def lane(user, name):
    return next(line[14:] for line in user.screen.split("\n") if line[2:].startswith(name))


@pytest.mark.parametrize("size", [(80, 24), (200, 55)])
async def test_it_zooms_from_all_steps_to_one_kernel(start, size):
    async with start(size=size) as user:
        await user.press("z")
        await user.sees("across")
        rows = [line[2:13].strip() for line in user.screen.split("\n")]
        lanes = ["A time", "A steps", "A host", "A layers", "A stream 7", "B stream 7", "B time"]
        assert sorted(lanes, key=rows.index) == lanes
        assert "│0 ms" in lane(user, "A time") and "13" in lane(user, "A steps")
        await user.press(*"}}}}]]", *"+" * 8)
        assert "decode 4" in lane(user, "A steps") and "layer 1" in lane(user, "A layers")
        await user.press(*"+" * 7)
        assert "fused_add_rms_norm" in lane(user, "A stream")
        await user.press("g")
        assert "│0 ms" in lane(user, "A time")


async def test_locked_the_layers_of_both_sides_start_in_the_same_columns(start):
    def columns(side):
        return [found.start() for found in re.finditer("▏", lane(user, f"{side} layers"))]

    async with start(size=(200, 55)) as user:
        await user.press("z")
        await user.sees("across")
        await user.press(*"}}}}]]]]]]]]", *"+" * 6)
        assert columns("A") != columns("B")
        await user.press("L")
        assert "locked" in user.screen and len(columns("A")) > 5
        assert all(abs(a - b) <= 1 for a, b in zip(columns("A"), columns("B"), strict=True))


async def test_an_idle_cause_leads_to_its_gap_and_keys_to_the_next(start):
    async with start(size=(80, 24)) as user:
        await user.press("g", "enter", "enter")
        await user.sees("GPU idle for 1.54 ms: host work in build_metadata")
        assert "build_metadata" in lane(user, "A host") and "▲▲▲" in user.screen
        step = int(re.search(r"step (\d+)", user.screen)[1])
        await user.press(">")
        assert f"build_metadata, in decode step {step + 1}" in user.screen
        await user.press("escape")
        assert user.focus == "ledger"


async def test_the_selection_is_shared_with_the_panes(start):
    async with start(size=(130, 40)) as user:
        await user.press("2", "/", *"rope", "enter", "escape", "z")
        await user.sees("across")
        assert re.search(r"A .*: rope, layer \d+, decode step", user.screen)
        await user.press("n", "n")
        layer = re.search(r"paged_attention.*: attention, (layer \d+)", user.screen)[1]
        await user.press("j")
        assert re.search("B BatchDecode.*: attention", user.screen)
        await user.press("escape")
        assert user.cursor("layers").startswith(layer) and "attention" in user.cursor("pairs")
