"""A device's scans in time: which are new, and when each was taken, whatever its clock says."""

import math
import time
import zlib
from collections.abc import Callable, Sequence
from itertools import accumulate, compress, groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import Struct, field

from gsmloc_core import ScanTable
from gsmloc_core.toolkit import Floats, Ints, canonical
from gsmloc_server.messages import EARLIEST_TIME

if TYPE_CHECKING:
    from gsmloc_server.live.roster import Presence

LARGEST_LEAD = 60.0
"""Seconds by which a clock may be ahead of the server's and still be believed."""
RESET_REQUESTS, RESET_SECONDS = 3, 10.0
"""Nothing but late scans, at a live pace, for this long: the clock has been set back."""
LONGEST_STEP = 86_400.0
"""More seconds than this between two scans of a wrong clock is a jump of that clock."""
SAME_TIME = 64
"""How many scans that share a time are told from their duplicates."""


Times = tuple[float, float]
"""A scan's time as recorded, and for the engine."""


class _Newest(Struct, omit_defaults=True):
    """The newest time that a clock has given, and the digests of the scans at that time."""

    time: float = -1.0
    digests: list[int] = []

    def takes(self, time: float, digest: int) -> bool:
        if time > self.time:
            self.time, self.digests = time, [digest]
        elif time == self.time and digest not in self.digests:
            self.digests = [*self.digests[1 - SAME_TIME :], digest]
        else:
            return False
        return True


class _LateRun(Struct):
    began: float
    requests: int
    arrived: float
    last: tuple[float, int]


class Timeline(Struct, omit_defaults=True):
    """One device's. Its scans' times never go back, neither as recorded nor for the engine.

    The fields' names are part of the store's format.
    """

    latest: float = 0.0
    """The time recorded for its newest scan."""
    lead: float = 0.0
    """How far the engine's time is ahead, after scans that came faster than they were taken."""
    wrong: bool = False
    """Its clock is not believed, so its scans get their time of arrival."""
    set_back: bool = False
    believed: _Newest = field(default_factory=_Newest)
    doubted: _Newest = field(default_factory=_Newest)
    late: _LateRun | None = None

    def admit(
        self, times: Sequence[float], digests: Sequence[int], now: float, period: float
    ) -> list[Times | None]:
        """For the scans of one request, in order; None for one that is late or a duplicate.

        A missing time is NaN. `period` is the survey's.
        """
        is_now = abs(times[-1] - now) < LARGEST_LEAD
        if self.set_back and is_now:
            self.set_back, self.believed = False, _Newest()
        found: list[Times | None] = []
        for believed, run in groupby(times, lambda each: self._believes(each, now)):
            start, end = len(found), len(found) + len(own := list(run))
            if believed:
                found += map(self._as_stated, own, digests[start:end])
                continue
            until = now
            if end < len(times):  # among believed scans, the others keep their place
                until = min(times[end], now)
            elif start:
                until = min(self.latest + period * len(own), now)
            found += self._on_arrival(own, digests[start:end], until, period)
        if any(found):
            self.late = None
        elif self._is_set_back((times[-1], digests[-1]), now):
            self.set_back |= self._believes(times[-1], now)
            self.doubted, self.late = _Newest(), None
            return self.admit(times, digests, now, period)
        return found

    def _believes(self, time: float, now: float) -> bool:
        return not self.set_back and EARLIEST_TIME <= time <= now + LARGEST_LEAD

    def _as_stated(self, time: float, digest: int) -> Times | None:
        if not self.believed.takes(time, digest):
            return None
        if self.wrong:
            self.wrong, self.doubted = False, _Newest()
        self.latest = max(self.latest, time)
        return self.latest, self.latest + self.lead

    def _on_arrival(
        self, times: Sequence[float], digests: Sequence[int], until: float, period: float
    ) -> list[Times | None]:
        """The last scan is from `until`, and the others keep their distances if there is room."""
        room, before = max(until - self.latest, 0.0), self.doubted.time
        if room > RESET_SECONDS:  # a clock that has stopped must not make every scan a duplicate
            self.doubted.digests = []
        pairs = zip(times, digests, strict=True)
        new = [math.isnan(each) or self.doubted.takes(each, digest) for each, digest in pairs]
        if not (times := list(compress(times, new))):
            return [None] * len(new)
        steps = [b - a if 0 < b - a < LONGEST_STEP else period for a, b in pairwise(times)]
        span = sum(steps)
        wait = max(room - span, period if steps else 0.0)
        squeeze = min(room / (wait + span), 1.0) if room else 0.0
        if self.wrong and times[0] > before:  # a wrong clock still measures the time between scans
            wait = times[0] - before
        end, start = self.latest + room, self.latest + self.lead + wait
        offsets = list(accumulate(steps, initial=0.0))
        found = ((max(end - squeeze * (span - o), self.latest), start + o) for o in offsets)
        result = [next(found) if is_new else None for is_new in new]
        self.latest, self.lead, self.wrong = end, start + span - end, not math.isnan(times[-1])
        if not self.wrong:  # from now on, a scan that was plainly taken before these is late
            self.believed.time = max(self.believed.time, end - 1)
        return result

    def _is_set_back(self, last: tuple[float, int], now: float) -> bool:
        """A retry does not advance, and a backlog comes faster than it was taken."""
        run = self.late
        if run and run.last == last:
            return False
        if run and 0 <= last[0] - run.last[0] <= 2 * (now - run.arrived) + 1:
            run.requests, run.arrived, run.last = run.requests + 1, now, last
        else:
            self.late = run = _LateRun(now, 1, now, last)
        return run.requests >= RESET_REQUESTS and now - run.began >= RESET_SECONDS


class Timelines(dict[str, Timeline]):
    """Those of one request's devices, by canonical name."""

    def __init__(self, find: "Callable[[str], Presence | None]") -> None:
        self._find = find

    def __missing__(self, name: str) -> Timeline:
        presence = self._find(name)
        return self.setdefault(name, (presence and presence.timeline) or Timeline())


class Timed(NamedTuple):
    """A block whose scans have been given their times."""

    scans: ScanTable
    times: Floats
    """To be recorded. NaN for a scan that is late or a duplicate."""
    engine_times: Floats

    @classmethod
    def of(cls, scans: ScanTable, timelines: Timelines, period: float) -> "Timed":
        stated, now = scans.times.tolist(), time.time()
        digests = [zlib.crc32(levels.tobytes()) for levels in scans.levels]
        times = [(math.nan, math.nan)] * len(stated)
        devices: dict[str, list[int]] = {}
        for row, name in enumerate(scans.devices):
            devices.setdefault(canonical(name), []).append(row)
        for name, rows in devices.items():
            own = [stated[row] for row in rows], [digests[row] for row in rows]
            for row, found in zip(rows, timelines[name].admit(*own, now, period), strict=True):
                times[row] = found or times[row]
        return cls(scans, *np.array(times).reshape(-1, 2).T)

    def take(self, rows: Ints) -> "Timed":
        return Timed(self.scans[rows], self.times[rows], self.engine_times[rows])
