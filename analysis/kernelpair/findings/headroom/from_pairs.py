"""Matches a step with one of an eager trace, of any GPU, through the kernel pairs of the two."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from kernelpair.findings.headroom.loans import Offer, Refusal, lacking
from kernelpair.model.kernel import Kernel
from kernelpair.model.pairs import Layer
from kernelpair.model.profile import Profile, Step
from kernelpair.support.arrays import Indices, groups

_LEAST_SHARE = 0.5  # of the heavy kernels' time, that must find a counterpart
_SAME_SPEED = 1.5  # the most that one kernel's times may differ on one GPU, for one shape
_LONG_NS = 20_000  # shorter kernels take about the same time at any size


class FromPairs:
    def __init__(
        self,
        profiles: tuple[Profile, Profile],  # the borrower and the lender
        pairs: tuple[Indices, Indices],  # for each of their GPU events
        layers: Iterable[Layer],
        offer: Offer,
    ) -> None:
        (self._profile, self._lender), self._pairs, self._offer = profiles, pairs, offer
        self._sure = {x.id for layer in layers for x in layer.pairs if x.confidence != "low"}
        self._has_shapes, self._needs = ~lacking(self._lender), lacking(self._profile)
        self._steps = [
            (self._lender.steps[sequence.steps[row]], sequence.events[row])
            for sequence in sorted(self._lender.sequences, key=lambda x: -len(x.steps))
            for row in np.flatnonzero((pairs[1][sequence.events] >= 0).any(axis=1))[:1].tolist()
        ]

    def __call__(self, step: Step, events: Indices) -> tuple[Indices, bool]:
        ours = self._pairs[0][events]
        alike = [x for x in self._steps if np.isin(self._pairs[1][x[1]], ours[ours >= 0]).any()]
        if not alike:
            raise Refusal(f"it has no step like a {step.phase} step")
        sizes = sorted({x.tokens for x, _ in alike if x.tokens})
        if not step.tokens and sizes[1:]:
            raise Refusal("its steps have several sizes, and the tokens here are not known")
        if step.tokens and sizes:
            alike = [x for x in alike if x[0].tokens == step.tokens]
        if not alike:
            theirs = f"its steps have {sizes[0]:,} tokens"
            raise Refusal(f"{theirs}, and a step here has {step.tokens:,}")
        found = self._matched(events, alike[0][1])
        self._check(events, found)
        return found, bool(step.tokens and sizes)

    def _matched(self, events: Indices, theirs: Indices) -> Indices:
        found = np.full(len(events), -1, np.int32)
        offered = {pair: theirs[at].tolist() for pair, at in groups(self._pairs[1][theirs])}
        for pair, columns in groups(self._pairs[0][events]):
            if pair in self._sure and pair in offered:
                kernels = [self._kernel(event) for event in events[columns].tolist()]
                found[columns] = self._within_pair(kernels, offered[pair])
        return np.where(self._has_shapes[found], found, -1).astype(np.int32)

    def _kernel(self, event: int) -> Kernel:
        return self._profile.sites[int(self._profile.site[event])].kernel

    def _within_pair(self, kernels: list[Kernel], theirs: list[int]) -> list[int]:
        """One to one, among kernels of one operation. Three GEMMs lend nothing to a merged one."""

        def work(kernel: Kernel) -> object:
            return kernel.op if kernel.is_heavy else (kernel.op, kernel.functions)

        offered = defaultdict(list)
        for event in theirs:
            if not (kernel := self._offer.kernel(event)).helper:
                offered[work(kernel)].append(event)
        own = Counter(work(x) for x in kernels if not x.helper)
        queues = {key: iter(offered[key]) for key in own if own[key] == len(offered[key])}
        found = [next(queues.get(work(x), iter(())), -1) if not x.helper else -1 for x in kernels]
        served = [i for i, x in enumerate(kernels) if not x.helper]
        for i, kernel in enumerate(kernels):
            if kernel.helper and served:
                later = kernel.helper == "before"
                found[i] = found[min(served, key=lambda x: ((x > i) != later, abs(x - i)))]
        return found

    def _check(self, events: Indices, found: Indices) -> None:
        ours, theirs = self._profile.trace, self._lender.trace
        heavy = np.array([self._kernel(x).is_heavy for x in events.tolist()]) & self._needs[events]
        time = ours.events.duration[events] * heavy
        if time[found >= 0].sum() < _LEAST_SHARE * time.sum():
            raise Refusal("it has no counterpart for most of the GEMMs and attention here")
        if not ours.device.name or ours.device.name != theirs.device.name:
            return
        same = [
            (mine, other)
            for mine, other in zip(events[heavy].tolist(), found[heavy].tolist(), strict=True)
            if other >= 0 and self._kernel(mine).name == self._offer.kernel(other).name
        ]
        times = np.array([(ours.events.duration[a], theirs.events.duration[b]) for a, b in same])
        if same and len(times := times[times.max(axis=1) > _LONG_NS]):
            ratio = float(np.median(times.max(axis=1) / np.maximum(times.min(axis=1), 1)))
            if ratio > _SAME_SPEED:
                raise Refusal(f"on the same GPU, the same kernels' times differ {ratio:.1f}-fold")
