"""Text, Markdown and HTML."""

import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

import kernelpair
from kernelpair import InputError, trend
from kernelpair.reports import TABLES, Scope, render
from kernelpair.support.text import duration, printable, stacks_in_words
from kernelpair.tables.core.words import with_calls
from sample_traces.generator import Model, write_trace

FORMATS = ["text", "md", "html"]


class Page(HTMLParser):
    """What a browser would make of some HTML: its tags, its table rows and its visible text."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.tables, self.pieces = [], set(), [], []
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append(0)
        elif tag in ("td", "th"):
            self.tables[-1][-1] += 1
        if tag in ("td", "th", "br", "div"):
            self.pieces.append(" ")

    def handle_data(self, data):
        if self.cdata_elem is None and self.tags[-1:] != ["title"]:
            self.pieces.append(data)


def written(comparison, format, width=None, **scope):
    return "".join(render(comparison, format, scope=Scope(**scope), width=width))


def page(comparison, format, **scope):
    text = written(comparison, format, **scope)
    return Page(MarkdownIt().enable("table").render(text) if format == "md" else text)


def seen(comparison, format, **scope):
    if format == "text":
        return " ".join(written(comparison, format, **scope).split())
    return page(comparison, format, **scope).text


def words(text):
    return " ".join(printable(text).split())


@pytest.mark.parametrize("format", FORMATS)
def test_the_verdict_comes_first_and_nothing_that_qualifies_it_is_lost(any_comparison, format):
    text = seen(any_comparison, format)
    verdict, names = any_comparison.verdict, any_comparison.traces.values()
    title = " against ".join(words(trace.profile.name) for trace in names)
    assert (
        text.removeprefix(f"{title} ")
        .removeprefix(f"{verdict.phase}: ")
        .startswith(f"{verdict.text} {verdict.caveat}".strip())
    )
    assert text.count(verdict.text) == 1
    for phase in any_comparison.phases:
        assert phase.verdict.text in text
        assert all(code.remark in text for code in phase.verdict.codes)
        for measure in (phase.times.kernel, phase.times.busy, phase.times.idle, phase.times.wall):
            assert not measure.a_us or duration(measure.a_us) in text
    for warning in any_comparison.warnings:
        assert warning.code in text
        assert words(warning.message) in text and words(warning.suggestion) in text


@pytest.mark.parametrize("format", FORMATS)
def test_the_three_findings_and_throughput_are_shown(fusing, format):
    text, phase = seen(fusing, format), fusing.phases[0]
    assert phase.fusion[0].message in text
    assert phase.same_kernels[0].name in text
    assert phase.opportunities[0].remedy in text and "estimates" in text
    assert "TFLOP/s" in text
    assert "if causal" in seen(fusing, format, table="pairs")


@pytest.mark.parametrize("format", FORMATS)
def test_gaps_within_noise_are_marked(serving, format):
    pairs = [pair for phase in serving.phases for layer in phase.layers for pair in layer.pairs]
    noisy = sum(pair.times.within_noise and pair.times.gap_us != 0 for pair in pairs)
    assert seen(serving, format, table="pairs").count("within noise") >= noisy > 0


@pytest.mark.parametrize("format", FORMATS)
def test_a_withheld_verdict_is_followed_by_its_reason_and_by_no_causes(withheld, fusing, format):
    text = seen(withheld, format)
    for confident in ("Where the difference", "compute", "A-B", "A/B", "Fusion differences"):
        assert confident in seen(fusing, format) and confident not in text
    assert text.index("Half of the kernels are gone") < text.index("GPU busy")


@pytest.mark.parametrize("format", FORMATS)
def test_one_trace_has_no_b(alone, format):
    for table in (None, *set(TABLES) - {"launches"}):
        assert not re.search(r"(?<![\w/])B\b", seen(alone, format, table=table)), table


@pytest.mark.parametrize("format", FORMATS)
def test_a_view_says_what_it_leaves_out_and_keeps_the_warnings(hostile, format):
    text = seen(hostile, format, table="operations", filter="attention")
    assert 'Only rows that match "attention"' in text
    assert "gemm" not in text[text.index("By operation") :][:150]
    assert "ODD" in text


@pytest.mark.parametrize("format", FORMATS)
def test_names_stay_text(hostile, hostile_names, format):
    for table in (None, "kernels", "pairs"):
        assert not re.search("[\x00-\x09\x0b-\x1f]", written(hostile, format, table=table))
    text = seen(hostile, format, table="kernels")
    for site in hostile.a.profile.sites:
        assert words(site.kernel.short_name) in text
    for name in (*hostile_names, hostile.a.profile.name):
        assert words(name) in text


@pytest.mark.parametrize("format", ["md", "html"])
def test_names_add_no_markup(hostile, format):
    found = page(hostile, format)
    assert not {"img", "em", "a"} & set(found.tags)
    assert found.tags.count("script") == (format == "html")
    assert not any(name.startswith("on") for name in found.attributes)
    assert found.tables and all(len(set(cells) - {1}) == 1 for cells in found.tables)


@pytest.mark.parametrize("format", ["md", "html"])
def test_what_is_not_folded_has_the_iteration_its_bars_its_cause_and_its_parts(training, format):
    text = written(training, format).partition("<details")[0]
    text = Page(MarkdownIt().enable("table").render(text) if format == "md" else text).text
    assert "an iteration" in training.verdict.text
    expected = (training.verdict.text, "idle", "forward part", "optimizer part", "Where the")
    assert sorted(expected, key=text.index) == list(expected)
    assert "GPU idle: host work in DataLoader" in text and "called by train" in text
    assert "Give the DataLoader more workers" in text


def test_no_part_of_an_iteration_is_said_to_have_nothing_to_fix(training):
    text = "".join(kernelpair.render(training, "text", table="fixes"))
    assert text.count("What to fix first") == 1 and "None." not in text


def test_the_bars_are_to_scale_and_the_causes_add_up(serving):
    text, wall = written(serving, "text"), serving.verdict.wall
    a, b = (len(bar) for bar in re.findall(r"^[AB]  ([#=+.]+) ", text, re.M))
    assert a / b == pytest.approx(wall.ratio, rel=0.03)
    causes = text[text.index("Where the difference") : text.index("add up to wall time")]
    gaps = re.findall(r"  ([+-][\d.]+) (us|ms)  ", causes)
    assert "smaller parts" in causes
    total = sum(float(size) * (1000 if unit == "ms" else 1) for size, unit in gaps)
    assert total == pytest.approx(wall.gap_us, rel=0.01)


@pytest.mark.parametrize(
    ("sizes", "said"),
    [
        ((2, 2, 2, 2), "4 stacks of 2 layers"),
        ((3, 4, 6), "3 stacks of 3, 4 and 6 layers"),
        ((1, 2, 3, 4, 5, 9), "6 stacks of 1 to 9 layers"),
    ],
)
def test_stacks_are_put_in_words(sizes, said):
    assert stacks_in_words(sizes) == said


def test_a_count_of_calls_is_said_only_where_it_tells_something():
    said = [with_calls("cat", calls) for calls in (0.04, 0.99, 1.02, 2.98)]
    assert said == ["cat (in 4% of cases)", "cat", "cat", "3 x cat"]


def test_markdown_mentions_nobody_and_fits_a_comment(hostile, serving):
    assert "`@team` `#12`" in written(hostile, "md")
    text = written(serving, "md")
    assert len(text) < 30_000
    assert len(re.sub("<details>.*?</details>", "", text, flags=re.S).splitlines()) < 90


def test_html_loads_nothing_and_has_its_charts(serving):
    html = written(serving, "html")
    assert not re.search(r"""src=|href="[^#]|url\(|@import|https?:""", html)
    for chart in ("The mean step", "Busy time by layer", "Wall time by step", "set aside"):
        assert chart in html


@pytest.mark.parametrize("width", [80, 140, None])
def test_text_fits_the_terminal_and_is_ascii(serving, fusing, width):
    for comparison in (serving, fusing):
        text = written(comparison, "text", width)
        assert text.isascii()
        assert max(text.splitlines(), key=len)[width or 100 :] == ""
        assert not re.search(
            r"\w\.\.\w", text[text.index("Where the") : text.index("By operation")]
        )


@pytest.mark.parametrize("width", [80, 100])
def test_a_long_cause_takes_a_line_and_its_numbers_stay_in_their_columns(serving, width):
    phase, name = serving.phases[0], "x" * 40 + " and " + "y" * 20
    ledger = (replace(phase.ledger[0], name=name), *phase.ledger[1:])
    text = written(replace(serving, phases=(replace(phase, ledger=ledger),)), "text", width)
    _, headings, first, second, *_ = text[text.index("Where the difference") :].splitlines()
    assert first == f"  GPU idle: {name}"
    gap = duration(phase.ledger[0].times.gap_us, signed=True)
    assert second[: headings.index("A-B") + 3].endswith(gap)


@pytest.mark.parametrize("format", ["md", "html"])
def test_a_kernel_team_gets_the_full_names_of_both_sides_largest_kernels(serving, format):
    text, pairs = seen(serving, format), serving.phases[0].stacks[0].typical[0].pairs
    for uses in ([x for pair in pairs for x in pair.a], [x for pair in pairs for x in pair.b]):
        assert words(max(uses, key=lambda use: use.time_us).site.kernel.demangled) in text


def test_evidence_adds_to_a_cause_and_denies_no_time_that_it_shows(training, fusing):
    assert "copies and fills" not in seen(training, "text", table="ledger")
    phase = fusing.phases[0]
    pair = next(x for x in phase.layers[1].pairs if x.role == "down")
    only_a = replace(pair, b=())
    phase = replace(phase, layers=(replace(phase.layers[1], pairs=(only_a,)),))
    said = []
    for b_us in (0, 5):
        times = replace(phase.ledger[0].times, a_us=9, b_us=b_us)
        row = replace(phase.ledger[0], kind="compute", pairs=(only_a.id,), times=times)
        said.append(
            seen(replace(fusing, phases=(replace(phase, ledger=(row,)),)), "text", table="ledger")
        )
    assert "only A runs" in said[0] and "A runs" not in said[1]


def test_a_cut_table_says_how_to_see_the_rest(fusing):
    assert "more rows; --table operations lists all" in seen(fusing, "md")
    whole = seen(fusing, "md", table="operations")
    assert all(each.name in whole for each in fusing.phases[0].operations)


@pytest.mark.parametrize(
    ("format", "scope", "remedy"),
    [
        ("pdf", Scope(), "html"),
        ("csv", Scope(table="nope"), "same_kernels"),
        ("json", Scope(table="launches"), "csv"),
        ("md", Scope(phase="nope"), "decode"),
    ],
)
def test_a_wrong_choice_is_refused_before_anything_is_written(serving, format, scope, remedy):
    with pytest.raises(InputError) as refused:
        render(serving, format, scope=scope)
    assert remedy in refused.value.remedy


def test_a_trends_axis_has_the_part_in_which_the_names_differ(tmp_path):
    steps = [Model("dense", layers=2).step("decode")] * 3
    runs = [write_trace(tmp_path / f"nightly-2025-03-{day}.json", steps) for day in (17, 18, 19)]
    html = "".join(render(trend(runs), "html"))
    assert re.findall('"middle">(.*?)<', html)[:3] == ["17", "18", "19"]
    assert html.rindex(" by run") < html.index("<h2>Runs")
