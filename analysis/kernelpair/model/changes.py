"""What differs between two runs, apart from their times."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from kernelpair.model.pairs import Times

ChangeKind = Literal["system", "workload", "model", "shape", "type", "grid", "kernel"]


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    name: str  # `GPU`, `tokens`, `gemm qkv`, or a kernel's short name
    a: str  # `1,025`; `none` where A lacks the kernel
    b: str
    times: Times | None = None  # of the kernels that it is about
    pairs: tuple[int, ...] = ()
