"""Accelerators other than AMD's and NVIDIA's GPUs, known by a trace's categories or processes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from kernelpair.model.trace import EventKind
from kernelpair.readers.recording import NoKernelsError, Recording

# A pattern, the maker, and what the device is called.
_KNOWN = (
    (r"^xpu_", "Intel", "Intel XPU"),
    (r"^hpu_", "Intel", "Intel Gaudi (HPU)"),
    (r"^mtia_", "Meta", "Meta MTIA"),
    (r"^mlu_", "Cambricon", "Cambricon MLU"),
    (r"^Ascend Hardware|^(async_)?npu", "Huawei", "Ascend NPU"),
    (r"/device:TPU:", "Google", "Google TPU"),
    (r"^privateuse1_", "", "PrivateUse1 accelerator"),
)


def _find(labels: Iterable[str]) -> tuple[str, str] | None:
    labels = list(labels)
    found = (known[1:] for known in _KNOWN if any(re.search(known[0], text) for text in labels))
    return next(found, None)


def name_others(recording: Recording, labels: Iterable[str]) -> None:
    """Kernel names would otherwise decide between AMD and NVIDIA."""
    if other := _find(labels):
        recording.devices = {
            index: replace(device, name=device.name or other[1], vendor=other[0] or device.vendor)
            for index, device in recording.devices.items()
        }


def refuse_others(path: str, recording: Recording, labels: Iterable[str]) -> None:
    if (other := _find(labels)) and not (recording.events["kind"] == EventKind.KERNEL).any():
        cause = f"It is a trace of another accelerator ({other[1]}), with no plain kernel events."
        remedy = "Record with the device's activity on if it has kernels, or use its maker's tools."
        raise NoKernelsError(path, cause, remedy)
