"""The GSM network around a site: masts, their cells, and the channels that those use."""

from typing import NamedTuple

import numpy as np

from gsmloc_core.toolkit import (
    CHANNEL_WIDTH_HZ,
    DCS1800,
    FULL_BAND,
    Flags,
    Floats,
    Ints,
    frequency_of,
)

MASTS = 24
CELLS = MASTS * 4
"""Each mast has two cells in each band."""
MAX_RETUNINGS = CELLS // 2
DAY = 86_400.0

DRIFT_DB = 1.6
DRIFT_DAYS = (0.2, 1.5, 9.0, 50.0, 300.0)

FREQUENCIES = np.array([frequency_of(channel) for channel in FULL_BAND])
IN_DCS = np.isin(FULL_BAND, DCS1800.channels)
TOUCHES_NEXT = np.diff(FREQUENCIES) == CHANNEL_WIDTH_HZ


class ChannelPlan(NamedTuple):
    """What is on each channel. Of several cells that share one, only the strongest matters."""

    cells: Ints
    """-1 for a vacant channel."""
    beacons: Flags
    """A beacon is always at full power. Any other carrier is on only while it has traffic."""


class Network:
    """Everything outside the building. The arrays have an element a cell."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.mast_bearings = rng.uniform(0, 2 * np.pi, MASTS)
        kilometres = np.sqrt(rng.uniform(0.15**2, 1.3**2, MASTS))
        self.masts = np.arange(CELLS) % MASTS
        self.in_dcs = np.arange(CELLS) >= CELLS // 2
        # COST 231 Hata for a city, with masts 30 m high.
        path_loss = np.where(self.in_dcs, 136.2, 126.4) + 35.2 * np.log10(kilometres[self.masts])
        off_axis = rng.uniform(0, 14, CELLS)
        self.street_dbm = np.where(self.in_dcs, 61, 55) - off_axis - path_loss
        self._capacity = rng.uniform(0.6, 1.0, CELLS)
        self._drift_days = DRIFT_DAYS * rng.uniform(0.7, 1.4, (CELLS, len(DRIFT_DAYS)))
        self._drift_phases = rng.uniform(0, 2 * np.pi, self._drift_days.shape)
        self._first_plan = self._allocate(rng)
        self._retuning_order = rng.permutation(np.argsort(-self.street_dbm)[:MAX_RETUNINGS])
        self._retuning_seed = rng.integers(1 << 32)

    def plan(self, retunings: int = 0) -> ChannelPlan:
        """The plan after this many of the stronger cells have moved to other channels."""
        cells, beacons = self._first_plan.cells.copy(), self._first_plan.beacons.copy()
        rng = np.random.default_rng(self._retuning_seed)
        for cell in self._retuning_order[:retunings]:
            old = np.flatnonzero(cells == cell)
            new = rng.choice(self._vacant(cells, cell), len(old), replace=False)
            cells[new], beacons[new] = cell, beacons[old]
            cells[old], beacons[old] = -1, False
        return ChannelPlan(cells, beacons)

    def drift(self, times: Floats) -> Floats:
        """Each cell's slow change in dB: weather, foliage, maintenance."""
        # It is slow enough to be worked out once a minute.
        minutes, rows = np.unique(times // 60, return_inverse=True)
        angles = 2 * np.pi * (minutes * 60 / DAY)[:, None, None] / self._drift_days
        waves = np.sin(angles + self._drift_phases).sum(axis=2)
        drift: Floats = (DRIFT_DB * np.sqrt(2 / len(DRIFT_DAYS)) * waves)[rows]
        return drift

    def load(self, times: Floats) -> Floats:
        """The share of the time that each cell's traffic carriers are on."""
        return np.outer(bustle(times), self._capacity)

    def _allocate(self, rng: np.random.Generator) -> ChannelPlan:
        cells, beacons = np.full(len(FULL_BAND), -1), np.zeros(len(FULL_BAND), dtype=bool)
        for cell in range(CELLS):
            carriers = rng.integers(4, 8) if self.in_dcs[cell] else rng.integers(2, 4)
            channels = rng.choice(self._vacant(cells, cell), carriers, replace=False)
            cells[channels], beacons[channels[0]] = cell, True
        return ChannelPlan(cells, beacons)

    def _vacant(self, cells: Ints, cell: int) -> Ints:
        return np.flatnonzero((cells < 0) & (self.in_dcs[cell] == IN_DCS))


def bustle(times: Floats) -> Floats:
    """How busy the town is: 0.1 at three in the morning (UTC), 0.9 at three in the afternoon."""
    busy: Floats = 0.5 - 0.4 * np.cos(2 * np.pi * (times / DAY - 3 / 24))
    return busy
