"""Kernel logistic regression for sparse scans and for scans of a few channels."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta

from gsmloc_classifiers.base import Maskable, in_chunks
from gsmloc_classifiers.logistic import fit_logistic
from gsmloc_classifiers.sampling import MOST_DROPPED, fair_draw, perturbed, shares_of
from gsmloc_core import Classifier, Floats, Ints, above_floor, floor_of, softmax

POWER = 2.5
"""Levels above the floor are raised to it: strong channels are the steady ones."""
LEVELLING = 0.5
"""The share of a scan's strength, taken from its strongest channel, that is put down to gain."""
USUAL_PEAK = 40.0
"""dB above the floor."""
DECAY = 3.0
PENALTY = 0.15
CENTRES_A_SCAN, LEAST_CENTRES = 2, 100
LESSONS_A_CENTRE = 12
"""Scans, real or perturbed, that are fitted for each centre."""
REAL_SHARE = 0.25

KEPT_SCANS = 2400
REFIT_CENTRES = 400
REMEMBERED_MASKS = 16
TOLERATED_LOSS = 0.1
"""The share of what a scan hears that can be masked before the weights are fitted again."""
ENOUGH_LEFT = 6


@dataclass(eq=False)
class KernelClassifier(Maskable, Classifier):
    """Compares a scan with at most `centres` surveyed ones, by the Sørensen distance.

    With `augment` it also learns from copies with another gain and with channels missing.
    """

    centres: Annotated[int, Meta(ge=1, le=5000)] = 800
    augment: bool = True

    def fit(self, X: Any, y: Any) -> Self:
        levels = self.levels_for_fit(X)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.floor_ = floor_of(levels)
        self.log_priors_ = np.log(shares_of(labels))
        count = min(self.centres, max(CENTRES_A_SCAN * len(labels), LEAST_CENTRES))
        count = max(count, len(self.classes_))
        lessons, taught = self._lessons(levels, labels, count)
        self.centres_ = np.ascontiguousarray(self._features(lessons[:count]).T)
        self.sizes_ = self.centres_.sum(axis=0)
        self._learn(lessons, taught, self.centres_)

        rows, repeats = fair_draw(labels, max(KEPT_SCANS, len(self.classes_)))
        kept = rows[~repeats]
        self.scans_, self.labels_ = levels[kept].clip(-1e4, 1e4).astype(np.float16), labels[kept]
        self.hearings_ = np.mean(~np.isnan(self.scans_), axis=0)
        self.relearned_: dict[tuple[int, ...], Self] = {}
        return self

    def predict_proba(self, X: Any) -> Floats:
        return in_chunks(self._probabilities, self.levels_for_use(X))

    def refit(self, columns: Ints, X: Floats, y: Ints) -> Self:
        """A model over `columns`. It ignores new channels (-1), and learns nothing from `X`."""
        masked = self._masked(columns)
        lost, left = self.hearings_[masked].sum(), np.delete(self.hearings_, masked).sum()
        # The perturbed copies taught it to do without some channels, if it hears enough others.
        tolerated = MOST_DROPPED if self.augment and left >= ENOUGH_LEFT else TOLERATED_LOSS
        model = self._without(masked) if lost > tolerated * (lost + left) else self
        return model._over(columns)

    def _without(self, masked: Ints) -> Self:
        """A smaller model fitted without these channels. Devices that mask the same share it."""
        key = tuple(masked.tolist())
        other = self.relearned_.pop(key, None)
        if other is None:
            other = copy(self)
            other.relearned_ = {}
            other.centres_ = self.centres_[:, : max(REFIT_CENTRES, len(self.classes_))]
            centres, levels = other.centres_.copy(), self.scans_.astype(np.float32)
            centres[masked], levels[:, masked] = 0, np.nan
            other.sizes_ = centres.sum(axis=0)
            other._learn(*self._lessons(levels, self.labels_, len(other.sizes_)), centres)
        self.relearned_ = dict([*self.relearned_.items(), (key, other)][-REMEMBERED_MASKS:])
        return other

    def _lessons(self, levels: Floats, labels: Ints, centres: int) -> tuple[Floats, Ints]:
        """The scans to fit for so many centres: the first few as they are, then perturbed ones."""
        rows, repeats = fair_draw(labels, LESSONS_A_CENTRE * centres)
        if not self.augment:
            return levels[rows[~repeats]], labels[rows[~repeats]]
        lessons = levels[rows]
        copies = repeats | (np.arange(len(rows)) >= REAL_SHARE * len(rows))
        lessons[copies] = perturbed(lessons[copies], np.random.default_rng(0))
        return lessons, labels[rows]

    def _learn(self, levels: Floats, labels: Ints, centres: Floats) -> None:
        similarities = in_chunks(lambda chunk: self._similarities(self._features(chunk)), levels)
        among_centres = self._similarities(np.ascontiguousarray(centres.T))
        penalty = PENALTY * (among_centres + 0.01 * np.eye(len(self.sizes_), dtype=np.float32))
        weights, bias = fit_logistic(similarities, labels, penalty)
        # Double precision, so that the size of a block cannot tip an answer.
        self.weights_, self.bias_ = weights.astype(np.float64), bias + self.log_priors_

    def _probabilities(self, levels: Floats) -> Floats:
        features = self._features(self._as_surveyed(levels, len(self.centres_)))
        return softmax(self._similarities(features) @ self.weights_ + self.bias_)

    def _features(self, levels: Floats) -> Floats:
        peaks = np.fmax.reduce(levels, axis=1, keepdims=True) - self.floor_
        raised = above_floor(levels - LEVELLING * (peaks - USUAL_PEAK), self.floor_)
        features: Floats = raised.astype(np.float32, copy=False) / np.float32(USUAL_PEAK)
        return np.power(features, POWER, out=features, where=features > 0)

    def _similarities(self, features: Floats) -> Floats:
        """Only the channels that a scan heard take any work."""
        shared = np.empty((len(features), len(self.sizes_)), dtype=np.float32)
        for scan, row in zip(features, shared, strict=True):
            heard = scan.nonzero()[0]
            np.minimum(self.centres_[heard], scan[heard, None]).sum(axis=0, out=row)
        # The small term makes two silent scans alike.
        overlap = (2 * shared + 1e-4) / (features.sum(axis=1, keepdims=True) + self.sizes_ + 1e-4)
        similarities: Floats = np.exp(DECAY * (overlap - 1))
        return similarities
