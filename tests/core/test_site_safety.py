"""Damage is noticed, and a kill or a full disk leaves a site whole."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsmloc_core import InputError, Scan, ScanTable, Site, SiteError
from rooms import START, assert_same, saved, survey, trained_site, walk

FORMAT_1 = Path(__file__).parents[1] / "bundles" / "kept" / "format1-tian2015" / "site"
LATER = START + 9 * 86_400


@pytest.fixture
def site(tmp_path):
    """With an imported survey and a journal."""
    site = trained_site(tmp_path / "flat")
    journal = site.surveys.journal("modem:", "dBm")
    journal.append(walk(["hall"], 3, start=LATER))
    journal.append(Scan({"other": -77.2}, LATER + 5, "pi", "study").as_table())
    return site


def flipped(path, count):
    """Leaves the file with one bit flipped, for each of `count` bits in turn and the last eight."""
    content = path.read_bytes()
    bits = 8 * len(content)
    for bit in [*np.random.default_rng(0).integers(bits, size=count), *range(bits - 8, bits)]:
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        yield
    path.write_bytes(content)


@pytest.mark.parametrize("pattern", ["*.parquet", "*.jsonl", "index.json"])
def test_a_flipped_bit_never_reads_as_other_scans(site, pattern):
    before, refused = site.scans(), 0
    for _ in flipped(next(site.folder.glob(f"surveys/{pattern}")), 200):
        try:
            assert_same(site.scans(), before)
        except SiteError:
            refused += 1
    assert refused >= 195


def test_a_survey_of_format_1_is_checked_by_its_digest_and_gains_a_checksum(tmp_path):
    import polars as pl

    site = Site.open(shutil.copytree(FORMAT_1, tmp_path / "old"))
    (path,) = site.folder.glob("surveys/*.parquet")
    content, frame = path.read_bytes(), pl.read_parquet(path)
    frame.with_columns(pl.nth(4) + 1).write_parquet(path)
    with pytest.raises(SiteError, match="not those that were imported"):
        site.scans()
    path.write_bytes(content)
    assert site.surveys.add([("again", site.surveys.read(next(iter(site.surveys))), None)]) == [
        None
    ]
    site.surveys.add([("new", walk(), None)])
    frame.with_columns(zone=pl.lit("hall")).write_parquet(path)
    with pytest.raises(SiteError, match="fails its checksum"):
        site.scans()


def test_a_damaged_scan_can_be_deleted_from_a_journal_but_not_a_heading(site):
    (path,) = site.folder.glob("surveys/*.jsonl")
    lines, count = path.read_bytes().splitlines(keepends=True), len(site.scans())
    path.write_bytes(b"".join(lines[:2] + lines[3:]))
    assert len(site.scans()) == count - 1
    path.write_bytes(b"".join(lines[:4] + lines[5:]))
    with pytest.raises(SiteError, match="line 5 fails its checksum"):
        site.scans()


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("{")])
def test_a_lost_index_stops_every_command_until_it_is_recovered(site, gsmloc, tmp_path, harm):
    site.surveys.add([("stairs", walk(seed=7), None)], calibrates=True)
    before = set(map(repr, site.surveys))
    harm(site.folder / "surveys" / "index.json")
    for words in (["import", saved(walk(seed=8), tmp_path / "new.csv")], ["train"], ["info"]):
        assert "zones recover" in gsmloc(words[0], site.folder, *words[1:], check=False).error
    assert "Recovered 3 surveys" in gsmloc("zones", "recover", site.folder).out
    assert set(map(repr, site.surveys)) == before


def test_surveys_of_format_1_are_recovered_too(gsmloc, tmp_path):
    site = Site.open(shutil.copytree(FORMAT_1, tmp_path / "old"))
    (site.folder / "surveys" / "index.json").unlink()
    gsmloc("zones", "recover", site.folder)
    assert_same(site.scans().sorted_by_time(), Site.open(FORMAT_1).scans().sorted_by_time())


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


COMMANDS = {
    "import": ["import", "flat", "a.csv", "b.csv"],
    "rename": ["zones", "rename", "flat", "hall", "lobby"],
    "merge": ["zones", "merge", "flat", "hall", "study"],
    "remove-survey": ["zones", "remove-survey", "flat", "survey.csv"],
}


@pytest.fixture
def beside_site(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("a.csv", "b.csv"), 20):
        saved(walk(seed=seed), name)


@pytest.mark.usefixtures("beside_site")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_kill_at_any_step_leaves_the_earlier_state_or_the_later(
    site, gsmloc, tmp_path, monkeypatch, command
):
    """A copy of the folder is what a kill at that moment would leave."""
    copies, before = [], files_of(site.folder)

    def copying(step):
        def copy_first(*arguments, **options):
            copies.append(shutil.copytree(site.folder, tmp_path / f"killed{len(copies)}"))
            return step(*arguments, **options)

        return copy_first

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "unlink"):
            patch.setattr(os, name, copying(getattr(os, name)))
        gsmloc(*COMMANDS[command])
    states = []
    for copy in copies:
        opened = Site.open(copy)
        shown = {path: content for path, content in files_of(copy).items() if path.name[0] != "."}
        with opened.files.locked():  # as the next writer does
            assert files_of(copy) == shown
        states.append([before, files_of(site.folder)].index(shown))
    assert states == sorted(states)
    assert set(states) == {0, 1}


def test_the_next_writer_deletes_what_a_killed_import_of_format_1_left(site):
    (spool := site.folder / "surveys" / ".parts.x1y2").mkdir()
    (spool / "0.parquet").write_bytes(b"scans")
    site.surveys.add([("next", walk(seed=9), None)])
    assert not spool.exists()


WITH_FILES_UP_TO = """
import resource, sys
from gsmloc_core.launcher.main import run
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
sys.exit(run(sys.argv[2:]))
"""


@pytest.mark.usefixtures("beside_site")
@pytest.mark.parametrize("command", ["import", "rename"])
def test_a_full_disk_is_one_line_and_changes_nothing(site, command):
    pytest.importorskip("resource")
    before = files_of(site.folder)
    # There is room for site.yaml and the index, but not for a survey or the model.
    words = [sys.executable, "-B", "-c", WITH_FILES_UP_TO, "2000", *COMMANDS[command]]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert line.endswith((".parquet: file too large", "model.zip: file too large"))
    assert files_of(site.folder) == before


def test_scans_that_a_full_disk_refused_are_not_in_the_journal(site):
    resource = pytest.importorskip("resource")
    journal = site.surveys.journal("modem:")
    journal.append(walk(stay=1))
    count, limits = len(site.scans()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (journal.path.stat().st_size + 1000, limits[1]))
    try:
        with pytest.raises(OSError, match=journal.path.name):
            journal.append(walk())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(site.scans()) == count
    journal.append(walk())
    assert len(site.scans()) == count + len(walk())


odd_scans = st.lists(
    st.builds(
        Scan,
        st.dictionaries(
            st.sampled_from(["a", "time", "levels", "channels", "^a.*$", "*", "", "é"]),
            st.floats(width=32, allow_nan=False, allow_infinity=False),
        ),
        st.none() | st.integers(0, 2 * 10**9),
        st.sampled_from(["", "=x", "nan"]),
        st.sampled_from(["", "null", '"\\']),
    ),
    min_size=1,
    max_size=4,
)


@given(odd_scans)
def test_whatever_is_acknowledged_reads_back(tmp_path_factory, scans):
    surveys = Site.create(tmp_path_factory.mktemp("site")).surveys
    table = ScanTable.from_scans(scans).sorted_by_time()
    surveys.add([("imported", table, None)])
    surveys.journal("live").append(table)
    for each in surveys:
        assert list(surveys.read(each).dense()) == list(table)


@pytest.mark.parametrize(
    ("scans", "message"),
    [
        (ScanTable.of(["a"], [[-70]], 1e15), "past the year 9999"),
        (ScanTable.of(["a"], [[-70]] * 5001, 1, "", list(map(str, range(5001)))), "5,001 zones"),
    ],
)
def test_what_could_not_be_read_back_is_refused(tmp_path, scans, message):
    site = Site.create(tmp_path)
    with pytest.raises(InputError, match=message):
        site.surveys.add([("good", survey(), None), ("bad", scans, None)])
    with pytest.raises(InputError, match=message):
        site.surveys.journal("live").append(scans)
    assert not list(site.surveys)
