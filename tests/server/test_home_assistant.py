"""The real Home Assistant, which `.ci/home-assistant` installs. The radio is made up."""

import base64
import json
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path

import pytest

from gsmloc_core import Site
from launching import until
from server.harness import CHANNELS, RECEIVERS, TOKEN, free_port, levels

HERE = Path(__file__).parent
PROXIES = [channel.removeprefix("rx:").upper() for channel in RECEIVERS]

# The example in the Bluetooth Core Specification, volume 3, part H, D.7.
IRK, PRIVATE_ADDRESS = "ec0234a357c8ad05341010a60a397d9b", "70:81:94:0D:FB:AA"
IRK_BASE64 = base64.b64encode(bytes.fromhex(IRK)[::-1]).decode()
UUID = "01122334-4556-6778-899a-abbccddeeff0"
FLAGS = "020106"
IBEACON = f"{FLAGS}1aff4c000215{UUID.replace('-', '')}00649c44c5"
TAG = "C0:00:00:00:00:07"


class HomeAssistant:
    """Its attributes are the methods of the driver."""

    def __init__(self, python, folder):
        self._log = folder / "log"
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                [python, "-I", "-B", HERE / "home_assistant_driver.py", folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def __getattr__(self, method):
        def call(*arguments):
            print(json.dumps([method, *arguments]), file=self._process.stdin, flush=True)
            answer = self._process.stdout.readline()
            assert answer, self.log
            return json.loads(answer)

        return call

    @property
    def log(self):
        return self._log.read_text()

    def state(self, entity):
        return self.states().get(entity, {}).get("state")

    def shows(self, entity, state):
        until(lambda: self.state(entity) == state)

    def stop(self):
        if self._process.poll() is None:
            self._process.communicate(timeout=60)
        # At the debug level, an expected failure comes with its traceback too.
        assert self.log.count("Traceback") == self.log.count("Full error:"), self.log


@pytest.fixture
def start(tmp_path):
    if not (python := os.environ.get("GSMLOC_HOME_ASSISTANT")):
        pytest.skip("GSMLOC_HOME_ASSISTANT does not name the Python that .ci/home-assistant prints")
    folder = tmp_path / "config"
    shutil.copytree(HERE.parents[1] / "custom_components", folder / "custom_components")
    (folder / "configuration.yaml").touch()
    with ExitStack() as stack:

        def started():
            stack.callback((hass := HomeAssistant(python, folder)).stop)
            return hass

        yield started


@pytest.fixture
def recorder():
    """Stands in for the server, to show exactly what is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply([{"name": "home"}] if self.path == "/api/sites" else [])

        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.reply({})

        def reply(self, content):
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.bodies = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def air(zone, address, data=FLAGS):
    heard = levels(zone, channels=RECEIVERS).values()
    return [[proxy, address, int(level), data] for proxy, level in zip(PROXIES, heard, strict=True)]


def set_up(hass, served, **devices):
    for proxy in PROXIES:
        hass.connect(proxy)
    assert hass.flow("gsmloc", {"url": served.url})["type"] == "create_entry"
    for name, identity in devices.items():
        assert hass.device_flow({"name": name} | identity)["type"] == "create_entry"


def test_proxies_track_the_chosen_devices_and_no_secret_leaves(start, serve, wired, tmp_path):
    hass, served = start(), serve(wired, "--away-after", 4, token=TOKEN)
    beacon = {"identifier": f"{UUID.upper()}_100_40004"}
    set_up(hass, served, iphone={"irk": IRK_BASE64}, pixel=beacon, tag={"identifier": TAG.lower()})
    other_beacon = IBEACON.replace("9c44", "9c45")
    neighbours = air("hall", "70:81:94:0D:FB:AB") + air("hall", "41:00:00:00:00:03", other_beacon)
    hass.transmit(
        air("kitchen", PRIVATE_ADDRESS)
        + air("kitchen", "41:00:00:00:00:01", IBEACON)
        + air("hall", TAG)
        + neighbours
    )
    for device, zone in (rooms := {"iphone": "kitchen", "pixel": "kitchen", "tag": "hall"}).items():
        hass.shows(f"sensor.{device}_room", zone)
    assert served.zones() == rooms
    sent = served.get("/api/v1/location/home/iphone").json()["sensors"]["s"]["rx"]
    assert sent == {proxy.lower(): level for proxy, _, level, _ in air("kitchen", "")}

    # The proxies still remember the two that have left, and the third has a new address.
    hass.transmit(air("hall", "41:00:00:00:00:02", IBEACON) + neighbours)
    for device, zone in {"iphone": "away", "pixel": "hall", "tag": "away"}.items():
        hass.shows(f"sensor.{device}_room", zone)

    shown = json.dumps(hass.states()) + served.get("/api/v1/locations/home").text
    hass.stop()
    registries = [path.read_text() for path in tmp_path.glob("config/.storage/*_registry")]
    assert len(registries) >= 2
    for secret in (IRK, IRK_BASE64, TOKEN):
        assert secret not in "".join([shown, hass.log, served.log, *registries])


def test_it_outlasts_the_server_a_new_token_and_its_own_restart(start, serve, wired):
    hass, served = start(), serve(wired)
    set_up(hass, served, tag={"identifier": TAG})
    hass.transmit(air("hall", TAG))
    hass.shows("sensor.tag_room", "hall")
    served.kill()
    hass.shows("sensor.tag_room", "unavailable")
    hass.stop()

    hass = start()
    hass.shows("sensor.tag_room", "unavailable")
    for proxy in PROXIES:
        hass.connect(proxy)
    hass.transmit(air("kitchen", TAG))
    again = serve(wired, port=served.port)
    hass.shows("sensor.tag_room", "kitchen")

    again.kill()
    serve(wired, port=served.port, token=TOKEN)
    done = until(lambda: hass.open_flow({"url": served.url, "token": TOKEN}))
    assert done["reason"] == "reconfigure_successful"
    hass.shows("sensor.tag_room", "kitchen")


def test_rooms_are_surveyed_from_home_assistant(start, serve, tmp_path):
    site = Site.create(tmp_path / "home")
    hass, served = start(), serve(site.folder, "--window", 1)
    set_up(hass, served, tag={"identifier": TAG})
    hass.transmit(air("hall", TAG))
    hass.call("text", "set_value", {"entity_id": "text.tag_survey", "value": "hall"})
    assert hass.state("text.tag_survey") == "hall"
    until(lambda: list(site.surveys) and len(site.scans()) >= 3)
    served.stop()
    assert {(scan.device, scan.zone) for scan in site.scans()} == {("tag", "hall")}
    assert dict(list(site.scans())[-1].levels) == levels("hall", channels=RECEIVERS)
    assert "survey has stopped early" in until(hass.notifications)[0]
    serve(site.folder, port=served.port)
    hass.shows("text.tag_survey", "")

    hass.shorten_surveys(1)
    hass.call("text", "set_value", {"entity_id": "text.tag_survey", "value": "attic"})
    until(lambda: hass.history("text.tag_survey")[-2:] == ["attic", ""])


def test_a_disconnected_proxy_is_offline_and_an_old_level_is_not_sent(start, recorder):
    hass = start()
    set_up(hass, recorder, tag={"identifier": TAG})
    hass.hear(PROXIES[1], TAG, -50, FLAGS, 60)
    hass.hear(PROXIES[2], TAG, -127, FLAGS)
    hass.hear(PROXIES[0], TAG, -70, FLAGS)
    until(lambda: recorder.bodies)
    hass.disconnect(PROXIES[1])
    hass.hear(PROXIES[3], TAG, -71, FLAGS)
    until(lambda: len(recorder.bodies) > 1)
    sent = [[(r["channel"], r["level"]) for r in body["readings"]] for body in recorder.bodies]
    assert sent == [[(RECEIVERS[0], -70)], [(RECEIVERS[3], -71)]]
    assert recorder.bodies[1]["online"] == {name: name != RECEIVERS[1] for name in RECEIVERS}


def test_the_forms_name_each_mistake(start, serve, wired):
    hass, served = start(), serve(wired, "office", token=TOKEN)
    for typed, errors in [
        ({"url": "pi:8003"}, {"url": "invalid_url"}),
        ({"url": f"http://127.0.0.1:{free_port()}"}, {"url": "cannot_connect"}),
        ({"url": served.origin}, {"token": "invalid_auth"}),
        ({"url": served.origin, "token": "é"}, {"token": "invalid_auth"}),
    ]:
        assert hass.flow("gsmloc", typed)["errors"] == errors
    forms = {"url": f"{served.url}/"}, {"site": "Home"}
    assert hass.flow("gsmloc", *forms)["type"] == "create_entry"
    assert hass.flow("gsmloc", *forms)["reason"] == "already_configured"

    hass.connect(PROXIES[0])
    hass.hear(PROXIES[0], PRIVATE_ADDRESS, -60, FLAGS)
    hass.hear(PROXIES[0], "41:00:00:00:00:01", -70, IBEACON)
    hass.hear(PROXIES[0], TAG, -50, f"{FLAGS}0409{b'Tag'.hex()}")
    assert hass.flow("private_ble_device", {"irk": IRK})["type"] == "create_entry"
    form = hass.device_flow()
    assert IRK not in json.dumps(form)
    private, *heard = (o["value"] for o in form["fields"][1]["selector"]["select"]["options"])
    assert heard == [TAG, f"{UUID}_100_40004"]
    assert hass.device_flow({"name": "Ann", "identifier": private})["type"] == "create_entry"
    for typed, error in [
        ({"name": " ann", "identifier": TAG}, "name_taken"),
        ({"name": f"irk:{IRK}", "identifier": TAG}, "invalid_name"),
        ({"name": "Bob"}, "invalid_identity"),
        ({"name": "Bob", "identifier": IRK}, "invalid_identity"),
        ({"name": "Bob", "irk": IRK[2:]}, "invalid_identity"),
        ({"name": "Bob", "irk": f"irk:{IRK.upper()}"}, "already_tracked"),
    ]:
        assert list(hass.device_flow(typed)["errors"].values()) == [error]


def test_espresense_to_a_room_in_home_assistant_and_away_after_a_restart(
    broker, start, serve, wired, tmp_path
):
    hass, nodes, seeds = start(), broker.subscriber(), count()
    hass.mqtt(broker.port)
    options = "--source", f"espresense:{broker.url}?devices=phone", "--mqtt", broker.url

    def reported_from(zone):
        for channel, level in levels(zone, next(seeds), RECEIVERS).items():
            for device in ("phone", "neighbour"):
                topic = f"espresense/devices/{device}/{channel.removeprefix('rx:')}"
                nodes.client.publish(topic, json.dumps({"id": device, "rssi": level}))
        return hass.state("sensor.phone_room") == zone

    options += "--store", f"sqlite:///{tmp_path}/store.db"
    served = serve(wired, *options)
    until(lambda: reported_from("hall"))
    assert list(hass.states()) == ["sensor.phone_room"]
    assert hass.automate((HERE.parents[1] / "examples/home-assistant-automations.yaml").read_text())
    for zone in ("kitchen", "hall", "kitchen"):
        until(lambda zone=zone: reported_from(zone))
    switched = [[service, "light.kitchen"] for service in ("turn_on", "turn_off", "turn_on")]
    until(lambda: hass.calls() == switched)

    served.kill()
    hass.shows("sensor.phone_room", "unavailable")
    serve(wired, *options)
    hass.shows("sensor.phone_room", "away")
    assert hass.history("sensor.phone_room")[-3:] == ["kitchen", "unavailable", "away"]
    assert hass.calls() == switched


def test_a_roaming_device_keeps_its_one_sensor(broker, start, serve, original, shop, tmp_path):
    hass = start()
    hass.mqtt(broker.port)
    options = original, shop, "--mqtt", broker.url, "--store", f"sqlite:///{tmp_path}/store.db"

    def goes(path, zone, channels, site):
        served.post(path, {"device": "phone", "levels": levels(zone, channels=channels)})
        hass.shows("sensor.phone_room", zone)
        until(lambda: hass.states()["sensor.phone_room"]["attributes"]["site"] == site)

    served = serve(*options)
    goes("/api/sites/shop/scan", "hall", RECEIVERS, "Shop")
    goes("/api/scan", "kitchen", CHANNELS, "Home")
    served.kill()
    served = serve(*options)
    hass.shows("sensor.phone_room", "away")
    goes("/api/scan", "kitchen", CHANNELS, "Home")
    goes("/api/scan", "hall", RECEIVERS, "Shop")
    goes("/api/scan", "kitchen", CHANNELS, "Home")
    hass.stop()

    hass = start()
    hass.shows("sensor.phone_room", "kitchen")
    assert list(hass.states()) == ["sensor.phone_room"]
    retained = broker.subscriber()
    until(lambda: retained["gsmloc/shop/phone/state"] and retained["gsmloc/home/phone/state"])
    configs = [topic for topic in retained.topics if topic.endswith("/config")]
    assert configs == ["homeassistant/sensor/gsmloc_shop_phone/config"]
    served.http.delete(f"{served.url}/api/sites/shop/devices/phone").raise_for_status()
    until(lambda: not hass.states())
