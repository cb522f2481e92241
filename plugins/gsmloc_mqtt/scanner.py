"""What the scanners share: a broker or a log, and only the devices that were asked for."""

from __future__ import annotations

import logging
import math
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple

import msgspec

from gsmloc_core import InputError, Reading, ReadingScanner, ScannerError, Status
from gsmloc_core.toolkit import Broker, redacted, text_blocks
from gsmloc_mqtt.devices import HeardDevices, WantedDevices, is_shared, public_id
from gsmloc_mqtt.messages import Message, Subscription, parse_line, read_log

Seconds = Annotated[float, msgspec.Meta(gt=0)]

PLAUSIBLE_DBM = (-157, 0)
NO_READING = -127
UNHEARD_SECONDS = 60.0
MAX_OFFLINE_WARNINGS = 20
RECORD_COMMAND = "mosquitto_sub -F '%U %t %p'"

log = logging.getLogger("gsmloc")


class Report(NamedTuple):
    """One level, of a device that may not have been asked for."""

    ids: Sequence[str]
    """All that the device is known by, the most lasting first."""
    channel: str
    level: float
    time: float


class MqttScanner(ReadingScanner):
    """The target is `mqtt[s]://[user:password@]host[:port][/prefix]`, a log or `-`."""

    name: ClassVar[str]
    prefix: ClassVar[str]
    """What the topics start with, unless the URL says otherwise."""
    topics: ClassVar[Sequence[str]]

    def __init__(self, target: str = "", *, devices: Sequence[str] = (), listen: Seconds = 15):
        if not target:
            raise InputError(f"name a broker or a log, as in {self.name}:mqtt://HOST")
        self._url = target if "://" in target else ""
        self.target = str(Broker(self._url).address) if self._url else target
        if not (self._url or target == "-" or Path(target).exists()):
            shown = redacted(f"{self.name}://{target}").partition("://")[2]
            raise InputError(f"{shown}: no such file; for a broker, type {self.name}:mqtt://HOST")
        self.live = bool(self._url) or not Path(target).is_file()
        self.wanted, self._listen = WantedDevices(devices), listen
        self._subscription: Subscription | None = None
        self._warned_offline: set[str] = set()

    @abstractmethod
    def decode(self, message: Message) -> Report | Status | None:
        """What a message says. It may raise `msgspec.DecodeError`."""

    @classmethod
    def claims(cls, path: Path) -> bool:
        try:
            lines = next(text_blocks(path, errors="replace"), "")[: 1 << 16].split("\n")
        except InputError:
            return False
        scanner = cls(str(path))
        messages = filter(None, (parse_line(line) for line in lines if "{" in line))
        return any(isinstance(scanner._read(message), Report) for message in messages)

    def open(self) -> None:
        if self._url:
            broker = Broker(self._url)
            prefix = broker.prefix or self.prefix
            topics = [f"{prefix}/{topic}" if prefix else topic for topic in self.topics]
            self._subscription = Subscription(broker, topics)
            self._subscription.open()
        if not self.wanted.ids:
            self._list_devices()
        for id in filter(is_shared, self.wanted.ids):
            log.warning("many devices share the id %s; track a beacon or an enrolled phone", id)

    def close(self) -> None:
        if self._subscription:
            self._subscription.close()

    def readings(self) -> Iterator[Reading | Status]:
        reported = found = False
        overdue = time.monotonic() + UNHEARD_SECONDS if self.live else math.inf
        for message in self._messages():
            report = message and self._read(message)
            if isinstance(report, Report):
                reported = True
                if name := self.wanted.name(report.ids):
                    found = True
                    yield Reading(self._time(report), name, report.channel, report.level)
            elif report:
                if not report.online:
                    self._warn_of_offline(report.channel)
                yield report
            if self.live and time.monotonic() > overdue:
                overdue = math.inf
                self._warn_of_unheard()
        if self._url:
            return
        if not found:
            raise InputError(self._unheard() if reported else self._silence())
        self._warn_of_unheard()

    def _messages(self) -> Iterable[Message | None]:
        if not self._url:
            return read_log(self.target)
        if self._subscription is None:
            raise ScannerError(f"{self.name} is not open; use it in a `with` block")
        return self._subscription

    def _read(self, message: Message) -> Report | Status | None:
        try:
            report = self.decode(message)
        except (msgspec.DecodeError, RecursionError):
            return None
        if not isinstance(report, Report):
            return report
        low, high = PLAUSIBLE_DBM
        is_level = low < report.level < high and report.level != NO_READING
        return report if is_level and not message.retained else None

    def _time(self, report: Report) -> float:
        if not math.isnan(report.time):
            return report.time
        if self.live:
            return time.time()
        raise InputError(f"{self.target} has a report without a time; record with {RECORD_COMMAND}")

    def _list_devices(self) -> None:
        heard, end = HeardDevices(), time.monotonic() + self._listen
        if self.live:
            log.info("Listening for %g s, since no device is named...", self._listen)
        for message in self._messages():
            if isinstance(report := message and self._read(message), Report):
                heard.add(report.ids[0], report.channel, report.level)
            if self.live and time.monotonic() > end:
                break
        if not (ids := heard.ids()):
            raise InputError(self._silence())
        log.info("%s", heard.table())
        raise InputError(
            f"name the devices to track: add ?devices={ids[0]} to the source, "
            "or ?devices=NAME=ID,NAME=ID for names of your own"
        )

    def _warn_of_offline(self, channel: str) -> None:
        if channel not in self._warned_offline and len(self._warned_offline) < MAX_OFFLINE_WARNINGS:
            self._warned_offline.add(channel)
            log.warning(
                "the receiver %s is offline; tracking does without it, but a survey needs it on",
                public_id(channel),
            )

    def _warn_of_unheard(self) -> None:
        if self.wanted.unheard:
            log.warning("%s", self._unheard())

    def _unheard(self) -> str:
        return (
            f"{self.target} has no report of {', '.join(self.wanted.unheard)}; "
            "leave out ?devices= to list what is heard"
        )

    def _silence(self) -> str:
        if not self._url:
            return f"{self.target} has no {self.name} report; record with {RECORD_COMMAND}"
        return (
            f"no {self.name} report came from {self.target} in {self._listen:g} s; check that "
            "the receivers use this broker and this prefix, or wait longer with ?listen=SECONDS"
        )


def receiver_status(receiver: str, payload: str) -> Status | None:
    """A room receiver's greeting, or its will."""
    online = {"online": True, "offline": False}.get(payload.strip().lower())
    return None if online is None else Status(f"rx:{receiver}", online)
