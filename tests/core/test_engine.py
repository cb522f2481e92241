import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsmloc_core import (
    Adapter,
    Engine,
    Estimates,
    InputError,
    PluginError,
    Scan,
    ScanTable,
    Watcher,
)
from gsmloc_core.data.clock import FRESH, REWOUND, Clock
from rooms import CHANNELS, ROOMS, START, trained_site, walk

NOISY = walk([*ROOMS, "hall"], 20, noise=25, seed=5)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return trained_site(tmp_path_factory.mktemp("engine") / "flat")


@pytest.fixture(scope="module")
def model(site):
    return site.model()


def test_the_tracker_corrects_the_classifier(site):
    found = site.engine().track(NOISY)
    assert (found.zones == NOISY.zones).sum() > (found.raw_zones == NOISY.zones).sum()


@given(cuts=st.sets(st.integers(1, len(NOISY) - 1)), tracker=st.sampled_from(["bayes", "none"]))
def test_how_scans_are_cut_into_blocks_does_not_matter(site, model, cuts, tracker):
    engine = site.engine_for(model, tracker)
    blocks = np.split(np.arange(len(NOISY)), sorted(cuts))
    found = Estimates.concat(engine.track(NOISY[rows]) for rows in blocks)
    single = site.engine_for(model, tracker)
    expected = [single.update(scan) for scan in NOISY]
    assert list(found.zones) == [each.zone for each in expected]
    np.testing.assert_allclose(found.confidence, [each.confidence for each in expected], atol=1e-5)


def test_neither_column_order_nor_another_device_changes_an_answer(site):
    alone = site.engine().track(NOISY)
    other = walk(ROOMS[::-1], 27, start=START + 0.5, device="watch", noise=25)
    mixed = ScanTable.concat([NOISY, other]).sorted_by_time().with_channels(CHANNELS[::-1])
    mixed.devices[::4] = [name.upper() + " " for name in mixed.devices[::4]]
    mine = np.flatnonzero([name.strip().lower() == "phone" for name in mixed.devices])
    found = site.engine().track(mixed).take(mine)
    assert list(found.zones) == list(alone.zones)
    np.testing.assert_allclose(found.confidence, alone.confidence)


@pytest.mark.parametrize("levels", [{"wifi:x": -50}, dict.fromkeys(CHANNELS, 5)])
def test_a_scan_that_shares_nothing_with_the_site_is_unknown(site, levels):
    engine = site.engine()
    engine.track(walk(["study"]))
    estimate = engine.update(Scan(levels, START + 30, "phone"))
    assert (estimate.zone, estimate.raw, estimate.confidence) == (None, None, 0)
    assert engine.update(next(iter(walk(["study"], start=START + 31)))).zone == "study"


@pytest.mark.parametrize("levels", [{}, dict.fromkeys(CHANNELS, math.nan)])
def test_a_brief_silence_holds_the_last_zone(site, levels):
    engine = site.engine()
    assert engine.update(Scan(levels, START - 1, "phone")).zone is None
    engine.track(walk(["study"]))
    silence = [engine.update(Scan(levels, START + 30 + n, "phone")) for n in range(14)]
    assert [each.zone for each in silence] == ["study"] * 10 + [None] * 4
    assert {each.raw for each in silence} == {None}
    assert silence[0].confidence > silence[9].confidence > silence[10].confidence == 0


@pytest.mark.parametrize(("pause", "remembered"), [(1, True), (3600, False), (-3600, False)])
def test_a_long_gap_or_a_step_back_starts_afresh(site, pause, remembered):
    engine = site.engine()
    engine.track(walk(["kitchen"]))
    (scan,) = walk(["study"], 1, start=START + 29 + pause)
    afresh = site.engine().update(scan)
    assert np.allclose(engine.update(scan).beliefs, afresh.beliefs) != remembered


@pytest.mark.parametrize(
    ("times", "elapsed"),
    [
        ([0, 1, 2, 100, 101], [FRESH, 1, 1, FRESH, 1]),
        ([0, 120, 240, 600, 9000], [FRESH, FRESH, 120, 360, FRESH]),
        ([100, 101, 100.9, 102, 0, 1], [FRESH, 1, 1, 0.5, REWOUND, 1]),
        ([0, 0, 0, 86_400, 86_400], [FRESH, 0.5, 0.5, FRESH, 0.5]),
        ([0, 0, 0, 60, 60, 60, 120], [FRESH, 0.5, 0.5, 20, 20, 20, 20]),
        ([math.nan] * 3, [FRESH, 0.5, 0.5]),
        ([0, math.nan, 2, 3], [FRESH, 0.5, 0.5, 1]),
    ],
)
def test_a_gap_is_long_for_the_devices_own_period(times, elapsed):
    clock = Clock(0.5)
    assert [clock.tick(time) for time in times] == elapsed


def test_the_longest_silent_device_is_forgotten(site, model):
    engine = Engine(model, site.graph, site.engine().tracker, max_devices=2)
    first, second = walk(["hall"], 2)
    afresh = engine.update(first).confidence
    for name in ("b", "phone", "c", "d"):
        engine.update(replace(first, device=name))
    assert engine.update(second).confidence == pytest.approx(afresh)


class Swapper(Adapter, Watcher):
    """After every 7 scans, hands over a model that hears the channels backwards."""

    def watch(self, model, device):
        watcher = Swapper()
        watcher.due, watcher.model = 7, model
        return watcher

    def observe(self, observed):
        assert len(observed.scans) <= self.due

    def review(self):
        self.due, self.model = 7, replace(self.model, channels=self.model.channels[::-1])
        return self.model


def test_an_adapters_model_takes_over_at_fixed_counts(model):
    straight = Engine(model).track(NOISY).answers
    backwards = Engine(replace(model, channels=model.channels[::-1])).track(NOISY).answers
    expected = np.where(np.arange(len(NOISY)) // 7 % 2, backwards, straight)
    assert (expected != straight).any()
    assert list(Engine(model, adapter=Swapper()).track(NOISY).answers) == list(expected)
    single = Engine(model, adapter=Swapper())
    assert [single.update(scan).zone for scan in NOISY] == [model.zones[n] for n in expected]


def test_a_watcher_that_is_never_due_again_is_refused_on_every_path(model, monkeypatch):
    monkeypatch.setattr(Swapper, "review", lambda self: None)
    with pytest.raises(PluginError, match="due must be at least 1"):
        Engine(model, adapter=Swapper()).track(NOISY)
    with pytest.raises(PluginError, match="due must be at least 1"):
        list(map(Engine(model, adapter=Swapper()).update, NOISY))


def test_a_device_goes_on_after_its_watcher_has_failed(model, monkeypatch):
    engine = Engine(model, adapter=Swapper())
    with monkeypatch.context() as patch:
        patch.setattr(Swapper, "review", lambda self: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            engine.track(NOISY[:10])
    afresh = Engine(model, adapter=Swapper()).track(NOISY[10:])
    assert list(engine.track(NOISY[10:]).zones) == list(afresh.zones)


def test_smoothing_keeps_input_order_across_blocks_and_devices(site):
    other = walk(ROOMS[::-1], 27, start=START + 0.5, device="watch")
    mixed = ScanTable.concat([NOISY, other]).sorted_by_time()
    found = site.engine("hmm").smooth([mixed[:50], mixed[50:]])
    np.testing.assert_array_equal(found.times, mixed.times)
    alone = site.engine("hmm").smooth(NOISY)
    assert list(found.zones[mixed.devices == "phone"]) == list(alone.zones)
    with pytest.raises(InputError, match="needs a tracker"):
        site.engine("none").smooth(NOISY)


def test_no_scans_give_no_estimates(site):
    assert len(site.engine().track(NOISY[:0])) == 0
