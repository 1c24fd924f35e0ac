"""Applies the rules to a kernel's name and, where that says little, to its operator."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from kernelpair.kernels import naming, parts
from kernelpair.kernels.patterns import Pattern, Subject
from kernelpair.kernels.rules_file import Rule, RulesFile, read_rules_file
from kernelpair.kernels.signature import Signature, parse
from kernelpair.model.kernel import HEAVY, PRIMITIVES, UNFUSABLE, Kernel
from kernelpair.support.paths import FilePath

# For a name that no rule knows: whatever its words say.
_BY_PARTS = Rule(("other",), also=frozenset(PRIMITIVES) - {"other"})
_NEVER_VAGUE = UNFUSABLE | {"communication"}


def load_rules(extra: Sequence[FilePath] = ()) -> Rules:
    """The built-in rules under the user's; of those, a later file wins. Raises InputError."""
    return Rules([*(read_rules_file(Path(path)) for path in reversed(extra)), _built_in()])


@cache
def _built_in() -> RulesFile:
    return read_rules_file(Path(__file__).with_name("rules.toml"))


class Rules:
    """Rules files, the one that wins first. Each distinct name is worked out once."""

    def __init__(self, files: Sequence[RulesFile]) -> None:
        self._rules = [rule for file in files for rule in file.rules]
        self._launchers = [pattern for file in files for pattern in file.launchers]
        self._backward = [pattern for file in files for pattern in file.backward]
        self._libraries = [label for file in files for label in file.libraries]
        self._dtypes = [label for file in files for label in file.dtypes]
        self._parts = {word: part for file in reversed(files) for word, part in file.parts.items()}
        patterns = [*self._launchers, *self._backward]
        patterns += [pattern for _, pattern in (*self._libraries, *self._dtypes)]
        patterns += [pattern for rule in self._rules for pattern in (rule.match, rule.operator)]
        self._fragments = frozenset(
            choice for p in patterns for term in p for choice in term.choices if choice[0] == "*"
        )
        self._known_launchers: dict[Signature, bool] = {}
        self._subjects: dict[str, Subject] = {}
        self._candidates: dict[str, list[Rule]] = {}
        self._kernels: dict[tuple[str, int], Kernel] = {}

    def classify(self, name: str, operator: str = "") -> Kernel:
        """`operator` is the innermost operator around the launch, where the trace has one."""
        kernel = self._by_rule(name, operator)
        if kernel.primitives[0] == "gemm" and self._convolves(operator):
            return replace(kernel, primitives=("convolution", *kernel.primitives[1:]))
        unknown = kernel.op == "other" and self._rule(name, operator) is _BY_PARTS
        vague = kernel.op in ("elementwise", "reduction") and not kernel.functions
        if not operator or not (unknown or vague):
            return kernel
        told = self._by_rule(operator, operator)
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
        rule = self._rule(name, operator)
        key = name, id(rule)
        if key not in self._kernels:
            self._kernels[key] = self._describe(name, rule)
        return self._kernels[key]

    def _rule(self, name: str, operator: str) -> Rule:
        if name not in self._candidates:
            self._candidates[name] = self._matching(name)
        for rule in self._candidates[name]:
            if not rule.operator or (operator and self._subject(operator).matches(rule.operator)):
                return rule
        return _BY_PARTS

    def _matching(self, name: str) -> list[Rule]:
        """The rules that fit the name, up to the first that holds under any operator."""
        subject = self._subject(name)
        found = []
        for rule in self._rules:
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
            self._subjects[name] = Subject(parse(name, self._is_launcher), self._fragments)
        return self._subjects[name]

    def _is_launcher(self, function: Signature) -> bool:
        if function not in self._known_launchers:
            subject = Subject(function, self._fragments)
            self._known_launchers[function] = any(map(subject.matches, self._launchers))
        return self._known_launchers[function]

    def _describe(self, name: str, rule: Rule) -> Kernel:
        subject = self._subject(name)
        signature = subject.signature
        found = self._named_parts(subject, rule)
        primitives = parts.operation(rule.primitives, found)
        functions = parts.functions(rule.functions, found)
        is_aten_loop = naming.is_aten_loop(signature)
        dtype = "" if naming.is_inductor(signature) else _label(subject, self._dtypes)
        dtype = dtype or naming.argument_dtype(signature, integers=is_aten_loop)
        sizes_matter = not rule.helper and not HEAVY.isdisjoint(primitives)
        return Kernel(
            name=name,
            demangled=signature.demangled,
            short_name=naming.short_name(
                signature, rule.name, functions, dtype, sizes_matter=sizes_matter
            ),
            identity=naming.identity(signature, dtype, sizes_matter=sizes_matter),
            primitives=primitives,
            functions=functions,
            library=rule.library or _label(subject, self._libraries),
            dtype=dtype,
            phase=self._phase(subject, rule),
            helper=rule.helper,
            direction=rule.direction,
            operands=tuple(naming.operands(signature)) if is_aten_loop else (),
            narrows_to=naming.narrows_to(signature),
        )

    def _phase(self, subject: Subject, rule: Rule) -> str:
        return "backward" if any(map(subject.matches, self._backward)) else rule.phase

    def _named_parts(self, subject: Subject, rule: Rule) -> list[parts.Part]:
        if not rule.also:
            return []
        found = [p for p in parts.find_parts(subject.words, self._parts) if p[0] in rule.also]
        if ("activation", "activation") in found:  # `act_and_mul_kernel<bf16, silu>`
            inner = (p for w in subject.argument_words for p in parts.find_parts(w, self._parts))
            found[:0] = [p for p in inner if p[0] == "activation" and p[1] != "activation"][:1]
        return found


def _label(subject: Subject, labels: Iterable[tuple[str, Pattern]]) -> str:
    return next((label for label, pattern in labels if subject.matches(pattern)), "")
