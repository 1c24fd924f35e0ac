import re
from pathlib import Path

import pytest

from docs.make_warnings import PAGE, page
from kernelpair.model.warnings import CODES

TESTS = Path(__file__).parents[1]


def test_the_manual_lists_the_catalogue():
    assert PAGE.read_text() == page(), "python docs/make_warnings.py"


def test_a_test_asks_for_every_code():
    text = "".join(path.read_text() for path in TESTS.rglob("test_*.py"))
    unasked = sorted(CODES.keys() - set(re.findall(r'\b([A-Z_]+)\b(?!" not in)', text)))
    assert not unasked


@pytest.mark.parametrize("code", CODES.values(), ids=CODES)
def test_an_error_says_why_there_is_no_verdict(code):
    assert ("error" in (code.severity, *code.other_severities)) == bool(code.withholds)
