"""Reads the step annotations that serving engines and PyTorch write."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Label:
    phase: str = ""  # empty where the annotation does not say
    batch: int | None = None
    tokens: int | None = None
    family: int = 0  # where a trace has several kinds of label, the lowest family is used
    text: str = ""
    context: int | None = None
    joins: Literal["", "next", "previous"] = ""  # a draft model's pass is part of that step

    @property
    def is_one_step(self) -> bool:
        """An engine's step stays whole, with its micro-batches and its draft model."""
        return self.batch is not None and self.phase != "diffusion"


def _requests(prefill: int, decode: int, tokens: int | None) -> Label:
    phase = "mixed" if prefill and decode else "prefill" if prefill else "decode" if decode else ""
    return Label(phase, prefill + decode, tokens)


def _vllm(match: re.Match[str]) -> Label:
    prefill, prefill_tokens, decode, decode_tokens = map(int, match.groups())
    return _requests(prefill, decode, prefill_tokens + decode_tokens)


def _early_vllm(match: re.Match[str]) -> Label:
    new, cached = map(int, match.groups())
    # Later chunks of a prefill are "cached" too, so with no new request the kernels decide.
    return _requests(new, cached, None) if new else Label(batch=cached)


def _tensorrt(match: re.Match[str]) -> Label:
    prefill, decode = int(match[1]), int(match[3])
    tokens = int(match[2]) + decode if match[2] else None if prefill else decode
    return _requests(prefill, decode, tokens)


def _with_fields(match: re.Match[str]) -> Label:
    """SGLang's `step[EXTEND bs=2 toks=9]` and ATOM's `decode[bs=117/128 tok=117]`."""
    mode = match[1].lower()
    phase = {"extend": "prefill", "split_prefill": "prefill"}.get(mode, mode)
    fields = {key: int(value) for key, value in re.findall(r"(\w+)=(\d{1,18})", match[2])}
    batch = fields.get("bs")
    tokens = fields.get("toks", fields.get("tok", batch if phase == "decode" else None))
    if mode.startswith("draft"):
        return Label("decode", batch, joins="previous" if "extend" in mode else "next")
    return Label("decode" if mode.endswith("verify") else phase, batch, tokens)


_N = r"(\d{1,18})"
_SPELLINGS: list[tuple[str, Callable[[re.Match[str]], Label]]] = [
    (r"step\[([A-Za-z_\d]+)(.*)\]", _with_fields),
    (rf"execute_(?:\d+_)?context_{_N}\((?:sq)?{_N}.*?\)_generation_{_N}\((?:sq)?{_N}.*", _vllm),
    (rf"execute_new_{_N}_cached_{_N}", _early_vllm),
    (
        rf"\[Executor\] _forward_step.*?: {_N} ctx reqs, (?:{_N} ctx tokens, )?{_N} gen reqs.*",
        _tensorrt,
    ),
    (r"(prefill|decode|mixed)\[(.*)\]", _with_fields),
    (rf"execute_diffusion_{_N}_.*", lambda match: Label("diffusion", int(match[1]))),
    (r"(prefill|decode|mixed)_batch", lambda match: Label(match[1])),
    (r"(?i)(prefill|decode)(?:[ _#:]*(?:step)?[ _#:]*\d*)", lambda match: Label(match[1].lower())),
    (r"scheduler\.run_batch|scheduler_step|gpu_model_runner: preprocess", lambda _: Label()),
    (r"gpu_model_runner: forward", lambda _: Label()),
    (r"ProfilerStep#\d+", lambda _: Label()),
    (r"(?i)(?:train[_ ]?)?(?:step|iter|iteration|batch)[ _#:=]*\d+", lambda _: Label()),
]
_CONTEXT = re.compile(rf"(?<![a-z])sk=?{_N}")
_CAPTURE = re.compile(r"capture_\d+_\w+")
CAPTURE_PHASE = "graph capture"


def read_label(text: str) -> Label | None:
    """What a step annotation says, or None for any other annotation."""
    name = text.lstrip(":")  # Nsight puts an empty domain in front
    if _CAPTURE.fullmatch(name):
        return Label(CAPTURE_PHASE, family=-1, text=text)
    for family, (spelling, read) in enumerate(_SPELLINGS):
        if match := re.fullmatch(spelling, name):
            context = sum(map(int, _CONTEXT.findall(name))) or None
            return replace(read(match), family=family, text=text, context=context)
    return None
