"""What rocprofv3's three formats have in common.

They number GPUs among all agents, CPUs first. We keep that number, the one in `Agent 2`, since a
bare kernel_trace.csv has no other.
"""

from __future__ import annotations

import re

from kernelpair.model.trace import Device


def gpu(
    index: int, product: str = "", architecture: str = "", units: int = 0, memory: int = 0
) -> Device:
    version = re.match(r"gfx([0-9]{1,2})([0-9])[0-9a-f]\b", architecture := architecture.strip())
    capability = f"{version[1]}.{version[2]}" if version else ""
    name = product.strip() or architecture
    return Device(index, name, "AMD", "", units or None, memory or None, capability)


def copier(direction: str, source: int, destination: int) -> int:
    """The agent that a copy is counted on."""
    return source if direction.upper().endswith("TO_HOST") else destination
