"""Real captures, against values read off their text and against a slow, separate calculation."""

import numpy as np
import pytest

from gsmloc_core.basics.channels import frequency_of
from gsmloc_core.tables.times import format_time
from sweep.writers import read


def on_a_fine_grid(lines, centre_of, repeats_last):
    """dB by frequency, sampling the bins every 100 Hz."""
    bins = []
    for line in lines:
        low, high, step, _, *values = map(float, line.split(",")[2:])
        values = values[:-1] if repeats_last else values
        bins += [(centre_of(low, high, step, i, len(values)), db) for i, db in enumerate(values)]
    centres, decibels = np.array(sorted(bins)).T

    def level(hz):
        grid = hz + np.arange(-99_950, 100_000, 100)
        nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, grid)
        return 10 * np.log10(np.mean(10 ** (decibels[nearest] / 10)))

    return level


def rtl(low, high, step, i, n):
    return (low + high) / 2 + (i - n / 2) * step * (n > 1)


def hackrf(low, high, step, i, n):
    return low + (i + 0.5) * step


@pytest.mark.parametrize(
    ("name", "geometry", "shape", "ends", "time", "checked"),
    [
        (
            "rtl_power_80-1000MHz_1MHz.csv",
            *(rtl, (7, 4599), ("rf:80200", "rf:999800"), "2026-02-15T12:29:54.000Z"),
            {"rf:80400": -17.44, "rf:81600": -13.5},
        ),
        (
            "rtl_power_64bins_one_row.csv",
            *(rtl, (1, 6), ("rf:527000", "rf:528000"), "2021-02-06T01:47:56.000Z"),
            {},
        ),
        (
            "hackrf_sweep_2300-2500MHz.csv",
            *(hackrf, (1, 999), ("rf:2300200", "rf:2499800"), "2019-07-08T13:22:53.532179Z"),
            {},
        ),
        (
            "hackrf_sweep_995-1015MHz_2017.csv",
            *(hackrf, (1, 99), ("rf:995200", "rf:1014800"), "2017-02-16T09:41:03.000Z"),
            {"rf:995200": -70.24, "rf:999800": -12.05, "rf:1000200": -64.53, "rf:1005200": -62.28},
        ),
    ],
)
def test_capture(shared, name, geometry, shape, ends, time, checked):
    path = shared / "samples" / name
    table = read(path, timezone="UTC")
    assert table.levels.shape == shape
    assert (table.channels[0], table.channels[-1]) == ends
    assert format_time(table.times[0]) == time
    scans, lines = list(table), path.read_text().splitlines()
    assert {channel: scans[0].levels[channel] for channel in checked} == pytest.approx(checked)

    rows = len(lines) // len(scans)
    for sweep in {0, len(scans) - 1}:
        level = on_a_fine_grid(lines[sweep * rows :][:rows], geometry, geometry is rtl)
        expected = [level(frequency_of(channel)) for channel in table.channels]
        np.testing.assert_allclose(table.levels[sweep], expected, atol=0.06)
