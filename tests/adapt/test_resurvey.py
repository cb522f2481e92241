import re
from dataclasses import replace

import numpy as np
import pytest

from gsmloc_core import Engine, ScanTable
from gsmloc_core.training import TrainingSet

MONTHS = 90 * 86_400


def later(wifi, seed, renamed=0):
    """Months on, by another phone: every level is off, and some access points are replaced."""
    scans = wifi.walk(1000, seed=seed, start=MONTHS)
    scans.levels += np.random.default_rng(7).normal(-4, 9, 30).astype(np.float32)
    names = [f"new{n}" if n % 5 < renamed else name for n, name in enumerate(scans.channels)]
    return replace(scans, channels=tuple(names))


@pytest.mark.parametrize("renamed", [0, 2])
def test_surveying_two_zones_again_does_not_harm_their_neighbours(wifi, fit, renamed):
    survey, again, test = wifi.walk(1000, seed=0), later(wifi, 1, renamed), later(wifi, 2, renamed)
    again = again[np.isin(again.zones, ["room1", "room3"])]
    before, after = (
        Engine(fit(scans)).track(test).zones == test.zones
        for scans in (survey, ScanTable.concat([survey, again]))
    )
    others = ~np.isin(test.zones, again.zones)
    assert after[others].mean() >= before[others].mean() - 0.01
    assert after.mean() >= before.mean()


@pytest.mark.parametrize(
    ("zones", "renamed", "used"),
    [(["room1"], 2, False), ([f"room{n}" for n in range(5)], 2, True), (["room1"], 5, True)],
    ids=["one zone", "every zone", "nothing else is left"],
)
def test_when_new_transmitters_are_used(wifi, zones, renamed, used):
    again = later(wifi, 1, renamed)
    scans = ScanTable.concat([wifi.walk(1000, seed=0), again[np.isin(again.zones, zones)]])
    assert ("new5" in TrainingSet.of(scans).scans.channels) == used


def test_the_transmitters_of_a_new_zone_are_used(wifi):
    survey, annex = wifi.walk(1000, seed=0), later(wifi, 1, renamed=2)[:50].with_zones("annex")
    assert "new5" in TrainingSet.of(ScanTable.concat([survey, annex])).scans.channels


def test_many_labels_in_two_zones_do_not_crowd_out_the_unlabelled_scans(wifi, fit):
    survey, again = wifi.walk(1000, seed=0), later(wifi, 1)
    survey.zones[np.arange(1000) % 50 != 25] = ""
    model = fit(ScanTable.concat([survey, again[np.isin(again.zones, ["room1", "room3"])]]))
    assert re.match(r"learned from [89]\d\d of 980 unlabelled", model.provenance.summary[0])
