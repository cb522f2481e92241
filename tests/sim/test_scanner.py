import time
from itertools import islice

import numpy as np
import pytest

from gsmloc_core import ScanTable, Site, open_scanner, read_table
from gsmloc_sim.simulator import Simulator
from gsmloc_sim.trip import Trip

OWN_SITE = """\
name: mine
zones:
  1: {outline: [[0, 0], [5, 0], [5, 4], [0, 4]]}
  no: {outline: [[5, 0], [10, 0], [7, 4]]}
"""


def recorded(source):
    with open_scanner(source) as scanner:
        return ScanTable.concat(scanner.blocks())


def test_sim_alone_is_a_walk_through_the_office_that_ends():
    scans = recorded("sim:")
    assert len(scans) == 2000
    assert set(scans.zones) == set(Site.open("office").graph.names)
    np.testing.assert_array_equal(scans.levels, recorded("sim:office").levels)


def test_options_scans_and_blocks_all_agree_with_the_python_interface():
    trip = Trip(count=300, day=9, device="a", offset=-3, retunings=2, retune_after=7, seed=4)
    expected = Simulator.of("station", network=1).scans(trip)
    options = "count=300&day=9&device=a&offset=-3&retunings=2&retune-after=7&seed=4&network=1"
    with open_scanner(f"sim:station?{options}") as scanner:
        assert not scanner.live
        for scans in ScanTable.from_scans(scanner), ScanTable.concat(scanner.blocks()):
            for column in ("levels", "times", "devices", "zones"):
                np.testing.assert_array_equal(getattr(scans, column), getattr(expected, column))


def test_without_a_count_it_goes_on():
    with open_scanner("sim:?count=none&zone=room2") as scanner:
        assert scanner.live
        assert [scan.zone for scan in islice(scanner, 2500)] == ["room2"] * 2500


def test_real_time_keeps_the_period_and_stamps_the_present(monkeypatch):
    now = [1000.0]
    with open_scanner("sim:?realtime&count=4&period=2") as scanner:
        monkeypatch.setattr(time, "time", lambda: now[0])
        monkeypatch.setattr(time, "monotonic", lambda: now[0])
        monkeypatch.setattr(time, "sleep", lambda seconds: now.__setitem__(0, now[0] + seconds))
        assert [block.times[0] for block in scanner.blocks()] == [1000, 1002, 1004, 1006]


def test_scan_records_as_many_as_asked(gsmloc, tmp_path):
    gsmloc("scan", "sim:", "--count", 2100, "--output", tmp_path / "walk.parquet")
    assert len(read_table(tmp_path / "walk.parquet")) == 2100


def test_a_site_of_ones_own_is_surveyed_trained_and_shown(gsmloc, tmp_path):
    (tmp_path / "site.yaml").write_text(OWN_SITE)
    for zone in ("1", "no"):
        gsmloc("survey", tmp_path, f"sim:{tmp_path}", "--zone", zone, "--count", 150)
    gsmloc("train", tmp_path, "--classifier", "lda")
    walk = recorded(f"sim:{tmp_path}?count=500&day=1")
    assert np.mean(Site.open(tmp_path).engine().track(walk).zones == walk.zones) > 0.8
    assert gsmloc("demo", tmp_path).out.startswith("mine: 1,000 simulated scans")


def test_a_new_site_called_office_does_not_hide_the_sample(gsmloc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gsmloc("init", "office")
    gsmloc("survey", "office", "sim:office", "--zone", "room1", "--count", 5)
    assert list(Site.open("office").scans().zones) == ["room1"] * 5
    (tmp_path / "office" / "site.yaml").write_text(OWN_SITE)
    assert set(recorded("sim:office?count=1000").zones) == {"1", "no"}
    assert recorded("sim:?count=1").zones[0].startswith(("room", "corridor"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sim:ofice", "did you mean 'office'?"),
        ("sim:?zone=rom1", "did you mean 'room1'?"),
        ("sim:?sede=1", "did you mean 'seed'?"),
        ("sim:?day=monday", "option day"),
        ("sim:?retunings=500", "retunings is 500; give 0 to 48"),
        ("sim:?network=-1", "network is -1"),
        ("sim:{site}", "zone 'a' (and 1 more) has no outline"),
    ],
)
def test_a_wrong_source_gets_one_line(gsmloc, tmp_path, source, message):
    (tmp_path / "site.yaml").write_text("name: bare\nedges: [[a, b]]")
    assert message in gsmloc("scan", source.format(site=tmp_path), check=False).error
