import gzip
from collections import defaultdict

import pytest

from sample_traces.generator import ARCHITECTURES, PAIRS, Kernel, Model, trace_document
from sample_traces.generator.pairs import write_pairs
from sample_traces.generator.recorder import HOST_LEVELS


def events(document, category):
    found = [e for e in document["traceEvents"] if e.get("cat") == category]
    return sorted(found, key=lambda e: e["ts"])


def test_the_committed_pairs_are_what_the_generator_writes(tmp_path):
    written = write_pairs(tmp_path)
    assert {path.name for path in written} == {path.name for path in PAIRS.glob("*.gz")}
    for path in written:
        same = gzip.decompress(path.read_bytes()) == gzip.decompress(
            (PAIRS / path.name).read_bytes()
        )
        assert same, f"{path.name} is stale: run python -m sample_traces.generator"


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("phase", ["prefill", "decode"])
@pytest.mark.parametrize("layers", [2, 9])
def test_vendors_and_fusion_levels_do_the_same_work(architecture, phase, layers):
    def work(model):
        step = model.step(phase)
        found = defaultdict(set)
        for k in step:
            found[k.stack].add(k.layer)
        assert tuple(len(v) for s, v in found.items() if s is not None) == model.stack_sizes
        return {(k.phase, k.stack, k.layer, k.work) for k in step if "residual" not in k.work}

    eager = Model(architecture, layers, "amd", fused=False)
    assert work(eager) == work(Model(architecture, layers, "nvidia"))


@pytest.mark.parametrize("host", HOST_LEVELS)
def test_kernels_start_in_the_order_of_their_lists(host):
    step = Model("training", 2).step()
    step.insert(5, Kernel("stray", 900, stream=9))
    document = trace_document([step] * 2, host=host, noise=0.1, overlap=0.3)
    assert [e["name"] for e in events(document, "kernel")] == [k.name for k in step] * 2
    launches = {"none": 0, "graph": 2}.get(host, 2 * len(step))
    assert len(events(document, "cuda_runtime")) == launches


def test_each_launch_lies_in_its_modules_and_operators():
    step = Model("moe", 2, "amd", fused=False).step("prefill")
    document = trace_document([step], host="modules")
    calls = events(document, "python_function") + events(document, "cpu_op")
    for k, launch in zip(step, events(document, "cuda_runtime"), strict=True):
        around = [c["name"] for c in calls if c["ts"] < launch["ts"] < c["ts"] + c["dur"]]
        assert [name.removeprefix("nn.Module: ") for name in around] == [*k.module, *k.operator]
