"""How well a zone is surveyed: the 2015 paper's sampling in space and in time."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gsmloc_core.basics.arrays import Floats
from gsmloc_core.basics.names import Spellings
from gsmloc_core.data.holdout import DAY, VISIT_GAP
from gsmloc_core.data.scans import ScanTable, rows_by_name
from gsmloc_core.data.zones import ZoneGraph

STRIDE = 2.0
"""Seconds in which a walker reaches another spot. Quicker scans are near copies."""
SPOTS = 60
"""Enough for one visit: two minutes' walk."""
SLOW_SECONDS, SLOW_SCANS = 1_200, 10
"""Enough for a receiver that takes minutes a scan."""
HOURS_APART = 3


@dataclass
class Walk:
    """Counts the scans of one visit towards "enough"."""

    scans: int = 0
    spots: int = 0
    seconds: float = 0.0
    _spot: float = math.nan

    def take(self, times: Floats) -> None:
        for time in times.tolist():
            self.scans += 1
            step = abs(time - self._spot)
            if not step < STRIDE:
                self.spots += 1
                self.seconds += step if step <= VISIT_GAP else 0
                self._spot = time

    @property
    def progress(self) -> float:
        """1 is enough."""
        slow = min(self.seconds / SLOW_SECONDS, self.scans / SLOW_SCANS)
        return min(1.0, max(self.spots / SPOTS, slow))


@dataclass(frozen=True)
class Coverage:
    scans: int = 0
    days: int = 0
    need: str | None = "a survey"
    """What would help most; None if nothing is lacking."""

    @classmethod
    def of(cls, times: Floats) -> Coverage:
        walk = Walk()
        walk.take(np.sort(times))
        known = times[~np.isnan(times)]
        days = len(np.unique(known // DAY))
        hours = np.unique(known % DAY // 3600)
        apart = np.abs(hours[:, None] - hours)
        needs = {
            "more scans": walk.progress < 1,
            "another day": days == 1,
            "another time of day": days and np.minimum(apart, 24 - apart).max() < HOURS_APART,
        }
        return cls(len(times), days, next((need for need, lacks in needs.items() if lacks), None))


def coverage_by_zone(scans: ScanTable, graph: ZoneGraph) -> dict[str, Coverage]:
    """For each surveyed zone, under the graph's spelling of its name."""
    spelling = Spellings(graph.names)
    zones = rows_by_name(scans.zones).items()
    return {spelling(zone): Coverage.of(scans.times[rows]) for zone, rows in zones if zone}
