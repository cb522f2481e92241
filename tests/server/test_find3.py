import gzip
import json
import shlex
import subprocess
import sys
import time

import pytest

from gsmloc_core import InputError, ScanTable, Site, open_scanner
from gsmloc_core.testing import ScannerContract
from gsmloc_server.find3.body import channel_name
from gsmloc_server.http.access import MAKE_A_TOKEN
from server.harness import ZONES, gsmloc, levels


def heard(zone, prefix):
    pairs = (name.split(":", 1) + [level] for name, level in levels(zone).items())  # noqa: RUF005
    return {sensor.upper(): int(level) for kind, sensor, level in pairs if kind == prefix}


def scan(device, zone, **more):
    sensors = {"gsm": heard(zone, "gsm900"), "wifi": heard(zone, "wifi")}
    return {"f": " Home", "d": device, "s": sensors} | more


@pytest.mark.parametrize(
    ("kind", "sensor", "known", "name"),
    [
        ("wifi", "AA:BB:CC:00:11:22", [], "wifi:aa:bb:cc:00:11:22"),
        ("Bluetooth", "aa", [], "bluetooth:aa"),
        ("gsm", "17", [], "gsm900:17"),
        ("gsm", "017", [], "gsm900:17"),
        ("gsm", "130", [], "gsm850:130"),
        ("gsm", "600", [], "dcs1800:600"),
        ("gsm", "600", ["pcs1900:600"], "pcs1900:600"),
        ("gsm", "pcs1900:600", [], "pcs1900:600"),
        ("pcs1900", "600", [], "pcs1900:600"),
        ("gsm", "40213", [], "gsm:40213"),
        ("wifi", "AP017", ["ap017"], "ap017"),
        ("wifi", "ap017", ["ap017", "wifi:ap017"], "wifi:ap017"),
    ],
)
def test_channel_names(kind, sensor, known, name):
    assert channel_name(kind, sensor, frozenset(known)) == name


def test_the_android_apps_exchange(server):
    now = int(time.time() * 1000)
    with server.socket("/ws?family=home&device=pixel") as socket:
        server.post("/data", scan("someone else", "kitchen"))
        posted = scan("Pixel ", "hall", t=now, l="", gps={"lat": 48.8})
        assert server.post("/data", posted).json() == {"success": True, "message": "inserted data"}
        push = json.loads(socket.recv(60))
    assert (push["location"], push["time"], push["guesses"][0]["location"]) == ("hall", now, "hall")
    echo = {"t": now, "f": "home", "d": "pixel", "gps": {"lat": 48.8}}
    assert push["sensors"] == echo | {"s": posted["s"] | {"bluetooth": {}}}


def test_the_esp_clients_seconds_and_status_line(server):
    reply = server.post("/data", scan("esp", "hall", t=1_700_000_000))
    assert (reply.raw.version, reply.status_code, reply.reason) == (11, 200, "OK")
    assert server.get("/api/sites/home/devices/esp").json()["time"] == 1_700_000_000


def test_a_clock_that_was_never_set_gives_way_to_the_arrival_time(serve, tmp_path):
    site = Site.create(tmp_path / "home")
    served, before = serve(site.folder), time.time()
    for moment in (42, 900_000_000, 400_000_000_000):
        served.post("/data", scan("esp", "hall", t=moment, l="hall"))
    assert [before <= each <= time.time() for each in site.scans().times] == [True] * 3


def test_readings_without_a_level_or_an_address_are_skipped(serve, tmp_path):
    site = Site.create(tmp_path / "home")
    sensors = {
        "bluetooth": {"aa": -32768, "bb": 127, "": -50, "cc": -80},
        "wifi": {"dd": -127, " ": -50, "ee": -60},
        "lte": {"1:2": -127, "1:3": 2**31 - 1},
    }
    post = scan("pixel", "", s=sensors, l="hall")
    assert serve(site.folder).post("/data", post).json()["success"]
    (tmp_path / "dump").write_text(json.dumps(post))
    for (stored,) in (site.scans(), read(tmp_path / "dump")):
        assert dict(stored.levels) == {"bluetooth:cc": -80, "wifi:ee": -60, "lte:1:2": -127}


@pytest.mark.parametrize("ending", ["", "/"])
def test_the_android_app_with_the_recommended_token(serve, original, ending):
    token = subprocess.check_output([sys.executable, *shlex.split(MAKE_A_TOKEN)[1:]], text=True)
    served = serve(original, token=token.strip())
    the_map, served.url = f"{served.url}/", served.url.lower() + ending
    with served.socket("/ws?family=home&device=pixel") as socket:
        assert served.post("/data", scan("pixel", "hall")).json()["success"]
        assert json.loads(socket.recv(60))["location"] == "hall"
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    redirect = served.get("/view/location/home/my pixel", headers=link, allow_redirects=False)
    # As in a browser, and unlike in urljoin, an empty segment counts.
    path, _, fragment = redirect.headers["location"].partition("#")
    assert redirect.url.rsplit("/", path.count("../") + 1)[0] + "/" == the_map
    assert fragment == "site=home&device=my+pixel"


def test_a_gsm_site_is_classified_from_arfcns(server):
    reply = server.post("/classify", scan("modem", "", s={"gsm": heard("kitchen", "gsm900")}))
    analysis = reply.json()["analysis"]
    (prediction,) = analysis["predictions"]
    assert analysis["guesses"][0]["location"] == "kitchen"
    assert analysis["location_names"][prediction["locations"][0]] == "kitchen"
    assert sorted(analysis["location_names"].values()) == sorted(ZONES)
    assert sum(prediction["probabilities"]) == pytest.approx(1, abs=0.01)
    assert "is_unknown" not in analysis


def test_strange_transmitters_are_a_question_mark(server):
    reply = server.post("/classify", scan("abroad", "", s={"wifi": {"ff": -50}})).json()
    assert reply["analysis"]["is_unknown"] is True
    assert reply["analysis"]["guesses"] == [{"location": "?", "probability": 1}]


def test_location_queries(server):
    server.locate("native", "kitchen")
    located = server.get("/api/v1/location/home/native").json()
    assert located["analysis"]["guesses"][0]["location"] == "kitchen"
    assert located["sensors"]["s"]["gsm900"] == heard("kitchen", "gsm900")
    assert server.get("/api/v1/location_basic/home/native").json()["data"]["loc"] == "kitchen"
    assert "native" in server.get("/api/v1/devices/home").json()["devices"]
    everyone = server.get("/api/v1/locations/home").json()["locations"]
    assert {e["device"]: e["prediction"]["location"] for e in everyone}["native"] == "kitchen"
    rooms = {r["location"]: r for r in server.get("/api/v1/by_location/home").json()["locations"]}
    assert "native" in [each["device"] for each in rooms["kitchen"]["devices"]]
    assert server.get("/api/v1/by_location/home?history=0").json()["locations"] == []
    assert server.get("/ping").text == "pong"
    assert int(server.get("/now").text) / 1000 == pytest.approx(time.time(), abs=600)


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/data", scan("x", "hall", f="office"), "no site 'office'"),
        ("/data", scan("x", "hall", t=-1), ">= 0"),
        ("/data", scan("x", "hall", s={"wifi": {}, "bluetooth": None}), "no readings"),
        ("/data", {"f": "home", "s": {}}, "`d`"),
        ("/passive", scan("x", "hall", s={"wifi": {}}), "no readings"),
    ],
)
def test_refusals_have_status_200(server, path, body, cause):
    reply = server.post(path, body)
    assert (reply.status_code, reply.json()["success"]) == (200, False)
    assert cause in reply.json()["message"]


def test_posts_and_dumps_give_the_same_surveys(serve, tmp_path):
    site = Site.create(tmp_path / "home")
    served = serve(site.folder)
    posts = [scan("Ann", zone, l=f"{zone.upper()} ", t=1_700_000_000_500) for zone in ZONES]
    for path, post in zip(("/data", "/data?justsave=1", "/classify"), posts, strict=True):
        assert served.post(path, post).json()["success"]
    dump = tmp_path / "home.jsons"
    dump.write_text("".join(json.dumps(post) + "\n" for post in posts))
    with open_scanner(dump) as scanner:
        dumped = [(dict(s.levels), s.time, s.device, s.zone) for s in scanner]
    assert dumped == [(levels(zone), 1_700_000_000.5, "ann", zone) for zone in ZONES]
    assert [(dict(s.levels), s.time, s.device, s.zone) for s in site.scans()] == dumped


def test_the_older_body_learns_but_tracking_ignores_its_location(serve, home):
    served = serve(home)
    points = [{"mac": mac, "rssi": rssi} for mac, rssi in heard("hall", "wifi").items()]
    older = {"group": "home", "username": "old", "wifi-fingerprint": points}
    assert served.post("/learn", older | {"location": "Attic"}).json()["success"]
    assert served.post("/track", older | {"location": "cellar"}).json()["success"]
    assert set(Site.open(home).scans().zones) == {*ZONES, "attic"}
    assert served.metric("gsmloc_scans_total") == 2


class TestDump(ScannerContract):
    @pytest.fixture(autouse=True)
    def dump(self, tmp_path):
        posts = [scan("ann", zone, l=zone, t=1_700_000_000_500) for zone in ZONES]
        (tmp_path / "home.jsons").write_text("\n".join(map(json.dumps, posts)))
        self.name = f"find3:{tmp_path / 'home.jsons'}"


def read(source):
    with open_scanner(source) as scanner:
        return ScanTable.concat(scanner.blocks())


def test_a_dump_as_windows_saves_it(tmp_path):
    lines = ["", json.dumps(scan("a", "hall")), "", json.dumps(scan("b", "hall"), sort_keys=True)]
    (tmp_path / "dump.gz").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-16")))
    assert list(read(tmp_path / "dump.gz").devices) == ["a", "b"]


def test_a_dump_of_two_families_needs_a_choice(tmp_path):
    dump = tmp_path / "dump.json"
    dump.write_text("\n".join(json.dumps(scan(f, "hall", f=f)) for f in ("home", "work")))
    with pytest.raises(InputError, match=r"line 2: .* option family"):
        read(dump)
    with pytest.raises(InputError, match="did you mean 'work'"):
        read(f"{dump}?family=wrk")
    assert list(read(f"{dump}?family=Work").devices) == ["work"]


def test_a_damaged_line_is_named(tmp_path):
    (tmp_path / "dump").write_text(json.dumps(scan("a", "hall")) + '\n{"f": "ho')
    with pytest.raises(InputError, match="line 2 is not a FIND3 scan"):
        read(tmp_path / "dump")


def test_find3s_own_dump_is_imported(shared, tmp_path):
    site = Site.create(tmp_path / "home")
    gsmloc("import", site.folder, shared / "foreign" / "find3_dump.jsons", check=True)
    table = site.scans()
    assert (len(table), len(set(table.zones)), len(table.channels)) == (343, 3, 58)
    assert table.times[0] == pytest.approx(1439596533.831, abs=1e-4)
