"""A device's confident past: a capped set of scans with the zones that it gave them."""

from __future__ import annotations

import numpy as np

from gsmloc_core import Flags, Floats, Ints, ScanTable

MAX_SCANS = 512
MAX_LEVELS = 80_000
"""At two bytes a level. Wide scans leave room for fewer of them."""
LONG_STAY = 96
"""Labelled samples in a row with the same commonest zone."""
MAX_STRANGERS = 96
"""Channels outside the survey that are remembered; the least heard give way."""
ESTABLISHED = 8
"""Remembered scans that must hear a stranger before it counts as a transmitter."""


class Memory:
    """Keeps the latest scans of every zone, so a long stay in one cannot crowd out the others."""

    def __init__(self, surveyed: tuple[str, ...]) -> None:
        self.surveyed = surveyed
        self.strangers: tuple[str, ...] = ()
        self.levels: Floats = np.empty((0, len(surveyed)), dtype=np.float16)
        """Oldest first. The columns are `surveyed`, then `strangers`."""
        self.labels: Ints = np.empty(0, dtype=np.intp)
        self._stay_zone, self._stay = -1, 0
        self._capacity = min(MAX_SCANS, max(MAX_LEVELS // len(surveyed), 32))

    def is_sated(self, labels: Ints) -> bool:
        """Whether these labels only continue a long stay. Its rare other answers are errors."""
        zone = int(np.bincount(labels).argmax())
        self._stay = len(labels) + (self._stay if zone == self._stay_zone else 0)
        self._stay_zone = zone
        return self._stay > LONG_STAY

    def add(self, scans: ScanTable, labels: Ints, strangers: list[str]) -> None:
        """`strangers` are the channels outside the survey that these scans may have heard."""
        if arrived := [name for name in strangers if name not in self.strangers]:
            self.strangers += tuple(arrived)
            unheard = np.full((len(self.levels), len(arrived)), np.nan, dtype=np.float16)
            self.levels = np.hstack([self.levels, unheard])
        levels = scans.aligned(self.surveyed + self.strangers).clip(-1000, 1000)
        self.levels = np.concatenate([self.levels, levels], dtype=np.float16)
        self.labels = np.concatenate([self.labels, labels])
        if len(self.labels) > self._capacity:
            rows = np.sort(_by_claim(self.labels)[: self._capacity])
            self.levels, self.labels = self.levels[rows], self.labels[rows]
        if len(self.strangers) > MAX_STRANGERS:
            kept = np.sort(np.argsort(self._hearings(), kind="stable")[-MAX_STRANGERS:])
            width = len(self.surveyed)
            self.strangers = tuple(self.strangers[index] for index in kept)
            self.levels = np.hstack([self.levels[:, :width], self.levels[:, width + kept]])

    def established(self) -> Flags:
        """Which of the strangers are heard often enough to learn."""
        return self._hearings() >= ESTABLISHED

    def overwrite(self, columns: Ints, usual: Floats) -> None:
        """Replace what was heard on some channels with each zone's usual levels."""
        self.levels[:, columns] = usual[:, columns][self.labels]

    def _hearings(self) -> Ints:
        hearings: Ints = (~np.isnan(self.levels[:, len(self.surveyed) :])).sum(axis=0)
        return hearings


def _by_claim(labels: Ints) -> Ints:
    """Rows in order of their claim to stay: each zone's latest, then its next latest, and so on."""
    order = np.argsort(labels, kind="stable")
    grouped = labels[order]
    later_in_zone = np.searchsorted(grouped, grouped, side="right") - np.arange(len(labels))
    return order[np.lexsort((-order, later_in_zone))]
