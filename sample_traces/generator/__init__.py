"""Synthetic PyTorch-profiler traces with known truth, in two stages.

model = Model("moe", layers=24, vendor="amd")
steps = [model.step("prefill")] + [model.step("decode")] * 10  # lists of Kernel
write_trace(path, steps, annotations="vllm", host="graph")
"""

from sample_traces.generator.files import trace_document, trace_text, write_trace
from sample_traces.generator.kernels import Kernel, kernel_name
from sample_traces.generator.models import ARCHITECTURES, UNUSUAL, Model, slowed
from sample_traces.generator.pairs import PAIRS
from sample_traces.generator.recorder import Pause, Recording

__all__ = [
    "ARCHITECTURES",
    "PAIRS",
    "UNUSUAL",
    "Kernel",
    "Model",
    "Pause",
    "Recording",
    "kernel_name",
    "slowed",
    "trace_document",
    "trace_text",
    "write_trace",
]
