import gzip
import math
import os
import subprocess
import sys
from datetime import UTC, date, datetime, time
from itertools import pairwise

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from gsmloc_core import GsmlocError, InputError, open_scanner
from gsmloc_core.basics.channels import GSM900
from gsmloc_core.testing import ScannerContract
from gsmloc_sweep.recording import ReadOptions, Recording
from gsmloc_sweep.scanner import SweepScanner
from sweep.writers import NOISE, carriers, hackrf_sweep, read, rtl_power, soapy_power

AIR = carriers({938.4e6: -20, 925.2e6: -35, 959.8e6: -30})
NOON = datetime(2026, 1, 10, 12, tzinfo=UTC).timestamp()
WRITERS = [rtl_power, hackrf_sweep, soapy_power]


@pytest.fixture
def saved(tmp_path):
    def save(rows, name="sweep.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes("".join(rows).encode(encoding))
        return tmp_path / name

    return save


def row(low_mhz, values, step=100_000):
    """In hackrf_sweep's geometry if it spans 5 MHz, else in soapy_power's."""
    low = round(low_mhz * 1e6)
    head = f"2026-01-10, 12:00:00, {low}, {low + step * len(values)}, {step}, {4 * len(values)}"
    return ", ".join([head, *map(str, values)]) + "\n"


def first(table):
    return dict(next(iter(table)).levels)


def in_blocks(blocks):
    options = ReadOptions("text", (), 200_000, 1, None, "UTC", None)
    return [scan for table in Recording(options).tables(blocks) for scan in table]


class TestRecordedSweeps(ScannerContract):
    @pytest.fixture(autouse=True)
    def source(self, saved):
        self.name = f"sweep:{saved(rtl_power(AIR) * 4)}"


@pytest.mark.parametrize("write", WRITERS)
def test_carriers_land_on_their_channels(saved, write):
    table = read(saved(write(AIR) * 3), band="gsm900")
    assert len(table) == 3
    assert set(table.channels) == set(GSM900.channels)
    levels = first(table)
    for channel, level in {"gsm900:17": -20, "gsm900:975": -35, "gsm900:124": -30}.items():
        assert levels[channel] == pytest.approx(level, abs=0.9)
    assert levels["gsm900:15"] == levels["gsm900:19"] == NOISE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # Centres 935.0 to 935.6, and a copy of the last value.
        ("935000000, 935800000, 200000.00, 9, -10, -20, -30, -40, -40", [-10, -20, -30, -40]),
        # Centres 935.0 to 935.6, with float frequencies.
        ("935000000.0, 935800000.0, 200000.0, 9, -10, -20, -30, -40", [-10, -20, -30, -40]),
        # Centres 935.0 onwards, half a bin above the low edge.
        ("934900000, 939900000, 200000.00, 100" + ", -10, -20" * 12 + ", -10", [-10, -20] * 2),
        # One bin, centred on the midpoint.
        ("934900000, 935900000, 1000000.00, 1, -17.5, -17.5", [-17.5] * 4),
    ],
    ids=["rtl_power", "soapy_power", "hackrf_sweep", "rtl_power, one bin"],
)
def test_each_program_has_its_own_bin_centres(saved, text, expected):
    levels = first(read(saved([f"2026-01-10, 12:00:00, {text}\n"])))
    assert [levels[f"gsm900:{arfcn}"] for arfcn in range(4)] == expected


def test_power_is_averaged_linearly_and_weighted_by_overlap(saved):
    # 935.2 MHz has half of the first and third bins, and all of the second.
    levels = first(read(saved([row(935.1, [-10, -20, -30])])))
    assert levels == {"gsm900:1": pytest.approx(10 * math.log10(0.12100 / 4), abs=0.006)}


def test_the_repeated_last_value_of_rtl_power_is_no_bin(saved):
    text = "2026-01-10, 12:00:00, 935000000, 935400000, 200000.00, 9, -10, -20, -20\n"
    assert read(saved([text])).channels == ("gsm900:0", "gsm900:1")


def test_channels_outside_gsm_are_named_by_frequency(saved):
    path = saved(hackrf_sweep(carriers({806e6: -25}), 791e6, 821e6))
    assert first(read(path))["rf:806000"] == -25
    assert read(path, band="800-803", width=1000).channels == ("rf:801000", "rf:802000")


def test_dcs_and_pcs_share_numbers_but_not_names(saved):
    air = carriers({1805.2e6: -21, 1930.2e6: -22, 869.2e6: -23})
    rows = [r for low in (869e6, 1805e6, 1930e6) for r in hackrf_sweep(air, low, low + 1)]
    levels = first(read(saved(rows)))
    assert [levels[name] for name in ("dcs1800:512", "pcs1900:512", "gsm850:128")] == [
        -21,
        -22,
        -23,
    ]


def test_a_sweep_ends_when_its_first_hop_recurs_whatever_the_time(saved):
    changing = [r for second in range(3) for r in hackrf_sweep(AIR, second=second)]
    assert (read(saved(changing), timezone="UTC").times - NOON).tolist() == [0, 1, 2]
    assert len(read(saved(rtl_power(AIR) * 3))) == 3


def test_the_order_of_rows_does_not_matter(saved):
    rows = hackrf_sweep(AIR)
    assert first(read(saved(rows))) == first(read(saved(rows[::-1])))


def test_band_drops_what_hackrf_sweep_adds_to_a_range(saved):
    path = saved(hackrf_sweep(AIR, 938e6, 939e6))
    assert len(read(path).channels) == 99
    assert read(path, band="938-939").channels == tuple(f"gsm900:{n}" for n in range(16, 20))


def test_sweeps_are_averaged_linearly_on_request(saved):
    path = saved([row(935.1, [level] * 3) for level in (-10, -20, -30, "nan", -5)])
    assert read(path, average=2).levels[:, 0].tolist() == pytest.approx([-12.6, -30])
    with pytest.raises(InputError, match="average fewer"):
        read(path, average=6)


@pytest.mark.parametrize("gap", ["-inf", "inf", "nan", "-nan", "-1.#J", "-nan(ind)", "N/A", ""])
def test_a_missing_value_is_a_gap(saved, gap):
    table = read(saved([row(935.1, [-20, gap, -20, gap, gap, gap, gap, -30, -30])]))
    assert first(table) == {"gsm900:1": -20, "gsm900:2": -20, "gsm900:4": -30}


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("cut", [2, 3, 40, 1000])
def test_a_cut_off_sweep_is_dropped_and_said_so(saved, caplog, write, cut):
    assert len(read(saved(["".join(write(AIR) * 3)[:-cut]]))) == 2
    assert "left out" in caplog.text


@pytest.mark.parametrize("sweep", [0, 1, 2])
@pytest.mark.parametrize("keep", [25, 200, -9])
def test_a_short_row_costs_its_sweep_at_most(saved, sweep, keep):
    rows = rtl_power(AIR, crop=0) * 4
    broken = sweep * len(rows) // 4 + 5
    rows[broken] = rows[broken][:keep] + "\n"
    whole = read(saved(rtl_power(AIR, crop=0), "whole.csv"))
    scans = [dict(scan.levels) for scan in read(saved(rows))]
    assert scans.count(first(whole)) == 3
    assert len(scans) == 3


def test_a_recording_may_start_in_mid_sweep_or_change_its_range(saved):
    rows = hackrf_sweep(AIR)
    assert [len(scan.levels) for scan in read(saved((rows * 3)[3:]))] == [199, 199]
    joined = read(saved(rows * 2 + hackrf_sweep(low=800e6, high=801e6) * 2))
    assert [len(scan.levels) for scan in joined] == [199, 199, 99, 99]


@pytest.mark.skipif(os.name != "posix", reason="needs the TZ variable")
def test_times_are_local_except_from_soapy_power(saved, time_zone, caplog):
    time_zone("Europe/Paris")
    assert [read(saved(write())).times[0] - NOON for write in WRITERS] == [-3600, -3600, 0]
    assert read(saved(rtl_power()), timezone="Asia/Tokyo").times[0] - NOON == -9 * 3600
    assert caplog.text.count("2026-01-10 12:00:00 is read as 2026-01-10T11:00:00.000Z") == 1
    assert caplog.text.count("names no time zone") == 2


@pytest.mark.skipif(os.name != "posix", reason="needs the TZ variable")
@pytest.mark.parametrize("here", ["UTC", "America/Denver"])
def test_every_reader_gives_the_same_time_in_a_named_zone(saved, time_zone, caplog, here):
    time_zone(here)
    export = "Time\tAll-Scanned RxLev On ARFCN[17]\n12:00:00\t-70\n"
    paths = [
        saved(rtl_power()),
        saved(["time,a\n2026-01-10 12:00:00,-70\n"], "table.csv"),
        saved([export], "walk_2026-01-10.fmt"),
        saved([export], "undated.fmt"),
    ]
    os.utime(paths[-1], (NOON - 8 * 3600,) * 2)
    assert [read(path, timezone="Asia/Tokyo").times[0] - NOON for path in paths] == [-9 * 3600] * 4
    assert "time zone" not in caplog.text


def test_a_sweep_of_just_now_shows_that_the_zone_is_right(saved, caplog):
    now = datetime.now()
    text = "".join(rtl_power(time=f"{now:%H:%M:%S}")).replace("2026-01-10", f"{now:%Y-%m-%d}")
    assert read(saved([text])).times[0] == pytest.approx(now.timestamp(), abs=3601)
    assert "time zone" not in caplog.text


def test_rows_beyond_the_tuner_are_refused(saved):
    path = saved(rtl_power(low=1760e6, high=1815e6))
    with pytest.raises(InputError, match="R820T tuner reaches 24-1766 MHz"):
        read(path)
    assert "dcs1800:512" in read(path, tuner="E4000").channels
    assert read(path, band="1760-1765").channels[-1] == "rf:1764800"
    with pytest.raises(InputError, match=r"FC0012 tuner reaches 22-948\.6"):
        read(saved(rtl_power()), tuner="fc0012")


def test_coarse_bins_are_pointed_out(saved, caplog):
    read(saved([row(935, [-20] * 3, step=1_000_000)]))
    assert "cannot tell GSM channels apart" in caplog.text


FORMS = {
    "CR LF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no spaces": lambda text: text.replace(" ", ""),
    "tabs": lambda text: text.replace(", ", "\t"),
    "semicolons, decimal commas": lambda text: text.replace(", ", ";").replace(".", ","),
    "quoted": lambda text: '"' + text.replace(", ", '","').replace("\n", '"\n"')[:-1],
    "title and header": lambda text: "Séjour, north\ndate,time,low,high,step,n,dB\n" + text,
    "the program's messages": lambda text: "Found Rafael Micro R820T tuner\n" + text + "exiting\n",
    "empty rows": lambda text: text.replace("\n", "\n\n,,,,,,,\n"),
    "trailing commas": lambda text: text.replace("\n", ",,\n"),
    "no last line end": lambda text: text[:-1],
    "dotted dates": lambda text: text.replace("2026-01-10", "10.01.2026"),
    "typeset minus": lambda text: text.replace(" -", " \N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("write", [rtl_power, hackrf_sweep])
def test_files_as_people_save_them(saved, write, form):
    text = "".join(write(AIR) * 2)
    clean, other = read(saved([text])), read(saved([FORMS[form](text)], "other.csv"))
    assert other.channels == clean.channels
    np.testing.assert_array_equal(other.levels, clean.levels)
    np.testing.assert_array_equal(other.times, clean.times)


def test_other_containers_and_encodings(saved, tmp_path):
    rows = rtl_power(AIR)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress("".join(rows).encode()))
    paths = [
        tmp_path / "a.csv.gz",
        saved(rows, "b.log", "utf-16"),
        saved(["é\n", *rows], "c", "cp1252"),
    ]
    assert [first(read(path)) for path in paths] == [first(read(saved(rows)))] * 3


def test_standard_input():
    code = (
        "import gsmloc_core as g\nwith g.open_scanner('sweep:-') as s: print(len(list(s)), s.unit)"
    )
    text = "".join(hackrf_sweep(AIR) * 5)
    done = subprocess.run([sys.executable, "-c", code], input=text, capture_output=True, text=True)
    assert done.stdout == "5 dB\n"


def test_a_sweep_is_given_without_waiting_for_the_next():
    def arrivals():
        yield from rtl_power(AIR) * 2
        raise TimeoutError

    tables = Recording(ReadOptions("text", (), 200_000, 1, None, None, None)).tables(arrivals())
    assert len(next(tables)) == len(next(tables)) == 1


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], {}, "no whole row"),
        (["# Acquisition start: 2026-01-10 12:00:00 UTC\n9.25e+08 -60\n"], {}, "no whole row"),
        ([row(935.1, [-1] * 3), row(935.1, [-1, "x", -1])], {}, "line 2.*not a number"),
        ([row(935.1, [-1] * 3).replace("2026-01-10", "01/02/2026")], {}, "date-order"),
        ([row(935.1, [-1] * 3)], {"band": "dcs1800"}, "covers no channel of 1805-1880"),
        ([row(935.1, [-1] * 3)], {"band": "gsm"}, "not a band"),
        ([row(935.1, [-1] * 3)], {"band": "960-925"}, "not a band"),
        ([row(935.1, [-1] * 3)], {"gain": 3}, "for a live receiver"),
        ([row(1, [-1] * 90, step=10**9)], {}, "limit of 50,000 channels"),
    ],
)
def test_bad_input_is_explained(saved, rows, options, message):
    with pytest.raises(InputError, match=message):
        read(f"sweep:{saved(rows)}", **options)


@pytest.mark.parametrize("target", ["", "rtl", "."])
def test_a_wrong_target_lists_the_choices(target):
    with pytest.raises(InputError, match="rtl_power, hackrf_sweep, soapy_power"):
        read(f"sweep:{target}")


def test_a_scan_table_is_not_taken_for_a_sweep(saved):
    table = saved(["date,time,a,b,c,d,e\n", "2026-01-10,12:00:00,10,20,10,-4,-70\n"])
    assert not SweepScanner.claims(table)
    assert isinstance(open_scanner(saved(soapy_power())), SweepScanner)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sets(st.integers(1, 23)))
def test_how_the_text_arrives_does_not_matter(cuts):
    rows = [r for level in (-20, -30, -40) for r in hackrf_sweep(carriers({938.4e6: level}))]
    edges = [0, *sorted(cuts), 24]
    scans = in_blocks("".join(rows[a:b]) for a, b in pairwise(edges))
    assert [scan.levels["gsm900:17"] for scan in scans] == [-20, -30, -40]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 200), st.integers(0, 9), st.text(',;"\n\t-.e0 9#n', max_size=6))
def test_damage_never_gives_a_traceback(place, length, junk):
    text = row(935.1, [-10, -20, -30]) * 3
    try:
        scans = in_blocks([text[:place] + junk + text[place + length :]])
    except GsmlocError as error:
        assert "\n" not in str(error)  # noqa: PT017
    else:
        assert len(scans) <= 3


def test_a_spreadsheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "sweep.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_datetime(0, 0, date(2026, 1, 10), book.add_format({"num_format": "d/m/yy"}))
        sheet.write_datetime(0, 1, time(12), book.add_format({"num_format": "h:mm:ss"}))
        sheet.write_row(0, 2, [935000000, 935400000, 200000.0, 9, -10.5, -20, -20])
    table = read(tmp_path / "sweep.xlsx", timezone="UTC")
    assert (first(table), table.times[0]) == ({"gsm900:0": -10.5, "gsm900:1": -20}, NOON)
