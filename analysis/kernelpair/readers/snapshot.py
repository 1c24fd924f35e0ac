"""Recognizes a snapshot, which the pipeline opens: it holds a Profile, and not a Trace."""

from __future__ import annotations

import re

from kernelpair.readers.source.stream import Source
from kernelpair.support.errors import InputError

_FIRST_KEY = re.compile(rb'\s*\{\s*"kernelpair_snapshot"')
_MOST_BYTES = 1 << 28


class SnapshotFound(InputError):
    """The pipeline catches this and opens the snapshot. Inside a folder it stays an error."""

    text: bytes | None = None  # None where it could not be unpacked whole


def refuse_snapshot(source: Source) -> None:
    # Damage may hide the first key.
    if _FIRST_KEY.match(source.head) or (source.path.endswith(".kpair") and source.broken):
        cause = "It is a snapshot, which is not read from a folder or an archive."
        found = SnapshotFound(source.path, cause, "Name each snapshot, as in folder/*.kpair.")
        text = bytearray()
        for block in source.blocks():
            text += block
            if len(text) > _MOST_BYTES:
                raise found
        found.text = None if source.broken else bytes(text)
        raise found
