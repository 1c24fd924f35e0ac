"""Marks the kernels that autograd launched, by its operators or else by its thread."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.trace import LaunchKind, SpanKind, Trace
from kernelpair.support.arrays import Indices, Mask, lookup

_FORWARD_SHARE = 0.1  # of the heavy kernels: what other threads launch beside autograd's


def with_autograd(trace: Trace, run: Run, launch: Indices) -> Run:
    """What the host shows overrules a kernel's name.

    Inductor calls a forward kernel `relu_threshold_backward` if it saves a mask for later.
    """
    is_eager = lookup(trace.launches.kind, launch) == LaunchKind.KERNEL
    thread = _autograd_thread(trace, run, launch)
    if thread is not None:
        inside = lookup(trace.launches.thread, launch) == thread
        outside = is_eager & ~inside
    else:
        inside = run.traits & t.IN_AUTOGRAD != 0
        around = lookup(trace.spans.kind, lookup(trace.launches.span, launch))
        outside = is_eager & ~inside & (around == SpanKind.OPERATOR) & inside.any()
    traits = np.where(outside, run.traits & ~t.BACKWARD, run.traits)
    return replace(run, traits=traits | inside * t.IN_AUTOGRAD)


def gradient_kernels(run: Run) -> Mask:
    """The kernels whose names show a backward pass.

    Convolutions alone show none: a transposed convolution runs `dgrad` kernels in inference.
    """
    named = run.traits & t.BACKWARD != 0
    others = named & (run.traits & (t.CONVOLUTION | t.HELPER) == 0)
    return np.asarray(named & bool(others.any() or run.count(t.OPTIMIZER)))


def _autograd_thread(trace: Trace, run: Run, launch: Indices) -> int | None:
    """The thread that launches the gradients, if another one launches the forward pass."""
    thread = lookup(trace.launches.thread, launch)
    marks = run.traits & t.IN_AUTOGRAD != 0
    marks = (marks if marks.any() else gradient_kernels(run)) & (thread >= 0)
    if not marks.any():
        return None
    found = int(np.bincount(thread[marks]).argmax())
    heavy = thread[(run.traits & t.HEAVY != 0) & (thread >= 0)]
    return found if np.count_nonzero(heavy != found) > _FORWARD_SHARE * len(heavy) else None
