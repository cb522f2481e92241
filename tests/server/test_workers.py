import json
from pathlib import Path

import psutil
import pytest

from gsmloc_core import ScanTable, Site
from launching import until
from server.harness import START, ZONES, Served, batch, gsmloc, levels, scans

SITE = "/api/sites/home"
FRESH = {"Connection": "close"}  # so that any worker may take the request


@pytest.fixture(scope="module")
def pair(original, tmp_path_factory):
    with Served(tmp_path_factory.mktemp("pair") / "log", original, "--workers", 2) as served:
        served.http.headers.update(FRESH)
        yield served


def workers(served):
    others = psutil.Process(served.process.pid).children()
    return [each for each in others if "--multiprocessing-fork" in each.cmdline()]


def walks(name, count):
    stays = (
        scans(ZONES[(number + leg) % 3], 6, f"{name}{number}", START + 6 * leg, seed=number + leg)
        for number in range(count)
        for leg in range(2)
    )
    return ScanTable.concat(stays).sorted_by_time()


def test_each_device_has_one_tracker_however_its_scans_arrive(pair, original):
    table = walks("walker", 8)
    expected = Site.open(original).engine().track(table)
    rows, before = batch(table)["scans"], pair.metric("gsmloc_scans_total")
    answers = pair.post(f"{SITE}/scans", {"scans": rows[:44]}).json()["estimates"]
    answers += [pair.post(f"{SITE}/scan", row).json() for row in rows[44:]]
    assert [each["device"] for each in answers] == list(table.devices)
    assert [each["zone"] or "" for each in answers] == list(expected.zones)
    assert [each["confidence"] for each in answers] == pytest.approx(expected.confidence, abs=1e-3)
    assert pair.metric("gsmloc_scans_total") == before + len(table)
    # One observation for each worker's share of the batch, and one for each single scan.
    assert pair.metric("gsmloc_engine_seconds_count") == 2 + len(rows[44:])


def test_any_worker_shows_the_whole_site(pair):
    wanted = {f"guest{number}": ZONES[number % 3] for number in range(8)}
    for device, zone in wanted.items():
        assert pair.locate(device, zone) == zone
        assert pair.get(f"{SITE}/devices/{device.upper()}").json()["zone"] == zone
    until(lambda: all(wanted.items() <= pair.zones().items() for _ in range(10)))
    with pair.socket(f"{SITE}/events") as events:
        for device in wanted:
            pair.locate(f"late {device}", "hall")
        missing = {f"late {device}" for device in wanted}
        while missing:
            missing -= {each["device"] for each in json.loads(events.recv(60))["devices"]}


def test_refusals_and_find3_cross_workers(pair):
    for number in range(8):
        scan = {"f": "home", "d": f"app{number}", "s": {"gsm": levels("hall")}}
        assert pair.post("/data", scan).json()["success"]
        found = pair.get(f"/api/v1/location/home/app{number}").json()
        assert (found["analysis"]["guesses"][0]["location"], "gsm" in found["sensors"]["s"]) == (
            "hall",
            True,
        )
        wrong = pair.post(f"{SITE}/scan", {"device": f"app{number}", "levels": {}, "unit": "dB"})
        assert (wrong.status_code, "relative dB" in wrong.json()["message"]) == (422, True)
        assert pair.get(f"{SITE}/devices/nobody{number}").status_code == 404


def test_a_device_that_only_the_first_worker_knows_is_found(pair):
    addresses = [f"02:00:00:00:02:0{number}" for number in range(6)]
    report = {"f": "home", "d": "porch", "s": {"wifi": dict.fromkeys(addresses, -60)}}
    assert pair.post("/passive", report).json()["success"]
    until(lambda: all(pair.get(f"{SITE}/devices/wifi-{each}").ok for each in addresses * 2))


def test_surveys_meet_at_one_worker_and_all_change_their_model_together(serve, home):
    served = serve(home, "--workers", 2, "--retrain-after", 0)
    served.http.headers.update(FRESH)
    for seed in range(60):
        scan = {"f": "home", "d": f"app{seed % 6}", "s": {"gsm": levels("attic", seed)}}
        assert served.post("/data", scan | {"l": "attic"}).json()["success"]
    served.post(f"{SITE}/train").raise_for_status()
    assert list(Site.open(home).scans().zones).count("attic") == 60
    assert {served.locate(f"new{number}", "attic") for number in range(8)} == {"attic"}

    def models():
        kept = served.get(f"{SITE}/models").json()
        return [(each["number"], len(each["zones"]), each["current"]) for each in kept]

    assert models() == [(1, 3, False), (2, 4, True)]
    served.post(f"{SITE}/rollback").raise_for_status()
    assert models() == [(1, 3, True), (2, 4, False)]
    assert "attic" not in {served.locate(f"old{number}", "attic") for number in range(8)}
    assert served.post(f"{SITE}/rollback", {"number": 3}).status_code == 422
    served.post(f"{SITE}/rollback", {"number": 2}).raise_for_status()
    assert models() == [(1, 3, False), (2, 4, True)]


def test_another_server_cannot_join_the_workers_on_their_port(pair, original):
    result = gsmloc("serve", original, "--workers", 2, "--port", pair.port)
    assert "choose another --host or --port" in result.stderr


@pytest.mark.parametrize("killed", ["first", "other"])
def test_no_worker_outlives_another(serve, original, tmp_path, killed):
    served = serve(original, "--workers", 2)
    served.get("/health").raise_for_status()
    (other,) = workers(served)
    folder = Path(next(each.laddr for each in other.net_connections("unix") if each.laddr)).parent
    (served.process if killed == "first" else other).kill()
    assert served.process.wait(60)
    until(lambda: not other.is_running() or other.status() == psutil.STATUS_ZOMBIE)
    assert ("a worker ended" in served.log) == (killed == "other")
    assert not folder.exists()


@pytest.mark.parametrize("options", [("--keep", 0), ("--to", "rooms.csv")])
def test_what_workers_cannot_share_is_refused(original, tmp_path, options):
    result = gsmloc("serve", original, "--workers", 2, "--port", 0, *options, cwd=tmp_path)
    assert (result.returncode, result.stderr[:16]) == (1, "gsmloc: workers ")
