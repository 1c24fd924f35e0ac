"""The main screen: which panes are shown, and moving between them."""

from __future__ import annotations

from typing import Any, ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Input

from kernelpair.model.problems import TraceWarning
from kernelpair.support.errors import InputError
from kernelpair_tui.panes.headline import error_message, headline
from kernelpair_tui.panes.layers_view import LayersView
from kernelpair_tui.panes.list_view import ListView
from kernelpair_tui.panes.tabs import view_tabs
from kernelpair_tui.panes.views import DIGITS, GROUPS, View, list_views, title_of
from kernelpair_tui.panes.warnings import about_warning, warnings_line, warnings_sheet
from kernelpair_tui.screens.ask import Choice
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.entry import Entry
from kernelpair_tui.widgets.lines import TextPane
from kernelpair_tui.widgets.table import Table
from kernelpair_tui.widgets.text import key_hints


class PaneScreen(Screen[None]):
    AUTO_FOCUS = "#layers"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (150, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-roomy"), (48, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab,l,right", "next_pane(1)", "Next pane"),
        Binding("shift+tab,h,left", "next_pane(-1)", "Previous pane"),
        Binding("1", "pane('layers')", "Layers"),
        Binding("2", "pane('pairs')", "Kernel pairs"),
        Binding("3", "pane('warnings')", "Warnings"),
        *(Binding(key, f"pane('{name}')", title_of(name)) for name, key in DIGITS.items()),
        *(
            Binding(x.key, f"group('{name}')", f"{x.title}; again, its next view")
            for name, x in GROUPS.items()
        ),
        Binding("v", "views", "List all views"),
        Binding("]", "next_layer(1)", "Next layer"),
        Binding("[", "next_layer(-1)", "Previous layer"),
        Binding("/", "filter", "Filter the pane"),
        Binding("+", "enlarge", "Enlarge the pane, or restore it"),
        Binding("t", "timeline", "Show or hide the layer's timeline"),
        Binding("escape", "back", "Go back, or clear the filter"),
    ]

    class Left(Message):
        """Esc was pressed where there is nothing to go back to on this screen."""

    def __init__(self) -> None:
        super().__init__()
        self.session = Session()
        self.layers_view = LayersView()
        self.warnings: Table[TraceWarning] = Table(id="warnings")
        # The focused table, or the one that is being filtered.
        self.pane: Table[Any] = self.layers_view.layers_table
        self.views: list[View] = []  # those with something to show
        self._view: LayersView | ListView = self.layers_view
        self._lists = {view.name: ListView(view) for view in list_views()}
        self._came_from: Table[Any] | None = None
        self._text = {
            name: TextPane(id=name)
            for name in ("headline", "error", "tabs", "warnings-line", "warning", "footer")
        }
        self._filter = Entry(placeholder="filter; Enter keeps it, Esc clears it")

    def compose(self) -> ComposeResult:
        text = self._text
        yield from (text["headline"], text["error"], text["tabs"], self.layers_view)
        yield from (text["warnings-line"], self.warnings, text["warning"])
        yield Horizontal(TextPane(lambda width: Text("/"), id="slash"), self._filter, id="filter")
        yield text["footer"]

    def show(self, session: Session) -> None:
        self.session = session
        names = session.views.get(session.phase.name, ()) if session.phase else ()
        self.views = [each.view for name, each in self._lists.items() if name in names]
        self.layers_view.show(session)
        if self._view is not self.layers_view:
            self._view.show(session)
        self.warnings.heading = f"3 Warnings ({len(session.warnings)})"
        self.warnings.show(warnings_sheet(session))
        self._text["warnings-line"].show(lambda width: warnings_line(session, width))
        self._show_headline()
        self._show_bars()

    def show_progress(self) -> None:
        """Most events while reading change only the headline."""
        if self.session.layers or len(self.session.warnings) != len(self.warnings.sheet.rows):
            self.show(self.session)
        else:
            self._show_headline()

    def _show_headline(self) -> None:
        def draw(width: int) -> RenderableType:
            return headline(self.session, width, 7 if self.app.size.height < 32 else 9)

        self._text["headline"].show(draw)

    def on_resize(self) -> None:
        self._show_headline()

    def show_error(self, error: InputError | None) -> None:
        """It stays until the next run or, where there is a result to go back to, until Esc."""
        self.set_class(error is not None, "-error")
        self._text["error"].border_title = "Error"
        if error:
            self._text["error"].show(error_message(error, recovered=not self.session.failed))

    def say(self, message: str | Text) -> None:
        """In place of the keys, until the next key."""
        self.add_class("-saying")
        self._text["footer"].show(message)

    def unsay(self) -> None:
        if self.has_class("-saying"):
            self.remove_class("-saying")
            self._show_footer()

    def table(self, name: str) -> Table[Any]:
        return self._lists[name].table if name in self._lists else self.query_one(f"#{name}", Table)

    async def go(self, name: str, *, remember: bool = False) -> None:
        """Show and focus a pane. With `remember`, Esc returns to the present one."""
        table = self.table(name)
        self._came_from = self.pane if remember and table is not self.pane else None
        view = self._view if name == "warnings" else self._lists.get(name, self.layers_view)
        if view is not self._view:
            if not view.is_attached:  # the first frame does not wait for views that are not in it
                await self.mount(view, after=self.layers_view)
            if view is not self.layers_view:
                view.show(self.session)
            self._view.add_class("-away")
            self._view = view.remove_class("-away")
        self._enter(table)

    async def action_pane(self, name: str) -> None:
        await self.go(name)

    async def action_group(self, group: str) -> None:
        """To its first view, or from one of its views to the next."""
        if names := [view.name for view in self.views if view.table.group == group]:
            here = self.view.name if self.view else ""
            await self.go(names[(names.index(here) + 1) % len(names) if here in names else 0])
        else:
            self.say(
                "Still reading." if self.session.loading else "There is nothing to show there."
            )

    async def action_views(self) -> None:
        views = {"layers": "1 Layers: each layer, with its kernel pairs"}
        for view in self.views:
            key = view.digit or GROUPS[view.table.group].key
            views[view.name] = f"{key} {view.heading(self.session)}"

        async def chosen(place: int | None) -> None:
            if place is not None:
                await self.go(list(views)[place])

        await self.app.push_screen(Choice("Views", list(views.values())), chosen)

    @property
    def view(self) -> View | None:
        """The list view that is shown in place of the layers, if any."""
        return self._view.view if isinstance(self._view, ListView) else None

    async def action_next_pane(self, direction: int) -> None:
        names = [self.view.name] if self.view else ["layers", "pairs"]
        names.append("warnings")
        await self.go(names[(names.index(str(self.pane.id)) + direction) % len(names)])

    async def action_next_layer(self, direction: int) -> None:
        if self._view is not self.layers_view:
            await self.go("layers", remember=True)
        self.layers_view.next_layer(direction)

    def action_filter(self) -> None:
        self.add_class("-filtering")
        self._filter.reset(self.pane.filter)
        self.set_focus(self._filter)

    def action_enlarge(self) -> None:
        self.toggle_class("-enlarged")

    async def action_timeline(self) -> None:
        if self._view is not self.layers_view:
            await self.go("pairs")
        self.toggle_class("-timeline-toggled")

    async def action_back(self) -> None:
        if self.has_class("-filtering"):
            self.pane.set_filter("")
            self._enter(self.pane)
        elif self.has_class("-error") and not self.session.failed:
            self.show_error(None)
        elif self._came_from:
            await self.go(str(self._came_from.id))
        elif self.pane.filter:
            self.pane.set_filter("")
        elif self.has_class("-enlarged"):
            self.remove_class("-enlarged")
        elif self.pane.id == "layers":
            self.post_message(self.Left())
        else:
            await self.go("layers")

    def on_input_changed(self, event: Input.Changed) -> None:
        self.pane.set_filter(event.value.strip())

    def on_input_submitted(self) -> None:
        self.pane.action_move(0)  # the row that was found stays selected when the filter goes
        self._enter(self.pane)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Table) and event.widget is self.focused is not self.pane:
            self._enter(event.widget)  # by a click

    def on_table_moved(self, event: Table.Moved) -> None:
        if event.table is self.warnings:
            warning = self.warnings.current
            self._text["warning"].show(about_warning(warning) if warning else "")

    def _enter(self, table: Table[Any]) -> None:
        self.pane = table
        # A changed class restyles every view, so only the panes that change the layout have one.
        inside = {f"-in-{name}": name == table.id for name in ("pairs", "warnings")}
        self.update_classes(inside | {"-filtering": False})
        self.set_focus(table)
        self._show_bars()

    def _show_bars(self) -> None:
        self._text["tabs"].show(lambda width: view_tabs(self.session, self.views, self.view, width))
        if not self.has_class("-saying"):
            self._show_footer()

    def _show_footer(self) -> None:
        session, name = self.session, str(self.pane.id)
        opens = {"layers": "pairs", "pairs": "details", "steps": "kernels", "ranks": "switch"}
        phases = len(session.comparison.phases) if session.comparison else 0
        keys = [
            *[("esc", "back")] * (self._came_from is not None),
            ("enter", opens.get(name, "evidence")),
            *[("r", "range of steps")] * (name == "steps"),
            *[("R", "script")] * (name in ("shapes", "shape_pairs")),
            ("n", "next cause"),
            ("e", "export"),
            *[("p", "phase")] * (phases > 1),
            ("tab", "pane"),
            ("/", "filter"),
            ("s", "sort"),
            ("+", "enlarge"),
            ("v", "all views"),
            ("t", "layer in time"),
            *[("x", "swap")] * session.paired,
            ("c", "correct"),
            ("y", "copy"),
            ("o", "open"),
            ("ctrl+p", "commands"),
        ]
        keys = keys if session.slots and not session.failed else [("o", "open")]
        keys += [("?", "help"), ("q", "quit")]
        self._text["footer"].show(lambda width: key_hints(keys, width))
