import re
from pathlib import Path

import pytest

from kernelpair.kernels import load_rules
from kernelpair.support.errors import InputError


@pytest.fixture
def write(tmp_path):
    def write(text, name="rules.toml"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def rule(*lines):
    return "\n".join(("version = 1", "[[rules]]", *lines))


def test_the_example_in_the_manual_works(write):
    manual = (Path(__file__).parents[2] / "docs" / "rules.md").read_text()
    rules = load_rules([write(re.search(r"```toml\n(.*?)```", manual, re.S)[1])])
    mixer, merge = rules.classify("AcmeMixerKernel"), rules.classify("acme_mixer_merge")
    assert (mixer.op, mixer.phase, mixer.helper) == ("attention", "decode", "")
    assert (merge.op, merge.helper) == ("attention", "after")


def test_later_files_win_and_the_built_in_rules_remain(write):
    first = write(rule('match = "nvjet"', 'op = "attention"'), "first.toml")
    second = write(rule('match = "nvjet bias"', 'op = "gemm+add"'), "second.toml")
    rules = load_rules([first, second])
    assert rules.classify("nvjet_tst_bias").op == "gemm+add"
    assert rules.classify("nvjet_tst").op == "attention"
    assert rules.classify("volta_sgemm_128x32_nn").op == "gemm"
    assert load_rules().classify("nvjet_tst").op == "gemm"


@pytest.mark.parametrize(
    ("pattern", "hit", "miss"),
    [
        ("big_frob", "BigFrobKernel", "bigfrobber"),
        ("frob|nicate wide", "wide_nicate", "nicate"),
        ("frob !wide", "frob", "frob_wide"),
        ("^frob", "frob_a", "a_frob"),
        ("frob$", "a_frob", "frob_a"),
        ("^frob$", "void frob<int>(int)", "frob_frob"),
        ("*frob", "superfrob_2", "frobber"),
        ("acme::", "acme::v2::thing", "acme_thing"),
        ("<wide>", "thing<acme::WideTile>", "wide_thing"),
    ],
)
def test_patterns(write, pattern, hit, miss):
    rules = load_rules([write(rule(f'match = "{pattern}"', 'op = "ssm"'))])
    assert (rules.classify(hit).op, rules.classify(miss).op) == ("ssm", "other")


def test_regex_operator_and_description(write):
    lines = r"regex = 'k\d+<float>'", 'operator = "acme_step"', 'op = "ssm"', 'name = "step"'
    rules = load_rules([write(rule(*lines, 'library = "Acme"'))])
    kernel = rules.classify("_Z2k7IfEvv", "acme::acme_step")
    assert (kernel.op, kernel.short_name, kernel.library) == ("ssm", "step", "Acme")
    assert rules.classify("_Z2k7IfEvv").op == "other"


def test_lists_of_words_and_weak_rules(write):
    lines = 'match = "@mine"', 'op = "ssm"', "weak = true", "[words]", 'mine = "frob|nicate"'
    rules = load_rules([write(rule(*lines))])
    assert [rules.classify(x).op for x in ("nicate", "frob_rms_norm")] == ["ssm", "norm"]


def test_vocabulary_can_be_extended(write):
    text = """version = 1
        launchers = ["^acme_launch$"]
        backward = ["rev"]
        parts.activation.frob = "frob"
        libraries.Acme = "acme::"
        dtypes.fp6 = "e3m2"
    """
    kernel = load_rules([write(text)]).classify("acme_launch<4, acme::rmsnorm_frob_rev_e3m2>")
    assert (kernel.op, kernel.functions) == ("norm+activation", ("rms_norm", "frob"))
    assert (kernel.library, kernel.dtype, kernel.phase) == ("Acme", "fp6", "backward")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no version"),
        ("version = 2", "version 2"),
        ("version = ", "not valid TOML"),
        (b"\x1f\x8b\x08\xff", "not UTF-8"),
        (b" " * (5 << 20), "too large"),
        ("version = 1\n[[rule]]", "unknown key `rule`"),
        ("version = 1\n[rules]", "Expected `array`, got `object` - at `rules`"),
        ("version = 1\nlaunchers = 'a'", "got `str` - at `launchers`"),
        ("version = 1\nparts = 1", "got `int` - at `parts`"),
        ("version = 1\nparts.magic.a = 'a'", "unknown operation `magic`"),
        ("version = 1\nparts.norm.a = 'a b'", "not a plain list"),
        ("version = 1\nlibraries.a = ''", "no words"),
        (rule("op = 'gemm'"), "Rule 1 would match every kernel"),
        (rule("match = 'a'"), "Rule 1 has no operation"),
        (rule("match = 'a'", "op = 'matmul'"), "unknown operation `matmul`"),
        (rule("match = 'a'", "op = ['gemm']"), "Rule 1 has a value of the wrong type"),
        (rule("match = 'a'", "op = 'gemm'", "helper = 'yes'"), "unknown helper `yes`"),
        (rule("match = 'a'", "op = 'gemm'", "phase = 'x'"), "unknown phase `x`"),
        (rule("match = 'a'", "op = 'gemm'", "colour = 'x'"), "unknown key `colour`"),
        (rule("match = 'a.*b'", "op = 'gemm'"), "term `a.*b`"),
        (rule("match = '@a'", "op = 'gemm'"), "unknown word list `a`"),
        (rule("regex = '('", "op = 'gemm'"), "does not compile"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_file_is_refused_with_its_cause(write, text, cause):
    path = write(text)
    with pytest.raises(InputError) as raised:
        load_rules([path])
    assert raised.value.source == str(path)
    assert cause in raised.value.cause
    assert raised.value.remedy


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in tmp_path / "absent.toml", tmp_path:
        with pytest.raises(InputError, match="cannot be read"):
            load_rules([path])


def test_a_file_of_corrections_is_sent_to_its_own_option(write):
    with pytest.raises(InputError, match="give it to --corrections"):
        load_rules([write("version = 2")])
