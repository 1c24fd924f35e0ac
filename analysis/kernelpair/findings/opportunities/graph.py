"""The operator graph: what each kernel computes, from which tensors, and for whom."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, zip_longest
from typing import Literal

from kernelpair.model.operator_calls import Tensor, recorded_arguments
from kernelpair.model.profile import Site

# `opaque` kernels are fused already, or unknown; a `barrier` communicates or waits for the host.
Role = Literal["pointwise", "reduction", "softmax", "copy", "gemm", "opaque", "barrier", "helper"]
Form = Literal["scalar", "broadcast", "full", "weights"]
OUTSIDE = -1  # a consumer that is not in the graph

_ROLES: dict[str, Role] = {
    "add": "pointwise",
    "elementwise": "pointwise",
    "activation": "pointwise",
    "reduction": "reduction",
    "softmax": "softmax",
    "copy": "copy",
}
_BINARY = frozenset({"add", "sub", "mul", "div"})


@dataclass(frozen=True, eq=False)
class Op:
    site: Site
    role: Role
    function: str  # `mul`, `cast`, `gemm`
    form: Form  # of the second operand
    inputs: tuple[Tensor, ...] = ()  # empty where shapes were not recorded
    output: Tensor | None = None

    @cached_property
    def dtype(self) -> str:
        """Of its result; empty where unknown."""
        kernel = self.site.kernel
        return self.output.dtype if self.output else kernel.narrows_to or kernel.dtype


@dataclass(frozen=True)
class Graph:
    """Operators in running order, so a producer comes before its consumers."""

    ops: list[Op]
    producers: list[list[int]]  # for each input of each op, or OUTSIDE; without shapes, at most one
    consumers: list[list[int]]
    exact: bool = False
    saved: set[int] = field(default_factory=set)  # ops whose result the backward pass reads

    def only_consumer(self, op: int) -> int | None:
        """The one op that reads this op's result, if nothing else does."""
        consumers = self.consumers[op]
        alone = len(consumers) == 1 and consumers[0] != OUTSIDE and op not in self.saved
        return consumers[0] if alone else None


def role_of(site: Site) -> Role:
    kernel = site.kernel
    if "communication" in kernel.primitives or kernel.direction == "to_host":
        return "barrier"
    if kernel.helper or kernel.op == "memset":
        return "helper"
    if kernel.primitives[0] == "gemm":
        return "gemm"
    # Neighbouring kernels of a compiler or an engine were left apart for reasons that we can't see.
    if kernel.library != "ATen" or len(kernel.primitives) > 1 or kernel.functions == ("arange",):
        return "opaque"
    return "pointwise" if kernel.functions == ("cast",) else _ROLES.get(kernel.op, "opaque")


def describe(
    site: Site, inputs: tuple[Tensor, ...] | None = None, output: Tensor | None = None
) -> Op:
    """The operator that `site` runs. Tensors that are not given come from its recorded shapes."""
    role = role_of(site)
    function = "gemm" if role == "gemm" else "_".join(site.kernel.functions) or site.kernel.op
    if role != "gemm" and "backward" in site.kernel.phase + site.inner_operator:
        function += "_backward"
    if inputs is None:
        # An empty tensor is an `out` argument.
        inputs = tuple(t for t in recorded_arguments(site.inputs) if t.shape and t.size)
        if site.inner_operator == "aten::copy_" and len(inputs) == 2:
            output, inputs = inputs[0], inputs[1:]
        elif _has_out_argument(site, role, function, len(inputs)):
            output, inputs = inputs[-1], inputs[:-1]
        elif inputs:
            output = _product(site, inputs) if role == "gemm" else _result(function, inputs)
    if function == "copy" and inputs and output and output.dtype != inputs[0].dtype:
        role, function = "pointwise", "cast"
    return Op(site, role, function, _form(site, function, inputs), inputs, output)


def _has_out_argument(site: Site, role: Role, function: str, tensors: int) -> bool:
    """`out=` is recorded like an input: one tensor too many, or one after the scalars."""
    if role not in ("pointwise", "reduction") or not site.inputs or tensors < 2:
        return False
    *_, before, last = site.inputs.shapes
    return tensors > 2 if function in _BINARY else bool(last) and not before and function != "where"


def _form(site: Site, function: str, inputs: tuple[Tensor, ...]) -> Form:
    if function == "gemm":
        return "weights" if "linear" in site.operator + site.inner_operator else "full"
    if function not in _BINARY:
        return "full"
    sizes = [tensor.size for tensor in inputs if tensor.shape]
    if len(sizes) == 1 or "scalar" in site.kernel.operands:
        return "scalar"
    # An expanded operand is recorded at full size, but makes the kernel a strided one.
    return "broadcast" if len(set(sizes)) > 1 or "strided" in site.kernel.operands else "full"


def _result(function: str, inputs: tuple[Tensor, ...]) -> Tensor:
    """What broadcasting and type promotion make of `inputs`."""
    sides = zip_longest(*(reversed(tensor.shape) for tensor in inputs), fillvalue=1)
    widest = max(inputs, key=lambda tensor: (tensor.is_float, tensor.item_bytes))
    return Tensor(tuple(map(max, sides))[::-1], "bool" if function == "compare" else widest.dtype)


def _product(site: Site, inputs: tuple[Tensor, ...]) -> Tensor | None:
    if site.inner_operator in ("aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm"):
        for left, right in list(pairwise(inputs))[::-1]:
            if len(left.shape) == len(right.shape) > 1 and left.shape[-1] == right.shape[-2]:
                return Tensor((*left.shape[:-1], right.shape[-1]), left.dtype)
    return None
