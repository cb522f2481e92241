import gzip
import os
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsmloc_core import InputError, Scan, ScanTable, read_table, write_table
from gsmloc_core.basics import text as text_module
from gsmloc_core.basics.names import tidy
from gsmloc_core.tables import read as read_module
from gsmloc_core.tables.layout import Layout
from gsmloc_core.tables.read import read_blocks
from gsmloc_core.tables.write import TableWriter
from rooms import assert_same, saved, walk

CLEAN = """\
time,device,zone,ap1,ap2
2026-01-13T12:29:42Z,phone,Küche,-73,-80.5
2026-01-13T12:29:43Z,phone,Küche,-74,
2026-01-13T12:29:44Z,phone,,-75.5,-82
2026-01-13T12:29:45Z,phone,hall,-76,-83
"""
START = datetime(2026, 1, 13, 12, 29, 42, tzinfo=UTC).timestamp()
EXPECTED = ScanTable.of(
    ["ap1", "ap2"],
    [[-73, -80.5], [-74, np.nan], [-75.5, -82], [-76, -83]],
    START + np.arange(4),
    "phone",
    ["Küche", "Küche", "", "hall"],
)
HEADER, *ROWS = CLEAN.splitlines()


def lines(*parts):
    return "\n".join(parts) + "\n"


def with_times(spell):
    moments = (datetime.fromtimestamp(time, UTC) for time in EXPECTED.times)
    return lines(HEADER, *(spell(m) + row[20:] for m, row in zip(moments, ROWS, strict=True)))


def formatted(pattern):
    return with_times(lambda moment: moment.strftime(pattern))


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": lines(*(f'"{row}"'.replace(",", '","') for row in (HEADER, *ROWS))),
    "quoted decimal commas": CLEAN.replace("-80.5", '"-80,5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "CR LF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": lines("", HEADER, "", ROWS[0], ",,,,", *ROWS[1:], " "),
    "title": lines("Survey of the flat, second floor", "", HEADER, *ROWS),
    "padded title": lines("Survey,,,,", "Device:,phone,,,", HEADER, *ROWS),
    "title with a level": lines("Floor -1 survey", HEADER, *ROWS),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comment": lines("# a note", HEADER, ROWS[0], "# another", *ROWS[1:]),
    "header case and spaces": lines(" Time ,DEVICE,Zone , AP1,Ap2", *ROWS),
    "header again": lines(HEADER, *ROWS[:2], HEADER, *ROWS[2:]),
    "row of units": lines(HEADER, ",,,dBm,(dBm)", *ROWS),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "row numbers": lines("," + HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS))),
    "remarks": lines(HEADER + ",Notes", *(row + ",door open" for row in ROWS)),
    "zone spellings": CLEAN.replace("Küche,-74", "ku\u0308che ,-74"),
    "minus signs": CLEAN.replace(",-", ",\N{MINUS SIGN}"),
    "units in cells": CLEAN.replace("-73", "-73 dBm"),
    **{f"{word} for not heard": CLEAN.replace("-74,", f"-74,{word}") for word in ("NaN", "N/A")},
    "-inf for not heard": CLEAN.replace("-74,", "-74,-inf"),
    "no final line end": CLEAN.rstrip(),
    "cut in a row": CLEAN + "2026-01-13T12:29:46Z,phone,ha",
    "space in times": formatted("%Y-%m-%d %H:%M:%S"),
    "slashes in times": formatted("%Y/%m/%d %H:%M:%S"),
    "day first": formatted("%d/%m/%Y %H:%M:%S"),
    "month first": formatted("%m/%d/%Y %I:%M:%S %p"),
    "dotted dates": formatted("%d.%m.%Y %H:%M:%S"),
    "month names": formatted("%d %b %Y %H:%M:%S"),
    "compact times": formatted("%Y%m%d%H%M%S"),
    "date and time columns": "date," + formatted("%Y-%m-%d,%H:%M:%S"),
    "offset": formatted("%Y-%m-%dT14:%M:%S+02:00"),
    "named zone": formatted("%Y-%m-%d 13:%M:%S CET"),
    "UTC plus hours": formatted("%Y-%m-%d 13:%M:%S UTC+1"),
    "Unix seconds": with_times(lambda moment: f"{moment.timestamp():.0f}"),
    "Unix milliseconds": with_times(lambda moment: f"{moment.timestamp() * 1e3:.0f}"),
    "spreadsheet days": with_times(lambda moment: f"{moment.timestamp() / 86400 + 25569:.10f}"),
}


def written(folder, content, name="scans.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_form_gives_the_clean_result(tmp_path, form):
    assert_same(read_table(written(tmp_path, FORMS[form])), EXPECTED)


@pytest.mark.parametrize("form", ["clean", "CR LF", "UTF-16", "all quoted", "header again"])
@pytest.mark.parametrize("size", [7, 50])
def test_where_reads_end_does_not_matter(tmp_path, monkeypatch, form, size):
    monkeypatch.setattr(text_module, "FIRST_READ", size)
    monkeypatch.setattr(text_module, "LARGEST_READ", size)
    blocks = list(read_blocks(written(tmp_path, FORMS[form])))
    assert len(blocks) > 1
    assert_same(ScanTable.concat(blocks), EXPECTED)


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_a_table_of_channels_only(tmp_path, separator):
    text = lines("My walk", "ap1,ap2,ap3", "-70,-80,-90", "-71,-81,-91").replace(",", separator)
    table = read_table(written(tmp_path, text))
    assert_same(table, ScanTable.of(["ap1", "ap2", "ap3"], [[-70, -80, -90], [-71, -81, -91]]))


@pytest.mark.parametrize(
    "text",
    [
        "zone,a\nx,-101\nx,-102\nx,-10",
        "a,zone\n-70,room10\n-71,room10\n-72,room1",
        "a,b\n-70,-80\n-71,-81\n-72,-",
        "a,b\n-70,-80\n-71,",
    ],
)
def test_a_last_row_with_all_its_cells_needs_no_line_end(tmp_path, caplog, text):
    assert_same(read_table(written(tmp_path, text)), read_table(written(tmp_path, text + "\n")))
    assert not caplog.text


def test_a_row_of_units_is_no_scan_in_a_table_without_times(tmp_path):
    assert len(read_table(written(tmp_path, "a,b\n(dBm),dBm\n-70,-80\n"))) == 1


def test_a_spreadsheet_with_a_title_and_real_dates(tmp_path):
    frame = pd.read_csv(written(tmp_path, CLEAN), parse_dates=["time"])
    frame["time"] = frame["time"].dt.tz_localize(None)
    with pd.ExcelWriter(tmp_path / "scans.xlsx", engine="xlsxwriter") as book:
        frame.to_excel(book, sheet_name="walk", index=False, startrow=2)
        book.sheets["walk"].write(0, 0, "Survey")
    assert_same(read_table(tmp_path / "scans.xlsx"), EXPECTED)


REFUSED = [
    ("", "scans.csv is empty"),
    (HEADER + "\n", "no scans"),
    (HEADER, "a header but no scans"),
    (CLEAN.replace("-74", "loud"), "scans.csv, line 3: 'loud' in column 'ap1' is not a level"),
    ("title\n\n" + CLEAN.replace("\n", "\n\n").replace("-74", "x"), "line 7: 'x'"),
    (CLEAN.replace("-74,", "-74"), "line 3: 4 cells under a header of 5"),
    (CLEAN.replace("-74,", "-74,-1,-2"), "line 3: 6 cells"),
    (CLEAN.replace("ap2", "AP1"), "two columns are called 'ap1'"),
    (CLEAN.replace("ap2", ""), "column 5 has a value but no name"),
    (CLEAN.replace("-74,", "-74,100"), "line 3: 100 in column 'ap2'.*--not-heard 100"),
    (CLEAN.replace("-74,", "-74,0"), "--not-heard 0"),
    (CLEAN.replace("-74,", "-74,-200"), "--not-heard -200"),
    (CLEAN.replace("2026-01-13T12:29:43Z", "soon"), "line 3: 'soon' is not a time"),
    (formatted("01/02/2026 %H:%M:%S"), "line 2: 01/02/2026 could have the day or the month"),
    (formatted("%Y-%m-%d %H:%M:%S IST"), "time zone IST is ambiguous"),
    (CLEAN.encode("cp1252"), "not utf-8 text; save it as UTF-8"),
    (lines(*ROWS), "line 1: levels come before any header"),
    ("floor,a,b\n" + "-1,-70,-80\n" * 6, "-1 in column 'floor'"),
    ("time,a\n1.76805E+12,-70\n", "has lost its digits"),
    ("time,zone\n1,a\n", "no channel columns"),
    ("a," * 3_000_000, "past the limit"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[each[1] for each in REFUSED])
def test_a_wrong_or_ambiguous_file_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(written(tmp_path, content))


@pytest.mark.parametrize("name", ["scans.csv.gz", "scans.parquet", "scans.xlsx"])
def test_a_damaged_file_is_named(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_table(written(tmp_path, gzip.compress(CLEAN.encode())[:-20], name))


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        (CLEAN.encode("cp1252"), Layout(encoding="windows-1252")),
        (CLEAN.replace("-74,", "-74,100"), Layout(not_heard=("100",))),
        (formatted("%Y-%m-%d 13:%M:%S"), Layout(timezone="Europe/Paris")),
        (formatted("%y-%m-%d %H:%M:%S"), Layout(date_order="ymd")),
        (
            lines("at,who,where,ap1,ap2,x", *(row + ",4864889.6" for row in ROWS)),
            Layout(
                time_column="AT", device_column="who", zone_column=("where",), channels=("AP*",)
            ),
        ),
    ],
)
def test_options_settle_what_a_file_leaves_open(tmp_path, content, layout):
    assert_same(read_table(written(tmp_path, content), layout), EXPECTED)


def test_a_name_that_is_also_a_columns_is_no_header(tmp_path):
    table = read_table(written(tmp_path, "device,a\ndevice,-70\ndevice,-71\n"))
    assert_same(table, ScanTable.of(["a"], [[-70], [-71]], None, "device"))


def test_the_long_form_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(read_module, "WORTH_STREAMING", 0)
    frame = pd.read_csv(written(tmp_path, CLEAN)).melt(["time", "device", "zone"])
    path = written(tmp_path, frame.dropna(subset="value").to_csv(index=False))
    assert_same(read_table(path, Layout(channel_column="variable", level_column="value")), EXPECTED)


def test_clock_times_run_on_past_midnight(tmp_path):
    table = read_table(written(tmp_path, "time,a\n23:59:59,-70\n00:00:01,-70\n"))
    assert np.diff(table.times).tolist() == [2]


names = st.text("ab1-=+@'\",;é #", max_size=4).map(tidy)
tables = st.lists(
    st.builds(
        Scan,
        st.dictionaries(
            st.sampled_from(["a", "=b", "c,d", "gsm900:1"]),
            st.floats(-120, -31, width=32),
            min_size=1,
        ),
        st.none() | st.integers(10**15, 2 * 10**15).map(lambda micros: micros / 1e6),
        names,
        names,
    ),
    min_size=1,
    max_size=5,
)


@given(scans=tables, suffix=st.sampled_from([".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet"]))
def test_what_is_written_scan_by_scan_reads_back(tmp_path_factory, scans, suffix):
    path = tmp_path_factory.mktemp("table") / f"scans{suffix}"
    with TableWriter(path) as writer:
        for scan in scans:
            writer.write(scan.as_table())
    assert_same(read_table(path), ScanTable.from_scans(scans))
    assert os.listdir(path.parent) == [path.name]


@given(st.lists(st.sampled_from([*CLEAN.replace(",", " , ").split(" "), '"', "\n", ";", "\r"])))
def test_scrambled_text_is_read_or_refused_but_never_crashes(tmp_path_factory, pieces):
    path = written(tmp_path_factory.mktemp("table"), "".join(pieces))
    try:
        assert len(read_table(path))
    except InputError as error:
        message = str(error)
        assert "scans.csv" in message


def test_pandas_reads_what_we_write_even_with_late_channels(tmp_path):
    with TableWriter(tmp_path / "scans.csv", live=True) as writer:
        writer.write(Scan({"a": -70}).as_table())
        writer.write(Scan({"b": -77.2}).as_table())
    frame = pd.read_csv(tmp_path / "scans.csv")
    np.testing.assert_array_equal(frame[["a", "b"]], [[-70, np.nan], [np.nan, -77.2]])


def test_names_never_become_formulas_but_a_floor_stays_a_number(tmp_path):
    table = ScanTable.of(["@a"], [[-70]] * 3, None, "+x", ["=1+1", "-1", "-1+2"])
    text = saved(table, tmp_path / "scans.csv").read_text()
    assert text == "time,device,zone,'@a\n,'+x,'=1+1,-70\n,'+x,-1,-70\n,'+x,'-1+2,-70\n"


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = saved(walk(), tmp_path / "scans.csv")
    with pytest.raises(InputError):
        write_table(ScanTable.of(["zone"], [[-70]]), path)
    assert_same(read_table(path), walk())


def test_a_pipe_gives_each_scan_as_it_arrives():
    command = [sys.executable, "-m", "gsmloc_core", "scan", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(b"time,a\n1,-70\n")
        child.stdin.flush()
        assert child.stdout.readline() == b"time,device,zone,a\n"
        assert child.stdout.readline() == b"1970-01-01T00:00:01.000Z,,,-70\n"
    assert child.returncode == 0
