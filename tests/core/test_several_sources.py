"""Several sources on one command line, and several devices from one source."""

import numpy as np
import pytest

from gsmloc_core import Scan, ScanTable, Site, read_table
from gsmloc_replay.scanner import Replay
from rooms import assert_same, saved, trained_site, walk

WALK = walk(seed=3)


@pytest.fixture(autouse=True)
def halves(tmp_path, monkeypatch):
    """One walk, as two radios that each hear half of the channels."""
    monkeypatch.chdir(tmp_path)
    saved(WALK, "whole.csv")
    saved(WALK.with_channels(WALK.channels[:6]), "a.csv")
    saved(WALK.with_channels(WALK.channels[6:]), "b.csv")


def test_scan_joins_its_sources(gsmloc):
    gsmloc("scan", "a.csv", "b.csv", "--output", "both.csv")
    assert_same(read_table("both.csv"), WALK)
    error = gsmloc("scan", "a.csv?realtime", "b.csv?realtime", "--to=b.csv", check=False).error
    assert "would overwrite the recording b.csv" in error


def test_track_answers_as_from_one_table(gsmloc, tmp_path):
    trained_site(tmp_path / "flat")
    assert gsmloc("track", "flat", "a.csv", "b.csv").out == gsmloc("track", "flat", "whole.csv").out


def test_a_live_slow_source_is_in_every_scan_of_a_fast_one(gsmloc):
    saved(WALK[::8].with_channels(WALK.channels[6:]), "slow.csv")
    gsmloc("scan", "a.csv?speed=100", "slow.csv?speed=100", "--count", 3, "--output", "live.csv")
    scans = read_table("live.csv")
    assert len(scans) == 3
    for radio in (WALK.channels[:6], WALK.channels[6:]):
        assert np.isfinite(scans.aligned(radio)).any(axis=1).all()


def test_survey_stores_the_joined_scans(gsmloc):
    site = Site.create("lab")
    gsmloc("survey", "lab", "a.csv", "b.csv")
    assert_same(site.scans(), WALK.with_zones(""))


@pytest.fixture
def house():
    """Room receivers hear a phone in another room first, and then the one in the hall."""
    devices = ["away", "away", *["Mine", "away"] * 4]
    levels = [[-50 if name == "Mine" else -90] for name in devices]
    saved(ScanTable.of(["rx:hall"], levels, 1.8e9 + np.arange(10), devices), "house.csv")
    return Site.create("lab")


def test_a_labelled_live_survey_refuses_several_devices_and_keeps_none(gsmloc, house):
    result = gsmloc("survey", "lab", "house.csv?speed=1e9", "--zone", "hall", check=False)
    assert result.status == 1
    assert "both away and Mine, so none is stored" in result.err
    assert "--device" in result.err
    assert list(house.surveys) == []


def test_only_the_named_device_is_labelled(gsmloc, house):
    words = ["survey", "lab", "house.csv?speed=1e9", "--zone", "hall", "--count", 3]
    assert gsmloc(*words, "--device", "mine").err.count("Leaving out other devices") == 1
    scans = house.scans()
    assert (scans.levels.tolist(), set(scans.zones)) == ([[-50]] * 3, {"hall"})


def test_an_unlabelled_survey_takes_every_device(gsmloc, house):
    gsmloc("survey", "lab", "house.csv?speed=1e9")
    assert len(house.scans()) == 10


@pytest.mark.parametrize(("ignore", "stored"), [("[]", [-50, -52]), ("[rx:den]", [-50, -51, -52])])
def test_a_survey_pauses_while_a_known_receiver_is_offline(gsmloc, monkeypatch, ignore, stored):
    scans = [
        Scan({"rx:hall": -50, "rx:den": -70}, 1.8e9, offline=frozenset({"rx:retired"})),
        Scan({"rx:hall": -51}, 1.8e9 + 1, offline=frozenset({"rx:den"})),
        Scan({"rx:hall": -52, "rx:den": -70}, 1.8e9 + 2),
    ]
    monkeypatch.setattr(Replay, "blocks", lambda self: (scan.as_table() for scan in scans))
    (Site.create("lab").folder / "site.yaml").write_text(f"name: lab\nignore: {ignore}\n")
    result = gsmloc("survey", "lab", "a.csv", "--zone", "hall")
    assert [scan.levels["rx:hall"] for scan in Site.open("lab").scans()] == stored
    assert ("Paused while rx:den is offline" in result.err) == (len(stored) == 2)


def test_devices_says_what_to_try_when_it_finds_none(gsmloc, monkeypatch):
    monkeypatch.setattr("gsmloc_core.Registry.loadable", lambda self, kind: [])
    result = gsmloc("devices")
    assert result.out == ""
    assert all(f"gsmloc scan {name}:" in result.err for name in ("wifi", "espresense", "sim"))
