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
from gsmloc_server.messages import Move, Status

if TYPE_CHECKING:
    from gsmloc_server.find3.body import Find3Scan


@dataclass(slots=True, eq=False)
class Presence:
    """One device. `heard` is on the monotonic clock, the other times are Unix seconds."""

    name: str
    estimate: Estimate
    heard: float
    first_seen: float
    entered: float
    away: bool = False
    scan: Scan | Find3Scan | None = None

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

    @property
    def last_seen(self) -> float:
        return time.time() - self.age

    def move(self) -> Move:
        return Move(self.name, self.status, self.zone, self.entered)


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
        self._away_after = away_after
        self._moved = moved
        self._dropped = dropped
        self._devices: OrderedDict[str, Presence] = OrderedDict()

    def __iter__(self) -> Iterator[Presence]:
        return iter(self._devices.values())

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

    def _record(self, estimate: Estimate) -> Presence:
        key, now = canonical(estimate.device), time.time()
        if presence := self._devices.get(key):
            changed = presence.away or presence.zone != estimate.zone
            presence.estimate, presence.heard, presence.away = estimate, time.monotonic(), False
            self._devices.move_to_end(key)
        else:
            if len(self._devices) >= limits.DEVICES:
                self._dropped(self._devices.popitem(last=False)[1])
            changed, presence = (
                True,
                Presence(estimate.device, estimate, time.monotonic(), now, now),
            )
            self._devices[key] = presence
        if changed:
            presence.entered = now
            self._moved(presence)
        return presence

    def sweep(self) -> None:
        """Mark the silent devices as away."""
        for presence in self:
            if presence.age < self._away_after:
                break
            if not presence.away:
                presence.away, presence.entered = True, time.time()
                self._moved(presence)
