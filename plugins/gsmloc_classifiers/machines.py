"""A bank of two-class support vector machines, and how their scores become zones' scores."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Literal

import numpy as np

from gsmloc_classifiers.euclidean import gaussian, spread_of, whitener
from gsmloc_classifiers.hinge import HingeSolver
from gsmloc_core import Estimator, Floats, Ints, thinned

Strategy = Literal["one-vs-all", "one-vs-one"]
Problem = tuple[Ints, Floats]
"""The rows that one machine learns from, and their signs."""

EXACT_SCANS = 3_000
"""Past this many scans, the Gaussian kernel is expanded on CENTRES of them."""
CENTRES = 1_000
FEW_SCANS = 500
"""Up to here libsvm is the quicker linear solver, unless the margin is very hard."""
HARD_MARGIN = 1_000


class _Learned(Estimator):
    count_: int
    weights_: Floats
    bias_: Floats
    centres_: Floats | None


@dataclass
class Machines(_Learned):
    """Gaussian if it has a `width`, else linear. Labels are 0, 1, 2 ... with none missing."""

    c: float
    width: float | None = None
    strategy: Strategy = "one-vs-all"

    def fit(self, features: Floats, labels: Ints) -> Machines:
        """Fitted machines. These stay as they are."""
        problems = binary_problems(labels, self.strategy)
        count = int(labels.max()) + 1
        if self.width and len(labels) <= EXACT_SCANS:
            duals, bias = _libsvm(gaussian(features, features, self.width), problems, self.c)
            support = duals.any(axis=1)
            return self.fitted(count, duals[support], bias, features[support])
        if len(labels) <= FEW_SCANS and self.c * spread_of(features) <= HARD_MARGIN:
            centred = features - (mean := features.mean(axis=0))
            duals, bias = _libsvm(centred @ centred.T, problems, self.c)
            weights = centred.T @ duals
            return self.fitted(count, weights, bias - mean @ weights)
        expanded, finish = self.expand(features, labels)
        return finish(*_newton(expanded, problems, self.c))

    def expand(
        self, features: Floats, labels: Ints
    ) -> tuple[Floats, Callable[[Floats, Floats], Machines]]:
        """Features in which the kernel is a dot product, and a maker of machines from planes."""
        count = int(labels.max()) + 1
        if not self.width:
            return features, partial(self.fitted, count)
        centres = features[thinned(labels, np.arange(len(labels)), CENTRES)]
        basis = whitener(gaussian(centres, centres, self.width))
        return (
            gaussian(features, centres, self.width) @ basis,
            lambda weights, bias: self.fitted(count, basis @ weights, bias, centres),
        )

    def fitted(
        self, count: int, weights: Floats, bias: Floats, centres: Floats | None = None
    ) -> Machines:
        copy = replace(self)
        copy.count_, copy.weights_, copy.bias_, copy.centres_ = count, weights, bias, centres
        return copy

    def scores(self, features: Floats) -> Floats:
        """A column a class: its margin or, one against one, its votes."""
        if self.width and self.centres_ is not None:
            features = gaussian(features, self.centres_, self.width)
        margins: Floats = features @ self.weights_ + self.bias_
        if self.count_ == 2:
            return np.column_stack([margins, -margins])
        return margins if self.strategy == "one-vs-all" else _votes(margins, self.count_)


def binary_problems(labels: Ints, strategy: Strategy) -> Iterator[Problem]:
    count = int(labels.max()) + 1
    if strategy == "one-vs-all" and count != 2:
        everyone = np.arange(len(labels))
        yield from ((everyone, np.where(labels == own, 1.0, -1.0)) for own in range(count))
        return
    for first, second in combinations(range(count), 2):
        rows = np.flatnonzero((labels == first) | (labels == second))
        yield rows, np.where(labels[rows] == first, 1.0, -1.0)


def _votes(margins: Floats, count: int) -> Floats:
    """Wins over the other classes. The summed margins, worth under a vote, settle ties."""
    wins, lead = np.zeros((2, len(margins), count))
    start = 0
    for first in range(count - 1):
        against_later = margins[:, start : (start := start + count - first - 1)]
        wins[:, first] += (against_later > 0).sum(axis=1)
        wins[:, first + 1 :] += against_later <= 0
        lead[:, first] += against_later.sum(axis=1)
        lead[:, first + 1 :] -= against_later
    return np.asarray(wins + lead / (3 * (np.abs(lead) + 1)))


def _libsvm(gram: Floats, problems: Iterator[Problem], c: float) -> tuple[Floats, Floats]:
    from sklearn import config_context
    from sklearn.svm import SVC

    duals, biases = [], []
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for rows, signs in problems:
            among = gram if len(rows) == len(gram) else gram[rows][:, rows]
            machine = SVC(C=c, kernel="precomputed", random_state=0).fit(among, signs > 0)
            duals.append(np.zeros(len(gram)))
            duals[-1][rows[machine.support_]] = machine.dual_coef_[0]
            biases.append(machine.intercept_[0])
    return np.column_stack(duals), np.array(biases)


def _newton(features: Floats, problems: Iterator[Problem], c: float) -> tuple[Floats, Floats]:
    whole = HingeSolver(features)
    solved = []
    for rows, signs in problems:
        solver = whole if len(rows) == len(features) else HingeSolver(features[rows])
        solved.append(solver.solve(signs, c))
    weights, biases = zip(*solved, strict=True)
    return np.column_stack(weights), np.array(biases)
