"""Turns readings that arrive singly into scans, one for each device and window.

Only the readings' own times decide what a scan holds, so a log gives what the live run gave.

A given window is a step of the clock: with 2 s, a scan is the mean of each channel's readings
between two even seconds. Otherwise it follows the device's *period*, the time in which most of its
channels report again. A window then opens with a reading and lasts half a period, so that it ends
in the pause between two rounds of reports. A channel that is not yet due keeps its last level, so
that scans are whole when receivers take turns. Each kind of channel (`wifi:`, `ble:`) has its own
period, and the shortest sets the window.
"""

from __future__ import annotations

import math
from bisect import bisect
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress
from statistics import median_low
from string import hexdigits
from typing import NamedTuple

import numpy as np

from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import canonical
from gsmloc_core.data.scans import Levels, Scan

WARM_UP = 6.0
"""Seconds for which a new device's readings may wait until they show its period."""
SHORTEST_WARM_UP = 2.0
LONGEST_WINDOW = 3.0
FIRST_PERIOD = 12.0
"""It stands in until a channel has reported twice."""
SHORTEST_PERIOD = 0.02
"""A quicker repeat is the same packet again."""
LONGEST_PERIOD = 120.0
"""A slower repeat is a return after an absence."""
OVERDUE = 1.25
"""Periods after which a silent channel is not heard."""
INTERVALS = 64
"""How many of a channel's latest intervals show its period."""

MAX_DEVICES = 5_000
MAX_OFFLINE = 1_000
MAX_KEPT = 200_000
MAX_KEPT_FOR_A_DEVICE = 20_000
"""Channels and waiting readings. Past a limit, devices give their last scan and are forgotten."""
_READINGS_BETWEEN_CHECKS = 10_000


class Reading(NamedTuple):
    """One channel's level for one device, at a time in Unix seconds. NaN is "not heard"."""

    time: float
    device: str
    channel: str
    level: float
    zone: str = ""


class Status(NamedTuple):
    """Whether a channel's receiver works. Scans mask it from "offline" until its next reading."""

    channel: str
    online: bool


class Gather:
    """Push readings in, and take the scans that they complete. Use it from one thread at a time.

        gather = Gather()
        scans = gather.add(Reading(time, "phone", "rx:hall", -71), now=monotonic())
        scans = gather.advance(monotonic())  # live, a few times a second
        scans = gather.flush()  # at the end

    A scan has the time of its first reading, and never mixes two zones' readings.
    """

    def __init__(self, window: float | None = None, max_devices: int = MAX_DEVICES) -> None:
        """`window` is in seconds. Without it, each device's readings choose their own."""
        if window is not None and not 0.001 <= window < math.inf:
            raise InputError(f"a window is 0.001 seconds or more, not {window:g}")
        self.window = window
        self.max_devices = max_devices
        self._offline: frozenset[str] = frozenset()
        self._devices: OrderedDict[str, _Device] = OrderedDict()
        self._unchecked = 0

    def add(self, reading: Reading | Status, now: float | None = None) -> list[Scan]:
        """Take a reading that arrived at `now`, on the clock that `advance` is given.

        That may be any clock, however wrong the device's is. The default is the reading's own.
        """
        if isinstance(reading, Status):
            self._set_status(canonical(reading.channel), reading.online)
            return []
        time, name, channel, level, zone = reading
        if not math.isfinite(time):
            raise InputError("a reading without a time cannot be gathered into a scan")
        channel = canonical(channel)
        if channel in self._offline:
            self._set_status(channel, online=True)
        scans: list[Scan] = []
        device = self._device(name, time if now is None else now, time, scans)
        device.add(time, channel, level, zone, self._offline, scans)
        self._count(1, scans)
        return scans

    def add_scan(self, scan: Scan, now: float | None = None) -> list[Scan]:
        """Take all the levels of a scan, or of a part of one, as readings."""
        time = now if scan.time is None else scan.time
        if time is None or not math.isfinite(time):
            raise InputError("scans without times cannot be gathered; add a column of times")
        scans: list[Scan] = []
        device = self._device(scan.device, time if now is None else now, time, scans)
        offline = self._offline | scan.offline
        levels = heard_levels(scan) or {"": math.nan}
        for channel, level in levels.items():
            device.add(time, channel, level, scan.zone, offline, scans)
        self._count(len(levels), scans)
        return scans

    def advance(self, now: float) -> list[Scan]:
        """Close the windows whose time is up, though nothing more has arrived."""
        scans: list[Scan] = []
        for device in self._devices.values():
            if now - device.lag >= device.end:
                device.advance(now - device.lag, scans)
        return scans

    def flush(self) -> list[Scan]:
        """Close every window."""
        return self.advance(math.inf)

    def forget(self, device: str) -> None:
        """Drop all that is known of a device, its open window too."""
        self._devices.pop(canonical(device), None)

    def replay(self, readings: Iterable[Reading | Status]) -> Iterator[Scan]:
        """All the scans of a recording. Each device's readings must be about in time order."""
        checked = -math.inf
        for reading in readings:
            yield from self.add(reading)
            if isinstance(reading, Reading) and abs(reading.time - checked) > LONGEST_PERIOD:
                checked = reading.time
                yield from self.advance(checked - LONGEST_PERIOD)  # devices' clocks may differ
        yield from self.flush()

    def _set_status(self, channel: str, online: bool) -> None:
        if online:
            self._offline -= {channel}
        elif len(self._offline) < MAX_OFFLINE:
            self._offline |= {channel}

    def _device(self, name: str, now: float, time: float, scans: list[Scan]) -> _Device:
        key = canonical(name)
        if device := self._devices.get(key):
            self._devices.move_to_end(key)
        else:
            if len(self._devices) >= self.max_devices:
                self._devices.popitem(last=False)[1].advance(math.inf, scans)
            device = self._devices[key] = _Device(name, self.window)
        device.lag = now - time
        return device

    def _count(self, readings: int, scans: list[Scan]) -> None:
        """Now and then, forget the devices that are past the limits, the longest silent first."""
        self._unchecked += readings
        if self._unchecked < _READINGS_BETWEEN_CHECKS:
            return
        self._unchecked = kept = 0
        for key, device in reversed(list(self._devices.items())):
            if device.size > min(MAX_KEPT_FOR_A_DEVICE, MAX_KEPT - kept):
                self._devices.pop(key).advance(math.inf, scans)
            else:
                kept += device.size


def heard_levels(scan: Scan) -> dict[str, float]:
    """A scan's levels under folded names."""
    levels = scan.levels
    if isinstance(levels, Levels):  # much quicker than looking each up
        heard = ~np.isnan(levels.array)
        names = compress(levels.channels, heard.tolist())
        return dict(zip(names, levels.array[heard].tolist(), strict=True))
    return {canonical(name): level for name, level in levels.items() if math.isfinite(level)}


class _Channel:
    __slots__ = ("heard", "intervals", "kind", "level", "period")

    def __init__(self, name: str, heard: float) -> None:
        prefix, colon, _ = name.partition(":")
        self.kind = prefix if colon and prefix.strip(hexdigits) else ""  # not a MAC's first byte
        self.heard = heard
        self.level = math.nan
        self.intervals: list[float] = []
        self.period = 0.0


class _Device:
    """One device's open window, and what its readings have shown of their pace."""

    def __init__(self, name: str, window: float | None) -> None:
        self.name = name
        self.lag = 0.0
        """The caller's clock less the device's."""
        self.end = math.inf
        """When the open window closes."""
        self._window = window
        self._start = math.inf
        self._zone = ""
        self._offline: frozenset[str] = frozenset()
        self._sums: dict[str, list[float]] = {}
        self._channels: dict[str, _Channel] = {}
        self._periods: dict[str, float] = {}
        self._repeats = self._review_at = 0
        self._waiting: list[tuple[float, str, float, str, frozenset[str]]] | None
        self._waiting = None if window else []

    @property
    def size(self) -> int:
        return len(self._channels) + len(self._sums) + len(self._waiting or ())

    def add(
        self,
        time: float,
        channel: str,
        level: float,
        zone: str,
        offline: frozenset[str],
        scans: list[Scan],
    ) -> None:
        if time >= self.end:
            self.advance(time, scans)
        elif self.end < math.inf and time < self._start - (self._window or WARM_UP):
            self.advance(math.inf, scans)  # the clock was set back
        if self._waiting is not None:
            if not self._waiting:
                self._start, self.end = time, time + WARM_UP
            self._waiting.append((time, channel, level, zone, offline))
            self._hear(time, channel)
            if self._repeats > 3 * len(self._channels) and time > self._start + SHORTEST_WARM_UP:
                self._end_warm_up(scans)
            return
        if zone != self._zone:
            self.advance(math.inf, scans)
            self._zone = zone
            for known in self._channels.values():
                known.level = math.nan
        if self.end == math.inf:
            self._open(time)
        self._offline = offline
        if not self._window:
            self._hear(time, channel)
        if (total := self._sums.get(channel)) is None:
            total = self._sums[channel] = [0.0, 0]
        if math.isfinite(level):
            total[0] += level
            total[1] += 1

    def advance(self, time: float, scans: list[Scan]) -> None:
        if self._waiting:
            self._end_warm_up(scans)
        if self._sums and time >= self.end:
            scans.append(self._close())

    def _open(self, time: float) -> None:
        self._start = time
        if self._window:
            # A time such as 0.3 is a little less than three windows of 0.1.
            self.end = (math.floor((time + 2e-6) / self._window) + 1) * self._window - 1e-6
        else:
            period = min(self._periods.values(), default=FIRST_PERIOD)
            self.end = time + min(period / 2, LONGEST_WINDOW)

    def _close(self) -> Scan:
        levels = {name: total / count for name, (total, count) in self._sums.items() if count}
        if not self._window:
            if self._repeats >= self._review_at:
                self._review()
            self._hold(levels)
        self._sums, self.end = {}, math.inf
        offline = self._offline and self._offline.difference(levels)
        return Scan(levels, self._start, self.name, self._zone, offline)

    def _hear(self, time: float, name: str) -> None:
        if (channel := self._channels.get(name)) is None:
            self._channels[name] = _Channel(name, time)
        elif abs(interval := time - channel.heard) >= SHORTEST_PERIOD:
            channel.heard = time
            if 0 < interval <= LONGEST_PERIOD:
                channel.intervals.append(interval)
                self._repeats += 1

    def _hold(self, levels: dict[str, float]) -> None:
        """Add the last level of each channel that is not yet due."""
        for name, channel in list(self._channels.items()):
            age = abs(self.end - channel.heard)
            if name in self._sums:
                channel.level = levels.get(name, math.nan)
            elif age < OVERDUE * max(self._periods.get(channel.kind, FIRST_PERIOD), channel.period):
                if name not in self._offline and not math.isnan(channel.level):
                    levels[name] = channel.level
            elif age > OVERDUE * LONGEST_PERIOD:
                del self._channels[name]

    def _review(self) -> None:
        kinds: dict[str, list[float]] = {}
        for channel in self._channels.values():
            del channel.intervals[:-INTERVALS]
            if channel.intervals:
                channel.period = _usual(channel.intervals)
                kinds.setdefault(channel.kind, []).append(channel.period)
        self._periods = {kind: median_low(periods) for kind, periods in kinds.items()}
        self._review_at = self._repeats + min(self._repeats // 4, 8 * len(self._channels))

    def _end_warm_up(self, scans: list[Scan]) -> None:
        """Cut the waiting readings into windows, now that their period is known."""
        waiting, self._waiting = self._waiting or (), None
        self._review()
        self._review_at = self._repeats + 1  # taking them again shows nothing new
        self._repeats, self.end = 0, math.inf
        for channel in self._channels.values():
            channel.intervals.clear()
        for reading in waiting:
            self.add(*reading, scans)


def _usual(intervals: list[float]) -> float:
    """The median by time spent, so that quick repeats count little. The longest are absences."""
    kept = sorted(intervals)[: len(intervals) - len(intervals) // 8]
    spent = list(accumulate(kept))
    return kept[bisect(spent, spent[-1] / 2)]
