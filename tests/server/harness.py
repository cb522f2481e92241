"""Real servers and brokers on loopback, and a small made-up site to serve."""

import json
import os
import queue
import re
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import requests
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from websockets.sync.client import connect

from gsmloc_core import ScanTable, Site, train
from launching import until

GSMLOC = [sys.executable, "-m", "gsmloc_core"]
TOKEN = "a-token-made-for-the-tests"
MARKUP = "<img src=x onerror=alert(1)>/#+"
ZONES = ("kitchen", "hall", MARKUP)
CHANNELS = tuple(f"gsm900:{n}" for n in range(1, 21)) + tuple(
    f"wifi:02:00:00:00:00:0{n}" for n in range(4)
)
RECEIVERS = tuple(f"rx:02:00:00:00:01:0{n}" for n in range(6))
START = 1_790_000_000.0


def scans(zone, count, device="phone", start=START, seed=0, channels=CHANNELS):
    """Scans a second apart, which any model tells from those of another zone."""
    own = np.random.default_rng(list(zone.encode())).uniform(-14, 14, len(channels))
    noise = np.random.default_rng(seed).normal(0, 2, (count, len(channels)))
    levels = (-70 + own + noise).round()
    return ScanTable.of(channels, levels, start + np.arange(count), device, zone)


def levels(zone, seed=0, channels=CHANNELS):
    return dict(next(iter(scans(zone, 1, seed=seed, channels=channels))).levels)


def batch(table):
    return {
        "scans": [{"device": s.device, "time": s.time, "levels": dict(s.levels)} for s in table]
    }


def trained_site(folder, channels=CHANNELS):
    folder.mkdir()
    config = {"name": "Home", "edges": [["kitchen", "hall"], ["hall", MARKUP]]}
    (folder / "site.yaml").write_text(json.dumps(config))
    site = Site.open(folder)
    visits = [
        scans(
            zone,
            30,
            start=START - 86400 * day + 100 * index,
            seed=10 * day + index,
            channels=channels,
        )
        for day in (1, 2)
        for index, zone in enumerate(ZONES)
    ]
    site.surveys.add([("made up", ScanTable.concat(visits), "dBm")])
    train(site)
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def gsmloc(*arguments, **options):
    command = [*GSMLOC, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


class Served:
    """`gsmloc serve` in a process of its own, with an empty store unless `--store` is given."""

    def __init__(self, log, *arguments, port=0, token="", env=None):
        self._log = log
        own = {"GSMLOC_TOKEN": token, "STATE_DIRECTORY": f"{log}.state", "GSMLOC_STORE": ""}
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*GSMLOC, "serve", *map(str, arguments), "--port", str(port)],
                stdout=output,
                stderr=output,
                env=os.environ | own | (env or {}),
            )
        self.http = requests.Session()
        self.http.trust_env = False
        until(lambda: "Serving" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.port = int(re.search(r" at http://127.0.0.1:(\d+)", self.log)[1])
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = self.origin + (f"/t/{token}" if token else "")
        self.get("/ping")

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path, **options):
        return self.http.get(self.url + path, timeout=120, **options)

    def post(self, path, body=None, **options):
        return self.http.post(self.url + path, json=body, timeout=120, **options)

    def locate(self, device, zone):
        """Post a scan from a zone, and return the zone in the reply."""
        reply = self.post("/api/sites/home/scan", {"device": device, "levels": levels(zone)})
        assert reply.status_code == 200, reply.text
        return reply.json()["zone"]

    def zones(self):
        """Each device's zone."""
        return {each["device"]: each["zone"] for each in self.get("/api/sites/home/devices").json()}

    def state(self):
        return self.get("/api/sites").json()[0]

    def metric(self, name, **labels):
        from prometheus_client.parser import text_string_to_metric_families

        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return next(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def socket(self, path, token=None, **options):
        url = self.url if token is None else self.origin + (token and f"/t/{token}")
        return connect(url.replace("http", "ws", 1) + path, proxy=None, **options)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        self.process.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.http.close()
        self.stop()
        assert "Traceback" not in self.log, self.log


class Broker:
    """mosquitto on a free port."""

    def __init__(self, folder, settings="allow_anonymous true"):
        self._program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
        if not self._program:
            pytest.skip("mosquitto is not installed")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config = folder / "mosquitto.conf"
        self._config.write_text(f"listener {self.port} 127.0.0.1\n{settings}\n")
        self._clients = []
        self.start()

    def start(self):
        self._process = subprocess.Popen(
            [self._program, "-c", self._config], stderr=subprocess.DEVNULL
        )
        until(self._is_listening)

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def subscriber(self):
        self._clients.append(Subscriber(self.port))
        return self._clients[-1]

    def stop(self):
        for subscriber in self._clients:
            subscriber.client.disconnect()
            subscriber.client.loop_stop()
        self._clients.clear()
        self._process.kill()
        self._process.wait()


class Subscriber:
    """Every message on a broker, by topic."""

    def __init__(self, port):
        self.topics, self.order = {}, []
        subscribed = queue.Queue()
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_message = self._received
        self.client.on_subscribe = lambda *_: subscribed.put(True)
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        subscribed.get(timeout=60)

    def _received(self, client, data, message):
        self.order.append(message.topic)
        self.topics.setdefault(message.topic, []).append(message.payload.decode())

    def __getitem__(self, topic):
        return self.topics.get(topic, [])

    def places(self, topic):
        return [state["zone"] or state["status"] for state in map(json.loads, self[topic])]
