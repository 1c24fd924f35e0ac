"""The page of one pair: its timeline, its details and, on demand, its Python stacks."""

from __future__ import annotations

from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.binding import Binding, BindingType

from kernelpair.model.comparison import Comparison, PhaseComparison
from kernelpair.model.pairs import KernelUse, Layer, Pair
from kernelpair.model.problems import Side
from kernelpair.model.trace import Trace
from kernelpair.readers.python_stack import python_stack
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable
from kernelpair_tui.panes import look
from kernelpair_tui.panes.details import details, takes_long
from kernelpair_tui.panes.layers import layer_name
from kernelpair_tui.panes.pairs import pair_as_text
from kernelpair_tui.panes.timeline import layer_timeline
from kernelpair_tui.screens.page import SENT, Page
from kernelpair_tui.widgets.text import Fields


class DetailsPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "stacks", "Read the Python stack"),
        Binding("y", "copy", "Copy the full names"),
    ]

    def __init__(
        self, comparison: Comparison, phase: PhaseComparison, layer: Layer, pair: Pair
    ) -> None:
        def draw(width: int) -> RenderableType:
            return Group(
                layer_timeline(comparison, phase, layer, pair, width),
                Text(),
                details(comparison, phase, layer, pair, width),
            )

        title = f"Details: {pair.label}, {layer_name(phase, layer)}"
        super().__init__(title, draw, [("enter", "Python stack"), ("y", "copy names")])
        self._comparison, self._pair, self.body.is_slow = comparison, pair, takes_long(comparison)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(pair_as_text(self._pair))
        self.footer.show(SENT)

    async def action_stacks(self) -> None:
        uses = {"a": self._pair.a, "b": self._pair.b}
        longest = {
            side: (trace.profile.trace, max(uses[side], key=lambda use: use.time_us))
            for side, trace in self._comparison.traces.items()
            if uses[side]
        }
        await self.app.push_screen(StackPage(longest))


class StackPage(Page):
    """Closing it ends the reading."""

    def __init__(self, kernels: dict[Side, tuple[Trace, KernelUse]]) -> None:
        self._kernels = kernels
        self._stacks = dict.fromkeys(kernels, "Reading the file again...")
        super().__init__("Python stack of the longest kernel, outermost call first", self._draw)

    def on_mount(self) -> None:
        for side in self._kernels:
            self.run_worker(self._read(side))

    async def _read(self, side: Side) -> None:
        trace, use = self._kernels[side]
        if not trace.has_python_stacks:
            text = "This trace has no Python stacks. Record an eager run with with_stack=True."
        else:
            try:
                frames = await python_stack(trace, use.event)
                text = "\n".join(map(printable, frames)) or "None was recorded for this launch."
            except InputError as error:
                text = printable(str(error))
        self._stacks[side] = text
        self.body.show(self._draw)

    def _draw(self, width: int) -> RenderableType:
        return Fields(
            (
                look.side_name(side),
                Text.assemble((use.site.kernel.short_name, "bold"), f"\n{self._stacks[side]}\n"),
            )
            for side, (_, use) in self._kernels.items()
        )
