"""Compression, encodings, pipes, and files that are refused."""

import bz2
import gzip
import lzma
import os
import threading

import pytest

from kernelpair.readers.files import read_file
from kernelpair.readers.recording import NoKernelsError
from kernelpair.readers.source import compression, limits
from kernelpair.support.errors import InputError
from tests.readers.chrome.traces import H100, codes, content, document, eager_run, kernel

CLEAN = document([*eager_run(), kernel("größe", 5000)]).replace(b"\\u00f6", "ö".encode())
PACKERS = {
    "gzip": gzip.compress,
    "zstd": compression.zstd.compress,
    "xz": lzma.compress,
    "bzip2": bz2.compress,
}


@pytest.fixture(params=[37, compression.BLOCK_BYTES], ids=["small blocks", "one block"])
def any_blocks(request, monkeypatch):
    monkeypatch.setattr(compression, "BLOCK_BYTES", request.param)


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("kind", PACKERS)
def test_compression(read, kind):
    pack, expected = PACKERS[kind], content(read(CLEAN))
    assert content(read(pack(CLEAN))) == expected
    assert content(read(pack(CLEAN[:999]) + pack(b"") + pack(CLEAN[999:]) + bytes(512))) == expected
    assert content(read(gzip.compress(pack(CLEAN)))) == expected


@pytest.mark.parametrize("kind", PACKERS)
def test_a_cut_in_any_compression(read, kind):
    pack, last = PACKERS[kind], CLEAN.rindex(b'{"ph"')
    trace = read(pack(CLEAN[:last]) + pack(CLEAN[last:])[:30])
    assert (len(trace.events), codes(trace)[-1]) == (3, "TRUNCATED_TRACE")


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings(read, encoding):
    data = CLEAN.decode().replace("\n", "\r\n").encode(encoding)
    assert content(read(data)) == content(read(gzip.compress(data))) == content(read(CLEAN))


def test_a_pipe(read, tmp_path):
    pipe, progress = tmp_path / "pipe", []
    os.mkfifo(pipe)
    for data in (gzip.compress(CLEAN), document([kernel("other", 1)])):  # and nothing is cached
        writer = threading.Thread(target=pipe.write_bytes, args=(data,))
        writer.start()
        (trace,) = read_file(pipe, jobs=2, on_progress=lambda *state: progress.append(state))
        writer.join()
        assert content(trace) == content(read(data))
        assert progress[-1] == (len(data), None)


def test_the_device_is_announced_once_and_progress_reaches_the_file_size(read):
    for data in (CLEAN, gzip.compress(document(eager_run(), {}, footer=H100))):
        devices, progress = [], {}
        read(data, on_device=devices.append, on_progress=progress.__setitem__)
        assert [device.name for device in devices] == ["NVIDIA H100"]
        assert progress.popitem() == (len(data), len(data))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (gzip.compress(b" \n"), "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b'{"model_type": "llama"}', "no trace events"),
        (b'[{"a": 1}, {"a": 2}]', "no trace events"),
        (b'[{"name": "Ada"}, {"name": "Grace"}]', "no trace events"),
        (b"[1, 2, 3]", "no trace events"),
        (b'{"schema": "1.0.1", "pid": 1, "nodes": []}', "--execution-trace"),
        (b"\n\x1a\x50\x01\x12\x0b/host:CPU", "protobuf"),
        (b"Rar!\x1a", "rar"),
        (b"rank0.json".ljust(257, b"\0") + b"ustar  ".ljust(255, b"\0") + CLEAN, "an archive"),
        (b"\x7fELF\x02\x01", "any supported trace format"),
        (gzip.compress(CLEAN)[:30], "cut off or corrupt"),
        (CLEAN[:40], "cut off"),
        (b'{"traceEvents": []}', "no events"),
        (b'{"traceEvents": [' + b"[" * 200_000, "nested more than 200"),
        (b'[{"ph": "X", "args": ' + b'{"a": ' * 200_000, "nested more than 200"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(refusal, data, words):
    assert words in refusal(data)


def test_a_trace_of_the_host_alone(read):
    with pytest.raises(NoKernelsError, match=r"host activity only.*ProfilerActivity\.CUDA"):
        read([e for e in eager_run() if e["cat"] == "cpu_op"])
    with pytest.raises(NoKernelsError, match="dropped its GPU records"):
        read([e for e in eager_run() if e["cat"] != "kernel"])


def test_paths_that_cannot_be_read(tmp_path):
    with pytest.raises(InputError, match=r"absent\.json: There is no such file"):
        read_file(tmp_path / "absent.json")
    with pytest.raises(InputError, match="It is a folder"):
        read_file(tmp_path)


def test_limits(refusal, monkeypatch):
    data = CLEAN
    for _ in range(5):
        data = gzip.compress(data)
    assert "more than 4 times over" in refusal(data)
    assert "500,000 objects" in refusal(b'{"traceEvents": [' + b"{}," * 900_000)
    monkeypatch.setattr(limits, "EVENT_BYTES", 1 << 20)
    assert "more than 1 MiB" in refusal([kernel("k" * (3 << 20), 1)])
    monkeypatch.setattr(limits, "EXPANSION_FROM_BYTES", 1000)
    assert "1,000 times its size" in refusal(
        compression.zstd.compress(document([kernel("k", 1)] * 9000))
    )
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 1000)
    assert "unpacks to more than" in refusal(gzip.compress(CLEAN))
