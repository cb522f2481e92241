from collections import Counter
from itertools import count, pairwise
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gsmloc_core import InputError
from gsmloc_server.store import Headcount, Visit, history, parse_time

T = 1_800_000_000
shared_store = settings(
    max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
names = (f"site{number}" for number in count())
zones = st.sampled_from(["hall", "kitchen", None])


def test_a_worked_example(store, home):
    stays = [
        Visit("Pi", "hall", T, T + 10.25),
        Visit("tag", "hall", T + 5, T + 100),
        Visit("Pi", None, T + 10.25, T + 20),
        Visit("Pi", "kitchen", T + 50, T + 60.000001),
    ]
    home.record(stays)
    store.site("shop", Path("shop")).record([Visit("Pi", "till", T, T + 99)])
    store.flush()
    past = home.history
    assert past.visits() == stays
    assert past.visits(count=2) == stays[2:]
    assert past.visits(" pi", T + 10.25, T + 50) == [stays[2]]
    assert past.visits("nobody") == []
    assert [past.at("PI", T + t) for t in (-1, 0, 10.25, 20, 21)] == [
        *(None, stays[0], stays[2], stays[2], None)
    ]
    assert past.dwell(None, T + 8, T + 55) == {"hall": 2.25 + 47, "kitchen": 5}
    assert past.occupancy(T + 5, T + 20, 10) == [
        Headcount(T + 5, {"hall": 2}, 0),
        Headcount(T + 15, {"hall": 1}, 1),
    ]


@pytest.mark.parametrize("flushing", [True, False])
def test_the_open_visit_grows_and_its_last_seconds_are_rewritten(store, home, flushing):
    for _ in range(2):  # A repeat changes nothing.
        for zone, start, end in [
            ("hall", 0, 0),
            ("hall", 0, 10),
            ("bath", 10, 10),
            ("hall", 0, 10),
            ("bath", 11, 12),
            ("hall", 0, 13),
            ("kitchen", 12, 15),
        ]:
            home.record([Visit("pi", zone, T + start, T + end)])
            if flushing:
                store.flush()
    home.record([Visit("pi", "attic", T - 60, T - 50)])  # A late one leaves the rest alone.
    store.flush()
    assert home.history.visits() == [
        Visit("pi", "attic", T - 60, T - 50),
        Visit("pi", "hall", T, T + 12),
        Visit("pi", "kitchen", T + 12, T + 15),
    ]


@shared_store
@given(
    st.lists(st.tuples(st.integers(0, 5), st.lists(zones, min_size=6, max_size=8), st.booleans()))
)
def test_rewrites_leave_the_last_word_on_each_second(store, rewrites):
    site, seconds = store.site(next(names), Path()), []
    for back, path, flushing in rewrites[:8]:
        del seconds[max(0, len(seconds) - back) :]
        site.record(Visit("pi", z, T + t, T + t + 1) for t, z in enumerate(path, len(seconds)))
        seconds += path
        if len(set(path[-3:])) == 1:
            site.record([Visit("pi", path[-1], T + len(seconds) - 3, T + len(seconds))])
        if flushing:
            store.flush()
    store.flush()
    stored = site.history.visits()
    assert [v.zone for v in stored for _ in range(int(v.end - v.start))] == seconds
    assert all(a.end == b.start for a, b in pairwise(stored))


@shared_store
@given(
    st.lists(
        st.lists(st.tuples(zones, st.integers(0, 3), st.integers(1, 20)), max_size=6), max_size=4
    ),
    st.integers(0, 40),
    st.integers(0, 40),
    st.integers(1, 9),
)
def test_answers_agree_with_counting_each_second(store, monkeypatch, walks, start, length, step):
    site, stays = store.site(next(names), Path()), []
    for number, walk in enumerate(walks):
        now = T
        for zone, gap, seconds in walk:
            stays.append(Visit(f"d{number}", zone, now + gap, now + gap + seconds))
            now = stays[-1].end
    site.record(stays)
    store.flush()
    period = range(T + start, T + start + length)
    during = {second: [v for v in stays if v.start <= second < v.end] for second in period}
    seen = [visit for found in during.values() for visit in found]

    assert set(site.history.visits(None, period.start, period.stop)) == set(seen)
    assert site.history.dwell(None, period.start, period.stop) == Counter(
        visit.zone for visit in seen if visit.zone
    )
    assert site.history.dwell("d1", period.start, period.stop) == Counter(
        visit.zone for visit in seen if visit.zone and visit.device == "d1"
    )
    counts = {second: Counter(v.zone for v in during[second]) for second in period[::step]}
    assert site.history.occupancy(period.start, period.stop, step) == [
        Headcount(second, zones, zones.pop(None, 0)) for second, zones in counts.items()
    ]
    whole = site.history.visits(None, period.start, period.stop)
    with monkeypatch.context() as patch:
        patch.setattr(history, "MAX_VISITS", 2)
        pages = list(site.history.pages(None, period.start, period.stop))
    assert [visit for page in pages for visit in page] == whole


def test_names_stay_text(store, home):
    stay = Visit("'); DROP TABLE gsmloc_visits; -- %s \\ 手機", '["null"]', T, T + 1)
    home.record([stay, Visit("007", "1e3", T + 1, T + 2)])
    store.flush()
    assert home.history.visits(stay.device) == [stay]
    assert home.history.visits("007") == [Visit("007", "1e3", T + 1, T + 2)]


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda past: past.visits(count=100_001), "count"),
        (lambda past: past.dwell(None, T, T - 1), "ends before"),
        (lambda past: past.at("pi", float("nan")), "Unix seconds"),
        (lambda past: past.occupancy(T, T + 86_400, 1), "86,400 steps"),
        (lambda past: past.occupancy(T, T + 1, 0), "step"),
    ],
)
def test_questions_past_a_limit_are_refused(home, ask, cause):
    with pytest.raises(InputError, match=cause):
        ask(home.history)


@pytest.mark.parametrize(
    "text",
    ["1800000000", "2027-01-15T08:00:00Z", "2027-01-15 09:00+01:00", "2027-01-15T09:00:00 01:00"],
)
def test_times(text):
    assert parse_time(text) == T


@pytest.mark.parametrize("text", ["", "yesterday", "nan", "-1", "1800000000000", "15/01/2027"])
def test_what_is_no_time(text):
    with pytest.raises(InputError, match="is not a time"):
        parse_time(text)
