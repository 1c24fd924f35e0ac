"""Collects the kernels of one pass, giving each its name, its time and its place."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod

from sample_traces.generator.kernels import BF16, Kernel, Shape, catalogue, kernel_name

# A plausible GPU, and no real one.
FLOOR_US = 2.5
BYTES_PER_US = 2.6e6
FLOPS_PER_US = 5.5e8


@dataclass
class Pass:
    vendor: str
    phase: str
    batch: int
    tokens: int
    hidden: int
    unfused: frozenset[str]
    tensor_parallel: bool

    stack: int | None = None
    layer: int | None = None
    layer_kind: str = ""
    part: str = ""
    residual_pending: bool = False  # the next fused norm adds the residual
    kernels: list[Kernel] = field(default_factory=list)
    _modules: tuple[str, ...] = ()
    _instances: Counter[str] = field(default_factory=Counter)

    @property
    def x(self) -> Shape:
        """The shape of the hidden state."""
        return (self.tokens, self.hidden)

    @contextmanager
    def module(self, name: str) -> Iterator[None]:
        outer = self._modules
        self._modules += (f"{name}_{self._instances[name]}",)
        self._instances[name] += 1
        yield
        self._modules = outer

    def run(
        self,
        work: str,
        key: str,
        *shapes: Shape,
        dtype: str = BF16,
        flops: float = 0,
        moved: float = 0,
        helper: bool = False,
        **fields: object,
    ) -> None:
        """Add the catalogue's kernel `key`. `moved` is in bytes; `()` is a scalar argument."""
        entry = catalogue()[key]
        sizes = [prod(shape) * (2 if dtype == BF16 else 4) for shape in shapes]
        moved = moved or sum(sizes) + max(sizes)
        time = FLOOR_US + max(moved / BYTES_PER_US, flops / FLOPS_PER_US)
        if self.vendor == "amd":
            time *= entry.get("amd_factor", 1.04)
        dtypes = [dtype if shape else "Scalar" for shape in shapes]
        if key in ("to_float", "to_bf16"):  # copy_ takes the target, then the source
            shapes, dtypes = shapes * 2, ["float", BF16][:: 1 if key == "to_float" else -1]
        self.kernels.append(
            Kernel(
                kernel_name(key, self.vendor, dtype, **fields),
                round(time, 3),
                op=entry["op"],
                stack=self.stack,
                layer=self.layer,
                layer_kind=self.layer_kind,
                work=f"{self.part}.{work}" if self.part else work,
                helper=helper,
                operator=tuple(entry.get("operator", ())),
                shapes=shapes,
                dtypes=tuple(dtypes),
                module=self._modules,
                vendor=self.vendor,
                phase=self.phase,
                batch=self.batch,
                tokens=self.tokens,
            )
        )

    def gemm(self, work: str, key: str, left: Shape, right: Shape, moved: float = 0) -> None:
        rows = 16 if left[-2] <= 16 else 64 if left[-2] <= 256 else 128
        columns = 32 if right[-1] < 1024 else 128 if right[-1] <= 4096 else 256
        written = prod(left[:-1]) * right[-1]
        self.run(
            work,
            key,
            left,
            right,
            flops=2 * written * left[-1],
            moved=moved or 2 * (prod(left) + prod(right) + written),
            rows=rows,
            columns=columns,
        )

    def linear(self, work: str, inputs: int, outputs: int, rows: int = 0) -> None:
        with self.module("Linear"):
            self.gemm(work, "gemm", (rows or self.tokens, inputs), (inputs, outputs))
