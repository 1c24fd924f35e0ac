"""Finds the model's own code behind a launch, among the Python frames that the reader kept."""

from __future__ import annotations

import re
from functools import cache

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


def _own_code(frame: str) -> str:
    """`modeling_qwen2.py:56 forward`, or nothing for a frame of a framework."""
    if not (found := _FRAME.fullmatch(frame)):
        return ""
    # An environment may be named after a framework.
    path = found[1].replace("\\", "/").rpartition("-packages/")[2]
    if _FRAMEWORK.search(path):
        return ""
    return f"{path.rpartition('/')[2]}:{found[2]} {found[3]}"


class _Places(dict[int, tuple[str, int, int, int]]):
    """For a host call: its innermost own frame, how many those are, and the modules around each."""

    def __init__(self, trace: Trace) -> None:
        super().__init__({-1: ("", 0, 0, 0)})
        self._host, self._code = trace.host, cache(lambda name: _own_code(trace.names[name]))

    def __missing__(self, call: int) -> tuple[str, int, int, int]:
        host, chain = self._host, [call]
        while chain[-1] not in self:
            chain.append(int(host.parent[chain[-1]]))
        code, depth, outside, modules = self[chain.pop()]
        for inner in reversed(chain):
            modules += int(host.kind[inner] == HostKind.MODULE)
            if host.kind[inner] == HostKind.PYTHON and (own := self._code(int(host.name[inner]))):
                code, depth, outside = own, depth + 1, modules
            self[inner] = code, depth, outside, modules
        return self[call]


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
        code, depth, outside, _ = place[call]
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
