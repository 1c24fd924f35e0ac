"""Names the code that the host was running at a given time."""

from __future__ import annotations

import re
from functools import cache

import numpy as np

from kernelpair.model.host import HostKind
from kernelpair.model.trace import Trace
from kernelpair.structure.steps.annotations import read_label
from kernelpair.support.arrays import Indices, Nanoseconds, groups, lookup, number_distinct

_MOST_CALLERS = 4
# Frames that pass a call on, or wait on behalf of their caller. They say nothing of the work.
_PLUMBING = re.compile(
    r"^<built-in |^<string>|^<frozen |: (?:<lambda>|<listcomp>|<genexpr>|<dictcomp>)$"
    r"|(?:^|/)(?:threading|selectors|contextlib|_contextlib|functools|runpy|connection|queues?)\.py\("
    r"|: (?:_call_impl|_wrapped_call_impl|_?wrapper|wrapped|inner|decorate_context|_fn"
    r"|__torch_function__|__torch_dispatch__)$"
)
# Where vLLM, SGLang and TensorRT-LLM wait when no request is queued.
_EMPTY_QUEUE = re.compile(
    r"queue\.py\(\d+\): get\n.*: _process_input_queue$"
    r"|: (?:self_check_during_idle|on_idle|maybe_sleep|maybe_sleep_on_idle)$"
    r"|(?:queue\.py\(\d+\): get|threading\.py\(\d+\): wait)\n(?:.*\n){0,3}.*_fetch_new_requests$",
    re.MULTILINE,
)


class HostCode:
    def __init__(self, trace: Trace) -> None:
        self._names, self._calls, self._parent = trace.names, trace.host, trace.host.parent
        self._telling = cache(_telling)
        self._threads = dict(groups(trace.host.thread))

    def covering(self, start: Nanoseconds, end: Nanoseconds, thread: Indices) -> Indices:
        """The innermost call that takes over half of each stretch; -1 where there is none."""
        calls, found = self._calls, np.full(len(start), -1, np.int32)
        middle = start + (end - start) // 2
        for key, asked in groups(thread):
            if (own := self._threads.get(key)) is not None:
                latest = np.searchsorted(calls.start[own], middle[asked], "right") - 1
                found[asked] = lookup(own, latest)
        moving = np.flatnonzero(found >= 0)
        while len(moving):
            at = found[moving]
            overlap = np.minimum(calls.end[at], end[moving])
            overlap -= np.maximum(calls.start[at], start[moving])
            moving = moving[2 * overlap <= (end - start)[moving]]
            found[moving] = self._parent[found[moving]]
            moving = moving[found[moving] >= 0]
        return found

    def last_synchronization(self, before: Nanoseconds, thread: Indices) -> Indices:
        """The synchronizing call that each thread began last before each time, or -1."""
        found = np.full(len(before), -1, np.int32)
        for key, asked in groups(thread):
            if (own := self._threads.get(key)) is not None:
                own = own[self._calls.kind[own] == HostKind.SYNC]
                latest = np.searchsorted(self._calls.start[own], before[asked]) - 1
                found[asked] = lookup(own, latest)
        return found

    def distinct_stacks(self, calls: Indices) -> Indices:
        """Equal numbers for calls with the same name and the same callers."""
        number = np.zeros(len(calls), np.int32)
        while (calls >= 0).any():
            number, _ = number_distinct(number, lookup(self._calls.name, calls))
            calls = lookup(self._parent, calls)
        return number

    def awaits_request(self, call: int) -> bool:
        return bool(_EMPTY_QUEUE.search("\n".join(name for name, _ in self._stack(call))))

    def describe(self, call: int) -> tuple[str, ...]:
        """The call as its author knows it, then its nearest callers and its annotation."""
        stack = self._stack(call)
        # aten::item calls aten::_local_scalar_dense, which calls cudaStreamSynchronize.
        while len(stack) > 1 and stack[1][1] == HostKind.OPERATOR and "::" in stack[1][0]:
            if stack[0][1] < HostKind.OPERATOR and self._telling(*stack[0]):
                break  # the user's own code, inside a custom operator or a hook
            stack.pop(0)
        telling = [(said, kind) for name, kind in stack if (said := self._telling(name, kind))]
        near, far = telling[: _MOST_CALLERS + 1], telling[_MOST_CALLERS + 1 :]
        near += [x for x in far if x[1] == HostKind.ANNOTATION][:1]
        return tuple(dict.fromkeys(name for name, _ in near))

    def _stack(self, call: int) -> list[tuple[str, int]]:
        stack = []
        while call >= 0:
            stack.append((self._names[self._calls.name.item(call)], self._calls.kind.item(call)))
            call = self._parent.item(call)
        return stack


def _telling(name: str, kind: int) -> str:
    """Without its number; empty for a call that says nothing of the work."""
    if kind == HostKind.PYTHON and _PLUMBING.search(name):
        return ""
    if kind in (HostKind.ANNOTATION, HostKind.OPERATOR) and read_label(name):
        return ""
    return re.sub(r"#\d+$", "", name)
