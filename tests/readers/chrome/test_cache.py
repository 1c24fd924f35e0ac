import os
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from kernelpair.readers import cache
from kernelpair.readers.files import read_file
from kernelpair.readers.formats import detect
from tests.readers.chrome.traces import content, document, eager_run, kernels


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    path = tmp_path / "trace.json"
    path.write_bytes(document(eager_run()).replace(b"FRAME", b'a "b" c'))
    return path


def is_parsed(path, **options):
    with patch.object(detect, "read", wraps=detect.read) as parse:
        (trace,) = read_file(path, **options)
    assert content(trace) == content(read_file(path, cache=False)[0])
    return parse.called


def entries():
    return sorted(cache.folder().glob("*"))


def test_the_second_open_parses_nothing(path, tmp_path):
    assert [is_parsed(path), is_parsed(path), is_parsed(path, cache=False)] == [True, False, True]
    (entry,) = entries()
    assert entry.is_relative_to(tmp_path / "cache")
    assert (entry.stat().st_mode & 0o777, entry.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_no_cache_writes_nothing(path):
    read_file(path, cache=False)
    assert entries() == []


def test_a_file_changed_in_place_with_its_time_kept_is_read_again(path):
    read_file(path)
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"11.5", b"91.5"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert kernels(read_file(path)[0])[1][2] == 91_500


def test_a_changed_reader_reads_again(path, monkeypatch):
    read_file(path)
    monkeypatch.setattr(cache, "_version", lambda: b"next")
    assert is_parsed(path)


@pytest.mark.parametrize("place", [0, 100, 200, -30])
def test_a_corrupt_entry_is_replaced(path, place):
    read_file(path)
    (entry,) = entries()
    whole = entry.read_bytes()
    for data in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
        entry.write_bytes(data)
        assert [is_parsed(path), is_parsed(path)] == [True, False]


def test_an_unwritable_cache_costs_only_time(path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(path))
    assert [is_parsed(path), is_parsed(path), cache.clear_cache()] == [True, True, 0]


def test_the_least_recently_used_entry_goes_first(path, monkeypatch):
    first, second, third = path, path.with_name("second"), path.with_name("third")
    for other in (second, third):
        other.write_bytes(path.read_bytes())
    read_file(first)
    read_file(second)
    for entry in entries():
        os.utime(entry, (1, 1))
    monkeypatch.setattr(cache, "MOST_BYTES", 2.5 * entries()[0].stat().st_size)
    read_file(first)
    read_file(third)
    assert [is_parsed(p) for p in (first, third, second)] == [False, False, True]


def test_instances_at_once(path):
    def read(turn):
        if turn % 3 == 0:
            cache.clear_cache()
        return content(read_file(path)[0])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(24))) == [content(read_file(path, cache=False)[0])] * 24


def test_clearing_removes_only_entries(path):
    read_file(path)
    size = entries()[0].stat().st_size
    (cache.folder() / "notes.txt").write_text("mine")
    assert cache.clear_cache() == size
    assert [entry.name for entry in entries()] == ["notes.txt"]
