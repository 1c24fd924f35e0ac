"""Numbers as spreadsheets write them: `1,280`, `1.280,5`, `1 280`, `1.28E+03`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

# A no-break space in a Windows code page reaches us as U+FFFD.
_NOISE = str.maketrans("\u2212", "-", "'\u2019\"= \t\ufffd")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
OTHER_MARK = {".": ",", ",": "."}
_GRAMMAR = {
    mark: re.compile(
        rf"([+-]?)([0-9]{{0,25}}|[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{2,3}}){{0,8}}[{other}][0-9]{{3}})"
        rf"(?:[{mark}]([0-9]{{0,25}}))?(?:[eE]([+-]?[0-9]{{1,2}}))?"
    )
    for mark, other in OTHER_MARK.items()
}


def _bare(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).translate(_NOISE)


def parse(cell: str, decimal_mark: str) -> tuple[int, int] | None:
    """The number as digits and a power of ten: `1.280` is (1280, -3). Exact, unlike a float."""
    match = _GRAMMAR[decimal_mark].fullmatch(_bare(cell))
    if not match or not (match[2] or match[3]):
        return None
    sign, whole, fraction, exponent = match.groups("")
    digits = int(sign + whole.replace(OTHER_MARK[decimal_mark], "") + fraction)
    return digits, int(exponent or 0) - len(fraction)


def scaled(digits: int, power: int) -> int:
    """`digits * 10**power`, to the nearest integer."""
    scale: int = 10 ** abs(power)
    return digits * scale if power >= 0 else (2 * digits + scale) // (2 * scale)


def decimal_marks(cells: Iterable[str]) -> list[str]:
    """For each cell that can be read in only one way, the decimal mark that it needs."""
    marks = []
    for cell in cells:
        if "." in cell or "," in cell:
            fitting = [mark for mark in OTHER_MARK if parse(cell, mark)]
            marks += fitting if len(fitting) == 1 else []
    return marks


def doubtful_mark(cell: str) -> str:
    """The mark in `1,280` or `1.280`, which may set off thousands or decimals. Else empty."""
    match = _THOUSANDS.fullmatch(_bare(cell))
    return match[1] if match else ""


def whole_number(cell: str, decimal_mark: str | None) -> int | None:
    """An id or a size: `1,024` is 1024, and `1.000` is 1 where the point marks decimals."""
    doubtful = doubtful_mark(cell)
    likeliest = decimal_mark if decimal_mark and cell.endswith("000") else None
    likeliest = likeliest or (OTHER_MARK[doubtful] if doubtful else decimal_mark or ".")
    number = parse(cell, likeliest) or parse(cell, OTHER_MARK[likeliest])
    if number is None or number[1] > 0:  # `1.2E+07` has lost its last digits
        return None
    return value if abs(value := scaled(*number)) < 2**63 else None
