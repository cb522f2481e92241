"""A device's pseudo-labelled scans: a capped set, with the zones that it gave them."""

from __future__ import annotations

import numpy as np

from gsmloc_core.toolkit import Floats, Ints

MAX_SCANS = 512
MAX_LEVELS = 80_000
"""At two bytes a level. Wide scans leave room for fewer of them."""
LONG_STAY = 96
"""Labelled samples in a row with the same commonest zone."""


class Memory:
    """Keeps the latest scans of every zone, so a long stay in one cannot crowd out the others."""

    def __init__(self, width: int) -> None:
        self.levels: Floats = np.empty((0, width), dtype=np.float16)
        """Oldest first."""
        self.labels: Ints = np.empty(0, dtype=np.intp)
        self._stay_zone, self._stay = -1, 0
        self._capacity = min(MAX_SCANS, max(MAX_LEVELS // width, 32))

    def add(self, levels: Floats, labels: Ints) -> bool:
        """False if they only continue a long stay, whose rare other answers are errors."""
        zone = int(np.bincount(labels).argmax())
        self._stay = len(labels) + (self._stay if zone == self._stay_zone else 0)
        self._stay_zone = zone
        if self._stay > LONG_STAY:
            return False
        self.levels = np.concatenate([self.levels, levels.clip(-1000, 1000)], dtype=np.float16)
        self.labels = np.concatenate([self.labels, labels])
        if len(self.labels) > self._capacity:
            rows = np.sort(_latest_first(self.labels)[: self._capacity])
            self.levels, self.labels = self.levels[rows], self.labels[rows]
        return True

    def overwrite(self, columns: Ints, usual: Floats) -> None:
        """Replace what was heard on some channels with each zone's usual levels."""
        self.levels[:, columns] = usual[:, columns][self.labels]


def _latest_first(labels: Ints) -> Ints:
    """Rows in this order: each zone's latest, then each one's next latest, and so on."""
    order = np.argsort(labels, kind="stable")
    grouped = labels[order]
    later_in_zone = np.searchsorted(grouped, grouped, side="right") - np.arange(len(labels))
    return order[np.lexsort((-order, later_in_zone))]
