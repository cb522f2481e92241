"""Joins the scans of several sources, whose rates may differ, into one scan for each device."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Callable
from statistics import median_high

from gsmloc_core.basics.names import canonical
from gsmloc_core.data.gather import LONGEST_PERIOD, MAX_DEVICES, MAX_KEPT, MAX_OFFLINE, heard_levels
from gsmloc_core.data.scans import Scan

OVERDUE = 2.5
"""Periods after which a silent source counts as offline."""
SHORTEST_SILENCE = 2.0
"""Seconds. A fast source's scans may simply be this late."""
FIRST_PERIOD = 15.0
"""Seconds. It stands in until a source has given two scans."""
CLEARLY_FASTER = 0.75


class Merge:
    """Each scan of a device's fastest source, with the latest levels of its other sources.

    The channels of a source that has fallen silent are marked offline. Give it scans that have
    times, in about time order, and call `flush` once those of one moment are in.
    """

    def __init__(self) -> None:
        self._devices: OrderedDict[str, _Device] = OrderedDict()
        self._changed: dict[_Device, None] = {}
        self._kept = 0

    def expect(self, source: object, scan: Scan) -> None:
        """Announce a source's first scan, which then also stands for the time just before it."""
        self._take(source, scan, _Device.note)

    def add(self, source: object, scan: Scan) -> None:
        """Take a source's next scan. `source` is any key that tells it from the others."""
        self._take(source, scan, _Device.add)

    def flush(self) -> list[Scan]:
        """The scans that are complete, in time order."""
        scans = [scan for device in self._changed for scan in device.take()]
        self._changed = {}
        return sorted(scans, key=_time)

    def _take(
        self, source: object, scan: Scan, change: Callable[[_Device, object, Scan], object]
    ) -> None:
        key = canonical(scan.device)
        device = self._devices.pop(key, None) or _Device()
        self._kept -= device.size
        change(device, source, scan)
        self._kept += device.size
        self._devices[key] = device
        self._changed[device] = None
        while len(self._devices) > MAX_DEVICES or self._kept > MAX_KEPT:
            self._kept -= self._devices.popitem(last=False)[1].size


class _Source:
    def __init__(self, latest: Scan) -> None:
        self.latest = latest
        self.channels: dict[str, None] = {}
        """Those heard lately, the latest last."""
        self.period = FIRST_PERIOD
        self._steps: deque[float] = deque(maxlen=5)

    def add(self, scan: Scan) -> None:
        if (step := _time(scan) - _time(self.latest)) > 0:
            self._steps.append(step)
            self.period = median_high(self._steps)
        self.latest = scan
        self.channels.update(dict.fromkeys(scan.levels))
        if len(self.channels) > MAX_OFFLINE + len(scan.levels):
            self.channels = dict.fromkeys([*list(self.channels)[-MAX_OFFLINE // 2 :], *scan.levels])

    def is_current(self, time: float) -> bool:
        return abs(time - _time(self.latest)) <= max(OVERDUE * self.period, SHORTEST_SILENCE)


class _Device:
    def __init__(self) -> None:
        self._sources: dict[object, _Source] = {}
        self._leader: _Source | None = None
        self._due: list[Scan] = []

    @property
    def size(self) -> int:
        return sum(len(source.channels) for source in self._sources.values())

    def note(self, key: object, scan: Scan) -> _Source:
        scan = Scan(heard_levels(scan), scan.time, scan.device, scan.zone, scan.offline)
        source = self._sources.setdefault(key, _Source(scan))
        source.add(scan)
        return source

    def add(self, key: object, scan: Scan) -> None:
        source, leader = self.note(key, scan), self._leader
        # A gathered scan arrives after its window, when a faster source is some seconds ahead.
        if leader and 0 < _time(leader.latest) - _time(scan) <= LONGEST_PERIOD:
            return
        if (
            leader is None
            or not leader.is_current(_time(scan))
            or source.period < CLEARLY_FASTER * leader.period
        ):
            self._leader = source
            if self._due and self._due[-1].time == scan.time:
                self._due.pop()
        if source is self._leader:
            self._due.append(source.latest)

    def take(self) -> list[Scan]:
        due, self._due = self._due, []
        return [self._completed(scan) for scan in due]

    def _completed(self, scan: Scan) -> Scan:
        levels: dict[str, float] = {}
        zone, offline, working = scan.zone, set(scan.offline), set[str]()
        for source in self._sources.values():
            if not source.is_current(_time(scan)):
                offline.update(source.channels)
                continue
            working.update(source.channels.keys() - source.latest.offline)
            offline.update(source.latest.offline)
            if source is not self._leader:
                levels.update(source.latest.levels)
                zone = zone or source.latest.zone
        levels.update(scan.levels)
        return Scan(levels, scan.time, scan.device, zone, frozenset(offline - working))


def _time(scan: Scan) -> float:
    return scan.time or 0.0
