"""What the user should know about the quality of one trace."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from kernelpair.model.options import Options
from kernelpair.model.problems import TraceWarning
from kernelpair.model.profile import LOST_KERNELS, NO_LAYERS, PARTIAL, Profile, Step
from kernelpair.model.warnings import layers as layer_codes
from kernelpair.model.warnings import steps as step_codes
from kernelpair.structure.busy_time import Timing
from kernelpair.structure.layers.stacks import REPETITION
from kernelpair.structure.steps.lost_kernels import Losses
from kernelpair.structure.steps.measure import Draft
from kernelpair.support.text import count, duration

_MUCH_UNCLASSIFIED = 0.05


def step_warnings(profile: Profile, drafts: list[Draft]) -> Iterator[TraceWarning]:
    def work(steps: list[Step]) -> str:
        kernels = count(sum(step.kernels for step in steps), "kernel")
        return f"{kernels} ({duration(sum(step.busy_us for step in steps))})"

    steps = [step for step in profile.steps if step.kernels]
    if early := [step for step in steps if drafts[step.index].left_over]:
        yield step_codes.PARTIAL_STEP(
            f"{work(early)} left over from an earlier step were set aside.",
            "Synchronize the GPU before you start the profiler.",
            step=early[0].index,
        )
    for step in steps if any(not step.flaw for step in steps) else []:
        if step.flaw == PARTIAL and not drafts[step.index].left_over:
            yield step_codes.PARTIAL_STEP(
                f"Step {step.index} is incomplete: its {work([step])} were set aside.",
                step=step.index,
            )
    if idle := [step for step in steps if step.flaw == NO_LAYERS]:
        yield step_codes.WORK_OUTSIDE_STEPS(
            f"{work(idle)} in {count(len(idle), 'step')} that run no layer were set aside.",
            step=idle[0].index,
        )
    if not any(draft.label and draft.label.phase for draft in drafts):
        source = "annotations" if profile.step_source == "annotations" else "the kernel sequence"
        yield step_codes.NO_PHASE_ANNOTATIONS(
            f"No annotation names a phase or a batch size. Steps come from {source}, and phases "
            "from the kernels."
        )


def layer_warnings(
    profile: Profile, drafts: list[Draft], options: Options
) -> Iterator[TraceWarning]:
    if profile.architecture.name == "unknown":
        yield layer_codes.UNKNOWN_ARCHITECTURE(
            "No attention, scan or expert kernel was found, so the architecture is unknown."
        )
    if not profile.stack_sizes:
        cause = (
            "--layer-marker matches no kernel twice"
            if options.layer_marker
            else "No layers were found"
        )
        yield layer_codes.NO_LAYERS(f"{cause}; each step is taken as one sequence.")
    elif profile.layer_source == REPETITION:
        yield layer_codes.NO_LAYER_MARKERS(
            f"No module call or annotation marks the layers; {_depth(profile)} were found from "
            "repetition."
        )
    if options.layers and profile.stack_sizes and options.layers not in profile.stack_sizes:
        yield layer_codes.LAYER_COUNT_NOT_MET(
            f"The kernels do not fit --layers {options.layers}; {_depth(profile)} are shown."
        )
    sound = [(i, x) for i, x in enumerate(drafts) if not profile.steps[i].flaw]
    if doubted := [(i, x) for i, x in sound if x.shape.doubt]:
        yield layer_codes.WEAK_LAYERS(
            f"The layers are a guess: {doubted[0][1].shape.doubt}.", step=doubted[0][0]
        )
    depths = defaultdict(set)
    for index, draft in sound:
        depths[profile.steps[index].phase].add(sum(draft.shape.stack_sizes))
    for phase, found in depths.items():
        if len(found) > 1:
            yield layer_codes.UNEVEN_LAYER_COUNTS(
                f"Steps of {phase} have from {min(found)} to {max(found)} layers.",
            )
    yield from _uneven_sizes(profile)


def _depth(profile: Profile) -> str:
    return " + ".join(map(str, profile.stack_sizes)) + " layers"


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
                yield layer_codes.UNEVEN_LAYERS(
                    f"Layer {layer.layer} runs {size} heavy kernels where most {layer.kind} "
                    f"layers run {usual}.",
                    step=int(sequence.steps[0]),
                    event=int(sequence.events[0, layer.start]),
                )
                return


def recording_warnings(profile: Profile, timing: Timing, losses: Losses) -> Iterator[TraceWarning]:
    trace = profile.trace
    runtime = f" ({trace.device.runtime})" if trace.device.runtime else ""
    lossy = np.array([step.flaw == LOST_KERNELS for step in profile.steps])
    graphs, thin, launches = (
        int(x[lossy].sum()) for x in (losses.graphs, losses.thin, losses.launches)
    )
    first = int(np.argmax(lossy))
    if graphs or thin:
        what = (
            f"{count(graphs, 'graph launch', 'graph launches')} gave no kernel"
            if graphs
            else f"Graph replays lack {count(thin, 'kernel')} that other replays have"
        )
        yield step_codes.LOST_GRAPH_KERNELS(
            f"{what}: the profiler lost kernels{runtime}. Lost kernels look like a speed-up.",
            step=first,
        )
    if launches:
        yield step_codes.LAUNCHES_WITHOUT_KERNELS(
            f"{count(launches, 'launch', 'launches')} gave no kernel: the profiler lost them.",
            step=first,
        )
    if untimed := np.flatnonzero(~timing.usable).tolist():
        yield step_codes.ZERO_TIMESTAMPS(
            f"{count(len(untimed), 'GPU event')} have no valid time and were left out.",
            event=untimed[0],
        )
    if len(timing.runaways):
        worst = int(max(timing.runaways, key=trace.events.duration.__getitem__))
        yield step_codes.RUNAWAY_DURATIONS(
            f"{count(len(timing.runaways), 'kernel')} seem to outlast the kernels after them, "
            f"{profile.sites[profile.site[worst]].kernel.short_name} by running for "
            f"{duration(trace.events.duration[worst] / 1000)}. Each was cut where the next starts.",
            f"This is a fault of the profiler{runtime}; record again to be sure of these kernels.",
            step=int(profile.step[worst]),
            event=worst,
        )
    if not trace.has_python_stacks and trace.format.startswith("PyTorch"):
        yield step_codes.NO_PYTHON_STACKS(
            "The trace has no Python stacks, so kernels cannot be traced to source lines."
        )


def unclassified_warnings(profile: Profile, site_time: np.ndarray) -> Iterator[TraceWarning]:
    unknown = np.array([site.kernel.op == "other" for site in profile.sites])
    share = site_time[unknown].sum() / max(site_time.sum(), 1)
    if share > _MUCH_UNCLASSIFIED:
        worst = int(np.argmax(site_time * unknown))
        yield layer_codes.UNCLASSIFIED_TIME(
            f"{share:.0%} of the GPU's time is in kernels that no rule knows, above all "
            f"{profile.sites[worst].kernel.short_name}. Their pairs are less sure.",
            event=int(np.argmax(profile.site == worst)),
        )
