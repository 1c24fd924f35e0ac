"""What an execution trace holds: operator calls, and the tensors that they touch."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from math import prod

from kernelpair.model.trace import Arguments, Inputs
from kernelpair.support.text import printable

_DTYPES = {
    "float": ("fp32", 4),
    "double": ("fp64", 8),
    "c10::Half": ("fp16", 2),
    "c10::BFloat16": ("bf16", 2),
    "long": ("int64", 8),
    "long int": ("int64", 8),
    "int": ("int32", 4),
    "short int": ("int16", 2),
    "signed char": ("int8", 1),
    "unsigned char": ("uint8", 1),
    "bool": ("bool", 1),
    "c10::complex<float>": ("complex64", 8),
    # As collectives spell them.
    "Float": ("fp32", 4),
    "Double": ("fp64", 8),
    "Half": ("fp16", 2),
    "BFloat16": ("bf16", 2),
    "Long": ("int64", 8),
    "Int": ("int32", 4),
    "Short": ("int16", 2),
    "Char": ("int8", 1),
    "Byte": ("uint8", 1),
    "Bool": ("bool", 1),
}
ITEM_BYTES = dict(_DTYPES.values()) | {"fp8": 1, "fp4x2": 1}


def short_dtype(recorded: str) -> str:
    if "Float8" in recorded:
        return "fp8"
    if "Float4" in recorded:
        return "fp4x2"
    return _DTYPES[recorded][0] if recorded in _DTYPES else printable(recorded)


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    dtype: str  # `bf16`
    value: object = None  # equal for views of the same data, where that is known
    offset: int = 0  # of the view
    strides: tuple[int, ...] = ()  # where they were recorded

    @cached_property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def item_bytes(self) -> int:
        return ITEM_BYTES.get(self.dtype, 4)

    @property
    def bytes(self) -> int:
        return self.size * self.item_bytes

    @property
    def stored_bytes(self) -> int:
        """Less than `bytes` where an axis is expanded."""
        if len(self.strides) != len(self.shape):
            return self.bytes
        axes = zip(self.shape, self.strides, strict=True)
        return prod(size for size, stride in axes if stride) * self.item_bytes

    @property
    def dims(self) -> str:
        return f"[{','.join(map(str, self.shape))}]"

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith(("fp", "bf"))

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


def recorded_arguments(inputs: Inputs | None, more: Arguments | None = None) -> list[Tensor]:
    """Those that the profiler recorded of an operator. One that is no tensor has no shape."""
    recorded = zip(inputs.shapes, inputs.dtypes, strict=False) if inputs else ()
    strides = chain(more.strides if more else (), repeat(()))
    return [Tensor(shape, short_dtype(dtype), strides=next(strides)) for shape, dtype in recorded]


@dataclass(frozen=True)
class Region:
    """Where a tensor lies, in elements. A strided one is taken as dense."""

    tensor: Tensor
    storage: int
    offset: int
    device: str

    @property
    def stop(self) -> int:
        return self.offset + max(self.tensor.size, 1)


@dataclass(frozen=True)
class Call:
    name: str
    parent: int  # into ExecutionTrace.calls, or -1
    record_id: int
    shapes: tuple[tuple[int, ...], ...]  # of the arguments that are single tensors with an axis
    reads: tuple[Region, ...]  # a view neither reads nor writes
    writes: tuple[Region, ...]
    allocates: tuple[Region, ...]
    is_operator: bool  # not an annotation or an autograd node
    on_device: bool
    backward: bool


@dataclass(frozen=True, eq=False)
class ExecutionTrace:
    path: str
    calls: tuple[Call, ...]  # in the order of their start

    @cached_property
    def working_calls(self) -> int:
        """About how many calls launch kernels."""
        works = [c.is_operator and c.on_device and bool(c.reads) for c in self.calls]
        return sum(
            w and not (c.parent >= 0 and works[c.parent])
            for w, c in zip(works, self.calls, strict=True)
        )
