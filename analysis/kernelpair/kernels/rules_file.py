"""Reads and checks one rules file."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelpair.kernels.patterns import Pattern, read_pattern
from kernelpair.model.kernel import PRIMITIVES
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

VERSION = 1
_LARGEST_FILE = 4 << 20
_FILE_KEYS = ("version", "rules", "launchers", "backward", "parts", "libraries", "dtypes")
_RULE_KEYS = (
    *("match", "regex", "operator", "op", "also", "functions"),
    *("helper", "phase", "library", "name"),
)
_SEE_DOCS = "The format is described in docs/rules.md."


@dataclass(frozen=True)
class Rule:
    match: Pattern
    regex: re.Pattern[str] | None
    operator: Pattern
    primitives: tuple[str, ...]
    also: frozenset[str]  # primitives that the parts of the name may add
    functions: tuple[str, ...]
    helper: str
    phase: str
    library: str
    name: str


@dataclass(frozen=True)
class RulesFile:
    rules: tuple[Rule, ...]
    launchers: tuple[Pattern, ...]
    backward: tuple[Pattern, ...]
    parts: dict[str, list[tuple[str, str]]]  # phrase -> (primitive, function)
    libraries: tuple[tuple[str, Pattern], ...]
    dtypes: tuple[tuple[str, Pattern], ...]


class _Fault(Exception):
    """A cause and a remedy, before the file's name is added."""


def read_rules_file(path: Path) -> RulesFile:
    try:
        return _read_tables(_read_toml(path))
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
            f"Upgrade kernelpair, or write the file as `version = {VERSION}`.",
        )
    _check_choices(file, _FILE_KEYS, "The rules file has the unknown key")
    rules = file.get("rules", [])
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        raise _Fault("`rules` is not a list of tables.", "Begin each rule with `[[rules]]`.")
    return RulesFile(
        rules=tuple(_read_rule(rule, f"Rule {n}") for n, rule in enumerate(rules, 1)),
        launchers=_read_patterns(file.get("launchers", []), "`launchers`"),
        backward=_read_patterns(file.get("backward", []), "`backward`"),
        parts=_read_parts(file.get("parts", {})),
        libraries=_read_labels(file.get("libraries", {}), "`libraries`"),
        dtypes=_read_labels(file.get("dtypes", {}), "`dtypes`"),
    )


def _read_rule(table: dict[str, Any], place: str) -> Rule:
    _check_choices(table, _RULE_KEYS, f"{place} has the unknown key")
    rule = dict.fromkeys(_RULE_KEYS, "") | _texts(table, place)
    if not (rule["match"].strip() or rule["regex"] or rule["operator"].strip()):
        raise _Fault(f"{place} would match every kernel.", "Give it `match` or `regex`.")
    primitives = tuple(rule["op"].replace("+", " ").split())
    if not primitives:
        raise _Fault(f"{place} has no operation.", 'Add one, such as `op = "gemm"`.')
    also = rule["also"].split()
    _check_choices((*primitives, *also), PRIMITIVES, f"{place} has the unknown operation")
    for key, choices in (
        ("helper", ("before", "after")),
        ("phase", ("prefill", "decode", "backward")),
    ):
        if rule[key]:
            _check_choices([rule[key]], choices, f"{place} has the unknown {key}")
    try:
        regex = re.compile(rule["regex"]) if rule["regex"] else None
    except (re.error, OverflowError, RecursionError) as error:
        cause = f"{place} has a regex that does not compile: {error}."
        raise _Fault(cause, "Correct it, or use `match`.") from None
    return Rule(
        match=_pattern(rule["match"], place),
        regex=regex,
        operator=_pattern(rule["operator"], place),
        primitives=primitives,
        also=frozenset(also),
        functions=tuple(rule["functions"].split()),
        helper=rule["helper"],
        phase=rule["phase"],
        library=rule["library"],
        name=rule["name"],
    )


def _read_parts(tables: object) -> dict[str, list[tuple[str, str]]]:
    if not isinstance(tables, dict):
        raise _Fault("`parts` is not a table.", _SEE_DOCS)
    _check_choices(tables, PRIMITIVES, "`parts` has the unknown operation")
    parts: dict[str, list[tuple[str, str]]] = {}
    for primitive, table in tables.items():
        for function, pattern in _read_labels(table, f"`parts.{primitive}`"):
            term = pattern[0]
            plain = all(map(str.isalnum, term.choices)) and not (term.negated or term.in_arguments)
            if len(pattern) > 1 or not plain:
                cause = f"`parts.{primitive}.{function}` is not a plain list of words."
                raise _Fault(cause, 'Write it like "silu|swish".')
            for phrase in term.choices:
                parts.setdefault(phrase, []).append((primitive, function))
    return parts


def _read_labels(table: object, place: str) -> tuple[tuple[str, Pattern], ...]:
    if not isinstance(table, dict):
        raise _Fault(f"{place} is not a table.", _SEE_DOCS)
    labels = tuple((printable(k), _pattern(v, place)) for k, v in _texts(table, place).items())
    for label, pattern in labels:
        if not pattern:
            raise _Fault(f"{place} has no words for `{label}`.", "Give it some, or remove it.")
    return labels


def _read_patterns(texts: object, place: str) -> tuple[Pattern, ...]:
    if not isinstance(texts, list) or not all(isinstance(t, str) and t.strip() for t in texts):
        raise _Fault(f"{place} is not a list of patterns.", 'Write it like ["my_words"].')
    return tuple(_pattern(text, place) for text in texts)


def _texts(table: dict[str, Any], place: str) -> dict[str, str]:
    for key, value in table.items():
        if not isinstance(value, str):
            raise _Fault(
                f"{place} has a `{key}` that is not text.", "Write it as one quoted string."
            )
    return {
        k: printable(v) if k in ("name", "library", "functions") else v for k, v in table.items()
    }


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
            raise _Fault(f"{cause} `{word}`.", f"Use one of: {', '.join(known)}.")
