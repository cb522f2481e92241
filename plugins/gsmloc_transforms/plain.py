"""Transforms with nothing to choose."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from gsmloc_core import Floats, InputError, Transform, above_floor, floor_of

Count = Annotated[int, msgspec.Meta(ge=1)]


@dataclass
class Floor(Transform):
    """dB above the floor, so that "not heard" is 0 and no longer NaN."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.floor_ = floor_of(self.levels_for_fit(X))
        return self

    def transform(self, X: Any) -> Floats:
        return above_floor(self.levels_for_use(X), self.floor_)


@dataclass
class DropConstant(Transform):
    """Leaves out channels that had one level, or none, in every survey scan."""

    def fit(self, X: Any, y: Any = None) -> Self:
        levels = self.levels_for_fit(X)
        self.columns_ = np.flatnonzero(np.ptp(above_floor(levels, floor_of(levels)), axis=0))
        if not self.columns_.size:
            raise InputError("every survey scan is the same; check the receiver and survey again")
        self.summary_ = [f"drop-constant: kept {len(self.columns_)} of {levels.shape[1]} channels"]
        return self

    def transform(self, X: Any) -> Floats:
        return self.levels_for_use(X)[:, self.columns_]


@dataclass
class CurrentTop(Transform):
    """Imitates a phone's report: a scan's `n` strongest channels in dB above the floor, else 0.

    Its columns are the channels that were among the strongest in some survey scan.
    """

    n: Count = 7

    def fit(self, X: Any, y: Any = None) -> Self:
        levels = self.levels_for_fit(X)
        self.floor_ = floor_of(levels)
        self.columns_ = np.flatnonzero(self._top(levels).any(axis=0))
        self.summary_ = [f"current-top: {len(self.columns_)} channels reach the top {self.n}"]
        return self

    def transform(self, X: Any) -> Floats:
        return self._top(self.levels_for_use(X))[:, self.columns_]

    def _top(self, levels: Floats) -> Floats:
        raised = above_floor(levels, self.floor_)
        # Levels are often whole dB: among equals, the earlier channel stays.
        weaker = np.argsort(-raised, axis=1, kind="stable")[:, self.n :]
        np.put_along_axis(raised, weaker, 0, axis=1)
        return raised
