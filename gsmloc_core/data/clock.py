"""The time between a device's scans, and the one definition of a gap."""

import math
from collections import deque

import numpy as np

from gsmloc_core.basics.arrays import Floats, Ints

DEFAULT_PERIOD = 1.0
"""Seconds between scans that have no times."""
GAP_PERIODS = 30
GAP_SECONDS = 30.0
"""A gap is longer than both: that many of the device's own periods, and seconds."""
COARSEST = 60.0
"""Scans may share a second or a minute. Times any coarser, such as dates, tell no period."""

FRESH = math.inf
REWOUND = -math.inf


class Clock:
    __slots__ = ("_latest", "_period", "_repeats", "_started", "_steps")

    def __init__(self, period: float = DEFAULT_PERIOD) -> None:
        """`period` stands in until the device shows its own."""
        self._period = period
        self._steps: deque[float] = deque(maxlen=15)
        self._latest = math.nan
        self._repeats = 0
        self._started = False

    def tick(self, time: float) -> float:
        """Seconds since the last scan; FRESH at first and after a gap; REWOUND after a large
        step back. A scan whose time is missing or has not advanced is one period later."""
        step = time - self._latest
        if math.isnan(step):
            started, self._started, self._latest = self._started, True, time
            return self._usual_step() if started else FRESH
        if step <= 0 and not self._is_gap(-step):
            self._repeats += 1
            return self._usual_step()
        self._latest, repeats, self._repeats = time, self._repeats, 0
        if step < 0:
            return REWOUND
        if repeats and step <= COARSEST:
            self._steps.append(step / (repeats + 1))
            return max(step - repeats * self._usual_step(), step / (repeats + 1))
        gap = self._is_gap(step)
        if not repeats:
            self._steps.append(step)
        return FRESH if gap else step

    def _is_gap(self, seconds: float) -> bool:
        return seconds > GAP_SECONDS and seconds > GAP_PERIODS * self._usual_step()

    def _usual_step(self) -> float:
        return sorted(self._steps)[(len(self._steps) - 1) // 2] if self._steps else self._period


def elapsed_of(times: Floats, devices: Ints) -> Floats:
    """For each scan, the seconds since its device's last; infinite at first and after a gap."""
    clocks = {device: Clock() for device in np.unique(devices).tolist()}
    rows = zip(devices.tolist(), times.tolist(), strict=True)
    return np.abs([clocks[device].tick(time) for device, time in rows])


def usual_period(elapsed: Floats) -> float:
    """The mean seconds between scans, with each gap as the shortest that it could be."""
    steps = elapsed[np.isfinite(elapsed)]
    if not steps.size:
        return DEFAULT_PERIOD
    gaps = max(len(elapsed) - len(steps) - 1, 0) * max(GAP_SECONDS, float(np.median(steps)))
    return max(round(float(steps.sum() + gaps) / len(elapsed[1:]), 3), 0.001)
