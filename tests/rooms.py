"""A tiny made-up building whose rooms are easy to tell apart."""

import numpy as np

from gsmloc_core import Recipe, ScanTable, Site, Stage, train, write_table

CHANNELS = tuple(f"gsm900:{n}" for n in range(1, 13))
ROOMS = ("kitchen", "hall", "study")
START = 1_768_046_400.0  # 2026-01-10T12:00:00Z
SITE_YAML = "name: flat\nedges:\n  - [kitchen, hall]\n  - [hall, study]\n"
TIAN = Recipe(Stage("svm"), tracker=Stage("bayes"))

_MEANS = np.random.default_rng(0).uniform(-100, -55, (len(ROOMS), len(CHANNELS)))


def walk(rooms=ROOMS, stay=30, *, start=START, device="phone", noise=6.0, seed=1):
    """`stay` scans a second apart in each room in turn."""
    labels = np.repeat([ROOMS.index(room) for room in rooms], stay)
    random = np.random.default_rng(seed)
    levels = np.round(_MEANS[labels] + random.normal(0, noise, (len(labels), len(CHANNELS))))
    levels = np.minimum(levels, -30)
    levels[levels < -100] = np.nan
    times = start + np.arange(len(labels))
    return ScanTable.of(CHANNELS, levels, times, device, [ROOMS[label] for label in labels])


def survey():
    return ScanTable.concat([walk(start=START + day * 86_400, seed=10 + day) for day in range(2)])


def surveyed_site(folder):
    folder.mkdir()
    (folder / "site.yaml").write_text(SITE_YAML)
    site = Site.open(folder)
    site.surveys.add([("survey.csv", survey(), None)])
    return site


def trained_site(folder, recipe=TIAN):
    site = surveyed_site(folder)
    train(site, recipe)
    return site


def saved(scans, path):
    write_table(scans, path)
    return path


def assert_same(a, b):
    assert sorted(a.channels) == sorted(b.channels)
    np.testing.assert_array_equal(a.aligned(b.channels), b.levels)
    np.testing.assert_allclose(a.times, b.times, rtol=0, atol=2e-6)
    assert list(a.devices) == list(b.devices)
    assert list(a.zones) == list(b.zones)
