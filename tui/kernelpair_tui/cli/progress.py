"""One line of progress on standard error, where that is a terminal."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress

from kernelpair.model.events import Event, LayerAligned, Progress, RunRead, TraceReady
from kernelpair_tui.cli.streams import terminal_width

_SECONDS_BETWEEN_LINES = 0.1


class ProgressLine:
    def __init__(self) -> None:
        self._sides: dict[str, str] = {}
        self._length = 0
        self._due = 0.0
        self._on = terminal_width(sys.stderr) is not None and os.environ.get("TERM") != "dumb"

    def follow(self, event: Event) -> None:
        urgent = True
        match event:
            case Progress(side, done, None):
                self._sides[side], urgent = f"read {done / 1e6:,.0f} MB", False
            case Progress(side, done, int(total)) if done < total:
                self._sides[side] = f"read {100 * done // total}% of {total / 1e6:,.1f} MB"
                urgent = False
            case Progress(side):
                self._sides[side] = "finding steps and layers"
            case TraceReady(side):
                self._sides[side] = "ready"
            case LayerAligned(_, _, done, total):
                self.show(f"Pairing kernels: {done} of {total}", urgent=done == total)
                return
            case RunRead(done, total):
                self.show(f"Read {done} of {total} runs")
                return
            case _:
                return
        sides = sorted(self._sides.items())
        self.show("   ".join(f"{side.upper()}: {state}" for side, state in sides), urgent=urgent)

    def show(self, text: str, *, urgent: bool = True) -> None:
        if not self._on or not (text or self._length):
            return
        if urgent or time.monotonic() >= self._due:
            text = text[: (terminal_width(sys.stderr) or 80) - 1]
            with suppress(OSError):  # the terminal may have hung up
                sys.stderr.write(f"\r{text}\x1b[K")
                sys.stderr.flush()
            self._length, self._due = len(text), time.monotonic() + _SECONDS_BETWEEN_LINES

    def close(self) -> None:
        self.show("")
