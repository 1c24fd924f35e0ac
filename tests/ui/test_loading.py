import asyncio

from kernelpair.model import events
from kernelpair.support.errors import InputError


class Feed:
    """An event stream that the test holds the other end of."""

    def __init__(self):
        self.queue, self.closed = asyncio.Queue(), False

    async def __call__(self, a, b, options):
        try:
            while True:
                if isinstance(event := await self.queue.get(), Exception):
                    raise event
                yield event
                if isinstance(event, events.Finished):
                    return
        finally:
            self.closed = True

    def send(self, *coming):
        for event in coming:
            self.queue.put_nowait(event)


async def test_progress_devices_and_layers_appear_as_they_come(start, recorded):
    coming, feed = recorded("mamba_amd", "mamba_nvidia"), Feed()
    aligned = [event for event in coming if isinstance(event, events.LayerAligned)]
    async with start("mamba_amd", "mamba_nvidia", stream=feed) as user:
        assert all(title in user.screen for title in ("Layers", "Kernel pairs", "Warnings"))
        feed.send(*(event for event in coming if isinstance(event, events.DeviceFound)))
        feed.send(events.Progress("a", 250_000_000, 10**9), events.Progress("b", 5 * 10**6, None))
        await user.sees("25%  250.0 MB of 1.0 GB")
        assert "reading: 5.0 MB" in user.screen
        assert "MI300X" in user.screen

        feed.send(*aligned[:5])
        await user.sees("partial total")
        await user.press("j", "j", "j")
        row = user.cursor("layers").split()[:2]
        assert "Kernel pairs: " + " ".join(row) in user.screen

        feed.send(*aligned[5:], coming[-1])
        await user.sees("faster")
        assert user.cursor("layers").split()[:2] == row
        assert "partial" not in user.screen


async def test_every_key_is_taken_while_reading_and_quitting_closes_the_stream(start):
    feed = Feed()
    async with start(stream=feed) as user:
        await user.press(*"jG[]nNsSyt++wfauz4590231", "enter", "tab", "/", "a", "escape")
        for key in "exprd":
            await user.press(key)
            assert "Still reading" in user.screen
        await user.press("?")
        assert "Next largest cause" in user.screen
        await user.press("escape", "q")
    assert feed.closed


async def test_an_error_stays_on_screen_as_text(start):
    feed = Feed()
    async with start(stream=feed, size=(80, 24)) as user:
        feed.send(InputError("[/x]\x1b]0;title\x07.json", "It is [b]empty.", "Record it again."))
        await user.sees("Record it again.")
        await user.press("j", "escape", "5", "escape")
        assert "It is [b]empty." in user.screen
        assert "[/x]" in user.screen
        assert "\x1b" not in user.screen


async def test_nothing_is_redrawn_while_idle(start, monkeypatch):
    async with start("mamba_amd", "mamba_nvidia") as user:
        await user.press("/")
        await user.pilot.pause(0.2)
        frames = []
        monkeypatch.setattr(user.app, "post_display_hook", lambda: frames.append(1))
        await asyncio.sleep(0.7)  # longer than a cursor's blink
        assert not frames
        await user.press("a")
        assert frames
