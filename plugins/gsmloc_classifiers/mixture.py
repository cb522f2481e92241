"""A model of what each zone sounds like: which channels are heard there, and how strongly.

A zone is a mixture of spots. At a spot each channel is heard with some chance, at a normally
distributed level, and all of a scan's levels share an unknown gain, which is integrated out.
Channels are otherwise independent, so leaving one out is exact and costs nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from gsmloc_classifiers.base import Maskable, RefittableClassifier, Scorer
from gsmloc_classifiers.sampling import GAIN_SPREAD, clusters_of, shares_of
from gsmloc_core.toolkit import Floats, Ints, above_floor, floor_of, in_chunks, softmax

SPREAD = 4.3
"""dB by which a level strays from its spot's mean. A survey's own spread is far too small."""
HEARD_AGAIN = 0.5
"""The chance that another receiver, on another day, hears what the survey always heard."""
HEARD_ELSEWHERE = 0.04
"""The same for a channel that the survey always heard, but at other spots."""
HEARD_ANYWAY = 0.02
WEAK_SCANS = 0.7
"""A rarely heard channel is probably weak: its mean is drawn that way as if by so many scans."""
SHARPNESS = 1.3
"""Channels are not independent: n of them count as this many times the square root of n."""


class Mixture(Maskable, Scorer, frozen=True, tag="mixture/1"):
    """`means` and `odds` have a row a channel and a column a spot."""

    floor: float
    means: Floats
    odds: Floats
    """The log odds of being heard."""
    bias: Floats
    starts: Ints
    """Each zone's first spot."""
    sharpness: float
    spread: float
    gain_spread: float

    @classmethod
    def of(cls, levels: Floats, labels: Ints, spots: int) -> Self:
        floor = floor_of(levels)
        raised = above_floor(levels, floor)
        clusters = clusters_of(raised, labels, spots)
        sizes = np.array([len(rows) for rows in clusters])
        zones = labels[[rows[0] for rows in clusters]]
        priors = sizes * (shares_of(labels) / np.bincount(labels))[zones]
        sums = np.array([raised[rows].sum(axis=0) for rows in clusters]).T
        hearings = np.array([np.count_nonzero(raised[rows], axis=0) for rows in clusters]).T
        weak = _weak_levels(sums, hearings)
        anywhere = hearings.sum(axis=1, keepdims=True) / len(labels)
        chances = HEARD_AGAIN * hearings / sizes + HEARD_ELSEWHERE * anywhere + HEARD_ANYWAY
        odds = np.log(chances / (1 - chances)).astype(np.float32)
        sharpness = SHARPNESS / float(np.sqrt(max(anywhere.sum(), 1)))
        return cls(
            floor=floor,
            means=((sums + WEAK_SCANS * weak) / (hearings + WEAK_SCANS)).astype(np.float32),
            odds=odds,
            bias=np.log(priors) + sharpness * _silence(odds),
            starts=np.unique(zones, return_index=True)[1],
            sharpness=sharpness,
            spread=SPREAD,
            gain_spread=GAIN_SPREAD,
        )

    @property
    def surveyed(self) -> int:
        return len(self.means)

    def probabilities(self, levels: Floats) -> Floats:
        return in_chunks(self._probabilities, levels)

    def refit(self, columns: Ints, levels: Floats, labels: Ints) -> Self:
        """Only masks: it ignores new channels, and learns nothing from the scans."""
        other = self.taking(columns)
        bias = self.bias - self.sharpness * _silence(self.odds[other.masked() & ~self.masked()])
        return replace(other, bias=bias)

    def _probabilities(self, levels: Floats) -> Floats:
        scores = self.sharpness * self._fit_at_spots(levels) + self.bias
        return np.add.reduceat(softmax(scores), self.starts, axis=1)

    def _fit_at_spots(self, levels: Floats) -> Floats:
        """Log likelihoods, but for the chance of silence, which is in the bias."""
        levels = self.as_surveyed(levels)
        used = np.flatnonzero(~np.isnan(levels).all(axis=0))
        # Double precision, so that the size of a block cannot tip an answer.
        raised = levels[:, used].astype(np.float64) - self.floor
        means = self.means[used].astype(np.float64)
        silent = np.isnan(raised)
        raised[silent] = 0
        heard = 1.0 - silent
        excess = raised.sum(axis=1, keepdims=True) - heard @ means
        gain = excess**2 / (
            heard.sum(axis=1, keepdims=True) + (self.spread / self.gain_spread) ** 2
        )
        fit: Floats = heard @ (self.odds[used] - means**2 / (2 * self.spread**2))
        fit += (raised @ means + gain / 2) / self.spread**2
        return fit


@dataclass(eq=False)
class MixtureClassifier(RefittableClassifier[Mixture]):
    """`spots` is about how many the zones have between them."""

    spots: Annotated[int, Meta(ge=1, le=20_000)] = 800

    state_type = Mixture

    def fit(self, X: Any, y: Any) -> Self:
        levels = self.levels_for_fit(X, y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.state_ = Mixture.of(levels, labels, self.spots)
        return self


def _weak_levels(sums: Floats, hearings: Ints) -> Floats:
    """For each channel, the mean level at the weakest tenth of the spots that hear it."""
    means = np.sort(np.where(hearings > 0, sums / np.maximum(hearings, 1), np.inf), axis=1)
    weak = np.take_along_axis(means, (hearings > 0).sum(axis=1, keepdims=True) // 10, axis=1)
    return np.where(np.isfinite(weak), weak, 0)


def _silence(odds: Floats) -> Floats:
    """For each spot, the log of the chance that none of these channels is heard."""
    silence: Floats = -np.log1p(np.exp(odds)).sum(axis=0, dtype=np.float64)
    return silence
