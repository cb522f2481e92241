"""A simulated site of three rooms, easy enough for any working method, and a classifier for it."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gsmloc_core.basics.arrays import Floats, Ints, above_floor, floor_of, softmax
from gsmloc_core.data.holdout import DAY
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.plugin.estimator import Classifier
from gsmloc_core.plugin.hookspecs import Register, hookimpl

ZONES = ("hall", "kitchen", "study")
CHANNELS = tuple(f"gsm900:{arfcn}" for arfcn in range(1, 25))
SENSITIVITY = -100
START = 1_768_039_200  # 2026-01-10T10:00Z


def toy_survey(zones: Sequence[str] = ZONES) -> ScanTable:
    """Twenty labelled scans in each zone on each of three days. Weak channels are not heard."""
    return ScanTable.concat(_visit(zones, 20, day) for day in range(3))


def toy_walk(stay: int = 40) -> ScanTable:
    """A later walk there and back, with `stay` scans in each room and the true zones."""
    return _visit([*ZONES, *ZONES[-2::-1]], stay, day=3)


def large_survey(zones: int, scans: int, channels: int) -> ScanTable:
    """A harder site of any size, surveyed for a day, with `scans` in each zone."""
    random = np.random.default_rng(0)
    rooms = np.repeat(np.arange(zones), scans)
    levels = np.round(random.normal(random.uniform(-105, -55, (zones, channels))[rooms], 6))
    levels[levels < SENSITIVITY] = np.nan
    names = [f"gsm1800:{512 + column}" for column in range(channels)]
    times = START + np.arange(len(rooms), dtype=np.float64)
    return ScanTable.of(names, levels, times, "", [f"room {room}" for room in rooms])


def _visit(zones: Sequence[str], stay: int, day: int) -> ScanTable:
    means = np.random.default_rng(0).uniform(-105, -55, (len(ZONES), len(CHANNELS)))
    rooms = np.repeat([ZONES.index(zone) for zone in zones], stay)
    levels = np.round(np.random.default_rng(day + 1).normal(means[rooms], 2))
    levels[levels < SENSITIVITY] = np.nan
    times = START + day * DAY + np.arange(len(rooms), dtype=np.float64)
    return ScanTable.of(CHANNELS, levels, times, "", [ZONES[room] for room in rooms])


@dataclass(eq=False)
class NearestMean(Classifier):
    """Stands in for a real classifier while the other stages are tested."""

    def fit(self, X: Any, y: Any) -> Self:
        levels = self.levels_for_fit(X, y)
        self.floor_ = floor_of(levels)
        raised = above_floor(levels, self.floor_)
        self.classes_ = np.unique(y)
        self.means_ = np.array([raised[y == label].mean(axis=0) for label in self.classes_])
        self.spread_ = float(self._distances(levels).min(axis=1).mean()) + 1e-9
        return self

    def predict_proba(self, X: Any) -> Floats:
        return softmax(-self._distances(self.levels_for_use(X)) / self.spread_)

    def _distances(self, levels: Floats) -> Floats:
        offsets = above_floor(levels, self.floor_)[:, None].astype(np.float64) - self.means_
        distances: Floats = np.nansum(offsets**2, axis=2)
        return distances


class RefittingMean(NearestMean):
    """Can mask channels. It pays no heed to new channels or scans."""

    def refit(self, columns: Ints, X: Floats, y: Ints) -> Self:
        refitted = copy(self)
        refitted.means_ = np.where(columns >= 0, self.means_[:, columns], np.nan)
        refitted.n_features_in_ = len(columns)
        return refitted


@hookimpl
def register_classifiers(register: Register) -> None:
    register("toy-fixed", NearestMean)
    register("toy", RefittingMean)
