"""The support vector machines of both papers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from gsmloc_classifiers.euclidean import EuclideanClassifier, EuclideanState, Positive, spread_of
from gsmloc_classifiers.machines import Machines, Settings, Strategy, binary_problems
from gsmloc_classifiers.separability import column_basis, is_separable
from gsmloc_core import InputError
from gsmloc_core.toolkit import UNLABELLED, Floats, Fold, Ints, best_setting, validation_folds

Setting = Positive | Literal["auto", "scale"]
"""A number, "auto" to choose by validation, or "scale" for the first of the candidates."""

PAPER_C = 0.01
LINEAR_C = (10, 1, 100, 0.1)
"""Candidates, in units of 1 / spread, so that they suit any number and scale of channels."""
GAUSSIAN_C = (10, 1, 100)
WIDTHS = (1, 2, 4, 0.5, 0.25)
"""In units of the root of the spread."""
MAX_PAIRED_ZONES = 300


class Margins(EuclideanState, frozen=True, tag="svm/1"):
    machines: Machines

    def scores(self, features: Floats) -> Floats:
        return self.machines.scores(features)


class MarginClassifier(EuclideanClassifier[Margins]):
    """Answers with a bank of machines."""

    state_type = Margins

    def _survey(self, X: Any, y: Any) -> tuple[float, Floats, Ints]:
        surveyed = super()._survey(X, y)
        if len(self.classes_) < 2:
            raise InputError("an SVM cannot learn from one class; survey a second zone")
        return surveyed

    def decision_function(self, X: Any) -> Floats:
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores


@dataclass
class SVM(MarginClassifier):
    """With no options, the 2015 paper's: linear, one against all, C = 0.01."""

    kernel: Literal["linear", "gaussian", "auto"] = "linear"
    strategy: Strategy = "one-vs-all"
    c: Setting | None = None
    width: Setting = "auto"
    bias: Literal["free", "penalised"] = "free"
    """Of a linear machine: free, as in the papers' SVMlight, or a weight, as in liblinear."""

    def fit(self, X: Any, y: Any, folds: list[Fold] | None = None) -> Self:
        floor, features, labels = self._survey(X, y)
        if self.strategy == "one-vs-one" and len(self.classes_) > MAX_PAIRED_ZONES:
            raise InputError(
                f"one-vs-one takes up to {MAX_PAIRED_ZONES} zones, not {len(self.classes_)}; "
                "use strategy=one-vs-all"
            )
        linear = self.kernel == "linear" or (
            self.kernel == "auto" and _separable(features, labels, self.strategy)
        )
        c = self.c or (PAPER_C if linear else "auto")
        template = Settings(PAPER_C, None, self.strategy, self.bias == "free" or not linear)
        width = None if linear else self.width
        checks = validation_folds(labels, folds) if "auto" in (c, width) else []
        chosen = tuned(template, c, width, features, labels, checks)
        self.state_ = Margins(floor, chosen.fit(features, labels))
        self.summary_ = [f"SVM: {describe(chosen)}"]
        if self.kernel == "auto":
            verdict = "separates" if linear else "does not separate"
            self.summary_.append(f"Ho-Kashyap test: a plane {verdict} the zones")
        return self

    def untuned(self) -> SVM:
        """A copy that searches for nothing, for use inside another stage's search."""
        searches_c = self.c == "auto" or (self.c is None and self.kernel == "gaussian")
        return SVM(
            "linear" if self.kernel == "auto" else self.kernel,
            self.strategy,
            "scale" if searches_c else self.c,
            "scale" if self.width == "auto" else self.width,
            self.bias,
        )


def tuned(
    template: Settings,
    c: Setting,
    width: Setting | None,
    features: Floats,
    labels: Ints,
    checks: list[Fold],
) -> Settings:
    """The best width, and then the best C for that width."""
    spread = spread_of(features)
    cs = candidates(c, GAUSSIAN_C, 1) if width else candidates(c, LINEAR_C, 1 / spread)
    widths = candidates(width, WIDTHS, spread**0.5) if width else [None]

    def right(settings: Settings, train: Ints, test: Ints) -> float:
        train = train[labels[train] != UNLABELLED]
        present, codes = np.unique(labels[train], return_inverse=True)
        scores = settings.fit(features[train], codes).scores(features[test])
        return float(np.sum(present[scores.argmax(axis=1)] == labels[test]))

    best = best_setting((replace(template, c=cs[0], width=each) for each in widths), checks, right)
    chosen: Settings = best_setting((replace(best, c=each) for each in cs), checks, right)
    return chosen


def candidates(setting: Setting, grid: tuple[float, ...], unit: float) -> list[float]:
    if not isinstance(setting, str):
        return [setting]
    return [step * unit for step in (grid if setting == "auto" else grid[:1])]


def describe(settings: Settings) -> str:
    kernel = f"Gaussian of width {settings.width:.3g}" if settings.width else "linear"
    return f"{kernel}, {settings.strategy}, C = {settings.c:.3g}"


def _separable(features: Floats, labels: Ints, strategy: Strategy) -> bool:
    whole = column_basis(features) if strategy == "one-vs-all" else None
    return all(
        is_separable(column_basis(features[rows]) if whole is None else whole, signs)
        for rows, signs in binary_problems(labels, strategy)
    )
