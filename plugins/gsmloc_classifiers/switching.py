"""Transductive SVMs: label switching under a rising weight (Joachims 1999), all zones at once.

The SVMs are solved by Douglas-Rachford splitting. Its one costly part, a ridge regression, depends
on neither labels nor weights, so it is factored once, and every refit goes on from the last.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gsmloc_core.toolkit import Floats

ANNEALING = (0.01, 0.03, 0.1, 0.3, 1.0)
"""An unlabelled scan's weight at each stage, as a share of its last."""
ROUGH, FINE = 0.03, 0.0003
"""The error left in a margin while labels are still moving, and at the end."""
RELAXATION = 1.7
MAX_STEPS = 300
MAX_SWITCHINGS = 50


class Solution(NamedTuple):
    """A column a machine."""

    weights: Floats
    bias: Floats
    signs: Floats


def transduce(features: Floats, known: Floats, c: float, weight: float) -> Iterator[Solution]:
    """The supervised solution, and then the one at each step of ANNEALING.

    `known` has a column a machine: 1 or -1 for a labelled scan, and 0 for the others, which end
    at the cost `c * weight`. They keep the labelled scans' share of positives throughout.
    """
    is_free = known[:, 0] == 0
    positives = np.round(is_free.sum() * (known[~is_free] > 0).mean(axis=0))
    solver = _Splitting(features, known.shape[1], c)
    signs = known.astype(np.float32)
    scores = solver.refit(signs, np.full(len(known), c), ROUGH)
    yield solver.solution(signs)
    for share in ANNEALING:
        costs = np.where(is_free, c * weight * share, c)
        for switching in range(MAX_SWITCHINGS):
            # Ranking makes every exchange of two labels that lowers the loss, in one go. A gain
            # within the solver's error does not count, or labels would go back and forth.
            ranks = np.argsort(-(scores + ROUGH / 2 * signs)[is_free], axis=0).argsort(axis=0)
            switched = np.where(ranks < positives, 1, -1)
            if switching and np.array_equal(switched, signs[is_free]):
                break
            signs[is_free] = switched
            scores = solver.refit(signs, costs, ROUGH)
        if share == ANNEALING[-1]:
            solver.refit(signs, costs, FINE)
        yield solver.solution(signs)


class _Splitting:
    """Alternates between a ridge regression and the bounds on the dual variables."""

    def __init__(self, features: Floats, machines: int, c: float) -> None:
        self.mean = features.mean(axis=0)
        self.centred = centred = (features - self.mean).astype(np.float32)
        self.wide = len(centred) < 2 * centred.shape[1]
        square = centred @ centred.T if self.wide else centred.T @ centred
        self.ridge = max(float(square.trace()) / len(centred), 1 / c)
        # At this ridge the square's condition number is at most the number of scans.
        square.flat[:: len(square) + 1] += self.ridge
        inverse = _inverse(square)
        self.solver = inverse if self.wide else inverse @ self.centred.T
        self.state = np.zeros((len(centred), machines), dtype=np.float32)
        self.targets = self.state

    def refit(self, signs: Floats, costs: Floats, tolerance: float) -> Floats:
        """Go on until the margins are right to `tolerance`, and give the scores."""
        bound = (signs * costs[:, None] * self.ridge).astype(np.float32)
        low, high = np.minimum(bound, 0), np.maximum(bound, 0)
        for _ in range(MAX_STEPS):
            duals = np.minimum(np.maximum(self.state, low), high)
            wanted = signs + duals - self.state
            self.targets = wanted + duals
            scores = self._regressed(self.targets)
            wanted -= scores
            self.state += RELAXATION * wanted
            if np.abs(wanted).max() < tolerance:
                break
        return scores

    def solution(self, signs: Floats) -> Solution:
        level = self.targets.mean(axis=0)
        solved = self.solver @ (self.targets - level)
        weights = (self.centred.T @ solved if self.wide else solved).astype(np.float64)
        return Solution(weights, level - self.mean @ weights, signs.copy())

    def _regressed(self, targets: Floats) -> Floats:
        level = targets.mean(axis=0)
        solved = self.solver @ (targets - level)
        return np.asarray(
            targets - self.ridge * solved if self.wide else self.centred @ solved + level
        )


def _inverse(square: Floats) -> Floats:
    """By Cholesky and in single precision: several times quicker than numpy's."""
    from scipy.linalg.lapack import spotrf, strtri

    root = strtri(spotrf(square)[0])[0]
    return np.asarray(root @ root.T)
