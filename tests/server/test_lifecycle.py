"""Surveys that arrive over the network, retraining, and sites that change on disk."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
import requests

from gsmloc_core import Site, train
from launching import until
from server.harness import START, batch, gsmloc, levels, scans

SITE = "/api/sites/home"


def upload(served, zone, number=30, **options):
    return served.post(f"{SITE}/surveys", batch(scans(zone, number, **options)) | {"zone": zone})


def test_every_acknowledged_scan_survives_a_kill(serve, home):
    acknowledged = {}

    def keep_uploading(served, device):
        with requests.Session() as http, suppress(requests.RequestException):
            for number in count():
                heard = {f"02:{number % 7}": -30 - number % 60}
                scan = {"f": "home", "d": device, "l": "attic", "s": {"wifi": heard}}
                reply = http.post(f"{served.url}/data", json=scan | {"t": int(START) + number})
                assert reply.json()["success"]
                acknowledged[device, START + number] = {f"wifi:{k}": v for k, v in heard.items()}

    for attempt in range(2):
        served = serve(home)
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(keep_uploading, served, f"{attempt}-{n}") for n in range(4)]
            try:
                until(lambda enough=100 * (attempt + 1): len(acknowledged) > enough)
            finally:
                served.kill()
        for client in clients:
            client.result()
    stored = {(scan.device, scan.time): dict(scan.levels) for scan in Site.open(home).scans()}
    assert {key: stored.get(key) for key in acknowledged} == acknowledged


def test_a_retrained_site_is_taken_up_and_a_broken_one_is_not(serve, home):
    served = serve(home)
    done, answers = threading.Event(), Counter()

    def keep_asking():
        scan = {"device": "steady", "levels": levels("hall")}
        with requests.Session() as http:
            while not done.wait(0.01):
                answers[http.post(f"{served.url}{SITE}/scan", json=scan).json()["zone"]] += 1

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(keep_asking)
        try:
            site = Site.open(home)
            site.surveys.add([("later", scans("attic", 60), "dBm")])
            train(site)
            until(lambda: served.state()["generation"] == 1)
            assert served.locate("first", "attic") == "attic"

            for name, damage in [("model.zip", b"PK"), ("model.zip", None), ("site.yaml", b"[")]:
                good = (home / name).read_bytes()
                (home / name).write_bytes(damage) if damage else (home / name).unlink()
                assert "refused" in until(lambda: served.state()["problem"])
                assert served.get("/health").json()["status"] == "degraded"
                assert served.locate(f"after {name} {damage}", "attic") == "attic"
                (home / name).write_bytes(good)
                until(lambda: not served.state()["problem"])
        finally:
            done.set()
        asking.result()
    assert list(answers) == ["hall"]


def test_an_empty_site_is_surveyed_and_trains_by_itself(serve, tmp_path):
    Site.create(tmp_path / "home")
    served = serve(tmp_path / "home", "--retrain-after", 1)
    early = served.post(f"{SITE}/scan", {"device": "ann", "levels": levels("hall")})
    assert (early.status_code, "no model yet" in early.json()["message"]) == (409, True)
    assert upload(served, "hall").json() == {"stored": 30}
    assert upload(served, "attic", start=START + 100).json() == {"stored": 30}
    until(lambda: served.state()["trained"])
    assert served.locate("ann", "attic") == "attic"


def test_surveys_from_just_before_a_restart_are_trained_and_can_be_rolled_back(serve, home):
    served = serve(home)
    upload(served, "attic", 60)
    upload(served, "kitchn", 1, start=START + 100)
    served.kill()
    served = serve(home, "--retrain-after", 0.1)
    until(lambda: served.state()["generation"] == 1)
    zones = {zone["name"] for zone in served.get(SITE).json()["zones"]}
    assert (served.locate("ann", "attic"), "kitchn" in zones) == ("attic", False)

    gsmloc("rollback", home, check=True)
    until(lambda: served.zones() == {"ann": None})
    assert served.locate("ann", "attic") != "attic"


def test_surveys_full_of_one_off_addresses_are_stored_and_trained_on(serve, home):
    served, addresses = serve(home), count()
    body = batch(scans("attic", 2000)) | {"zone": "attic"}
    for scan in body["scans"]:
        scan["levels"] |= {f"ble:{next(addresses)}": -80 for _ in range(30)}
    assert served.post(f"{SITE}/surveys", body).json() == {"stored": 2000}
    assert served.post(f"{SITE}/train").json()["problem"] is None
    assert served.locate("ann", "attic") == "attic"


def test_requests_are_answered_during_training(serve, home):
    served = serve(home)
    upload(served, "attic", 60)
    with ThreadPoolExecutor() as pool:
        calibration = pool.submit(requests.get, f"{served.url}/api/v1/calibrate/home")
        until(lambda: served.state()["training"])
        assert served.locate("ann", "hall") == "hall"
        assert calibration.result().json() == {"success": True, "message": "calibrated data"}
    assert served.locate("bob", "attic") == "attic"


def test_uploads_never_cost_a_deployed_model_its_zones(serve, original, tmp_path):
    Site.create(tmp_path / "copy", like=Site.open(original))
    served = serve(tmp_path / "copy")
    upload(served, "hall")
    upload(served, "attic", start=START + 100)
    assert "would lose 2 of the zones" in served.post(f"{SITE}/train").json()["message"]
    assert served.locate("ann", "kitchen") == "kitchen"


def test_a_zone_that_was_removed_can_be_surveyed_again(serve, home):
    served, site = serve(home), Site.open(home)
    upload(served, "attic", 3)
    site.surveys.relabel("attic", "")
    upload(served, "attic", 5)
    assert Counter(site.scans().zones)["attic"] == 5
    site.surveys.remove(list(site.surveys)[-1].id)
    upload(served, "attic", 7)
    assert Counter(site.scans().zones)["attic"] == 7


def test_a_failed_write_is_not_acknowledged(serve, tmp_path):
    Site.create(tmp_path / "home")
    served = serve(tmp_path / "home")
    (tmp_path / "home" / "surveys").write_text("in the way")
    reply = upload(served, "hall")
    assert (reply.status_code, "not stored" in reply.json()["message"]) == (507, True)


def test_a_bundle_tracks_but_refuses_surveys(serve, original, tmp_path):
    gsmloc("pack", original, "--output", tmp_path / "dist", check=True)
    served = serve(*(tmp_path / "dist").glob("*.whl"))
    assert served.locate("ann", "hall") == "hall"
    labelled = {"f": "home", "d": "ann", "l": "hall", "s": {"gsm": {"1": -70}}}
    for reply in (upload(served, "hall"), served.post("/data", labelled)):
        assert reply.json()["success"] is False
        assert "read-only" in reply.json()["message"]


@pytest.mark.parametrize("name", ["model.zip", "site.yaml"])
def test_a_site_that_is_broken_at_the_start_is_not_served(home, name):
    (home / name).write_bytes(b"[")
    result = gsmloc("serve", home, "--port", 0)
    assert result.returncode
    assert name in result.stderr
