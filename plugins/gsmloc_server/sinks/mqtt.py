"""Publishes zone changes to an MQTT broker, in the form that Home Assistant discovers."""

from __future__ import annotations

import os
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from gsmloc_core import Estimates, InputError, Sink
from gsmloc_core.toolkit import Broker, topic_prefix
from gsmloc_server import limits
from gsmloc_server.events import Event
from gsmloc_server.live.roster import Presence, Roster
from gsmloc_server.messages import Status
from gsmloc_server.sinks.sensors import Sensors, slug

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessage, MQTTMessageInfo

REPEAT_SECONDS = 60
"""States are repeated, so that Home Assistant can expire those of a publisher that died."""
ROLL_CALL_SECONDS = 2
SETTLE_SECONDS = 1
PATIENCE_SECONDS = 10


class State(msgspec.Struct):
    device: str
    status: Status
    zone: str | None
    confidence: float
    time: float | None
    site: str = ""


class MqttSink(Sink[Estimates]):
    """`mqtt[s]://[user:password@]host[:port][/prefix][?discovery=PREFIX&away-after=SECONDS]`

    With `wait`, a broker that cannot be reached at the start is an error. Later outages are
    always ridden out: each device's state is sent again on reconnection.

    The broker retains the states of publishers that have gone, this one's last run included. So a
    roll call comes before each `online`: the site's publishers repeat their states, and a device
    that none of them has is set to away.
    """

    def __init__(
        self, url: str, *, site: str, away_after: float = limits.AWAY_SECONDS, wait: bool = True
    ) -> None:
        super().__init__(url)
        self._broker = broker = Broker(url, ("discovery", "away-after"))
        self._discovery = topic_prefix(broker.address.options.get("discovery", "homeassistant"))
        if not self._discovery:
            raise InputError("the discovery prefix cannot be empty; choose one")
        self._site, self._wait, self._host = site, wait, socket.gethostname()
        self._base = f"{broker.prefix or 'gsmloc'}/{slug(site)}"
        self._status, self._roll_call = f"{self._base}/status", f"{self._base}/roll-call"
        away_after = broker.address.seconds("away-after", away_after)
        self._roster = Roster(away_after, self._tell, self._remove)
        self._sensors = Sensors(self._discovery, self._base, site)
        self._announced: set[Presence] = set()
        self._arrived: dict[str, float] = {}
        """When each roaming device's sensor is to be checked."""
        self._has_retained = False
        self._orphans: dict[str, bytes] = {}
        """By topic, the away state of each device that no publisher has."""
        self._caller = os.urandom(8).hex().encode()
        self._roll_call_ends: float | None = None
        self._lock = threading.Lock()
        self._available, self._closing = threading.Event(), threading.Event()
        self._timer = threading.Thread(target=self._keep_time, daemon=True)
        broker.client.will_set(self._status, "offline", qos=1, retain=True)

    def open(self) -> None:
        self._broker.connect(self._connected, self._received, wait=self._wait)
        self._timer.start()
        if self._broker.online:
            self._available.wait(PATIENCE_SECONDS)

    def write(self, block: Estimates) -> None:
        named = [each if each.device else replace(each, device=self._host) for each in block]
        with self._lock:
            self._roster.record(named)

    def notify(self, event: Event) -> None:
        with self._lock:
            if self._broker.online:
                self._broker.client.publish(f"{self._base}/events", msgspec.json.encode(event), 1)
            device = event.device or ""
            presence = self._roster.get(device)
            if event.event == "away" and presence:
                self._roster.leave(presence)
            elif event.event == "arrived" and event.origin:
                self._sensors.arrive(device, event.origin)
                self._arrived[device] = time.monotonic() + SETTLE_SECONDS
                self._announced -= {presence}
            elif event.event == "forgotten":
                self._announced -= {self._roster.remove(device)}
                self._clear(device)
            elif event.event == "renamed":
                for each in [each for each in self._roster if each.zone == event.was]:
                    each.estimate = replace(each.estimate, zone=event.zone)
                    self._tell(each)

    def close(self) -> None:
        with self._lock:
            self._closing.set()
        self._timer.join()
        if self._broker.online:
            with suppress(RuntimeError):  # the connection broke meanwhile
                self._publish(self._status, "offline").wait_for_publish(PATIENCE_SECONDS)
        self._broker.close()

    def _keep_time(self) -> None:
        repeated = time.monotonic()
        while not self._closing.wait(0.25):
            with self._lock:
                self._roster.sweep()
                self._check_arrivals()
                if self._roll_call_ends is not None:
                    if time.monotonic() > self._roll_call_ends:
                        self._end_roll_call()
                elif time.monotonic() - repeated > REPEAT_SECONDS:
                    repeated = time.monotonic()
                    self._tell_all()
                    self._tell_orphans()

    def _check_arrivals(self) -> None:
        """A site that the device has just passed through may have claimed its sensor last."""
        for device in [name for name, due in self._arrived.items() if due < time.monotonic()]:
            del self._arrived[device]
            if (presence := self._roster.get(device)) and self._sensors.is_elsewhere(device):
                self._announced.discard(presence)
                self._tell(presence)

    def _connected(self) -> None:
        topics = (self._status, self._roll_call, f"{self._discovery}/status", self._sensors.topics)
        self._broker.client.subscribe([(topic, 1) for topic in topics])
        with self._lock:
            self._start_afresh()

    def _received(self, message: MQTTMessage) -> None:
        topic, payload = message.topic, bytes(message.payload)
        with self._lock:
            if self._closing.is_set():
                return
            if topic.endswith("/state"):
                self._note_state(topic, payload, retained=message.retain)
            elif topic.endswith("/config"):
                self._sensors.note(topic, payload)
            elif message.retain:
                return
            elif topic == self._roll_call and payload != self._caller:
                self._tell_all()
            elif topic == self._roll_call:
                self._announce_all()  # our own call comes back after all that was retained
                if not self._orphans:
                    self._end_roll_call()
            elif topic == self._status:
                if payload == b"offline":  # another publisher for this site has left
                    self._start_roll_call()
            elif payload == b"online":  # Home Assistant has started
                self._start_afresh()

    def _note_state(self, topic: str, payload: bytes, *, retained: bool) -> None:
        if not retained:
            if self._orphans.get(topic) != payload:
                self._orphans.pop(topic, None)
        elif len(self._orphans) < limits.DEVICES:
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                state = msgspec.json.decode(payload, type=State)
                if not self._roster.get(state.device):
                    away = State(state.device, "away", None, 0.0, state.time, self._site)
                    self._orphans[topic] = msgspec.json.encode(away)

    def _start_afresh(self) -> None:
        self._announced.clear()
        self._start_roll_call()
        self._tell_all()

    def _start_roll_call(self) -> None:
        self._orphans.clear()
        self._roll_call_ends = time.monotonic() + ROLL_CALL_SECONDS
        self._broker.client.subscribe(f"{self._base}/+/state")  # each time, the retained ones come
        self._broker.client.publish(self._roll_call, self._caller, qos=1)

    def _end_roll_call(self) -> None:
        if self._roll_call_ends is not None and self._broker.online:
            self._roll_call_ends = None
            self._announce_all()
            self._tell_orphans()
            self._publish(self._status, "online")
            self._available.set()

    def _announce_all(self) -> None:
        self._has_retained = True
        for presence in self._roster:
            self._announce(presence)

    def _tell_all(self) -> None:
        for presence in self._roster:
            self._tell(presence)

    def _tell_orphans(self) -> None:
        if self._broker.online:
            for topic, state in self._orphans.items():
                self._publish(topic, state)

    def _tell(self, presence: Presence) -> None:
        if not self._broker.online:
            return
        topic, moment = self._sensors.state_topic(presence.name), presence.estimate.time
        self._orphans.pop(topic, None)
        place = presence.status, presence.zone, presence.confidence
        state = State(presence.name, *place, moment, self._site)
        self._publish(topic, msgspec.json.encode(state))
        self._announce(presence)

    def _announce(self, presence: Presence) -> None:
        """Not before the retained sensors are known, since the device may have one."""
        if self._has_retained and presence not in self._announced:
            self._announced.add(presence)
            if not (presence.away and self._sensors.is_elsewhere(presence.name)):
                self._publish(*self._sensors.claim(presence.name, 3 * REPEAT_SECONDS))

    def _remove(self, presence: Presence) -> None:
        self._announced.discard(presence)
        self._clear(presence.name)

    def _clear(self, device: str) -> None:
        """Also while the broker is away: the client sends these when it is back."""
        self._orphans.pop(state := self._sensors.state_topic(device), None)
        for topic in (*self._sensors.release(device), state):
            self._publish(topic, "")

    def _publish(self, topic: str, payload: str | bytes) -> MQTTMessageInfo:
        return self._broker.client.publish(topic, payload, qos=1, retain=True)
