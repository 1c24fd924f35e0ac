"""A PyTorch script that times one shape. What comes from the trace enters it only as data."""

from __future__ import annotations

from pathlib import Path
from pprint import pformat
from typing import TYPE_CHECKING

from kernelpair.support.errors import InputError

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison
    from kernelpair.model.headroom import Shape

_TEMPLATE = Path(__file__).with_name("reproducer.py.txt")
_TYPES = {
    "fp64": "float64",
    "fp32": "float32",
    "bf16": "bfloat16",
    "fp16": "float16",
    "fp8": "float8",
    "int8": "int8",
}
_KINDS = "a GEMM, dense attention or a convolution"


def file_name(shape: Shape) -> str:
    return f"reproduce_{shape.work.op}_{shape.id}.py"


def find_shape(comparison: Comparison, number: int | None) -> Shape:
    """The shape with this id, or else the one with the most time that has a script."""
    shapes = [shape for phase in comparison.phases for shape in phase.headroom.shapes]
    if number is None:
        if found := next((shape for shape in shapes if shape.work.recipe), None):
            return found
        remedy = "Record with record_shapes=True, or pass --shapes-from FILE."
        raise InputError(comparison.a.profile.name, f"It has no shapes of {_KINDS}.", remedy)
    if found := next((shape for shape in shapes if shape.id == number), None):
        return found
    remedy = "Take an id from `kernelpair report --table shapes`, with the same traces and options."
    raise InputError("--shape", f"No shape has the id {number}.", remedy)


def script(shape: Shape) -> str:
    """Raises InputError for a shape that plain PyTorch cannot run."""
    work, recipe = shape.work, shape.work.recipe
    if not recipe or any(tensor.dtype not in _TYPES for tensor in recipe.tensors):
        cause = f"Plain PyTorch cannot run {work.op} {work.shape} in {work.dtype} from its shapes."
        raise InputError(f"shape {shape.id}", cause, f"Choose {_KINDS}.")
    case = {
        "function": recipe.function,
        "tensors": [
            {"shape": x.shape, "strides": x.strides or None, "dtype": _TYPES[x.dtype]}
            for x in recipe.tensors
        ],
        "settings": dict(recipe.settings),
        "tf32": bool(shape.roofline and shape.roofline.type == "tf32"),
        "flops": round(work.flops),
        "recorded": {
            "gpu": shape.gpu,
            "operator": shape.call.operator,
            "kernel": shape.full_name,
            "call_us": round(shape.call_us, 2),
            "source": shape.call.source,
            "note": shape.note,
        },
    }
    literal = pformat(case, width=100, sort_dicts=False)
    return _TEMPLATE.read_text("utf-8").replace("CASE = {}", f"CASE = \\\n{literal}", 1)
