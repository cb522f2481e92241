import http.client
import json
from itertools import count
from urllib.parse import quote

import numpy as np
import pytest

from gsmloc_core import ScanTable, Site
from gsmloc_server import limits
from launching import until
from server.harness import CHANNELS, MARKUP, START, ZONES, batch, levels, scans

SITE = "/api/sites/home"


def walk(device):
    stays = [scans(zone, 20, device, START + 20 * n, seed=n) for n, zone in enumerate(ZONES)]
    table = ScanTable.concat(stays)
    table.levels[np.random.default_rng(1).random(table.levels.shape) < 0.1] = np.nan
    return table


def test_every_form_of_request_answers_as_the_engine_does(server, original):
    expected = Site.open(original).engine().track(walk("any"))
    assert list(expected.zones[19::20]) == list(ZONES)
    singly = [server.post(f"{SITE}/scan", row).json() for row in batch(walk("one"))["scans"]]
    named = server.post(f"{SITE}/scans", batch(walk("named"))).json()["estimates"]
    rows = [
        {"device": "listed", "time": scan.time, "levels": [scan.levels.get(c) for c in CHANNELS]}
        for scan in walk("listed")
    ]
    listed = server.post(f"{SITE}/scans", {"channels": CHANNELS, "scans": rows}).json()["estimates"]
    for estimates in (singly, named, listed):
        assert [each["zone"] or "" for each in estimates] == list(expected.zones)
        assert [each["time"] for each in estimates] == list(expected.times)
        confidence = [each["confidence"] for each in estimates]
        assert confidence == pytest.approx(expected.confidence, abs=1e-3)


def test_a_batch_of_several_devices_is_answered_in_its_order(server):
    mixed = ScanTable.concat([scans("hall", 3, "left"), scans("kitchen", 3, "right")])
    estimates = server.post(f"{SITE}/scans", batch(mixed.sorted_by_time())).json()["estimates"]
    assert [(e["device"], e["zone"]) for e in estimates] == [
        ("left", "hall"),
        ("right", "kitchen"),
    ] * 3


@pytest.mark.parametrize(("devices", "batches"), [(200, 20), (2000, 1)])
def test_one_off_addresses_are_never_too_many(serve, original, devices, batches):
    served, addresses = serve(original), count()
    for _ in range(batches):
        passing = ({f"ble:{next(addresses)}": -80 for _ in range(30)} for _ in range(devices))
        hall = levels("hall")
        rows = [{"device": str(n), "levels": hall | each} for n, each in enumerate(passing)]
        reply = served.post(f"{SITE}/scans", {"scans": rows})
        assert reply.status_code == 200, reply.text
        answers = [(each["device"], each["zone"]) for each in reply.json()["estimates"]]
        assert answers == [(row["device"], "hall") for row in rows]


def test_names_match_whatever_their_case(server):
    shouted = {f" {name.upper()}": level for name, level in levels("hall").items()}
    rows = [
        {"device": "Ann/Tag", "levels": shouted},
        {"device": "ann/tag ", "levels": levels("hall")},
    ]
    server.post("/api/sites/HOME/scans", {"scans": rows}).raise_for_status()
    device = server.get(f"{SITE}/devices/ANN%2Ftag").json()
    assert (device["device"], device["zone"], device["status"]) == ("Ann/Tag", "hall", "present")


def test_a_scan_of_other_channels_is_unknown_and_says_why(server):
    reply = server.post(f"{SITE}/scan", {"device": "lost", "levels": {"lte:1:2": -80}}).json()
    assert reply["zone"] is None
    assert "share no channel" in reply["warning"]
    assert server.get(f"{SITE}/devices/lost").json()["status"] == "unknown"


def row(**changes):
    return {"device": "refused", "levels": {"a": -70}} | changes


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("scan", {"levels": {}}, "`device`"),
        ("scan", row(device="  "), "blank"),
        ("scan", row(device="x" * 129), "length <= 128"),
        ("scan", row(levels={"a": "loud"}), "levels"),
        ("scan", row(levels={"a": 1e300}), "<= 1000"),
        ("scan", row(levels={"a": -70, "A": -71}), "named twice"),
        ("scan", row(levels={"Zone": -70}), "cannot be a channel"),
        ("scan", row(time=START * 1000), "time"),
        ("scan", row(zone="hall"), "unknown field `zone`"),
        ("scan", row(unit="dB"), "relative dB"),
        ("scans", {"scans": [row(), row(levels=[-70])]}, "need the batch's channels"),
        ("scans", {"scans": [row(levels={"a": -70, "A": -71})]}, "two spellings"),
        ("scans", {"channels": ["a", "b"], "scans": [row(levels=[-70])]}, "a list of 2"),
        ("scans", {"scans": [row()] * (limits.BATCH_SCANS + 1)}, "length <= 2000"),
        ("scans", {"channels": [*map(str, range(2001))], "scans": [row()] * 2000}, "cells"),
        ("surveys", {"zone": " ", "scans": [row()]}, "blank"),
    ],
)
def test_a_bad_request_is_refused_whole_with_its_cause(server, path, body, cause):
    reply = server.post(f"{SITE}/{path}", body)
    assert reply.status_code == 422
    assert cause in reply.json()["message"]
    assert server.get(f"{SITE}/devices/refused").status_code == 404


@pytest.mark.parametrize("body", [b"", b"{", b'{"device": "\xff"}', b'{"gps":{"a":' + b"[" * 10**5])
def test_what_is_not_json_is_refused(server, body):
    assert server.post(f"{SITE}/scan", data=body).status_code == 422
    assert server.post("/data", data=body).json()["success"] is False


def test_a_large_body_is_refused_before_it_is_sent(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("POST", f"{SITE}/scan", headers={"Content-Length": limits.BODY_BYTES + 1})
    assert connection.getresponse().status == 413
    connection.close()


def test_a_large_body_in_chunks_is_refused(server):
    chunks = (b" " * (1 << 20) for _ in range(limits.BODY_BYTES // (1 << 20) + 1))
    assert server.post(f"{SITE}/scan", data=chunks).status_code == 413


def test_a_misspelt_site_gets_a_suggestion(server):
    reply = server.get("/api/sites/hom/devices")
    assert (reply.status_code, "did you mean 'home'" in reply.json()["message"]) == (404, True)


def test_drift_reaches_the_device_and_the_metrics(server):
    table = scans("hall", 300, "drifting")
    table.levels[:, 0] = -20
    server.post(f"{SITE}/scans", batch(table)).raise_for_status()
    assert server.get(f"{SITE}/devices/drifting").json()["drift"]["changed"] == [CHANNELS[0]]
    assert server.metric("gsmloc_drift_channels", site="Home", kind="changed") >= 1
    assert "drifting" not in server.get("/metrics").text


def test_a_devices_status_has_its_gain(server):
    for device, gain in (("in hand", 0), ("in pocket", -10)):
        table = ScanTable.concat(
            scans(z, 100, device, START + 100 * n) for n, z in enumerate(ZONES)
        )
        table.levels += gain
        server.post(f"{SITE}/scans", batch(table)).raise_for_status()
        assert server.get(f"{SITE}/devices/{device}").json()["gain"] == pytest.approx(gain, abs=2)


def test_presence_from_arrival_to_away_and_back(serve, original):
    served = serve(original, "--away-after", 1)
    assert served.get("/health").json()["status"] == "ok"
    with served.socket(f"{SITE}/events") as events:
        assert json.loads(events.recv(60))["devices"] == []
        served.locate("ann", MARKUP)
        moves = []
        while len(moves) < 2:
            moves += json.loads(events.recv(60))["moves"]
    assert [(m["status"], m["zone"]) for m in moves] == [("present", MARKUP), ("away", None)]
    stored = served.get(f"{SITE}/history?device=ANN").json()  # to the microsecond
    assert stored == [pytest.approx(move, abs=2e-6) for move in moves]
    (ann,) = served.get(f"{SITE}/devices").json()
    assert (ann["status"], ann["zone"], ann["age"] >= 1) == ("away", None, True)
    empty = dict.fromkeys(ZONES, 0)
    assert served.get(f"{SITE}/occupancy").json() == {"zones": empty, "unknown": 0, "away": 1}
    assert served.metric("gsmloc_devices", status="away") == 1
    assert served.metric("gsmloc_scans_total") == 1

    served.locate("ann", MARKUP)
    assert served.get(f"{SITE}/history").json()[2]["zone"] == MARKUP
    until(lambda: served.get(f"{SITE}/occupancy").json()["away"])


def test_a_site_that_is_full_refuses_newcomers_only(serve, original):
    served = serve(original, "--adapter", "none", "--tracker", "none")
    for first in range(0, limits.DEVICES, 1000):
        rows = [{"device": str(first + number), "levels": {}} for number in range(1000)]
        served.post(f"{SITE}/scans", {"scans": rows}).raise_for_status()
    assert served.post(f"{SITE}/scan", row()).status_code == 429
    assert served.locate("7", "hall") == "hall"


def test_occupancy_counts_the_devices_in_each_zone(server):
    before = server.get(f"{SITE}/occupancy").json()["zones"][MARKUP]
    server.locate("counted 1", MARKUP)
    server.locate("counted 2", MARKUP)
    assert server.get(f"{SITE}/occupancy").json()["zones"][MARKUP] == before + 2
    assert server.metric("gsmloc_zone_devices", zone=MARKUP) == before + 2


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (f"{SITE}/history?cout=3", "did you mean 'count'"),
        (f"{SITE}/history?count=0", "the parameter count is wrong"),
        (f"{SITE}/occupancy?device=ann", "no parameter 'device'"),
        ("/api/sites?site=home", "takes none"),
    ],
)
def test_a_parameter_is_never_ignored(server, path, cause):
    reply = server.get(path)
    assert (reply.status_code, cause in reply.json()["message"]) == (422, True)


@pytest.mark.parametrize("name", ["a//b/", "/a", "100%2F", "é ?#"])
def test_any_name_can_be_asked_for_and_repeated_for_a_proxy(server, name):
    scan = {"device": name, "levels": levels("hall")}
    server.post(f"{SITE}/scan", scan, params={"device": name}).raise_for_status()
    reply = server.get(f"{SITE}/devices/{quote(name, safe='')}", params={"device": name})
    assert reply.json()["device"] == name


def test_a_monitor_may_ask_for_the_head_alone(server):
    reply = server.http.head(f"{server.url}/health")
    assert (reply.status_code, reply.headers["cache-control"]) == (200, "no-store")
