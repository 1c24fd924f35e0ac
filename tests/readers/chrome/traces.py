"""Small hand-made Chrome traces, and a way to compare what is read from them."""

import json
from dataclasses import asdict

import numpy as np

H100 = {"deviceProperties": [{"id": 0, "name": "NVIDIA H100", "warpSize": 32}]}


def event(cat, name, ts, dur, pid=100, tid=100, **args):
    fields = {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur}
    return fields | {"args": args}


def kernel(name, ts, dur=1, correlation=1, device=0, stream=7, cat="kernel", **args):
    where = {"device": device, "stream": stream, "correlation": correlation}
    return event(cat, name, ts, dur, device, stream, **where, **args)


def call(ts, correlation, name="cudaLaunchKernel", dur=1, **where):
    return event("cuda_runtime", name, ts, dur, **where, correlation=correlation)


def eager_run(layers=3):
    """Operators, then Python frames, then calls and kernels, as the profiler orders them."""
    operators, frames, work = [event("user_annotation", "ProfilerStep#1", 1000, 9000)], [], []
    shapes = {"Input Dims": [[8, 64], [64, 64], []], "Input type": ["float", "float", "Scalar"]}
    for i in range(layers):
        ts = 1001 + 100 * i
        operators += [
            event("cpu_op", "aten::mm", ts + 10, 20, **shapes),
            event("cpu_op", "aten::view", ts + 40, 5),
        ]
        frames += [
            event("python_function", f"nn.Module: Block_{i}", ts, 90),
            event("python_function", "model.py(12): forward", ts + 1, 80),
            event("python_function", "FRAME", ts + 2, 1),
            event("python_function", "<built-in method mm>", ts + 9, 22),
        ]
        work += [
            call(ts + 15, i + 1),
            {"ph": "s", "id": i + 1, "pid": 100, "tid": 100, "ts": ts + 15, "cat": "ac2g"},
            kernel(
                f"gemm<{i % 2}>", ts + 20.125, 10.5 + i, i + 1, grid=[4, 1, 1], block=[32, 1, 1]
            ),
        ]
    return operators + frames + work


def document(events, header=H100, footer=None):
    """One event a line."""
    before = "".join(f'"{key}": {json.dumps(value)},\n' for key, value in header.items())
    after = "".join(f',\n"{key}": {json.dumps(value)}' for key, value in (footer or {}).items())
    lines = ",\n".join("  " + json.dumps(e) for e in events)
    return f'{{\n{before}"traceEvents": [\n{lines}\n]{after}\n}}'.encode()


def content(trace, *ignored):
    """Everything that was read, in a form that `==` compares."""

    def plain(fields):
        return {k: (v.dtype, v.tolist()) if isinstance(v, np.ndarray) else v for k, v in fields}

    fields = asdict(trace, dict_factory=plain)
    return {key: value for key, value in fields.items() if key not in ("path", *ignored)}


def kernels(trace):
    events = trace.events
    names = [trace.names[name] for name in events.name]
    return list(zip(names, events.start.tolist(), events.duration.tolist(), strict=True))


def callers(trace, index):
    """The names of the spans around an event's launch, outermost first."""
    span, names = trace.launches.span[trace.events.launch[index]], []
    while span >= 0:
        names.insert(0, trace.names[trace.spans.name[span]])
        span = trace.spans.parent[span]
    return names


def codes(trace):
    return [warning.code for warning in trace.warnings]


def host_calls(trace):
    """Each call's kind, its name and its parent's."""
    host = trace.host
    names = [*(trace.names[name] for name in host.name), None]
    return [(host.kind[i], names[i], names[host.parent[i]]) for i in range(len(host))]
