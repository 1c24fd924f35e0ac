"""Reads JSON as profilers really write it: bare quotes, stray commas, `inf`, missing values."""

from __future__ import annotations

import json
import math
import re
from itertools import islice
from typing import Any

import orjson

from kernelpair.readers.source import limits

_SPACE = re.compile(r"[\s,]*")
_KEY = re.compile(r'(?:"([^"]{0,200})"?|(\w[\w ]{0,60})"?)\s*:\s*')
_RESUME = re.compile(r'[,{}]|(?="[^",{}]{1,200}"\s*:)')
_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"', re.DOTALL)
_WORD = re.compile(r'(?:[^,}\]"{]+|"(?![^"]{0,200}"\s*:))*')
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,29})(\.\d+)?([eE][-+]?\d{1,3})?", re.ASCII)
_NUMBER_GOES_ON = re.compile(r"\{|[,}\]][\d.]")
_WORDS = {"true": True, "false": False}

# What may follow a string's closing quote.
_NEXT_KEY = r',\s*"?\w[^"{}]{0,200}"\s*:'
_OBJECT_END = r"(?:,\s*)?\}\s*(?:[,{}\]]|\Z)"
_AFTER_MEMBER = re.compile(rf'\s*(?:,\s*"|"[^"]{{1,200}}"\s*:|{_NEXT_KEY}|{_OBJECT_END})')
_AFTER_ITEM = re.compile(r"\s*[,\]]")
_MEMBER_END = re.compile(rf'"(?=\s*(?:{_NEXT_KEY}|{_OBJECT_END}))')
_ITEM_END = re.compile(r'"(?=\s*(?:,\s*"|\]\s*(?:[,}\]]|\Z)))')
# An event's name may hold bare quotes, so it ends only where another of the event's keys starts.
_EVENT_KEY = re.compile(r',\s*"(?:pid|tid|ts|dur|ph|cat|args)"\s*:')


class TooDeepError(ValueError):
    pass


class Parser:
    """Parses from `position` to the end of one value, in linear time and without giving up.

    `complete` turns false where the text ends first. What cannot be read becomes None.
    """

    def __init__(self, text: str, position: int = 0) -> None:
        self.text, self.position, self.complete = text, position, True
        self._next: dict[re.Pattern[str], int] = {}

    def value(self, depth: int = 0, *, in_array: bool = False) -> Any:
        if depth > limits.NESTING:
            raise TooDeepError(f"nested more than {limits.NESTING} deep")
        first = self.text[self.position : self.position + 1]
        if first == '"':
            return self._string(depth, in_array)
        if first not in ("{", "["):
            return self._word(in_array)
        self.position += 1
        return self.members(depth) if first == "{" else self._items(depth)

    def members(self, depth: int = 0) -> dict[str, Any]:
        """The rest of an object whose opening brace has been passed, or lost."""
        found: dict[str, Any] = {}
        while (first := self._peek()) not in ("}", "{", ""):
            if key := _KEY.match(self.text, self.position):
                self.position = key.end()
                value = found[key[1] or key[2] or ""] = self.value(depth + 1)
                if isinstance(value, dict) and self._peek() == "]":
                    break  # the inner object lost its `}`, and took this one's
            else:
                self.position = self._find(_RESUME, self.position + 1)
        if first == "}":
            self.position += 1
        else:
            self.complete = False
        return found

    def _items(self, depth: int) -> list[Any]:
        found: list[Any] = []
        while (first := self._peek()) not in ("]", "}", ""):
            key = _KEY.match(self.text, self.position)
            if key and self.text[key.start() : key.end()].count('"') == 2:
                return found  # the closing bracket is lost
            found.append(self.value(depth + 1, in_array=True))
        self.position += first == "]"
        self.complete &= bool(first)
        return found

    def _peek(self) -> str:
        if space := _SPACE.match(self.text, self.position):
            self.position = space.end()
        return self.text[self.position : self.position + 1]

    def _find(self, pattern: re.Pattern[str], start: int) -> int:
        """Where `pattern` next matches, or the end. Remembered, so no text is searched twice."""
        if self._next.get(pattern, -1) < start:
            match = pattern.search(self.text, start)
            self._next[pattern] = match.start() if match else len(self.text)
        return self._next[pattern]

    def _word(self, in_array: bool) -> Any:
        match = _WORD.match(self.text, self.position)
        assert match
        word, self.position = match[0].strip(), match.end()
        if self.position == len(self.text):
            self.complete = False
            return None  # perhaps half a number
        number = _NUMBER.fullmatch(word)
        if not number or (not in_array and _NUMBER_GOES_ON.match(self.text, self.position)):
            return _WORDS.get(word)  # `1,234` may be one number or a thousand times more
        if not number.lastindex:
            return int(word)
        return float(word) if math.isfinite(float(word)) else None

    def _string(self, depth: int, in_array: bool) -> str | None:
        text, start = self.text, self.position + 1
        plain = _STRING.match(text, self.position)
        if not (plain and (_AFTER_ITEM if in_array else _AFTER_MEMBER).match(text, plain.end())):
            if depth == 1 and not in_array and (end := self._find(_EVENT_KEY, start)) < len(text):
                self.position = end
                body = text[start:end].rstrip()
                return None if _NUMBER.fullmatch(body) else body.removesuffix('"')
            if (end := self._likely_end(_ITEM_END if in_array else _MEMBER_END, start)) < len(text):
                self.position = end + 1
                return text[start:end]
        if not plain:
            self.position, self.complete = len(text), False
            return None
        self.position = plain.end()
        return _unescaped(plain[1])

    def _likely_end(self, pattern: re.Pattern[str], start: int) -> int:
        """The first quote that could end the string, unless a nearby one balances its braces."""
        first = self._find(pattern, start)
        for end in islice(pattern.finditer(self.text, first, first + 2000), 20):
            if self.text.count("{", start, end.start()) <= self.text.count("}", start, end.start()):
                return end.start()
        return first


def _unescaped(body: str) -> str:
    if "\\" not in body:
        return body
    try:
        text: str = json.loads(f'"{body}"', strict=False)
    except ValueError:
        return body  # a Windows path: every backslash in it is meant literally
    return text.encode(errors="replace").decode()


def loads(data: bytes) -> Any:
    """`data` parsed, and repaired if need be. Raises ValueError where it is cut off."""
    try:
        return orjson.loads(data)
    except ValueError:
        text = data.decode(errors="replace").strip()
    try:
        return orjson.loads(text)
    except ValueError:
        parser = Parser(text)
    value = parser.value(depth=1)
    if not parser.complete:
        raise ValueError("the text ends inside a value")
    return value
