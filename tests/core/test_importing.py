"""Files laid out like public data sets read right, or are refused with options that work."""

import gzip
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from gsmloc_core import InputError, Scan, ScanTable, Site, open_scanner, read_table, write_table
from gsmloc_core.basics import text as text_module
from gsmloc_core.data import scans as scans_module
from gsmloc_core.tables import read as read_module
from gsmloc_core.tables import readings
from gsmloc_core.tables.layout import Layout
from launching import LAUNCHER
from rooms import walk

CASES = Path(__file__).parent / "imports"


@pytest.fixture
def site(tmp_path):
    return Site.create(tmp_path / "site")


def follow_advice(gsmloc, site, path, given=""):
    """The options that a refusal names, after importing the file with them."""
    words = ["import", site.folder, path, *shlex.split(given)]
    options = re.search(r"; give (--[^;]*)", gsmloc(*words, check=False).error)[1]
    assert "warning" not in gsmloc(*words, *shlex.split(options)).err
    return options


def heard(scans):
    return [sorted(scan.levels.values(), reverse=True) for scan in scans]


def test_repeated_readings_of_numbered_channels(gsmloc, site):
    options = follow_advice(gsmloc, site, CASES / "long-repeats.csv")
    assert options == "--channel-column 'mac address' --level-column rssi"
    scans = site.scans()
    assert (scans.channels, list(scans.zones)) == (("2", "5", "11"), ["den"] * 2 + ["porch"] * 2)
    assert scans.levels[0].tolist() == [-64, -70, -82]
    with pytest.raises(InputError, match="--channel-column"):
        read_table(CASES / "long-repeats.csv", Layout(not_heard=("none",)))


PACKETS = "--no-header --time-column 1 --channel-column 2 --level-column 4"


def test_a_packet_log_is_gathered(gsmloc, site):
    assert follow_advice(gsmloc, site, CASES / "packets.txt") == PACKETS
    scans = site.scans()
    assert (scans.levels.shape, heard(scans)[0]) == ((6, 3), [-60, -67, -74])
    np.testing.assert_allclose(np.diff(scans.times), 0.5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("long-repeats.csv", {"channel_column": "mac address", "level_column": "rssi"}),
        (
            "packets.txt",
            {"header": False, "time_column": "1", "channel_column": "2", "level_column": "4"},
        ),
    ],
)
def test_the_long_form_in_time_order_is_read_piece_by_piece(monkeypatch, name, options):
    whole, pieces = list(read_table(CASES / name, Layout(**options))), []
    monkeypatch.setattr(read_module, "WORTH_STREAMING", 0)
    monkeypatch.setattr(text_module, "FIRST_READ", 500)
    monkeypatch.setattr(text_module, "LARGEST_READ", 170)
    of = readings._Readings.of
    monkeypatch.setattr(readings._Readings, "of", lambda parts: pieces.append(1) or of(parts))
    assert list(read_table(CASES / name, Layout(**options))) == whole
    assert len(pieces) > 2


def test_a_window_gathers_readings_or_whole_scans(gsmloc, site, tmp_path):
    options = [*PACKETS.split(), "--device-column", 3, "--window", 1]
    gsmloc("import", site.folder, CASES / "packets.txt", *options)
    assert heard(site.scans())[0] == [-60.5, -67.5, -74.5]
    assert list(site.scans().devices) == ["0200000000ff"] * 3
    (tmp_path / "wide.csv").write_text("time,a\n10,-70\n11,-72\n12,-80\n")
    with open_scanner(f"{tmp_path}/wide.csv?window=2") as scanner:
        assert heard(scanner) == [[-71], [-80]]


def test_a_marker_that_could_be_a_level(gsmloc, site):
    assert follow_advice(gsmloc, site, CASES / "floor-marker.csv") == "--not-heard -110"
    assert list(map(len, heard(site.scans()))) == [2] * 20
    vouched = read_table(CASES / "floor-marker.csv", Layout(not_heard=("none",)))
    assert list(map(len, heard(vouched))) == [8] * 20


def test_nanoseconds_under_another_name(gsmloc, site):
    assert follow_advice(gsmloc, site, CASES / "ts-column.csv") == "--time-column ts"
    assert site.scans().levels.shape == (6, 3)
    np.testing.assert_allclose(site.scans().times - 1770000000.123, np.arange(6) / 2, atol=1e-5)


def test_no_header_and_a_first_scan_that_heard_nothing(gsmloc, site):
    assert follow_advice(gsmloc, site, CASES / "no-header.csv") == "--no-header --not-heard 100"
    assert heard(site.scans()) == [[], [-61, -74], [-63, -80], [-66, -71, -78]]


@pytest.mark.parametrize("given", ["--not-heard -200", "--not-heard -198", ""])
def test_two_markers(gsmloc, site, given):
    path, given = CASES / "two-markers.csv", f"--zone-column location {given}"
    options = follow_advice(gsmloc, site, path, given)
    assert sorted(options.split()[1::2]) == ["-198", "-200"]
    assert list(map(len, heard(site.scans()))) == [1, 2, 1, 2]


def table(header, row, count=12):
    return "\n".join([header] * bool(header) + [row(n) for n in range(count)]) + "\n"


def thin(n, marker):
    return ",".join(str(-60 - n if column == n % 4 else marker) for column in range(4))


OTHERS = {
    "--not-heard -100": table("a,b,c,d", lambda n: thin(n, -100.0)),
    "--not-heard -1": table("a,b,c,d", lambda n: thin(n, -1)),
    "--no-header --not-heard -105": table("", lambda n: thin(n, -105)),
    "--no-header --zone-column 5 --not-heard 0": "0,0,0,0,den\n"
    + table("", lambda n: f"{thin(n, 0)},{'den' if n < 6 else 'loft'}", 11),
    "--time-column millis --zone-column label --channels 'mac*' --not-heard 100": table(
        "millis,x,y,mac1,mac2,mac3,mac4,label",
        lambda n: f"{1770000000000 + 500 * n},{n / 2},{n % 3},{thin(n, 100)},{n // 6}",
    ),
    "--time-column when --device-column tag --channel-column id --level-column value": table(
        "when,tag,id,value", lambda n: f"2026-02-03 09:00:{n // 3:02},t1,{n % 3},{-60 - n}", 36
    ),
    "--not-heard -110 --channel-column bssid --level-column signal": table(
        "time,bssid,signal", lambda n: f"{n // 3},ap{n % 3},{-110 if n % 3 else -60 - n}", 36
    ),
}


@pytest.mark.parametrize("options", OTHERS)
def test_one_refusal_names_all_the_options(gsmloc, site, tmp_path, options):
    (tmp_path / "scans.csv").write_text(OTHERS[options])
    assert follow_advice(gsmloc, site, tmp_path / "scans.csv") == options
    assert len(site.scans()) == 12
    assert -100 < np.nanmin(site.scans().levels) <= np.nanmax(site.scans().levels) <= -60


def test_a_level_that_may_be_the_receivers_floor_is_read_with_a_warning(tmp_path, caplog):
    levels = np.random.default_rng(0).normal(-112, 8, (30, 20)).round().clip(-110)
    np.savetxt(text := io.StringIO(), levels, "%d", ",")
    (tmp_path / "band.csv").write_text(text.getvalue())
    np.testing.assert_array_equal(
        read_table(tmp_path / "band.csv", Layout(header=False)).levels, levels
    )
    assert "--not-heard -110" in caplog.text


@pytest.mark.parametrize("name", ["sdr.csv", "sdr.tsv.gz", "sdr.parquet"])
def test_a_table_in_relative_db_never_joins_one_in_dbm(gsmloc, site, tmp_path, name):
    sdr, modem, other = tmp_path / name, tmp_path / "modem.csv", Site.create(tmp_path / "other")
    write_table(walk(seed=1), sdr, unit="dB")
    write_table(walk(seed=2), modem)
    gsmloc("import", site.folder, modem)
    refusal = gsmloc("import", site.folder, sdr, check=False).error
    assert re.search(r"surveyed in dBm.*imported with \?unit=dB", refusal)
    gsmloc("import", other.folder, sdr)
    assert "?unit=dB" in gsmloc("import", other.folder, modem, check=False).error
    gsmloc("import", other.folder, f"{modem}?unit=dB")
    assert "states the unit dB" in gsmloc("scan", f"{sdr}?unit=dBm", check=False).error


@pytest.mark.parametrize(
    "text",
    [
        "time,unit,a\n1,dB,-20\n",
        'A title\n"Time";"a";" Unit"\n1;-20;" DB "\n;;\n',
        "time,a,unit\r\n1,-20,dB",
    ],
)
def test_the_unit_survives_a_spreadsheet(tmp_path, text):
    (tmp_path / "sdr.csv").write_text(text)
    with open_scanner(tmp_path / "sdr.csv") as scanner:
        assert (scanner.unit, heard(scanner)) == ("dB", [[-20]])


def test_the_unit_survives_conversion_to_parquet(tmp_path):
    pl.DataFrame({"unit": ["dB"], "a": [-20]}).write_parquet(tmp_path / "sdr.parquet")
    with open_scanner(tmp_path / "sdr.parquet") as scanner:
        assert (scanner.unit, heard(scanner)) == ("dB", [[-20]])


def test_joined_tables_of_two_units_are_refused(gsmloc, tmp_path):
    (path := tmp_path / "both.csv").write_text(
        "time,device,zone,a\n1,,,-70\ntime,device,zone,unit,a\n2,,,dB,-20\n"
    )
    assert "states the unit dB, but is read as dBm" in gsmloc("scan", path, check=False).error


def test_a_column_unit_with_other_content_is_like_any_other(gsmloc, tmp_path):
    (path := tmp_path / "flats.csv").write_text("unit,a\n4b,-70\n12,-71\n")
    assert "'4b' in column 'unit' is not a level" in gsmloc("scan", path, check=False).error
    zoned = gsmloc("scan", f"{path}?zone-column=unit").out
    assert zoned == "time,device,zone,a\n,,4b,-70\n,,12,-71\n"
    path.write_text(text := "time,device,zone,unit,a\n,,x,-60,-70\n")
    assert gsmloc("scan", path).out == gsmloc("scan", f"{path}?unit=dB").out == text


def test_a_table_of_frequencies_is_relative_without_saying_so(gsmloc, site, tmp_path):
    site.surveys.add([("sweep", walk(), "dB")])
    (path := tmp_path / "old.csv").write_text("time,device,zone,rf:791100\n1,,,-20.5\n")
    gsmloc("survey", site.folder, path, "--zone", "den")
    assert [survey.unit for survey in site.surveys] == ["dB", "dB"]


KEY = "0123456789abcdef0123456789abcdef"


@pytest.mark.parametrize("target", ["log.txt", "espresense:-"])
def test_an_identity_key_is_neither_shown_nor_stored(site, tmp_path, target):
    line = '{} espresense/devices/irk:{}/hall {{"rssi": -60}}\n'
    log = "".join(line.format(1_700_000_000 + second, KEY) for second in range(9))
    (tmp_path / "log.txt").write_text(log)
    command = [*LAUNCHER, "import", site.folder, f"{target}?devices=irk:{KEY}", "--zone", "den"]
    for _ in ("added", "skipped"):
        run = subprocess.run(command, input=log, text=True, capture_output=True, cwd=tmp_path)
        assert "irk:..." in run.stdout
        assert KEY not in run.stdout + run.stderr
    assert not any(KEY.encode() in content for content in site.surveys.contents().values())


def test_no_survey_keeps_the_password_in_its_origin(site):
    source = "espresense:mqtt://me:hunter2@broker"
    site.surveys.add([(source, walk(), None)])
    assert site.surveys[source].origin == "espresense:mqtt://broker"
    site.surveys.journal(source).append(walk())
    assert not any(b"hunter2" in content for content in site.surveys.contents().values())
    with pytest.raises(InputError, match=r"^espresense:mqtt://broker has the scans"):
        site.surveys.add([(source, walk().with_zones("attic"), None)])


def test_parquet_with_lists_of_channels_and_levels(site):
    scans = [Scan({f"ble:{n}-{k}": -60 - k for k in range(20)}, n, "pi", "den") for n in range(60)]
    (stored,) = site.surveys.add([("x", ScanTable.from_scans(scans), None)])
    path = site.folder / "surveys" / stored.file
    assert pl.read_parquet(path).columns[3:] == ["channels", "levels"]
    assert list(read_table(path)) == scans


def test_a_pipe_states_its_unit_too():
    command = [sys.executable, "-m", "gsmloc_core", "scan", "-"]
    text = "time,device,zone,unit,a\n,,x,dB,-20\n"
    assert subprocess.check_output(command, input=text, text=True) == text


@pytest.mark.parametrize("name", ["big.csv.gz", "big.parquet"])
def test_a_table_past_the_limit_is_refused_before_it_is_read(
    gsmloc, site, tmp_path, monkeypatch, name
):
    """Its last cell is wrong, so a reader that got there would complain of that."""
    frame = pl.DataFrame({"a": ["-70"] * 2_200_000 + ["loud"]}).with_columns(b=-80)
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(frame.write_csv().encode(), 1))
    else:
        frame.write_parquet(tmp_path / name)
    monkeypatch.setattr(scans_module, "MAX_CELLS", 4_300_000)
    monkeypatch.setattr(read_module, "WORTH_COUNTING", 1_000)
    monkeypatch.setattr(read_module.parquet, "CELLS_A_BLOCK", 1_000)
    assert "past the limit" in gsmloc("import", site.folder, tmp_path / name, check=False).error
