"""A temporary folder that goes away even when the process that made it is killed."""

from __future__ import annotations

import errno
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kernelpair.support.errors import InputError

# Standard input closes when we end, however we end. Quitting the app kills its readers outright,
# and what they keep here can be gigabytes.
_SWEEPER = 'read _; [ -d "$1" ] && sleep 1 && rm -rf -- "$1"'


class NoRoomError(InputError):
    """The temporary folder is at fault, and not the file that is being read."""


def no_room(source: str, reason: str) -> NoRoomError:
    try:
        folder = tempfile.gettempdir()
    except OSError:  # it found none in which it could write
        folder = os.environ.get("TMPDIR") or "TMPDIR"
    cause = f"The temporary folder cannot take what reading {source} needs: {reason}."
    return NoRoomError(folder, cause, "Free some space there, or point TMPDIR at another folder.")


@contextmanager
def scratch_folder(source: str) -> Iterator[Path]:
    try:
        folder = tempfile.TemporaryDirectory(prefix="kernelpair-")
    except OSError:
        raise no_room(source, "it is full or cannot be written to") from None
    try:
        with (
            subprocess.Popen(
                ["/bin/sh", "-c", _SWEEPER, "sh", folder.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            ),
            folder,
        ):
            yield Path(folder.name)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise no_room(source, os.strerror(error.errno).lower()) from None
