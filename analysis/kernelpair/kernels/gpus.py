"""GPUs' peak rates, from gpus.toml and the user's own files, and the roofline that they give."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from kernelpair.model.headroom import Roofline
from kernelpair.model.kernel import Kernel
from kernelpair.model.operator_work import OperatorWork
from kernelpair.model.trace import Device
from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath
from kernelpair.support.text import printable

Rate = Annotated[float, msgspec.Meta(ge=1e-3, le=1e9)]
Type = Literal["fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "int8", "fp4"]

# Of the peak, where none was measured. The measured ones are 49% to 87%, and 77% to 97%.
_USUAL_ARITHMETIC, _USUAL_BANDWIDTH = 0.7, 0.8
_LARGEST_FILE = 4 << 20
_SAME_MEMORY = 0.03
_SUFFIX = re.compile(r" (vf|hf|\(\d+\))$")  # a virtual function, or Nsight's device number
_WIDEST_FIRST = ("fp64", "fp32", "bf16", "fp16", "fp8", "int8", "fp4")
_PLAIN_FP32 = re.compile(r"sgemm|scudnn|simt|ffma|gemv|_engine|direct|depthwise|naive", re.I)
_AMD_TF32 = re.compile(r"_S_MX_|xf32", re.I)


class Gpu(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    names: Annotated[list[str], msgspec.Meta(min_length=1)]
    bandwidth: Rate
    tflops: dict[Type, Rate] = {}
    reachable: dict[Type | Literal["bandwidth"], Rate] = {}
    compute_units: int | None = None
    memory_gib: Rate | None = None
    source: str = ""

    def roofline(self, work: OperatorWork, kernel: Kernel, start_us: float = 0) -> Roofline | None:
        """None for unsettled work, or a type with no peak. Any kernel takes `start_us`."""
        kind = self._type(work, kernel) if work.flops else None
        if not (work.is_settled and work.bytes) or (work.flops and kind is None):
            return None
        arithmetic = work.flops / self.tflops[kind] / 1e6 if kind else 0
        memory = work.bytes / self.bandwidth / 1e3
        share = self._reachable_share(kind)
        bandwidth = self.reachable.get("bandwidth", _USUAL_BANDWIDTH * self.bandwidth)
        limits = (
            (arithmetic / (share or _USUAL_ARITHMETIC), bool(share)),
            (work.bytes / bandwidth / 1e3, "bandwidth" in self.reachable),
        )
        reachable, is_measured = max(limits)
        return Roofline(kind or "", arithmetic, memory, reachable + start_us, is_measured)

    def _type(self, work: OperatorWork, kernel: Kernel) -> Type | None:
        """That of the arithmetic: narrow weights are widened to the activations' type."""
        types = work.dtype.split(" x ")
        kind = next((x for x in _WIDEST_FIRST if x in types), None)
        if kind == "fp32" and "tf32" in self.tflops:
            is_amd = self.names[0].startswith("AMD")
            if _AMD_TF32.search(kernel.name) if is_amd else not _PLAIN_FP32.search(kernel.name):
                return "tf32"
        return next((x for x in self.tflops if x == kind), None)

    def _reachable_share(self, kind: Type | None) -> float | None:
        kind = "bf16" if kind == "fp16" and kind not in self.reachable else kind
        if kind and kind in self.reachable and kind in self.tflops:
            return self.reachable[kind] / self.tflops[kind]
        return None


class _File(msgspec.Struct, forbid_unknown_fields=True):
    gpu: list[Gpu]


def load_gpus(paths: Iterable[FilePath] = ()) -> list[Gpu]:
    """The user's first, so that they win. Raises InputError."""
    found = []
    for path in (*map(Path, paths), Path(__file__).with_name("gpus.toml")):
        try:
            with path.open(encoding="utf-8-sig") as file:
                found += msgspec.toml.decode(file.read(_LARGEST_FILE), type=_File).gpu
        except OSError as error:
            cause = f"It cannot be read ({error.strerror})."
            raise InputError(path, cause, "Check the path given to --gpus.") from None
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            cause = f"It is not a list of GPUs: {printable(str(error))}."
            remedy = "Give each [[gpu]] its names, tflops and bandwidth, as in docs/headroom.md."
            raise InputError(path, cause, remedy) from None
    return found


def find_gpu(device: Device, gpus: Sequence[Gpu]) -> Gpu | None:
    """By its whole name: an H20 is no H200. A partition has the name but not the compute units."""

    def plain(name: str) -> str:
        return _SUFFIX.sub("", name.strip().casefold())

    def fits(gpu: Gpu) -> bool:
        units = {gpu.compute_units, device.compute_units}
        if device.name:
            named = plain(device.name) in map(plain, gpu.names)
            return named and len(units - {None, 0}) < 2
        if not (gpu.memory_gib and device.memory_bytes and gpu.compute_units):
            return False
        same_memory = abs(device.memory_bytes / 2**30 / gpu.memory_gib - 1) < _SAME_MEMORY
        return len(units) == 1 and same_memory

    return next(filter(fits, gpus), None)
