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

from gsmloc_classifiers.base import Maskable, in_chunks
from gsmloc_classifiers.sampling import GAIN_SPREAD, clusters_of, shares_of
from gsmloc_core import Classifier, Floats, Ints, above_floor, floor_of, softmax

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
RECENT_SPOTS = 64


@dataclass(eq=False)
class MixtureClassifier(Maskable, Classifier):
    """`spots` is about how many the zones have between them."""

    spots: Annotated[int, Meta(ge=1, le=20_000)] = 800

    def fit(self, X: Any, y: Any) -> Self:
        levels = self.levels_for_fit(X)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.floor_ = floor_of(levels)
        raised = above_floor(levels, self.floor_)
        clusters = clusters_of(raised, labels, self.spots)
        sizes = np.array([len(rows) for rows in clusters])
        zones = labels[[rows[0] for rows in clusters]]
        priors = sizes * (shares_of(labels) / np.bincount(labels))[zones]
        sums = np.array([raised[rows].sum(axis=0) for rows in clusters]).T
        hearings = np.array([np.count_nonzero(raised[rows], axis=0) for rows in clusters]).T
        weak = _weak_levels(sums, hearings)
        anywhere = hearings.sum(axis=1, keepdims=True) / len(labels)
        chances = HEARD_AGAIN * hearings / sizes + HEARD_ELSEWHERE * anywhere + HEARD_ANYWAY

        self.means_ = ((sums + WEAK_SCANS * weak) / (hearings + WEAK_SCANS)).astype(np.float32)
        self.odds_ = np.log(chances / (1 - chances)).astype(np.float32)
        self.sharpness_ = SHARPNESS / float(np.sqrt(max(anywhere.sum(), 1)))
        self.bias_ = np.log(priors) + self.sharpness_ * _silence(self.odds_)
        self.starts_ = np.unique(zones, return_index=True)[1]
        self.recent_: MixtureClassifier | None = None
        return self

    def predict_proba(self, X: Any) -> Floats:
        return in_chunks(self._probabilities, self.levels_for_use(X))

    def refit(self, columns: Ints, X: Floats, y: Ints) -> Self:
        """A model over `columns` that has learned the new ones (-1) from these scans.

        The scans get a small mixture of their own. Their labels are guesses, which mostly repeat
        the survey's errors, so it has a say only on scans that hear more new channels than old.
        """
        other = self._over(columns)
        other.bias_ = self.bias_ - self.sharpness_ * _silence(self.odds_[self._masked(columns)])
        if (columns < 0).any() and len(np.unique(y)) > 1:
            labels = np.searchsorted(self.classes_, y)
            other.recent_ = MixtureClassifier(RECENT_SPOTS).fit(X, labels)
        return other

    def _probabilities(self, levels: Floats) -> Floats:
        scores = self.sharpness_ * self._fit_at_spots(levels) + self.bias_
        probabilities = np.add.reduceat(softmax(scores), self.starts_, axis=1)
        if self.recent_ and self.columns_ is not None:
            heard = ~np.isnan(levels)
            say = 2 * heard[:, self.columns_ < 0].sum(axis=1) / heard.sum(axis=1).clip(min=1) - 1
            if len(rows := np.flatnonzero(say > 0)):
                # Only among the zones that it knows, or they would grow at the others' expense.
                cells = np.ix_(rows, self.recent_.classes_)
                first = probabilities[cells]
                second = self.recent_._probabilities(levels[rows]) * first.sum(axis=1)[:, None]
                probabilities[cells] = first + say[rows, None] * (second - first)
        return probabilities

    def _fit_at_spots(self, levels: Floats) -> Floats:
        """Log likelihoods, but for the chance of silence, which is in the bias."""
        levels = self._as_surveyed(levels, len(self.means_))
        used = np.flatnonzero(~np.isnan(levels).all(axis=0))
        # Double precision, so that the size of a block cannot tip an answer.
        raised = levels[:, used].astype(np.float64) - self.floor_
        means = self.means_[used].astype(np.float64)
        silent = np.isnan(raised)
        raised[silent] = 0
        heard = 1.0 - silent
        excess = raised.sum(axis=1, keepdims=True) - heard @ means
        gain = excess**2 / (heard.sum(axis=1, keepdims=True) + (SPREAD / GAIN_SPREAD) ** 2)
        fit: Floats = heard @ (self.odds_[used] - means**2 / (2 * SPREAD**2))
        fit += (raised @ means + gain / 2) / SPREAD**2
        return fit


def _weak_levels(sums: Floats, hearings: Ints) -> Floats:
    """For each channel, the mean level at the weakest tenth of the spots that hear it."""
    means = np.sort(np.where(hearings > 0, sums / np.maximum(hearings, 1), np.inf), axis=1)
    weak = np.take_along_axis(means, (hearings > 0).sum(axis=1, keepdims=True) // 10, axis=1)
    return np.where(np.isfinite(weak), weak, 0)


def _silence(odds: Floats) -> Floats:
    """For each spot, the log of the chance that none of these channels is heard."""
    silence: Floats = -np.log1p(np.exp(odds)).sum(axis=0, dtype=np.float64)
    return silence
