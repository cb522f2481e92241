"""Transforms with nothing to choose."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from gsmloc_core import InputError, Pipeline
from gsmloc_core.toolkit import above_floor, floor_of
from gsmloc_transforms.base import Selection, Selector

Count = Annotated[int, msgspec.Meta(ge=1)]


@dataclass
class Floor(Selector):
    """dB above the floor, with 0 for "not heard". It leaves NaN to stages that understand it."""

    def fit(self, X: Any, y: Any = None, downstream: Pipeline | None = None) -> Self:
        self.state_ = Selection(floor=floor_of(self.levels_for_fit(X, y)), fill=_fills(downstream))
        unneeded = 'floor: not needed, since the classifier understands "not heard"'
        self.summary_ = [] if self.state_.fill else [unneeded]
        return self


@dataclass
class DropConstant(Selector):
    """Leaves out channels that had one level, or none, in every survey scan."""

    def fit(self, X: Any, y: Any = None) -> Self:
        levels = self.levels_for_fit(X, y)
        columns = np.flatnonzero(np.ptp(above_floor(levels, floor_of(levels)), axis=0))
        if not columns.size:
            raise InputError("every survey scan is the same; check the receiver and survey again")
        self.state_ = Selection(columns)
        self.summary_ = [f"drop-constant: kept {len(columns)} of {levels.shape[1]} channels"]
        return self


@dataclass
class CurrentTop(Selector):
    """Imitates a phone's report: only a scan's `n` strongest channels are heard. Then as `Floor`.

    Its columns are the channels that were among the strongest in some survey scan.
    """

    n: Count = 7

    def fit(self, X: Any, y: Any = None, downstream: Pipeline | None = None) -> Self:
        levels = self.levels_for_fit(X, y)
        floor = floor_of(levels)
        reported = Selection(floor=floor, top=self.n, fill=True).apply(levels)
        columns = np.flatnonzero(reported.any(axis=0))
        self.state_ = Selection(columns, floor, self.n, _fills(downstream))
        self.summary_ = [f"current-top: {len(columns)} channels reach the top {self.n}"]
        return self


def _fills(downstream: Pipeline | None) -> bool:
    return downstream is None or not downstream.keeps_unheard
