import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from gsmloc_server.store import Store, StoreError, Visit, database, writer
from launching import until

T = 1_800_000_000
FOREVER = float("inf")


def test_a_killed_server_has_stored_its_visits_unasked(url, store, home):
    script = f"""
import sys, pathlib
from gsmloc_server.store import Store, Visit
home = Store({url!r}, float("inf")).site("home", pathlib.Path())
for second in range(10**9):
    home.record(Visit(f"d{{n}}", "hall", 1, 2 + second) for n in range(100))
"""
    with subprocess.Popen([sys.executable, "-c", script]) as server:
        try:
            until(home.history.visits)
            seen = home.history.visits()[-1]
            until(lambda: home.history.visits()[-1].end > seen.end)
        finally:
            server.kill()
    home.record([Visit("next", "hall", 3, 4)])
    store.flush()
    assert len(home.history.visits()) == 101


def test_nothing_is_lost_when_postgresql_crashes_under_load(postgres, postgres_url):
    with Store(postgres_url, FOREVER) as store:
        home, recorded, done = store.site("home", Path()), [], threading.Event()

        def track():
            while not done.wait(0.02):
                now = T + len(recorded)
                recorded.extend(Visit(f"d{n}", f"room{now % 7}", now, now + 20) for n in range(20))
                home.record(recorded[-20:])

        tracking = threading.Thread(target=track)
        tracking.start()
        try:
            until(home.history.visits)
            postgres.stop()
            until(lambda: store.problem)
            assert "records are waiting" in store.problem
            before = len(recorded)
            until(lambda: len(recorded) > before + 100)
            with pytest.raises(StoreError):
                home.history.dwell()
        finally:
            postgres.start()
            done.set()
            tracking.join()
        until(lambda: not store.problem)
        store.flush()
        assert sorted(home.history.visits()) == sorted(recorded)


@pytest.fixture
def blocked(default_file, monkeypatch):
    """A store, a site, and another program's connection to the file."""
    monkeypatch.setattr(database, "WAIT_SECONDS", 0)
    with Store(keep=FOREVER) as store:
        other = sqlite3.connect(default_file, timeout=60, isolation_level=None)
        yield store, store.site("home", Path()), other
        other.close()


def test_the_queue_is_bounded_and_says_what_it_dropped(blocked, monkeypatch):
    store, home, other = blocked
    monkeypatch.setattr(writer, "BACKLOG", 5)
    other.execute("BEGIN IMMEDIATE")
    home.record(Visit("pi", "hall", T, T + second) for second in range(100))
    home.record(Visit("tag", "hall", T + second, T + second + 1) for second in range(7))
    until(lambda: store.problem)
    assert store.problem.endswith("locked; 5 records are waiting, and 3 were dropped")
    with pytest.raises(StoreError, match="locked"):
        store.flush(0.01)
    other.execute("ROLLBACK")
    until(lambda: not store.problem)
    assert home.history.dwell() == {"hall": 99 + 4}


def test_a_reader_delays_only_the_emptying_of_the_log(blocked, default_file):
    store, home, other = blocked
    home.record([Visit("pi", "hall", T, T + 1)])
    store.flush()
    other.execute("BEGIN")
    other.execute("SELECT * FROM gsmloc_visits").fetchall()
    home.forget("pi").result()
    home.record([Visit("tag", "hall", T, T + 2)])
    store.flush()
    log = Path(f"{default_file}-wal")
    assert log.stat().st_size
    other.execute("ROLLBACK")
    until(lambda: not log.stat().st_size)


def test_a_record_that_can_never_be_stored_holds_up_no_later_one(store, home):
    for end in (FOREVER, 1e15):
        home.record([Visit("bad", "hall", T, end)])
        store.flush()
    home.record([Visit("pi", "hall", T, T + 1)])
    store.flush()
    assert home.history.dwell("pi") == {"hall": 1}
