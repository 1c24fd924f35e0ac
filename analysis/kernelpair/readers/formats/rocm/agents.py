"""What rocprofv3's three formats have in common.

They number GPUs among all agents, CPUs first. We keep that number, the one in `Agent 2`, since a
bare kernel_trace.csv has no other.
"""

from __future__ import annotations

from kernelpair.model.trace import Device


def gpu(index: int, product: str = "", architecture: str = "") -> Device:
    return Device(index, product.strip() or architecture.strip(), "AMD")


def copier(direction: str, source: int, destination: int) -> int:
    """The agent that a copy is counted on."""
    return source if direction.upper().endswith("TO_HOST") else destination
