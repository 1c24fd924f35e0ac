"""Finds the model's own code behind a launch, among the Python frames that the reader kept."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from kernelpair.model.host import HostKind
from kernelpair.model.profile import Site
from kernelpair.model.trace import LaunchKind, Trace
from kernelpair.readers.assembly.nesting import innermost
from kernelpair.support.arrays import Indices, Positions, number_distinct

_CALLS_OF_A_SITE = 200
_FRAME = re.compile(r"(.+\.py)\((\d+)\): (.+)")
_FRAMEWORK = re.compile(
    r"(^|/)("
    r"torch|triton\w*|csrc|flashinfer|aiter|sgl_kernel|flash_attn\w*|xformers|deep_gemm|apex|accelerate"
    r"|transformer_engine|deepspeed|lightning|pytorch_lightning|multiprocessing|concurrent|asyncio"
    r"|torchinductor\w*|torch_compile_cache|inductor_cache|einops"
    # These hold both models and a framework.
    r"|(vllm|sglang|transformers|diffusers|tensorrt_llm)(?!/(.*/)?(models|pipelines)/)"
    r")/|(^|/)(threading|contextlib|runpy|functools)\.py$"
)
_IN_ENGINE = re.compile(r"(^|/)(vllm|sglang|tensorrt_llm)/")


def _own_code(frame: str) -> tuple[str, bool]:
    """`modeling_qwen2.py:56 forward`, or nothing for a framework's. And is it an engine's?"""
    if not (found := _FRAME.fullmatch(frame)):
        return "", False
    # An environment may be named after a framework.
    path = found[1].replace("\\", "/").rpartition("-packages/")[2]
    if _FRAMEWORK.search(path):
        return "", False
    return f"{path.rpartition('/')[2]}:{found[2]} {found[3]}", bool(_IN_ENGINE.search(path))


class _Place(NamedTuple):
    """Of a host call."""

    code: str = ""  # the innermost own frame around it
    is_in_engine: bool = False
    depth: int = 0  # how many own frames are around it
    outside: int = 0  # the modules around `code`
    modules: int = 0  # those around the call


class _Places(dict[int, _Place]):
    def __init__(self, trace: Trace) -> None:
        super().__init__({-1: _Place()})
        self._host, self._code = trace.host, cache(lambda name: _own_code(trace.names[name]))

    def __missing__(self, call: int) -> _Place:
        chain = [call]
        while chain[-1] not in self:
            chain.append(self._host.parent.item(chain[-1]))
        place = self[chain.pop()]
        for inner in reversed(chain):
            self[inner] = place = self._within(place, inner)
        return place

    def _within(self, outer: _Place, call: int) -> _Place:
        kind = self._host.kind.item(call)
        if kind == HostKind.MODULE:
            return outer._replace(modules=outer.modules + 1)
        code, is_in_engine = self._code(self._host.name.item(call))
        # An engine's model calls only libraries, whose paths the profiler may have cut short.
        if not code or (outer.is_in_engine and not is_in_engine):
            return outer
        return _Place(code, is_in_engine, outer.depth + 1, outer.modules, outer.modules)


def source_lines(trace: Trace, sites: tuple[Site, ...], site: Indices) -> list[str]:
    """For each site, the model's function, and the modules that lead from it to the kernel.

    Only long frames are kept, so a quick call shows only its caller. Of all the calls of a site,
    the one that shows most is used.
    """
    found, depths = [""] * len(sites), [0] * len(sites)
    host, launches, launch = trace.host, trace.launches, trace.events.launch
    if not (trace.has_python_stacks and len(launches)):
        return found

    place = _Places(trace)
    events = np.flatnonzero((launch >= 0) & (launches.kind[launch] != LaunchKind.GRAPH))
    events = _some_of_each(events, site[events])
    start = launches.start[launch[events]]
    around = innermost(vars(host), launches.thread[launch[events]], start, start)
    _, distinct = number_distinct(site[events], around)
    for index, call in zip(site[events[distinct]].tolist(), around[distinct].tolist(), strict=True):
        code, _, depth, outside, _ = place[call]
        if depth > depths[index]:
            # A compiler's GraphModule is no part of the model.
            inside = filter(
                None, sites[index].module.replace("GraphModule", "").split("/")[outside:]
            )
            found[index], depths[index] = " > ".join((code, *inside)), depth
    return found


def _some_of_each(events: Positions, site: Indices) -> Positions:
    every = np.bincount(site) // _CALLS_OF_A_SITE + 1
    order = np.argsort(site, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(site[order], site[order])
    return np.asarray(events[order[rank % every[site[order]] == 0]])
