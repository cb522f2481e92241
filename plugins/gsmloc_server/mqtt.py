"""Publishes zone changes to an MQTT broker, in the form that Home Assistant discovers."""

from __future__ import annotations

import hashlib
import logging
import os
import re
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote

import msgspec

from gsmloc_core import Estimates, GsmlocError, InputError, first_line, fold
from gsmloc_server import extra, limits
from gsmloc_server.address import Address
from gsmloc_server.roster import Presence, Roster

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessage, MQTTMessageInfo
    from paho.mqtt.reasoncodes import ReasonCode

REPEAT_SECONDS = 60
"""States are repeated, so that Home Assistant can expire those of a publisher that died."""
PATIENCE_SECONDS = 10

log = logging.getLogger("gsmloc")


class MqttSink:
    """`mqtt[s]://[user:password@]host[:port][/prefix][?discovery=PREFIX&away-after=SECONDS]`

    With `wait`, a broker that cannot be reached at the start is an error. Later outages are
    always ridden out: each device's state is sent again on reconnection.
    """

    def __init__(
        self, url: str, *, site: str, away_after: float = limits.AWAY_SECONDS, wait: bool = True
    ) -> None:
        extra.require("MQTT", "paho")
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        self._address = address = Address(
            url, {"mqtt": 1883, "mqtts": 8883}, ("discovery", "away-after")
        )
        prefix = unquote(address.path).strip("/") or "gsmloc"
        self._discovery = address.options.get("discovery", "homeassistant").strip("/")
        if not self._discovery or re.search(r"[+#\x00-\x1f]", prefix + self._discovery):
            raise InputError("an MQTT prefix cannot be empty or hold + or #; choose another")
        self._site, self._wait, self._host = site, wait, socket.gethostname()
        self._base = f"{prefix}/{slug(site)}"
        self._status = f"{self._base}/status"
        self._roster = Roster(address.seconds("away-after", away_after), self._tell, self._remove)
        self._announced: set[Presence] = set()
        self._lock = threading.Lock()
        self._answered, self._closing = threading.Event(), threading.Event()
        self._online = self._complained = False
        self._refusal = ""
        self._timer = threading.Thread(target=self._keep_time, daemon=True)

        self._client = client = Client(CallbackAPIVersion.VERSION2, f"gsmloc{os.urandom(8).hex()}")
        if address.user:
            client.username_pw_set(address.user, address.password)
        if address.scheme == "mqtts":
            client.tls_set()
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 15)
        client.on_connect = self._connected
        client.on_connect_fail = client.on_disconnect = self._lost
        client.on_message = self._received

    def __enter__(self) -> Self:
        host, port = self._address.host, self._address.port
        try:
            (self._client.connect if self._wait else self._client.connect_async)(host, port)
        except OSError as error:
            raise GsmlocError(
                f"cannot reach the MQTT broker {self._address} ({first_line(error)}); "
                "check the address, and that it is running"
            ) from None
        self._client.loop_start()
        self._timer.start()
        self._answered.wait(PATIENCE_SECONDS)
        if self._refusal or (self._wait and not self._online):
            self._stop()
            raise GsmlocError(
                f"the MQTT broker {self._address} did not let us in "
                f"({self._refusal or 'no answer'}); check the port, the user and the password"
            )
        return self

    def write(self, block: Estimates) -> None:
        named = [each if each.device else replace(each, device=self._host) for each in block]
        with self._lock:
            self._roster.record(named)

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        if self._online:
            with suppress(RuntimeError):  # the connection broke meanwhile
                self._publish(self._status, "offline").wait_for_publish(PATIENCE_SECONDS)
        self._stop()

    def _stop(self) -> None:
        self._closing.set()
        self._timer.join()
        self._client.disconnect()
        self._client.loop_stop()

    def _keep_time(self) -> None:
        repeated = time.monotonic()
        while not self._closing.wait(0.25):
            with self._lock:
                self._roster.sweep()
                if time.monotonic() - repeated > REPEAT_SECONDS:
                    repeated = time.monotonic()
                    self._tell_all()

    def _connected(self, client: Any, data: Any, flags: Any, reason: ReasonCode, _: Any) -> None:
        if reason.is_failure:
            self._refusal = str(reason).lower()
        else:
            if self._complained:
                log.info("connected to the MQTT broker %s", self._address)
            client.subscribe([(self._status, 1), (f"{self._discovery}/status", 1)])
            with self._lock:
                self._online, self._complained, self._refusal = True, False, ""
                self._start_afresh()
        self._answered.set()

    def _lost(self, *_: Any) -> None:
        self._online = False
        starting = not self._answered.is_set()
        refused_at_start = self._refusal and not self._announced
        if not (self._complained or self._closing.is_set() or refused_at_start):
            self._complained = True
            if not (starting and self._wait):
                log.warning("no connection to the MQTT broker %s; retrying", self._address)
        self._answered.set()

    def _received(self, client: Any, data: Any, message: MQTTMessage) -> None:
        if self._closing.is_set() or message.retain:
            return
        with self._lock:
            if message.topic != self._status and message.payload == b"online":
                self._start_afresh()
            elif message.topic == self._status and message.payload == b"offline":
                # Another publisher for this site has left, but our devices are still tracked.
                self._publish(self._status, "online")

    def _start_afresh(self) -> None:
        self._announced.clear()
        self._publish(self._status, "online")
        self._tell_all()

    def _tell_all(self) -> None:
        for presence in self._roster:
            self._tell(presence)

    def _tell(self, presence: Presence) -> None:
        if not self._online:
            return
        if presence not in self._announced:
            self._announced.add(presence)
            self._announce(presence)
        state = {
            "device": presence.name,
            "status": presence.status,
            "zone": presence.zone,
            "confidence": presence.confidence,
            "time": presence.estimate.time,
        }
        self._publish(self._state_topic(presence), msgspec.json.encode(state))

    def _announce(self, presence: Presence) -> None:
        identifier, topic = self._identifier(presence), self._state_topic(presence)
        config = {
            "name": "Room",
            "unique_id": identifier,
            "state_topic": topic,
            "value_template": "{{ value_json.zone or value_json.status }}",
            "json_attributes_topic": topic,
            "availability_topic": self._status,
            "expire_after": 3 * REPEAT_SECONDS,
            "device": {"identifiers": [identifier], "name": presence.name},
            "origin": {"name": "gsmloc"},
        }
        self._publish(self._config_topic(presence), msgspec.json.encode(config))

    def _remove(self, presence: Presence) -> None:
        self._announced.discard(presence)
        if self._online:
            self._publish(self._config_topic(presence), "")
            self._publish(self._state_topic(presence), "")

    def _publish(self, topic: str, payload: str | bytes) -> MQTTMessageInfo:
        return self._client.publish(topic, payload, qos=1, retain=True)

    def _identifier(self, presence: Presence) -> str:
        return f"gsmloc_{slug(self._site).replace('_', '-')}_{slug(presence.name)}"

    def _state_topic(self, presence: Presence) -> str:
        return f"{self._base}/{slug(presence.name)}/state"

    def _config_topic(self, presence: Presence) -> str:
        return f"{self._discovery}/sensor/{self._identifier(presence)}/config"


def slug(name: str) -> str:
    """A name as one topic level. One that has to change gets a digest, which keeps it distinct."""
    folded = fold(name)
    plain = re.sub(r"[^a-z0-9_-]+", "-", folded)[:64]
    if plain == folded:
        return plain
    return f"{plain}-{hashlib.sha256(folded.encode()).hexdigest()[:8]}".lstrip("-")
