import asyncio
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

import pytest

import kernelpair
from kernelpair.model.events import Finished
from kernelpair.model.options import Options, TraceInput
from kernelpair.pipeline.run import run
from kernelpair_tui.app.application import KernelpairApp
from sample_traces.generator import Model, Pause, write_trace
from tests.reports.new_table import new_table  # noqa: F401 (a fixture)

SAMPLES = Path(__file__).parents[2] / "sample_traces" / "pairs"


class User:
    """Presses keys and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.settle()

    async def settle(self):
        await self.pilot.pause(0)
        while self.app.keys_pending and self.app.return_code is None:  # quitting drops the keys
            await asyncio.sleep(0.001)
        for _ in ("styles", "layout", "resized panes"):
            await self.pilot.pause(0)

    async def sees(self, text):
        for _ in range(3000):
            if text in self.screen:
                return await self.settle()
            await asyncio.sleep(0.01)
        raise AssertionError(f"{text!r} never appeared in\n{self.screen}")

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def pane(self, name):
        x, y, width, height = self.app.screen.query_one(f"#{name}").region
        return "\n".join(line[x : x + width] for line in self.screen.split("\n")[y : y + height])

    def rows(self, name):
        return [line.strip("│ ") for line in self.pane(name).split("\n")[2:-1] if line.strip("│ ")]

    def cursor(self, name):
        (line,) = (line for line in self.pane(name).split("\n") if line.startswith("│>"))
        return " ".join(line[2:-1].split())

    @property
    def focus(self):
        return self.app.focused.id


def replaying(comparison):
    async def stream(a, b, options):
        yield Finished(comparison)

    return stream


def _input(trace):
    if isinstance(trace, str):
        return TraceInput(SAMPLES / f"{trace}.json.gz")
    return trace and TraceInput(trace)


@pytest.fixture(scope="session")
def recorded():
    """The pipeline's events for two samples or paths; the last holds the comparison."""
    return cache(lambda a, b=None: list(run(_input(a), _input(b), Options())))


@pytest.fixture(scope="session")
def training_files(tmp_path_factory):
    """A's DataLoader stalls before each iteration."""
    folder, steps = tmp_path_factory.mktemp("training"), [Model("training", 2).step()] * 5
    how = {"annotations": "profiler_step", "host": "operators"}
    stall = Pause(us=5000, calls=("train", "DataLoader.__next__"))
    a = write_trace(folder / "a.json", steps, pauses=(stall,), **how)
    return a, write_trace(folder / "b.json", steps, **how)


@pytest.fixture
def start(recorded, tmp_path, monkeypatch):
    """Runs the app. Its first run replays `recorded` events, unless a stream is given."""
    monkeypatch.chdir(tmp_path)
    # Pilot sleeps after each key, guessing when it has been handled. `User.settle` knows.
    monkeypatch.setattr("textual.app.wait_for_idle", asyncio.sleep)

    @asynccontextmanager
    async def start(a="moe_amd", b="moe_nvidia", *, size=(156, 35), stream=None, **more):
        inputs = _input(a), _input(b)

        async def replay(x, y, options):
            if (x, y) == inputs and options == Options():
                for event in recorded(a, b):
                    yield event
            else:
                async for event in kernelpair.stream(x, y, options):
                    yield event

        app = KernelpairApp(*inputs, stream=stream or replay, **more)
        async with app.run_test(size=size) as pilot:
            user = User(pilot)
            while a and not stream and app.session.loading:
                await asyncio.sleep(0.005)
            await user.settle()
            yield user

    return start
