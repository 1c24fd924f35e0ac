import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kernelpair import InputError
from kernelpair.reports import FORMATS, FileExists, default_file_name, export, render


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def test_default_names(serving, alone, hostile):
    assert default_file_name(serving) == "kernelpair-moe_amd-vs-moe_nvidia.md"
    assert default_file_name(alone, "html") == "kernelpair-eager.html"
    assert default_file_name(hostile) == "kernelpair-b_a_2J-vs-b.md"


@pytest.mark.parametrize("format", FORMATS)
def test_the_extension_sets_the_format(fusing, tmp_path, monkeypatch, format):
    monkeypatch.chdir(tmp_path)
    written = export(fusing, default_file_name(fusing, format))
    assert list(tmp_path.iterdir()) == [written]
    assert written.read_text(encoding="utf-8") == "".join(render(fusing, format))


@pytest.mark.parametrize("links", [True, False])
def test_a_file_is_replaced_only_when_asked(alone, tmp_path, monkeypatch, links):
    if not links:
        monkeypatch.setattr(os, "link", failing(errno.EPERM))
    path = export(alone, tmp_path / "report.md")
    path.write_text("mine")
    path.chmod(0o600)
    with pytest.raises(FileExists):
        export(alone, path)
    assert path.read_text() == "mine"
    export(alone, path, overwrite=True)
    assert path.read_text().startswith("## ") and path.stat().st_mode & 0o777 == 0o600


def test_a_new_file_has_the_mode_that_the_umask_gives(alone, tmp_path):
    (tmp_path / "plain").touch()
    assert export(alone, tmp_path / "new.md").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_file_that_appears_while_writing_is_kept(alone, tmp_path, monkeypatch):
    path = tmp_path / "report.md"
    monkeypatch.setattr(os, "fsync", lambda _: path.write_text("theirs"))
    with pytest.raises(FileExists):
        export(alone, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["theirs"]


def test_an_empty_file_is_filled_through_a_link(alone, tmp_path):
    (tmp_path / "real").touch()
    (tmp_path / "link.md").symlink_to("real")
    export(alone, tmp_path / "link.md")
    assert (tmp_path / "link.md").is_symlink() and (tmp_path / "real").stat().st_size


def test_an_input_is_never_replaced_under_any_name(hostile, tmp_path):
    trace = Path(hostile.b.profile.trace.path)
    before = trace.read_bytes()
    (tmp_path / "alias.json").symlink_to(trace)
    for path in (trace, tmp_path / "alias.json"):
        with pytest.raises(InputError, match="input") as refused:
            export(hostile, path, overwrite=True)
        assert not isinstance(refused.value, FileExists)
    assert trace.read_bytes() == before


def test_a_full_disk_leaves_the_old_file_and_nothing_else(alone, tmp_path, monkeypatch):
    path = tmp_path / "report.md"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(InputError, match=r"report\.md.*no space left.*Free some space"):
        export(alone, path, overwrite=True)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_an_unwritable_folder(alone, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    with pytest.raises(InputError, match="not writable"):
        export(alone, tmp_path / "report.md")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("", "folder"), ("new/", "folder"), ("no/such.md", "does not exist"), ("x" * 300, "too long")],
)
def test_paths_that_cannot_be_written(alone, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        export(alone, f"{tmp_path}/{name}")
    assert not list(tmp_path.iterdir())


def test_importing_the_reports_loads_nothing_heavy():
    code = "import sys, kernelpair.reports; print({'numpy', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
