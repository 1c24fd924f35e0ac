"""Presses keys in the app while it opens two traces, and after. Prints its waits as JSON."""

from __future__ import annotations

import asyncio
import json
import sys
import time
from collections import defaultdict
from itertools import cycle

from kernelpair import Options, TraceInput
from kernelpair_tui.app.application import KernelpairApp
from kernelpair_tui.app.launch import favour_the_screen
from kernelpair_tui.cli import tune_process

_TICK_S = 0.001
_MOVES = ("j", "tab", "pagedown", "k", "tab")
_EXPLORING = (
    "enter j G g n s ] [ / g e m m escape t t space escape z escape "
    "3 4 5 6 7 8 9 0 w w w f f f a a u u 1 ? escape"
)


async def waits(a: str, b: str) -> dict[str, object]:
    """A key that arrives as the event loop stalls waits as long as the stall lasts."""
    app = KernelpairApp(TraceInput(a), TraceInput(b), Options(cache=False))
    stalls: dict[str, float] = defaultdict(float)  # the longest, by the key that was pressed last
    reached: dict[str, float] = {}
    key, start = "", time.perf_counter()

    async def watch() -> None:
        while True:
            before = time.perf_counter()
            await asyncio.sleep(_TICK_S)
            now = time.perf_counter()
            stalls[key] = max(stalls[key], now - before - _TICK_S)
            for stage, shown in (("layers", app.session.layers), ("all", app.session.comparison)):
                if shown:
                    reached.setdefault(stage, now - start)

    async with app.run_test(size=(120, 40)) as pilot:
        watching, moves = asyncio.create_task(watch()), cycle(_MOVES)
        while app.session.loading:
            await pilot.press(next(moves))
        if app.session.error:
            raise app.session.error
        await pilot.pause()
        for key in _EXPLORING.split():
            await pilot.press(key)
            await pilot.pause(0.05)
        watching.cancel()
    loading = stalls.pop("")
    slowest = max(stalls, key=stalls.__getitem__)
    return {**reached, "loading": loading, "key": slowest, "after": stalls[slowest]}


if __name__ == "__main__":
    tune_process()
    favour_the_screen()
    print(json.dumps(asyncio.run(waits(*sys.argv[1:]))))
