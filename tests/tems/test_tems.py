import os
from datetime import UTC, datetime, time
from types import SimpleNamespace

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from gsmloc_core import GsmlocError, InputError, Registry, ScanTable, open_scanner
from gsmloc_core.tables.times import format_time
from gsmloc_core.testing import ScannerContract, toy_survey, toy_walk
from gsmloc_tems.export import Export
from gsmloc_tems.scanner import TemsScanner

REGISTRY = Registry()
SLOTS = "|".join(f"All-Scanned ARFCN[{i}]|All-Scanned RxLev (dBm)[{i}]" for i in range(2))
HEADER = f"Time|MS|Frame Number|Event|EventInfo|{SLOTS}"
WALK = [
    HEADER,
    "10:00:00.10|MS2|Not Valid|||17||512|",
    "10:00:00.50|MS2|0|||17|-73|512|-118",
    "10:00:00.60|MS2|0|||17|-73|512|-118",
    "10:00:00.70|PS1||GPS Position Valid||17|-73|512|-118",
    "10:00:01.250|MS2|0|||512|-101.5|17|-75",
    "10:00:02.00|MS2|0|||17||512|-105",
]
LEVELS = [
    {"gsm900:17": -73, "dcs1800:512": -118},
    {"gsm900:17": -75, "dcs1800:512": -101.5},
    {"dcs1800:512": -105},
]


def text_of(lines):
    return "".join(line.replace("|", "\t") + "\n" for line in lines)


def scans_at(*times):
    return [HEADER, *(f"{each}|MS1||||17|-{60 + n}||" for n, each in enumerate(times))]


def read(source, **options):
    with open_scanner(source, REGISTRY, **{"timezone": "UTC"} | options) as scanner:
        return ScanTable.concat(scanner.blocks())


def levels(table):
    return [dict(scan.levels) for scan in table]


def stamps(table):
    return [format_time(each) for each in table.times]


@pytest.fixture
def saved(tmp_path):
    def save(lines, name="walk_2026-01-10.fmt", encoding="utf-8"):
        text = lines if isinstance(lines, str) else text_of(lines)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


class TestExport(ScannerContract):
    @pytest.fixture(autouse=True)
    def source(self, saved):
        self.name = f"tems:{saved(WALK)}"


def test_the_real_row_gives_506_channels(shared):
    path = shared / "samples" / "tems_gsm_scan_506ch.txt"
    table = read(path, date="2017-03-01")
    assert (table.levels.shape, table.levels.min(), table.levels.max()) == ((1, 506), -120, -78)
    assert (stamps(table), table.devices[0]) == (["2017-03-01T11:17:48.700Z"], "MS2")
    cells = path.read_text().splitlines()[1].split("\t")[9:-2]
    bands = ["dcs1800" if 512 <= int(arfcn) <= 885 else "gsm900" for arfcn in cells[::2]]
    written = zip(bands, cells[::2], cells[1::2], strict=True)
    assert levels(table) == [{f"{band}:{arfcn}": int(level) for band, arfcn, level in written}]


def test_the_real_opening_rows_are_no_scans(shared, caplog):
    assert len(read(shared / "samples" / "tems_gsm_scan_start_rows.txt")) == 0
    assert "has no levels" in caplog.text


def test_empty_repeated_and_positioning_rows_are_no_scans(saved):
    table = read(saved(WALK))
    assert levels(table) == LEVELS
    assert stamps(table) == [f"2026-01-10T10:00:0{s}Z" for s in ("0.500", "1.250", "2.000")]


def test_slots_are_paired_by_index_in_any_order(saved):
    names = ["RxLev (dBm)[2]", "RxLev (dBm)[1]", "ARFCN[1]", "ARFCN[2]", "ARFCN[3]", "BSIC[1]"]
    header = "|".join([*(f"All-Scanned {name}" for name in names), "Time"])
    table = read(saved([header, "-80|-70|1|1016|5|63|10:00:00"]))
    assert levels(table) == [{"gsm900:1": -70, "gsm900:1016": -80}]


def test_the_layout_with_a_column_for_each_channel(saved, caplog):
    header = "Time|" + "|".join(
        f"All-Scanned {what} On ARFCN[{n}]" for n in (17, 600, 975) for what in ("BSIC", "RxLev")
    )
    rows = ["10:00:00|7|-73||111||", "10:00:01|6|-73||111||", "10:00:02||111||40||-111"]
    expected = [{"gsm900:17": -73}, {"dcs1800:600": -70, "gsm900:975": -111}]
    assert levels(read(saved([header, *rows]))) == expected
    assert "read as RxLev" in caplog.text


def test_band_plans(saved):
    path = saved([HEADER, "10:00:00|MS1||||600|-70|130|-80", "10:00:01|MS1||||960|-70||"])
    assert read(path).channels == ("dcs1800:600", "gsm850:130", "gsm:960")
    assert read(path, pcs="yes").channels[0] == "pcs1900:600"


def test_lte_and_3g_cells_that_share_a_carrier(saved):
    lte = [f"All-Sc Best {name}[{i}]" for i in (1, 2) for name in ("EARFCN", "PCI", "RSRP (dBm)")]
    umts = [f"All-Sc Best {name}[{i}]" for i in (1, 2) for name in ("UARFCN", "Aggr Ec (dBm)")]
    rows = ["|".join(["Time", *lte, *umts]), "10:00:00|6300|7|-90|6300|8|-99|10612|-71|10612|-85"]
    assert levels(read(saved(rows))) == [{"lte:6300:7": -90, "lte:6300:8": -99, "umts:10612": -71}]


def test_two_handsets(saved):
    rows = [("MS1", -70), ("MS2", -80), ("MS3", -80), ("MS1", -70), ("PS1", -71), ("MS1", -71)]
    path = saved([HEADER, *(f"10:00:00|{ms}||||17|{level}||" for ms, level in rows)])
    table = read(path)
    assert list(zip(table.devices, table.levels[:, 0], strict=True)) == [rows[i] for i in (0, 1, 5)]
    assert read(path, device="ms2").levels.tolist() == [[-80]]
    with pytest.raises(InputError, match="no scans from MS7"):
        read(path, device="MS7")


def test_columns_prefixed_with_their_device(saved):
    header = "Time|MS|" + "|".join(SLOTS.replace("All", ms) for ms in ("MS1", "MS2"))
    rows = ["10:00:00|MS1|1|-70|||||", "10:00:01|MS2|1|-70|||2|-80", "10:00:02|MS1|1|-71|||2|-80"]
    table = read(saved([header, *rows]))
    assert table.devices.tolist() == ["MS1", "MS2", "MS1"]
    assert levels(table) == [{"gsm900:1": -70}, {"gsm900:2": -80}, {"gsm900:1": -71}]


def test_an_export_of_changed_values_only(saved):
    path = saved([HEADER, "10:00:00|MS1||||1|-70|2|-80", "10:00:01|MS1|||||-72||"])
    with pytest.raises(InputError, match=r"line 3.*option fill"):
        read(path)
    assert read(path, fill=True).levels.tolist() == [[-70, -80], [-72, -80]]


def test_only_a_large_step_back_is_midnight(saved):
    times = ["23:59:59.90", "23:59:59.88", "00:00:00.01", "23:59:59.99", "00:00:00.30", "15:00:00"]
    table = read(saved(scans_at(*times, "09:00:00")))
    assert [stamp[8:10] for stamp in stamps(table)] == ["10", "10", "11", "10", "11", "11", "12"]
    assert stamps(table)[3] == "2026-01-10T23:59:59.990Z"


def test_where_the_date_comes_from(saved, caplog):
    def day(path, **options):
        return stamps(read(path, **options))[0][:10]

    rows = scans_at("22:00:00")
    assert day(saved(rows, "20250612_1.fmt")) == "2025-06-12"
    assert day(saved(rows, "20250612_1.fmt"), date="2024-02-29") == "2024-02-29"
    for spelled in ("10.01.2026", "20260110", "10 Jan 2026"):
        assert day(saved(rows, "walk.fmt"), date=spelled) == "2026-01-10"
    for wrong in ("01/02/2026", "soon", "7", " "):
        with pytest.raises(InputError, match="option date"):
            day(saved(rows), date=wrong)
    assert day(saved([f"Date|{rows[0]}", f"13/02/2023|{rows[1]}"])) == "2023-02-13"
    assert day(saved(scans_at("2022-05-06 22:00:00"))) == "2022-05-06"
    assert "no date" not in caplog.text
    path, written = saved(rows, "walk.fmt"), datetime(2021, 7, 9, 8, tzinfo=UTC).timestamp()
    os.utime(path, (written, written))
    assert day(path) == "2021-07-08"
    assert "2021-07-08 is assumed" in caplog.text


def test_times_are_local_unless_told(saved, caplog):
    with open_scanner(saved(scans_at("10:00:00"))) as scanner:
        assert next(iter(scanner)).time == datetime(2026, 1, 10, 10).timestamp()
    assert "names no time zone, so this computer's is assumed" in caplog.text


TIMES = ["09:59:59.99", "10:00:00", "10:04:59.9", "10:05:00", "10:30:00", "23:59:00", "00:00:30"]
ZONES = ["", "Küche", "Küche", "hall", "", "Küche", "Küche"]


def test_zones_by_time_range(saved):
    spelled = "Küche@10:00-10:05,hall@10:05-10:06:30, küche @23:50-0:10"
    path = saved(scans_at(*TIMES))
    assert read(f"tems:{path}?zones={spelled}", timezone="Asia/Tokyo").zones.tolist() == ZONES


@pytest.mark.parametrize(
    "notes",
    [
        "start,end,zone\n10:00,10:05,Küche\n10:05,10:06,hall\n23:50,00:10,Küche",
        "\ufeffWalk\r\nRoom;From;To\r\nKüche;10:00:00,0;10:05\r\n;;\r\nhall;10:05;10:06\r\n"
        "küche;11:50 PM;12:10 am\r\n",
    ],
)
def test_zones_from_a_file_of_notes(saved, notes):
    assert read(saved(scans_at(*TIMES)), zones=str(saved(notes, "z.csv"))).zones.tolist() == ZONES


def test_zones_from_filemarks(saved):
    rows = [*WALK[:4], "10:00:01|MS2||Filemark|Küche|17|-73|512|-118", *WALK[4:6]]
    rows += ["10:00:01.5|PS1||Filemark|||||", WALK[6]]
    assert read(saved(rows), zones="filemarks").zones.tolist() == ["", "Küche", ""]
    assert read(saved(rows)).zones.tolist() == ["", "", ""]
    path = saved(rows, encoding="cp1252")
    assert read(path, zones="filemarks", encoding="windows-1252").zones[1] == "Küche"


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        ("a@10:00-10:05,b@10:04-10:06", "a and b overlap"),
        ("a@10:05-10:00", "does not end after"),
        ("a@10:00-10:61", "neither a file nor a time range"),
        ("notes.csv", "neither a file nor a time range"),
        ("a@15:00-16:00", "check its clock"),
        ("filemarks", "no filemark"),
    ],
)
def test_wrong_zones_are_explained(saved, zones, message):
    with pytest.raises(InputError, match=message):
        read(saved(WALK), zones=zones)


def test_a_mistyped_note_is_not_skipped(saved):
    with pytest.raises(InputError, match="line 1"):
        read(saved(WALK), zones=str(saved("10:00,10.05,a\n10:06,10:07,b\n", "z.csv")))


FORMS = {
    "CR LF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "commas": lambda text: text.replace("\t", ","),
    "semicolons, decimal commas": lambda text: text.replace("\t", ";").replace(".", ","),
    "quoted": lambda text: '"' + text.replace("\t", '","').replace("\n", '"\n"')[:-1],
    "a stray quote": lambda text: text.replace("Not Valid", '"Not Valid'),
    "title": lambda text: "Étage 2 [north]\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n\t\t\t\n"),
    "names as words": lambda text: text.replace("All-", "All ").replace("RxLev", "Rx Lev"),
    "upper case": str.upper,
    "padded": lambda text: text.replace("\t", " \t "),
    "trailing tabs": lambda text: text.replace("\n", "\t\n"),
    "trimmed rows": lambda text: text.replace("\t\n", "\n"),
    "N/A": lambda text: text.replace("17\t\t", "17\tN/A\t"),
    "-inf": lambda text: text.replace("17\t\t", "17\t-inf\t"),
    "typeset minus": lambda text: text.replace("\t-", "\t\N{MINUS SIGN}"),
    "no last line end": lambda text: text[:-1],
    "two exports joined": lambda text: text.replace("10:00:02", text_of([HEADER]) + "10:00:02"),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(saved, form):
    clean, other = read(saved(WALK)), read(saved(FORMS[form](text_of(WALK))))
    assert (levels(other), stamps(other)) == (LEVELS, stamps(clean))


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16", "utf-8"])
def test_code_pages(saved, encoding):
    assert levels(read(saved(["Этаж Ѓ", *WALK], encoding=encoding))) == LEVELS


@pytest.mark.parametrize("cut", [2, 3, 4, 7, 20])
def test_a_cut_off_last_row_is_dropped(saved, caplog, cut):
    assert levels(read(saved(text_of(WALK)[:-cut]))) == LEVELS[:2]
    assert "cut off" in caplog.text


@pytest.mark.parametrize("backlog", [False, True])
def test_following_a_growing_file(saved, backlog):
    text = text_of(WALK)
    cut = text.index("-101.5") + 3
    path = saved(text[:cut])
    with open_scanner(path, follow=True, backlog=backlog) as scanner, path.open("a") as file:
        scans = iter(scanner)
        assert scanner.live
        if backlog:
            assert dict(next(scans).levels) == LEVELS[0]
        file.write(text[cut:])
        file.flush()
        assert [dict(next(scans).levels) for _ in range(2)] == LEVELS[1:]


@pytest.mark.parametrize("name", ["drive.trp", "DRIVE.LOG"])
@pytest.mark.parametrize("prefix", ["", "tems:"])
def test_a_logfile_gets_a_message_on_how_to_export(tmp_path, name, prefix):
    (tmp_path / name).write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match="Export Logfile"):
        read(f"{prefix}{tmp_path / name}")


def test_text_named_log_is_judged_by_its_content(saved):
    assert levels(read(saved(WALK, "walk.log"))) == LEVELS
    assert not TemsScanner.claims(saved("time,ap-1[0]\n1,-70\n", "table.log"))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "no header of a TEMS export"),
        (["Time|All-ARFCN BCCH|All-RxLev Sub (dBm)", "10:00:00|17|-70"], "no scanned channels"),
        ([SLOTS, "1|-70||"], "no column Time"),
        ([HEADER, "10:00:00|MS1||||17|loud||"], "line 2: 'loud' is not a number"),
        ([HEADER, "10:00:00|MS1||||-70|17||"], "not a channel number"),
        ([HEADER, "10:00:00|MS1|||||17|-70|2|-80"], "10 cells under 9"),
        (scans_at("soon"), "line 2: 'soon' is not a time"),
        (scans_at("17:48.7"), "lost its hours"),
        ([f"Date|{HEADER}", "01/02/2026|" + WALK[2]], "date-order"),
    ],
)
def test_bad_input_is_explained(saved, lines, message):
    with pytest.raises(InputError, match=message):
        read(f"tems:{saved(lines)}")


def test_a_handset_is_listed_but_has_no_live_source(monkeypatch):
    attached = [SimpleNamespace(idVendor=vendor, idProduct=1) for vendor in (0x0FCE, 0x046D)]
    monkeypatch.setattr("usb.core.find", lambda **_: attached)
    [device] = TemsScanner.devices()
    assert (device.description, device.source) == ("Sony Ericsson handset (0fce:0001)", "")
    assert "tems:FILE" in device.note


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(0, 400), st.integers(0, 9), st.text('\t\n"[]-.,e19', max_size=6))
def test_damage_never_gives_a_traceback(place, length, junk):
    text = text_of(WALK)
    try:
        rows = Export("x", pcs=False, fill=False).rows(text[:place] + junk + text[place + length :])
    except GsmlocError as error:
        assert "\n" not in str(error)  # noqa: PT017
    else:
        assert all(np.isfinite(row.vector.levels).all() for row in rows)


def test_a_followed_file_that_is_overwritten_is_not_misread(saved):
    with open_scanner(saved(WALK), follow=True) as scanner:
        saved(WALK[:2])
        with pytest.raises(InputError, match="was replaced"):
            next(iter(scanner))


def test_a_spreadsheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "2026-01-10.xlsx") as book:
        sheet, clock = book.add_worksheet(), book.add_format({"num_format": "mm:ss.0"})
        sheet.write_row(0, 0, HEADER.split("|"))
        sheet.write_datetime(1, 0, time(10, 0, 0, 500_000), clock)
        sheet.write_row(1, 5, [17, -73, 512, -118])
    table = read(tmp_path / "2026-01-10.xlsx")
    assert (levels(table), stamps(table)) == (LEVELS[:1], ["2026-01-10T10:00:00.500Z"])


def test_from_an_export_and_notes_to_tracked_rooms(gsmloc, saved, tmp_path):
    def export(table, name):
        arfcns = [channel.partition(":")[2] for channel in table.channels]
        rows = ["Time|" + "|".join(f"All-Scanned RxLev On ARFCN[{n}]" for n in arfcns)]
        for second, scan in enumerate(np.nan_to_num(table.levels, nan=111).astype(int)):
            rows += [f"10:{second // 60:02}:{second % 60:02}|" + "|".join(map(str, scan))] * 2
        return saved(rows, name)

    site, walk = tmp_path / "lab", toy_walk()
    notes = saved(
        "10:00:00,10:00:20,hall\n10:00:20,10:00:40,kitchen\n10:00:40,10:01,study", "n.csv"
    )
    gsmloc("init", site)
    gsmloc("import", site, f"{export(toy_survey()[:60], '2026-01-10.fmt')}?zones={notes}")
    gsmloc("train", site, "--classifier", "lda")
    rows = gsmloc("track", site, export(walk, "2026-01-11.fmt")).out.splitlines()[1:]
    assert np.mean([row.split(",")[2] for row in rows] == walk.zones) > 0.9
