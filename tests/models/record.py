"""Runs the models of zoo.py on the CPU, and writes their operators to sequences/.

    python -m tests.models.record [MODEL ...]

It needs torch, transformers and diffusers; the sequences come from 2.13.0, 5.27.1 and 0.43.0.
replay.py describes the files.
"""

import re
import sys
from collections import Counter
from contextlib import ExitStack
from math import prod
from pathlib import Path
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.models.zoo import ZOO

SEQUENCES = Path(__file__).with_name("sequences")
NO_KERNEL = re.compile(r"(new_)?empty.*|unsafe_(view|split.*)|lift_fresh|local_scalar_dense")
PRODUCTS = ("mm", "addmm", "bmm", "baddbmm", "grouped_mm")
ARITHMETIC = ("add", "sub", "mul", "div")
# On a GPU these come from mamba_ssm, causal-conv1d and flash-linear-attention.
LIBRARY_CALLS = (
    "causal_conv1d_fn",
    "mamba_selective_scan",
    "mamba2_chunk_scan",
    "torch_chunk_gated_delta_rule",
)


class Recorder(TorchDispatchMode):
    """Writes a line for each distinct module call, of its operators and the calls inside it."""

    def __init__(self, stack_of):
        super().__init__()
        self.stack_of = stack_of
        self.open = [[]]
        self.names = {}  # (class, words) -> the name of its line
        self.variants = Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        name = func.overloadpacket.__name__.strip("_")
        is_view = func.is_view or torch.Tag.inplace_view in func.tags
        is_empty = isinstance(result, torch.Tensor) and not result.numel()
        if not (is_view or is_empty or NO_KERNEL.fullmatch(name)):
            self.open[-1].append(operator_word(name, args, result))
        return result

    def enter(self, module, args):
        self.open.append([])

    def leave(self, module, args, result):
        words, cls = self.open.pop(), type(module).__name__
        if len(words) < 2 and module not in self.stack_of:  # no use as evidence of layers
            self.open[-1] += words
            return
        key = cls, " ".join(words)
        if key not in self.names:
            self.variants[cls] += 1
            self.names[key] = cls if self.variants[cls] == 1 else f"{cls}.{self.variants[cls]}"
        mark = f"@{self.stack_of[module]}" if module in self.stack_of else ""
        self.open[-1].append(self.names[key] + mark)

    def as_one_operator(self, name, function):
        def call(*args, **kwargs):
            self.open.append([])
            result = function(*args, **kwargs)
            self.open.pop()
            self.open[-1].append(name)
            return result

        return call

    def text(self):
        lines = [f"{name} = {words}\n" for (_, words), name in self.names.items()]
        return "".join([f"model = {' '.join(self.open[0])}\n", *reversed(lines)])


def operator_word(name, args, result):
    """The operator's name, with what decides a GPU's choice of kernel."""
    if name in PRODUCTS:
        depth = args[name in ("addmm", "baddbmm")].shape[-1]
        return f"{name}:{prod(result.shape[:-1])}x{result.shape[-1]}x{depth}"
    if name == "convolution":
        channels, *rest = args[1].shape
        return f"{name}:{result.numel() // channels}x{channels}x{prod(rest)}"
    if name in ARITHMETIC and not all(isinstance(x, torch.Tensor) and x.dim() for x in args[:2]):
        return f"{name}_scalar"
    if name == "to_copy":
        return "to_float" if result.dtype == torch.float32 else "to_other"
    return "attention" if name.startswith("scaled_dot_product") else name


def layer_lists(model, pattern):
    """The lists that the pattern names; with none, the outermost that hold whole blocks."""
    found = {}
    for path, module in model.named_modules():
        if not isinstance(module, torch.nn.ModuleList | torch.nn.Sequential) or len(module) < 2:
            continue
        named = re.search(rf"(^|\.)({pattern})$", path) if pattern else True
        has_blocks = all(sum(p.dim() > 1 for p in x.parameters()) > 1 for x in module)
        if named and has_blocks and not any(path.startswith(f"{outer}.") for outer in found):
            found[path] = module
    return list(found.values())


def record(entry):
    torch.manual_seed(0)
    model = entry.build().bfloat16().eval()
    lists = layer_lists(model, entry.lists)
    recorder = Recorder({layer: n for n, layers in enumerate(lists) for layer in layers})
    for module in model.modules():
        module.register_forward_pre_hook(recorder.enter)
        module.register_forward_hook(recorder.leave)
    source = sys.modules[type(model).__module__]
    with ExitStack() as patches, torch.no_grad():
        for name in LIBRARY_CALLS:
            if function := getattr(source, name, None):
                one = recorder.as_one_operator(name, function)
                patches.enter_context(patch.object(source, name, one))
        with recorder:
            model(**entry.inputs)
    return recorder.text()


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or ZOO:
        (SEQUENCES / f"{name}.txt").write_text(record(ZOO[name]))
