import time
from datetime import UTC, datetime

import pytest

from gsmloc_core import ScanTable
from gsmloc_server.store import Store, Visit
from launching import until
from server.harness import MARKUP, TOKEN, Served, batch, levels, scans

SITE = "/api/sites/home"
T = time.time() // 3600 * 3600 - 86_400
VISITS = [
    Visit("Ann", "kitchen", T, T + 100),
    Visit("Ann", None, T + 100, T + 110),
    Visit("Ann", "hall", T + 110, T + 200),
    Visit("Ann", "hall", T + 900, T + 1000),
    Visit("bob", "hall", T - 500, T + 1500),
]
MOVES = [
    ("bob", "hall", -500),
    ("Ann", "kitchen", 0),
    ("Ann", "unknown", 100),
    ("Ann", "hall", 110),
    ("Ann", "away", 200),
    ("Ann", "hall", 900),
    ("Ann", "away", 1000),
    ("bob", "away", 1500),
]


@pytest.fixture(scope="module")
def past(original, tmp_path_factory):
    """Asks a server whose store holds yesterday's visits."""
    folder = tmp_path_factory.mktemp("past")
    with Store(url := f"sqlite:///{folder}/store.db") as store:
        store.site("Home", original).record(VISITS)
    with Served(folder / "log", original, "--store", url) as served:
        yield lambda path, start=None, **more: served.get(
            f"{SITE}/{path}", params={"from": start, **more}
        )


def moves(reply):
    return [(m["device"], m["zone"] or m["status"], m["time"] - T) for m in reply.json()]


def test_history_has_the_moves_of_a_period(past):
    assert moves(past("history")) == MOVES
    for count in range(1, 10):
        assert moves(past("history", count=count)) == MOVES[-count:]
    assert moves(past("history", T + 100, to=T + 900)) == MOVES[2:5]
    assert moves(past("history", T + 150, to=T + 950, count=1)) == MOVES[5:6]
    iso = datetime.fromtimestamp(T + 111, UTC).isoformat()
    assert moves(past("history", iso, device="ANN")) == MOVES[4:7]


def test_where_a_device_was(past):
    assert past("devices/ann", at=T + 50).json() == {
        "device": "Ann",
        "status": "present",
        "zone": "kitchen",
        "time": T + 50,
        "start": T,
        "end": T + 100,
    }
    statuses = [past("devices/ann", at=T + at).json()["status"] for at in (-1, 105, 500, 2000)]
    assert statuses == ["away", "unknown", "away", "away"]
    assert past("devices/nobody", at=T).status_code == 404


def test_dwell_and_occupancy(past):
    assert past("dwell").json() == {"hall": 2190, "kitchen": 100}
    assert past("dwell", T + 50, to=T + 150, device="ann").json() == {"hall": 40, "kitchen": 50}
    assert past("occupancy", T + 5, to=T + 300, step=100).json() == [
        {"time": T + at, "zones": {"kitchen": kitchen, "hall": 1, MARKUP: 0}, "unknown": unknown}
        for at, kitchen, unknown in [(5, 1, 0), (105, 0, 1), (205, 0, 0)]
    ]


@pytest.mark.parametrize(
    ("path", "query", "cause"),
    [
        ("history", {"start": "yesterday"}, "not a time"),
        ("history", {"start": ""}, "not a time"),
        ("dwell", {"start": T, "to": T - 1}, "ends before it starts"),
        ("devices/ann", {"at": int(T * 1000)}, "not a time"),
        ("occupancy", {"step": 5}, "needs its start"),
        ("occupancy", {"start": T, "step": 0}, "a step is"),
        ("occupancy", {"start": T, "step": 1}, "steps"),
    ],
)
def test_a_bad_question_is_refused(past, path, query, cause):
    reply = past(path, **query)
    assert (reply.status_code, cause in reply.json()["message"]) == (422, True)


def test_an_answered_scan_is_in_the_history_until_its_device_is_forgotten(serve, original):
    served, start = serve(original), time.time() // 1 - 45
    assert "kept for 30 days in" in served.log
    walk = [scans(zone, 20, "ann", start + 20 * n) for n, zone in enumerate(["kitchen", "hall"])]
    served.post(f"{SITE}/scans", batch(ScanTable.concat(walk))).raise_for_status()
    served.locate("bob", "hall")
    found = served.get(f"{SITE}/history?device=ann").json()
    assert [(m["zone"], m["time"] - start) for m in found] == [("kitchen", 0), ("hall", 20)]
    assert served.get(f"{SITE}/devices/ann?at={time.time()}").json()["zone"] == "hall"

    assert served.http.delete(f"{served.url}{SITE}/devices/ANN").json()["success"]
    assert [m["device"] for m in served.get(f"{SITE}/history").json()] == ["bob"]
    assert served.get(f"{SITE}/dwell?device=ann").json() == {}
    assert served.get("/api/devices/ann").status_code == 404


def test_without_stored_positions_the_latest_moves_come_from_memory(serve, original):
    served = serve(original, "--keep", 0)
    assert "No positions are stored" in served.log
    served.locate("ann", "hall")
    assert [m["zone"] for m in served.get(f"{SITE}/history?from={T}").json()] == ["hall"]
    assert served.get(f"{SITE}/history?to={T}").json() == []
    assert served.get(f"{SITE}/dwell").status_code == 409


def test_only_a_chosen_site_is_named_in_the_answer(serve, original):
    served, scan = serve(original, "office"), {"device": "van", "levels": levels("hall")}
    answer = served.post("/api/scan", scan).json()
    assert (answer["site"], answer["zone"]) == ("Home", "hall")
    assert served.get("/api/devices/VAN").json()["site"] == "Home"
    rows = [scan, {"device": "lost", "levels": {"lte:1:2": -80}}]
    answers = served.post("/api/scans", {"scans": rows}).json()["estimates"]
    assert [each["site"] for each in answers] == ["Home", None]
    assert "site" not in served.post(f"{SITE}/scan", scan).json()


def test_while_the_database_is_away_tracking_and_tokens_go_on(
    serve, original, postgres, postgres_url
):
    with Store(postgres_url) as store:
        token = store.tokens.add("all", "admin")
    served = serve(original, "--store", postgres_url, token=TOKEN)
    postgres.stop()
    try:
        assert served.locate("ann", "hall") == "hall"
        until(lambda: served.get("/health").json()["store"])
        assert served.get("/health").json()["status"] == "degraded"
        assert served.get(f"{SITE}/history").status_code == 503
        assert served.http.get(f"{served.origin}/t/{token}{SITE}/devices/ann").ok
        assert served.http.get(f"{served.origin}{SITE}/devices/ann").status_code == 401
    finally:
        postgres.start()
    until(lambda: served.get("/health").json()["status"] == "ok")
    assert [move["zone"] for move in served.get(f"{SITE}/history").json()] == ["hall"]
