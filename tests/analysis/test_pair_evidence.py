"""What durations and names add to pairing, and the keys of pairs."""

from dataclasses import replace
from random import Random

import pytest

from kernelpair import compare
from sample_traces.generator import ARCHITECTURES, Kernel, Model, kernel_name, slowed

NORM, GELU, ATTENTION = map(kernel_name, ("layer_norm", "gelu", "prefill_attention"))


def gemm(tile, us):
    return Kernel(f"nvjet_tst_{tile}x128_64x8_2x1_v_bz_TNT", us)


def stack(*layer, pace=1):
    kernels = [Kernel(kernel_name("embedding"), 5), *layer * 4, Kernel(NORM, 10), gemm(512, 900)]
    return [replace(k, duration_us=k.duration_us * pace) for k in kernels]


def block(before, after, down=None):
    mixer = Kernel(NORM, 10), gemm(64, 150), *before, Kernel(ATTENTION, 500)
    return (*mixer, *after, Kernel(GELU, 50), down or gemm(96, 650))


@pytest.fixture
def paired(recorded):
    """The pairs of one layer. Swapping the traces must mirror them."""

    def pairs(a, b, layer="2", **recording):
        profiles = [recorded(steps, **recording) for steps in (a, b)]
        there, back = (
            next(x for x in compare(*order).phases[0].layers if x.name == layer).pairs
            for order in (profiles, profiles[::-1])
        )
        assert [(x.key, x.a, x.b) for x in there] == [(x.key, x.b, x.a) for x in back]
        return there

    return pairs


def durations(pairs):
    """Of the GEMMs' pairs."""
    sides = [(x.a, x.b) for x in pairs if x.op == "gemm"]
    return sorted(tuple(round(sum(use.call_us for use in x)) for x in both) for both in sides)


@pytest.mark.parametrize("pace", [1, 3])
def test_a_gemm_that_a_compiler_moves_before_the_attention_finds_its_twin(paired, pace):
    small, large = gemm(16, 30), gemm(256, 570)
    pairs = paired(
        [stack(*block([], [small, large]))], [stack(*block([small], [large]), pace=pace)]
    )
    assert durations(pairs) == [(us, us * pace) for us in (30, 150, 570, 650)]
    assert {pair.match for pair in pairs} == {"same"}


def test_durations_outweigh_a_guessed_role_where_no_name_agrees(paired):
    a, b = block([], [gemm(16, 30), gemm(256, 570)]), block([], [gemm(192, 560)])
    assert durations(paired([stack(*a)], [stack(*b)])) == [
        (30, 0),
        (150, 150),
        (570, 560),
        (650, 650),
    ]


def test_two_gemms_that_change_places_find_their_twins(paired):
    x, y, rest = gemm(16, 100), gemm(32, 250), [gemm(48, 80), Kernel(NORM, 10), gemm(256, 570)]
    pairs = paired([stack(*block([x, y], rest))], [stack(*block([y, x], rest))])
    assert all(a == b for a, b in durations(pairs))


def test_gemms_of_one_duration_keep_their_places_when_tiles_change_places(paired):
    x, y, ffn = gemm(16, 100), gemm(32, 100), [Kernel(NORM, 10), gemm(256, 570)]
    pairs = paired([stack(*block([x], [y, *ffn]))], [stack(*block([y], [x, *ffn]))])
    assert [pair.role for pair in pairs if pair.match == "counterpart"] == ["qkv", "output"]


@pytest.mark.parametrize("work", ["attention.qkv", "attention.output", "mlp.up", "mlp.down"])
def test_a_counterpart_that_is_28_times_slower_still_pairs(paired, work):
    a, b = (Model(layers=4, vendor=vendor).step("prefill") for vendor in ("amd", "nvidia"))
    pairs = paired([slowed(a, 28, work=work)], [b])
    (slow,) = [pair for pair in pairs if pair.times.ratio > 10]
    assert (slow.role, slow.match) == (work.split(".")[1], "counterpart")
    assert "far from" in slow.reason
    assert all(pair.a and pair.b for pair in pairs if pair.op == "gemm")


def test_an_unknown_kernel_stands_in_for_the_gemm_of_its_duration(paired):
    rest = [gemm(48, 80), Kernel(NORM, 10), gemm(256, 570)]
    strange = Kernel("acme_a", 600), Kernel("acme_b", 20)
    pairs = paired([stack(*block([], rest))], [stack(*block([], [*rest[:2], *strange[::-1]]))])
    assert (570, 600) in durations(pairs)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (["fill_kernel", "tiled_v1"], ["fill_kernel", "pipelined_v2"]),
        (["fill_kernel", "naive_matmul"], ["fill_kernel", "warp_reduce_v2"]),
        (["fill_kernel", "tiled_v1"], ["pipelined_v2"]),
        (["tiled_v1"], ["pipelined_v2"]),
    ],
)
def test_a_renamed_kernel_of_a_microbenchmark_is_its_counterpart(recorded, a, b):
    steps = (
        [[Kernel(x, 4 if "fill" in x else us) for x in names]] * 5
        for names, us in ((a, 190), (b, 20))
    )
    result = compare(*(recorded(x, annotations="profiler_step", host="launches") for x in steps))
    (pair,) = [x for x in result.phases[0].layers[0].pairs if x.match == "counterpart"]
    assert [use.site.kernel.name for use in pair.a + pair.b] == [a[-1], b[-1]]
    assert result.phases[0].verdict.outcome == "b_faster"


def test_only_the_same_kernels_are_marked_the_same(paired):
    rest = [gemm(48, 80), Kernel(NORM, 10), gemm(256, 570)]
    plain = block([Kernel("triton__0d1d2d", 20)], rest)
    other = block(
        [Kernel("triton__0d1d2d", 300)], [rest[0], Kernel("splitKreduce_kernel", 3), *rest[1:]]
    )
    variant = block([Kernel("triton__0d1d2d", 20)], rest, down=gemm(80, 650))

    def unlike(a, b):
        pairs = paired([stack(*x) for x in a], [stack(*x) for x in b])
        return [pair.label for pair in pairs if pair.match != "same"]

    assert unlike([plain], [plain]) == []
    assert unlike([plain], [other]) == ["other", "gemm output"]
    assert unlike([plain] * 3, [plain, variant, plain]) == ["gemm down"]


def test_a_typical_pair_is_the_same_only_if_it_is_in_every_layer(recorded):
    a = Model(layers=6).step()
    changed = [k.layer == 3 and k.work == "mlp.down" and not k.helper for k in a]
    b = [gemm(8, k.duration_us) if change else k for k, change in zip(a, changed, strict=True)]
    (typical,) = compare(recorded([a]), recorded([b])).phases[0].stacks[0].typical
    assert [pair.label for pair in typical.pairs if pair.match != "same"] == ["gemm down"]


@pytest.mark.parametrize("architecture", sorted(set(ARCHITECTURES) - {"layer_free"}))
def test_keys_are_unique_in_a_layer_and_hold_whatever_the_other_trace(recorded, architecture):
    step = Model(architecture, 4, "nvidia").step("prefill")
    own, keys = recorded([step]), []
    for vendor, fused, layers in (("nvidia", True, 4), ("amd", True, 4), ("amd", False, 4)):
        result = compare(
            own, recorded([Model(architecture, layers, vendor, fused).step("prefill")])
        )
        rows = [layer for phase in result.phases for layer in phase.layers]
        assert all(len({x.key for x in layer.pairs}) == len(layer.pairs) for layer in rows)
        by_id = {pair.id: pair.key for layer in rows for pair in layer.pairs}
        found = zip(step, result.a.pair.tolist(), strict=True)
        keys.append([by_id[x] for k, x in found if k.layer is not None and "gemm" in k.op])
    assert keys[0] == keys[1] == keys[2]


def test_keys_name_the_place(paired):
    eager, fused = ([Model(layers=4, fused=fused).step("prefill")] for fused in (False, True))
    keys = [pair.key.removeprefix("stack 1/attn+mlp/") for pair in paired(eager, fused)]
    assert keys[:3] == ["norm input/1", "gemm qkv/1", "rope/1"]
    assert paired(eager, eager)[2].key == "stack 1/attn+mlp/norm input/1.3"
    assert "after layers/gemm head/1" in [x.key for x in paired(eager, fused, "after layers")]


def test_light_kernels_that_a_compiler_reorders_find_their_twins(paired):
    x, y = Kernel("triton_poi_fused_add_mul_3", 20), Kernel("triton_poi_fused_mul_neg_4", 22)
    rest = [gemm(48, 80), Kernel(NORM, 10), gemm(256, 570)]
    pairs = paired([stack(*block([x, y], rest))], [stack(*block([y, x], rest))])
    assert {pair.match for pair in pairs} == {"same"}


def test_two_compilations_of_flux_differ_in_attention_and_not_in_gemms(real_traces):
    paths = (real_traces / f"kineto/flux1024_{x}.json.gz" for x in ("aiter", "sage"))
    gemms = [
        pair for x in compare(*paths).phases[0].layers for pair in x.pairs if pair.op == "gemm"
    ]
    assert sum(pair.match == "same" for pair in gemms) > 0.98 * len(gemms)
    assert sum(abs(pair.times.gap_us) for pair in gemms) < 5000


def test_kernels_keep_their_pairs_where_no_two_steps_are_alike(recorded):
    random, usual = Random(0), [k for k in Model(layers=3).step() if not k.helper]
    steps = []
    for _ in range(120):
        tile = 8 * random.randint(1, 40)
        step = [replace(k, name=gemm(tile, 0).name) if k.op == "gemm" else k for k in usual]
        stray = Kernel(kernel_name(random.choice(["contiguous", "mul", "neg"])), 2, work="stray")
        step.insert(random.randrange(1, len(step) - 1), stray)
        steps.append(step)
    result = compare(recorded(steps, annotations="profiler_step"), recorded([usual]))
    found = zip([k for step in steps for k in step], result.a.pair.tolist(), strict=True)
    pairs = {(k.layer, k.work, pair) for k, pair in found if k.op == "gemm" and pair >= 0}
    theirs = zip(usual, result.b.pair.tolist(), strict=True)
    assert pairs == {(k.layer, k.work, pair) for k, pair in theirs if k.op == "gemm"}
