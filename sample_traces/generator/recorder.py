"""Plays steps on a pretended host and GPU, giving the profiler's events as JSON text."""

from __future__ import annotations

import json
import random
from collections.abc import Container
from dataclasses import dataclass
from functools import cache

from sample_traces.generator.kernels import MAIN_STREAM, Kernel, Shape

HOST_LEVELS = ("none", "graph", "launches", "operators", "modules", "python")
PROCESS, AUTOGRAD_THREAD = 4100, 4177
TICK = 20  # nanoseconds between host events, so that they nest strictly
quoted = cache(json.dumps)


@dataclass(frozen=True, kw_only=True)
class Pause:
    """Time that the host spends before it launches one kernel. Under graphs, it cuts the graph."""

    us: float
    calls: tuple[str, ...] = ()  # outermost first: annotations, or frames as `file(9): name`
    before: int = 0  # the kernel's place in its step
    synchronizes: bool = False  # it first waits for the GPU, in aten::item
    steps: Container[int] | None = None  # by default, every step


@dataclass(frozen=True, kw_only=True)
class Recording:
    annotations: str = "none"  # or `profiler_step`, `vllm`, `sglang`
    host: str = "none"  # of HOST_LEVELS; from `launches` on, each adds to the one before
    graph_decode: bool = False  # replay decode steps as graphs, whatever `host` says
    frames: int = 6  # Python frames around each launch, where `host` is `python`
    host_gap_us: float = 1  # host time for each launch; above a kernel's time, the GPU idles
    step_gap_us: float = 200
    pauses: tuple[Pause, ...] = ()
    runs_ahead: bool = False  # the host prepares a step while the GPU runs the one before
    gpu_clock_us: float = 0  # how far the GPU's clock is ahead of the host's
    noise: float = 0  # each duration varies by up to this share
    overlap: float = 0  # share of a kernel that the next one on its stream may overlap
    seed: int = 0


def step_label(style: str, number: int, k: Kernel) -> str:
    decode = k.phase == "decode"
    work, nothing = f"{k.batch}({k.tokens})", "0(0)"
    context, generation = (nothing, work) if decode else (work, nothing)
    mode = f"DECODE bs={k.batch}" if decode else f"EXTEND bs={k.batch} toks={k.tokens}"
    return {
        "none": "",
        "profiler_step": f"ProfilerStep#{number}",
        "vllm": f"execute_context_{context}_generation_{generation}",
        "sglang": f"step[{mode}]",
    }[style]


def event(category: str, name: str, pid: int, tid: int, start: int, end: int, args: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": {quoted(name)}, "pid": {pid},'
        f' "tid": {tid},\n    "ts": {start / 1000:.3f}, "dur": {(end - start) / 1000:.3f},\n'
        f'    "args": {{\n      {args}\n    }}\n  }},\n'
    )


@cache
def _inputs(shapes: tuple[Shape, ...], dtypes: tuple[str, ...]) -> str:
    return f', "Input type": {json.dumps(dtypes)}, "Input Dims": {json.dumps(shapes)}'


class Recorder:
    """Kernels start in the order of their list, so the truth can be matched by position."""

    def __init__(self, recording: Recording, vendor: str) -> None:
        self.recording = recording
        self.api = "hip" if vendor == "amd" else "cuda"
        self.random = random.Random(recording.seed)
        self.now = 1_000_000_000  # on the host
        self.last_id = 0
        self.steps = 0
        self.free: dict[int, int] = {}  # when each stream can start its next kernel
        self.last = 0  # when the GPU's last kernel ends

    def record(self, step: list[Kernel]) -> str:
        """The events of one step, by category as the profiler writes them."""
        options = self.recording
        level = HOST_LEVELS.index(options.host)
        lead = next((k for k in step if k.phase), Kernel("", 0))
        graph = options.host == "graph" or (options.graph_decode and lead.phase == "decode")
        self.text: dict[str, list[str]] = {"cpu_op": [], "python_function": [], "gpu": []}
        self.open: list[tuple[str, str, int, int]] = []  # category, name, start, id
        self.starts: list[int] = []
        begin, step_before = self.now, self.last
        self.now += TICK
        pauses = {x.before: x for x in options.pauses if x.steps is None or self.steps in x.steps}
        (self._replay if graph or not level else self._play)(step, pauses)
        shift = round(options.gpu_clock_us * 1000)
        first, last = min(self.starts, default=self.now), max(self.last, self.now)
        end = self.now + TICK if graph or level else last + TICK
        if label := step_label(options.annotations, self.steps, lead):
            args = f'"External id": {self._new_id()}'
            self.text["cpu_op"] += (
                event("user_annotation", label, PROCESS, PROCESS, begin, end, args),
                event(
                    "gpu_user_annotation",
                    label,
                    0,
                    MAIN_STREAM,
                    first + shift - 1,
                    last + shift + 1,
                    args,
                ),
            )
        self.now = max(end, step_before if options.runs_ahead else last)
        self.now += round(options.step_gap_us * 1000)
        self.steps += 1
        return "".join(line for lines in self.text.values() for line in lines)

    def _new_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def _launch(self, call: str, thread: int) -> int:
        start, correlation = self.now, self._new_id()
        self.now += max(TICK, round(self.recording.host_gap_us * 1000))
        args = f'"cbid": 211, "correlation": {correlation}'
        name = self.api + call
        self.text["gpu"].append(event("cuda_runtime", name, PROCESS, thread, start, self.now, args))
        self.now += TICK
        return correlation

    def _pause(self, pause: Pause, thread: int) -> None:
        start, inner = self.now, []
        if pause.synchronizes:
            self.now = max(self.now, self.last) + 2000
            inner = [("cpu_op", "aten::item"), ("cuda_runtime", f"{self.api}StreamSynchronize")]
        returned = self.now
        self.now += round(pause.us * 1000)
        outer = [("python_function" if "): " in x else "user_annotation", x) for x in pause.calls]
        for depth, (category, name) in enumerate(outer + inner):
            times = start + depth, (self.now if depth < len(outer) else returned) - depth
            args = f'"correlation": {self._new_id()}'
            self.text["cpu_op"].append(event(category, name, PROCESS, thread, *times, args))

    def _replay(self, step: list[Kernel], pauses: dict[int, Pause]) -> None:
        """Run the kernels from graphs or, where the host is not recorded, from nowhere."""
        correlation = 0
        for place, k in enumerate(step):
            if place in pauses:
                self._pause(pauses[place], PROCESS)
            if (place in pauses or not place) and self.recording.host != "none":
                correlation = self._launch("GraphLaunch", PROCESS)
            self._run(k, correlation)

    def _play(self, step: list[Kernel], pauses: dict[int, Pause]) -> None:
        """Launch each kernel from inside its calls."""
        level = HOST_LEVELS.index(self.recording.host)
        depth = self.recording.frames if level >= HOST_LEVELS.index("python") else 0
        frames = [("python_function", f"model/layers.py({40 + i}): forward") for i in range(depth)]
        calls = {"gpu_memcpy": "MemcpyAsync", "gpu_memset": "MemsetAsync"}
        caller, lasting = Kernel("", 0), list[tuple[str, str]]()
        for place, k in enumerate(step):
            if not k.helper:
                before, lasting = lasting, []
                if level >= HOST_LEVELS.index("modules"):
                    lasting += [("python_function", f"nn.Module: {name}") for name in k.module]
                if k.phase == "optimizer":
                    lasting.append(("user_annotation", "Optimizer.step#AdamW.step"))
                kept = sum(a == b for a, b in zip(before, lasting, strict=False))
                self._return(kept, caller)
                if place in pauses:
                    self._pause(pauses[place], _thread(k))
                operators = k.operator if level >= HOST_LEVELS.index("operators") else ()
                for category, name in (
                    *lasting[kept:],
                    *frames,
                    *(("cpu_op", o) for o in operators),
                ):
                    self.open.append((category, name, self.now, self._new_id()))
                    self.now += TICK
                caller = k
            correlation = self._launch(calls.get(k.kind, "LaunchKernel"), _thread(caller))
            self._run(k, correlation)
        self._return(0, caller)

    def _return(self, depth: int, caller: Kernel) -> None:
        """Close the open calls down to `depth`."""
        while len(self.open) > depth:
            category, name, start, number = self.open.pop()
            if category == "python_function":
                parent = self.open[-1][3] if self.open else "null"
                args = f'"Python parent id": {parent}, "Python id": {number}'
            else:
                args = f'"External id": {number}, "Record function id": {number}'
                if caller.shapes and (name,) == caller.operator[-1:]:
                    args += _inputs(caller.shapes, caller.dtypes)
            line = event(category, name, PROCESS, _thread(caller), start, self.now, args)
            self.text.get(category, self.text["cpu_op"]).append(line)
            self.now += TICK

    def _run(self, k: Kernel, correlation: int) -> None:
        """Put a kernel that has just been launched on its stream."""
        noise, overlap = self.recording.noise, self.recording.overlap
        duration = round(1000 * k.duration_us * (1 + noise * (2 * self.random.random() - 1)))
        in_turn = self.starts[-1] + TICK if self.starts else 0
        start = max(self.now + 3000, self.free.get(k.stream, 0), in_turn)
        self.starts.append(start)
        self.last = max(self.last, start + duration)
        self.free[k.stream] = start + (
            round(duration * (1 - overlap)) if overlap else duration + 400
        )
        args = f'"device": 0, "stream": {k.stream}'
        if correlation:
            args += f', "correlation": {correlation}'
        if k.kind == "kernel":
            args += f', "grid": [{k.tokens}, 1, 1], "block": [256, 1, 1]'
        start += round(self.recording.gpu_clock_us * 1000)
        self.text["gpu"].append(event(k.kind, k.name, 0, k.stream, start, start + duration, args))


def _thread(k: Kernel) -> int:
    return AUTOGRAD_THREAD if k.phase == "backward" else PROCESS
