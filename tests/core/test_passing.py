"""Random addresses are normal input: they are stored, but stay out of the model."""

import json
import tracemalloc
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsmloc_core import Scan, ScanTable, Site, read_table, train
from gsmloc_core.data.passing import passing_channels
from gsmloc_core.data.sparse import SparseScans
from gsmloc_core.tables.write import TableWriter
from rooms import CHANNELS, START, TIAN, assert_same, survey, walk


def without_passing(scans):
    sparse = SparseScans.of(scans)
    return sparse.with_columns(np.flatnonzero(~passing_channels(sparse))).dense()


def crowded(scans, addresses=20, lasting=1, kind="ble"):
    """The scans with further channels, each of which is replaced after `lasting` scans."""
    random = np.random.default_rng(0)
    for row, scan in enumerate(scans):
        names = (f"{kind}:{slot}-{row // lasting}" for slot in range(addresses))
        passing = dict(zip(names, random.integers(-99, -60, addresses).tolist(), strict=True))
        yield Scan({**scan.levels, **passing}, scan.time, scan.device, scan.zone)


@pytest.mark.parametrize("kind", ["ble", "gsm900"])
@pytest.mark.parametrize(("addresses", "lasting"), [(1, 1), (3, 2), (20, 9), (20, 30)])
def test_addresses_of_one_scan_or_a_whole_visit_are_left_out(kind, addresses, lasting):
    scans = ScanTable.from_scans(crowded(survey(), addresses, lasting, kind))
    assert_same(without_passing(scans), survey())


def test_one_off_addresses_are_left_out_of_a_survey_without_times():
    scans = ScanTable.from_scans(crowded(walk(), 3))
    scans.times[:] = np.nan
    assert set(without_passing(scans).channels) == set(CHANNELS)


def test_rare_channels_of_another_kind_stay():
    rare = ScanTable.from_scans([Scan({"gsm900:99": -99}, START + 5.5, "phone", "kitchen")])
    scans = ScanTable.concat([ScanTable.from_scans(crowded(survey())), rare])
    assert set(without_passing(scans).channels) == {*CHANNELS, "gsm900:99"}


@pytest.mark.parametrize("scans_a_zone", [1, 300])
def test_transmitters_that_a_single_walk_passes_once_stay(scans_a_zone):
    """Each is heard for a short way along a corridor, and nothing is heard all along it."""
    reach = 20 if scans_a_zone > 1 else 1
    scans = ScanTable.from_scans(
        Scan(
            {f"wifi:{at}": -60 for at in range(max(0, row - reach + 1), min(row, 590) + 1)},
            START + row,
            zone=f"floor{row // scans_a_zone}",
        )
        for row in range(600)
    )
    assert without_passing(scans).channels == scans.channels


def test_no_channel_of_a_real_survey_counts_as_passing(shared):
    for task in ("campus-rooms", "mall-walk", "library-drift", "gsm-floors"):
        scans = read_table(shared / "tasks" / task / "train.csv.gz")
        assert not passing_channels(SparseScans.of(scans)).any()


def many():
    """With 20 addresses each, more channels than a table can have."""
    return ScanTable.concat(
        walk(stay=290, start=START + day * 86_400, seed=day) for day in range(3)
    )


def test_a_journal_of_format_1_with_52_000_channels_opens(gsmloc, tmp_path):
    site = Site.create(tmp_path)
    (tmp_path / "surveys").mkdir()
    entry = {"id": "ab", "file": "ab.jsonl", "origin": "x", "added": "2026-01-10T12:00:00Z"}
    (tmp_path / "surveys" / "index.json").write_text(json.dumps({"format": 1, "surveys": [entry]}))
    with (tmp_path / "surveys" / "ab.jsonl").open("w") as file:
        for scan in crowded(many()):
            print(json.dumps({"channels": list(scan.levels)}), file=file)
            print(
                json.dumps([scan.time, scan.device, scan.zone, [*scan.levels.values()]]), file=file
            )
    assert "2,610" in gsmloc("info", tmp_path).out
    assert len(site.surveys.read(site.surveys["ab"]).channels) == 52_212
    assert train(site, TIAN).channels == CHANNELS


def test_a_long_form_recording_is_imported_and_tracked_without_its_matrix(gsmloc, tmp_path):
    with (path := tmp_path / "long.csv").open("w") as file:
        print("time,zone,mac,rssi", file=file)
        for scan in crowded(many()):
            file.writelines(f"{scan.time},{scan.zone},{c},{v}\n" for c, v in scan.levels.items())
    site, source = Site.create(tmp_path / "site"), f"{path}?channel-column=mac&level-column=rssi"
    assert "2,610 scans, 3 zones, 52,212 channels" in gsmloc("import", site.folder, source).out
    assert "already imported" in gsmloc("import", site.folder, source).out
    tracemalloc.start()
    assert_same(site.scans(), ScanTable.of(CHANNELS, many().levels, many().times, "", many().zones))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_610 * 52_212 * 4 / 20
    train(site, TIAN)
    assert (
        json.loads(gsmloc("evaluate", site.folder, source, "--json").out)["accuracy"]["tracked"]
        > 0.9
    )


def test_a_batch_is_journalled_without_its_empty_cells(tmp_path):
    site, batch = Site.create(tmp_path), ScanTable.from_scans(crowded(survey()))
    (journal := site.surveys.journal("server")).append(batch)
    assert journal.path.stat().st_size < 30 * np.count_nonzero(~np.isnan(batch.levels))
    assert_same(site.surveys.read(site.surveys["server"]).dense(), batch)


@pytest.mark.parametrize("name", ["live.csv", "live.parquet"])
def test_what_scan_records_of_them_can_be_imported(gsmloc, tmp_path, name):
    scans = [Scan({}, START - 1), *crowded(walk(stay=5), addresses=30)]
    with TableWriter(tmp_path / name, live=True) as writer:
        for scan in scans:
            writer.write(scan.as_table())
    site = Site.create(tmp_path / "site")
    gsmloc("import", site.folder, tmp_path / name)
    assert list(site.surveys.read(site.surveys[name]).dense()) == scans


def test_ignored_channels_are_left_out_before_any_limit(tmp_path):
    (tmp_path / "site.yaml").write_text("name: x\nignore: ['ble:*']")
    site, numbers = Site.open(tmp_path), count()
    # With a scan a zone there is no evidence that they pass.
    scans = (
        Scan({"a": -70} | {f"ble:{next(numbers)}": -80 for _ in range(600)}, zone=str(zone))
        for zone in range(100)
    )
    site.surveys.add([("x", SparseScans.concat(scan.as_table() for scan in scans), None)])
    assert site.scans().channels == ("a",)


levels = st.dictionaries(st.sampled_from("abcde"), st.integers(-99, 0))


@given(st.lists(levels, min_size=1, max_size=6), st.data())
def test_sparse_scans_select_as_a_table_does(heard, data):
    table = ScanTable.from_scans(Scan(each, row, zone=str(row)) for row, each in enumerate(heard))
    rows = np.array(data.draw(st.lists(st.integers(0, len(table) - 1))), dtype=int)
    columns = data.draw(st.permutations(range(len(table.channels))))[: data.draw(st.integers(0, 5))]
    expected = table[rows].with_channels(table.channels[column] for column in columns)
    sparse = SparseScans.concat([table[:2], SparseScans.of(table[2:])])
    assert_same(sparse[rows].with_columns(columns).dense(), expected)
    assert_same(sparse.with_columns(columns)[rows].dense(), expected)
