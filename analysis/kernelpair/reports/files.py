"""Writes a report to a file: all of it or none, and never over a file that was not offered."""

from __future__ import annotations

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from kernelpair.model.trend import Trend
from kernelpair.reports.choices import FORMATS, format_of
from kernelpair.reports.rendering import render
from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath
from kernelpair.tables.core.table import Scope

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison

_EXTENSIONS = re.compile(
    r"(\.(pt|trace|json|gz|zst|xz|bz2|csv|sqlite3?|db|rpd|kpair|nsys-rep))+$", re.I
)
_REMEDIES = {
    errno.ENOSPC: "Free some space, or write to another disk.",
    errno.EDQUOT: "Free some space, or write to another disk.",
    errno.EFBIG: "Write a smaller report, or write to another disk.",
    errno.ENAMETOOLONG: "Choose a shorter name.",
}


class FileExists(InputError):
    """The file is there already, and `overwrite=True` would replace it."""


def default_file_name(comparison: Comparison, format: str = "md") -> str:
    """`kernelpair-<a>-vs-<b>.md`, or `kernelpair-<a>.md` for one trace."""
    stems = (_EXTENSIONS.sub("", trace.profile.name) for trace in comparison.traces.values())
    safe = (re.sub(r"[^A-Za-z0-9_.-]+", "_", stem)[:80].strip("._") or "trace" for stem in stems)
    return f"kernelpair-{'-vs-'.join(safe)}{FORMATS[format].suffixes[0]}"


def export(
    comparison: Comparison | Trend,
    path: FilePath,
    format: str | None = None,
    *,
    table: str | None = None,
    scope: Scope | None = None,
    overwrite: bool = False,
) -> Path:
    """Writes the report and returns where it went. The extension sets the default format.

    Raises FileExists, or another InputError where the file cannot be written.
    """
    target = check_target(path, inputs_of(comparison), overwrite=overwrite)
    pieces = render(comparison, format or format_of(path) or "text", table=table, scope=scope)
    return write_file(path, target, (x.encode(errors="replace") for x in pieces), overwrite)


def inputs_of(result: Comparison | Trend) -> list[str]:
    inputs = [run.path for run in result.runs]
    for profile in () if isinstance(result, Trend) else (x.profile for x in result.traces.values()):
        inputs += [profile.trace.path, *(rank.path for rank in profile.ranks)]
        inputs += [part.path for part in profile.trace.parts]
        inputs += [profile.execution_trace.path] if profile.execution_trace else []
    return inputs + [str(archive) for each in inputs for archive in Path(each).parents]


def write_file(path: FilePath, target: Path, pieces: Iterable[bytes], overwrite: bool) -> Path:
    """`target` is what `check_target` made of `path`."""
    try:
        if target.exists() and not target.is_file():  # a pipe or a device
            with target.open("wb") as file:
                file.writelines(pieces)
        else:
            _write_whole(target.resolve(), pieces, overwrite)
    except FileExistsError:
        raise _exists(path) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise write_error(path, error) from error
    return target


def check_target(path: FilePath, inputs: Iterable[FilePath], *, overwrite: bool) -> Path:
    """The absolute path of a report, once every refusal that can be foreseen is ruled out."""
    if not os.fspath(path) or "\0" in os.fspath(path):
        raise InputError("report", "This is not a file name.", "Give the report a name.")
    target = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's raises on ~nobody)
    try:
        if target.is_dir() or os.fspath(path).endswith(os.sep):
            raise InputError(path, "This names a folder.", "Add a file name for the report.")
        if not target.parent.is_dir():
            cause = "Its folder does not exist."
            raise InputError(path, cause, "Create the folder, or choose another path.")
        if target.is_file():
            if any(Path(each).exists() and target.samefile(each) for each in inputs):
                cause = "This is an input of the comparison, and inputs are never overwritten."
                raise InputError(path, cause, "Choose another name for the report.")
            if not overwrite and target.stat().st_size:  # `mktemp` leaves an empty file to fill
                raise _exists(path)
        elif not target.exists() and not os.access(target.parent, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, "Its folder is not writable")
    except OSError as error:
        raise write_error(path, error) from error
    return target


def write_error(path: FilePath, error: OSError) -> InputError:
    reason = error.strerror or str(error)
    remedy = _REMEDIES.get(error.errno or 0, "Choose a folder that you can write to.")
    cause = f"The report could not be written: {reason[:1].lower()}{reason[1:]}."
    return InputError(path, cause, remedy)


def _exists(path: FilePath) -> FileExists:
    return FileExists(path, "The file exists.", "Choose another name, or ask to overwrite it.")


def _write_whole(target: Path, pieces: Iterable[bytes], overwrite: bool) -> None:
    # A folder, since a file made by `tempfile` would be private whatever the umask says.
    with tempfile.TemporaryDirectory(".part", ".kernelpair-", target.parent, True) as folder:
        draft = Path(folder, "report")
        with draft.open("wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())  # network disks report a full quota only here
        with suppress(OSError):  # no file yet, or a file system without modes
            shutil.copymode(target, draft)
        if not overwrite:
            try:
                os.link(draft, target)  # unlike a rename, fails if a file came in the meantime
                return
            except OSError:  # that, an empty file, or a file system without links
                if target.exists() and target.stat().st_size:
                    raise FileExistsError from None
        draft.replace(target)
