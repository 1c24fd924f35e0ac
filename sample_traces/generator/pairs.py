"""The committed sample pairs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from sample_traces.generator.files import write_trace
from sample_traces.generator.kernels import Kernel
from sample_traces.generator.models import Model, slowed
from sample_traces.generator.recorder import Pause

PAIRS = Path(__file__).resolve().parents[1] / "pairs"


def serving(model: Model, prefills: int, decodes: int) -> list[list[Kernel]]:
    prefill, decode = model.step("prefill", batch=2, tokens=2048), model.step("decode", batch=32)
    return [prefill] * prefills + [decode] * decodes


def samples() -> dict[str, tuple[list[list[Kernel]], dict[str, Any]]]:
    """For each file: its steps, and how they were recorded."""
    vllm: dict[str, Any] = {"annotations": "vllm", "host": "operators", "graph_decode": True}
    eager = {"annotations": "profiler_step", "host": "python", "frames": 2, "host_gap_us": 4}
    found: dict[str, tuple[list[list[Kernel]], dict[str, Any]]] = {}
    for vendor in ("amd", "nvidia"):
        moe = serving(Model("moe", 24, vendor, unfused=["rope"] if vendor == "amd" else []), 2, 12)
        if vendor == "amd":
            moe = [slowed(step, 1.6, layer=17, op="moe_gemm") for step in moe]
        moe[2] = slowed(moe[2], 2.4)  # the first decode step warms up
        metadata = Pause(
            us=1500 if vendor == "amd" else 150, calls=("prepare_inputs", "build_metadata")
        )
        found[f"moe_{vendor}"] = moe, vllm | {"pauses": (metadata,), "step_gap_us": 40}
        found[f"mamba_{vendor}"] = serving(Model("mamba2", 12, vendor), 1, 6), {"host": "graph"}
        hybrid = serving(Model("qwen3_5", 12, vendor), 1, 6)
        found[f"hybrid_{vendor}"] = hybrid, {"annotations": "sglang", "host": "graph"}
    for name in ("eager", "fused"):
        found[name] = serving(Model("dense", 6, fused=name == "fused"), 3, 0), eager
    return found


def write_pairs(folder: Path = PAIRS) -> list[Path]:
    return [
        write_trace(folder / f"{name}.json.gz", steps, noise=0.04, seed=seed, **options)
        for seed, (name, (steps, options)) in enumerate(samples().items())
    ]
