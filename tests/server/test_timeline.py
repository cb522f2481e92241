"""Clocks, late scans and visits, on made-up times."""

import math
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gsmloc_core import Estimate, Site, read_table, train
from gsmloc_server.live.timeline import Timeline
from gsmloc_server.live.visits import Visits
from gsmloc_server.store import Store

NOW = 1_790_000_000.0


def admit(timeline, times, now, heard=None):
    """The recorded times, in seconds after NOW. Scans differ unless `heard` says otherwise."""
    found = timeline.admit(times, heard or list(map(hash, map(str, times))), NOW + now, 1.0)
    return [each and round(each[0] - NOW, 3) for each in found]


@pytest.mark.parametrize("clock", [NOW - 2, 50.0, NOW + 86_400])
def test_a_retry_and_a_late_scan_are_left_out_whatever_the_clock(clock):
    timeline, sent = Timeline(), [clock, clock + 1, clock + 2]
    assert admit(timeline, sent, 0) == [-2, -1, 0]
    assert timeline.wrong == (clock != NOW - 2)
    assert admit(timeline, [*sent, clock + 3], 1) == [None, None, None, 1]
    assert admit(timeline, [clock - 40], 2) == [None]


def test_scans_that_share_a_time_are_duplicates_only_if_they_heard_the_same():
    assert admit(Timeline(), [NOW] * 3, 0, heard=[1, 2, 1]) == [0, 0, None]


def test_one_scan_from_the_future_does_not_make_the_next_ones_late():
    timeline = Timeline()
    found = [admit(timeline, [time], now) for now, time in enumerate([NOW, 4e9, NOW + 2])]
    assert (found, timeline.wrong) == ([[0], [1], [2]], False)


@pytest.mark.parametrize(
    ("before", "after", "wrong"), [(NOW, NOW - 3600, True), (NOW + 50, NOW, False), (900, 0, True)]
)
def test_a_clock_that_was_set_back_is_followed_after_ten_seconds(before, after, wrong):
    timeline = Timeline()
    admit(timeline, [before], 0)
    taken = [now for now in range(1, 30) if admit(timeline, [after + now], now) != [None]]
    assert (taken, timeline.wrong) == (list(range(11, 30)), wrong)
    assert (admit(timeline, [NOW + 60], 60), timeline.wrong) == ([60], False)


def test_a_backlog_after_a_live_scan_is_no_reset():
    timeline = Timeline()
    admit(timeline, [NOW], 0)
    assert not any(admit(timeline, [NOW - 9000 + 100 * n], n)[0] for n in range(1, 60))


def test_a_clock_that_has_stopped_does_not_silence_a_device():
    timeline = Timeline()
    assert [admit(timeline, [0.0], now) for now in (0, 20, 40)] == [[0], [20], [40]]


def test_scans_without_times_are_a_period_apart_for_the_engine_but_show_a_gap():
    timeline = Timeline()
    found = [
        t for now in (0, 0.01, 600) for t in timeline.admit([math.nan] * 3, [0] * 3, NOW + now, 1)
    ]
    recorded, engine = np.array(found).T
    assert np.diff(engine) == pytest.approx([1, 1, 1, 1, 1, 597.99, 1, 1], abs=1e-4)
    assert recorded[2::3] - NOW == pytest.approx([0, 0.01, 600], abs=1e-4)


TIMES = st.sampled_from([NOW, NOW - 5000, NOW + 5000, 100.0, math.nan]).flatmap(
    lambda base: st.floats(-70, 70).map(lambda offset: base + offset)
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 20), st.lists(TIMES, min_size=1, max_size=4)), max_size=12))
def test_times_never_go_back_or_far_ahead_even_over_restarts(requests):
    timeline, now, taken = Timeline(), NOW, []
    for wait, times in requests:
        found = timeline.admit(times, range(len(times)), now := now + wait, 1.0)
        assert len(found) == len(times)
        taken += filter(None, found)
        assert all(NOW - 86_400 < recorded <= now + 60 for recorded, _ in taken)
        timeline = msgspec.json.decode(msgspec.json.encode(timeline), type=Timeline)
    assert all(b[0] >= a[0] and b[1] >= a[1] - 1e-5 for a, b in pairwise(taken))


def stored(tmp_path, estimates, answers, every=1):
    """The visits in a real store, which is told of them after every few scans."""
    devices = {}
    with Store(f"sqlite:///{tmp_path}/{every}.db", keep=100_000) as store:
        site = store.site("home", tmp_path)
        for row, (estimate, answer) in enumerate(zip(estimates, answers, strict=True)):
            visits = devices.setdefault(estimate.device, Visits(estimate.device or "-", 120))
            visits.add(estimate, answer)
            if row % every == 0:
                site.record(visits.take())
        for visits in devices.values():
            site.record(visits.take())
        store.flush()
        return site.history.visits()


@pytest.mark.parametrize("every", [1, 100])
def test_a_move_is_dated_back_a_stray_is_dropped_and_a_gap_parts_visits(tmp_path, every):
    in_b = [0, 0, 0.2, 0.7, 0, 0, 0, 0, 0, 0, 0.1, 0.4, 0.9, 1, 1]
    times = [*range(14), 500]
    estimates = [
        Estimate("ab"[p > 0.5], 1, None, NOW + time, "tag", ("a", "b"), np.array([1 - p, p]))
        for p, time in zip(in_b, times, strict=True)
    ]
    visits = stored(tmp_path, estimates, [int(p > 0.5) for p in in_b], every)
    found = [(each.zone, each.start - NOW, each.end - NOW) for each in visits]
    assert found == [("a", 0, 10), ("b", 10, 13), ("b", 500, 500)]


def test_stored_visits_beat_the_live_answers_on_a_real_walk(shared, tmp_path):
    task, site = shared / "tasks" / "office-walk", Site.create(tmp_path / "office")
    (site.folder / "site.yaml").write_bytes((task / "site.yaml").read_bytes())
    site = Site.open(site.folder)
    site.surveys.add([("survey", read_table(task / "train.csv.gz"), "dBm")])
    train(site)
    live = site.engine().track(walk := read_table(task / "test.csv.gz"))
    visits = stored(tmp_path, list(live), live.answers.tolist())
    zones = [
        [v.zone for v in visits if v.device == (scan.device or "-") and v.start <= scan.time][-1]
        for scan in walk
    ]
    assert np.mean(zones == walk.zones) > np.mean(live.zones == walk.zones) + 0.03
