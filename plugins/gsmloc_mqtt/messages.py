"""MQTT messages, from a broker or from a log of one."""

from __future__ import annotations

import logging
import math
import queue
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from gsmloc_core.toolkit import PATIENCE_SECONDS, Broker, text_blocks

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessage
    from paho.mqtt.reasoncodes import ReasonCode

BACKLOG = 100_000
LONGEST_PAYLOAD = 4_096
IDLE_SECONDS = 0.2

_LINE = re.compile(r"\s*(?:(\d{4}[\d.:T+Z-]+)\s+)?([^\s{][^{]*)\s(\{.*|\S+)\s*")

log = logging.getLogger("gsmloc")


class Message(NamedTuple):
    time: float
    """When it arrived, in Unix seconds; NaN if a log does not say."""
    topic: str
    payload: str
    retained: bool = False
    """Whether the broker had kept it from some earlier time."""


class Subscription:
    """A broker's messages on some topics, across outages. None means that nothing is arriving."""

    def __init__(self, broker: Broker, topics: Sequence[str]) -> None:
        self._broker, self._topics = broker, topics
        self._arrived: queue.Queue[Message] = queue.Queue(BACKLOG)
        self._answered = threading.Event()
        self._closed = self._overflowed = False

    def open(self) -> None:
        client = self._broker.client
        client.on_subscribe = self._subscribed
        topics = [(topic, 0) for topic in self._topics]
        self._broker.connect(lambda: client.subscribe(topics), self._received)
        self._answered.wait(PATIENCE_SECONDS)

    def close(self) -> None:
        self._closed = True
        self._broker.close()

    def __iter__(self) -> Iterator[Message | None]:
        while not self._closed:
            try:
                yield self._arrived.get(timeout=IDLE_SECONDS)
            except queue.Empty:
                yield None

    def _subscribed(self, client: Any, data: Any, id: int, codes: list[ReasonCode], _: Any) -> None:
        for topic, code in zip(self._topics, codes, strict=False):
            if code.is_failure:
                log.warning("the MQTT broker does not let this user read %s", topic)
        self._answered.set()

    def _received(self, message: MQTTMessage) -> None:
        if len(message.payload) > LONGEST_PAYLOAD:
            return
        payload = message.payload.decode(errors="replace")
        try:
            self._arrived.put_nowait(Message(time.time(), message.topic, payload, message.retain))
        except queue.Full:
            if not self._overflowed:
                log.warning("MQTT messages come faster than they are used; dropping some")
            self._overflowed = True


def read_log(source: str) -> Iterator[Message]:
    """The lines of `mosquitto_sub -F '%U %t %p'`. Any other line is skipped."""
    # A broker's other topics may carry any bytes.
    for block in text_blocks(source, errors="replace"):
        for line in block.split("\n"):
            if message := parse_line(line):
                yield message


def parse_line(line: str) -> Message | None:
    if len(line) > LONGEST_PAYLOAD or not (match := _LINE.fullmatch(line.strip())):
        return None
    stamp, topic, payload = match.groups()
    return Message(_seconds(stamp), topic.rstrip(), payload)


def _seconds(stamp: str | None) -> float:
    """Unix seconds, or the ISO 8601 of `%I`."""
    if not stamp:
        return math.nan
    try:
        seconds = float(stamp)
    except ValueError:
        with suppress(ValueError):
            return datetime.fromisoformat(stamp).timestamp()
        return math.nan
    return seconds if seconds < 1e11 else math.nan
