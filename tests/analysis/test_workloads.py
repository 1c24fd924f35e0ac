"""Each step's tokens and phase, and what changed between two runs."""

from dataclasses import replace

import pytest

from kernelpair import Options, compare, render
from sample_traces.generator import Kernel, Model, slowed
from tests.analysis.recordings import codes, relabelled, without_grids

MODEL = Model(layers=3)
EAGER = Model(layers=3, fused=False)


def untold(tokens, model=MODEL):
    """A step whose attention kernel serves both phases."""
    step = model.step("prefill", batch=1, tokens=tokens)
    return [
        replace(k, name="kernel_unified_attention_2d") if k.op == "attention" else k for k in step
    ]


def phases(profile):
    return [step.phase for step in profile.steps]


def changes(result):
    return {(x.kind, x.name): (x.a, x.b) for x in result.phases[0].changes}


@pytest.mark.parametrize(
    ("model", "host", "source"), [(MODEL, "none", "grids"), (EAGER, "operators", "shapes")]
)
def test_a_prefill_is_not_compared_with_a_decode_as_like(recorded, model, host, source):
    a, b = (recorded([untold(n, model)] * 2, host=host) for n in (1021, 1))
    assert [(x.steps[0].tokens, x.steps[0].tokens_source) for x in (a, b)] == [
        (1021, source),
        (1, source),
    ]
    result = compare(a, b)
    assert "DIFFERENT_WORKLOADS" in codes(result)
    assert not result.verdict.like_for_like
    assert changes(result)["workload", "tokens"] == ("1,021", "1")


def test_the_grid_of_a_compiled_norm_alone_is_no_token_count(recorded):
    step = [
        replace(k, name="triton_per_fused_mean_pow_rsqrt_1") if "norm" in k.op else k
        for k in untold(64)
        if k.op not in ("rope", "kv_cache")
    ]
    assert recorded([step]).steps[0].tokens is None


def test_grids_show_other_work_where_no_kernel_counts_tokens(recorded):
    a, b = (recorded([untold(n, EAGER)] * 2) for n in (1021, 64))
    result = compare(
        *(replace(x, steps=tuple(replace(y, tokens=None) for y in x.steps)) for x in (a, b))
    )
    assert "DIFFERENT_WORKLOADS" in codes(result)
    assert ("1,021 blocks", "64 blocks") in changes(result).values()


def test_tokens_give_the_phase_and_forward_still_selects_them(recorded):
    profile = recorded([untold(n) for n in (300, 8, 8, 7, 900, 8, 8)])
    assert phases(profile) == ["prefill", *["decode"] * 3, "prefill", "decode", "decode"]
    (phase,) = compare(profile, None, Options(phase="forward")).phases
    assert (phase.name, len(phase.steps_a)) == ("forward", 7)


@pytest.mark.parametrize("sizes", [(16, 16, 16), (141, 30, 200, 60, 90, 250)])
def test_steps_that_are_no_prompt_and_its_decoding_keep_no_phase(recorded, sizes):
    assert set(phases(recorded([untold(n) for n in sizes]))) == {"forward"}


def test_the_engine_s_frames_give_the_phase(written):
    frames = [f"sglang/model_runner.py(9): forward_{x}" for x in ("extend", "decode", "decode")]
    steps = [without_grids(untold(64))] * 3
    profile = written(relabelled(steps, frames, "python_function", host="launches", host_gap_us=9))
    assert phases(profile) == ["prefill", "decode", "decode"]


def test_one_long_step_and_many_short_ones_are_a_prompt_and_its_reply(recorded):
    prompt, token = (without_grids(untold(n)) for n in (2048, 8))
    assert phases(recorded([prompt, *[token] * 9])) == ["prefill", *["decode"] * 9]
    assert set(phases(recorded([slowed(token, 5), *[token] * 9]))) == {"forward"}


def test_the_other_trace_lends_its_phases(recorded):
    a = recorded([MODEL.step("prefill"), *[MODEL.step("decode")] * 9])
    b = recorded([without_grids(untold(n)[:-1]) for n in (2048, *[8] * 9)])
    result = compare(a, b)
    assert {x.name: len(x.steps_b) for x in result.phases} == {"prefill": 1, "decode": 9}
    assert "BORROWED_PHASES" in codes(result)
    assert [x.name for x in compare(a, b, Options(phase="decode")).phases] == ["decode"]


def test_no_phase_is_lent_to_steps_with_other_tokens(recorded):
    result = compare(recorded([MODEL.step("decode")] * 3), recorded([untold(64)] * 3))
    assert result.phases[0].name == "decode vs forward"


def test_equal_means_of_other_batch_sizes_are_other_workloads(recorded):
    def run(*sizes):
        return recorded([MODEL.step(batch=n) for n in sizes], annotations="vllm", host="graph")

    assert "DIFFERENT_WORKLOADS" in codes(compare(run(1, 63), run(32, 32)))


def test_kernels_that_came_and_went_and_graphs_are_named(recorded):
    step = MODEL.step()
    other = [replace(k, name="new_rotary_kernel") if k.op == "rope" else k for k in step]
    result = compare(recorded([step], host="launches"), recorded([other], host="graph"))
    found = changes(result)
    assert found.pop(("system", "graphs")) == ("off", "on")
    assert sorted(found.values()) == [("3 calls", "none"), ("none", "3 calls")]
    assert "What changed" in "".join(render(result, "text"))


def test_shapes_and_types_are_named(recorded):
    def fp32(step):
        return [replace(k, name="ampere_sgemm_128x64_tn") if k.op == "gemm" else k for k in step]

    def bf16(step):
        name = "ampere_bf16_s16816gemm_bf16_128x64_ldg8_f2f_tn"
        return [replace(k, name=name) if k.op == "gemm" else k for k in step]

    a, b = (
        recorded([fp32(untold(1025))], host="operators"),
        recorded([bf16(untold(1))], host="operators"),
    )
    found = changes(compare(a, b))
    assert found["type", "gemm up"] == ("fp32", "bf16")
    assert [x.split()[0] for x in found["shape", "gemm up"]] == ["1025x2048", "1x2048"]


def test_two_vendors_differ_in_their_system_and_not_kernel_by_kernel(recorded):
    a, b = (recorded([Model(layers=3, vendor=x).step()]) for x in ("amd", "nvidia"))
    assert list(changes(compare(a, b))) == [("system", "GPU"), ("system", "runtime")]


def test_a_slower_run_of_the_same_work_has_no_changes(recorded):
    step = [*MODEL.step(), Kernel("stray", 3)]
    result = compare(recorded([step]), recorded([slowed(step, 2)]))
    assert not changes(result)
    assert "What changed" not in "".join(render(result, "text"))


def test_reports_leave_out_a_change_that_touches_little_time(recorded):
    step = MODEL.step()
    result = compare(recorded([step]), recorded([[*step, Kernel("tiny_extra", 0.5)]]))
    assert ("kernel", "tiny_extra") in changes(result)
    assert "What changed" not in "".join(render(result, "text"))
    assert "tiny_extra" in "".join(render(result, "text", table="changes"))


def test_the_verdict_says_when_the_other_trace_lacks_a_large_phase(written):
    steps = [MODEL.step("prefill"), *[MODEL.step()] * 8]
    a, b = (
        written(relabelled(steps, [first, *["decode_batch"] * 8], host="graph"))
        for first in ("prefill_batch", "mixed_batch")
    )
    assert "set aside" in compare(a, b).verdict.caveat
    assert "set aside" not in compare(a, b, Options(phase="decode")).verdict.caveat
