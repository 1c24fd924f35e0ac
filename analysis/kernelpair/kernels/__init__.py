"""From a kernel's name to what it does. The knowledge is in rules.toml."""

from kernelpair.kernels.classify import Rules, load_rules

__all__ = ["Rules", "load_rules"]
