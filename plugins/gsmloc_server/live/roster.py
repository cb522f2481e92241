"""Where each device is now, and who has fallen silent."""

from __future__ import annotations

import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from gsmloc_core import Estimate, Scan
from gsmloc_core.toolkit import canonical
from gsmloc_server import limits
from gsmloc_server.events import Event
from gsmloc_server.messages import Drift, Move, Status

if TYPE_CHECKING:
    from gsmloc_server.find3.body import Find3Scan
    from gsmloc_server.live.timeline import Timeline
    from gsmloc_server.live.visits import Visits

RECENT_SCANS = 20


@dataclass(slots=True, eq=False)
class Presence:
    """One device. `heard` is on the monotonic clock; `first_seen` and `last_seen` are by the
    server's, and `entered` is a scan's time."""

    name: str
    estimate: Estimate
    heard: float
    first_seen: float
    last_seen: float
    entered: float = 0.0
    away: bool = False
    left: str | None = None
    """The zone before its latest move."""
    recent: str = ""
    """Its latest scans: `?` for one that was unknown, and otherwise `.`."""

    # The rest is only for a served site.
    scan: Scan | Find3Scan | None = None
    timeline: Timeline | None = None
    visits: Visits | None = None
    """Set while this process has the device's tracker."""
    since: float | None = None
    """Otherwise, the start of its open visit in the store."""
    remote: bool = False
    """Another server or worker speaks for it."""
    stranger: bool = False
    """Nobody asked for it to be tracked, so it reaches neither the store nor a sink."""
    origin: str | None = None
    """The first site at which it was heard, if it roams."""
    offline: frozenset[str] = frozenset()
    drift: Drift = Drift((), ())  # noqa: RUF009
    gain: float | None = None

    @property
    def zone(self) -> str | None:
        return None if self.away else self.estimate.zone

    @property
    def status(self) -> Status:
        return "away" if self.away else "unknown" if self.zone is None else "present"

    @property
    def confidence(self) -> float:
        return 0.0 if self.away else round(self.estimate.confidence, 4)

    @property
    def age(self) -> float:
        return time.monotonic() - self.heard

    def move(self) -> Move:
        return Move(self.name, self.status, self.zone, self.entered)

    def events(self, site: str) -> Iterator[Event]:
        """Those of its latest move."""
        if self.left:
            yield Event("left", site, self.entered, self.name, self.left)
        if self.away:
            yield Event("away", site, self.entered, self.name)
        elif self.zone:
            yield Event("entered", site, self.entered, self.name, self.zone)


class Roster:
    """Devices, the longest silent first. Age goes by arrival, since a device's clock may be wrong.

    `moved` is told each change of zone or status, `dropped` each device that makes room.
    """

    def __init__(
        self,
        away_after: float,
        moved: Callable[[Presence], None],
        dropped: Callable[[Presence], None],
    ) -> None:
        self.away_after = away_after
        self._moved = moved
        self._dropped = dropped
        self._devices: OrderedDict[str, Presence] = OrderedDict()

    def __iter__(self) -> Iterator[Presence]:
        return iter(self._devices.values())

    def __len__(self) -> int:
        return len(self._devices)

    def get(self, name: str) -> Presence | None:
        return self._devices.get(canonical(name))

    def has_room_for(self, names: Collection[str]) -> bool:
        """Whether these devices fit without dropping one that is still being heard."""
        excess = len(self._devices) + len(names) - limits.DEVICES
        if excess > 0:
            excess -= len(names) - sum(
                key not in self._devices for key in set(map(canonical, names))
            )
        return excess <= 0 or excess <= sum(presence.away for presence in self)

    def record(self, estimates: Sequence[Estimate]) -> dict[Presence, int]:
        """Take estimates in order. Gives the devices among them, each with its last row."""
        latest = {self._record(estimate): row for row, estimate in enumerate(estimates)}
        if len(estimates) > 1:
            for presence in latest:  # its beliefs are a view, which would keep the batch alive
                estimate = presence.estimate
                presence.estimate = replace(estimate, beliefs=copy(estimate.beliefs))
        return latest

    def heard(self, name: str) -> Presence:
        """The device, as the one heard last. A new one is away until it is given an estimate."""
        key, now = canonical(name), time.time()
        if presence := self._devices.get(key):
            self._devices.move_to_end(key)
            presence.heard, presence.last_seen = time.monotonic(), now
            return presence
        if len(self._devices) >= limits.DEVICES:
            oldest = next((each for each in self if each.away), next(iter(self)))
            self._dropped(self._devices.pop(canonical(oldest.name)))
        nowhere = Estimate(None, 0.0, None, None, name)
        self._devices[key] = Presence(name, nowhere, time.monotonic(), now, now, away=True)
        return self._devices[key]

    def leave(self, presence: Presence) -> None:
        """It has been away since its last scan."""
        if not presence.away:
            presence.left, presence.away = presence.zone, True
            presence.entered = presence.estimate.time or presence.last_seen
            self._moved(presence)

    def remove(self, name: str) -> Presence | None:
        return self._devices.pop(canonical(name), None)

    def sweep(self) -> None:
        """Mark the silent devices as away."""
        for presence in self:
            if presence.age < self.away_after:
                break
            self.leave(presence)

    def _record(self, estimate: Estimate) -> Presence:
        presence = self.heard(estimate.device)
        away, zone = presence.away, presence.zone
        presence.estimate, presence.away = estimate, False
        recent = "" if away else presence.recent[1 - RECENT_SCANS :]
        presence.recent = recent + ("." if estimate.zone else "?")
        if away or zone != estimate.zone:
            presence.left, presence.entered = zone, estimate.time or presence.last_seen
            self._moved(presence)
        return presence
