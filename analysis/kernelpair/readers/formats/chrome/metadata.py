"""Devices and ranks, from the text around the events and from how a merger labelled them."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import orjson

from kernelpair.model.trace import Device
from kernelpair.readers.formats.repair import Parser, TooDeepError
from kernelpair.readers.recording import Pool, Recording, Stream, Thread
from kernelpair.readers.vendors import identify
from kernelpair.support.arrays import used

_AMD_KEYS = ("roctracer_version", "rocprofiler-sdk_version", "hip_runtime_version")
_NVIDIA_KEYS = ("cupti_version", "cuda_runtime_version")
_KEYS = ("deviceProperties", "distributedInfo", "filteredByVisibility", *_AMD_KEYS, *_NVIDIA_KEYS)
_RANK_LABEL = re.compile(r"\[[^\]0-9]*([0-9]{1,9})[^\]]*\]|(?i:rank)[ _]?([0-9]{1,9})")


def read_metadata(header: bytes, footer: bytes = b"]}") -> dict[str, Any]:
    """The top-level values that we use. Damage to one does not cost the others."""
    found: dict[str, Any] = {}
    for text, whole in ((footer, b'{"":[' + footer), (header, header + b"]}")):
        try:
            values = orjson.loads(whole)
        except ValueError:
            values = _search(text.decode(errors="replace"))
        if isinstance(values, dict):
            found |= {key: values[key] for key in _KEYS if key in values}
    return found


def _search(text: str) -> dict[str, Any]:
    found = {}
    for key in _KEYS:
        if match := re.search(rf'"{key}"\s*:\s*(?=[\[{{0-9])', text):
            try:
                found[key] = Parser(text[match.end() : match.end() + (1 << 20)]).value(depth=1)
            except TooDeepError:
                continue
    return found


def devices_in(metadata: dict[str, Any]) -> dict[int, Device]:
    listed = metadata.get("deviceProperties")
    entries = [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
    devices: dict[int, Device] = {}
    for position, entry in enumerate(entries or [{}]):
        vendor = "NVIDIA" if any(key in metadata for key in _NVIDIA_KEYS) else ""
        if _whole(entry.get("warpSize")) == 64 or any(key in metadata for key in _AMD_KEYS):
            vendor = "AMD"
        index = position if (given := _whole(entry.get("id"))) is None else given
        keys = ("numSms", "totalGlobalMem", "computeMajor", "computeMinor")
        units, memory, major, minor = (_whole(entry.get(key)) for key in keys)
        name, capability = str(entry.get("name") or ""), f"{major}.{minor or 0}" if major else ""
        given_device = Device(index, name, vendor, "", units or None, memory or None, capability)
        device = identify(index, {index: given_device})
        devices.setdefault(index, replace(device, runtime=_runtime(device.vendor, metadata)))
    return devices


def _runtime(vendor: str, metadata: dict[str, Any]) -> str:
    cuda = _whole(metadata.get("cuda_runtime_version")) or 0
    hip = _whole(metadata.get("hip_runtime_version")) or cuda  # one exporter files it under CUDA
    if vendor == "AMD":
        return f"HIP {hip // 10_000_000}.{hip // 100_000 % 100}" if hip >= 10_000_000 else ""
    return f"CUDA {cuda // 1000}.{cuda % 1000 // 10}" if cuda else ""


def rank_in(metadata: dict[str, Any]) -> int | None:
    info = metadata.get("distributedInfo")
    return _whole(info.get("rank")) if isinstance(info, dict) else None


def _whole(value: object) -> int | None:
    digits = re.fullmatch(r"\s*([0-9]{1,18})(\.0*)?\s*", str(value))
    return int(digits[1]) if digits else None


def separate_ranks(recording: Recording) -> None:
    """Give a merged trace's streams and threads their ranks, and drop the streams' pids."""
    ranks = _labelled_ranks(
        {s.process or "" for s in recording.streams} | {t.process for t in recording.threads}
    ) or _ranks_sharing_a_stream(recording)
    # GPU annotations have only a pid, which a merger may have changed; kernels name their device.
    has_events = used(recording.events["stream"], len(recording.streams))
    devices = {s.process: s.device for s in compress(recording.streams, has_events)}
    streams: Pool[Stream] = Pool()
    numbers = streams.indices(
        Stream(
            s.device if is_named else devices.get(s.process, s.device),
            s.stream,
            rank=ranks.get(s.process or "", s.rank),
        )
        for s, is_named in zip(recording.streams, has_events, strict=True)
    )
    recording.events.renumber("stream", numbers)
    recording.gpu_annotations.renumber("stream", numbers)
    threads: Pool[Thread] = Pool()
    numbers = threads.indices(
        t._replace(rank=ranks.get(t.process, t.rank)) for t in recording.threads
    )
    for table in (recording.calls, recording.spans, recording.frames):
        table.renumber("thread", numbers)
    recording.streams, recording.threads = streams, threads


def _labelled_ranks(pids: set[str]) -> dict[str, int]:
    """`[TP02-DP01] 0` is rank 2, unless another label starts with that number too."""
    labels = {pid: label for pid in pids if (label := _RANK_LABEL.match(pid))}
    numbers = {label[0]: int(label[1] or label[2]) for label in labels.values()}
    if len(set(numbers.values())) < len(numbers):
        numbers = {label: rank for rank, label in enumerate(sorted(numbers))}
    return {pid: numbers[label[0]] for pid, label in labels.items()}


def _ranks_sharing_a_stream(recording: Recording) -> dict[str, int]:
    """Ranks that each see their GPU as device 0 differ only in the pid that a merger gave them."""
    sizes = np.bincount(recording.events["stream"], minlength=len(recording.streams))
    # A pid that few events have is damage, not a rank.
    busy = compress(recording.streams, sizes > max(1, 0.01 * sizes.max(initial=0)))
    users: dict[tuple[int, int, int | None], set[str]] = defaultdict(set)
    for stream in busy:
        users[stream.device, stream.stream, stream.rank].add(stream.process or "")
    if all(len(pids) == 1 for pids in users.values()):
        return {}
    pids = sorted({s.process or "" for s in recording.streams}, key=lambda pid: (len(pid), pid))
    return {pid: rank for rank, pid in enumerate(pids)}
