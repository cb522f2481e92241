import random
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from gsmloc_core import InputError
from gsmloc_server.store import Presence, Store, Visit, retention
from launching import posix, until

T = 1_800_000_000
DAY = 86_400


def engine_state(**devices):
    return {"adapter": "A", "site": {"masks": [1, 0.1]}, "devices": devices}


def remember(site, device, now=T, zone="hall"):
    site.record([Visit(device, zone, now - 1, now)])
    site.save_presence(Presence(device, zone, now, {"confidence": 0.5}))
    site.save_state(engine_state(**{device: {"gain": -11.123456789012345}}))


def test_a_restart_finds_presences_and_states(url):
    with Store(url) as store:
        home = store.site("home", Path("home"))
        assert (home.presences(), home.state()) == ([], None)
        now = round(time.time())
        remember(home, "Pi", now)
        remember(home, "tag", now - 5)
    with Store(url) as store:
        home = store.site("Home", Path("elsewhere"))
        assert home.presences() == [
            Presence("tag", "hall", now - 5, {"confidence": 0.5}),
            Presence("Pi", "hall", now, {"confidence": 0.5}),
        ]
        assert [presence.device for presence in home.presences(1)] == ["Pi"]
        gain = {"gain": -11.123456789012345}
        assert home.state() == engine_state(Pi=gain, tag=gain)


def test_servers_learn_of_each_others_changes_once(url, store, home):
    with Store(url, keep=float("inf")) as other:
        theirs = other.site("home", Path("copy"))
        remember(theirs, "Pi")
        remember(other.site("shop", Path("shop")), "till")
        other.flush()
        assert other.changes() == {}
        ((name, changes),) = store.changes().items()
        assert (name, changes.presences) == ("home", theirs.presences())
        assert store.changes() == {}

        home.save_presence(Presence("Pi", None, T - 1, {}))  # The other heard it later.
        store.flush()
        assert home.presences() == changes.presences

        theirs.forget("pi").result()
        assert store.changes()["home"].forgotten(["tag", "PI"]) == ["PI"]


def test_renaming_a_zone_covers_what_is_queued(store, home):
    shop = store.site("shop", Path("shop"))
    remember(home, "pi")
    remember(shop, "pi")
    home.rename_zone("hall", "lobby").result()
    assert (home.history.dwell(), shop.history.dwell()) == ({"lobby": 1}, {"hall": 1})
    assert home.presences()[0].zone == "lobby"


def test_forgetting_covers_what_is_queued_and_spares_the_others(store, home):
    remember(home, "Pi")
    remember(home, "tag")
    store.flush()
    remember(home, "Pi", T + 10)
    home.save_state({"site": {"changed": {"rx:a": ["pi", "tag"]}}, "devices": {}})
    home.forget("pi").result()
    assert home.history.visits() == [Visit("tag", "hall", T - 1, T)]
    assert [presence.device for presence in home.presences()] == ["tag"]
    assert list(home.state()["devices"]) == ["tag"]
    assert home.state()["site"] == {"changed": {"rx:a": ["tag"]}}


@posix
def test_a_forgotten_name_is_in_none_of_sqlites_files(default_file):
    names = [f"person-{number:04}-phone" for number in range(2_000)]
    chance = random.Random(0)
    with Store(keep=float("inf")) as store:
        home = store.site("home", Path("home"))
        for turn in range(10):
            for name in chance.sample(names, 300):
                details = {"padding": "z" * chance.randrange(300)}
                home.save_presence(Presence(name, "hall", T + turn, details))
            store.flush()

    def copies():
        # Another process reads, since closing the file here would release SQLite's locks.
        content = subprocess.check_output(["cat", *default_file.parent.iterdir()])
        return Counter(re.findall(rb"person-\d{4}-phone", content))

    # A row and its index hold a name three times. Splitting a page leaves further copies.
    name, count = copies().most_common(1)[0]
    assert count > 3
    with Store(keep=float("inf")) as store:
        home = store.site("home", Path("home"))
        home.save_presence(Presence(name.decode(), "hall", T + 99, {}))
        home.forget(name.decode()).result()
        assert name not in copies()


def test_keep_0_stores_no_positions(url):
    with Store(url, keep=0) as store:
        home = store.site("home", Path("home"))
        remember(home, "pi", time.time() + 60)
        store.flush()
        assert (home.history.visits(), home.presences()) == ([], [])
        assert list(home.state()["devices"]) == ["pi"]
        assert store.describe().startswith("No positions are stored.")


def test_each_site_is_kept_for_its_own_days(url, store, home, monkeypatch):
    monkeypatch.setattr(retention, "VISITS_AT_ONCE", 2)
    now = round(time.time())
    shop = store.site("shop", Path("shop"))
    staying = Visit("pi", "hall", now - 9 * DAY, now - DAY)
    for site in (home, shop):
        site.record([staying])
        for days in (5, 4, 3):
            remember(site, "tag", now - days * DAY)
    store.flush()
    with Store(url, keep=2) as shorter:
        shorter.site("home", Path("home"))
        until(lambda: not home.presences())
    assert home.history.visits() == [staying]
    assert (len(shop.history.visits()), len(shop.presences())) == (4, 1)


def test_a_device_leaves_no_name_once_all_of_it_has_expired(url, store, home, monkeypatch):
    remember(home, "pi", time.time())
    store.flush()
    later = time.time() + 31 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    with Store(url) as other, store._database.connect() as connection:
        other.site("home", Path("home"))
        until(lambda: not connection.exec_driver_sql("SELECT * FROM gsmloc_devices").all())
    assert home.state()["devices"] == {}


@pytest.mark.parametrize("keep", [-1, float("nan")])
def test_keep_is_a_number_of_days(keep):
    with pytest.raises(InputError, match="--keep"):
        Store(keep=keep)
