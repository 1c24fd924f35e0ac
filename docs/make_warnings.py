"""Rewrites the tables of warnings.md from the catalogue: python docs/make_warnings.py"""

from pathlib import Path

from kernelpair.model.warnings import SECTIONS
from kernelpair.model.warnings.code import Code

PAGE = Path(__file__).with_name("warnings.md")


def effect(code: Code) -> str:
    effects = {
        "no verdict" + " as an error" * (code.severity != "error"): code.withholds,
        "not like for like": not code.like_for_like,
        "gates fail": code.blocks_gates,
        "caveat": code.remark,
        "no fusion" + " under graphs" * (code.hides_fusion != "always"): code.hides_fusion,
    }
    return ", ".join(words for words, applies in effects.items() if applies)


def page() -> str:
    text = PAGE.read_text().partition("\n## ")[0]
    for title, codes in SECTIONS.items():
        text += f"\n## {title}\n\n| Code | Severity | Effect | Meaning |\n|---|---|---|---|\n"
        for code in codes:
            severities = ", ".join((code.severity, *code.other_severities))
            text += f"| `{code.name}` | {severities} | {effect(code)} | {code.meaning} |\n"
    return text


if __name__ == "__main__":
    PAGE.write_text(page())
