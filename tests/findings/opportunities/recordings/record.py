"""Records the two files beside it. Needs PyTorch (a CPU build will do); the tests do not."""

import gzip
import json
import math
import tempfile
from pathlib import Path

import torch
from torch.nn import functional
from torch.profiler import ExecutionTraceObserver, ProfilerActivity, profile, record_function

x, y, z = (torch.randn(64, 256) for _ in range(3))
weight, bias = torch.randn(256), torch.randn(256)
gate, up = torch.randn(256, 512), torch.randn(256, 512)
half, learned = x.bfloat16(), torch.randn(64, 256, requires_grad=True)


def softmax(scores=x):
    e = (scores - scores.max(-1, keepdim=True).values).exp()
    return e / e.sum(-1, keepdim=True)


def layer_norm():
    centred = x - x.mean(-1, keepdim=True)
    return centred / torch.sqrt(centred.pow(2).mean(-1, keepdim=True) + 1e-5) * weight + bias


def layer_norm_with_var():
    mean, variance = x.mean(-1, keepdim=True), x.var(-1, keepdim=True, unbiased=False)
    return (x - mean) * torch.rsqrt(variance + 1e-5) * weight + bias


def rms_norm():
    h = half.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6) * weight).bfloat16()


def branch():
    shared = (x + 1).cos()
    return shared.abs().sqrt(), shared.neg().exp()


def interleaved():
    a, b = x.cos(), y.abs()
    a, b = a.exp(), b.sqrt()
    return a.log(), b.neg()


def interrupted_softmax():
    e = (x - x.max(-1, keepdim=True).values).exp()
    other = y.cos()
    return e / e.sum(-1, keepdim=True), other


def leaking_softmax():
    e = (x - x.max(-1, keepdim=True).values).exp()
    return e / e.sum(-1, keepdim=True), e @ up


def saved_for_backward():
    learned.neg().abs().exp().mul(2).add(1).sum().backward()


def through_a_gemm():
    return (x.abs().sqrt() @ up).cos().exp()


PROGRAMS = {
    **{f.__name__: f for f in (softmax, layer_norm, layer_norm_with_var, rms_norm, branch)},
    **{f.__name__: f for f in (interleaved, interrupted_softmax, leaking_softmax)},
    **{f.__name__: f for f in (saved_for_backward, through_a_gemm)},
    "chain": lambda: (x + 1).cos().abs().sqrt().exp(),
    "in_place": lambda: x.cos().add_(1).view(-1).mul_(2).abs_(),
    "independent": lambda: (x.cos(), x.abs(), x.exp()),
    "gelu": lambda: 0.5 * x * (1 + torch.tanh(0.79788 * (x + 0.044715 * torch.pow(x, 3)))),
    "gelu_with_erf": lambda: x * 0.5 * (1 + torch.erf(x / math.sqrt(2))),
    "quick_gelu": lambda: x * torch.sigmoid(1.702 * x),
    "swiglu": lambda: functional.silu(x @ gate) * (x @ up),
    "swiglu_in_a_chain": lambda: (functional.silu(x) * y + 1).cos(),
    "attention": lambda: torch.softmax(x @ y.t() / 16, -1) @ z,
    "spelled_out_attention": lambda: softmax(x @ y.t() / 16) @ z,
    "rope": lambda: x * weight + torch.cat((-x[..., 128:], x[..., :128]), -1) * bias,
    "normalize": lambda: x / x.sum(-1, keepdim=True),
    "epilogue": lambda: torch.sigmoid(x @ up + 1),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        observer = ExecutionTraceObserver().register_callback(f"{folder}/calls.json")
        options = {"record_shapes": True, "execution_trace_observer": observer}
        with profile(activities=[ProfilerActivity.CPU], **options) as profiler:
            for name, program in PROGRAMS.items():
                with record_function(name):
                    program()
        observer.unregister_callback()
        profiler.export_chrome_trace(f"{folder}/profile.json")
        events = json.loads(Path(folder, "profile.json").read_text())["traceEvents"]
        calls = [e for e in events if e.get("cat") in ("cpu_op", "user_annotation")]
        here = Path(__file__).parent
        (here / "profile.json.gz").write_bytes(gzip.compress(json.dumps(calls).encode()))
        recorded = Path(folder, "calls.json").read_bytes()
        (here / "execution_trace.json.gz").write_bytes(gzip.compress(recorded))
