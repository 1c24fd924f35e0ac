"""A table's declaration, and its rows in one comparison."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, cached_property
from itertools import repeat
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal

from kernelpair.tables.core.kinds import FLAG, SIDE, Kind

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison, Judged, PhaseComparison
    from kernelpair.model.pairs import Layer


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    kind: Kind
    doc: str = ""  # for the JSON schema
    heading: str = ""
    _: KW_ONLY
    get: str | Callable[[Any], Any] = ""  # of the row's item: a dotted path; by default, `name`
    of_row: Callable[[Row], Any] | None = None  # in place of `get`, for a value made from others
    then: Callable[[Any], Any] | None = None  # takes a part of an `of_row` that fields share
    unknown: str | None = None  # the value where that `of_row` gives None
    words: Callable[[Row], str] | None = None  # in place of the kind's wording
    alone: str = ""  # the heading for one trace alone, where that differs
    compares: bool = False  # means nothing for one trace alone, like any name that starts `b_`
    of_repeats: bool = False  # given only for repeated runs
    only_alone: bool = False  # is shown only for one trace alone
    legend: str = ""  # printed under a table that shows this field

    @property
    def needs_two(self) -> bool:
        return self.compares or self.name.startswith("b_")

    def applies(self, comparison: Comparison) -> bool:
        return bool(comparison.runs if self.of_repeats else comparison.b or not self.needs_two)

    @cached_property
    def read(self) -> Callable[[Any], Any]:
        """Gives its value, of a row's item."""
        get = self.get if callable(self.get) else attrgetter(self.get or self.name)
        return (lambda item: bool(get(item))) if self.kind is FLAG else get  # not numpy's bool

    def parts(self, wholes: list[Any]) -> list[Any]:
        """Its values, of what `of_row` gave."""
        then, unknown = self.then, self.unknown
        return [unknown if whole is None else then(whole) for whole in wholes] if then else wholes

    def text(self, row: Row) -> str:
        if self.words:
            return self.words(row)
        return "" if (value := row[self.name]) is None else self.kind.words(value)

    def sort_key(self, row: Row) -> float | str:
        return (row[self.name] or 0) if self.kind.is_number else self.text(row)


@dataclass(frozen=True)
class Printed:
    """The most rows that a full report prints, by format. With 0, only `--table` prints any."""

    text: int = 5
    md: int = 5
    html: int = 200
    # One that leads comes under the verdict. The rest is folded, and in HTML the appendix twice.
    standing: Literal["leads", "usual", "appendix"] = "usual"


@dataclass(frozen=True)
class Excerpt:
    """Rows under one title in a report for people, which cuts them to its limit."""

    title: str
    rows: list[Row]
    left_out: int = 0  # rows that are in no excerpt


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    title: str
    each: str  # completes "one row for each"
    rows: Callable[[Listing], Iterable[Row]]
    _: KW_ONLY
    fields: tuple[Field, ...]  # of CSV and JSON
    # What people see: fields, or their names. By default, every field that has a heading.
    columns: tuple[Field | str, ...] = ()
    note: str = ""
    searched: tuple[str, ...] | None = None  # by the filter; by default, the columns of text

    per_phase: bool = True  # False where the rows are of the whole recording
    iteration: Callable[[Listing], Iterable[Row]] | None = None  # rows of a training iteration
    only_of_iteration: bool = False  # the phases of an iteration have no rows of their own
    needs_two: bool = False
    needs_verdict: bool = False  # with the verdict withheld, it is shown only when asked for
    worth_showing: Callable[[Listing], bool] = lambda of: True  # else only when asked for
    part_of: str = ""  # it is only for people, and this table has its data
    in_json: Literal["usual", "always", "asked", "never"] = "usual"

    printed: Printed = field(default_factory=Printed)
    excerpts: Callable[[Listing, list[Row], int], list[Excerpt]] | None = None  # takes the limit

    group: Literal["why", "fix", "kernels", "run"] = "why"  # of the screen's views
    tab: str = ""  # its name there; by default, `name` in words
    bar: str = "gap_us"  # the field that sizes a row's bar on the screen
    empty: str = "None were found."
    screen_only: tuple[str, ...] = ()  # columns that reports leave out
    lesser: tuple[str, ...] = ()  # columns that a narrow screen drops in turn; `a b` go together
    details: tuple[Field | str, ...] = ()  # under the table on the screen; by default, its prose

    @cached_property
    def by_name(self) -> dict[str, Field]:
        every = (*self.details, *self.columns, *self.fields)
        return {each.name: each for each in every if isinstance(each, Field)}

    def resolve(self, fields: Iterable[Field | str]) -> list[Field]:
        return [self.by_name[each] if isinstance(each, str) else each for each in fields]

    def data(self, comparison: Comparison) -> list[Field]:
        return [each for each in self.fields if each.applies(comparison)]

    def shown(self, alone: bool = False, withheld: bool = False) -> list[Field]:
        """The columns that people see, in a report and on the screen."""
        return [
            each
            for each in self.resolve(self.columns or (f for f in self.fields if f.heading))
            if not (alone and (each.needs_two or each.kind is SIDE))
            and (alone or not each.only_alone)
            and not (withheld and each.kind.needs_verdict)
        ]

    @cached_property
    def _searched(self) -> list[Field]:
        if self.searched is None:
            return [each for each in self.shown() if not each.kind.is_number]
        return self.resolve(self.searched)


@dataclass(eq=False, slots=True)  # a frozen one takes five times as long to make
class Row:
    """Reads a field from its item only when asked, since the screen draws few of many rows."""

    table: Table
    item: Any
    values: Mapping[str, Any] = field(default_factory=dict)  # what the item cannot tell
    comparable: bool = True  # there are two traces, and a verdict
    wall_us: float = 0  # of A's step

    def __getitem__(self, name: str) -> Any:
        if name in self.values:
            return self.values[name]
        found = self.table.by_name[name]
        if not found.of_row:
            return found.read(self.item)
        return found.parts([found.of_row(self)])[0]

    def get(self, name: str) -> Any:
        return self[name] if name in self.values or name in self.table.by_name else None

    @property
    def searched(self) -> str:
        """What the filter looks in. A flag that is set is found by its name."""
        words = []
        for each in self.table._searched:
            if each.kind is FLAG:
                words.append(each.name * self[each.name])
            else:  # people are shown only the first few of a list
                words += map(str, self[each.name]) if each.kind.is_list else [each.text(self)]
        return " ".join(words)

    def details(self) -> list[tuple[str, str]]:
        """Headings and words, for the screen."""
        prose = (each for each in self.table.shown() if each.kind.style == "prose")
        return [(f.heading, f.text(self)) for f in self.table.resolve(self.table.details or prose)]

    def matches(self, filter: str) -> bool:
        if not filter or self.table.searched == ():
            return True
        text = self.searched.casefold()
        return all(word in text for word in filter.casefold().split())


def columns_of(rows: Sequence[Row], fields: Iterable[Field]) -> Iterator[list[Any]]:
    """Each field's values. A report reads millions, so this spares most calls for each."""
    items = [row.item for row in rows]
    first, *others = {id(row.values): row.values for row in rows}.values()
    given = set(first).union(*others)
    whole = cache(lambda of_row: [of_row(row) for row in rows])
    for each in fields:
        if (name := each.name) in given and not others:
            yield [first[name]] * len(rows)
        elif name in given:
            yield [row.values[name] if name in row.values else row[name] for row in rows]
        elif each.of_row:
            yield each.parts(whole(each.of_row))
        else:
            yield list(map(each.read, items))


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The part of a comparison to report. The verdict and the warnings always come with it."""

    phase: str | None = None
    table: str | None = None
    layer: Layer | None = None  # list only this layer's pairs; it may be a typical layer
    filter: str = ""  # words that a row must hold


@dataclass(frozen=True, eq=False)
class Listing:
    """One table of one phase, or of the iteration that the phase is in."""

    table: Table
    comparison: Comparison
    phase: PhaseComparison
    scope: Scope = field(default_factory=Scope)
    of_iteration: bool = False

    @cached_property
    def alone(self) -> bool:
        return self.comparison.b is None

    @property
    def judged(self) -> Judged:
        return (self.of_iteration and self.comparison.iteration) or self.phase

    @cached_property
    def withheld(self) -> bool:
        return self.judged.verdict.outcome == "withheld"

    @property
    def asked(self) -> bool:
        return self.scope.table == self.table.name

    @property
    def offered(self) -> bool:
        """Whether people are shown it without asking."""
        table = self.table
        unfit = (table.needs_two and self.alone) or (table.needs_verdict and self.withheld)
        return not unfit and table.worth_showing(self)

    def row(self, item: object, **values: object) -> Row:
        return Row(self.table, item, values, *self._context)

    def each(self, items: Iterable[object], **values: object) -> Iterator[Row]:
        return map(Row, repeat(self.table), items, repeat(values), *map(repeat, self._context))

    @cached_property
    def _context(self) -> tuple[bool, float]:
        return not self.alone and not self.withheld, self.judged.times.wall.a_us

    def rows(self) -> Iterator[Row]:
        rows = self.table.iteration if self.of_iteration else self.table.rows
        # A filter on another table must not hide a reason to doubt that table.
        filter = "" if self.table.in_json == "always" and not self.asked else self.scope.filter
        found = iter(rows(self) if rows else ())
        return (row for row in found if row.matches(filter)) if filter else found
