"""What the user should know about one trace's layers, and about unknown kernels."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from kernelpair.model.options import Options
from kernelpair.model.problems import TraceWarning
from kernelpair.model.profile import Profile
from kernelpair.model.warnings import layers as codes
from kernelpair.structure.layers.stacks import REPETITION
from kernelpair.support.text import stacks_in_words

_MUCH_UNCLASSIFIED = 0.05


def layer_warnings(profile: Profile, doubts: list[str], options: Options) -> Iterator[TraceWarning]:
    """`doubts` says for each step why its layers are a guess, if they are."""
    if profile.architecture.name == "unknown":
        yield codes.UNKNOWN_ARCHITECTURE(
            "No attention, scan or expert kernel was found, so the architecture is unknown."
        )
    if not profile.stack_sizes:
        cause = (
            "--layer-marker matches no kernel twice"
            if options.layer_marker
            else "No layers were found"
        )
        yield codes.NO_LAYERS(f"{cause}; each step is taken as one sequence.")
    elif profile.layer_source == REPETITION:
        yield codes.NO_LAYER_MARKERS(
            "No module call or annotation marks the layers; "
            f"{stacks_in_words(profile.stack_sizes)} were found from repetition."
        )
    if (depth := options.depth()) and depth not in profile.stack_sizes:
        yield codes.LAYER_COUNT_NOT_MET(
            f"--layers {depth} is not obeyed: no kernel runs {depth} times at even distances"
            + (
                f", and the {stacks_in_words(profile.stack_sizes)} shown do not join into {depth}."
                if profile.stack_sizes
                else "."
            )
        )
    depths = defaultdict(set)
    for sequence in profile.sequences:
        depth = sum(block.layer is not None for block in sequence.blocks)
        for step in map(profile.steps.__getitem__, sequence.steps.tolist()):
            if not step.flaw:
                depths[step.phase].add(depth)
    forward, backward = (max(depths.get(x, [0])) for x in ("forward", "backward"))
    sound = [x for x in profile.steps if not x.flaw] or profile.steps
    if doubted := [x.index for x in sound if doubts[x.index]]:
        yield codes.WEAK_LAYERS(f"The layers are a guess: {doubts[doubted[0]]}.", step=doubted[0])
    elif len(profile.stack_sizes) == 1 and forward and backward not in (0, forward):
        yield codes.WEAK_LAYERS(
            f"The forward pass shows {forward} layers and the backward pass {backward}, so one"
            " number may mean different layers in the two."
        )
    for phase, found in depths.items():
        if len(found) > 1:
            yield codes.UNEVEN_LAYER_COUNTS(
                f"Steps of {phase} have from {min(found)} to {max(found)} layers.",
            )
    yield from _uneven_sizes(profile)


def _uneven_sizes(profile: Profile) -> Iterator[TraceWarning]:
    """Layers of one kind may differ in light kernels, but hardly in heavy ones."""
    heavy = np.array([site.kernel.is_heavy for site in profile.sites])
    sound = [x for x in profile.sequences if not profile.steps[x.steps[0]].flaw]
    for sequence in sorted(sound, key=lambda x: -x.events.size)[:16]:
        before = np.append(0, np.cumsum(heavy[sequence.sites])).tolist()
        # The first block of a convolutional stage has a shortcut convolution more.
        layers = [
            x for x in sequence.blocks if x.layer is not None and x.whole and x.kind != "conv"
        ]
        sizes = Counter((x.stack, x.kind, before[x.stop] - before[x.start]) for x in layers)
        for layer in layers:
            size = before[layer.stop] - before[layer.start]
            peers = {key[2]: n for key, n in sizes.items() if key[:2] == (layer.stack, layer.kind)}
            usual = max(peers, key=peers.__getitem__)
            if size != usual and peers[size] * 4 <= sum(peers.values()):
                yield codes.UNEVEN_LAYERS(
                    f"Layer {layer.layer} runs {size} heavy kernels where most {layer.kind} "
                    f"layers run {usual}.",
                    step=int(sequence.steps[0]),
                    event=int(sequence.events[0, layer.start]),
                )
                return


def unclassified_warnings(profile: Profile, site_time: np.ndarray) -> Iterator[TraceWarning]:
    unknown = np.array([site.kernel.op == "other" for site in profile.sites])
    share = site_time[unknown].sum() / max(site_time.sum(), 1)
    if share > _MUCH_UNCLASSIFIED:
        worst = int(np.argmax(site_time * unknown))
        yield codes.UNCLASSIFIED_TIME(
            f"{share:.0%} of the GPU's time is in kernels that no rule knows, above all "
            f"{profile.sites[worst].kernel.short_name}. Their pairs are less sure.",
            event=int(np.argmax(profile.site == worst)),
        )
