import json
from dataclasses import replace

import numpy as np
import pytest

from gsmloc_adapt.history import History
from gsmloc_core import ScanTable, Site, write_table
from gsmloc_sim.trip import Trip


def changes_in(model, scans, block=1000):
    history = History(model)
    for start in range(0, len(scans), block):
        history.add(scans[start : start + block])
    history.finish()
    return {change.channel: change for change in history.changes()}


@pytest.fixture(scope="module")
def wifi_model(wifi, fit):
    return fit(wifi.walk(1000, seed=0).with_channels(wifi.channels[:-1]), "lda")


@pytest.fixture(scope="module")
def eventful(wifi):
    scans = wifi.walk(3000)
    scans.levels[1000:, 10] = np.nan
    scans.levels[2000:, 15] += 15
    scans.levels[500:1000, 20] = np.nan
    scans.levels[:1450, 29] = np.nan
    return scans


@pytest.fixture
def site(tmp_path, wifi, gsmloc):
    write_table(wifi.walk(1000, seed=0), tmp_path / "survey.csv")
    gsmloc("init", tmp_path / "flat")
    gsmloc("import", tmp_path / "flat", tmp_path / "survey.csv")
    gsmloc("train", tmp_path / "flat", "--classifier", "lda")
    return tmp_path / "flat"


def test_what_changed_and_when(wifi_model, eventful):
    changes = changes_in(wifi_model, eventful)
    assert {name: (change.kind, change.unstable) for name, change in changes.items()} == {
        "ap10": ("vanished", True),
        "ap15": ("shifted", True),
        "ap20": ("vanished", False),
        "ap29": ("appeared", False),
    }
    since = [change.since.scan for change in changes.values()]
    assert since == pytest.approx([1000, 2000, 500, 1450], abs=80)
    assert changes["ap20"].until.scan == pytest.approx(1000, abs=80)
    assert changes["ap15"].shift == pytest.approx(15, abs=2)
    assert changes_in(wifi_model, eventful, block=37) == changes


def test_a_retuning_is_found_on_just_the_channels_that_moved(office, office_engine):
    before, after = (office.scans(Trip(count=1500, retunings=n)) for n in (0, 8))
    model = office_engine().model
    difference = np.fmax(after.aligned(model.channels), model.spectra.floor)
    difference -= np.fmax(before.aligned(model.channels), model.spectra.floor)
    moved = dict(zip(model.channels, np.abs(difference.mean(axis=0)), strict=True))
    found = {name for name, change in changes_in(model, after).items() if change.unstable}
    assert {name for name in moved if moved[name] > 15} <= found
    assert found <= {name for name in moved if moved[name] > 1}


@pytest.mark.parametrize("zone", ["room1", "room4", "corridor2"])
def test_staying_in_one_room_is_not_drift(office, office_engine, zone):
    changes = changes_in(office_engine().model, office.scans(Trip(count=2000, zone=zone, day=3)))
    assert not [change for change in changes.values() if change.confirmed]


def test_a_fade_at_one_spot_is_not_confirmed(wifi, wifi_model):
    stay = wifi.walk(1000, stay=1000)
    stay.levels[:, 2] -= 14
    (change,) = changes_in(wifi_model, stay).values()
    assert (change.channel, change.confirmed, change.unstable) == ("ap2", False, False)


def test_one_faulty_device_is_outvoted(wifi, wifi_model, eventful):
    healthy = wifi.walk(1000).with_channels(wifi.channels[:-1])
    healthy = replace(healthy, devices=np.full(1000, "healthy", dtype=object))
    assert list(changes_in(wifi_model, ScanTable.concat([eventful, healthy]))) == ["ap29"]


def test_apply_and_undo(gsmloc, site, eventful, tmp_path):
    recent, trained = tmp_path / "recent.csv", (site / "model.zip").read_bytes()
    write_table(eventful.with_zones(""), recent)
    report = gsmloc("drift", site, recent)
    assert [line.split()[:2] for line in report.out.splitlines()[1:3]] == [
        ["ap10", "vanished"],
        ["ap15", "shifted"],
    ]
    assert (site / "model.zip").read_bytes() == trained

    printed = json.loads(gsmloc("drift", site, recent, "--apply", "--json").out)
    assert printed["changes"][0]["since"]["time"].startswith("2027-01-15T08:1")
    gsmloc("train", site)
    assert Site.open(site).model().provenance.masked == ("ap10", "ap15")
    assert "ap15" not in gsmloc("drift", site, recent).out

    gsmloc("drift", site, "--undo")
    assert (site / "model.zip").read_bytes() == trained


def test_without_drift_apply_changes_nothing(gsmloc, site, wifi, tmp_path):
    write_table(wifi.walk(500), tmp_path / "recent.csv")
    result = gsmloc("drift", site, tmp_path / "recent.csv", "--apply")
    assert result.out == ""
    assert result.err.splitlines() == [
        "No drift in 500 of 500 scans.",
        "No channel is unstable, so the model stays as it is.",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a SOURCE"),
        (["sim:office", "--undo"], "--undo takes only the site"),
        (["sim:office", "--count", 5], "too few"),
        (["sim:office", "--count", 50, "--apply"], "share no channel"),
    ],
)
def test_refusals(gsmloc, site, arguments, cause):
    assert cause in gsmloc("drift", site, *arguments, check=False).error


def test_another_building_is_not_drift(gsmloc):
    result = gsmloc("drift", "station", "sim:station?network=9", "--count", 500, check=False)
    assert "do not resemble the survey" in result.error
