import json
from dataclasses import replace

import numpy as np
import pytest

from gsmloc_adapt.selftrain import SelfTraining
from gsmloc_core import Engine, ScanTable


@pytest.fixture(scope="module")
def model(flat, fit):
    return fit(flat.walk(1500, seed=0), "lda")


@pytest.fixture
def engine(model):
    return Engine(model, adapter=SelfTraining())


@pytest.fixture
def walk(flat):
    def make(device, count=400, dead=True, **options):
        scans = flat.walk(count, **options)
        if dead:
            scans.levels[:, 1] = np.nan
        return replace(scans, devices=np.full(count, device, dtype=object))

    return make


def masked_for_a_newcomer(engine, walk, name):
    engine.track(walk(name, 1))
    return engine.drift(name).changed


def test_two_devices_mask_a_channel_for_all_but_one_does_not(engine, walk):
    engine.track(walk("a"))
    assert engine.drift("a").changed == ("ap1",)
    assert masked_for_a_newcomer(engine, walk, "x") == ()
    engine.track(walk("b"))
    assert masked_for_a_newcomer(engine, walk, "y") == ("ap1",)


def test_any_device_that_hears_it_clears_it(engine, walk):
    engine.track(ScanTable.concat([walk("a"), walk("b"), walk("c", 100, dead=False)]))
    assert engine.drift("c").changed == ()
    assert masked_for_a_newcomer(engine, walk, "x") == ()
    assert engine.drift("a").changed == ("ap1",)


def test_a_forgotten_device_leaves_no_trace(engine, walk):
    engine.track(ScanTable.concat([walk("Anna"), walk("b")]))
    engine.forget("ANNA")
    assert "anna" not in json.dumps(engine.to_state()).lower()
    assert masked_for_a_newcomer(engine, walk, "x") == ()


def test_a_table_gives_what_single_scans_would(model, walk):
    walks = [walk(name, 300, seed=n, start=40 * n + n / 10) for n, name in enumerate("abcde")]
    scans = ScanTable.concat([*walks, walk("well", 100, dead=False, start=260)]).sorted_by_time()
    single, whole = (Engine(model, adapter=SelfTraining()) for _ in range(2))
    expected = [single.update(scan).confidence for scan in scans]
    np.testing.assert_allclose(whole.track(scans).confidence, expected, atol=1e-6)
    assert whole.to_state()["site"] == single.to_state()["site"]


def test_what_was_learned_survives_a_restart_and_a_retraining(engine, walk, flat, fit):
    pocket = walk("a")
    pocket.levels += 8
    engine.track(ScanTable.concat([pocket, walk("b")]))
    later = Engine(fit(flat.walk(500, seed=3), "mixture"), adapter=SelfTraining())
    later.restore(json.loads(json.dumps(engine.to_state())))
    assert later.gain("a") == pytest.approx(engine.gain("a"), abs=0.01) == pytest.approx(8, abs=2)
    assert masked_for_a_newcomer(later, walk, "x") == ("ap1",)
    later.forget("b")
    assert masked_for_a_newcomer(later, walk, "a") == ("ap1",)


def test_a_fleet_that_starts_together_is_not_reviewed_together(model):
    adapter = SelfTraining()
    watchers = [adapter.watch(model, f"cart{number}") for number in range(1000)]
    for watcher in watchers:
        watcher.resume()
    dues = [watcher.due for watcher in watchers]
    assert set(dues[:16]) == {16}
    assert np.bincount(dues).max() <= 32
