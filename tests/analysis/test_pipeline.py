"""The public functions, with real worker processes."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

import kernelpair
from kernelpair import (
    DeviceFound,
    Finished,
    InputError,
    LayerAligned,
    Options,
    Progress,
    TraceReady,
)

PAIRS = Path(__file__).parents[2] / "sample_traces" / "pairs"
A, B = PAIRS / "mamba_amd.json.gz", PAIRS / "mamba_nvidia.json.gz"


async def test_events_come_in_order_and_end_with_the_comparison():
    events = [event async for event in kernelpair.stream(A, B, Options(cache=False))]
    for side, path, vendor in (("a", A, "AMD"), ("b", B, "NVIDIA")):
        own = [event for event in events if getattr(event, "side", None) == side]
        assert (type(own[0]), own[0].device.vendor) == (DeviceFound, vendor)
        assert type(own[-1]) is TraceReady
        progress = [event for event in own if isinstance(event, Progress)]
        assert progress[-1].done_bytes == progress[-1].total_bytes == path.stat().st_size
    assert isinstance(events[-1], Finished)
    streamed = [event.layer.pairs for event in events if isinstance(event, LayerAligned)]
    assert streamed == [x.pairs for phase in events[-1].comparison.phases for x in phase.layers]
    assert events[-1].comparison.phases[0].verdict == kernelpair.compare(A, B).phases[0].verdict


async def test_cancelling_ends_a_worker_that_is_blocked(tmp_path):
    os.mkfifo(pipe := tmp_path / "trace")

    async def consume():
        async for _ in kernelpair.stream(pipe):
            pass

    task = asyncio.create_task(consume())
    with await asyncio.to_thread(pipe.open, "wb", buffering=0) as writer:  # waits for the reader
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        with pytest.raises(BrokenPipeError):
            for _ in range(3000):
                writer.write(b" ")
                await asyncio.sleep(0.01)


async def test_a_bad_file_raises_from_either_call(tmp_path):
    with pytest.raises(InputError, match=r"absent\.json"):
        kernelpair.compare(A, tmp_path / "absent.json")
    with pytest.raises(InputError, match=r"absent\.json"):
        [event async for event in kernelpair.stream(tmp_path / "absent.json")]


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        (Options(layer_marker="("), "--layer-marker"),
        (Options(layers=0), "--layers"),
        (Options(jobs=0), "--jobs"),
    ],
)
def test_bad_options_are_named(options, flag):
    with pytest.raises(InputError) as raised:
        kernelpair.compare(A, None, options)
    assert raised.value.source == flag


def test_changed_rules_take_effect_on_a_cached_trace(tmp_path):
    def operations(options):
        return {total.name for total in kernelpair.compare(A, None, options).phases[0].operations}

    (tmp_path / "rules.toml").write_text(
        'version = 1\n[[rules]]\nregex = "(?i)argmax"\nop = "pooling"\n'
    )
    assert "pooling" not in operations(Options())
    assert "pooling" in operations(Options(rules=(tmp_path / "rules.toml",)))


def test_importing_the_library_loads_nothing_heavy():
    code = "import sys, kernelpair; print(*{'numpy', 'textual', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_every_public_name_exists():
    assert all(getattr(kernelpair, name).__name__ == name for name in kernelpair.__all__)
