"""The `match` language of the rules: whole words of a name, whatever their case or joints.

Matching is set look-up, so it needs no compiling and no name can make it backtrack.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate

from kernelpair.kernels.signature import Signature

LONGEST_PHRASE = 64  # letters and digits
_MOST_WORDS = 80  # Tensile's names go on for hundreds of tuning parameters

# `2d` is one word, so that `mul_2d_grad` holds no `dgrad`.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+(?:[dD](?![a-z]))?")
_HASH = re.compile(r"(?<![^_])(?=[a-f]*\d)[0-9a-f]{16,}(?![^_])")  # may spell `add`, or `f8`
_HEXADECIMAL = re.compile(r"[0-9a-f]{16}")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")
_PHRASE = rf"[a-z0-9]{{1,{LONGEST_PHRASE}}}"
_CHOICE = rf"(?:[*^]?{_PHRASE}|\^?{_PHRASE}\$|{_PHRASE}::)"
_TERM = re.compile(rf"!?(?:<{_PHRASE}(?:\|{_PHRASE})*>|{_CHOICE}(?:\|{_CHOICE})*)")


@dataclass(frozen=True)
class Term:
    choices: frozenset[str]
    in_arguments: bool
    negated: bool


Pattern = tuple[Term, ...]


def read_pattern(text: str) -> Pattern:
    """Raises ValueError with the term that is not of the language."""
    terms = []
    for written in text.split():
        term = written.lower().replace("_", "")
        if not _TERM.fullmatch(term):
            raise ValueError(written)
        choices = frozenset(term.strip("!<>").split("|"))
        terms.append(Term(choices, term.endswith(">"), term.startswith("!")))
    return tuple(terms)


@lru_cache(4096)
def words(identifier: str) -> list[str]:
    """`BatchDecodeWithPagedKVCache` and `batch_decode_with_paged_kv_cache` have the same words."""
    if _HEXADECIMAL.search(identifier):  # much quicker than the search for a whole hash
        identifier = _HASH.sub("", identifier)
    return " ".join(_WORD.findall(identifier)[:_MOST_WORDS]).lower().split()


class Vocabulary:
    """The phrases that the rules ask for. Others are never formed: a long name has thousands."""

    def __init__(self, patterns: Iterable[Pattern], phrases: Iterable[str]) -> None:
        choices = {x for pattern in patterns for term in pattern for x in term.choices}
        self._fragments = [choice[1:] for choice in choices if choice[0] == "*"]
        whole = {choice.strip("*^$:") for choice in choices}.union(phrases)
        self._beginnings = {phrase[:n] for phrase in whole for n in range(1, len(phrase) + 1)}
        self._phrases: dict[str, list[str]] = {}
        self._functions: dict[str, tuple[list[str], list[str]]] = {}

    def function(self, name: str) -> tuple[list[str], list[str]]:
        """A function's words and phrases, which all its instantiations share."""
        if name not in self._functions:
            parts = words(name)
            self._functions[name] = parts, list(self._placed_phrases(parts))
        return self._functions[name]

    def _placed_phrases(self, parts: list[str]) -> Iterator[str]:
        for start, stop, phrase in self.runs(parts):
            yield phrase
            if not start:
                yield "^" + phrase
            if stop == len(parts):
                yield from (phrase + "$", f"^{phrase}$" if not start else phrase)
        for fragment in filter("".join(parts).__contains__, self._fragments):
            if any(x.endswith(fragment) for x in accumulate(parts)):
                yield "*" + fragment

    def phrases(self, identifier: str) -> list[str]:
        """Those in a namespace or a template argument, which many names share."""
        if identifier not in self._phrases:
            self._phrases[identifier] = [phrase for *_, phrase in self.runs(words(identifier))]
        return self._phrases[identifier]

    def runs(self, parts: list[str]) -> Iterator[tuple[int, int, str]]:
        """Start, stop and text of the runs of words that may be asked for, in that order."""
        for start, phrase in enumerate(parts):
            stop = start + 1
            while phrase in self._beginnings:
                yield start, stop, phrase
                if stop == len(parts):
                    break
                phrase, stop = phrase + parts[stop], stop + 1


class Subject:
    """One name, ready to be matched."""

    def __init__(self, signature: Signature, vocabulary: Vocabulary) -> None:
        self.signature, self._vocabulary = signature, vocabulary
        self.words, own = vocabulary.function(signature.function)
        self.phrases = set(own)
        for scope in set(signature.scopes):
            self.phrases.update(phrase + "::" for phrase in vocabulary.phrases(scope))

    @cached_property
    def argument_words(self) -> list[list[str]]:
        return [words(n) for n in dict.fromkeys(_IDENTIFIER.findall(self.signature.arguments))]

    @cached_property
    def _argument_phrases(self) -> set[str]:
        identifiers = set(_IDENTIFIER.findall(self.signature.arguments))
        return {x for name in identifiers for x in self._vocabulary.phrases(name)}

    def matches(self, pattern: Pattern) -> bool:
        for term in pattern:
            phrases = self._argument_phrases if term.in_arguments else self.phrases
            if term.choices.isdisjoint(phrases) != term.negated:
                return False
        return True


class Index:
    """Finds the few patterns that can match a name, by the first words that each asks for."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self._by_choice: dict[str, list[int]] = defaultdict(list)
        for number, pattern in enumerate(patterns):
            needed = (term.choices for term in pattern if not (term.negated or term.in_arguments))
            for choice in next(needed, [""]):
                self._by_choice[choice].append(number)

    def candidates(self, subject: Subject) -> list[int]:
        """The patterns' numbers, in order."""
        numbers = set(self._by_choice.get("", ()))
        for phrase in self._by_choice.keys() & subject.phrases:
            numbers.update(self._by_choice[phrase])
        return sorted(numbers)


class Labeller:
    """Gives a name the label of the first pattern that it matches."""

    def __init__(self, labels: Iterable[tuple[str, Pattern]]) -> None:
        self._labels = list(labels)
        self.patterns = [pattern for _, pattern in self._labels]
        self._index = Index(self.patterns)

    def __call__(self, subject: Subject) -> str:
        for number in self._index.candidates(subject):
            label, pattern = self._labels[number]
            if subject.matches(pattern):
                return label
        return ""
