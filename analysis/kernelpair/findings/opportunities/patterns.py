"""The named patterns, as regular expressions over the operators that follow one another.

`kernels.idioms` finds the same operations for pairing, from names alone, and a kernel too many
costs it nothing. A saving needs the exact members, so this also checks operands and dataflow.
"""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from kernelpair.findings.opportunities.graph import OUTSIDE, Graph, Op

_LONGEST = 16  # operators in a pattern
_REACH = 24  # operators searched for them


@dataclass(frozen=True)
class Candidate:
    """Operators that one kernel could replace."""

    pattern: str
    members: tuple[int, ...]  # in running order
    streams: int = 0  # full-size tensors that it reads, where the pattern says


# A word is a function; `:s`, `:b` and `:f` ask for a scalar, broadcast or full second operand.
# ATen subtracts with its add kernel and divides by a scalar with its multiply kernel.
_WORDS = {
    "PLUS": "(add|sub)",
    "SCALE": "(mul:s|div:s)",
    "SQUARE": "(pow|mul:f)",
    "MEAN": "(mean|sum SCALE)",
    "NORMALIZE": "((rsqrt|pow|sqrt reciprocal SCALE?) mul:bf|sqrt add:s? div:bf)",
    "WEIGHT": "(cast? add:s mul:bf cast?|cast{0,2} mul:bf cast?|cast)",
    "SOFTMAX": "(max (add:bf|sub:bf))? exp sum add:s? div:bf",
    "GELU": "((mul|pow|add){3,7} tanh|SCALE{1,2} erf) add:s mul:bf SCALE?",
    "GATE": "(silu|gelu|relu pow?|SCALE? sigmoid mul:bf|GELU)",
    "MASK": "(masked_fill|where|max|maximum|clamp|compare|logical|triangle)",
    "SCORES": "(PLUS|mul|div|tanh|cast|copy|MASK){0,8}",
    "UNARY": "(add:s|SCALE|sqrt|rsqrt|reciprocal|pow|log|clamp|relu|cast)",
    "VARIANCE": "MEAN PLUS SQUARE MEAN",
    "AFFINE": "WEIGHT? (add:b cast?)?",
    "REDUCE": "(sum|mean|max|min|var|vector_norm)",
}
# The pattern, the full-size tensors that it reads, and its operators. <...> runs in between.
_PATTERNS = (
    ("rms_norm", 1, "cast? SQUARE MEAN add:s? NORMALIZE WEIGHT?"),
    ("layer_norm", 1, "cast? VARIANCE PLUS{1,2} NORMALIZE AFFINE"),
    ("layer_norm", 1, "cast? VARIANCE add:s (sqrt PLUS div|rsqrt PLUS mul) AFFINE"),
    ("layer_norm", 1, "cast? (mean PLUS? var|var mean) (PLUS|mul:b){1,3} (NORMALIZE|div) AFFINE"),
    ("softmax", 1, "cast? SOFTMAX cast?"),
    ("activation", 1, "SCALE? sigmoid mul:bf|GELU|relu pow"),
    ("activation", 2, "GATE (mul:bf|<gemm> mul:f)"),
    ("rope", 1, "cast? mul:bf? neg (cat|copy copy) (cast? mul:bf){1,2} add:bf cast?"),
    ("rope", 1, "mul:b mul:b (add:f|sub:f) mul:b mul:b add:f cat"),
    ("attention", 0, "gemm:f SCORES (softmax|SOFTMAX) (cast|copy|dropout|mul){0,4} gemm:f"),
    ("reduction_broadcast", 1, "REDUCE UNARY{0,4} (add:b|sub:b|mul:b|div:b)"),
)
# No pattern does without all of these, which spares most runs of other work the search.
_ESSENTIAL = frozenset({"add", "sub", "mul", "div", "pow", "softmax"})


def may_hold_pattern(ops: Iterable[Op]) -> bool:
    return not _ESSENTIAL.isdisjoint([op.function for op in ops])


def find_patterns(graph: Graph) -> Iterator[Candidate]:
    """Every match, overlapping ones too."""
    if not may_hold_pattern(graph.ops):
        return
    words = [f"{op.function}:{op.form[0]} " for op in graph.ops]
    sizes = [_sizes(op) for op in graph.ops]
    for start, op in enumerate(graph.ops):
        if op.role in ("opaque", "barrier"):
            continue
        for line in _lines(graph, start, sizes):
            text = "".join([words[i] for i in line])
            for pattern, streams, ends in _matches(text):
                for length, skipped in ends:
                    found = line[:length]
                    members = tuple(i for n, i in enumerate(found) if n != skipped)
                    if _holds(graph, pattern, found, members):
                        yield Candidate(pattern, members, streams)
                        break


@lru_cache(4096)
def _matches(text: str) -> list[tuple[str, int, list[tuple[int, int | None]]]]:
    """The patterns that it begins with: their lengths, longest first, and the word to skip."""
    found = []
    for pattern, streams, regex in _compiled():
        ends, match = [], regex.match(text)
        while match:
            skipped = text.count(" ", 0, match.start(1)) if match.lastindex else None
            ends.append((match[0].count(" "), skipped))
            match = regex.match(text, 0, match.end() - 1)  # without its optional end
        if ends:
            found.append((pattern, streams, ends))
    return found


@cache
def _compiled() -> list[tuple[str, int, re.Pattern[str]]]:
    def regex(text: str) -> re.Pattern[str]:
        """`exp sum?` becomes `(?:exp:[a-z] )(?:sum:[a-z] )?`, to match `exp:f sum:f `."""
        while re.search("[A-Z]", text):
            text = re.sub("[A-Z]+", lambda word: f"({_WORDS[word[0]]})", text)
        text = re.sub(r"([a-z_]+)(?::(\w+))?", lambda m: f"({m[1]}:[{m[2] or 'a-z'}]~)", text)
        marks = {" ": "", "~": " ", "(": "(?:", "<": "(", ">": ")"}
        return re.compile(text.translate(str.maketrans(marks)))

    return [(pattern, streams, regex(text)) for pattern, streams, text in _PATTERNS]


def _lines(graph: Graph, start: int, of_ops: list[set[int]]) -> list[list[int]]:
    """Runs of operators from `start` on that a pattern could lie in."""
    following = range(start, min(start + _REACH, len(graph.ops)))
    if graph.exact:
        return [list(following[:_LONGEST]), _descendants(graph, start)]
    if not any(of_ops[start : following.stop]):
        return [list(following[:_LONGEST])]
    line: list[int] = []
    known: set[int] = set()
    for index in following:  # leave out work on tensors of other sizes, such as a mask's
        op, sizes = graph.ops[index], of_ops[index]
        if not known or not sizes or sizes & known or not op.output:
            line.append(index)
            known |= sizes | {size // 2 for size in sizes} | {size * 2 for size in sizes}
        elif op.role == "gemm":
            break
    return [line[:_LONGEST]]


def _descendants(graph: Graph, start: int) -> list[int]:
    found: list[int] = []
    waiting = [start]
    while waiting and len(found) < _LONGEST:
        index = heapq.heappop(waiting)
        if index != OUTSIDE and index not in found:
            found.append(index)
            for consumer in graph.consumers[index][:_LONGEST]:
                heapq.heappush(waiting, consumer)
    return found


def _sizes(op: Op) -> set[int]:
    return {tensor.size for tensor in (*op.inputs, op.output) if tensor}


def _holds(graph: Graph, pattern: str, found: list[int], members: tuple[int, ...]) -> bool:
    """Whether what is known of the tensors agrees with the order of the operators."""
    ops = [graph.ops[i] for i in found]
    if any(graph.ops[i].role in ("opaque", "barrier") for i in members):
        return False
    if graph.exact:  # values may be reused inside, but only the last may leave
        inside = set(members)
        return all(
            graph.consumers[i] and inside.issuperset(graph.consumers[i]) for i in members[:-1]
        )
    first, last = ops[0], ops[-1]
    if last.function == "cast" and last.dtype == "fp32":  # that begins whatever comes next
        return False
    if pattern == "rope" or not (first.output and last.output and first.inputs):
        return True
    if pattern == "attention":
        return first.output.size in {tensor.size for tensor in last.inputs}
    sizes = {op.output.size for op in ops if op.role == "gemm" and op.output}
    return sizes | {max(tensor.size for tensor in first.inputs)} == {last.output.size}
