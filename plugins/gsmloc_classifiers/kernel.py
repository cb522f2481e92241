"""Kernel logistic regression for sparse scans and for scans of a few channels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta

from gsmloc_classifiers.base import Maskable, in_chunks
from gsmloc_classifiers.logistic import fit_logistic
from gsmloc_classifiers.sampling import fair_order, perturbed
from gsmloc_core import Classifier, Floats, Ints, above_floor, floor_of, softmax

POWER = 2.5
"""Levels above the floor are raised to it: strong channels are the steady ones."""
LEVELLING = 0.4
"""The share of a scan's strength, taken from its strongest channel, that is put down to gain."""
USUAL_PEAK = 40.0
"""dB above the floor."""
DECAY = 3.0
PENALTY = 0.15
LESSONS_A_CENTRE = 12
"""Scans, real or perturbed, that are fitted for each centre."""
REAL_SHARE = 0.25

KEPT_SCANS = 2400
REFIT_CENTRES = 240
TOLERATED_LOSS = 0.1
"""The share of the signal that can be masked before the weights have to be fitted again."""


@dataclass(eq=False)
class KernelClassifier(Maskable, Classifier):
    """Compares a scan with at most `centres` surveyed ones, by the Sørensen distance.

    With `augment` it also learns from copies with another gain and with channels missing.
    """

    centres: Annotated[int, Meta(ge=1, le=5000)] = 800
    augment: bool = True

    def fit(self, X: Any, y: Any) -> Self:
        levels = self.levels_for_fit(X)
        self.classes_, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        self.floor_ = floor_of(levels)
        self.log_priors_ = np.log(counts / len(labels))
        count = max(self.centres, len(counts))
        order = fair_order(labels, np.random.default_rng(0))[: LESSONS_A_CENTRE * count]
        self._learn(levels[order], labels[order], count)
        kept = order[: max(KEPT_SCANS, len(counts))]
        self.scans_, self.labels_ = levels[kept].clip(-1e4, 1e4).astype(np.float16), labels[kept]
        self.signal_ = self.centres_.sum(axis=1, dtype=np.float64)
        return self

    def predict_proba(self, X: Any) -> Floats:
        return in_chunks(self._probabilities, self.levels_for_use(X))

    def refit(self, columns: Ints, X: Floats, y: Ints) -> Self:
        """A model over `columns` (-1 for a new channel) that has also learned these scans."""
        masked = self._masked(columns)
        other = self._over(columns)
        if self.signal_[masked].sum() <= TOLERATED_LOSS * self.signal_.sum():
            other.sizes_ = self.sizes_ - self.centres_[masked].sum(axis=0)
            return other
        levels = self.scans_.astype(np.float32)
        levels[:, masked] = np.nan
        other._learn(levels, self.labels_, max(REFIT_CENTRES, len(self.classes_)))
        return other

    def _learn(self, levels: Floats, labels: Ints, count: int) -> None:
        """The first `count` scans become the centres. Their order must be a fair one."""
        count = min(count, LESSONS_A_CENTRE * len(labels) if self.augment else len(labels))
        if self.augment:
            rows = np.resize(np.arange(len(labels)), LESSONS_A_CENTRE * count)
            real = min(int(REAL_SHARE * len(rows)), len(labels))
            copies = perturbed(levels[rows[real:]], np.random.default_rng(0))
            levels, labels = np.concatenate([levels[:real], copies]), labels[rows]
        centres = self._features(levels[:count])
        self.centres_, self.sizes_ = np.ascontiguousarray(centres.T), centres.sum(axis=1)
        similarities = in_chunks(self._similarities, levels)
        penalty = PENALTY * (similarities[:count] + 0.01 * np.eye(count, dtype=np.float32))
        weights, bias = fit_logistic(similarities, labels, penalty)
        # Double precision, so that the size of a block cannot tip an answer.
        self.weights_, self.bias_ = weights.astype(np.float64), bias + self.log_priors_

    def _probabilities(self, levels: Floats) -> Floats:
        similarities = self._similarities(self._as_surveyed(levels, len(self.centres_)))
        return softmax(similarities @ self.weights_ + self.bias_)

    def _features(self, levels: Floats) -> Floats:
        peaks = np.fmax.reduce(levels, axis=1, keepdims=True) - self.floor_
        raised = above_floor(levels - LEVELLING * (peaks - USUAL_PEAK), self.floor_)
        features: Floats = raised.astype(np.float32, copy=False) / np.float32(USUAL_PEAK)
        return np.power(features, POWER, out=features, where=features > 0)

    def _similarities(self, levels: Floats) -> Floats:
        """Only the channels that a scan heard take any work."""
        features = self._features(levels)
        shared = np.empty((len(features), len(self.sizes_)), dtype=np.float32)
        for scan, row in zip(features, shared, strict=True):
            heard = scan.nonzero()[0]
            np.minimum(self.centres_[heard], scan[heard, None]).sum(axis=0, out=row)
        # The small term makes two silent scans alike.
        overlap = (2 * shared + 1e-4) / (features.sum(axis=1, keepdims=True) + self.sizes_ + 1e-4)
        similarities: Floats = np.exp(DECAY * (overlap - 1))
        return similarities
