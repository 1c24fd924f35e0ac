"""The time that a kernel could take: what the other trace shows, or the best rate known."""

from __future__ import annotations

from dataclasses import dataclass

from kernelpair.kernels.gpus import Gpu
from kernelpair.model.headroom import Shape, is_as_much
from kernelpair.model.operator_work import OperatorWork
from kernelpair.model.problems import Side
from kernelpair.support.text import duration, listed

BETTER = 0.9  # the other trace is a target only below this share of our time
_FAR = 0.6  # the best rate known is a target only for a kernel below this share of it
_REMEDIES = {
    "gemm": "Tune this GEMM, with TunableOp or the tuner of hipBLASLt or cuBLASLt.",
    "moe_gemm": "Tune the expert kernel for these sizes, or try another MoE backend.",
    "attention": "Try another attention backend.",
    "convolution": "Let the library search (torch.backends.cudnn.benchmark), or try channels_last.",
}
_LIGHT_REMEDY = "Make its tensors contiguous and aligned, or fuse it with its neighbours."


@dataclass(frozen=True)
class Rival:
    """The other trace, where it does the same work on a GPU that can be set against ours."""

    name: str
    is_same_gpu: bool
    factor: float  # the greater of its GPU's leads in bandwidth and in arithmetic; at least 1

    def takes(self, time_us: float) -> str:
        scaled = f", or {duration(time_us * self.factor)} by this GPU's peaks" * (self.factor > 1)
        return f"{self.name} takes {duration(time_us)}{scaled}."


def rival_of(side: Side, is_same_gpu: bool, ours: Gpu | None, theirs: Gpu | None) -> Rival | None:
    if is_same_gpu:
        return Rival(side.upper(), True, 1)
    if not (ours and theirs):
        return None
    shared = ours.tflops.keys() & theirs.tflops.keys() & {"bf16", "fp16"}
    ratios = (theirs.tflops[x] / ours.tflops[x] for x in shared)
    return Rival(side.upper(), False, max(1, theirs.bandwidth / ours.bandwidth, *ratios))


def target(shape: Shape, other: Shape | None, rival: Rival | None) -> tuple[float, str] | None:
    """For one call, with the evidence. None where it is near enough already."""
    limit = shape.roofline
    ours = f"{shape.kernels[0]} takes {duration(shape.call_us)} a call"
    ours += f", {shape.roofline_percent:.0f}% of its {limit.bound} roofline." if limit else "."
    if other and rival and other.work.dtype == shape.work.dtype:
        both = f"{ours} In {rival.name}, {other.kernels[0]}"
        is_same = rival.is_same_gpu and is_as_much(other.work.flops, shape.work.flops)
        if is_same and other.call_us < BETTER * shape.call_us:
            return other.call_us, f"{both} takes {duration(other.call_us)}."
        if limit and other.roofline and not is_same:
            time = max(other.call_us * limit.time_us / other.roofline.time_us, limit.reachable_us)
            if time < BETTER * shape.call_us:
                return time, f"{both} reaches {other.roofline_percent:.0f}%."
    if limit and limit.reachable_us < _FAR * shape.call_us:
        rate = "best measured" if limit.is_measured else "best assumed"
        best = f"At the {rate} rate it would take {duration(limit.reachable_us)}."
        return limit.reachable_us, f"{ours} {best}"
    return None


def remedy_for(work: OperatorWork) -> str:
    """Tensor cores load rows of 16 bytes, and libraries fall back to old kernels for other rows."""
    odd = [str(x) for x in dict.fromkeys((work.sizes or ())[2:]) if x % 8 and x > 64]
    if work.op == "gemm" and odd:
        return f"Pad {listed(odd)} to a multiple of 16, or tune this GEMM."
    return _REMEDIES.get(work.op, _LIGHT_REMEDY)
