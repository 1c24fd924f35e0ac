"""Convolutions, as the direct algorithm does them. Returns the reason where it cannot count."""

from __future__ import annotations

import re
from math import prod

from kernelpair.model.operator_calls import Tensor
from kernelpair.model.operator_work import OperatorCall, OperatorWork, Recipe

Numbers = tuple[int, ...]

# The order of each operator's lists of numbers. The first that fits counts.
_LISTS = {
    "convolution_backward$": "bias stride padding dilation output_padding",
    "(cudnn|miopen)_convolution_transpose$": "padding output_padding stride dilation",
    "(cudnn|miopen)_(depthwise_)?convolution$": "padding stride dilation",
    "conv_depthwise[23]d$": "kernel stride padding dilation",
    "conv[123]d$|convolution(_add)?(_relu)?$": "stride padding dilation output_padding",
}
_NUMBERS = re.compile(r"\[(\d{1,9}(, ?\d{1,9})*)?\]")
_FLAGS = re.compile(r"\[(True|False), ?(True|False), ?(True|False)\]")


def is_named(operator: str) -> bool:
    return bool(re.search(r"convolution|conv(_[a-z]+)?[123]d", operator))


def convolution(call: OperatorCall) -> OperatorWork | str:
    tensors = [x for x in call.tensors if len(x.shape) > 2 and x.size]
    if call.name.endswith("convolution_backward_input") and len(tensors) == 2:
        return _input_gradient(*tensors)
    order = next((x for name, x in _LISTS.items() if re.match(name, call.name)), None)
    backward = call.name.endswith("backward")
    if not order or len(tensors) < 2 + backward:
        return "its arguments do not show its input and its filters"
    x, weights = tensors[backward : backward + 2]
    lists = [tuple(map(int, re.findall(r"\d+", s))) for s in call.scalars if _NUMBERS.fullmatch(s)]
    if backward and len(lists) == 4:  # no bias
        lists.insert(0, ())
    axes = len(x.shape) - 2
    given = {
        name: own * axes if len(own) == 1 else own
        for name, own in zip(order.split(), lists, strict=False)
        if name not in ("bias", "kernel")
    }
    given.setdefault("output_padding", (0,) * axes)
    if len(given) < 4 or {len(weights.shape) - 2, *map(len, given.values())} != {axes}:
        return "its stride and padding were not recorded"
    flag = next((s for s in call.scalars if s in ("True", "False")), "")
    transposed = "transpose" in call.name or (
        call.name.startswith("convolution") and flag == "True"
    )
    wanted = next((m.groups()[:2] for s in call.scalars if (m := _FLAGS.fullmatch(s))), ())
    gradients = tuple(x == "True" for x in wanted)
    if 0 in given["stride"] or (backward and not any(gradients)):
        return "its arguments are not understood"
    groups = next((int(s) for s in call.scalars[::-1] if re.fullmatch(r"[1-9]\d{0,8}", s)), 1)
    groups = groups if transposed else max(x.shape[1] // weights.shape[1], 1)
    return _counted(x, weights, given, groups, transposed, gradients)


def _output(x: Tensor, weights: Tensor, given: dict[str, Numbers], transposed: bool) -> list[int]:
    settings = (given[name] for name in ("stride", "padding", "dilation", "output_padding"))
    return [
        (size - 1) * stride - 2 * padding + dilation * (taps - 1) + extra + 1
        if transposed
        else max((size + 2 * padding - dilation * (taps - 1) - 1) // stride + 1, 0)
        for size, taps, stride, padding, dilation, extra in zip(
            x.shape[2:], weights.shape[2:], *settings, strict=True
        )
    ]


def _counted(
    x: Tensor,
    weights: Tensor,
    given: dict[str, Numbers],
    groups: int,
    transposed: bool,
    gradients: tuple[bool, ...],  # of the input and of the filters; empty in the forward pass
) -> OperatorWork:
    output = _output(x, weights, given, transposed)
    channels = weights.shape[1] * groups if transposed else weights.shape[0]
    m, taps = x.shape[0] * prod(x.shape[2:] if transposed else output), prod(weights.shape[1:])
    filters = weights.shape[0] // groups
    written = x.shape[0] * channels * prod(output) * x.item_bytes
    passes = sum(gradients) or 1
    # A 1x1 filter with a stride skips most of its input.
    read = x.bytes if transposed else min(x.bytes, m * taps * groups * x.item_bytes)
    names = [name for name, wanted in zip(("input", "filter"), gradients, strict=False) if wanted]
    words = (
        f"{x.dims} * {weights.dims}",
        *(
            f"{name} {'x'.join(map(str, given[name]))}"
            for name, plain in (("stride", 1), ("padding", 0), ("dilation", 1))
            if set(given[name]) != {plain}
        ),
        *[f"{groups} groups"] * (groups > 1),
        *["transposed"] * transposed,
        *[f"{' and '.join(names)} gradient"] * bool(names),
    )
    more = ("groups", groups), ("transposed", transposed), ("gradients", gradients)
    channels_last = x.strides[1:2] == (1,) and x.shape[1] > 1 and prod(x.shape[2:]) > 1
    return OperatorWork(
        "convolution",
        ", ".join(words),
        x.dtype,
        2 * m * weights.size * passes,
        (read + weights.bytes) * passes + written,
        (groups, m, taps, filters) if transposed else (groups, m, filters, taps),
        layout=("channels last" if channels_last else "channels first") * bool(x.strides),
        recipe=Recipe("convolution", (x, weights), (*given.items(), *more)),
    )


def _input_gradient(gradient: Tensor, weights: Tensor) -> OperatorWork:
    """Early versions of PyTorch record no strides, but this one needs none."""
    m, taps = gradient.size // gradient.shape[1], prod(weights.shape[1:])
    return OperatorWork(
        "convolution",
        f"{gradient.dims} * {weights.dims}, input gradient",
        gradient.dtype,
        2 * m * weights.size,
        gradient.bytes + weights.bytes + m * weights.shape[1] * gradient.item_bytes,
        (1, m, taps, weights.shape[0]),
    )
