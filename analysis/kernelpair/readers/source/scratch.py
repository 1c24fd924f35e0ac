"""A temporary folder that goes away even when the process that made it is killed."""

from __future__ import annotations

import errno
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kernelpair.support.errors import InputError

# Standard input closes when we end, however we end. Quitting the app kills its readers outright,
# and what they keep here can be gigabytes.
_SWEEPER = 'read _; [ -d "$1" ] && sleep 1 && rm -rf -- "$1"'


@contextmanager
def scratch_folder(source: str) -> Iterator[Path]:
    try:
        folder = tempfile.TemporaryDirectory(prefix="kernelpair-")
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
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        cause = f"Reading it needs more room than {tempfile.gettempdir()} has."
        remedy = "Free some space there, or point TMPDIR at another folder."
        raise InputError(source, cause, remedy) from None
