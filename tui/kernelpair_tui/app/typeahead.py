"""Keys that arrive in a burst, as they do over a slow link, act as if typed one by one.

Textual hands each key to whatever has the focus at that moment, without waiting for the key
before it. Left alone, `/gemm` in one packet would move the cursor and open the export dialog.
"""

from __future__ import annotations

import asyncio
from collections import deque
from contextlib import suppress

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

# Message queues are drained for the key, for the messages that it causes, and for the answer of a
# dialog that those close.
_PASSES = 3
_PATIENCE_S = 0.25  # a widget that is being removed never answers


class OrderedKeysApp(App[None]):
    def __init__(self) -> None:
        super().__init__(ansi_color=True)
        self._waiting: deque[events.Key] = deque()
        self.keys_pending = False

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key) or event.is_forwarded or event.key == "ctrl+c":
            await super().on_event(event)
        elif self.keys_pending:
            self._waiting.append(event)
        else:
            self.keys_pending = True
            await self._type(event)
            self.run_worker(self._type_the_rest(), group="keys")

    def before_key(self) -> None:
        """Called before each key takes effect."""

    async def _type(self, key: events.Key) -> None:
        self.before_key()
        await super().on_event(key)

    async def _type_the_rest(self) -> None:
        while True:
            for _ in range(_PASSES):
                for node in (self.focused or self.screen).ancestors_with_self:
                    await _caught_up(node)
            if not self._waiting:
                break
            await self._type(self._waiting.popleft())
        self.keys_pending = False


async def _caught_up(node: MessagePump) -> None:
    done = asyncio.Event()
    if node.call_later(done.set):
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(done.wait(), _PATIENCE_S)
