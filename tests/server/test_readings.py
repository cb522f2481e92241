"""Readings that are posted one receiver at a time."""

import shutil
import time

import numpy as np
import pytest

from gsmloc_core import ScanTable, Site, open_scanner, train
from launching import until
from server.harness import RECEIVERS, START, ZONES, levels, scans

READINGS = "/api/sites/home/readings"
PHONE, NEIGHBOUR = "AA:00:00:00:00:01", "aa:00:00:00:00:02"


def readings(table, jitter=0.2, **more):
    """A table's levels singly, each a little late, in the order of their arrival."""
    rng = np.random.default_rng(0)
    singly = [
        {"device": scan.device, "channel": channel, "level": level}
        | {"time": scan.time + rng.uniform(0, jitter)}
        | more
        for scan in table
        for channel, level in scan.levels.items()
    ]
    return sorted(singly, key=lambda reading: reading["time"])


def stay(zone, count, device="phone", start=START):
    return scans(zone, count, device, start, channels=RECEIVERS)


def report(served, channel, heard, **more):
    body = {"f": "home", "d": channel.removeprefix("rx:"), "s": {"wifi": heard}} | more
    reply = served.post("/passive", body).json()
    assert reply["success"], reply


def test_readings_become_scans_and_the_last_window_closes_by_itself(serve, wired):
    served = serve(wired)
    walk = ScanTable.concat(stay(zone, 20, start=START + 20 * n) for n, zone in enumerate(ZONES))
    estimates = served.post(READINGS, {"readings": readings(walk)}).json()["estimates"]
    assert [int(each["time"]) for each in estimates] == list(walk.times[:-1])
    assert [each["zone"] for each in estimates[18::20]] == list(ZONES)
    until(lambda: served.metric("gsmloc_scans_total") == 60)


def test_labelled_readings_survey_a_site_without_a_model(serve, tmp_path):
    site = Site.create(tmp_path / "home")
    served, hall = serve(site.folder), stay("hall", 20)
    body = {"readings": readings(hall, zone="hall") + readings(stay("attic", 20, "guest"))}
    assert "no model yet" in served.post(READINGS, body).json()["warning"]
    served.stop()
    stored = site.scans()
    assert np.array_equal(stored.aligned(RECEIVERS), hall.levels)
    assert (set(stored.zones), set(stored.devices)) == ({"hall"}, {"phone"})


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"device": " "}, "blank"), ({"channel": "Zone"}, "cannot be"), ({"level": None}, "level")],
)
def test_a_bad_reading_is_refused(server, change, cause):
    (good, *_) = readings(stay("hall", 1))
    reply = server.post(READINGS, {"readings": [good, good | change]})
    assert (reply.status_code, cause in reply.json()["message"]) == (422, True)


def test_passive_receivers_with_wrong_clocks_survey_a_chosen_device(serve, tmp_path):
    site = Site.create(tmp_path / "home")
    served, hall = serve(site.folder), stay("hall", 10)
    settings = {"family": "home", "device": f"wifi-{PHONE}", "location": "Hall", "window": 90}
    assert served.post("/api/v1/settings/passive", settings).json()["success"]
    for scan in hall:
        for slow, (channel, level) in enumerate(scan.levels.items()):
            moment = int(1000 * (START + 40 * (scan.time - START) - 50 * slow))
            report(served, channel, {PHONE: level, NEIGHBOUR: -80}, t=moment)
    served.post("/api/v1/settings/passive", settings | {"location": ""})
    report(served, RECEIVERS[0], {PHONE: -10}, t=int(1000 * (START + 400)))
    served.stop()
    stored = site.scans()
    assert np.array_equal(stored.aligned(RECEIVERS), hall.levels)
    assert (set(stored.zones), set(stored.devices)) == ({"hall"}, {f"wifi-{PHONE.lower()}"})


@pytest.mark.parametrize("chosen", [False, True])
def test_only_chosen_passive_devices_reach_a_sink(serve, wired, tmp_path, chosen):
    served = serve(
        wired, "--to", tmp_path / "out.csv", "--window", 2, *["--passive", PHONE] * chosen
    )
    moment, phone = int(time.time()) // 2 * 2, f"wifi-{PHONE.lower()}"
    for channel, level in levels("hall", channels=RECEIVERS).items():
        report(served, channel, {PHONE: level, NEIGHBOUR: level}, t=1000 * moment)
    served.post("/api/sites/home/scan", {"device": "tag", "levels": {}})
    until(lambda: served.zones().get(phone) == "hall")
    assert (f"wifi-{NEIGHBOUR}" in served.zones()) != chosen
    served.stop()
    rows = (tmp_path / "out.csv").read_text().splitlines()[1:]
    assert {row.split(",")[1] for row in rows} == ({"tag", phone} if chosen else {"tag"})


def test_a_real_day_one_receiver_at_a_time_scores_like_the_merged_table(shared, serve, tmp_path):
    task = shared / "tasks" / "home-day"
    (tmp_path / "home").mkdir()
    shutil.copy(task / "site.yaml", tmp_path / "home")
    site = Site.open(tmp_path / "home")
    with open_scanner(task / "train.csv.gz") as survey, open_scanner(task / "test.csv.gz") as test:
        site.surveys.add([("survey", ScanTable.concat(survey.blocks()), "dBm")])
        day = ScanTable.concat(test.blocks())
    train(site)
    served, singly, estimates = serve(site.folder), readings(day, device="phone"), []
    for start in range(0, len(singly), 5000):
        body = {"readings": singly[start : start + 5000]}
        estimates += served.post(f"/api/sites/{site.name}/readings", body).json()["estimates"]
    latest = np.searchsorted([each["time"] for each in estimates], day.times + 0.2, "right") - 1
    gathered = np.array([each["zone"] or "" for each in estimates], dtype=object)[latest]
    merged = site.engine().track(day).zones
    assert np.mean(gathered == day.zones) > np.mean(merged == day.zones) - 0.02
    assert np.sum(gathered[1:] != gathered[:-1]) <= 1.5 * np.sum(merged[1:] != merged[:-1])
