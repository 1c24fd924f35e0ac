"""What the catalogue says of each kind of warning."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from kernelpair.model.problems import Severity, Side, TraceWarning

# Where a warning leads, unless it names a GPU event or a step of its own.
Evidence = Literal[
    "traces", "layers", "kernels", "operations", "changes", "runs", "steps", "ranks", "ledger"
]


@dataclass(frozen=True)
class Code:
    """Call it to raise the warning. A gate fails where there is no like-for-like verdict."""

    name: str
    severity: Severity
    meaning: str
    suggestion: str = ""  # empty where it always depends on the case
    _: KW_ONLY
    other_severities: tuple[Severity, ...] = ()  # for milder or worse cases
    evidence: Evidence = "traces"
    withholds: str = ""  # as an error: `No verdict: {withholds}`
    differs: str = ""  # `Not like for like: {differs} differ.`
    inconclusive: bool = False  # not like for like, though nothing is known to differ
    blocks_gates: bool = False  # though the verdict is like for like
    only_of: Literal["", "wall", "busy"] = ""  # the one gate that it bears on
    remark: str = ""  # goes into the verdict's caveat
    hides_fusion: Literal["", "always", "under graphs"] = ""  # lost kernels look like fusion

    def __call__(
        self,
        message: str,
        suggestion: str = "",
        *,
        severity: Severity | None = None,
        trace: Side | None = None,
        step: int | None = None,
        event: int | None = None,
    ) -> TraceWarning:
        severity, suggestion = severity or self.severity, suggestion or self.suggestion
        assert suggestion and severity in (self.severity, *self.other_severities), self.name
        return TraceWarning(self.name, severity, message, suggestion, trace, step, event)

    def among(self, warnings: Iterable[TraceWarning]) -> bool:
        return any(warning.code == self.name for warning in warnings)

    @property
    def like_for_like(self) -> bool:
        return not (self.differs or self.inconclusive)
