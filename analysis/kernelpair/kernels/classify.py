"""Applies the rules to a kernel's name and, where that says little, to its operator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from kernelpair.kernels import naming, parts
from kernelpair.kernels.patterns import Index, Labeller, Subject, Vocabulary
from kernelpair.kernels.rules_file import Rule, RulesFile, read_rules_file, rules_of
from kernelpair.kernels.signature import Signature, parse
from kernelpair.model.kernel import HEAVY, PRIMITIVES, UNFUSABLE, Kernel
from kernelpair.support.paths import FilePath

# For a name that no rule knows: whatever its words say.
_BY_PARTS = Rule(("other",), also=frozenset(PRIMITIVES) - {"other"})
_NEVER_VAGUE = UNFUSABLE | {"communication"}


def load_rules(extra: Sequence[FilePath] = (), corrections: Sequence[RulesFile] = ()) -> Rules:
    """The built-in rules under the user's; of those, a later file wins. Raises InputError."""
    return Rules([*map(rules_of, reversed(extra)), *corrections, *_built_in()])


@cache
def _built_in() -> list[RulesFile]:
    return [read_rules_file(Path(__file__).with_name(x)) for x in ("rules.toml", "words.toml")]


class Rules:
    """Rules files, the one that wins first. Each distinct name is worked out once."""

    def __init__(self, files: Sequence[RulesFile]) -> None:
        self._rules = [rule for file in files for rule in file.rules]
        # Whether each of the user's rules has classified a kernel so far.
        self.matched = {rule.source: False for rule in self._rules if rule.source}
        self.matched |= {file.other_tables: True for file in files if file.other_tables}
        self._launchers = [pattern for file in files for pattern in file.launchers]
        self._backward = [pattern for file in files for pattern in file.backward]
        self._library = Labeller(x for file in files for x in file.libraries)
        self._dtype = Labeller(x for file in files for x in file.dtypes)
        self._weight_dtype = Labeller(x for file in files for x in file.weight_dtypes)
        self._activation_dtype = Labeller(x for file in files for x in file.activation_dtypes)
        self._parts = {word: part for file in reversed(files) for word, part in file.parts.items()}
        patterns = [*self._launchers, *self._backward]
        labellers = self._library, self._dtype, self._weight_dtype, self._activation_dtype
        patterns += [pattern for labeller in labellers for pattern in labeller.patterns]
        patterns += [pattern for rule in self._rules for pattern in (rule.match, rule.operator)]
        self._vocabulary = Vocabulary(patterns, self._parts)
        self._index = Index([rule.match for rule in self._rules])
        self._known_launchers: dict[Signature, bool] = {}
        self._subjects: dict[str, Subject] = {}
        self._candidates: dict[tuple[str, bool], list[Rule]] = {}
        self._kernels: dict[tuple[str, int], Kernel] = {}

    def classify(self, name: str, operator: str = "") -> Kernel:
        """`operator` is the innermost operator around the launch, where the trace has one."""
        kernel = self._by_rule(name, operator)
        if kernel.primitives[0] == "gemm" and self._convolves(operator):
            return replace(kernel, primitives=("convolution", *kernel.primitives[1:]))
        unknown = kernel.op == "other" and self._rule(name, operator) is _BY_PARTS
        vague = kernel.op in ("elementwise", "reduction") and not kernel.functions
        if not (unknown or vague):
            return kernel
        told = self._by_rule(operator, operator)
        if unknown and told.op == "other":
            return self._described(name, self._rule(name, operator, weak=True))
        # An elementwise kernel that an attention operator launches is not the attention itself.
        if told.op == "other" or (vague and not _NEVER_VAGUE.isdisjoint(told.primitives)):
            return kernel
        phase = kernel.phase or ("backward" if told.phase == "backward" else "")
        return replace(kernel, primitives=told.primitives, functions=told.functions, phase=phase)

    def _convolves(self, operator: str) -> bool:
        """Libraries run many convolutions as plain GEMMs, but never an SSM mixer's."""
        told = self._by_rule(operator, operator)
        return told.op == "convolution" and "causal_conv1d" not in told.functions

    def _by_rule(self, name: str, operator: str) -> Kernel:
        return self._described(name, self._rule(name, operator))

    def _described(self, name: str, rule: Rule) -> Kernel:
        key = name, id(rule)
        if key not in self._kernels:
            self._kernels[key] = self._describe(name, rule)
            if rule.source:
                self.matched[rule.source] = True
        return self._kernels[key]

    def _rule(self, name: str, operator: str, *, weak: bool = False) -> Rule:
        if (name, weak) not in self._candidates:
            self._candidates[name, weak] = self._matching(name, weak)
        for rule in self._candidates[name, weak]:
            if not rule.operator or (operator and self._subject(operator).matches(rule.operator)):
                return rule
        return _BY_PARTS

    def _matching(self, name: str, weak: bool) -> list[Rule]:
        """The rules that fit the name, up to the first that holds under any operator."""
        subject = self._subject(name)
        found = []
        numbers = self._index.candidates(subject)
        for rule in (self._rules[n] for n in numbers if self._rules[n].weak == weak):
            if subject.matches(rule.match) and (
                not rule.regex
                or rule.regex.search(subject.signature.demangled)
                or rule.regex.search(name)
            ):
                found.append(rule)
                if not rule.operator:
                    break
        return found

    def _subject(self, name: str) -> Subject:
        if name not in self._subjects:
            self._subjects[name] = Subject(parse(name, self._is_launcher), self._vocabulary)
        return self._subjects[name]

    def _is_launcher(self, function: Signature) -> bool:
        if function not in self._known_launchers:
            subject = Subject(function, self._vocabulary)
            self._known_launchers[function] = any(map(subject.matches, self._launchers))
        return self._known_launchers[function]

    def _describe(self, name: str, rule: Rule) -> Kernel:
        subject = self._subject(name)
        signature = subject.signature
        found = self._named_parts(subject, rule)
        primitives = parts.operation(rule.primitives, found)
        functions = parts.functions(rule.functions, found)
        is_aten_loop = naming.is_aten_loop(signature)
        sizes_matter = not rule.helper and not HEAVY.isdisjoint(primitives)
        dtype, weight_dtype = self._types(subject, primitives, heavy=sizes_matter)
        return Kernel(
            name=name,
            demangled=signature.demangled,
            short_name=naming.short_name(
                signature, rule.name, functions, dtype, sizes_matter=sizes_matter
            ),
            identity=naming.identity(signature, dtype, sizes_matter=sizes_matter),
            primitives=primitives,
            functions=functions,
            library=rule.library or self._library(subject),
            dtype=dtype,
            weight_dtype=weight_dtype,
            phase=self._phase(subject, rule),
            helper=rule.helper,
            direction=rule.direction,
            runtime=rule.runtime,
            anonymous=naming.is_anonymous(signature),
            operands=tuple(naming.operands(signature)) if is_aten_loop else (),
            narrows_to=naming.narrows_to(signature),
        )

    def _types(
        self, subject: Subject, primitives: tuple[str, ...], *, heavy: bool
    ) -> tuple[str, str]:
        """The type of the activations, and that of the weights where it is another."""
        signature = subject.signature
        declared = naming.argument_dtype(signature, integers=naming.is_aten_loop(signature))
        if naming.is_inductor(signature) and not heavy:  # it lists operators that it only feeds
            return declared, ""
        multiplies = heavy and not {"gemm", "moe_gemm"}.isdisjoint(primitives)
        if multiplies and (numbered := naming.numbered_dtypes(signature)):
            # The activations' type comes first, whether it is spelled out or a number too.
            dtype, weights, *_ = *filter(None, [declared]), *numbered, ""
            return dtype, "" if weights == dtype else weights
        if multiplies and (weights := self._weight_dtype(subject)):
            dtype = self._activation_dtype(subject) or declared
            return dtype, "" if weights == dtype else weights
        return self._dtype(subject) or declared, ""

    def _phase(self, subject: Subject, rule: Rule) -> str:
        return "backward" if any(map(subject.matches, self._backward)) else rule.phase

    def _parts_of(self, words: list[str]) -> list[parts.Part]:
        return parts.find_parts(self._vocabulary.runs(words), self._parts)

    def _named_parts(self, subject: Subject, rule: Rule) -> list[parts.Part]:
        if not rule.also:
            return []
        found = [p for p in self._parts_of(subject.words) if p[0] in rule.also]
        if ("activation", "activation") in found:  # `act_and_mul_kernel<bf16, silu>`
            inner = (p for w in subject.argument_words for p in self._parts_of(w))
            found[:0] = [p for p in inner if p[0] == "activation" and p[1] != "activation"][:1]
        return found
