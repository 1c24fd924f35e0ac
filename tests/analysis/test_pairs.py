"""Pairs of generated models, against the generator's truth."""

from collections import defaultdict
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelpair import compare
from sample_traces.generator import ARCHITECTURES, Kernel, Model, kernel_name, slowed

MIRRORED = {"only_a": "only_b", "only_b": "only_a"}


@st.composite
def two_runs(draw):
    """The steps of two runs of one architecture, each with its own vendor, depth and strays."""
    architecture = draw(st.sampled_from(sorted(ARCHITECTURES)))
    phase, random = draw(st.sampled_from(["prefill", "decode"])), Random(draw(st.integers(0, 99)))
    runs = []
    for _ in "ab":
        vendor = draw(st.sampled_from(["amd", "nvidia"]))
        step = Model(architecture, draw(st.integers(3, 5)), vendor, draw(st.booleans())).step(phase)
        other = list(step)
        other.insert(random.randrange(len(step)), Kernel("stray", 2, stream=9))
        runs.append([step, other, step])
    return runs


def pairs_of(phase):
    return [pair for layer in phase.layers for pair in layer.pairs]


def works_by_pair(result, a, b):
    """For each pair, the true work of its kernels on each side."""
    found = defaultdict(lambda: (set(), set()))
    for side, (trace, kernels) in enumerate([(result.a, a), (result.b, b)]):
        for pair, k in zip(trace.pair.tolist(), kernels, strict=True):
            found[pair][side].add((k.stack, k.layer, k.work))
    return found


def layer_pairs(result, name="1"):
    return next(layer for layer in result.phases[0].layers if layer.name == name).pairs


@given(two_runs())
def test_every_counted_kernel_is_in_one_pair_and_all_sums_agree(recorded, runs):
    result = compare(*(recorded(steps, noise=0.05, overlap=0.2) for steps in runs))
    ids = [pair.id for phase in result.phases for pair in pairs_of(phase)]
    assert len(ids) == len(set(ids))
    for side, trace in result.traces.items():
        counted = [i for phase in result.phases for i in getattr(phase, f"steps_{side}")]
        assert np.array_equal(trace.counted, np.isin(trace.profile.step, counted))
        assert set(trace.pair[trace.counted].tolist()) <= set(ids)
        for phase in result.phases:
            steps, time = len(getattr(phase, f"steps_{side}")), f"{side}_us"
            for pair in pairs_of(phase):
                calls = sum(use.calls for use in getattr(pair, side))
                assert calls * steps == pytest.approx(np.count_nonzero(trace.pair == pair.id))
            for layer in phase.layers:
                assert sum(getattr(x.times, time) for x in layer.pairs) == pytest.approx(
                    getattr(layer.times, time)
                )
            for parts in (phase.layers, phase.operations, phase.causes):
                assert sum(getattr(x.times, time) for x in parts) == pytest.approx(
                    getattr(phase.times.busy, time)
                )


@given(two_runs())
def test_swapping_mirrors_the_result(recorded, runs):
    a, b = (recorded(steps, noise=0.05) for steps in runs)

    def summary(result, swap):
        return sorted(
            (
                phase.name if " vs " not in phase.name else "",
                pair.op,
                pair.role,
                MIRRORED.get(pair.match, pair.match) if swap else pair.match,
                pair.confidence,
                *[round(pair.times.a_us, 6), round(pair.times.b_us, 6)][:: -1 if swap else 1],
            )
            for phase in result.phases
            for pair in pairs_of(phase)
        )

    assert summary(compare(a, b), swap=False) == summary(compare(b, a), swap=True)


@given(two_runs())
def test_a_trace_against_itself_has_no_gap(recorded, runs):
    profile = recorded(runs[0], noise=0.05)
    for phase in compare(profile, profile).phases:
        assert phase.verdict.outcome == "no_difference"
        assert {pair.times.gap_us for pair in pairs_of(phase)} == {0}
        assert not phase.fusion


@pytest.mark.parametrize("architecture", sorted(ARCHITECTURES))
@pytest.mark.parametrize("fused", [True, False])
def test_vendors_pair_by_work_from_names_alone(recorded, architecture, fused):
    a, b = (Model(architecture, 5, vendor, fused).step("prefill") for vendor in ("amd", "nvidia"))
    shared = {(k.stack, k.layer, k.work) for k in a} & {(k.stack, k.layer, k.work) for k in b}
    for ours, theirs in works_by_pair(compare(recorded([a]), recorded([b])), a, b).values():
        assert ours & shared == theirs & shared


def test_spelled_out_work_is_grouped_against_its_fused_kernel(recorded):
    result = compare(
        *(recorded([Model(layers=3, fused=fused).step("prefill")]) for fused in (False, True))
    )
    sizes = {
        pair.label: [sum(not use.site.kernel.helper for use in side) for side in (pair.a, pair.b)]
        for pair in layer_pairs(result)
        if pair.match == "regrouped"
    }
    assert sizes == {
        "add+norm input": [9, 1],
        "gemm qkv": [3, 1],
        "rope": [10, 1],
        "add+norm ffn": [9, 1],
        "gemm up": [2, 1],
        "activation in FFN": [2, 1],
    }


def test_unfused_attention_pairs_with_flash_attention(recorded):
    steps = (Model(name, 3).step("prefill") for name in ("unfused_attention", "post_norm"))
    (pair,) = [
        x for x in layer_pairs(compare(*(recorded([x]) for x in steps))) if x.op == "attention"
    ]
    assert [use.site.kernel.op for use in pair.a if use.site.kernel.is_heavy] == ["gemm", "gemm"]
    assert (pair.match, len(pair.b)) == ("regrouped", 1)


def test_gemms_have_roles(recorded):
    profile = recorded([Model("moe", 3).step()])
    roles = [pair.role for pair in layer_pairs(compare(profile, profile)) if "gemm" in pair.op]
    assert roles == ["qkv", "output", "router", "up", "down"]


@given(
    st.data(), st.sampled_from(["contiguous", "add", "silu", "rms_norm", "kv_cache"]), st.booleans()
)
def test_one_extra_kernel_shifts_no_pair(recorded, data, extra, fused):
    a, b = (
        Model(layers=6, vendor=vendor, fused=fused).step("prefill") for vendor in ("amd", "nvidia")
    )
    places = [i for i, k in enumerate(b) if k.layer == 2 and not (k.helper or b[i - 1].helper)]
    name = kernel_name(extra, "nvidia")
    b.insert(data.draw(st.sampled_from(places)), Kernel(name, 2, work="stray"))
    heavy = {(k.stack, k.layer, k.work) for k in a if k.op in ("gemm", "attention")}
    for ours, theirs in works_by_pair(compare(recorded([a]), recorded([b])), a, b).values():
        assert ours & heavy == theirs & heavy


def test_an_extra_gemm_is_unmatched_and_no_fusion(recorded):
    a = Model(layers=6).step()
    b = list(a)
    place = next(
        i for i, k in enumerate(b) if k.layer == 1 and k.work == "attention.qkv" and not k.helper
    )
    b.insert(place + 1, Kernel("nvjet_tst_64x8_64x16_1x1_v_bz_TNT", 9))
    result = compare(recorded([a]), recorded([b]))
    (lone,) = [pair for pair in pairs_of(result.phases[0]) if pair.match != "same"]
    assert (lone.match, lone.reason.split(":")[0]) == ("only_b", "unmatched")
    assert not result.phases[0].fusion


def test_a_variant_that_changes_between_steps_stays_in_its_pair(recorded):
    step = Model(layers=3).step()
    other = [
        replace(k, name="nvjet_tst_8x8_other_TNT") if k.work == "mlp.down" and not k.helper else k
        for k in step
    ]
    result = compare(recorded([step, other] * 2), recorded([step]))
    (down,) = [pair for pair in layer_pairs(result) if pair.role == "down"]
    assert [use.calls for use in down.a if not use.site.kernel.helper] == [0.5, 0.5]
    assert all(pair.a and pair.b for pair in pairs_of(result.phases[0]))


def test_layers_that_one_side_lacks_are_one_cause(recorded):
    result = compare(*(recorded([Model(layers=n).step()]) for n in (4, 6)))
    (phase,) = result.phases
    indices = [(x.index_a, x.index_b) for x in phase.layers if x.stack is not None]
    assert indices == [(0, 0), (1, 1), (2, 2), (3, 3), (None, 4), (None, 5)]
    assert phase.causes[0].name == "2 layers only in B"
    assert phase.causes[0].times.gap_us == pytest.approx(phase.times.busy.gap_us)
    assert phase.stacks[0].typical[0].repeats == 4
    assert "DIFFERENT_LAYER_COUNTS" in {warning.code for warning in result.warnings}
    assert not phase.verdict.like_for_like


def test_a_stack_is_matched_with_its_like(recorded):
    steps = (Model(name, 6).step("prefill") for name in ("several_stacks", "dense"))
    (phase,) = compare(*(recorded([step]) for step in steps)).phases
    assert [(stack.layers_a, stack.layers_b) for stack in phase.stacks] == [(3, 0), (6, 6)]


def test_the_slow_layer_and_the_slow_kernel_are_named(recorded):
    step = Model(layers=8).step()
    (phase,) = compare(
        recorded([slowed(step, 6, layer=5, work="mlp.down")]), recorded([step])
    ).phases
    assert [layer.name for layer in phase.layers if layer.outlier] == ["5"]
    assert phase.causes[0].name == "gemm down"
    assert phase.find(phase.causes[0].pairs[0])[0].name == "5"


def test_long_sequences_without_layers_align_across_large_insertions(recorded):
    kinds = [k for k in Model("layer_free").step() if not k.helper]
    a = Random(0).choices(kinds, k=4000)
    b = [*a[:1000], *[Kernel(kernel_name("rope", "nvidia"), 1)] * 900, *a[1000:2500], *a[2600:]]
    result = compare(*(recorded([x], annotations="profiler_step", host="launches") for x in (a, b)))
    assert np.array_equal(result.a.pair[:1000], result.b.pair[:1000])
    assert np.array_equal(result.a.pair[2620:], result.b.pair[3420:])


@pytest.mark.parametrize("other", ["mamba2", "layer_free"])
def test_unrelated_traces_get_no_verdict(recorded, other):
    result = compare(*(recorded([Model(name, 8).step("prefill")]) for name in ("moe", other)))
    assert result.phases[0].verdict.outcome == "withheld"
    assert result.warnings[0].code == "UNRELATED_TRACES"
    assert not result.phases[0].fusion


@pytest.mark.parametrize(("renamed", "is_unrelated"), [(0, False), (100, True)])
def test_traces_of_the_same_kernels_are_related_however_few_pair(recorded, renamed, is_unrelated):
    a = [Kernel(f"stage_{number}", 10) for number in range(600)]
    b = [replace(x, name=f"other_{x.name}") for x in a[:renamed]] + a[renamed:]
    result = compare(*(recorded([x] * 2, annotations="profiler_step") for x in (a, b[::-1])))
    assert ("UNRELATED_TRACES" in [x.code for x in result.warnings]) == is_unrelated


def test_a_loop_over_experts_is_one_pair_against_grouped_gemms(recorded):
    fused = Model("moe", 3, unfused=["norm"]).step("prefill")
    expert = ["gemm", kernel_name("silu", "nvidia"), "gemm", kernel_name("mul", "nvidia"), "gemm"]
    looped = []
    for k in fused:
        if k.op.startswith("moe_gemm"):
            looped += [Kernel(name, 5) for name in expert * 2]
        elif k.op != "activation":
            looped.append(k)
    pairs = layer_pairs(compare(recorded([looped]), recorded([fused])))
    (experts,) = [pair for pair in pairs if pair.role == "experts"]
    assert sum(use.site.kernel.is_heavy for use in experts.a) == 12
    assert all(pair.a and pair.b for pair in pairs)
    assert all(len(pair.a) == len(pair.b) == 1 for pair in pairs if pair.role == "in norm")


@pytest.mark.parametrize(
    ("keys", "op"),
    [
        ("to_float neg contiguous contiguous to_float mul mul add", "rope"),
        ("to_float pow mean add_scalar rsqrt mul mul to_bf16", "norm"),
    ],
)
def test_an_operation_spelled_out_with_casts_is_one_pair(recorded, keys, op):
    step = Model(layers=3).step()
    chain = [Kernel(kernel_name(key), 2) for key in keys.split()]
    first = {next(i for i, k in enumerate(step) if op in k.op and k.layer == n) for n in range(3)}
    spelled = [x for i, k in enumerate(step) for x in (chain if i in first else [k])]
    (phase,) = compare(recorded([spelled] * 2)).phases
    assert max(len(pair.a) for pair in phase.layers[2].pairs) == len(chain)
