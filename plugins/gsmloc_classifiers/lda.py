"""Linear discriminant analysis for dense scans, with a covariance of a few factors plus noise.

Within a zone, levels move together for a few reasons (the receiver's gain, the spot in the room,
traffic load) and otherwise independently. That form needs few scans, has no channels-by-channels
matrix, and stays exact when channels are left out, so a refit takes about a millisecond.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from gsmloc_core import Classifier, Floats, InputError, Ints, above_floor, floor_of, softmax

USUAL_VARIANCE = 9.0
"""dB², worth one scan: what a channel is taken to vary by until the scans say otherwise."""
LEAST_VARIANCE = 0.5
LEAST_NOISE = 0.05
"""The share of a channel's variance that the factors may never explain."""
SCANS_A_FACTOR = 4
POWER_STEPS = 4

LATEST = 16
"""Scans of each zone from which a refit measures drift. Older ones show an older network."""
VISIT = 10
"""Scans of a zone that earn half of all trust: more of the same spot say little more."""
COMMON_WEIGHT, SPOT_WEIGHT = 0.2, 0.1
"""How far a refit discounts the drift that zones share, and what is left of each one's."""
NEW_TRUST = 0.3
"""New channels are known from a visit or two, so most of what sets zones apart is the spot."""
STEADY = 0.9
"""The share of a refit's scans that must hear a new channel; otherwise it is ignored."""


class Statistics(NamedTuple):
    """The model, with channels last. All but the first two are in units of `scale`."""

    centre: Floats
    scale: Floats
    means: Floats
    factors: Floats
    noise: Floats

    def take(self, columns: Ints) -> Statistics:
        return Statistics(*(part[..., columns] for part in self))


@dataclass(eq=False)
class LDA(Classifier):
    """`factors` is the most directions in which a zone's levels may vary together."""

    factors: int = 24

    def fit(self, X: Any, y: Any) -> Self:
        if self.factors < 0:
            raise InputError(f"lda's factors must be 0 or more, not {self.factors}")
        levels = self.levels_for_fit(X)
        self.classes_, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        self.floor_ = floor_of(levels)
        self.log_priors_ = np.log(counts / len(labels))
        raised = above_floor(levels, self.floor_)
        centre, scale, means, residuals = _standardised(raised, labels, counts)
        freedom = len(labels) - len(counts)
        rank = min(self.factors, levels.shape[1] - 1, freedom // SCANS_A_FACTOR)
        factors = _leading_factors(residuals, rank, freedom)
        statistics = Statistics(centre, scale, means, factors, _noise_beside(factors))
        self.statistics_ = list(statistics)
        self._solve(statistics)
        return self

    def decision_function(self, X: Any) -> Floats:
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Floats:
        return softmax(self._scores(X))

    def refit(self, columns: Ints, X: Floats, y: Ints) -> Self:
        """A model over `columns` (-1 for a new channel), corrected for these scans' drift.

        The scans come oldest first.
        """
        statistics = Statistics(*self.statistics_).take(columns)
        new = np.flatnonzero(columns < 0)
        statistics.means[:, new] = statistics.factors[:, new] = 0
        statistics.scale[new] = np.inf
        if len(y):
            labels = np.searchsorted(self.classes_, y)
            raised = above_floor(X, self.floor_)
            if (steady := new[(raised[:, new] > 0).mean(axis=0) >= STEADY]).size:
                _learn_channels(statistics, steady, raised, labels)
            statistics = _drifted(statistics, raised, labels)
        refitted = replace(self)
        vars(refitted).update(vars(self), n_features_in_=len(columns))
        refitted._solve(statistics)
        return refitted

    def _scores(self, X: Any) -> Floats:
        # Double precision, so that the size of a block cannot tip an answer.
        scores: Floats = above_floor(self.levels_for_use(X), self.floor_) @ self.weights_
        return scores + self.bias_

    def _solve(self, statistics: Statistics) -> None:
        centre, scale, means, factors, noise = statistics
        weights = (means - _factor_scores(means, factors, noise) @ factors) / noise
        self.weights_: Floats = np.ascontiguousarray((weights / scale).T)
        self.bias_: Floats = (
            self.log_priors_ - 0.5 * (weights * means).sum(axis=1) - centre @ self.weights_
        )


def _class_means(values: Floats, labels: Ints, counts: Ints) -> Floats:
    """Labels run from 0 without gaps."""
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
    return np.array([values[rows].mean(axis=0, dtype=np.float64) for rows in groups])


def _standardised(
    raised: Floats, labels: Ints, counts: Ints
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each channel's centre and scale, and in those units the class means and the residuals."""
    means = _class_means(raised, labels, counts)
    residuals = raised - means.astype(raised.dtype)[labels]
    squares = np.einsum("ij,ij->j", residuals, residuals).astype(np.float64)
    scale = np.sqrt((squares + USUAL_VARIANCE) / (len(labels) - len(counts) + 1) + LEAST_VARIANCE)
    residuals /= scale.astype(raised.dtype)
    weights = np.minimum(counts, np.median(counts))
    centre = np.average(means, axis=0, weights=weights)
    means = (means - centre) / scale
    # Most of a band is empty: shrink the differences that sampling alone would explain.
    error = 1 / counts[:, None]
    signal = np.average(means**2 - error, axis=0, weights=weights).clip(min=0.1 / counts.max())
    return centre, scale, means * signal / (signal + error), residuals


def _leading_factors(residuals: Floats, rank: int, freedom: int) -> Floats:
    """The loadings of probabilistic PCA, by subspace iteration: linear in scans and channels."""
    width = residuals.shape[1]
    if rank == 0:
        return np.zeros((0, width))
    basis = np.random.default_rng(0).standard_normal((width, min(2 * rank, width)))
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(residuals.T @ (residuals @ basis.astype(residuals.dtype)))[0]
    projected = (residuals @ basis).astype(np.float64)
    variances, rotation = np.linalg.eigh(projected.T @ projected / freedom)
    variances, directions = variances[-rank:], basis @ rotation[:, -rank:]
    total = np.einsum("ij,ij->j", residuals, residuals).sum(dtype=np.float64) / freedom
    rest = (total - variances.sum()) / (width - rank)
    factors: Floats = (directions * np.sqrt((variances - rest).clip(min=0))).T
    return factors


def _noise_beside(factors: Floats) -> Floats:
    noise: Floats = np.maximum(1 - (factors**2).sum(axis=0), LEAST_NOISE)
    return noise


def _factor_scores(rows: Floats, factors: Floats, noise: Floats) -> Floats:
    """How much of each factor is likeliest in each row (the Woodbury identity)."""
    weighted = factors / noise
    return np.linalg.solve(np.eye(len(factors)) + weighted @ factors.T, weighted @ rows.T).T


def _learn_channels(statistics: Statistics, new: Ints, raised: Floats, labels: Ints) -> None:
    """Fill in the columns `new`. A zone without scans gets no evidence from them."""
    centre, scale, means, factors, noise = statistics
    seen, rows, counts = np.unique(labels, return_inverse=True, return_counts=True)
    centre[new], scale[new], learned, residuals = _standardised(raised[:, new], rows, counts)
    means[np.ix_(seen, new)] = learned * NEW_TRUST
    standard = (raised - centre) / scale
    scores = _factor_scores(standard - _class_means(standard, rows, counts)[rows], factors, noise)
    ridge = scores.T @ scores + VISIT * np.eye(len(factors))
    factors[:, new] = np.linalg.solve(ridge, scores.T @ residuals)
    noise[new] = _noise_beside(factors[:, new])


def _drifted(statistics: Statistics, raised: Floats, labels: Ints) -> Statistics:
    """Add factors for how the latest scans differ from their zones: on average, and zone by zone.

    The model then ignores those directions. Moving the means instead gains no more, and lets wrong
    labels pull every scan into one zone. One zone alone teaches nothing, as its offset may be the
    spot where the device lies.
    """
    centre, scale, means, factors, _ = statistics
    seen = np.unique(labels)
    if len(seen) < 2:
        return statistics
    members = labels == seen[:, None]
    members &= members[:, ::-1].cumsum(axis=1)[:, ::-1] <= LATEST
    counts = members.sum(axis=1, keepdims=True)
    offsets = ((members / counts).astype(raised.dtype) @ raised - centre) / scale - means[seen]
    trust = counts / (counts + VISIT)
    common = (trust * offsets).sum(axis=0) / trust.sum()
    spots = SPOT_WEIGHT * trust * (offsets - common)
    return statistics._replace(factors=np.vstack([factors, COMMON_WEIGHT * common, spots]))
