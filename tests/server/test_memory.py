"""What a server remembers: over a kill, a change of model, and beside another server."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count

import pytest
import requests

from gsmloc_core import ScanTable, Site, train
from gsmloc_server.store import Store
from launching import until
from server.harness import CHANNELS, RECEIVERS, batch, gsmloc, levels, scans

SITE = "/api/sites/home"


@pytest.fixture
def store(tmp_path):
    return "--store", f"sqlite:///{tmp_path}/shared.db"


def visits(store, device=None):
    with Store(store[1]) as opened:
        return opened.history("home").visits(device)


def post(served, table):
    reply = served.post(f"{SITE}/scans", batch(table))
    assert reply.status_code == 200, reply.text
    return reply.json()


def status(served, device):
    return served.get(f"{SITE}/devices/{device}").json()


def altered(zone, number, device, start, gain=0, dead=None, channels=CHANNELS):
    table = scans(zone, number, device, start, channels=channels)
    table = replace(table, levels=table.levels + gain)
    return table.with_channels(name for name in channels if name != dead)


def test_buffered_late_and_repeated_scans(serve, original, store):
    served, start = serve(original, *store), int(time.time()) - 900
    walk = ScanTable.concat(
        [altered("kitchen", 200, "ann", start, -6), altered("hall", 200, "ann", start + 200, -6)]
    )
    post(served, walk)
    before = status(served, "ann") | {"age": 0}
    assert (before["zone"], before["clock"], before["gain"] < -3) == ("hall", "ok", True)
    late = post(served, scans("kitchen", 1, "ann", start - 5000))
    assert (late["estimates"][0]["zone"], "late" in late["warning"]) == ("kitchen", True)
    assert len(post(served, walk)["estimates"]) == 400
    assert status(served, "ann") | {"age": 0} == before

    post(served, scans("hall", 3, "esp", start=12))
    assert status(served, "esp")["clock"] == "wrong"
    served.stop()
    found = [(each.zone, each.start - start, each.end - start) for each in visits(store, "ann")]
    assert found == [("kitchen", 0, 200), ("hall", 200, 399)]
    ((_, _, began, ended),) = visits(store, "esp")
    assert (ended - began, start + 900 <= ended <= time.time()) == (pytest.approx(2), True)


def test_devices_masks_and_gains_outlast_a_kill_a_new_model_and_a_new_name(serve, home, store):
    served, start = serve(home, *store), int(time.time()) - 900
    post(served, altered("hall", 300, "ann", start, -8, CHANNELS[3]))
    before = status(served, "ann")
    assert (before["drift"]["changed"], before["gain"] < -5) == ([CHANNELS[3]], True)
    other = serve(home, *store)

    def is_as_before(served, zone="hall"):
        now = status(served, "ann")
        same = (now.get("zone"), now.get("drift")) == (zone, before["drift"])
        return same and abs(now["gain"] - before["gain"]) < 2

    until(lambda: is_as_before(other))
    other.stop()
    served.kill()
    gsmloc("zones", "rename", home, "hall", "lobby", check=True)
    served = serve(home, *store)
    assert is_as_before(served, "lobby")
    assert "late" in post(served, scans("kitchen", 1, "ann", start))["warning"]
    post(served, altered("hall", 1, "ann", start + 300, -8, CHANNELS[3]))
    assert is_as_before(served, "lobby")

    gsmloc("zones", "rename", home, "lobby", "foyer", check=True)
    until(lambda: served.zones() == {"ann": "foyer"})
    site = Site.open(home)
    site.surveys.add([("later", scans("attic", 60), "dBm")])
    train(site)
    until(lambda: served.state()["generation"] == 2)
    post(served, altered("hall", 1, "ann", start + 301, -8, CHANNELS[3]))
    assert is_as_before(served, "foyer")
    served.stop()
    assert visits(store) == [("ann", "foyer", start, start + 301)]


def test_two_servers_show_the_whole_site_and_both_forget(serve, original, store, broker, tmp_path):
    heard = broker.subscriber()
    a, b = (serve(original, *store, "--mqtt", broker.url) for _ in range(2))
    a.locate("annabel", "hall")
    b.locate("bob", "kitchen")
    until(lambda: a.zones() == b.zones() == {"annabel": "hall", "bob": "kitchen"})
    assert a.get(f"{SITE}/occupancy").json() == b.get(f"{SITE}/occupancy").json()
    topics = "gsmloc/home/annabel/state", "homeassistant/sensor/gsmloc_home_annabel/config"
    until(lambda: all(heard[topic] for topic in topics))

    assert b.http.delete(f"{b.url}{SITE}/devices/Annabel").status_code == 200
    until(lambda: a.zones() == b.zones() == {"bob": "kitchen"})
    until(lambda: all(heard[topic][-1] == "" for topic in topics))
    for served in (a, b):
        with served.socket(f"{SITE}/events") as socket:
            assert "annabel" not in socket.recv(30)
        served.stop()
    assert [each.device for each in visits(store)] == ["bob"]
    assert not any(b"annabel" in file.read_bytes() for file in tmp_path.glob("shared.db*"))


def test_neighbours_that_passive_receivers_hear_are_never_stored(serve, wired, store, tmp_path):
    served, start = serve(wired, *store, "--window", 1), time.time() - 400
    for second in range(150):  # one receiver is dead, which the adapter notes by device
        for channel, level in list(levels("hall", second, RECEIVERS).items())[1:]:
            report = {"f": "home", "d": channel[3:], "t": int(1000 * (start + second))}
            served.post("/passive", report | {"s": {"wifi": {"ne:ig:hb:ou:r0": level}}})
    assert status(served, "wifi-ne:ig:hb:ou:r0")["drift"]["changed"] == [RECEIVERS[0]]
    post(served, scans("hall", 1, "annabel", start, channels=RECEIVERS))
    served.stop()
    content = b"".join(file.read_bytes() for file in tmp_path.glob("shared.db*"))
    assert (b"annabel" in content, b"ne:ig" in content) == (True, False)


def test_kills_under_load_lose_no_survey_and_only_the_last_visits(serve, home, store):
    """Two kills, or $GSMLOC_KILLS."""
    surveyed, losses = set(), []

    def walk(served, devices):
        """Each device changes zone every ten scans. Returns when each round was answered."""
        answered = []
        with requests.Session() as http, suppress(requests.RequestException):
            for step in count():
                heard, moment = levels(("hall", "kitchen")[step // 10 % 2], step), time.time()
                rows = [{"device": name, "time": moment, "levels": heard} for name in devices]
                http.post(f"{served.url}{SITE}/scans", json={"scans": rows}).raise_for_status()
                answered.append((moment, time.time()))
                survey = {"zone": "attic", "scans": rows[:1]}
                http.post(f"{served.url}{SITE}/surveys", json=survey).raise_for_status()
                surveyed.add((devices[0], round(moment, 3)))
        return answered

    def has_walked(device, seconds):
        found = visits(store, device)
        return found and found[-1].end - found[0].start > seconds

    for kill in range(int(os.environ.get("GSMLOC_KILLS", 2))):
        served = serve(home, *store, "--retrain-after", 0)
        groups = [[f"{kill}-{client}-{n}" for n in range(25)] for client in range(2)]
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(walk, served, group) for group in groups]
            try:
                until(partial(has_walked, groups[1][0], 1 + kill % 5 / 7))
            finally:
                killed = time.time()
                served.kill()
        ends = {visit.device: visit.end for visit in visits(store)}
        for group, client in zip(groups, clients, strict=True):
            kept = min(ends[device] for device in group) + 1e-5
            losses += [killed - at for moment, at in client.result() if moment > kept]
    assert surveyed <= {(scan.device, round(scan.time, 3)) for scan in Site.open(home).scans()}
    if "GSMLOC_KILLS" in os.environ:  # a timing, which a busy machine could fail
        print(f"{len(surveyed)} surveys; the oldest lost answer was {max(losses):.2f} s old")
        assert max(losses) < 1
