"""A site's devices as the server follows them."""

import time
from collections import Counter, deque
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from gsmloc_core import Estimate, Scan, ScanTable
from gsmloc_core.toolkit import Levels, Unit, natural_key
from gsmloc_server import limits
from gsmloc_server.live.counters import SiteMetrics
from gsmloc_server.live.listeners import Listeners
from gsmloc_server.live.outlets import Outlet
from gsmloc_server.live.roster import Presence, Roster
from gsmloc_server.live.site import LiveSite
from gsmloc_server.messages import Device, Drift, Move, Occupancy
from gsmloc_server.refusal import Refusal


class TrackedSite:
    """Used from the event loop alone, which is what lets the engine do without locks."""

    def __init__(self, live: LiveSite, away_after: float) -> None:
        self.live = live
        self.outlets: Sequence[Outlet] = ()
        self.listeners = Listeners()
        self.history: deque[Move] = deque(maxlen=limits.HISTORY)
        self.roster = Roster(away_after, self._moved, self.listeners.dropped)
        self._metrics = SiteMetrics(live.name)
        self._problems: list[str] = []
        live.on_change = self.listeners.wake

    def track(
        self, blocks: Sequence[ScanTable], unit: Unit | None = None, *, publish: bool = True
    ) -> list[Estimate]:
        """Place all of the scans, or refuse all. Without `publish`, the sinks are not told."""
        self.live.engine.model.check_unit(unit)
        self.check_room([name for scans in blocks for name in scans.devices])
        outlets = self.outlets if publish else ()
        return [estimate for scans in blocks for estimate in self._track(scans, outlets)]

    def check_room(self, devices: Collection[str]) -> None:
        if not self.roster.has_room_for(devices):
            raise Refusal(
                429, f"the site is at its limit of {limits.DEVICES:,} devices; add a server"
            )

    def mismatch(self, estimates: Sequence[Estimate], scans: ScanTable) -> str | None:
        """Why scans like these cannot suit the site, if none of them was placed."""
        placed = any(estimate.zone for estimate in estimates)
        return None if placed else self.live.engine.model.mismatch(scans)

    def sweep(self) -> None:
        """Tell the listeners of silent devices, and of problems that other threads reported."""
        self.roster.sweep()
        if (problems := self.live.problems.all()) != self._problems:
            self._problems = problems
            self.listeners.wake()

    def _track(self, scans: ScanTable, outlets: Sequence[Outlet]) -> list[Estimate]:
        start = time.perf_counter()
        block = self.live.engine.track(scans)
        self._metrics.seconds.observe(time.perf_counter() - start)
        estimates = list(block)
        for presence, row in self.roster.record(estimates).items():
            presence.scan = _detached(scans, row)
            self.listeners.heard(presence)
        self._metrics.scans.inc(len(estimates))
        if unknown := sum(estimate.zone is None for estimate in estimates):
            self._metrics.unknown.inc(unknown)
        for outlet in outlets:
            outlet.write(block)
        return estimates

    def devices(self) -> list[Presence]:
        return sorted(self.roster, key=lambda presence: natural_key(presence.name))

    def device(self, name: str) -> Presence:
        if presence := self.roster.get(name):
            return presence
        raise Refusal(404, f"no device {name!r} has been heard; post a scan of it first")

    def describe(self, presence: Presence) -> Device:
        gain = self.live.engine.gain(presence.name)
        return Device(
            presence.name,
            presence.status,
            presence.zone,
            presence.confidence,
            presence.estimate.time,
            round(presence.age, 3),
            self.drift(presence),
            None if gain is None else round(float(gain), 1),
        )

    def drift(self, presence: Presence) -> Drift:
        drift = self.live.engine.drift(presence.name)
        return Drift(drift.changed, drift.new)

    def occupancy(self) -> Occupancy:
        statuses = Counter(presence.status for presence in self.roster)
        zones = Counter(presence.zone for presence in self.roster if presence.zone)
        empty = dict.fromkeys(self.live.graph.names, 0)
        return Occupancy(empty | zones, statuses["unknown"], statuses["away"])

    def _moved(self, presence: Presence) -> None:
        self.history.append(presence.move())
        self.listeners.moved(presence)


def _detached(scans: ScanTable, row: int) -> Scan:
    """A scan that does not keep its batch in memory, nor the channels that only others heard."""
    levels = scans.levels[row]
    if len(scans) > 1 and 2 * np.count_nonzero(heard := ~np.isnan(levels)) < len(levels):
        return Scan(Levels(tuple(compress(scans.channels, heard.tolist())), levels[heard]))
    return Scan(Levels(scans.channels, levels.copy()))
