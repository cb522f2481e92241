import io
import json
import stat
import struct
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gsmloc_core import GsmlocError, Registry, Site
from gsmloc_core.site import bundle

REGISTRY = Registry()
(GOOD,) = Path(__file__).parent.glob("kept/format1-tian2015/*.whl")
MANIFEST, CONFIG, MODEL = (
    f"gsmloc_site_flat/{name}" for name in ("bundle.json", "site.yaml", "model.zip")
)


@pytest.fixture
def members():
    with zipfile.ZipFile(GOOD) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def refusal(gsmloc, tmp_path, walk):
    def refused(content):
        (path := tmp_path / "site.whl").write_bytes(content)
        result = gsmloc("track", path, walk, check=False)
        assert (result.out, list(tmp_path.iterdir())) == ("", [path])
        assert str(path) in result.error
        return result.error

    return refused


def archived(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def with_manifest(members, **fields):
    """An honest bundle that says something else."""
    (record,) = (name for name in members if name.endswith("RECORD"))
    new = json.dumps(json.loads(members[MANIFEST]) | fields).encode()
    sums = (bundle.checksum(content).encode() for content in (members[MANIFEST], new))
    return archived(members | {MANIFEST: new, record: members[record].replace(*sums)})


def claiming(size, content, name):
    """The archive with another unpacked size for a member in its index."""
    at = content.rindex(name.encode()) - 22
    return content[:at] + struct.pack("<I", size) + content[at + 4 :]


def test_a_bundle_that_another_tool_compressed_still_opens(members, tmp_path):
    (path := tmp_path / "site.zip").write_bytes(archived({"gsmloc_site_flat/": b""} | members))
    assert Site.open(path).model().zones == ("bedroom", "hall", "kitchen")


def test_a_missing_plugin_is_named_with_what_provides_it(members, refusal):
    needed = {"kind": "tracker", "name": "magic", "distribution": "gsmloc-magic", "version": "2.1"}
    assert refusal(with_manifest(members, requires=[needed])).endswith(
        "needs the tracker 'magic', which is not installed; install gsmloc-magic 2.1"
    )


def test_a_plugin_may_be_newer_than_at_packing_but_not_older(members, refusal, tmp_path):
    needed = {"kind": "classifier", "name": "svm", "distribution": "gsmloc", "version": "100.0"}
    assert "of gsmloc 100.0, but" in refusal(with_manifest(members, requires=[needed]))
    older = with_manifest(members, requires=[needed | {"version": "0.0.10rc1"}])
    (path := tmp_path / "older.whl").write_bytes(older)
    assert Site.open(path).name == "flat"


def test_a_newer_format_is_named_whatever_else_it_changes(members, refusal):
    later = members | {MANIFEST: b'{"format": 2, "requires": {}}', "gsmloc_site_flat/new": b""}
    assert "has format 2, but this gsmloc reads up to 1; upgrade" in refusal(archived(later))


@pytest.mark.parametrize("name", [CONFIG, MODEL, MANIFEST])
def test_a_changed_file_fails_its_checksum(members, refusal, name):
    members[name] += b"\n"
    assert f"{name!r} fails its checksum" in refusal(archived(members))


def test_a_flipped_bit_fails_its_checksum(refusal):
    content = GOOD.read_bytes().replace(b"name: flat", b"name: flau")
    assert f"{CONFIG!r} fails its checksum" in refusal(content)


@pytest.mark.parametrize(
    ("ending", "message"),
    [("model.zip", "is missing"), ("RECORD", "no RECORD"), ("bundle.json", "not a site's bundle")],
)
def test_a_missing_file_is_named(members, refusal, ending, message):
    rest = {name: content for name, content in members.items() if not name.endswith(ending)}
    assert message in refusal(archived(rest))


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", "..\\x", "C:x", "a/.."])
def test_a_path_that_leaves_the_archive(members, refusal, name):
    assert "leaves the archive" in refusal(archived(members | {name: b""}))


def test_a_symbolic_link(members, refusal):
    link = zipfile.ZipInfo(MODEL)
    link.external_attr = stat.S_IFLNK << 16
    del members[MODEL]
    assert "leaves the archive" in refusal(archived(members | {link: b"../model.zip"}))


@pytest.mark.parametrize("name", ["gsmloc_site_flat/__init__.py", "a.pth", "line\nbreak"])
def test_code_and_other_strangers(members, refusal, name):
    assert "no part of a site" in refusal(archived(members | {name: b"raise SystemExit"}))


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_two_files_of_one_name(members, refusal):
    assert "twice" in refusal(archived(members | {zipfile.ZipInfo(CONFIG): b"name: other"}))


@pytest.mark.parametrize(("name", "size"), [(MODEL, 4e9), (MODEL, 1e8), (CONFIG, 1e7)])
def test_an_oversized_member_is_refused_unread(members, refusal, name, size):
    assert f"{name!r} is too large" in refusal(claiming(int(size), archived(members), name))


def test_a_member_that_understates_its_size_is_not_unpacked(members, tmp_path):
    content = claiming(10, archived(members | {MODEL: bytes(30_000_000)}), MODEL)
    (path := tmp_path / "site.whl").write_bytes(content)
    tracemalloc.start()
    with pytest.raises(GsmlocError, match="fails its checksum"):
        Site.open(path, REGISTRY)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5_000_000


@pytest.mark.parametrize("name", ["x" * 5000, "../" + "\x1b" * 5000], ids=["long", "escapes"])
def test_a_garbled_name_still_gives_a_short_clean_line(members, refusal, name):
    problem = refusal(archived(members | {name: b""})).partition("is refused")[2]
    assert problem.isprintable()
    assert 0 < len(problem) < 300


def test_too_many_members(members, refusal, monkeypatch):
    monkeypatch.setattr(bundle, "MAX_MEMBERS", len(members) - 1)
    assert "past the limit" in refusal(archived(members))


def test_another_compression(members, refusal):
    assert "compressed in a way" in refusal(archived(members, zipfile.ZIP_BZIP2))


def test_files_that_are_no_bundle(refusal):
    assert "is not a site" in refusal(b"")
    assert "is not a site" in refusal(b"time,zone\n")


@pytest.mark.parametrize("length", [2, 3000, -100])
def test_a_copy_that_was_cut_short(refusal, length):
    assert "it is damaged" in refusal(GOOD.read_bytes()[:length])


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(-1000, 200), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_is_refused_or_harmless(tmp_path_factory, changes):
    content = bytearray(GOOD.read_bytes())
    for place, value in changes:
        content[place] = value
    (path := tmp_path_factory.getbasetemp() / "damaged.whl").write_bytes(content)
    try:
        site = Site.open(path, REGISTRY)
    except GsmlocError as error:
        assert "\n" not in str(error)  # noqa: PT017
    else:
        assert site.files.read("model.zip") == (GOOD.parent / "site/model.zip").read_bytes()
