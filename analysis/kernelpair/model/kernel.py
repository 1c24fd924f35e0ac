"""What a kernel does, as far as its name and its launching operator tell."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

PRIMITIVES = (
    "gemm",
    "moe_gemm",
    "moe_routing",
    "moe_finalize",
    "attention",
    "kv_cache",
    "ssm",
    "convolution",
    "softmax",
    "norm",
    "rope",
    "activation",
    "quantization",
    "communication",
    "add",
    "elementwise",
    "reduction",
    "pooling",
    "sort",
    "index",
    "embedding",
    "sampling",
    "loss",
    "optimizer",
    "copy",
    "memset",
    "other",
)

# Work that no fusion makes disappear: with no counterpart it is unmatched.
HEAVY = frozenset({"gemm", "moe_gemm", "attention", "ssm", "convolution"})
UNFUSABLE = HEAVY | {"kv_cache", "moe_routing", "moe_finalize"}
# Light work, which any kernel may do besides its own. The most distinctive comes first.
LIGHT_BY_RANK = ("reduction", "index", "elementwise", "add", "copy", "memset", "other")
LIGHT = frozenset(LIGHT_BY_RANK)
ARITHMETIC = LIGHT - {"index", "other"}  # what a spelled-out operation is made of


@dataclass(frozen=True)
class Kernel:
    name: str  # as in the file
    demangled: str
    short_name: str
    identity: str  # equal for one kernel on two vendors, or at two vector widths
    primitives: tuple[str, ...]  # in the order in which they run; never empty
    functions: tuple[str, ...] = ()  # the arithmetic, where known: `pow`, `mean`, `silu`, `cast`
    library: str = ""
    dtype: str = ""  # `bf16`, `fp16`, `fp32`, `fp8`, `fp4`, `int8`...; empty where unknown
    weight_dtype: str = ""  # of a GEMM whose weights have another type than its activations
    phase: str = ""  # `prefill`, `decode` or `backward`, where the kernel serves only that
    helper: str = ""  # `before` or `after` the kernel that it serves; empty if it stands alone
    direction: str = ""  # `to_host` or `to_device`, of a copy across the bus
    operands: tuple[str, ...] = ()  # `scalar` and `strided`, of one of ATen's loops
    narrows_to: str = ""  # of a cast from fp32 to 16 bits, whose `dtype` is the type that it reads
    runtime: bool = False  # the runtime's own copy or fill, even where a file lists it as a kernel
    anonymous: bool = False  # a compiler gives this name to different kernels

    @property
    def dtypes(self) -> str:
        """`bf16`, or activations and weights: `bf16 x fp4`."""
        return f"{self.dtype or '?'} x {self.weight_dtype}" if self.weight_dtype else self.dtype

    @cached_property
    def op(self) -> str:
        return "+".join(self.primitives)

    @cached_property
    def arithmetic(self) -> frozenset[str]:
        """Its functions, if it could be one step of a spelled-out operation."""
        return frozenset(self.functions if ARITHMETIC.issuperset(self.primitives) else ())

    @property
    def communicates(self) -> bool:
        return self.primitives[0] == "communication"

    @cached_property
    def is_heavy(self) -> bool:
        return not self.helper and not HEAVY.isdisjoint(self.primitives)
