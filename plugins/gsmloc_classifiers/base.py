"""What the classifiers for sparse scans share: input columns that can change after the fit."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gsmloc_core import Estimator, Floats, Ints

CHUNK = 512
"""Scans worked on at once, so that memory does not grow with the block."""


class Maskable(Estimator):
    """Keeps arrays with a row for each surveyed channel, which its refitted copies share."""

    columns_: Ints | None = None
    """The surveyed channel in each input column, or -1. None if they are the survey's own."""

    def _over(self, columns: Ints) -> Self:
        """A copy that takes its input in these columns."""
        other = copy(self)
        other.n_features_in_ = len(columns)
        unchanged = np.array_equal(columns, np.arange(self.n_features_in_))
        other.columns_ = None if unchanged else columns
        return other

    def _as_surveyed(self, levels: Floats, width: int) -> Floats:
        """The levels in the survey's columns. A masked channel is not heard."""
        if self.columns_ is None:
            return levels
        known = self.columns_ >= 0
        surveyed = np.full((len(levels), width), np.nan, dtype=levels.dtype)
        surveyed[:, self.columns_[known]] = levels[:, known]
        return surveyed

    def _masked(self, columns: Ints) -> Ints:
        """The surveyed channels that are not among `columns`."""
        masked = np.ones(self.n_features_in_, dtype=bool)
        masked[columns[columns >= 0]] = False
        return np.flatnonzero(masked)


def in_chunks(work: Callable[[Floats], NDArray[Any]], levels: Floats) -> NDArray[Any]:
    if len(levels) <= CHUNK:
        return work(levels)
    return np.concatenate([work(levels[at : at + CHUNK]) for at in range(0, len(levels), CHUNK)])
