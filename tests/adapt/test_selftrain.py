import gc
import logging
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gsmloc_adapt.history import History
from gsmloc_adapt.memory import Memory
from gsmloc_adapt.selftrain import SelfTraining
from gsmloc_core import Drift, Engine, ScanTable, Site
from gsmloc_core.data.estimates import UNKNOWN
from gsmloc_sim.simulator import Simulator
from gsmloc_sim.trip import Trip


def accuracy(engine, scans, start=0):
    names = np.array([*engine.graph.names, ""], dtype=object)
    return np.mean((names[engine.track(scans).answers] == scans.zones)[start:])


def altered(scans, channel, by, rows=slice(None)):
    levels = scans.levels.copy()
    levels[rows, scans.channels.index(channel)] += by
    return replace(scans, levels=levels)


def then(first, second, pause=0.3):
    return replace(second, times=second.times - second.times[0] + first.times[-1] + pause)


@pytest.fixture(scope="module")
def flat_model(flat, fit):
    return fit(flat.walk(1500, seed=0), "lda")


@pytest.fixture(scope="module")
def retuned(office):
    return office.scans(Trip(count=1500, day=5, retunings=8, retune_after=300))


def test_a_dead_receiver_is_masked_and_taken_back(flat, flat_model, caplog):
    caplog.set_level(logging.INFO, "gsmloc")
    engine = Engine(flat_model, adapter=SelfTraining())
    outage = altered(flat.walk(1000), "ap1", np.nan)
    assert accuracy(engine, outage) > accuracy(Engine(flat_model), outage) + 0.1
    assert engine.drift() == Drift(changed=("ap1",))
    engine.track(flat.walk(600, start=1000))
    assert engine.drift() == Drift()
    assert caplog.messages == ["no longer trusting ap1 (silent)", "trusting ap1 again"]


def test_a_masked_receiver_recovers_where_it_alone_is_heard(flat, flat_model):
    engine = Engine(flat_model, adapter=SelfTraining())
    engine.track(altered(flat.walk(500), "ap0", np.nan))
    assert engine.drift().changed == ("ap0",)
    alone = flat.walk(600, stay=600, start=500)
    alone.levels[:, 1:] = np.nan
    assert engine.track(alone).answers[-1] == 0


def test_a_receiver_out_of_range_is_not_dead(flat, flat_model):
    stay = flat.walk(3000, stay=3000)
    assert np.isnan(stay.levels[:, 3]).mean() > 0.99
    engine = Engine(flat_model, adapter=SelfTraining())
    engine.track(stay)
    assert engine.drift() == Drift()


@pytest.mark.parametrize("shift", [-20, 20])
def test_a_shifted_transmitter_is_found_but_another_gain_is_no_drift(wifi, fit, shift):
    engine = Engine(fit(wifi.walk(1000, seed=0), "auto?members=mixture"), adapter=SelfTraining())
    walk = wifi.walk(1000)
    engine.track(altered(replace(walk, levels=walk.levels + 8), "ap15", shift))
    assert engine.drift() == Drift(changed=("ap15",))


def test_a_corner_where_every_level_differs_is_no_drift(wifi, fit):
    engine = Engine(fit(wifi.walk(1000, seed=0), "lda"), adapter=SelfTraining())
    corner = wifi.walk(1000, stay=1000)
    corner.levels += np.resize([7, -7], 30)
    corner.levels[:, 2] += 11
    engine.track(corner)
    assert engine.drift() == Drift()


def test_new_transmitters_are_reported_unless_left_out_on_purpose(wifi, fit):
    survey = wifi.walk(1000, seed=0).with_channels(wifi.channels[:-3])
    model = fit(survey, "auto?members=mixture")
    model = replace(model, provenance=replace(model.provenance, ignored=("ap*9",)))
    for options, new in [({}, ("ap27", "ap28")), ({"new": False}, ())]:
        engine = Engine(model, adapter=SelfTraining(**options))
        engine.track(wifi.walk(1500))
        assert engine.drift().new == new


def test_two_retunings_in_a_row(office, office_engine):
    def walks(*retunings):
        trips = (Trip(count=1200, day=5 + n, seed=n, retunings=r) for n, r in enumerate(retunings))
        return ScanTable.concat(map(office.scans, trips))

    unchanged = accuracy(office_engine("none"), walks(0, 0, 0), start=1200)
    changing = walks(0, 8, 16)
    assert accuracy(office_engine("none"), changing, start=1200) < unchanged - 0.3
    assert accuracy(office_engine(), changing, start=1200) > unchanged - 0.08


def test_without_masking_it_only_reports(office_engine, retuned):
    engine = office_engine("selftrain?gain=false&mask=false&learn=false")
    assert accuracy(engine, retuned) == accuracy(office_engine("none"), retuned)
    assert len(engine.drift("sim").changed) > 20


def test_a_classifier_without_refit_only_gets_a_report(flat, fit, caplog):
    caplog.set_level(logging.INFO, "gsmloc")
    model, outage = fit(flat.walk(500, seed=0), "knn?k=5"), altered(flat.walk(500), "ap1", np.nan)
    engine = Engine(model, adapter=SelfTraining())
    assert np.array_equal(engine.track(outage).answers, Engine(model).track(outage).answers)
    assert caplog.messages == ["ap1 (silent) changed; see `gsmloc drift`"]


def test_a_long_stay_does_no_harm(office, office_engine):
    stay = office.scans(Trip(count=12_000, period=2.4, zone="room3", day=10, hour=6))
    day = ScanTable.concat([stay, then(stay, office.scans(Trip(count=3000, day=10, hour=14)))])
    plain = accuracy(office_engine("none"), day, start=len(stay))
    assert accuracy(office_engine(), day, start=len(stay)) >= plain - 0.005


def test_another_building_teaches_nothing(office, office_engine):
    abroad = Simulator(Site.open("office").graph, network=9).scans(Trip(count=1000))
    engine = office_engine()
    assert np.mean(engine.track(abroad).answers == UNKNOWN) > 0.95
    assert engine.drift("sim") == Drift()
    home = office.scans(Trip(count=500, day=1))
    assert np.mean(engine.track(home).answers == office_engine().track(home).answers) > 0.97


def test_a_device_that_sends_rubbish_spoils_no_other(office_engine, retuned):
    random = np.random.default_rng(0)
    levels = retuned.levels + random.choice([0, 0, 0, 30, np.nan], len(retuned.channels))
    levels[::7] = random.uniform(-1e6, 1e6, levels[::7].shape)
    rubbish = ScanTable.of(retuned.channels, levels, retuned.times, "faulty")
    both = ScanTable.concat([retuned, rubbish]).sorted_by_time()
    beside = office_engine().track(both).answers[both.devices == "sim"]
    assert np.array_equal(beside, office_engine().track(retuned).answers)


@pytest.fixture(scope="module")
def two_days(office, office_engine, retuned):
    scans = ScanTable.concat([retuned[:700], then(retuned, retuned[700:1100], pause=9000)])
    return scans, office_engine().track(scans)


def test_update_agrees_with_track(office_engine, two_days):
    (scans, whole), engine = two_days, office_engine()
    estimates = [engine.update(scan) for scan in scans]
    assert [each.zone for each in estimates] == [each.zone for each in whole]
    assert np.allclose([each.confidence for each in estimates], whole.confidence)


@settings(max_examples=8)
@given(st.lists(st.integers(1, 1099), min_size=1, max_size=6, unique=True))
def test_answers_depend_neither_on_blocks_nor_on_later_scans(office_engine, two_days, cuts):
    (scans, whole), engine, start = two_days, office_engine(), 0
    for end in sorted(cuts):
        assert np.array_equal(engine.track(scans[start:end]).answers, whole.answers[start:end])
        start = end


def test_short_bursts_between_gaps_add_up(flat, flat_model):
    outage = altered(flat.walk(600, stay=10), "ap1", np.nan)
    outage.times += np.arange(600) // 10 * 3600
    engine = Engine(flat_model, adapter=SelfTraining())
    engine.track(outage)
    assert engine.drift().changed == ("ap1",)


def test_a_device_takes_well_under_a_megabyte(office, office_engine):
    engine, scans = office_engine(), office.scans(Trip(count=3000, day=5, retunings=8))
    engine.track(scans)
    tracemalloc.start()
    engine.track(replace(scans, devices=np.full(len(scans), "other", dtype=object)))
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 100_000 < held < 700_000


def test_memory_keeps_every_zone():
    memory = Memory(1)
    for step in range(100):
        memory.add(np.full((16, 1), -70.0), np.full(16, min(step, 3 + step % 2)))
    assert np.bincount(memory.labels).tolist() == [16, 16, 16, 232, 232]


def test_one_off_addresses_change_nothing_and_take_no_lasting_memory(flat, flat_model):
    engine, plain, walk = Engine(flat_model, adapter=SelfTraining()), [], flat.walk(3000)
    held = []
    tracemalloc.start()
    for number, scan in enumerate(walk):
        passing = {f"ble:{number}:{n}": -70 for n in range(20)}
        plain.append(engine.update(replace(scan, levels={**scan.levels, **passing})).zone)
        if number in (1500, 2999):
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert plain == list(Engine(flat_model, adapter=SelfTraining()).track(walk).zones)
    assert engine.drift() == Drift()
    assert held[1] - held[0] < 500_000


def test_a_receiver_that_returns_is_trusted_within_sixteen_scans(flat, flat_model):
    engine = Engine(flat_model, adapter=SelfTraining())
    engine.track(altered(flat.walk(1030), "ap1", np.nan))
    assert engine.drift().changed == ("ap1",)
    engine.track(flat.walk(16, start=1030))
    assert engine.drift() == Drift()


def test_a_receiver_known_to_be_offline_is_masked_at_once(flat, flat_model):
    outage = altered(flat.walk(250), "ap1", np.nan)
    told = replace(outage, offline=frozenset({"ap1"}))
    assert accuracy(Engine(flat_model), told) > accuracy(Engine(flat_model), outage) + 0.1


def test_a_long_stay_in_an_unsurveyed_room_is_flagged_and_is_no_drift(wifi, fit):
    survey = wifi.walk(1000, seed=0)
    model = fit(survey[survey.zones != "room4"], "mixture")
    engine, history, walk = Engine(model, adapter=SelfTraining()), History(model), wifi.walk(200)
    stay = wifi.walk(2500, stay=500, start=-1800)[2000:]
    flags = []
    for scans in walk, stay, wifi.walk(600, stay=150, start=700):
        engine.track(scans)
        history.add(scans)
        flags.append(engine.drift().unsurveyed)
    assert flags == [False, True, False]
    assert not [change for change in history.changes() if change.confirmed]
