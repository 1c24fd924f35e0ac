"""How well the layers of the recorded models are found.

python -m tests.models.accuracy    prints the figures, and rewrites results.tsv
"""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kernelpair import Options, TraceInput
from kernelpair.kernels import load_rules
from kernelpair.readers.load import load
from kernelpair.structure.build import build_profile
from sample_traces.generator import write_trace
from tests.models.replay import MODELS, SEQUENCES, one_pass

RESULTS = Path(__file__).with_name("results.tsv")
EVIDENCE = ("module calls", "kernels alone", "unknown mixers", "no names")
PASSES = 3  # with nothing to mark them
RULES = load_rules()


class Result(NamedTuple):
    true_depths: tuple[int, ...]
    depths: tuple[int, ...]
    steps: int
    share: float  # of the kernels, those in the right layer or rightly in none
    warned: bool

    @property
    def is_right(self):
        return (self.depths, self.steps) == (self.true_depths, PASSES)

    def __str__(self):
        depths = "+".join(map(str, self.depths)) or "none"
        steps = f" in {self.steps} steps" * (self.steps != PASSES)
        outcome = "right" if self.is_right else f"WRONG {depths}{steps}"
        return f"{outcome} {self.share:.1%}{' warned' * self.warned}"


def measure(sequence, evidence, folder):
    numbers = {}
    kernels = [
        replace(k, name=f"k{numbers.setdefault(k.name, len(numbers))}")
        if evidence == "no names" or (evidence == "unknown mixers" and k.work == "mixer")
        else k
        for k in one_pass(sequence)
    ]
    host = "modules" if evidence == "module calls" else "none"
    path = write_trace(folder / "trace.json", [kernels] * PASSES, host=host)
    trace, _ = load(TraceInput(path), is_communication=lambda _: False, cache=False)
    profile = build_profile(trace, RULES, Options())
    truth = [-1 if k.layer is None else k.layer for k in kernels] * PASSES
    layers = {(k.stack, k.layer): None for k in kernels if k.layer is not None}
    return Result(
        tuple(Counter(stack for stack, _ in layers).values()),
        profile.stack_sizes,
        len(profile.steps),
        (profile.layer == truth).mean(),
        any(warning.code in ("WEAK_LAYERS", "NO_LAYERS") for warning in profile.warnings),
    )


def results(model, folder):
    sequence = (SEQUENCES / f"{model}.txt").read_text()
    return [measure(sequence, evidence, folder) for evidence in EVIDENCE]


def line(model, found):
    return "\t".join((model, "+".join(map(str, found[0].true_depths)), *map(str, found)))


def summary(evidence, found):
    right = [x for x in found if x.is_right]
    return (
        f"{evidence}: steps and depths right in {len(right)} of {len(found)} models, every boundary"
        f" too in {sum(x.share == 1 for x in right)}, wrong with no warning in"
        f" {sum(not x.is_right and not x.warned for x in found)};"
        f" {sum(x.share for x in found) / len(found):.1%} of a model's kernels in the right layer"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table = {model: results(model, Path(scratch)) for model in MODELS}
    lines = ["\t".join(("model", "depths", *EVIDENCE)), *(line(*row) for row in table.items())]
    RESULTS.write_text("\n".join(lines) + "\n")
    for evidence, *column in zip(EVIDENCE, *table.values(), strict=True):
        print(summary(evidence, column))
