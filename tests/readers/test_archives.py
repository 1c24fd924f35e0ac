import gzip
import io
import stat
import tarfile
import tempfile
import zipfile

import pytest

import kernelpair
from kernelpair.model.options import TraceInput
from kernelpair.readers.load import load
from kernelpair.readers.source import limits
from kernelpair.support.errors import InputError
from tests.readers.chrome.traces import content, document, eager_run, kernel
from tests.readers.formats import writers

TRACE = document(eager_run())


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", compression) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarred(files, mode="w:gz"):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=mode) as archive:
        for name, text in files.items():
            member = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    return data.getvalue()


PACKERS = {
    "zip": zipped,
    "stored zip": lambda files: zipped(files, zipfile.ZIP_STORED),
    "tar": lambda files: tarred(files, "w"),
    "tar.gz": tarred,
    "tar.xz": lambda files: tarred(files, "w:xz"),
}
every_kind = pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
both_kinds = pytest.mark.parametrize("pack", [zipped, tarred])


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Opens bytes as `run.pack`, and sees that nothing is left behind."""
    (scratch := tmp_path / "deep" / "tmp").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def opened(data, **choice):
        (path := tmp_path / "run.pack").write_bytes(data)
        before = sorted(tmp_path.rglob("*"))
        try:
            return load(TraceInput(path, **choice), is_communication=lambda _: False)
        finally:
            assert sorted(tmp_path.rglob("*")) == before

    return opened


@every_kind
@pytest.mark.parametrize("name", ["a", "home/me/runs/may/first/trace.json"])
def test_an_archive_gives_what_its_file_gives(opened, tmp_path, pack, name):
    trace, _ = opened(pack({name: TRACE, f"__MACOSX/{name}/._trace.json": b"junk"}))
    assert content(trace, "warnings") == content(opened(TRACE)[0], "warnings")
    assert trace.path == f"{tmp_path}/run.pack/{name}"


@both_kinds
def test_ranks_and_their_names(opened, tmp_path, pack):
    files = {f"rank{r}.json.gz": gzip.compress(document([kernel("k", 1, 5 + r)])) for r in range(3)}
    trace, times = opened(pack(files | {"log.txt": b"done"}), rank=2)
    assert trace.events.duration.tolist() == [7000]
    assert [t.path for t in times] == [f"{tmp_path}/run.pack/{name}" for name in files]
    with pytest.raises(InputError) as error:
        opened(pack(files), rank=9)
    assert error.value.source == f"{tmp_path}/run.pack"


@both_kinds
def test_files_that_belong_together(opened, tmp_path, pack):
    writers.rocprof_csv_set(tmp_path / "7", writers.make_run())
    trace, _ = opened(pack({path.name: path.read_bytes() for path in tmp_path.glob("7_*")}))
    assert (trace.device.name, len(trace.spans)) == ("AMD Instinct MI300X", 3)


@both_kinds
@pytest.mark.parametrize(
    "name", ["../../../out.json", "{}/out.json", "a/../../../b", r"..\..\..\c"]
)
def test_no_name_leads_out_of_the_temporary_folder(opened, tmp_path, pack, name):
    assert len(opened(pack({name.format(tmp_path): TRACE}))[0].events) == 3


def test_links_are_neither_made_nor_followed(opened, tmp_path):
    (outside := tmp_path / "outside.json").write_bytes(document([kernel("secret", 1)]))
    links = {}
    for name, kind, target in (
        ("file.json", tarfile.SYMTYPE, outside),
        ("hard.json", tarfile.LNKTYPE, outside),
        ("folder", tarfile.SYMTYPE, tmp_path),
        ("pipe", tarfile.FIFOTYPE, ""),
    ):
        link = tarfile.TarInfo(name)
        link.type, link.linkname, links[link] = kind, str(target), b""
    assert len(opened(tarred(links | {"folder/new.json": TRACE}))[0].events) == 3
    link = zipfile.ZipInfo("file.json")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with pytest.raises(InputError, match="holds no files"):
        opened(zipped({link: str(outside)}))


@every_kind
@pytest.mark.parametrize("share", [0.3, 0.6])
def test_a_cut_archive_is_refused(opened, pack, share):
    data = pack({f"rank{rank}.json": document(eager_run(200 + rank)) for rank in range(2)})
    with pytest.raises(InputError, match=r"run\.pack: .*cut off or corrupt"):
        opened(data[: int(len(data) * share)])


def test_a_tar_cut_between_files_is_refused(opened):
    data = tarred({"rank0.json": TRACE, "rank1.json": TRACE}, "w")
    with pytest.raises(InputError, match="cut off or corrupt"):
        opened(data[: data.index(b"rank1.json")])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (zipped({"a.json": TRACE}, zipfile.ZIP_STORED).replace(b"11.5", b"91.5"), "corrupt"),
        (zipped({"a.json": TRACE}, zipfile.ZIP_BZIP2), "another method"),
        (zipped({"inner.zip": zipped({"a.json": TRACE})}), "inner.zip: It is an archive inside"),
        (zipped({"a": b"", "a/b": TRACE}), "name of its member 'a/b'"),
        (zipped({"a" * 300: TRACE}), "name of its member"),
        (zipped({}), "holds no files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(opened, data, words):
    with pytest.raises(InputError, match=words):
        opened(data)


@both_kinds
def test_limits_hold_for_all_files_together(opened, monkeypatch, pack):
    data = pack({f"{i}.json": TRACE for i in range(5)})
    monkeypatch.setattr(limits, "FILES", 4)
    with pytest.raises(InputError, match="more than 4 files"):
        opened(data)
    monkeypatch.setattr(limits, "EXPANSION_FROM_BYTES", 3 * len(TRACE))
    monkeypatch.setattr(limits, "EXPANSION", 2)
    with pytest.raises(InputError, match="more than 2 times its size"):
        opened(data)


def test_a_report_never_overwrites_the_archive(tmp_path):
    (path := tmp_path / "run.zip").write_bytes(zipped({"a.json": TRACE}))
    with pytest.raises(InputError, match="never overwritten"):
        kernelpair.export(kernelpair.compare(path), path, "text", overwrite=True)
