"""Whether a scan is from the site at all: it must correlate with some place in the survey.

Correlation ignores the receiver's gain, and falls only slowly as channels die or move. The limit
is therefore a fixed one. A limit taken from the survey would reject the site itself a month later.
"""

from __future__ import annotations

from typing import Self

import numpy as np
from msgspec.structs import replace

from gsmloc_classifiers.base import Maskable
from gsmloc_classifiers.sampling import clusters_of, rows_by_label
from gsmloc_core.toolkit import Flags, Floats, Ints, above_floor, floor_of, in_chunks

RESEMBLANCE = 0.5
"""The least correlation of a familiar scan."""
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


class Familiarity(Maskable, frozen=True, tag="familiarity/1"):
    floor: float
    width: int
    """The channels that a correlation runs over, the imagined ones included."""
    places: list[Floats]
    """The zones' mean scans, and the spots'. Most scans resemble a zone, and need no more."""
    moments: list[Floats]
    limit: float

    @classmethod
    def of(cls, levels: Floats, labels: Ints, resemblance: float = RESEMBLANCE) -> Self:
        floor = floor_of(levels)
        raised = above_floor(levels, floor)
        # A thin survey misses parts of its own site. Half of it shows the other half how much.
        unseen = np.concatenate([rows[1::2] for rows in rows_by_label(labels)])
        half = cls._of_places(np.delete(raised, unseen, axis=0), np.delete(labels, unseen), floor)
        checked = raised[unseen[:: len(unseen) // CHECKED_SCANS + 1]].astype(np.float64)
        own = half._correlations(checked[checked.any(axis=1)], tier=1)
        lowest = float(np.quantile(own, MOST_REJECTED)) if len(own) else 0.0
        limit = min(resemblance, lowest * len(own) / (len(own) + FEW_SCANS))
        return cls._of_places(raised, labels, floor, limit)

    @classmethod
    def _of_places(cls, raised: Floats, labels: Ints, floor: float, limit: float = 0) -> Self:
        heard = int(np.count_nonzero(raised)) // len(raised)
        clusters = clusters_of(raised, labels, SPOTS * SPARSE // max(heard, SPARSE))
        zones, spots = (
            np.stack([raised[rows].mean(axis=0) for rows in groups], axis=1)
            for groups in (rows_by_label(labels), clusters)
        )
        places: list[Floats] = [zones.astype(np.float64), spots.astype(np.float32)]
        width = raised.shape[1] + FLOOR_CHANNELS
        return cls(floor, width, places, [_moments(each) for each in places], limit)

    @property
    def surveyed(self) -> int:
        return len(self.places[0])

    def is_familiar(self, levels: Floats) -> Flags:
        return in_chunks(self._familiar, levels)

    def over(self, columns: Ints) -> Self:
        """The same test on other columns. Masked and new channels have no say."""
        other = self.taking(columns)
        lost = np.flatnonzero(other.masked() & ~self.masked())
        if not len(lost):
            return other
        moments = [
            moments - _moments(places[lost])
            for places, moments in zip(self.places, self.moments, strict=True)
        ]
        return replace(other, width=self.width - len(lost), moments=moments)

    def _familiar(self, levels: Floats) -> Flags:
        raised = above_floor(self.as_surveyed(levels), self.floor).astype(np.float64)
        familiar = self._correlations(raised, tier=0) >= self.limit
        if not familiar.all():
            familiar[~familiar] = self._correlations(raised[~familiar], tier=1) >= self.limit
        return familiar

    def _correlations(self, raised: Floats, tier: int) -> Floats:
        """Each scan's highest correlation with a place."""
        places, (sums, squares) = self.places[tier], self.moments[tier]
        if places.size > SMALL_TABLE:
            used = np.flatnonzero(raised.any(axis=0))
            if 2 * len(used) < len(places):
                raised, places = raised[:, used], places[used]
        totals = raised.sum(axis=1)
        covariances = raised @ places - totals[:, None] * (sums / self.width)
        covariances /= np.sqrt(np.maximum(squares - sums * sums / self.width, 1e-6))
        variances = np.einsum("ij,ij->i", raised, raised) - totals * totals / self.width
        correlations: Floats = covariances.max(axis=1) / np.sqrt(np.maximum(variances, 1e-6))
        return correlations


def _moments(places: Floats) -> Floats:
    """The sum, and the sum of squares, of each place's levels."""
    moments: Floats = np.sum([places, places * places], axis=1, dtype=np.float64)
    return moments
