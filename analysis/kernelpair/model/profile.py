"""A trace with its meaning added: what each kernel does, and its step and layer."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from kernelpair.model.idle import Clock
from kernelpair.model.kernel import Kernel
from kernelpair.model.operator_calls import ExecutionTrace
from kernelpair.model.operator_work import Callers
from kernelpair.model.problems import TraceWarning
from kernelpair.model.trace import Inputs, RankTimes, Trace
from kernelpair.support.arrays import Indices, Nanoseconds

# Snapshots store the words for phases, evidence and flaws, so none of them can be reworded.

# Phases besides those that labels name.
FORWARD = "forward"  # in training, or where nothing shows the phase
BACKWARD = "backward"
OPTIMIZER = "optimizer"
INTERLEAVED = "forward+backward"  # a pipeline runs both at once
EVALUATION = "evaluation"
PROLOGUE = "prologue"  # before the first step
EPILOGUE = "epilogue"  # after the last step of a loop

Evidence = Literal[
    "", "label", "frames", "kernels", "tokens", "times", "shapes", "grids", "other trace"
]

# Flaws of a step.
OUTSIDE = "outside the steps"
PARTIAL = "partial"
NO_LAYERS = "no layers"
LOST_KERNELS = "lost kernels"
STALLED = "waits for other ranks"


@dataclass(frozen=True)
class Site:
    """A kernel and where the model launched it from. Equal in every layer and step."""

    kernel: Kernel
    operator: str = ""  # the outermost operator around the launch: `aten::linear`
    inner_operator: str = ""  # the innermost: `aten::addmm`
    inputs: Inputs | None = None  # of the innermost operator that recorded any
    module: str = ""  # class names, outermost first: `Model/Layer/MLP/Linear`


@dataclass(frozen=True)
class Block:
    """Columns `start` to `stop` of a Sequence: one layer, or the work between two stacks."""

    start: int
    stop: int
    stack: int  # outside layers: the number of stacks before this block
    layer: int | None = None  # from 0 within the stack; None outside layers
    kind: str = ""  # `attn+mlp`, `ssm`, `attn+moe`
    whole: bool = True  # False where the recording cuts the block


@dataclass(frozen=True, eq=False)
class Sequence:
    """Steps that run the same kernels. Work that holds for one of them is done once."""

    steps: Indices  # one for each row of `events`
    sites: Indices  # one for each column, in running order; into Profile.sites
    events: Indices  # [row, column] -> GPU event
    blocks: tuple[Block, ...]  # cover the columns, in order


@dataclass(frozen=True)
class Step:
    """One pass through the model, or one part of a training step."""

    index: int
    phase: str
    label: str  # the annotation, where there is one
    batch: int | None
    tokens: int | None
    kernels: int
    start_ns: int
    kernel_us: float  # raw durations of its kernels, added up
    busy_us: float  # kernels, memcpys and memsets, overlap counted once
    copy_us: float  # the memcpys' and memsets' part of that
    exposed_communication_us: float
    span_us: float  # first kernel's start to last kernel's end
    annotation: int | None  # passes of one annotation share this number
    context: int | None  # keys and values attended to, over all requests
    flaw: str = ""  # why it is unfit to compare
    idle_us: float = 0  # the part of its span in which the GPU ran nothing
    wall_us: float = 0  # from the end of the step before to its own end
    wait_us: float = 0  # the idle time with which that begins
    wait_is_known: bool = False  # else `wait_us` says nothing of the workload
    awaited_request: bool = False  # the server had nothing to do before it
    iteration: int | None = None  # the whole training iteration that it is a part of
    phase_source: Evidence = ""
    tokens_source: Evidence = ""
    stands_for: int = 1  # in the snapshot of a long trace, it is the mean of this many steps

    @property
    def all_busy_us(self) -> float:
        """Of all the steps that it stands for."""
        return self.busy_us * self.stands_for

    @property
    def end_ns(self) -> int:
        return self.start_ns + round(1000 * self.span_us)


@dataclass(frozen=True)
class Architecture:
    name: str  # `transformer`, `MoE`, `SSM`, `hybrid`, `unknown`
    evidence: tuple[str, ...]  # short names of the kernels that show it


@dataclass(frozen=True, eq=False)
class Profile:
    trace: Trace
    sites: tuple[Site, ...]
    site: Indices  # for each GPU event
    step: Indices  # for each GPU event; -1 where it has no usable time
    layer: Indices  # for each GPU event; -1 outside layers
    time: Nanoseconds  # for each GPU event: its share of busy time
    steps: tuple[Step, ...]
    clock: Clock
    sequences: tuple[Sequence, ...]
    architecture: Architecture
    stack_sizes: tuple[int, ...]  # layers in each stack of a typical step
    layer_source: str  # `module calls`, `annotations`, `repetition`, `--layer-marker`, `none`
    step_source: str  # `annotations`, `Python frames`, `graph launches`, `sequence`
    warnings: tuple[TraceWarning, ...]
    ranks: tuple[RankTimes, ...] = ()
    execution_trace: ExecutionTrace | None = None
    loan: Callers | None = None  # what --shapes-from gave
    # Whether each of the user's rules and corrections had an effect.
    matched: dict[str, bool] = field(default_factory=dict)
    made_with: tuple[object, ...] = ()  # Corrections.of_traces

    @property
    def name(self) -> str:
        return Path(self.trace.path).name
