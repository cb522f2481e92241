"""Made-up recordings in the less usual formats, and sweeps that measured nothing."""

import json
import math
import os
from pathlib import Path

import numpy as np
import pytest

from gsmloc_core import InputError
from gsmloc_core.tables.times import format_time
from sweep.writers import carriers, read, rtl_power, soapy_power

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_text())
FFTW = (CASES / "rtl_power_fftw.txt").read_text()
AIR = carriers({938.4e6: -20})


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, **options):
        (tmp_path / "sweep.txt").write_text("".join(text))
        return read(f"sweep:{tmp_path / 'sweep.txt'}", **options)

    return read_text


@pytest.mark.parametrize("name", [name for name in EXPECTED if "strongest" in EXPECTED[name]])
def test_a_recording_is_recognised_and_read(name):
    found = [max(scan.levels.items(), key=lambda each: each[1]) for scan in read(CASES / name)]
    wanted = EXPECTED[name]["strongest"]
    assert found == [(each["channel"], pytest.approx(each["level"], abs=0.5)) for each in wanted]


@pytest.mark.skipif(os.name != "posix", reason="needs the TZ variable")
def test_keenerds_fork_writes_local_time_and_fftw_utc(time_zone, read_text):
    time_zone("Asia/Tokyo")
    assert format_time(read(CASES / "rtl_power_keenerd.csv").times[0]).endswith("05:30:10.000Z")
    assert format_time(read_text(FFTW).times[1]) == "2026-03-10T14:30:20.000Z"
    from_spreadsheet = "".join(soapy_power(lambda hz: -60.123456)).replace(".0,", ",")
    assert format_time(read_text(from_spreadsheet).times[0]).endswith("12:00:00.000Z")


@pytest.mark.parametrize("offset", [0, -90, 35])
def test_linear_power_reads_as_the_same_sweep_in_decibels(read_text, offset):
    decibels = read_text(soapy_power(lambda hz: AIR(hz) + offset))
    linear = read_text(soapy_power(lambda hz: 10 ** ((AIR(hz) + offset) / 10)))
    np.testing.assert_allclose(linear.levels, decibels.levels, atol=0.011)


@pytest.mark.parametrize("level", [-60.123456, 6.25e-12])
def test_soapy_power_without_the_last_line_end(read_text, level):
    assert len(read_text("".join(soapy_power(lambda hz: level) * 2).rstrip())) == 2


def test_keenerds_linear_powers_need_not_be_tiny(read_text):
    text = "2026-01-10, 12:00:00, 935000000, 935400000, 200000, 9, 1.9953, 100\n"
    assert read_text(text).levels.tolist() == [[3, 20]]


@pytest.mark.parametrize("write", [rtl_power, soapy_power])
@pytest.mark.parametrize("level", [0.4, 12.25])
def test_positive_decibels_stay_decibels(read_text, write, level):
    np.testing.assert_allclose(read_text(write(lambda hz: level)).levels, level, atol=0.01)


def dead(first):
    rows = [row.split(", ") for row in rtl_power(lambda hz: -math.inf)]
    return [", ".join([*row[:6], first, *row[7:]]) for row in rows]


@pytest.mark.parametrize("first", ["-inf", "nan", "-71.25"])
def test_dead_sweeps(read_text, caplog, first):
    with pytest.raises(InputError, match="measured nothing"):
        read_text(dead(first) * 2)
    assert not caplog.text
    table = read_text(dead(first) + rtl_power(AIR) + dead(first) * 12 + rtl_power(AIR))
    assert len(table) == 2
    assert caplog.text.count("line 1: a sweep that measured nothing") == 1


@pytest.mark.parametrize("step", [9.765625, 2.44140625, 4.8828125, 19.53125, 42.724609375])
def test_a_step_that_was_printed_rounded(read_text, step):
    bins = 2 ** math.ceil(math.log2(160_000 / step))
    low, high = (round(938.4e6 + side * bins * step / 2) for side in (-1, 1))
    row = f"2026-01-10, 12:00:00, {low}, {high}, {step:.2f}, 9" + ", -23.00" * (bins + 1) + "\n"
    assert [scan.levels["gsm900:17"] for scan in read_text(row * 2)] == [-23, -23]
    assert len(read_text([row, row[:-16] + "\n", row])) == 2


@pytest.mark.parametrize(
    "text",
    [
        FFTW.replace(" UTC", ".25").replace("rtl-power-fftw", "soapy_power"),
        FFTW.rstrip(),
        FFTW.replace("\n\n", "\n").replace("\n\n", "\n"),
        FFTW.replace(" -", "\t-").replace("\n", "\r\n"),
        "Found Rafael Micro R820T tuner\n" + FFTW,
    ],
    ids=["soapy_power's", "no last line end", "no blank lines", "tabs", "messages"],
)
def test_fftw_in_other_forms(read_text, text):
    np.testing.assert_array_equal(read_text(text).levels, read_text(FFTW).levels)


@pytest.mark.parametrize("cut", [6, 20, 300])
def test_a_cut_off_fftw_sweep_is_dropped_and_said_so(read_text, caplog, cut):
    assert len(read_text(FFTW[:-cut])) == 1
    assert "line 121: not a whole row" in caplog.text
