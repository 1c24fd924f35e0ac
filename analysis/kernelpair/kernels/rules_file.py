"""Reads and checks one rules file."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from kernelpair.kernels.patterns import Pattern, read_pattern
from kernelpair.model.kernel import PRIMITIVES
from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath
from kernelpair.support.text import printable

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

VERSION = 1
_LARGEST_FILE = 4 << 20
Labels = tuple[tuple[str, Pattern], ...]  # the first pattern that matches gives the label


class _WrittenRule(msgspec.Struct):
    match: str = ""
    regex: str = ""
    operator: str = ""
    op: str = ""
    also: str = ""
    functions: str = ""
    helper: str = ""
    phase: str = ""
    direction: str = ""
    library: str = ""
    name: str = ""
    weak: bool = False
    runtime: bool = False


class _WrittenFile(msgspec.Struct):
    version: float
    rules: list[dict[str, Any]] = []
    words: dict[str, str] = {}
    launchers: list[str] = []
    backward: list[str] = []
    parts: dict[str, dict[str, str]] = {}
    libraries: dict[str, str] = {}
    dtypes: dict[str, str] = {}
    weight_dtypes: dict[str, str] = {}
    activation_dtypes: dict[str, str] = {}


_Written = TypeVar("_Written", _WrittenRule, _WrittenFile)
_LIST = re.compile(r"@(\w+)")
_CHOICES = {
    "helper": ("before", "after"),
    "phase": ("prefill", "decode", "backward"),
    "direction": ("to_host", "to_device"),
}


@dataclass(frozen=True)
class Rule:
    primitives: tuple[str, ...]
    also: frozenset[str]  # primitives that the parts of the name may add
    match: Pattern = ()
    regex: re.Pattern[str] | None = None
    operator: Pattern = ()
    functions: tuple[str, ...] = ()
    helper: str = ""
    phase: str = ""
    direction: str = ""
    library: str = ""
    name: str = ""
    weak: bool = False
    runtime: bool = False
    source: str = ""  # of a user's rule: `[[rules]] 2 of mine.toml`


@dataclass(frozen=True)
class RulesFile:
    rules: tuple[Rule, ...]
    launchers: tuple[Pattern, ...] = ()
    backward: tuple[Pattern, ...] = ()
    # Phrase -> (primitive, function).
    parts: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    libraries: Labels = ()
    dtypes: Labels = ()
    weight_dtypes: Labels = ()
    activation_dtypes: Labels = ()
    other_tables: str = ""  # of a user's file that holds more than rules: its name in warnings


class _Fault(Exception):
    """A cause and a remedy, before the file's name is added."""


def read_rules_file(path: Path) -> RulesFile:
    with _naming(path):
        return _read_tables(_read_toml(path))


def rules_of(path: FilePath, tables: dict[str, Any] | None = None) -> RulesFile:
    """A user's file, whose rules are named in warnings. It is read unless `tables` are given."""
    with _naming(path):
        tables = _read_toml(Path(path)) if tables is None else tables
        file = _read_tables(tables)
    rules = (replace(x, source=f"[[rules]] {n} of {path}") for n, x in enumerate(file.rules, 1))
    others = [f"`{name}`" for name in tables if name not in ("version", "rules", "words")]
    return replace(
        file, rules=(*rules,), other_tables=f"{', '.join(others)} of {path}" * bool(others)
    )


@contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except _Fault as fault:
        cause, remedy = fault.args
        raise InputError(path, printable(cause), printable(remedy)) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        cause = f"The rules file cannot be read ({error.strerror})."
        raise _Fault(cause, "Check the path given to --rules.") from None
    if len(data) > _LARGEST_FILE:
        raise _Fault("The file is too large to be a rules file.", "Give --rules a TOML file.")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        cause = "The rules file is not UTF-8 text."
        raise _Fault(cause, "Give --rules a TOML file saved as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise _Fault(
            f"The rules file is not valid TOML: {error}.",
            "Correct that place; a regex with backslashes goes in single quotes.",
        ) from None


def _read_tables(file: dict[str, Any]) -> RulesFile:
    if "version" not in file:
        raise _Fault("The rules file has no version.", f"Begin it with `version = {VERSION}`.")
    if file["version"] != VERSION:
        raise _Fault(
            f"The rules file has version {file['version']!r}, and this kernelpair reads {VERSION}.",
            "If it is a kernelpair.toml, give it to --corrections. "
            f"Else upgrade kernelpair, or write the file as `version = {VERSION}`.",
        )
    written = _typed(file, _WrittenFile, "The rules file")
    return RulesFile(
        rules=tuple(
            _read_rule(rule, written.words, f"Rule {n}") for n, rule in enumerate(written.rules, 1)
        ),
        launchers=tuple(_words(text, "`launchers`") for text in written.launchers),
        backward=tuple(_words(text, "`backward`") for text in written.backward),
        parts=_read_parts(written.parts),
        libraries=_read_labels(written.libraries, "libraries"),
        dtypes=_read_labels(written.dtypes, "dtypes"),
        weight_dtypes=_read_labels(written.weight_dtypes, "weight_dtypes"),
        activation_dtypes=_read_labels(written.activation_dtypes, "activation_dtypes"),
    )


def _typed(table: dict[str, Any], kind: type[_Written], place: str) -> _Written:
    _check_choices(table, kind.__struct_fields__, f"{place} has the unknown key")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        cause = f"{place} has a value of the wrong type: {str(error).replace('$.', '')}."
        raise _Fault(cause, "Write it as docs/rules.md shows.") from None


def _read_rule(table: dict[str, Any], lists: dict[str, str], place: str) -> Rule:
    rule = _typed(table, _WrittenRule, place)
    if not (rule.match.strip() or rule.regex or rule.operator.strip()):
        raise _Fault(f"{place} would match every kernel.", "Give it `match` or `regex`.")
    primitives, also = rule.op.replace("+", " ").split(), rule.also.split()
    if not primitives:
        raise _Fault(f"{place} has no operation.", 'Add one, such as `op = "gemm"`.')
    _check_choices(primitives + also, PRIMITIVES, f"{place} has the unknown operation")
    for key, choices in _CHOICES.items():
        if table.get(key):
            _check_choices([table[key]], choices, f"{place} has the unknown {key}")
    try:
        regex = re.compile(rule.regex) if rule.regex else None
    except (re.error, OverflowError, RecursionError) as error:
        cause = f"{place} has a regex that does not compile: {error}."
        raise _Fault(cause, "Correct it, or use `match`.") from None
    _check_choices(_LIST.findall(rule.match), tuple(lists), f"{place} has the unknown word list")
    return Rule(
        tuple(primitives),
        frozenset(also),
        _pattern(_LIST.sub(lambda found: lists[found[1]], rule.match), place),
        regex,
        _pattern(rule.operator, place),
        tuple(printable(rule.functions).split()),
        *(rule.helper, rule.phase, rule.direction, printable(rule.library), printable(rule.name)),
        weak=rule.weak,
        runtime=rule.runtime,
    )


def _read_parts(tables: dict[str, dict[str, str]]) -> dict[str, list[tuple[str, str]]]:
    _check_choices(tables, PRIMITIVES, "`parts` has the unknown operation")
    parts: dict[str, list[tuple[str, str]]] = {}
    for primitive, table in tables.items():
        for function, (term, *others) in _read_labels(table, f"parts.{primitive}"):
            plain = all(map(str.isalnum, term.choices)) and not (term.negated or term.in_arguments)
            if others or not plain:
                cause = f"`parts.{primitive}.{function}` is not a plain list of words."
                raise _Fault(cause, 'Write it like "silu|swish".')
            for phrase in term.choices:
                parts.setdefault(phrase, []).append((primitive, function))
    return parts


def _read_labels(table: dict[str, str], key: str) -> Labels:
    return tuple((printable(k), _words(text, f"`{key}.{k}`")) for k, text in table.items())


def _words(text: str, place: str) -> Pattern:
    if not text.strip():
        raise _Fault(f"{place} has no words.", "Give it some, or remove it.")
    return _pattern(text, place)


def _pattern(text: str, place: str) -> Pattern:
    try:
        return read_pattern(text)
    except ValueError as error:
        raise _Fault(
            f"{place} has the term `{error}`, which is not a list of words.",
            "Write words of up to 64 letters and digits joined by `|`, or use `regex`.",
        ) from None


def _check_choices(given: Iterable[str], known: tuple[str, ...], cause: str) -> None:
    for word in given:
        if word not in known:
            raise _Fault(f"{cause} `{word}`.", f"Use one of: {', '.join(known) or '(none)'}.")
