"""Recognizes a snapshot, which holds a Profile and so is no reader's to read."""

from __future__ import annotations

import re

from kernelpair.readers.source.stream import Source
from kernelpair.support.errors import InputError

_FIRST_KEY = re.compile(rb'\s*\{\s*"kernelpair_snapshot"')
_MOST_BYTES = 1 << 28


class SnapshotFound(InputError):
    """Whoever can use a snapshot catches this. To the others it is a refusal."""

    text: bytes | None = None  # None where it could not be unpacked whole


def refuse_snapshot(source: Source) -> None:
    # Damage may hide the first key.
    if _FIRST_KEY.match(source.head) or (source.path.endswith(".kpair") and source.broken):
        found = SnapshotFound(source.path, "It is a snapshot, without events.", "Name a trace.")
        text = bytearray()
        for block in source.blocks():
            if len(text := text + block) > _MOST_BYTES:
                raise found
        found.text = None if source.broken else bytes(text)
        raise found
