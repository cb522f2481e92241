"""Linear discriminant analysis for dense scans, with a covariance of a few factors plus noise.

Within a zone, levels move together for a few reasons (the receiver's gain, the spot in the room,
traffic load) and otherwise independently. That form needs few scans, has no channels-by-channels
matrix, and stays exact when channels are left out, so a refit takes about a millisecond.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from msgspec.structs import astuple, replace

from gsmloc_classifiers.base import RefittableClassifier, Scorer
from gsmloc_core import InputError
from gsmloc_core.toolkit import Floats, Ints, State, above_floor, floor_of, softmax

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


class Statistics(State, frozen=True, tag="factors/1"):
    """The model, with channels last. All but the first two are in units of `scale`."""

    centre: Floats
    scale: Floats
    means: Floats
    factors: Floats
    noise: Floats

    def take(self, columns: Ints) -> Statistics:
        return Statistics(*(part[..., columns] for part in astuple(self)))


class Discriminant(Scorer, frozen=True, tag="lda/1"):
    floor: float
    log_priors: Floats
    statistics: Statistics
    weights: Floats
    bias: Floats
    drift_factors: int = 0
    """So many of the factors, the last ones, are from a refit. The next one replaces them."""

    @classmethod
    def of(cls, floor: float, log_priors: Floats, statistics: Statistics, drift: int = 0) -> Self:
        centre, scale, means, factors, noise = astuple(statistics)
        standard = (means - _factor_scores(means, factors, noise) @ factors) / noise
        weights = np.ascontiguousarray((standard / scale).T)
        bias = log_priors - 0.5 * (standard * means).sum(axis=1) - centre @ weights
        return cls(floor, log_priors, statistics, weights, bias, drift)

    def scores(self, levels: Floats) -> Floats:
        # Double precision, so that the size of a block cannot tip an answer.
        scores: Floats = above_floor(levels, self.floor) @ self.weights
        return scores + self.bias

    def probabilities(self, levels: Floats) -> Floats:
        return softmax(self.scores(levels))

    def refit(self, columns: Ints, levels: Floats, labels: Ints) -> Self:
        """Corrects for the drift of these scans, which come oldest first. Ignores new channels."""
        statistics, drift = self.statistics.take(columns), self.drift_factors
        new = np.flatnonzero((columns < 0) | np.isinf(statistics.scale))
        statistics.means[:, new] = statistics.factors[:, new] = 0
        statistics.scale[new] = np.inf
        if len(labels):
            raised = above_floor(levels, self.floor)
            if len(found := _drift_factors(statistics, raised, labels)):
                surveyed, drift = statistics.factors[: len(statistics.factors) - drift], len(found)
                statistics = replace(statistics, factors=np.vstack([surveyed, found]))
        return self.of(self.floor, self.log_priors, statistics, drift)


@dataclass(eq=False)
class LDA(RefittableClassifier[Discriminant]):
    """`factors` is the most directions in which a zone's levels may vary together."""

    factors: int = 24

    state_type = Discriminant

    def fit(self, X: Any, y: Any) -> Self:
        if self.factors < 0:
            raise InputError(f"lda's factors must be 0 or more, not {self.factors}")
        levels = self.levels_for_fit(X, y)
        self.classes_, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        floor = floor_of(levels)
        centre, scale, means, residuals = _standardised(above_floor(levels, floor), labels, counts)
        freedom = len(labels) - len(counts)
        rank = min(self.factors, levels.shape[1] - 1, freedom // SCANS_A_FACTOR)
        factors = _leading_factors(residuals, rank, freedom)
        statistics = Statistics(centre, scale, means, factors, _noise_beside(factors))
        self.state_ = Discriminant.of(floor, np.log(counts / len(labels)), statistics)
        return self

    def decision_function(self, X: Any) -> Floats:
        scores = self.state_.scores(self.levels_for_use(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores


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


def _drift_factors(statistics: Statistics, raised: Floats, labels: Ints) -> Floats:
    """Factors for how the latest scans differ from their zones: on average, and zone by zone.

    The model then ignores those directions. Moving the means instead gains no more, and lets wrong
    labels pull every scan into one zone. One zone alone teaches nothing, as its offset may be the
    spot where the device lies.
    """
    centre, scale, means, factors, _ = astuple(statistics)
    seen = np.unique(labels)
    if len(seen) < 2:
        return np.empty((0, factors.shape[1]))
    members = labels == seen[:, None]
    members &= members[:, ::-1].cumsum(axis=1)[:, ::-1] <= LATEST
    counts = members.sum(axis=1, keepdims=True)
    offsets = ((members / counts).astype(raised.dtype) @ raised - centre) / scale - means[seen]
    trust = counts / (counts + VISIT)
    common = (trust * offsets).sum(axis=0) / trust.sum()
    spots = SPOT_WEIGHT * trust * (offsets - common)
    return np.vstack([COMMON_WEIGHT * common, spots])
