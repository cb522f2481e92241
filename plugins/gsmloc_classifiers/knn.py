"""The 2011 paper's baseline: a vote among the nearest survey scans."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np

from gsmloc_classifiers.euclidean import EuclideanClassifier, squared_distances
from gsmloc_core import Floats, Fold, Ints, validation_folds

CANDIDATES = (1, 3, 5, 7, 9, 13, 17, 25, 35, 49)
VALIDATION_SCANS = 4_000


@dataclass
class KNN(EuclideanClassifier):
    """K nearest neighbours by Euclidean distance."""

    k: Annotated[int, msgspec.Meta(ge=1)] | Literal["auto"] = "auto"

    def fit(self, X: Any, y: Any, folds: list[Fold] | None = None) -> Self:
        features, labels = self._survey(X, y)
        # A model must not tell the order in which places were visited.
        order = np.lexsort((features.sum(axis=1), labels))
        self.scans_, self.labels_ = features[order], labels[order]
        k = self._best_k(features, labels, folds) if self.k == "auto" else self.k
        self.k_ = min(k, len(labels))
        self.summary_ = [f"k-NN: K = {self.k_}"]
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the votes."""
        return self._in_blocks(
            X, lambda scans: self._shares(self.labels_[_nearest(scans, self.scans_, self.k_)])
        )

    def _best_k(self, features: Floats, labels: Ints, folds: list[Fold] | None) -> int:
        right = np.zeros(len(CANDIDATES))
        for train, test in validation_folds(labels, folds, VALIDATION_SCANS):
            voters = labels[train][_nearest(features[test], features[train], CANDIDATES[-1])]
            for index, k in enumerate(CANDIDATES):
                right[index] += np.sum(self._shares(voters[:, :k]).argmax(axis=1) == labels[test])
        return CANDIDATES[right.argmax()]

    def _shares(self, voters: Ints) -> Floats:
        """`voters` holds each scan's neighbours' classes, nearest first: they win a tie."""
        weights = 1 + 1e-6 * 0.5 ** np.arange(voters.shape[1])
        shares = np.zeros((len(voters), len(self.classes_)))
        np.add.at(shares, (np.arange(len(voters))[:, None], voters), weights / weights.sum())
        return shares


def _nearest(scans: Floats, survey: Floats, k: int) -> Ints:
    """Rows of the survey, nearest first."""
    distances = squared_distances(scans, survey)
    k = min(k, len(survey))
    near = np.argpartition(distances, k - 1, axis=1)[:, :k]
    order = np.take_along_axis(distances, near, axis=1).argsort(axis=1, kind="stable")
    return np.take_along_axis(near, order, axis=1)
