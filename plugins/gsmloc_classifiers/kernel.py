"""Kernel logistic regression for sparse scans and for scans of a few channels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from gsmloc_classifiers.base import Maskable, RefittableClassifier, Scorer
from gsmloc_classifiers.logistic import fit_logistic
from gsmloc_classifiers.sampling import MOST_DROPPED, fair_draw, perturbed, shares_of
from gsmloc_core.toolkit import Floats, Ints, State, above_floor, floor_of, in_chunks, softmax

POWER = 2.5
"""Levels above the floor are raised to it: strong channels are the steady ones."""
LEVELLING = 0.5
"""The share of a scan's strength, taken from its strongest channel, that is put down to gain."""
USUAL_PEAK = 40.0
"""dB above the floor."""
DECAY = 3.0
PENALTY = 0.15
CENTRES_A_SCAN, LEAST_CENTRES = 2, 100
EXAMPLES_A_CENTRE = 12
"""Scans, real or perturbed, that are fitted for each centre."""
REAL_SHARE = 0.25

KEPT_SCANS = 2400
REFIT_CENTRES = 400
REMEMBERED_MASKS = 16
TOLERATED_LOSS = 0.1
"""The share of what a scan hears that can be masked before the weights are fitted again."""
ENOUGH_LEFT = 6


class Basis(State, frozen=True, tag="sorensen/1"):
    """Compares a scan with some centres, by the Sørensen distance."""

    floor: float
    power: float
    levelling: float
    usual_peak: float
    decay: float
    centres: Floats
    """Their features, a row a channel."""
    sizes: Floats
    """The sum of each centre's features, less any masked channels'."""

    @classmethod
    def of(cls, levels: Floats, floor: float) -> Self:
        empty = cls(floor, POWER, LEVELLING, USUAL_PEAK, DECAY, np.empty((0, 0)), np.empty(0))
        centres = np.ascontiguousarray(empty.features(levels).T)
        return replace(empty, centres=centres, sizes=centres.sum(axis=0))

    def features(self, levels: Floats) -> Floats:
        peaks = np.fmax.reduce(levels, axis=1, keepdims=True) - self.floor
        raised = above_floor(levels - self.levelling * (peaks - self.usual_peak), self.floor)
        features: Floats = raised.astype(np.float32, copy=False) / np.float32(self.usual_peak)
        return np.power(features, self.power, out=features, where=features > 0)

    def similarities(self, features: Floats) -> Floats:
        """Only the channels that a scan heard take any work."""
        shared = np.empty((len(features), len(self.sizes)), dtype=np.float32)
        for scan, row in zip(features, shared, strict=True):
            heard = scan.nonzero()[0]
            np.minimum(self.centres[heard], scan[heard, None]).sum(axis=0, out=row)
        # The small term makes two silent scans alike.
        overlap = (2 * shared + 1e-4) / (features.sum(axis=1, keepdims=True) + self.sizes + 1e-4)
        similarities: Floats = np.exp(self.decay * (overlap - 1))
        return similarities


class Regression(Maskable, Scorer, frozen=True, tag="kernel/1"):
    basis: Basis
    weights: Floats
    bias: Floats
    log_priors: Floats
    augmented: bool
    scans: Floats
    """Some of the survey, with `labels`, to fit again without masked channels."""
    labels: Ints
    hearings: Floats
    """The share of those scans that heard each channel."""

    @property
    def surveyed(self) -> int:
        return len(self.hearings)

    def probabilities(self, levels: Floats) -> Floats:
        return in_chunks(self._probabilities, levels)

    def refit(self, columns: Ints, levels: Floats, labels: Ints) -> Self:
        """Only masks: it ignores new channels, and learns nothing from the scans."""
        other = self.taking(columns)
        masked = other.masked()
        lost, left = self.hearings[masked].sum(), self.hearings[~masked].sum()
        # The perturbed copies let it do without some channels, if it hears enough others.
        tolerated = MOST_DROPPED if self.augmented and left >= ENOUGH_LEFT else TOLERATED_LOSS
        if lost <= tolerated * (lost + left) or np.array_equal(masked, self.masked()):
            return other
        basis, weights, bias = _without(self, tuple(np.flatnonzero(masked).tolist()))
        return replace(other, basis=basis, weights=weights, bias=bias + self.log_priors)

    def _probabilities(self, levels: Floats) -> Floats:
        features = self.basis.features(self.as_surveyed(levels))
        return softmax(self.basis.similarities(features) @ self.weights + self.bias)


@dataclass(eq=False)
class KernelClassifier(RefittableClassifier[Regression]):
    """Compares a scan with at most `centres` surveyed ones.

    With `augment` it also learns from copies with another gain and with channels missing.
    """

    centres: Annotated[int, Meta(ge=1, le=5000)] = 800
    augment: bool = True

    state_type = Regression

    def fit(self, X: Any, y: Any) -> Self:
        levels = self.levels_for_fit(X, y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        count = min(self.centres, max(CENTRES_A_SCAN * len(labels), LEAST_CENTRES))
        count = max(count, len(self.classes_))
        examples, targets = _examples(levels, labels, count, self.augment)
        basis = Basis.of(examples[:count], floor_of(levels))
        weights, bias = _fit_weights(basis, basis.centres, examples, targets)
        log_priors = np.log(shares_of(labels))

        rows, repeats = fair_draw(labels, max(KEPT_SCANS, len(self.classes_)))
        kept = rows[~repeats]
        scans = levels[kept].clip(-1e4, 1e4).astype(np.float16)
        self.state_ = Regression(
            basis=basis,
            weights=weights,
            bias=bias + log_priors,
            log_priors=log_priors,
            augmented=self.augment,
            scans=scans,
            labels=labels[kept],
            hearings=np.mean(~np.isnan(scans), axis=0),
        )
        return self


@lru_cache(REMEMBERED_MASKS)
def _without(model: Regression, masked: tuple[int, ...]) -> tuple[Basis, Floats, Floats]:
    """A smaller model fitted without these channels. Devices that mask the same share it."""
    shared = model.basis.centres[:, : max(REFIT_CENTRES, len(model.log_priors))]
    centres, levels = shared.copy(), model.scans.astype(np.float32)
    centres[masked, :], levels[:, masked] = 0, np.nan
    basis = replace(model.basis, centres=shared, sizes=centres.sum(axis=0))
    examples, targets = _examples(levels, model.labels, len(basis.sizes), model.augmented)
    return basis, *_fit_weights(basis, centres, examples, targets)


def _examples(levels: Floats, labels: Ints, centres: int, augment: bool) -> tuple[Floats, Ints]:
    """The scans to fit for so many centres: the first few as they are, then perturbed ones."""
    rows, repeats = fair_draw(labels, EXAMPLES_A_CENTRE * centres)
    if not augment:
        return levels[rows[~repeats]], labels[rows[~repeats]]
    examples = levels[rows]
    copies = repeats | (np.arange(len(rows)) >= REAL_SHARE * len(rows))
    examples[copies] = perturbed(examples[copies], np.random.default_rng(0))
    return examples, labels[rows]


def _fit_weights(
    basis: Basis, centres: Floats, levels: Floats, labels: Ints
) -> tuple[Floats, Floats]:
    similarities = in_chunks(lambda chunk: basis.similarities(basis.features(chunk)), levels)
    among_centres = basis.similarities(np.ascontiguousarray(centres.T))
    penalty = PENALTY * (among_centres + 0.01 * np.eye(len(basis.sizes), dtype=np.float32))
    weights, bias = fit_logistic(similarities, labels, penalty)
    # Double precision, so that the size of a block cannot tip an answer.
    return weights.astype(np.float64), bias
