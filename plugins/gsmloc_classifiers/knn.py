"""The 2011 paper's baseline: a vote among the nearest survey scans."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np

from gsmloc_classifiers.euclidean import EuclideanClassifier, EuclideanState, squared_distances
from gsmloc_core.toolkit import Floats, Fold, Ints, validation_folds

CANDIDATES = (1, 3, 5, 7, 9, 13, 17, 25, 35, 49)
VALIDATION_SCANS = 4_000


class Neighbours(EuclideanState, frozen=True, tag="knn/1"):
    scans: Floats
    labels: Ints
    """In rising order."""
    k: int

    def scores(self, features: Floats) -> Floats:
        return _shares(self.labels[_nearest(features, self.scans, self.k)], self.labels[-1] + 1)


@dataclass
class KNN(EuclideanClassifier[Neighbours]):
    """K nearest neighbours by Euclidean distance."""

    k: Annotated[int, msgspec.Meta(ge=1)] | Literal["auto"] = "auto"

    state_type = Neighbours

    def fit(self, X: Any, y: Any, folds: list[Fold] | None = None) -> Self:
        floor, features, labels = self._survey(X, y)
        # A model must not tell the order in which places were visited.
        order = np.lexsort((features.sum(axis=1), labels))
        k = self._best_k(features, labels, folds) if self.k == "auto" else self.k
        self.state_ = Neighbours(floor, features[order], labels[order], min(k, len(labels)))
        self.summary_ = [f"k-NN: K = {self.state_.k}"]
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the votes."""
        return self._scores(X)

    def _best_k(self, features: Floats, labels: Ints, folds: list[Fold] | None) -> int:
        right = np.zeros(len(CANDIDATES))
        for train, test in validation_folds(labels, folds, VALIDATION_SCANS):
            voters = labels[train][_nearest(features[test], features[train], CANDIDATES[-1])]
            for index, k in enumerate(CANDIDATES):
                answers = _shares(voters[:, :k], len(self.classes_)).argmax(axis=1)
                right[index] += np.sum(answers == labels[test])
        return CANDIDATES[right.argmax()]


def _shares(voters: Ints, classes: int) -> Floats:
    """`voters` holds each scan's neighbours' classes, nearest first: they win a tie."""
    weights = 1 + 1e-6 * 0.5 ** np.arange(voters.shape[1])
    shares = np.zeros((len(voters), classes))
    np.add.at(shares, (np.arange(len(voters))[:, None], voters), weights / weights.sum())
    return shares


def _nearest(scans: Floats, survey: Floats, k: int) -> Ints:
    """Rows of the survey, nearest first."""
    distances = squared_distances(scans, survey)
    k = min(k, len(survey))
    near = np.argpartition(distances, k - 1, axis=1)[:, :k]
    order = np.take_along_axis(distances, near, axis=1).argsort(axis=1, kind="stable")
    return np.take_along_axis(near, order, axis=1)
