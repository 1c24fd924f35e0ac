"""Reads the file that PyTorch's ExecutionTraceObserver writes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from kernelpair.model.operator_calls import Call, ExecutionTrace, Region, Tensor, short_dtype
from kernelpair.readers.formats import repair
from kernelpair.readers.source.stream import open_source
from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath
from kernelpair.support.text import printable

_RECORD = "Record it with torch.profiler.ExecutionTraceObserver"
# They take a tensor for its shape, type or place, and leave its values alone.
_METADATA = re.compile(
    r"aten::(\w+_like|new_\w+|result_type|record_stream|is_(?!nonzero)\w+|size|stride|numel"
    r"|resize_\w*|detach_|set_|as_strided_|(un)?squeeze_|t_|transpose_)"
)
_OVERWRITES = frozenset({"aten::copy_", "aten::fill_", "aten::zero_"})


def read_execution_trace(path: FilePath) -> ExecutionTrace:
    """Reads schema 1.0.1 and the Chakra schemas after it. Raises InputError."""
    foreign = InputError(path, "This is not a PyTorch execution trace.", f"{_RECORD}.")
    with open_source(str(path)) as source:
        if b'"traceEvents"' in source.head:
            cause = "This is a profiler trace, not an execution trace."
            raise InputError(path, cause, f"{_RECORD}, beside the profiler.")
        if b'"nodes"' not in source.head:
            raise foreign
        data = b"".join(source.blocks())
    try:
        document = repair.loads(data)
    except ValueError:
        remedy = (
            "Record it again, and call the observer's unregister_callback() to finish the file."
        )
        raise InputError(path, "The execution trace is cut off or damaged.", remedy) from None
    if not isinstance(document, dict) or not {"schema", "nodes"} <= document.keys():
        raise foreign
    try:
        calls = _calls(sorted(map(_flatten, document["nodes"]), key=lambda node: node["id"]))
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        schema = printable(str(document["schema"]))[:40]
        cause = f"Its nodes are damaged, or of a layout that is not known (schema {schema})."
        raise InputError(
            path, cause, "Record it again, or leave the execution trace out."
        ) from None
    if not any(call.is_operator for call in calls):
        remedy = "Run at least one step between the observer's start() and stop()."
        raise InputError(path, "The execution trace holds no operators.", remedy)
    return ExecutionTrace(str(path), calls)


def _flatten(node: dict[str, Any]) -> dict[str, Any]:
    """A node of the newer layout, in the older one."""
    if "attrs" not in node:
        return node
    flat = {attribute["name"]: attribute["value"] for attribute in node["attrs"]}
    for side in ("input", "output"):
        lists = node[f"{side}s"]
        flat[f"{side}s"] = lists["values"]
        flat[f"{side}_shapes"], flat[f"{side}_types"] = lists["shapes"], lists["types"]
    return flat | {"id": node["id"], "name": node["name"], "parent": node["ctrl_deps"]}


def _calls(nodes: list[dict[str, Any]]) -> tuple[Call, ...]:
    sides = [(_arguments(node, "input"), _arguments(node, "output")) for node in nodes]
    devices = [{r.device for side in both for rs in side for r in rs} for both in sides]
    # A run on the CPU alone has no other device to tell its work by.
    host = {"cpu", ""} if any(found - {"cpu", ""} for found in devices) else set()
    calls: list[Call] = []
    index_of: dict[int, int] = {}
    for node, (inputs, outputs), used in zip(nodes, sides, devices, strict=True):
        name, schema = printable(node["name"]), node.get("op_schema", "")
        parent = index_of.get(node["parent"], -1)
        index_of[node["id"]] = len(calls)
        singles = zip(inputs, node["input_types"], strict=True)
        shapes = (r.tensor.shape for rs, kind in singles if kind.startswith("Tensor") for r in rs)
        calls.append(
            Call(
                name,
                parent,
                int(node.get("rf_id", 0)),
                tuple(shape for shape in shapes if shape),
                *_effects(name, schema, inputs, [region for rs in outputs for region in rs]),
                is_operator=bool(schema),
                on_device=bool(used - host),
                backward=name.startswith("autograd::") or (parent >= 0 and calls[parent].backward),
            )
        )
    return tuple(calls)


def _effects(
    name: str, schema: str, inputs: list[list[Region]], outputs: list[Region]
) -> tuple[tuple[Region, ...], tuple[Region, ...], tuple[Region, ...]]:
    """What a call reads, writes and allocates."""
    storages = {region.storage for regions in inputs for region in regions}
    new = tuple(region for region in outputs if region.storage not in storages)
    changed, unread = _changed_arguments(schema)
    if name in _OVERWRITES:
        unread |= {0}
    if _METADATA.fullmatch(name) or (outputs and not new and not changed):
        return (), (), new
    reads = tuple(r for n, regions in enumerate(inputs) if n not in unread for r in regions)
    # An `out` argument may have been resized, so the outputs know its shape better.
    writes = outputs or [r for n, regions in enumerate(inputs) if n in changed for r in regions]
    return reads, tuple(writes), new


@cache
def _changed_arguments(schema: str) -> tuple[frozenset[int], frozenset[int]]:
    """The positions of the arguments marked `!`, and of those of them that are only written."""
    text = re.sub(r"\[[^\]]*\]", "", schema.partition("(")[2].rpartition(") -> ")[0])
    positional, _, keywords = text.partition("*,")
    first = [argument for argument in positional.split(",") if argument.strip()]
    changed = frozenset(n for n, a in enumerate([*first, *keywords.split(",")]) if "!" in a)
    return changed, frozenset(n for n in changed if n >= len(first))


def _arguments(node: dict[str, Any], side: str) -> list[list[Region]]:
    columns = node[f"{side}s"], node[f"{side}_shapes"], node[f"{side}_types"]
    return [
        list(_regions(value, shape, iter(re.findall(r"Tensor\(([^()]*)", kind))))
        if "Tensor(" in kind
        else []
        for value, shape, kind in zip(*columns, strict=True)
    ]


def _regions(value: Any, shape: Any, dtypes: Iterator[str]) -> Iterator[Region]:
    """A tensor is written as [id, storage, offset, elements, item size, device]."""
    if not isinstance(value, list):
        return
    if len(value) == 6 and isinstance(value[0], int) and isinstance(value[5], str):
        tensor = Tensor(tuple(map(int, shape)), short_dtype(next(dtypes, "")))
        if value[1]:  # an undefined tensor has no storage
            yield Region(tensor, int(value[1]), int(value[2]), value[5])
    else:
        for item, item_shape in zip(value, shape, strict=False):
            yield from _regions(item, item_shape, dtypes)
