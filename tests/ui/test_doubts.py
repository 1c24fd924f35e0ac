"""Warnings, their evidence, and what the screen withholds."""

import re
from dataclasses import replace

from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import CODES
from tests.ui.conftest import replaying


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
