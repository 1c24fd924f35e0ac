"""Operator calls, as recorded or borrowed, and the work that they stand for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from kernelpair.model.operator_calls import Tensor, recorded_arguments
from kernelpair.model.trace import Arguments, Inputs
from kernelpair.support.arrays import Indices


@dataclass(frozen=True)
class OperatorCall:
    operator: str  # the innermost: `aten::addmm`
    inputs: Inputs | None = None
    arguments: Arguments | None = None
    module: str = ""
    source: str = ""  # `modeling_qwen2.py:56 forward`
    lender: str = ""  # the file that it is borrowed from
    is_checked: bool = True  # a loan's token count is known to fit
    dtype: str = ""  # the borrower's, where its kernel has another type than the lender's

    @property
    def name(self) -> str:
        """`addmm` for `aten::addmm`, `softmax` for `aten::_softmax`."""
        return self.operator.rpartition("::")[2].strip("_")

    @property
    def tensors(self) -> list[Tensor]:
        """One for each argument. What is no tensor has no shape."""
        return recorded_arguments(self.inputs, self.arguments)

    @property
    def scalars(self) -> tuple[str, ...]:
        return self.arguments.scalars if self.arguments else ()

    @property
    def borrowing(self) -> str:
        unchecked = ", with no token count to check it by" * (not self.is_checked)
        return f"shape borrowed from {self.lender}{unchecked}" if self.lender else ""


@dataclass(frozen=True, eq=False)
class Callers:
    """The operator call behind each GPU event of a trace."""

    calls: tuple[OperatorCall, ...]
    call: Indices  # into `calls`, or -1
    instance: Indices  # within a step, equal for the events of one call


@dataclass(frozen=True)
class Recipe:
    """How to run an operator again, with what every build of PyTorch has."""

    function: Literal["gemm", "attention", "convolution"]
    tensors: tuple[Tensor, ...]
    settings: tuple[tuple[str, bool | int | tuple[int, ...]], ...] = ()


@dataclass(frozen=True)
class OperatorWork:
    """What one call has to do. Both counts are 0 where its shapes do not settle that."""

    op: str
    shape: str  # `[8944,1024] x [1024,2816]`
    dtype: str  # `bf16`, or activations and weights: `bf16 x int4`
    flops: float = 0
    bytes: float = 0  # the least that must cross memory
    sizes: tuple[int, int, int, int] | None = None  # batch, m, n and k, as a GEMM
    note: str = ""  # what the counts assume, or why there are none
    is_settled: bool = True  # else the counts may be far off, and get no roofline
    layout: str = ""  # `row-major x column-major`, or the strides
    recipe: Recipe | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.op, self.shape
