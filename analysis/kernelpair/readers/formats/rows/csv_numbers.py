"""Numbers as spreadsheets write them: `1,280`, `1.280,5`, `1 280`, `1.28E+03`."""

from __future__ import annotations

import re
from collections.abc import Iterable

_FULL_WIDTH = "".join(map(chr, range(0xFF0B, 0xFF1A)))
# A no-break space in a Windows code page reaches us as U+FFFD.
_NOISE = str.maketrans(
    f"\u2212{_FULL_WIDTH}", "-+,-./0123456789", "'\u2019\"= \t\u00a0\u202f\u2009\ufffd"
)
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_OTHER = {".": ",", ",": "."}
_GRAMMAR = {
    mark: re.compile(
        rf"([+-]?)([0-9]{{0,25}}|[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{2,3}}){{0,8}}[{other}][0-9]{{3}})"
        rf"(?:[{mark}]([0-9]{{0,25}}))?(?:[eE]([+-]?[0-9]{{1,2}}))?"
    )
    for mark, other in _OTHER.items()
}


def parse(cell: str, decimal_mark: str) -> tuple[int, int] | None:
    """The number as digits and a power of ten: `1.280` is (1280, -3). Exact, unlike a float."""
    match = _GRAMMAR[decimal_mark].fullmatch(cell.translate(_NOISE))
    if not match or not (match[2] or match[3]):
        return None
    sign, whole, fraction, exponent = match.groups("")
    digits = int(sign + whole.replace(_OTHER[decimal_mark], "") + fraction)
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
            fitting = [mark for mark in _OTHER if parse(cell, mark)]
            marks += fitting if len(fitting) == 1 else []
    return marks


def doubtful_mark(cell: str) -> str:
    """The mark in `1,280` or `1.280`, which may set off thousands or decimals. Else empty."""
    match = _THOUSANDS.fullmatch(cell.translate(_NOISE))
    return match[1] if match else ""


def other_mark(mark: str) -> str:
    return _OTHER[mark]


def whole_number(cell: str, decimal_mark: str | None) -> int | None:
    """An id or a size. With no known decimal mark, `1,024` can only be a thousand and more."""
    doubtful = doubtful_mark(cell)
    likeliest = decimal_mark if decimal_mark and cell.endswith("000") else None
    likeliest = likeliest or (_OTHER[doubtful] if doubtful else decimal_mark or ".")
    number = parse(cell, likeliest) or parse(cell, _OTHER[likeliest])
    if number is None or number[1] > 0:  # `1.2E+07` has lost its last digits
        return None
    return value if abs(value := scaled(*number)) < 2**63 else None
