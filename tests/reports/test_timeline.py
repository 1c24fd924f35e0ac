import json
from collections import defaultdict
from itertools import pairwise

import kernelpair
from kernelpair.reports import Scope, render
from sample_traces.generator import Model, slowed, write_trace


def tracks(comparison, scope=None):
    """(side, track name, thread id) -> slices."""
    events = json.loads("".join(render(comparison, "perfetto", scope=scope)))["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    found = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            side, name = names[event["tid"]].split(" ", 1)
            found[side.lower(), name, event["tid"]].append(event)
    return found


def slices(found, side, name):
    return [s for key, lane in found.items() if key[0] == side and name in key[1] for s in lane]


def test_a_is_above_b_and_each_has_one_step_from_zero(any_comparison):
    found = tracks(any_comparison)
    from_the_top = [side for side, _, _ in sorted(found, key=lambda track: track[2])]
    assert from_the_top == sorted(from_the_top)
    for side in any_comparison.traces:
        (step,) = slices(found, side, "step")
        assert step["ts"] == 0
        inside = slices(found, side, "stream") + slices(found, side, "idle")
        assert min(each["ts"] for each in inside) == 0
        assert step["args"]["verdict"] == any_comparison.verdict.text


def test_idle_time_has_its_cause_and_fills_the_step(serving):
    found = tracks(serving)
    idle, (step,) = slices(found, "a", "idle"), slices(found, "a", "step")
    longest = max(idle, key=lambda each: each["dur"])
    assert longest["name"] == "host work in build_metadata"
    assert "called by prepare_inputs" in longest["args"]["host"]
    everything = sum(each["dur"] for each in idle + slices(found, "a", "stream"))
    assert abs(everything - step["dur"]) < 0.01


def test_layers_and_pairs_are_marked_in_the_phase_asked_for(serving):
    phase = serving.phases[-1]
    found = tracks(serving, Scope(phase=phase.name))
    pairs = [pair for layer in phase.layers for pair in layer.pairs]
    for side, expected in ("a", {p.id for p in pairs if p.a}), ("b", {p.id for p in pairs if p.b}):
        assert sum(s["name"].startswith("layer ") for s in slices(found, side, "layers")) == 24
        assert {s["args"]["pair"] for s in slices(found, side, "pairs")} == expected


def test_overlapping_kernels_of_the_median_step_are_all_kept_and_none_collide(tmp_path):
    step = Model(layers=3).step()
    steps = [slowed(step, 1.02), slowed(step, 0.98), step]
    path = write_trace(tmp_path / "a.json", steps, annotations="vllm", overlap=0.3, host_gap_us=0)
    found = tracks(kernelpair.compare(path))
    assert slices(found, "a", "step")[0]["name"].startswith("step 2 (decode) of a.json")
    assert len(slices(found, "a", "stream")) == len(step)
    assert slices(found, "a", "overlapping")
    for lane in found.values():
        for first, second in pairwise(lane):
            assert round(first["ts"] + first["dur"], 3) <= second["ts"]
