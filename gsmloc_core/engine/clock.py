"""A device's sense of time: how long since its last scan, and when to start afresh."""

import math
from collections import deque

LONG_GAP_PERIODS = 30
LONG_GAP_SECONDS = 30.0
"""A gap is long when it passes both: that many of the device's own periods, and seconds."""

FRESH = math.inf
REWOUND = -math.inf


class Clock:
    __slots__ = ("_latest", "_period", "_started", "_steps")

    def __init__(self, period: float) -> None:
        """`period` stands in for scans without times, and until the device shows its own."""
        self._period = period
        self._steps: deque[float] = deque(maxlen=15)
        self._latest = math.nan
        self._started = False

    def tick(self, time: float) -> float:
        """Seconds since the last scan; FRESH at first and after a long gap; REWOUND after a
        large step back."""
        step = time - self._latest
        if math.isnan(step):
            started, self._started, self._latest = self._started, True, time
            return self._usual_step() if started else FRESH
        long = abs(step) > LONG_GAP_SECONDS and abs(step) > LONG_GAP_PERIODS * self._usual_step()
        if step > 0:
            self._steps.append(step)
        elif not long:
            return 0.0
        self._latest = time
        return math.copysign(math.inf, step) if long else step

    def _usual_step(self) -> float:
        return sorted(self._steps)[(len(self._steps) - 1) // 2] if self._steps else self._period
