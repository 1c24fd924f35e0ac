"""Random keys, sent without waiting for the screen, while the terminal changes its size."""

import random

import pytest
from textual import events
from textual.keys import _character_to_key

from kernelpair_tui.app.application import KernelpairApp
from kernelpair_tui.screens.browser import Browser
from kernelpair_tui.screens.help import own_bindings
from kernelpair_tui.screens.pane_screen import PaneScreen
from kernelpair_tui.screens.timeline_keys import TIMELINE_KEYS
from kernelpair_tui.widgets.lines import Lines
from kernelpair_tui.widgets.table import Table

BINDINGS = [*own_bindings(KernelpairApp, Browser, PaneScreen, Table, Lines), *TIMELINE_KEYS]
# Not those that end the app, write a file or walk through the disk.
KEYS = sorted(
    {key for x in BINDINGS for key in x.key.split(",")} - {"q", "ctrl+c", "ctrl+z", "e", "o", "R"}
)
KEYS += ["escape", "enter", "z"] * 4
SIZES = [(80, 24), (120, 40), (200, 55), (30, 8), (12, 3)]


@pytest.mark.parametrize(
    ("seed", "traces"),
    [(1, ("moe_amd", "moe_nvidia")), (2, ("hybrid_amd", None)), (3, "training")],
)
async def test_no_run_of_keys_crashes_the_app(start, training_files, seed, traces):
    rng = random.Random(seed)
    async with start(*(training_files if traces == "training" else traces)) as user:
        for _ in range(12):
            for key in rng.choices(KEYS, k=20):
                name = _character_to_key(key) if len(key) == 1 else key
                user.app.post_message(events.Key(name, key if len(key) == 1 else None))
            await user.pilot.resize_terminal(*rng.choice(SIZES))
            await user.settle()
            assert user.screen
        await user.pilot.resize_terminal(130, 40)
        await user.press(*["escape"] * 6, "1")
        await user.sees("1 Layers")
