"""Asks for a correction. Each question gives an entry for kernelpair.toml, or None after Esc."""

from __future__ import annotations

import glob
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import App

from kernelpair.model.corrections import Corrections, Entry, KernelIs, LayerMarker, PhaseName, Pin
from kernelpair.model.kernel import PRIMITIVES
from kernelpair.model.problems import Side
from kernelpair.pipeline.correcting import with_corrections_read
from kernelpair.reports.corrections import save
from kernelpair.support.errors import InputError
from kernelpair.support.text import count, duration, printable, shorten
from kernelpair_tui.screens.ask import Choice, Prompt
from kernelpair_tui.session import Session

if TYPE_CHECKING:
    from kernelpair.model.pairs import KernelUse, Layer, Pair
    from kernelpair.model.profile import Profile

Action = Callable[[], Awaitable["Entry | Corrections | None"]]


def corrections_of(session: Session) -> Corrections:
    return with_corrections_read(session.options).corrected_by


@dataclass
class Corrector:
    app: App[None]
    session: Session
    layer: Layer | None  # where the cursor is
    pair: Pair | None

    async def ask(self) -> Corrections | None:
        """The corrections to compare with next. Raises InputError."""
        now, session = corrections_of(self.session), self.session
        path, unsaved = printable(now.path), count(len(now.unsaved), "correction")
        is_read = bool(now.saved or now.rules)
        two_sided = bool(self.pair and self.pair.a and self.pair.b)
        phases = len(self._phases()) > 1
        actions: list[tuple[object, str, Action]] = [
            (self.layer, "Say what a kernel is", self._kernel),
            (self.layer and session.paired, "Pin two kernels as a pair", self._pin),
            (two_sided, f"Part this pair: {self.pair.label if self.pair else ''}", self._part),
            (True, "Name a phase" if phases else "Name this phase", self._phase),
            (True, "Set a layer marker", self._marker),
            (now.unsaved, f"Save {unsaved} to {path}", partial(_save, now)),
            (
                now.unsaved,
                "Undo the last correction",
                _give(replace(now, unsaved=now.unsaved[:-1])),
            ),
            (is_read, f"Switch off {path}", _give(Corrections(now.path, unsaved=now.unsaved))),
            (
                not is_read and Path(now.path).is_file(),
                f"Switch on {path}",
                partial(self._read, now),
            ),
        ]
        offered = [(words, action) for applies, words, action in actions if applies]
        place = await self._choose("Correct", [words for words, _ in offered], always=True)
        answer = None if place is None else await offered[place][1]()
        return answer if answer is None or isinstance(answer, Corrections) else now.plus(answer)

    async def _read(self, now: Corrections) -> Corrections:
        options = with_corrections_read(replace(self.session.options, corrections=now.path))
        return replace(options.corrected_by, unsaved=now.unsaved)

    async def _choose(
        self, title: str, choices: Sequence[str], current: int = 0, *, always: bool = False
    ) -> int | None:
        """A single choice needs no question."""
        if len(choices) == 1 and not always:
            return 0
        return await self.app.push_screen_wait(
            Choice(title, choices, current, search=len(choices) > 10)
        )

    async def _a_kernel(self, title: str, sides: Sequence[Side]) -> tuple[Pair, KernelUse] | None:
        found = [
            (side, pair, use)
            for pair in (self.layer.pairs if self.layer else ())
            for side in sides
            for use in getattr(pair, side)
            if len(sides) > 1 or not use.site.kernel.helper  # a helper goes with its kernel
        ]
        choices = [
            f"{side.upper()} {duration(use.time_us):>8}  "
            f"{shorten(use.site.kernel.short_name, 36):36}  {pair.label}"
            for side, pair, use in found
        ]
        current = next((n for n, (_, pair, _) in enumerate(found) if pair is self.pair), 0)
        place = await self._choose(title, choices, current, always=True) if found else None
        return None if place is None else found[place][1:]

    async def _kernel(self) -> Entry | None:
        if not (found := await self._a_kernel("Which kernel?", ("a", "b"))):
            return None
        kernel = found[1].site.kernel
        ops = list(
            dict.fromkeys(
                (*PRIMITIVES, "add+norm", "gemm+activation", "norm+quantization", kernel.op)
            )
        )
        place = await self._choose(
            f"What is {shorten(kernel.short_name, 50)}?", ops, ops.index(kernel.op)
        )
        return None if place is None else KernelIs(kernel.name, ops[place])

    async def _pin(self) -> Entry | None:
        a = await self._a_kernel("Pin which kernel of A?", ("a",))
        b = a and await self._a_kernel("To which kernel of B?", ("b",))
        if not a or not b:
            return None
        return Pin(True, a[1].site.kernel.name, self._key(*a), b[1].site.kernel.name, self._key(*b))

    async def _part(self) -> Entry | None:
        if not (pair := self.pair):
            return None
        a, b = (
            max(x, key=lambda use: (not use.site.kernel.helper, use.calls))
            for x in (pair.a, pair.b)
        )
        key = self._key(pair, a)
        return Pin(False, a.site.kernel.name, key, b.site.kernel.name, key)

    def _key(self, pair: Pair, use: KernelUse) -> str:
        """Of a typical pair: the key in most of the layers that run this kernel."""
        phase = self.session.phase
        members = (found[1] for x in pair.members if phase and (found := phase.find(x)))
        keys = [
            x.key for x in members if any(y.site.kernel == use.site.kernel for y in (*x.a, *x.b))
        ]
        return max(keys, key=keys.count, default=pair.key)

    def _profiles(self) -> dict[Side, Profile]:
        traces = self.session.comparison.traces if self.session.comparison else {}
        return {side: trace.profile for side, trace in traces.items()}

    def _phases(self) -> list[tuple[str, str, str]]:
        """In words, the phase, and the trace's pattern. The one on the screen comes first."""
        profiles, steps = self._profiles(), self.session.options.steps
        own = {
            side: dict.fromkeys(
                x.phase for x in profile.steps if not x.flaw and (steps is None or x.index in steps)
            )
            for side, profile in profiles.items()
        }
        found = [(f"{x}, in every trace", x, "*") for x in own["a"] if x in own.get("b", own["a"])]
        for side, phases in own.items() if self.session.paired else ():
            found += [(f"{x}, in {side.upper()}", x, _pattern(profiles[side])) for x in phases]
        shown = self.session.phase.name if self.session.phase else ""
        return sorted(found, key=lambda entry: entry[1] not in shown)

    async def _phase(self) -> Entry | None:
        phases, steps = self._phases(), self.session.options.steps
        place = await self._choose("Which phase?", [x[0] for x in phases]) if phases else None
        if place is None:
            return None
        words, found, trace = phases[place]
        entry = PhaseName(found, "", trace)
        if steps:
            entry = replace(entry, first_step=steps[0], last_step=steps[-1])
        which = f"steps {self.session.chosen_steps}" if steps else "all its steps; r chooses fewer"
        advice = f"Such as prefill or decode. It goes to {which}."
        return await self._typed(f"Name for {words}", advice, "", lambda x: replace(entry, name=x))

    async def _marker(self) -> Entry | None:
        profiles = self._profiles()
        names = [f"{side.upper()}: {printable(x.name)}" for side, x in profiles.items()]
        if (place := await self._choose("For which trace?", names)) is None:
            return None
        side, profile = list(profiles.items())[place]
        if profile.trace.is_snapshot:
            cause = "A snapshot's layers were fixed when it was made."
            raise InputError(
                profile.trace.path, cause, "Set the marker on its trace, and make it again."
            )
        uses = getattr(self.pair, side, ())
        advice = "A regular expression for a kernel that runs once in each layer."
        first = re.escape(uses[0].site.kernel.short_name) if uses else ""

        def entry(marker: str) -> Entry:
            return LayerMarker(marker, _pattern(profile))

        return await self._typed(f"Layer marker of {side.upper()}", advice, first, entry)

    async def _typed(
        self, title: str, advice: str, first: str, entry: Callable[[str], Entry]
    ) -> Entry | None:
        from kernelpair.corrections.file import check

        def checked(text: str) -> Entry:
            try:
                return check(entry(text.strip()))
            except ValueError as error:
                raise InputError(title, f"Not so: {error}.", "") from None

        text = await self.app.push_screen_wait(Prompt(title, advice, first, checked))
        return None if text is None else checked(text)


def _pattern(profile: Profile) -> str:
    return glob.escape(profile.name)


async def _save(corrections: Corrections) -> Corrections:
    """Not in a thread: the next key would find them unsaved still, and could save them twice."""
    return save(corrections)


def _give(corrections: Corrections) -> Action:
    async def action() -> Corrections:
        return corrections

    return action
