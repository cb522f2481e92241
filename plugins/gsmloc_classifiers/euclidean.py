"""What the papers' classifiers share: dB above the floor, and distances in that space."""

from __future__ import annotations

from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from gsmloc_core import Classifier
from gsmloc_core.toolkit import (
    UNLABELLED,
    Floats,
    Ints,
    State,
    Stateful,
    above_floor,
    floor_of,
    in_chunks,
)

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e12)]


class EuclideanState(State, frozen=True):
    floor: float

    def scores(self, features: Floats) -> Floats:
        """A column a class, from dB above the floor."""
        raise NotImplementedError


S = TypeVar("S", bound=EuclideanState)


class EuclideanClassifier(Stateful[S], Classifier):
    def _survey(self, X: Any, y: Any) -> tuple[float, Floats, Ints]:
        """The floor, features and class numbers for `fit`. An unlabelled scan keeps its -1."""
        levels, names = self.levels_for_fit(X, y), np.asarray(y)
        labelled = names != UNLABELLED if self.semi_supervised else np.ones(len(names), bool)
        labels = np.full(len(names), UNLABELLED)
        self.classes_, labels[labelled] = np.unique(names[labelled], return_inverse=True)
        floor = floor_of(levels)
        return floor, above_floor(levels, floor).astype(np.float64), labels

    def _scores(self, X: Any) -> Floats:
        def scores(levels: Floats) -> Floats:
            return self.state_.scores(above_floor(levels, self.state_.floor).astype(np.float64))

        return in_chunks(scores, self.levels_for_use(X))


def spread_of(features: Floats) -> float:
    """The mean squared distance of a scan from the mean scan."""
    return float(features.var(axis=0).sum()) or 1.0


def squared_distances(scans: Floats, others: Floats) -> Floats:
    squares: Floats = scans @ others.T
    squares *= -2
    squares += np.einsum("ij,ij->i", scans, scans)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.maximum(squares, 0, out=squares)


def gaussian(scans: Floats, others: Floats, width: float) -> Floats:
    kernel = squared_distances(scans, others)
    kernel /= -(width**2)
    return np.exp(kernel, out=kernel)


def whitener(gram: Floats) -> Floats:
    """Maps kernel values against some centres to features whose dot product is the kernel."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-9 * values[-1]
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))
