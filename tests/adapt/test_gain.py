from dataclasses import replace

import numpy as np
import pytest

from gsmloc_adapt.history import History
from gsmloc_adapt.selftrain import SelfTraining
from gsmloc_core import Drift, Engine, Scan
from gsmloc_sim.trip import Trip


def at_gain(scans, gain, weakest=-92):
    levels = scans.levels + np.float32(gain).reshape(-1, 1)
    levels[levels < weakest] = np.nan
    return replace(scans, levels=levels)


def accuracy(engine, scans):
    heard = np.isfinite(scans.levels).any(axis=1)
    return np.mean((engine.track(scans).zones == scans.zones)[heard][200:])


@pytest.mark.parametrize("classifier", ["auto", "lda", "knn?k=5"])
@pytest.mark.parametrize("gain", [-18, -11, 0, 8, 19])
def test_the_gain_is_found_and_is_no_drift(flat, fit, classifier, gain):
    engine = Engine(fit(flat.walk(500, seed=0), classifier), adapter=SelfTraining())
    assert accuracy(engine, at_gain(flat.walk(1000), gain)) > 0.75
    assert engine.gain() == pytest.approx(gain, abs=3)
    assert engine.drift() == Drift()


@pytest.fixture(scope="module")
def model(flat, fit):
    return fit(flat.walk(1000, seed=0))


def test_a_pocket_costs_little(flat, model):
    walk = flat.walk(1000)
    clean = accuracy(Engine(model), walk)
    assert accuracy(Engine(model), at_gain(walk, -11)) < clean - 0.1
    assert accuracy(Engine(model, adapter=SelfTraining()), at_gain(walk, -11)) > clean - 0.05


def test_it_is_followed_into_the_pocket_and_out(flat, model):
    engine, gains = Engine(model, adapter=SelfTraining()), [0, -12, 0, -12]
    walk = at_gain(flat.walk(600), np.repeat(gains, 150))
    found = []
    for start in range(0, 600, 150):
        engine.track(walk[start : start + 150])
        found.append(engine.gain())
    assert found == pytest.approx(gains, abs=3)


def test_there_is_no_gain_without_an_estimate(flat, model):
    for adapter in (None, SelfTraining(gain=False)):
        engine = Engine(model, adapter=adapter)
        engine.track(flat.walk(20))
        assert engine.gain() is None


@pytest.mark.parametrize("gain", [0, -8])
def test_a_sweep_whose_noise_hovers_at_its_floor(office, office_engine, gain):
    engine, floor = office_engine(), office_engine().model.spectra.floor
    engine.track(at_gain(office.scans(Trip(count=400, day=1)), gain, floor + 1))
    assert engine.gain("sim") == pytest.approx(gain, abs=3)


def test_drift_does_not_take_a_pocket_for_lost_transmitters(wifi, fit):
    history = History(fit(wifi.walk(1000, seed=0), "lda"))
    history.add(at_gain(wifi.walk(2000), -14))
    assert history.changes() == []


def test_a_trace_of_the_site_among_foreign_transmitters_is_unknown(wifi, fit):
    engine = Engine(fit(wifi.walk(500, seed=0), "mixture"), adapter=SelfTraining())
    foreign = {f"other{n}": -60 - 2 * n for n in range(15)}
    assert engine.update(Scan({"ap3": -92, **foreign})).zone is None
    assert engine.update(Scan({"ap3": -92})).zone is not None
    at_home = next(iter(wifi.walk(1)))
    assert engine.update(Scan({**at_home.levels, **foreign})).zone == at_home.zone
