"""kernelpair.toml: a rules file that may also hold corrections."""

from __future__ import annotations

import re
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any, get_args

import msgspec
import tomlkit

from kernelpair.kernels import rules_file
from kernelpair.model.corrections import Corrections, Entry, KernelIs, LayerMarker, PhaseName
from kernelpair.model.kernel import PRIMITIVES
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable

VERSION = 2  # version 1 has only rules
_KINDS: dict[str, Any] = {kind.table: kind for kind in get_args(Entry)}
_HEAD = f"""\
# Corrections for kernelpair, which reads this file in the working directory.
version = {VERSION}
"""
_REMEDY = "Correct it as docs/corrections.md shows, or pass --no-corrections."


def read_corrections(path: str) -> Corrections:
    """Raises InputError."""
    return _corrections(path, _text(path))


def _text(path: str) -> str:
    try:
        return Path(path).read_bytes().decode("utf-8-sig")
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", "") or "it is not UTF-8 text"
        raise InputError(path, f"The corrections cannot be read: {why}.", _REMEDY) from None


def _tables(path: str, text: str) -> dict[str, Any]:
    try:
        tables = tomlkit.parse(text).unwrap()
    except (tomlkit.exceptions.TOMLKitError, RecursionError) as error:
        raise InputError(path, printable(f"It is not valid TOML: {error}."), _REMEDY) from None
    if tables and tables.get("version") not in (1, VERSION):
        cause = (
            f"It has version {tables['version']!r}" if "version" in tables else "It has no version"
        )
        remedy = f"Upgrade kernelpair, or begin the file with `version = {VERSION}`."
        raise InputError(
            path, printable(f"{cause}, and this kernelpair reads 1 and {VERSION}."), remedy
        )
    return tables


def _corrections(path: str, text: str) -> Corrections:
    tables, entries = _tables(path, text), []
    for name, kind in _KINDS.items():
        if name[:-1] in tables:
            raise InputError(path, f"[[{name[:-1]}]] is unknown.", f"Write [[{name}]].")
        written = tables.get(name, [])
        for number, table in enumerate(written if isinstance(written, list) else [None], 1):
            try:
                entries.append(check(_entry(table, kind)))
            except (ValueError, msgspec.ValidationError) as error:
                cause = f"[[{name}]] {number} is wrong: {str(error).replace('$.', '')}."
                raise InputError(path, printable(cause), _REMEDY) from None
    has_rules = tables.keys() - {"version", *_KINDS}
    corrections = Corrections(path, text if has_rules else "", tuple(entries))
    rules_in(corrections)
    return corrections


def _entry(table: Any, kind: type[Any]) -> Any:
    entry = msgspec.convert(table, kind)
    known = [field.name for field in fields(kind)]
    if unknown := sorted(set(table) - set(known)):
        raise ValueError(f"`{unknown[0]}` is none of {', '.join(known)}")
    return entry


def check(entry: Entry) -> Entry:
    """Raises ValueError."""
    if isinstance(entry, KernelIs) and not set(entry.op.split("+")) <= set(PRIMITIVES):
        raise ValueError(f"the operation `{entry.op}` is not made of {', '.join(PRIMITIVES)}")
    if isinstance(entry, PhaseName) and not re.fullmatch(r"\w[\w +:.-]*", entry.name):
        raise ValueError("a phase's name is made of letters, digits and spaces")
    if isinstance(entry, LayerMarker):
        try:
            if re.search(entry.marker, ""):
                raise ValueError("the marker would match every kernel")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"the marker is not a regular expression: {error}") from None
    return entry


def rules_in(corrections: Corrections) -> list[rules_file.RulesFile]:
    """What it says of kernels, the file that wins first. A later entry wins over an earlier one."""
    named = [
        rules_file.Rule(
            tuple(entry.op.split("+")),
            frozenset(),
            regex=re.compile(rf"\A{re.escape(entry.name)}\Z"),
            source=source,
        )
        for source, entry in reversed(corrections.of(KernelIs).items())
    ]
    if not corrections.rules:
        return [rules_file.RulesFile(tuple(named))]
    tables = _tables(corrections.path, corrections.rules).items()
    rest = {key: value for key, value in tables if key not in _KINDS} | {"version": 1}
    return [rules_file.RulesFile(tuple(named)), rules_file.rules_of(corrections.path, rest)]


def with_unsaved(corrections: Corrections) -> tuple[bytes, Corrections]:
    """The file as it is now with the new entries at its end, and what that holds."""
    path = corrections.path
    text = _text(path) if Path(path).exists() else ""
    has_version = bool(_tables(path, text))
    is_windows = "\r\n" in text
    text = text.replace("\r\n", "\n")
    document = tomlkit.parse(text if has_version else f"{text}\n{_HEAD}".lstrip("\n"))
    if document["version"] != VERSION:
        document["version"] = VERSION
    text = tomlkit.dumps(document)
    for entry in corrections.unsaved:
        table = {
            field.name: value
            for field in fields(entry)
            if (value := getattr(entry, field.name)) != field.default or field.default is MISSING
        }
        text = f"{text.rstrip()}\n\n{tomlkit.dumps({entry.table: [table]})}"
    text = text.replace("\n", "\r\n") if is_windows else text
    return text.encode(), _corrections(path, text)
