"""A small transformer's trace, as an eager run, a graph's replay or its capture would record it."""

import csv
import io
from dataclasses import dataclass, field

import kernelpair
from tests.readers.chrome.traces import call, document, event, kernel

H100, MI300X = "NVIDIA H100 80GB HBM3", "AMD Instinct MI300X"


@dataclass(frozen=True)
class Op:
    kernel: str
    us: float
    operator: str
    shapes: tuple
    scalars: tuple = ()
    launch: dict = field(default_factory=dict)
    strides: tuple = ()


def layer(tokens=4096, up_us=200, gemm="sm90_xmma_gemm_bf16bf16", attention_us=100):
    x, wide, heads = (tokens, 1024), (tokens, 8192), (tokens, 8, 128)
    return [
        Op("rms_norm_kernel", 10, "_C::rms_norm", (x, x)),
        Op(f"{gemm}_a", 40, "aten::mm", (x, (1024, 3072))),
        Op("paged_attention_kernel", attention_us, "vllm::unified_attention", (heads,) * 3),
        Op(f"{gemm}_b", 14, "aten::mm", (x, (1024, 1024))),
        Op("rms_norm_kernel", 10, "_C::rms_norm", (x, x)),
        Op(f"{gemm}_c", up_us, "aten::mm", (x, (1024, 8192))),
        Op("act_and_mul_kernel", 40, "_C::silu_and_mul", ((tokens, 4096), wide)),
        Op(f"{gemm}_d", 50, "aten::mm", ((tokens, 4096), (4096, 1024))),
    ]


def _host(op, at, correlation, **launch):
    inputs = {
        "Input Dims": op.shapes,
        "Input type": ["c10::BFloat16"] * len(op.shapes),
        "Concrete Inputs": op.scalars,
        "Input Strides": op.strides,
    }
    start = call(at + 0.3, correlation, dur=0.2)
    start["args"] |= launch
    return [event("cpu_op", op.operator, at + 0.1, 0.8, **inputs), start]


def write(path, ops, *, gpu=H100, label=None, graph=False, host_us=1, frames=(), syncs=True):
    """Three steps. The host takes `host_us` for each launch, and waits for each step's end."""
    events, now, free = [], 1000.0, 0.0
    for step in range(3):
        begin, correlation = now, 1000 * (step + 1)
        if graph:
            events.append(call(now + 0.1, correlation, "cudaGraphLaunch", 0.5))
        for op in ops:
            if not graph:
                correlation += 1
                events += _host(op, now, correlation)
            start = max(free, now + 3)
            events.append(kernel(op.kernel, start, op.us, correlation, **op.launch))
            now, free = now + host_us, start + op.us
        if syncs:
            events.append(call(now, 0, "cudaDeviceSynchronize", max(free - now, 0) + 1))
            now = max(now, free) + 2
        text = label or f"ProfilerStep#{step}"
        events.append(event("user_annotation", text, begin, now - begin))
        events += [
            event("python_function", frame, begin + n / 1000, now - begin - n / 500)
            for n, frame in enumerate(frames, 1)
        ]
    path.write_bytes(document(events, {"deviceProperties": [{"id": 0, "name": gpu}]}))
    return path


def write_capture(path, *graphs, named=True):
    events, now = [], 1000
    for ops in graphs:
        events.append(call(now, now, "cudaStreamBeginCapture"))
        for op in ops:
            now += 2
            events += _host(op, now, now, **({"kernel": op.kernel} if named else {}))
        events.append(call(now + 2, now + 2, "cudaStreamEndCapture"))
        now += 4
    path.write_bytes(document(events))
    return path


def tokens(count):
    return f"execute_context_1({count})_generation_0(0)"


def table(comparison, name):
    return list(
        csv.DictReader(io.StringIO("".join(kernelpair.render(comparison, "csv", table=name))))
    )


def up_gemm(comparison, trace="a"):
    rows = (x for x in table(comparison, "shapes") if (x["n"], x["trace"]) == ("8192", trace))
    return next(rows, None)


def warning(comparison, code):
    return next((x for x in comparison.warnings if x.code == code), None)
