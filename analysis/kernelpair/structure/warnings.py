"""What the user should know about the quality of one trace."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from kernelpair.model.options import Options
from kernelpair.model.problems import TraceWarning
from kernelpair.model.profile import LOST_KERNELS, NO_LAYERS, PARTIAL, Profile, Step
from kernelpair.structure.busy_time import Timing
from kernelpair.structure.layers.stacks import REPETITION
from kernelpair.structure.steps.lost_kernels import Losses
from kernelpair.structure.steps.measure import Draft
from kernelpair.support.text import count, duration

_MUCH_UNCLASSIFIED = 0.05
_NAME_THE_LAYERS = (
    "Pass --layer-marker REGEX, a kernel that runs once in each layer, or --layers N."
)


def step_warnings(profile: Profile, drafts: list[Draft]) -> Iterator[TraceWarning]:
    def work(steps: list[Step]) -> str:
        kernels = count(sum(step.kernels for step in steps), "kernel")
        return f"{kernels} ({duration(sum(step.busy_us for step in steps))})"

    steps = [step for step in profile.steps if step.kernels]
    if early := [step for step in steps if drafts[step.index].left_over]:
        yield TraceWarning(
            "PARTIAL_STEP",
            "warning",
            f"{work(early)} left over from an earlier step were set aside.",
            "Synchronize the GPU before you start the profiler.",
            step=early[0].index,
        )
    for step in steps if any(not step.flaw for step in steps) else []:
        if step.flaw == PARTIAL and not drafts[step.index].left_over:
            yield TraceWarning(
                "PARTIAL_STEP",
                "warning",
                f"Step {step.index} is incomplete: its {work([step])} were set aside.",
                "Start and stop the profiler between steps, after synchronizing the GPU.",
                step=step.index,
            )
    if idle := [step for step in steps if step.flaw == NO_LAYERS]:
        yield TraceWarning(
            "WORK_OUTSIDE_STEPS",
            "info",
            f"{work(idle)} in {count(len(idle), 'step')} that run no layer were set aside.",
            "Record after start-up, while the model is serving.",
            step=idle[0].index,
        )
    if not any(draft.label and draft.label.phase for draft in drafts):
        source = "annotations" if profile.step_source == "annotations" else "the kernel sequence"
        yield TraceWarning(
            "NO_PHASE_ANNOTATIONS",
            "info",
            f"No annotation names a phase or a batch size. Steps come from {source}, and phases "
            "from the kernels.",
            "Make sure that both runs had the same workload; serving engines can annotate steps.",
        )


def layer_warnings(
    profile: Profile, drafts: list[Draft], options: Options
) -> Iterator[TraceWarning]:
    if profile.architecture.name == "unknown":
        yield TraceWarning(
            "UNKNOWN_ARCHITECTURE",
            "info",
            "No attention, scan or expert kernel was found, so the architecture is unknown.",
            "If the model has such kernels, name them in a rules file and pass --rules FILE.",
        )
    if not profile.stack_sizes:
        cause = (
            "--layer-marker matches no kernel twice"
            if options.layer_marker
            else "No layers were found"
        )
        yield TraceWarning(
            "NO_LAYERS",
            "warning",
            f"{cause}; each step is taken as one sequence.",
            _NAME_THE_LAYERS,
        )
    elif profile.layer_source == REPETITION:
        yield TraceWarning(
            "NO_LAYER_MARKERS",
            "info",
            f"No module call or annotation marks the layers; {_depth(profile)} were found from "
            "repetition.",
            "For module names, profile an eager run with with_stack=True.",
        )
    if options.layers and profile.stack_sizes and options.layers not in profile.stack_sizes:
        yield TraceWarning(
            "LAYER_COUNT_NOT_MET",
            "warning",
            f"The kernels do not fit --layers {options.layers}; {_depth(profile)} are shown.",
            "Check the count, or pass --layer-marker REGEX.",
        )
    sound = [(i, x) for i, x in enumerate(drafts) if not profile.steps[i].flaw]
    if doubted := [(i, x) for i, x in sound if x.shape.doubt]:
        yield TraceWarning(
            "WEAK_LAYERS",
            "warning",
            f"The layers are a guess: {doubted[0][1].shape.doubt}.",
            _NAME_THE_LAYERS,
            step=doubted[0][0],
        )
    depths = defaultdict(set)
    for index, draft in sound:
        depths[profile.steps[index].phase].add(sum(draft.shape.stack_sizes))
    for phase, found in depths.items():
        if len(found) > 1:
            yield TraceWarning(
                "UNEVEN_LAYER_COUNTS",
                "warning",
                f"Steps of {phase} have from {min(found)} to {max(found)} layers.",
                f"The profiler may have lost kernels. {_NAME_THE_LAYERS}",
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
                yield TraceWarning(
                    "UNEVEN_LAYERS",
                    "warning",
                    f"Layer {layer.layer} runs {size} heavy kernels where most {layer.kind} "
                    f"layers run {usual}.",
                    "The model may be so, or a boundary is wrong, or the profiler lost kernels.",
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
        yield TraceWarning(
            "LOST_GRAPH_KERNELS",
            "warning",
            f"{what}: the profiler lost kernels{runtime}. Lost kernels look like a speed-up.",
            "Record again with a newer profiler, or with graphs turned off.",
            step=first,
        )
    if launches:
        yield TraceWarning(
            "LAUNCHES_WITHOUT_KERNELS",
            "warning",
            f"{count(launches, 'launch', 'launches')} gave no kernel: the profiler lost them.",
            "Record fewer steps, with a warm-up step first, and synchronize before you stop.",
            step=first,
        )
    if untimed := np.flatnonzero(~timing.usable).tolist():
        yield TraceWarning(
            "ZERO_TIMESTAMPS",
            "warning",
            f"{count(len(untimed), 'GPU event')} have no valid time and were left out.",
            "Record again with a newer profiler.",
            event=untimed[0],
        )
    if len(timing.runaways):
        worst = int(max(timing.runaways, key=trace.events.duration.__getitem__))
        yield TraceWarning(
            "RUNAWAY_DURATIONS",
            "warning",
            f"{count(len(timing.runaways), 'kernel')} seem to outlast the kernels after them, "
            f"{profile.sites[profile.site[worst]].kernel.short_name} by running for "
            f"{duration(trace.events.duration[worst] / 1000)}. Each was cut where the next starts.",
            f"This is a fault of the profiler{runtime}; record again to be sure of these kernels.",
            step=int(profile.step[worst]),
            event=worst,
        )
    if not trace.has_python_stacks and trace.format.startswith("PyTorch"):
        yield TraceWarning(
            "NO_PYTHON_STACKS",
            "info",
            "The trace has no Python stacks, so kernels cannot be traced to source lines.",
            "Record with with_stack=True.",
        )


def unclassified_warnings(profile: Profile, site_time: np.ndarray) -> Iterator[TraceWarning]:
    unknown = np.array([site.kernel.op == "other" for site in profile.sites])
    share = site_time[unknown].sum() / max(site_time.sum(), 1)
    if share > _MUCH_UNCLASSIFIED:
        worst = int(np.argmax(site_time * unknown))
        yield TraceWarning(
            "UNCLASSIFIED_TIME",
            "warning",
            f"{share:.0%} of the GPU's time is in kernels that no rule knows, above all "
            f"{profile.sites[worst].kernel.short_name}. Their pairs are less sure.",
            "Name them in a rules file and pass --rules FILE.",
            event=int(np.argmax(profile.site == worst)),
        )
