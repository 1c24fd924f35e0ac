"""Any change of behaviour fails here. If it is meant, rewrite the files and read their diff."""

import pytest

from tests.golden.outputs import REPORTS, SAMPLES, digest_line, recorded_digests, reports


@pytest.mark.parametrize("sample", SAMPLES)
def test_reports_of_the_samples(sample):
    changed = [x for x, text in reports(sample).items() if text != (REPORTS / x).read_text()]
    assert not changed, "python -m tests.golden.outputs reports, then git diff"


@pytest.mark.parametrize(("case", "line"), recorded_digests().items(), ids=recorded_digests())
def test_launches_of_the_real_traces(real_traces, case, line):
    assert digest_line(real_traces, case) == line
