"""Distinct kernels that share one short name."""

from dataclasses import replace

import pytest

import kernelpair
from sample_traces.generator import Model, write_trace

GEMM = "Cijk_Alik_Bljk_BBS_BH_MT32x32x256_MI16x16x1_SN_{}_ISA942"


@pytest.fixture
def report(tmp_path):
    """Of traces whose up and down GEMMs are the variants that are named."""

    def trace(name, up, down):
        names = {"up": GEMM.format(up), "down": GEMM.format(down)}
        step = Model("dense", layers=3).step("decode")
        step = [replace(k, name=names.get(k.work.rpartition(".")[2], k.name)) for k in step]
        return write_trace(tmp_path / name, [step] * 3)

    def report(a, b, table):
        comparison = kernelpair.compare(trace("a.json", *a), trace("b.json", *b))
        return "".join(kernelpair.render(comparison, "text", table=table, width=200))

    return report


@pytest.mark.parametrize("table", ["kernels", "same_kernels"])
def test_lists_give_the_word_in_which_they_differ(report, table):
    text = report(("GSU1", "GSU4"), ("GSU1", "GSU4"), table)
    assert "32x32x256 [GSU1]" in text and "32x32x256 [GSU4]" in text


def test_a_pair_is_marked_only_where_its_sides_differ(report):
    text = report(("GSU1", "GSU4"), ("GSU1", "GSU8"), "typical_pairs")
    assert "[GSU4]" in text and "[GSU8]" in text and "[GSU1]" not in text
