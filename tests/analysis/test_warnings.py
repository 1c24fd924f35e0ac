"""Warnings that no test of a larger behaviour raises."""

from dataclasses import replace

import pytest

from kernelpair import compare
from sample_traces.generator import Kernel, Model, slowed

MODEL = Model(layers=4)
PREFILL, DECODE = MODEL.step("prefill"), MODEL.step("decode")
LABELLED = {"annotations": "vllm", "host": "launches"}
STRAY = [replace(Kernel("stray_kernel", 5), phase="decode")]
SHALLOW = Model(layers=7).step()
EXTRA = [
    x for k in DECODE for x in [k] + [Kernel("implicit_convolve_sgemm", 90)] * (k.op == "rope")
]


@pytest.mark.parametrize(
    ("code", "a", "b"),
    [
        ("WORK_OUTSIDE_STEPS", [DECODE, STRAY, DECODE], [DECODE]),
        ("UNEVEN_LAYER_COUNTS", [Model(layers=n).step() for n in (8, 7, 8, 8)], [SHALLOW]),
        ("UNMATCHED_WORK", [EXTRA], [DECODE]),
        ("PHASE_NOT_COMPARED", [PREFILL, DECODE], [DECODE]),
        ("OTHER_BATCH_SIZES", [DECODE] * 9 + [MODEL.step(batch=64)], [DECODE]),
        ("MUCH_SET_ASIDE", [DECODE] * 3 + [slowed(DECODE, 3), DECODE], [DECODE]),
        ("NOISY_STEPS", *([slowed(DECODE, x * y) for x in (0.8, 1, 1.25)] for y in (1, 1.2))),
    ],
)
def test_raised_and_not_without_cause(recorded, code, a, b):
    a, b = recorded(a, **LABELLED), recorded(b, **LABELLED)
    assert code in {x.code for x in compare(a, b).warnings}
    assert code not in {x.code for x in compare(b, b).warnings}


@pytest.mark.parametrize(
    ("code", "remedy"), [("NO_LAYER_MARKERS", "modules"), ("NO_PYTHON_STACKS", "python")]
)
def test_notes_on_what_was_not_recorded(recorded, code, remedy):
    assert code in {x.code for x in recorded([DECODE], host="launches").warnings}
    assert code not in {x.code for x in recorded([DECODE], host=remedy).warnings}


def test_other_data_types_are_still_like_for_like(recorded):
    wide = [
        replace(k, name="sm80_xmma_gemm_f32f32_f32f32_tn") if k.op == "gemm" else k for k in PREFILL
    ]
    halved = [
        replace(k, name="sm80_xmma_gemm_f16f16_f16f32_tn") if k.op == "gemm" else k for k in PREFILL
    ]
    result = compare(*(recorded([x], host="operators") for x in (wide, halved)))
    assert "DIFFERENT_DTYPES" in {x.code for x in result.warnings}
    assert result.phases[0].verdict.like_for_like
