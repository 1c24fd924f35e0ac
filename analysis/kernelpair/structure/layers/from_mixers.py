"""Finds stacks of layers from the kernels that lie between their mixers."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.boundary import Joints
from kernelpair.structure.layers.confidence import UNCHECKED
from kernelpair.structure.layers.damage import Stretches
from kernelpair.structure.layers.mixers import MOST_MIXERS, Mixer, find_mixers
from kernelpair.structure.layers.stack_breaks import Break, find_breaks
from kernelpair.structure.layers.stack_ends import first_layer_start, last_layer_stop
from kernelpair.structure.layers.stacks import REPETITION, FoundStack
from kernelpair.structure.layers.stretch import Stretch

_LONGEST_CYCLE = 12  # layers before a hybrid runs one of the same kind
_SAMPLE = 2000


def mixer_stacks(run: Run, backward: bool) -> list[FoundStack]:
    if backward:  # read from its end, a backward pass has the order of a forward one
        found = _stacks(_gradients_only(run[::-1]), backward=True)
        return [stack.mirrored(len(run)) for stack in reversed(found)]
    return _stacks(run, backward=False)


def _gradients_only(run: Run) -> Run:
    """Hide the mixers and norms that activation checkpointing computes again."""
    traits = run.traits.copy()
    is_gradient = (traits & t.BACKWARD) != 0
    for landmark in (t.MIXER | t.SOFTMAX, t.ANY_NORM):
        if np.any(traits[is_gradient] & landmark):
            traits[~is_gradient] &= ~landmark
    return replace(run, traits=traits)


def _stacks(run: Run, *, backward: bool) -> list[FoundStack]:
    mixers = find_mixers(run)
    stretches = Stretches(run, mixers)
    mixers = stretches.with_lost_mixers(mixers)
    mixers = _join_chains(mixers, stretches.between(mixers))
    between = stretches.between(mixers)
    # A loop over attention alone is a benchmark of it.
    has_gemms = run.count(t.GEMM | t.CONVOLUTION | t.UNKNOWN) >= len(mixers) + len(between)
    if not between or not has_gemms or not _repeats(between):
        return []
    breaks = find_breaks(run, mixers, between, backward=backward)

    cuts = [0, *(i + 1 for i, verdict in enumerate(breaks) if verdict), len(mixers)]
    stacks: list[FoundStack] = []
    for first, stop in pairwise(cuts):
        floor = mixers[first - 1].stop if first else 0
        ceiling = mixers[stop].start if stop < len(mixers) else len(run)
        stack = _stack(stretches, mixers[first:stop], floor, ceiling, backward=backward)
        if stack is None:
            continue
        if stacks and stack.start < stacks[-1].stop:
            stack = replace(
                stack, layers=((stacks[-1].stop, stack.layers[0][1]), *stack.layers[1:])
            )
        if first and breaks[first - 1] is not Break.CERTAIN:
            stack = stack.lowered(UNCHECKED, "little marks the place where one stack ends")
        stacks.append(stack)
    return stacks


def _repeats(between: list[Stretch]) -> bool:
    """Whether stretches recur nearby, as they do in layers and not among scattered mixers."""
    outlines = [stretch.outline for stretch in between[:_SAMPLE]]
    recurring = sum(x in outlines[i + 1 : i + 1 + _LONGEST_CYCLE] for i, x in enumerate(outlines))
    return len(outlines) < _LONGEST_CYCLE or recurring * 3 >= len(outlines)


def _join_chains(mixers: list[Mixer], between: list[Stretch]) -> list[Mixer]:
    """Mixers with no norm between them are one: the prefill and decode halves of a batch."""
    full = [len(x.gemms) for x in set(between) if x.parsed[1] is not None]
    least = min(full, default=0)
    joined = mixers[:1]
    for mixer, stretch in zip(mixers[1:], between, strict=True):
        continues = len(stretch.gemms) < least or stretch.gap_traits[0] & t.CAUSAL_CONVOLUTION
        if full and stretch.parsed[1] is None and continues:
            joined[-1] = joined[-1]._replace(stop=mixer.stop)
        else:
            joined.append(mixer)
    return joined


def _stack(
    stretches: Stretches, mixers: list[Mixer], floor: int, ceiling: int, *, backward: bool
) -> FoundStack | None:
    # Attention that pools a vision tower's output is spelled out, unlike that of its layers.
    if (
        len(mixers) > 3
        and [x for x in mixers if stretches.run.traits[x.start] & t.GEMM] == mixers[-1:]
    ):
        mixers, ceiling = mixers[:-1], mixers[-1].start
    between = stretches.between(mixers)
    bare = [not x.ffn and x.parsed[1] is not None for x in between]
    tail = stretches.at(mixers[-1].stop, ceiling)
    ends_bare = tail.all_traits & t.SAMPLING and tail.parse(to_the_end=True)[0] is None
    mixed = any(x.ffn for x in between) and (any(bare) or ends_bare)
    # Where only some mixers have an FFN behind them, either two attentions share a layer (self
    # and cross), or every mixer and every FFN is a layer of its own (a hybrid).
    apart = mixed and any(mixer.kind == "ssm" for mixer in mixers)
    sizes = [1] * len(mixers)
    if mixed and not apart and sum(bare) * 3 >= len(bare):
        shared = _share_layers(mixers, bare)
        if max(shared[1]) <= MOST_MIXERS:
            mixers, sizes = shared
    if len(mixers) < 2:
        return None

    lead = stretches.at(floor, mixers[0].start)
    joints = Joints(mixers, stretches.between(mixers), lead, tail, backward=backward)
    start = first_layer_start(lead, mixers[0].kind, joints)
    stop = last_layer_stop(tail, mixers[-1].kind, joints, may_be_bare=bool(apart))

    # A Conformer has two FFNs in every layer. A rare second one is a layer with no mixer.
    repeats = sum(bool(x.repeated_ffn) for x in between)
    bounds = [floor + start.position]
    for (left, right), joint in zip(pairwise(mixers), joints.in_order, strict=True):
        if apart and (ffn := joint.stretch.parsed[0]):
            offset = joint.stretch.boundary(ffn, post_norm=False)
            bounds.append(stretches.position(left, right, offset))
        elif (again := joint.stretch.repeated_ffn) and 3 * repeats <= len(between):
            offset = joint.stretch.boundary(again, post_norm=joints.post_norm)
            bounds.append(stretches.position(left, right, offset))
        bounds.append(stretches.position(left, right, joints.boundary(joint)))
    if apart and stop.ffn:
        bounds.append(mixers[-1].stop + tail.boundary(stop.ffn, post_norm=False))
    bounds.append(mixers[-1].stop + stop.position)

    # What the recording leaves of a layer is no longer than a whole one.
    longest = max(b.stop - a.start for a, b in pairwise(mixers))
    at_start = floor == 0
    at_end = ceiling == len(stretches.run) and len(tail) <= longest
    first_is_cut = at_start and (start.is_cut or sizes[0] < max(sizes))
    last_is_cut = at_end and (stop.is_cut or sizes[-1] < max(sizes))
    if first_is_cut:
        bounds[0] = floor
    if last_is_cut:
        bounds[-1] = ceiling
    return FoundStack(
        tuple(pairwise(sorted(set(bounds)))),
        REPETITION,
        open_start=first_is_cut or (at_start and start.goes_on),
        open_end=last_is_cut or (at_end and stop.goes_on),
        first_is_cut=first_is_cut,
        last_is_cut=last_is_cut,
    )


def _share_layers(mixers: list[Mixer], bare: list[bool]) -> tuple[list[Mixer], list[int]]:
    joined, sizes = mixers[:1], [1]
    for mixer, shares in zip(mixers[1:], bare, strict=True):
        if shares:
            joined[-1] = joined[-1]._replace(stop=mixer.stop)
            sizes[-1] += 1
        else:
            joined.append(mixer)
            sizes.append(1)
    return joined, sizes
