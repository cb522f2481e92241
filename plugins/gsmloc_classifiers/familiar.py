"""Whether a scan is from the site at all: it must correlate with some place in the survey.

Correlation ignores the receiver's gain, and falls only slowly as channels die or move. The limit
is therefore a fixed one. A limit taken from the survey would reject the site itself a month later.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gsmloc_classifiers.base import Maskable, in_chunks
from gsmloc_classifiers.sampling import clusters_of, rows_by_label
from gsmloc_core import Flags, Floats, Ints, above_floor, floor_of

SPOTS = 400
SPARSE = 50
"""Channels heard in a scan. With more, spots differ less and fewer of them will do."""
SMALL_TABLE = 20_000
"""Levels. From a larger table it pays to pick out the channels that were heard."""
CHECKED_SCANS = 2000
MOST_REJECTED = 0.005
"""The share of the survey's own scans. A noisier or thinner one gets a lower limit."""
FEW_SCANS = 20
"""So few checked scans halve the limit: the next ones may well be less alike."""
FLOOR_CHANNELS = 10
"""Imagined channels that nobody hears. They keep the correlation of a few real ones meaningful."""


@dataclass(eq=False)
class Familiarity(Maskable):
    """`resemblance` is the least correlation of a familiar scan."""

    resemblance: float = 0.5

    def fit(self, X: Any, y: Ints) -> Self:
        levels = self.levels_for_fit(X)
        self.floor_ = floor_of(levels)
        raised = above_floor(levels, self.floor_)
        # Most scans resemble a whole zone, which spares the comparison with every spot.
        self.width_ = levels.shape[1] + FLOOR_CHANNELS
        # A thin survey misses parts of its own site. Half of it shows the other half how much.
        unseen = np.concatenate([rows[1::2] for rows in rows_by_label(y)])
        self._learn(np.delete(raised, unseen, axis=0), np.delete(y, unseen))
        checked = raised[unseen[:: len(unseen) // CHECKED_SCANS + 1]].astype(np.float64)
        own = self._correlations(checked[checked.any(axis=1)], tier=1)
        lowest = float(np.quantile(own, MOST_REJECTED)) if len(own) else 0.0
        self.limit_ = min(self.resemblance, lowest * len(own) / (len(own) + FEW_SCANS))
        self._learn(raised, y)
        return self

    def is_familiar(self, X: Any) -> Flags:
        return in_chunks(self._familiar, self.levels_for_use(X))

    def over(self, columns: Ints) -> Self:
        """The same test on other columns. Masked and new channels have no say."""
        other, masked = self._over(columns), self._masked(columns)
        if len(masked):
            other.width_ = self.width_ - len(masked)
            other.moments_ = [
                moments - _moments(places[masked])
                for places, moments in zip(self.places_, self.moments_, strict=True)
            ]
        return other

    def _learn(self, raised: Floats, labels: Ints) -> None:
        heard = int(np.count_nonzero(raised)) // len(raised)
        clusters = clusters_of(raised, labels, SPOTS * SPARSE // max(heard, SPARSE))
        # Most scans resemble a whole zone, which spares the comparison with every spot.
        zones, spots = (
            np.stack([raised[rows].mean(axis=0) for rows in groups], axis=1)
            for groups in (rows_by_label(labels), clusters)
        )
        self.places_: list[Floats] = [zones.astype(np.float64), spots.astype(np.float32)]
        self.moments_ = [_moments(places) for places in self.places_]

    def _familiar(self, levels: Floats) -> Flags:
        levels = self._as_surveyed(levels, len(self.places_[0]))
        raised = above_floor(levels, self.floor_).astype(np.float64)
        familiar = self._correlations(raised, tier=0) >= self.limit_
        if not familiar.all():
            familiar[~familiar] = self._correlations(raised[~familiar], tier=1) >= self.limit_
        return familiar

    def _correlations(self, raised: Floats, tier: int) -> Floats:
        """Each scan's highest correlation with a place."""
        places, (sums, squares) = self.places_[tier], self.moments_[tier]
        if places.size > SMALL_TABLE:
            used = np.flatnonzero(raised.any(axis=0))
            if 2 * len(used) < len(places):
                raised, places = raised[:, used], places[used]
        totals = raised.sum(axis=1)
        covariances = raised @ places - totals[:, None] * (sums / self.width_)
        covariances /= np.sqrt(np.maximum(squares - sums * sums / self.width_, 1e-6))
        variances = np.einsum("ij,ij->i", raised, raised) - totals * totals / self.width_
        correlations: Floats = covariances.max(axis=1) / np.sqrt(np.maximum(variances, 1e-6))
        return correlations


def _moments(places: Floats) -> Floats:
    """The sum, and the sum of squares, of each place's levels."""
    moments: Floats = np.sum([places, places * places], axis=1, dtype=np.float64)
    return moments
