"""What the papers' classifiers share: dB above the floor, and distances in that space."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

import msgspec
import numpy as np

from gsmloc_core import UNLABELLED, Classifier, Floats, InputError, Ints, above_floor, floor_of

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e12)]

BLOCK = 1_024


class EuclideanClassifier(Classifier):
    floor_: float

    def _survey(self, X: Any, y: Any) -> tuple[Floats, Ints]:
        """Features and class numbers for `fit`. An unlabelled scan keeps its -1."""
        levels, names = self.levels_for_fit(X), np.asarray(y)
        if names.shape != (len(levels),):
            raise InputError(f"{len(levels)} scans need as many labels, not {names.shape}")
        labelled = names != UNLABELLED if self.semi_supervised else np.ones(len(names), bool)
        labels = np.full(len(names), UNLABELLED)
        self.classes_, labels[labelled] = np.unique(names[labelled], return_inverse=True)
        self.floor_ = floor_of(levels)
        return above_floor(levels, self.floor_).astype(np.float64), labels

    def _in_blocks(self, X: Any, score: Callable[[Floats], Floats]) -> Floats:
        """Score a few scans at a time, so that a table of distances stays small."""
        levels = self.levels_for_use(X)
        if len(levels) <= BLOCK:
            return score(above_floor(levels, self.floor_).astype(np.float64))
        starts = range(0, len(levels), BLOCK)
        return np.concatenate([self._in_blocks(levels[at : at + BLOCK], score) for at in starts])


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
