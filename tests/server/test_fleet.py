"""Roaming between sites, and the events that sinks get."""

import json
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gsmloc_core import ScanTable, write_table
from gsmloc_core.testing import EstimateSinkContract
from gsmloc_server.sinks.sender import Sender
from launching import until
from server.harness import CHANNELS, RECEIVERS, START, batch, gsmloc, levels, scans

SECRET = "whsec_bWFkZSB1cCBmb3IgdGhlIHRlc3RzIG9ubHk="


@pytest.fixture
def hook():
    """A receiver that answers with its `statuses`, and then with 204."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            status = server.statuses.pop(0) if server.statuses else 204
            server.requests.append((self.path, dict(self.headers), body))
            if status == 204:
                server.events.append(json.loads(body))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/in/SECRET?key=1"
        server.statuses, server.requests, server.events = [], [], []
        server.told = lambda *keys: [tuple(map(event.get, keys)) for event in server.events]
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


class TestWebhook(EstimateSinkContract):
    @pytest.fixture(autouse=True)
    def url(self, hook):
        self.name = hook.url


def test_moves_are_signed_and_retried_in_order(serve, original, hook):
    verifier = pytest.importorskip("standardwebhooks").Webhook(SECRET)
    hook.statuses += [503] * 1000
    options = "--to", hook.url, "--away-after", 1
    served = serve(original, *options, env={"GSMLOC_WEBHOOK_SECRET": SECRET})
    walk = ScanTable.concat([scans("kitchen", 9), scans("hall", 9, start=START + 9)])
    served.post("/api/sites/home/scans", batch(walk))
    assert "HTTP status 503" in until(lambda: served.state()["problem"])
    hook.statuses.clear()
    until(lambda: len(hook.events) == 5 and not served.state()["problem"])
    assert hook.told("event", "zone") == [
        ("entered", "kitchen"),
        ("left", "kitchen"),
        ("entered", "hall"),
        ("left", "hall"),
        ("away", None),
    ]
    assert hook.told("site", "device", "time")[::4] == [
        ("Home", "phone", START + n) for n in (0, 17)
    ]
    assert len({headers["webhook-id"] for _, headers, _ in hook.requests}) == 5
    for path, headers, body in hook.requests:
        assert (path, verifier.verify(body, headers)) == ("/in/SECRET?key=1", json.loads(body))
    assert "SECRET" not in served.log


def test_track_posts_moves_and_fails_if_one_is_refused(original, hook, tmp_path):
    write_table(
        ScanTable.concat([scans("kitchen", 9), scans("hall", 9, start=START + 9)]),
        walk := tmp_path / "walk.csv",
    )
    hook.statuses.append(404)
    result = gsmloc("track", original, walk, "--to", hook.url)
    assert hook.told("event", "zone") == [("left", "kitchen"), ("entered", "hall")]
    assert (result.returncode, "not delivered" in result.stderr) == (1, True)


def test_trouble_in_the_air_is_told_and_degrades_health(serve, original, hook):
    served, start = serve(original, "--to", hook.url), time.time() - 5000

    def post(device, table):
        nonlocal start
        table = replace(
            table, times=table.times - START + start, devices=table.devices * 0 + device
        )
        served.post("/api/sites/home/scans", batch(table)).raise_for_status()
        start += len(table)

    def alarms():
        return [
            each for each in hook.told("event", "channels") if each[0] not in ("entered", "left")
        ]

    usual = scans("hall", 300)
    changed = usual.with_channels(CHANNELS[1:])
    post("odd", changed)
    assert served.get("/api/sites/home/devices/odd").json()["drift"]["changed"] == [CHANNELS[0]]
    post("odd", ScanTable.of(["wifi:far"], [[-50]] * 20, usual.times[:20]))
    until(lambda: alarms() == [("mostly_unknown", None)])
    assert served.get("/health").json()["status"] == "degraded"
    post("odd", changed)
    until(lambda: alarms()[1:] == [("mostly_unknown_over", None)])
    assert served.get("/health").json()["status"] == "ok"

    post("second", changed)
    until(lambda: alarms()[2:] == [("drift", [CHANNELS[0]])])
    assert CHANNELS[0] in served.state()["problem"]
    for device in ("odd", "second"):
        post(device, usual)
    until(lambda: alarms()[3:] == [("drift_over", None)])
    assert served.get("/health").json()["status"] == "ok"


def test_a_receiver_is_dead_when_it_falls_silent_or_says_so(serve, wired, hook):
    served, site = serve(wired, "--to", hook.url), "/api/sites/home"

    def receivers():
        return [(event, *names) for event, names in hook.told("event", "channels") if names]

    table = scans("hall", 600, channels=RECEIVERS)
    served.post(f"{site}/scans", batch(table[:300].with_channels(RECEIVERS[1:])))
    until(lambda: receivers() == [("receiver_dead", RECEIVERS[0])])
    assert served.get("/health").json()["status"] == "degraded"
    served.post(f"{site}/scans", batch(table[300:]))
    until(lambda: receivers()[1:] == [("receiver_back", RECEIVERS[0])])
    for online, event in ((False, "receiver_dead"), (True, "receiver_back")):
        served.post(f"{site}/readings", {"readings": [], "online": {RECEIVERS[2]: online}})
        until(lambda event=event: receivers()[-1] == (event, RECEIVERS[2]))
    assert served.get("/health").json()["status"] == "ok"


def test_a_device_roams_and_is_present_at_one_site(serve, original, shop, hook):
    served = serve(original, shop, "office", "--to", f"Shop={hook.url}")

    def where():
        zones = {name: served.get(f"/api/sites/{name}/devices").json() for name in ("home", "shop")}
        return {name: [each["zone"] or each["status"] for each in zones[name]] for name in zones}

    nowhere = served.post("/api/scan", {"device": "phone", "levels": {"wifi:far": -50}}).json()
    assert (nowhere["site"], "no channel" in nowhere["warning"]) == (None, True)
    stays = [
        scans("hall", 5),
        scans("kitchen", 5, start=START + 5, channels=RECEIVERS),
        scans("kitchen", 5, start=START + 10),
    ]
    found = served.post("/api/scans", batch(ScanTable.concat(stays))).json()["estimates"]
    places = [(each["site"], each["zone"]) for each in found]
    assert places[::5] == [("Home", "hall"), ("Shop", "kitchen"), ("Home", "kitchen")]
    assert where() == {"home": ["kitchen"], "shop": ["away"]}
    served.post("/api/scans", batch(stays[1]))  # a retry
    served.post("/api/scan", {"device": "phone", "levels": {"wifi:far": -50}, "time": START + 15})
    assert where() == {"home": ["unknown"], "shop": ["away"]}

    with Sender(served.url) as sender:
        sender.write(scans("hall", 5, start=START + 16, channels=RECEIVERS))
    assert where() == {"home": ["away"], "shop": ["hall"]}
    assert served.get("/api/devices/phone").json()["site"] == "Shop"
    served.http.delete(f"{served.url}/api/sites/home/devices/phone").raise_for_status()
    assert where() == {"home": [], "shop": []}
    until(lambda: hook.told("event")[-1:] == [("forgotten",)])
    assert hook.told("event", "origin")[:2] == [("arrived", "Home"), ("entered", None)]


def test_sites_that_share_their_channels_are_told_apart_by_the_levels(serve, original, named_site):
    twin = named_site("Twin", CHANNELS[::-1])
    served = serve(original, twin)
    for channels, site in ((CHANNELS, "Home"), (CHANNELS[::-1], "Twin"), (CHANNELS, "Home")):
        heard = levels("hall", channels=channels)
        assert served.post("/api/scan", {"device": "pi", "levels": heard}).json()["site"] == site
