"""Takes out of a trace's text whatever tells of the machine that recorded it."""

from __future__ import annotations

import re

from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import CODES, SECTIONS
from kernelpair.snapshots.stored import Note

_FRAME = re.compile(r".*[/\\]([^/\\]+\(\d+\): .*)")
_SETTING = re.compile(r"(True|False|[-+\d.e, \[\]])*")
_PRIVATE = re.compile(
    r"""\b[a-z][\w+.-]*://[^\s'"]+"""  # a URL
    r"""|[\w.-]+@[\w-]+(?:\.[\w-]+)*"""  # user@host
    r"""|(?:(?<![\w)>\]/])(?:~\w*|\.\.?)?/|\b[A-Za-z]:\\|\\\\)[^\s'"()<>,]+"""  # a path
    r"""|\b\d{1,3}(?:\.\d{1,3}){3}\b|(?<= at )0x[0-9a-f]+"""  # addresses
)


def scrubbed(text: str) -> str:
    """A Python frame keeps its file's name. Other paths go whole: one may end in a user's name."""
    frame = _FRAME.fullmatch(text)
    return _PRIVATE.sub("...", frame[1] if frame else text)


def setting(scalar: str) -> str:
    """Numbers and flags, such as a stride or a mask, are kept. Any other argument is not."""
    return scalar if _SETTING.fullmatch(scalar) else ""


def note_of(warning: TraceWarning) -> Note:
    """Warnings about files quote file names, in which profilers put the host's name."""
    code, message, suggestion = CODES[warning.code], warning.message, warning.suggestion
    if code in SECTIONS["Files and ranks"]:
        message = code.meaning
        if not code.suggestion:  # it was written for this case
            suggestion = "Open the trace itself for the details."
    return Note(warning.code, warning.severity, scrubbed(message), scrubbed(suggestion))
