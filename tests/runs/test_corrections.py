"""Corrections: in the file, on the command line and in the app."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import kernelpair
from kernelpair import InputError, Options, compare
from kernelpair.corrections.file import read_corrections
from kernelpair.model.corrections import KernelIs, Pin
from kernelpair.reports.corrections import save
from sample_traces.generator import Model
from tests.ui.conftest import recorded, start  # noqa: F401 (fixtures)

STEP = Model(layers=3).step()
ACTIVATION = next(k.name for k in STEP if k.op == "activation")
CACHE = next(k.name for k in STEP if k.op == "kv_cache")
UNKNOWN = 'k7<"a", \\b>'


@pytest.fixture(scope="module")
def paths(record):
    """B's activation has a name that says nothing."""
    renamed = [replace(k, name=UNKNOWN) if k.name == ACTIVATION else k for k in STEP]
    return record([STEP] * 4, "before"), record([renamed] * 4, "after")


@pytest.fixture
def corrected(paths, profile_of, tmp_path):
    """Compares traces that were read without corrections, as the app does."""
    profiles = [profile_of(path) for path in paths]

    def corrected(text, order=1):
        (tmp_path / "c.toml").write_text(f"version = 2\n{text}")
        return compare(*profiles[::order], Options(corrections=tmp_path / "c.toml"))

    return corrected


def entry(table, **fields):
    return f"[[{table}]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in fields.items())


def said(result, code):
    return " ".join(warning.message for warning in result.warnings if warning.code == code)


def pair_of(result, name, side="b"):
    pairs = result.phases[0].layers[2].pairs
    return next(x for x in pairs if name in [use.site.kernel.name for use in getattr(x, side)])


def test_a_kernel_is_what_the_user_says_and_the_file_is_named(corrected):
    assert pair_of(corrected(""), UNKNOWN).b[0].site.kernel.op == "other"
    result = corrected(
        entry("kernels", name=UNKNOWN, op="sort") + entry("kernels", name=UNKNOWN, op="activation")
    )
    assert pair_of(result, UNKNOWN).b[0].site.kernel.op == "activation"
    assert "[[kernels]] 1 of" in said(result, "MATCHES_NOTHING")
    for format in ("text", "md", "html", "json"):
        words = "".join(kernelpair.render(result, format)).split()
        assert "c.toml changed this result" in " ".join(words)


@pytest.mark.parametrize("order", [1, -1])
def test_pairs_are_parted_and_pinned_in_every_layer_whichever_trace_comes_first(corrected, order):
    plain = corrected("")
    here, there = pair_of(plain, UNKNOWN).key, pair_of(plain, CACHE).key
    text = entry("pairs", together=False, a=ACTIVATION, a_at=here, b=UNKNOWN, b_at=here)
    before, after = "ab"[::order]
    parted = pair_of(corrected(text, order), UNKNOWN, after)
    assert (parted.match, parted.reason) == (f"only_{after}", "parted by you")

    text += entry("pairs", together=True, a=CACHE, a_at=there, b=UNKNOWN, b_at=here + "'")
    result = corrected(text, order)
    pinned = pair_of(result, UNKNOWN, after)
    assert getattr(pinned, before)[0].site.kernel.name == CACHE
    assert pair_of(result, CACHE, after).match == f"only_{after}"
    phase = result.phases[0]
    pairs = [pair for layer in phase.layers for pair in layer.pairs]
    assert sum(pair.reason == "pinned by you" for pair in pairs) == 3
    assert sum(pair.times.of(after) for pair in pairs) == pytest.approx(
        plain.phases[0].times.busy.b_us
    )
    assert all(len({x.key for x in layer.pairs}) == len(layer.pairs) for layer in phase.layers)
    assert not said(result, "MATCHES_NOTHING")


def test_a_phase_is_named_for_some_steps_or_one_trace(corrected):
    result = corrected(entry("phases", found="decode", name="draft", last_step=1))
    assert {phase.name: phase.steps_b for phase in result.phases} == {
        "draft": (0, 1),
        "decode": (2, 3),
    }
    result = corrected(entry("phases", found="decode", name="verify", trace="after*"))
    assert result.phases[0].name == "decode vs verify"


def test_a_layer_marker_is_one_sides(corrected):
    result = corrected(entry("layers", marker="k7", trace="after*"))
    assert [x.profile.layer_source == "--layer-marker" for x in (result.a, result.b)] == [
        False,
        True,
    ]
    assert said(result, "CORRECTED")


@pytest.mark.parametrize(
    "text",
    [
        entry("kernels", name="absent", op="gemm"),
        entry("pairs", together=True, a="x", a_at="y", b="x", b_at="y"),
        entry("phases", found="prefill", name="x"),
        entry("layers", marker="k7", trace="other.json"),
        entry("rules", match="absent", op="gemm"),
    ],
)
def test_what_matches_nothing_is_warned_of_and_changes_nothing(corrected, text):
    result = corrected(text)
    assert f"{text.split()[0]} 1 of" in said(result, "MATCHES_NOTHING")
    assert not said(result, "CORRECTED")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[kernels", "not valid TOML"),
        (entry("kernels", name="x", op="gem"), r"\[\[kernels\]\] 1 is wrong: the operation `gem`"),
        (entry("kernels", name="x"), "missing required field `op`"),
        (entry("layers", marker="x", trase="y"), "`trase` is none of"),
        (entry("layers", marker="("), "not a regular expression"),
        (entry("phases", found="x", name="\x1b"), "a phase's name"),
        ("pairs = 3", r"\[\[pairs\]\] 1 is wrong"),
        (entry("pares", a="x"), "unknown key `pares`"),
    ],
)
def test_mistakes_are_refused_with_their_place(corrected, text, cause):
    with pytest.raises(InputError, match=f"c.toml: .*{cause}"):
        corrected(text)


def test_the_command_finds_the_file_and_python_does_not(command, paths, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rules = entry("rules", match="k7", op="activation") + entry("rules", match="absent", op="gemm")
    Path("kernelpair.toml").write_text(f"version = 1\n{rules}")
    assert "kernelpair.toml changed this result" in command("report", *paths, "-f", "csv").stderr
    assert "kernelpair.toml changed this result" in command("trend", *paths).stdout
    as_rules = command("report", *paths, "--no-corrections", "--rules", "kernelpair.toml").stdout
    assert "CORRECTED" not in as_rules and "matched by [[rules]] 2 of kernelpair.toml" in as_rules
    assert not said(compare(*paths), "CORRECTED")
    assert (
        "never overwritten" in command("report", *paths, "-o", "kernelpair.toml", "--force").stderr
    )
    Path("kernelpair.toml").write_text("version = 3")
    assert "Upgrade" in command("report", *paths).stderr


def test_corrections_apply_to_a_snapshot_when_it_is_opened(paths, tmp_path):
    text = entry("kernels", name=UNKNOWN, op="activation") + entry(
        "phases", found="decode", name="draft"
    )
    (tmp_path / "c.toml").write_text(f"version = 2\n{text}")
    options = Options(corrections=tmp_path / "c.toml")
    plain = compare(kernelpair.snapshot(paths[1], tmp_path / "b.kpair", options))
    assert plain.phases[0].name == "decode"
    result = compare(plain.a.profile, options=options)
    assert result.phases[0].name == "draft" and pair_of(result, UNKNOWN, "a").op == "activation"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_saving_keeps_what_the_user_wrote_even_in_the_meantime(tmp_path, newline):
    path = tmp_path / "kernelpair.toml"
    path.write_text("version = 1\n")
    opened = read_corrections(str(path))
    written = (
        "# Ours.\nversion = 1  # first\n\n[[rules]]\nmatch = 'k7'   # why\nop = \"gemm\"\n# end\n"
    )
    path.write_text(written, newline=newline)
    new = KernelIs(UNKNOWN, "norm"), Pin(False, "a", "b'", "c", "d")
    saved = save(opened.plus(new[0]).plus(new[1]))
    assert path.read_bytes().decode().startswith(written.replace("1", "2").replace("\n", newline))
    assert saved == read_corrections(str(path)) and (saved.saved, saved.unsaved) == (new, ())


def test_a_file_that_cannot_be_read_is_not_saved_over(tmp_path):
    path = tmp_path / "kernelpair.toml"
    path.write_text("")
    opened = read_corrections(str(path)).plus(KernelIs("k", "norm"))
    path.write_text("half = ")
    with pytest.raises(InputError, match="not valid TOML"):
        save(opened)
    assert path.read_text() == "half = "


async def test_each_correction_takes_effect_at_once_and_is_saved_on_request(start, paths):  # noqa: F811
    async with start(*paths) as user:

        async def correct(action, *keys):
            await user.press("c")
            lines = [line for line in user.pane("choices").split("\n") if line.strip()]
            place = next(n for n, line in enumerate(lines) if action in line)
            before = user.app.session
            await user.press(*["down"] * place, "enter", *keys)
            while user.app.session is before or user.app.session.loading:
                await user.settle()
            return user.app.session.comparison

        # The cursor starts on the largest gap, which here is noise.
        await user.press("1", "G", "up")
        assert "3 attn+mlp layers" in user.cursor("layers")
        result = await correct("Say what", *"k7", "enter", *"activation", "enter")
        assert pair_of(result, UNKNOWN).b[0].site.kernel.op == "activation"
        await user.press("2", "/", *"k7", "enter")
        assert pair_of(await correct("Part this"), UNKNOWN).match == "only_b"
        assert pair_of(await correct("Undo"), UNKNOWN).a
        await user.press("escape")
        result = await correct("Pin two", "g", "enter", "G", "enter")
        assert any(x.reason == "pinned by you" for x in result.phases[0].layers[2].pairs)
        assert (await correct("Name a phase", "enter", *"draft", "enter")).phases[0].name == "draft"
        result = await correct("layer marker", "down", "enter", "ctrl+u", *"k7", "enter")
        assert result.b.profile.layer_source == "--layer-marker"
        assert "4 corrections are not saved" in said(result, "CORRECTED")
        assert not Path("kernelpair.toml").exists()

        await correct("Save 4 corrections")
        assert (await correct("off")).phases[0].name == "decode"
        assert (await correct("Switch on")).phases[0].name == "draft"
        await correct("Name a phase", "enter", *"verify", "enter")
        await user.press("q")
        assert "1 correction is not saved" in user.screen
        await user.press("enter")
    assert compare(*paths, Options(corrections="kernelpair.toml")).phases[0].name == "verify"


def test_a_table_in_the_singular_is_told_its_name(corrected):
    with pytest.raises(InputError, match=r"Write \[\[kernels\]\]"):
        corrected('[[kernel]]\nname = "a"\nop = "gemm"')
