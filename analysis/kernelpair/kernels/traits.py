"""What a kernel means for the model's structure, as bits, so that arrays can be searched."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.kernel import Kernel
from kernelpair.model.profile import Site
from kernelpair.model.trace import OPAQUE_GRAPH
from kernelpair.support.arrays import Indices, Integers, Nanoseconds

OPTIMIZER_STEP = "Optimizer.step#"  # an annotation in some versions of PyTorch, else an operator

(
    GEMM,
    MOE,
    ATTENTION,
    SSM,
    SOFTMAX,
    CONVOLUTION,
    CAUSAL_CONVOLUTION,
    POSITIONAL,  # RoPE or a KV-cache write: only ever on the way into a mixer
    NORM,
    LAYER_NORM,
    ROOT,  # the rsqrt of a spelled-out norm
    MOMENT,  # its mean, square or difference
    TOTAL,  # a mean, variance or sum
    PRODUCT,
    ACTIVATION,
    ADD,
    ARITHMETIC,  # any elementwise kernel
    COPY,
    REDUCTION,
    EXPONENTIAL,
    SORT,
    COMMUNICATION,
    SEND_RECEIVE,
    EMBEDDING,
    LOOKUP,  # an embedding, or a gather that may be one
    SAMPLING,
    LOSS,
    OPTIMIZER,
    UNKNOWN,
    GUESSED,  # unclassified, but given a part by its neighbours
    STRAY,  # runs anywhere among the others, as kernels of a side stream do
    HELPER,
    SCAN_HELPER,
    BACKWARD,  # a gradient kernel
    IN_AUTOGRAD,  # launched by the backward pass, as recomputed forward kernels are too
    PREFILL,
    DECODE,
    OPAQUE,  # a graph replay whose kernels the profiler hid
    SOFTPLUS,
) = (1 << bit for bit in range(39))

MIXER = ATTENTION | SSM
HEAVY = GEMM | MIXER | CONVOLUTION
ANY_NORM = NORM | ROOT
PASS_EDGE = EMBEDDING | SAMPLING | LOSS | OPTIMIZER | CONVOLUTION

_OF_PRIMITIVE = {
    "gemm": GEMM,
    "moe_gemm": GEMM | MOE,
    "moe_routing": MOE,
    "moe_finalize": MOE,
    "attention": ATTENTION,
    "ssm": SSM,
    "softmax": SOFTMAX,
    "convolution": CONVOLUTION,
    "rope": POSITIONAL,
    "kv_cache": POSITIONAL,
    "norm": NORM,
    "activation": ACTIVATION,
    "add": ADD | ARITHMETIC,
    "elementwise": ARITHMETIC,
    "copy": COPY,
    "reduction": REDUCTION,
    "sort": SORT,
    "communication": COMMUNICATION,
    "embedding": EMBEDDING | LOOKUP,
    "sampling": SAMPLING,
    "loss": LOSS,
    "optimizer": OPTIMIZER,
    "other": UNKNOWN,
    "memset": HELPER,
}
_OF_FUNCTION = {
    "layer_norm": LAYER_NORM,
    "rsqrt": ROOT,
    "sqrt": ROOT,
    "pow": MOMENT,
    "mean": MOMENT | TOTAL,
    "var": MOMENT | TOTAL,
    "sum": TOTAL,
    "mul": PRODUCT,
    "sub": MOMENT,
    "exp": EXPONENTIAL,
    "softplus": SOFTPLUS,
    "argmax": SAMPLING,
    "gather": LOOKUP,
    "send_recv": SEND_RECEIVE,
}
_OF_PHASE = {"backward": BACKWARD, "prefill": PREFILL, "decode": DECODE}


def traits_of(kernel: Kernel) -> int:
    phase = _OF_PHASE.get(kernel.phase, 0)
    if kernel.helper:
        return HELPER | phase | SCAN_HELPER * ("ssm" in kernel.primitives)
    bits = phase | OPAQUE * kernel.name.startswith(OPAQUE_GRAPH)
    for primitive in kernel.primitives:
        bits |= _OF_PRIMITIVE.get(primitive, 0)
    if bits & MOE:
        return bits & (GEMM | MOE | BACKWARD | NORM | ADD | COMMUNICATION)
    for function in kernel.functions:
        bits |= _OF_FUNCTION.get(function, 0)
    if bits & SAMPLING:
        bits &= ~REDUCTION  # an argmax must not pass for a compiled norm
    if "causal_conv1d" in kernel.functions:
        bits = bits & ~CONVOLUTION | CAUSAL_CONVOLUTION
    return bits


@dataclass(frozen=True, eq=False)
class Run:
    """Consecutive kernels, reduced to what the search for layers looks at."""

    tokens: Indices  # equal for kernels of one name
    traits: NDArray[np.int64]
    durations: Nanoseconds | None = None  # no part of `key`

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, part: slice | Indices) -> Run:
        durations = None if self.durations is None else self.durations[part]
        return Run(self.tokens[part], self.traits[part], durations)

    @cached_property
    def key(self) -> bytes:
        return self.tokens.tobytes() + self.traits.tobytes()

    def where(self, traits: int) -> list[int]:
        """The positions of the kernels that have any of these traits."""
        return list(np.flatnonzero(self.traits & traits).tolist())

    def counts_before(self, traits: int) -> Integers:
        """For each position and for the end, how many kernels before it have any of these."""
        return np.append(0, np.cumsum(self.traits & traits != 0))

    def without(self, traits: int) -> tuple[Run, Indices]:
        """The other kernels, and their positions."""
        kept = np.flatnonzero(self.traits & traits == 0).astype(np.int32)
        return self[kept], kept

    def count(self, traits: int) -> int:
        return int(np.count_nonzero(self.traits & traits))


def run_of(sites: Sequence[Site]) -> Run:
    tokens: dict[str, int] = {}
    known: dict[Kernel, int] = {}
    traits = []
    for site in sites:
        if site.kernel not in known:
            known[site.kernel] = traits_of(site.kernel)
        in_autograd = IN_AUTOGRAD * site.operator.startswith("autograd::")
        updates = OPTIMIZER * site.operator.startswith(OPTIMIZER_STEP)
        traits.append(known[site.kernel] | in_autograd | updates)
    names = [tokens.setdefault(site.kernel.name, len(tokens)) for site in sites]
    return Run(np.array(names, np.int32), np.array(traits, np.int64))
