"""A site's devices as the server follows them."""

import time
from collections import Counter, deque
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from msgspec import structs

from gsmloc_core import Engine, Estimate, Scan, ScanTable
from gsmloc_core.toolkit import Levels, Unit, canonical, natural_key
from gsmloc_server import limits
from gsmloc_server.events import Event
from gsmloc_server.live.alarms import Alarms
from gsmloc_server.live.counters import SiteMetrics
from gsmloc_server.live.listeners import Listeners
from gsmloc_server.live.memory import Memory, carry_over
from gsmloc_server.live.outlets import Outlet
from gsmloc_server.live.records import take_up
from gsmloc_server.live.roster import Presence, Roster
from gsmloc_server.live.site import LiveSite
from gsmloc_server.live.timeline import Timed, Timelines
from gsmloc_server.live.visits import Visits
from gsmloc_server.live.zones import Zones
from gsmloc_server.messages import Device, Drift, Move, Occupancy
from gsmloc_server.refusal import Refusal
from gsmloc_server.store import Changes, StoredSite

LATE = "the scans are late or were sent before, so they changed nothing; check the device's clock"


@dataclass(frozen=True, slots=True)
class Late(Estimate):
    """The answer to a late scan or a duplicate, from that scan alone."""


class TrackedSite:
    """Used from the event loop alone, which is what lets the engine do without locks.

    Of a server's workers, the `first` tells the sinks what concerns the whole site.
    """

    def __init__(
        self, live: LiveSite, stored: StoredSite, away_after: float, *, first: bool = True
    ) -> None:
        self.live, self.stored = live, stored
        self.outlets: Sequence[Outlet] = ()
        self.listeners = Listeners()
        self.history: deque[Move] = deque(maxlen=limits.HISTORY)
        self.roster = Roster(away_after, self._moved, self.listeners.dropped)
        self.alarms = Alarms(live.name, live.problems, self.notify if first else lambda _: None)
        self._first = first
        self._memory = Memory(stored)
        self._metrics = SiteMetrics(live.name)
        self._problems: list[str] = []
        self._unreviewed: set[Presence] = set()
        live.on_change, live.on_engine = self.listeners.wake, self._change_engine
        self._restore()

    def track(
        self, blocks: Sequence[ScanTable], unit: Unit | None = None, *, strangers: bool = False
    ) -> list[Estimate]:
        """Place all of the scans, or refuse all. `strangers` are neither stored nor published."""
        model = self.live.engine.model
        model.check_unit(unit)
        self.check_room([name for scans in blocks for name in scans.devices])
        timelines = Timelines(self.roster.get)
        timed = (Timed.of(scans, timelines, model.calibration.period) for scans in blocks)
        return [each for part in timed for each in self.place(part, timelines, strangers=strangers)]

    def place(
        self, timed: Timed, timelines: Timelines, *, strangers: bool = False
    ) -> list[Estimate]:
        """An estimate for each scan. Only those that are on time change anything."""
        late = np.isnan(timed.times)
        if not np.count_nonzero(late):
            return self._track(timed, timelines, strangers) if len(late) else []
        on_time = iter(
            self.place(timed.take(np.flatnonzero(~late)), timelines, strangers=strangers)
        )
        alone = Engine(self.live.engine.model).track(timed.scans[late])
        others = (Late(e.zone, e.confidence, e.raw, e.time, e.device) for e in alone)
        return [next(others if is_late else on_time) for is_late in late.tolist()]

    def check_room(self, devices: Collection[str]) -> None:
        if not self.roster.has_room_for(devices):
            raise Refusal(429, f"the site is at its limit of {limits.DEVICES:,} devices")

    def mismatch(self, estimates: Sequence[Estimate], scans: ScanTable) -> str | None:
        """Why scans like these were of no use, if none of them was."""
        if estimates and all(isinstance(estimate, Late) for estimate in estimates):
            return LATE
        placed = any(estimate.zone for estimate in estimates)
        return None if placed else self.live.engine.model.mismatch(scans)

    def sweep(self) -> None:
        """Store what is new. Tell of silent devices, and of problems that other threads found."""
        self.roster.sweep()
        self._memory.flush()
        for outlet in self.outlets:
            outlet.check()
        if (problems := self.live.problems.all()) != self._problems:
            self._problems = problems
            self.listeners.wake()

    def review(self) -> int:
        """Store what the adapter has learned, and raise or clear the alarms. Returns the number of
        devices that it took in."""
        heard, self._unreviewed = [each for each in self._unreviewed if each.visits], set()
        for presence in heard:
            if (learned := self._learned(presence)) != (presence.drift, presence.gain):
                presence.drift, presence.gain = learned
                self._memory.note(presence)
        if heard:
            self._memory.save(self.live.engine, (presence.name for presence in heard))
        self.alarms.review(self.roster, self.live.channels)
        return len(heard) + len(self.roster) // 20

    def devices(self) -> list[Presence]:
        return sorted(self.roster, key=lambda presence: natural_key(presence.name))

    def device(self, name: str) -> Presence:
        if presence := self.roster.get(name):
            return presence
        raise Refusal(404, f"no device {name!r} has been heard; post a scan of it first")

    def describe(self, presence: Presence) -> Device:
        return Device(
            presence.name,
            presence.status,
            presence.zone,
            presence.confidence,
            presence.estimate.time,
            round(presence.age, 3),
            *self._learned(presence),
            "wrong" if presence.timeline and presence.timeline.wrong else "ok",
            self.live.name,
        )

    def drift(self, presence: Presence) -> Drift:
        return self._learned(presence)[0]

    def occupancy(self) -> Occupancy:
        statuses = Counter(presence.status for presence in self.roster)
        zones = Counter(presence.zone for presence in self.roster if presence.zone)
        empty = dict.fromkeys(self.live.graph.names, 0)
        return Occupancy(empty | zones, statuses["unknown"], statuses["away"])

    def depart(self, presence: Presence) -> None:
        """It has been heard at another site."""
        presence.remote, presence.since = False, None
        if presence.visits:
            presence.visits.end()
        self.roster.leave(presence)
        self._memory.note(presence)

    def forget(self, device: str) -> Future[None]:
        """Drop all that is known of a device here. The store's part is done with the future."""
        self._drop(device)
        self.notify(Event("forgotten", self.live.name, time.time(), device))
        return self._memory.forget(device)

    def follow(self, changes: Changes) -> None:
        """Take in what other servers have stored."""
        for name in changes.forgotten(presence.name for presence in self.roster):
            # More of it may have been stored or published from here meanwhile.
            (self.forget if self.device(name).visits else self._drop)(name)
        for record in sorted(changes.presences, key=lambda record: record.heard):
            known = self.roster.get(record.device)
            if known and record.heard < known.last_seen - 1e-5:
                continue
            if known and known.visits:
                self._memory.flush()
            before = known and (known.away, known.zone)
            presence = take_up(record, self.roster, self.live.graph.names)
            presence.remote = True
            presence.away |= presence.age >= self.roster.away_after
            if before == (presence.away, presence.zone):
                self.listeners.heard(presence)
            else:
                self._moved(presence)

    def notify(self, event: Event) -> None:
        for outlet in self.outlets:
            outlet.notify(event)

    def _track(self, timed: Timed, timelines: Timelines, strangers: bool) -> list[Estimate]:
        scans, start = timed.scans, time.perf_counter()
        engine = self.live.strangers_engine if strangers else self.live.engine
        block = engine.track(replace(scans, times=timed.engine_times))
        self._metrics.seconds.observe(time.perf_counter() - start)
        block.times = timed.times
        estimates = list(block)
        for estimate, answer in zip(estimates, block.answers.tolist(), strict=True):
            presence = self.roster.heard(estimate.device)
            presence.remote, presence.stranger = False, strangers
            if strangers:
                presence.visits = presence.since = None
            else:
                (presence.visits or self._take_over(presence)).add(estimate, answer)
        for presence, row in self.roster.record(estimates).items():
            presence.scan, presence.offline = _detached(scans, row), scans.offline
            presence.timeline = timelines[canonical(presence.name)]
            self._memory.note(presence)
            self._unreviewed.add(presence)
            self.listeners.heard(presence)
        self._metrics.scans.inc(len(estimates))
        if unknown := sum(estimate.zone is None for estimate in estimates):
            self._metrics.unknown.inc(unknown)
        for outlet in () if strangers else self.outlets:
            outlet.write(block)
        return estimates

    def _take_over(self, presence: Presence) -> Visits:
        presence.visits = visits = Visits(presence.name, self.roster.away_after)
        if presence.since and presence.estimate.time:
            visits.resume(presence.estimate.zone, presence.since, presence.estimate.time)
        return visits

    def _learned(self, presence: Presence) -> tuple[Drift, float | None]:
        if not (presence.visits or presence.stranger):
            return presence.drift, presence.gain
        engine = self.live.strangers_engine if presence.stranger else self.live.engine
        drift, gain = engine.drift(presence.name), engine.gain(presence.name)
        return Drift(drift.changed, drift.new), None if gain is None else round(float(gain), 1)

    def _moved(self, presence: Presence) -> None:
        self.history.append(presence.move())
        self.listeners.moved(presence)
        if not (presence.remote or presence.stranger):
            if presence.away:
                self._memory.note(presence)
            for event in presence.events(self.live.name):
                self.notify(event)

    def _drop(self, device: str) -> None:
        key = canonical(device)
        if presence := self.roster.remove(device):
            self._unreviewed.discard(presence)
            self.listeners.dropped(presence)
        self._rewrite_history([move for move in self.history if canonical(move.device) != key])
        if self.live.trained:
            self.live.strangers_engine.forget(device)
            self.live.engine.forget(device)
            self._memory.save(self.live.engine, ())

    def _restore(self) -> None:
        if not self.live.trained:
            return
        renamed = self._memory.restore(self.live.engine)
        records = self.stored.presences(limits.DEVICES)
        for record in records:
            zone = record.zone and renamed.get(record.zone, record.zone)
            presence = take_up(record._replace(zone=zone), self.roster, self.live.graph.names)
            presence.remote = not self._first
        self.history.extend(sorted((each.move() for each in self.roster), key=lambda m: m.time))
        self._memory.rename(renamed, first=self._first)
        self._memory.save(self.live.engine, ())

    def _change_engine(self, old: Engine | None, new: Engine) -> None:
        """The devices keep their zones, under today's names, and what the adapter has learned."""
        renamed = {}
        if old:
            carry_over(old.to_state(), new)
            renamed = Zones.of(old).renamed_in(Zones.of(new))
        self._memory.flush()
        self._memory.rename(renamed, first=self._first)
        self._memory.save(new, ())
        names = new.graph.names
        for presence in self.roster:
            zone = (estimate := presence.estimate).zone and renamed.get(
                estimate.zone, estimate.zone
            )
            zone, confidence = (zone, estimate.confidence) if zone in names else (None, 0.0)
            presence.estimate = Estimate(
                zone, confidence, zone, estimate.time, presence.name, names
            )
            if presence.visits:
                presence.visits.settle(renamed)
            self.listeners.heard(presence)
        for before, after in renamed.items():
            self.notify(Event("renamed", self.live.name, time.time(), zone=after, was=before))
        self._rewrite_history(
            [structs.replace(m, zone=m.zone and renamed.get(m.zone, m.zone)) for m in self.history]
        )

    def _rewrite_history(self, moves: list[Move]) -> None:
        self.history.clear()
        self.history.extend(moves)


def _detached(scans: ScanTable, row: int) -> Scan:
    """A scan that does not keep its batch in memory, nor the channels that only others heard."""
    levels = scans.levels[row]
    if len(scans) > 1 and 2 * np.count_nonzero(heard := ~np.isnan(levels)) < len(levels):
        return Scan(Levels(tuple(compress(scans.channels, heard.tolist())), levels[heard]))
    return Scan(Levels(scans.channels, levels.copy()))
