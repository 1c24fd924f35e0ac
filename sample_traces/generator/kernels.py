"""The record of one generated kernel, and the catalogue that its name comes from."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Shape = tuple[int, ...]
BF16 = "c10::BFloat16"
MAIN_STREAM = 7


@dataclass(frozen=True)
class Kernel:
    """One GPU event, with the truth about it. `Kernel("name", 5)` is a stray one."""

    name: str
    duration_us: float
    stream: int = MAIN_STREAM
    kind: str = "kernel"  # or `gpu_memcpy`, `gpu_memset`
    op: str = ""
    stack: int | None = None
    layer: int | None = None  # from 0 within the stack; None outside layers
    layer_kind: str = ""  # `attention+mlp`
    work: str = ""  # `attention.qkv`; equal for counterparts in one layer and phase
    helper: bool = False  # launched by the same operator call as the kernel before it
    operator: tuple[str, ...] = ()  # outermost first
    shapes: tuple[Shape, ...] = ()  # of the innermost operator
    dtypes: tuple[str, ...] = ()
    module: tuple[str, ...] = ()  # instances, outermost first: `Model_0`, `DecoderLayer_3`
    vendor: str = ""
    phase: str = ""  # `prefill` or `decode`; in training `forward`, `backward` or `optimizer`
    batch: int = 1
    tokens: int = 1  # of the whole batch


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("kernels.toml").read_text(encoding="utf-8"))


@cache
def kernel_name(key: str, vendor: str = "nvidia", dtype: str = BF16, **fields: object) -> str:
    """The name under which `vendor` runs the catalogue's kernel `key`."""
    entry = catalogue()[key]
    amd = vendor == "amd"
    if "functor" not in entry:
        text = entry.get(vendor) or entry["name"]
    elif entry.get("strided"):
        wrapper = "elementwise_kernel_manual_unroll<128, 8" if amd else "elementwise_kernel<128, 4"
        text = (
            f"void at::native::{wrapper}, at::native::gpu_kernel_impl_nocast<at::native::"
            f"{entry['functor']} >(at::TensorIteratorBase&)::{{lambda(int)#1}}>(int)"
        )
    else:
        arguments = f"at::native::{entry['functor']}, std::array<char*, 2ul>"
        text = (
            f"void at::native::vectorized_elementwise_kernel<{8 if amd else 4}, {arguments} >"
            f"(int, {arguments})"
        )
    spelling = "__hip_bfloat16" if amd else "__nv_bfloat16"
    return Template(text).substitute(fields, T=dtype, bf16=spelling)
