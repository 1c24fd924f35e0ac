"""Takes out of a trace's text whatever tells of the machine that recorded it."""

from __future__ import annotations

import re

from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import CODES, SECTIONS

_FRAME = re.compile(r".*[/\\]([^/\\]+\(\d+\): .*)")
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


def message_of(warning: TraceWarning) -> str:
    """Warnings about files quote their names, which profilers make from the host's."""
    code = CODES[warning.code]
    return code.meaning if code in SECTIONS["Files and ranks"] else scrubbed(warning.message)
