"""A bank of two-class support vector machines, and how their scores become zones' scores."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Literal
from warnings import catch_warnings, filterwarnings

import numpy as np

from gsmloc_classifiers.euclidean import gaussian, spread_of, whitener
from gsmloc_classifiers.hinge import HingeSolver
from gsmloc_core.toolkit import Floats, Ints, State, thinned

Strategy = Literal["one-vs-all", "one-vs-one"]
Problem = tuple[Ints, Floats]
"""The rows that one machine learns from, and their signs."""

EXACT_SCANS = 3_000
"""Past this many scans, the Gaussian kernel is expanded on CENTRES of them."""
CENTRES = 1_000
FEW_SCANS = 500
"""Up to here libsvm is quicker for linear one-vs-all."""
HARD_MARGIN = 1_000
"""Past this C, in units of the kernel's size, libsvm crawls."""


class Machines(State, frozen=True, tag="machines/1"):
    """A column of `weights` a machine. Gaussian on `centres` if it has a `width`, else linear."""

    width: float | None
    strategy: Strategy
    count: int
    """Of classes."""
    weights: Floats
    bias: Floats
    centres: Floats | None = None

    def scores(self, features: Floats) -> Floats:
        """A column a class: its margin or, one against one, its votes."""
        if self.width and self.centres is not None:
            features = gaussian(features, self.centres, self.width)
        margins: Floats = features @ self.weights + self.bias
        if self.count == 2:
            return np.column_stack([margins, -margins])
        return margins if self.strategy == "one-vs-all" else _votes(margins, self.count)


@dataclass(frozen=True)
class Settings:
    """Gaussian if it has a `width`, else linear. Labels are 0, 1, 2 ... with none missing."""

    c: float
    width: float | None = None
    strategy: Strategy = "one-vs-all"
    free_bias: bool = True

    def fit(self, features: Floats, labels: Ints) -> Machines:
        fitted = self._maker(labels)
        if self.width and len(labels) <= EXACT_SCANS and self.c <= HARD_MARGIN:
            gram = gaussian(features, features, self.width)
            duals, bias = _libsvm(gram, labels, self.strategy, self.c)
            support = duals.any(axis=1)
            return fitted(duals[support], bias, features[support])
        few = FEW_SCANS if self.strategy == "one-vs-all" else EXACT_SCANS
        suits_libsvm = self.free_bias and not self.width and len(labels) <= few
        if suits_libsvm and self.c * spread_of(features) <= HARD_MARGIN:
            centred = features - (mean := features.mean(axis=0))
            duals, bias = _libsvm(centred @ centred.T, labels, self.strategy, self.c)
            weights = centred.T @ duals
            return fitted(weights, bias - mean @ weights)
        expanded, finish = self.expand(features, labels)
        problems = binary_problems(labels, self.strategy)
        return finish(*_newton(expanded, problems, self.c, self.free_bias))

    def expand(
        self, features: Floats, labels: Ints
    ) -> tuple[Floats, Callable[[Floats, Floats], Machines]]:
        """Features in which the kernel is a dot product, and a maker of machines from planes."""
        fitted = self._maker(labels)
        if not self.width:
            return features, fitted
        centres = features[thinned(labels, np.arange(len(labels)), CENTRES)]
        basis = whitener(gaussian(centres, centres, self.width))
        return (
            gaussian(features, centres, self.width) @ basis,
            lambda weights, bias: fitted(basis @ weights, bias, centres),
        )

    def _maker(self, labels: Ints) -> Callable[..., Machines]:
        return partial(Machines, self.width, self.strategy, int(labels.max()) + 1)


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


def _libsvm(gram: Floats, labels: Ints, strategy: Strategy, c: float) -> tuple[Floats, Floats]:
    """Dual coefficients (a row a scan, a column a machine) and biases."""
    if strategy == "one-vs-one":
        return _libsvm_pairs(gram, labels, c)
    sides = ((signs < 0).astype(int) for _, signs in binary_problems(labels, strategy))
    duals, biases = zip(*(_libsvm_pairs(gram, side, c) for side in sides), strict=True)
    return np.hstack(duals), np.concatenate(biases)


def _libsvm_pairs(gram: Floats, labels: Ints, c: float) -> tuple[Floats, Floats]:
    from sklearn import config_context
    from sklearn.svm import SVC

    with config_context(assume_finite=True, skip_parameter_validation=True), catch_warnings():
        filterwarnings("ignore", "The number of unique classes")
        svc = SVC(C=c, kernel="precomputed", random_state=0).fit(gram, labels)
    count = len(svc.classes_)
    firsts, seconds = np.triu_indices(count, 1)
    machine = np.zeros((count, count), dtype=np.intp)
    machine[firsts, seconds] = machine[seconds, firsts] = np.arange(len(firsts))
    # libsvm gives a support vector one coefficient for each class but its own.
    against = machine[~np.eye(count, dtype=bool)].reshape(count, count - 1)
    duals = np.zeros((len(gram), len(firsts)))
    duals[svc.support_[:, None], against[labels[svc.support_]]] = svc.dual_coef_.T
    # With two classes, scikit-learn makes the second the positive one.
    return (-duals, -svc.intercept_) if count == 2 else (duals, svc.intercept_)


def _newton(
    features: Floats, problems: Iterator[Problem], c: float, free_bias: bool
) -> tuple[Floats, Floats]:
    whole = HingeSolver(features, free_bias)
    solved = []
    for rows, signs in problems:
        solver = whole if len(rows) == len(features) else HingeSolver(features[rows], free_bias)
        solved.append(solver.solve(signs, c))
    weights, biases = zip(*solved, strict=True)
    return np.column_stack(weights), np.array(biases)
