"""How a recording is laid out: channels that come and go, and its unit."""

import csv
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsmloc_core import InputError, Scan, ScanTable, open_scanner, read_table, write_table
from gsmloc_core.tables import written
from gsmloc_core.tables.write import TableWriter
from recordings import FORMATS, WALK, files, record
from rooms import assert_same, saved


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(WALK, tmp_path / "walk.csv")


def one_off_addresses(count):
    for number in range(count):
        passing = {f"ble:{number}:{each}": -80 - each for each in range(20)}
        yield Scan({"wifi:home": -50, **passing} if number % 7 != 3 else {}, float(number))


def heard_in(name):
    """Each scan's levels, by a reading of the formats that docs/scan-tables.md describes."""
    if name.endswith("parquet"):
        rows = pl.read_parquet(name).select("channels", "levels").rows()
        return [dict(zip(*row, strict=True)) for row in rows]
    scans = []
    for cells in (line.split(",") for line in Path(name).read_text().splitlines()):
        if cells[0] == "time":
            header = cells
        else:
            scans.append({k: int(v) for k, v in zip(header[3:], cells[3:], strict=True) if v})
    return scans


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_ever_new_channels_take_space_in_proportion(monkeypatch, ending, live):
    monkeypatch.setattr(written, "_SMALL_TABLE", 0)
    sizes = []
    for count in (100, 300):
        with TableWriter(name := f"{count}.{ending}", live=live) as writer:
            for scan in one_off_addresses(count):
                writer.write(scan.as_table())
        assert heard_in(name) == [scan.levels for scan in one_off_addresses(count)]
        assert [scan.levels for scan in open_scanner(name)] == heard_in(name)
        sizes.append(Path(name).stat().st_size)
    assert sizes[1] < 4 * sizes[0]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_recording_with_ever_new_channels_is_continued(monkeypatch, ending):
    monkeypatch.setattr(written, "_SMALL_TABLE", 0)
    scans = list(one_off_addresses(120))
    for run in (scans[:5], scans[5:110], scans[110:]):
        record(f"log.{ending}", run)
    assert heard_in(f"log.{ending}") == [scan.levels for scan in scans]


def test_the_scans_above_a_fuller_header_are_read():
    scans = [Scan({}, 1.0), Scan({"a": -70}, 2.0), Scan({f"b{n}": -80 for n in range(20)}, 3.0)]
    with TableWriter("log.csv", live=True) as writer:
        for scan in scans:
            writer.write(scan.as_table())
        assert [scan.levels for scan in read_table("log.csv")] == [scan.levels for scan in scans]


NAMES = st.sampled_from(["a", "b", "=c", "d,e", 'f"g', "ü"])
SCANS = st.builds(
    Scan,
    st.dictionaries(NAMES, st.integers(-400, -100).map(lambda level: level / 4), min_size=1),
    st.none() | st.integers(1_700_000_000_000, 1_800_000_000_000).map(lambda ms: ms / 1000),
    st.just("") | NAMES,
    st.just("") | NAMES,
)


@given(st.lists(st.lists(SCANS, max_size=3), min_size=1, max_size=3), st.sampled_from(FORMATS))
def test_any_run_of_recordings_reads_back_as_one(tmp_path_factory, runs, ending):
    path, last = tmp_path_factory.mktemp("log") / f"log.{ending}", Scan({"a": -70}, 1.7e9)
    for run in [*runs, [last]]:
        record(path, run)
    expected = ScanTable.from_scans([*(scan for run in runs for scan in run), last])
    assert_same(read_table(path), expected)


def test_a_relative_table_states_its_unit(gsmloc):
    for unit in ("dB", "dBm"):
        targets = [f"--to={unit}.{ending}" for ending in ("csv", "parquet")]
        out = gsmloc("scan", f"walk.csv?unit={unit}", *targets, "--to=-").out
        assert out == Path(f"{unit}.csv").read_text()
        stated = {row.get("unit") for row in csv.DictReader(out.splitlines())}
        assert stated == {"dB" if unit == "dB" else None}
    record("live.parquet", WALK[:1], unit="dB")
    record("live.parquet", [Scan({"late": -3.5})], unit="dB")
    stated = [pl.read_parquet_metadata(f"{name}.parquet") for name in ("dB", "live", "dBm")]
    assert [each.get("gsmloc.unit") for each in stated] == ["dB", "dB", None]
    for name in ("dB.csv", "dB.parquet"):
        assert gsmloc("scan", name).out == Path("dB.csv").read_text()


@pytest.mark.parametrize("ending", FORMATS)
def test_a_relative_recording_is_continued(ending):
    scans = [Scan({}, 1.0), Scan({"a": -2.5}, 2.0), Scan({"b": 3}, 3.0), Scan({"a": -4}, 4.0)]
    record(name := f"log.{ending}", scans[:2], unit="dB")
    record(name, scans[2:], unit="dB")
    with open_scanner(name) as scanner:
        assert (scanner.unit, list(scanner)) == ("dB", scans)
    assert read_table(name).channels == ("a", "b")
    with pytest.raises(InputError, match="in relative dB, not a recording in dBm"):
        record(name, scans)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_hundreds_of_channels_that_come_and_go_end_under_one_header(monkeypatch, ending):
    monkeypatch.setattr(written, "_SMALL_TABLE", 0)  # as in a recording of days
    record(
        name := f"drive.{ending}",
        [Scan({f"c{n + k}": -70 for k in range(7)}) for n in range(0, 700, 7)],
    )
    frame = pl.read_csv(name) if ending == "csv" else pl.read_parquet(name)
    assert frame.shape == (100, 703)


def test_parquet_has_no_thousands_of_columns_for_one_off_addresses():
    scans = [Scan({f"ble:{n}-{k}": -80 for k in range(200)}) for n in range(30)]
    record("street.parquet", scans)
    assert heard_in("street.parquet") == [scan.levels for scan in scans]


def test_a_table_written_whole_takes_the_place_of_a_killed_recording():
    record("log.parquet", WALK[:1])
    record("log.parquet.live.csv", WALK[1:3])
    write_table(WALK[:2], "log.parquet")
    assert files().keys() == {"walk.csv", "log.parquet"}
    with pytest.raises(InputError, match="in dBm, not a recording in relative dB"):
        record("log.parquet", [], unit="dB")
