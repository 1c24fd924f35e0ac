"""Whose GPU a trace ran on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from kernelpair.model.trace import Device
from kernelpair.support.text import printable

_DEVICE_NAMES = {
    "AMD": r"(?i)\b(AMD|Instinct|Radeon|MI\d{2,3}[A-Z]?|gfx\d+\w*)\b",
    "NVIDIA": r"(?i)\b(NVIDIA|Tesla|GeForce|Quadro|RTX|Orin|G?[ABH][128]0{1,2}|[LT]4|[PV]100)\b",
}
_RUNTIMES = {"AMD": r"^(HIP|ROCm)", "NVIDIA": r"^CUDA"}
# PyTorch keeps the word "cuda" in its kernels' names on ROCm, so that word alone proves nothing.
_KERNELS_AND_CALLS = {
    "AMD": r"^hip[A-Z]|^Cijk_|__amd_rocclr|__hip_|ck_tile|\bck::|_ZN2ck|aiter|rocprim|(?i:miopen)"
    r"|rocblas|rccl|gfx9\d|\.kd$",
    "NVIDIA": r"^cu(da)?[A-Z]|nvjet|cutlass|cublas|cudnn|__nv_|xmma|\bsm\d\d+_"
    r"|^(volta|turing|ampere)_",
}


def _vendor(patterns: Mapping[str, str], texts: Iterable[str]) -> str:
    texts = list(texts)
    votes = {v: sum(bool(re.search(p, text)) for text in texts) for v, p in patterns.items()}
    return "" if len(set(votes.values())) == 1 else max(votes, key=votes.__getitem__)


def identify(index: int, known: Mapping[int, Device], names: Iterable[str] = ()) -> Device:
    """Device `index`, from what the file says of its devices, else from kernel and call names."""
    device = known.get(index) or _in_common(list(known.values()))
    vendor = (
        _vendor(_DEVICE_NAMES, [device.name])
        or device.vendor
        or _vendor(_RUNTIMES, [device.runtime])
        or _vendor(_KERNELS_AND_CALLS, names)
    )
    name, runtime = printable(device.name.strip()), printable(device.runtime)
    return replace(device, index=index, name=name, vendor=vendor, runtime=runtime)


def _in_common(devices: list[Device]) -> Device:
    """ROCm numbers its events by agent, CPUs included, so their device is often not listed."""
    facts = [vars(device).items() for device in devices]
    return Device(**dict(set(facts[0]).intersection(*facts) if facts else ()))
