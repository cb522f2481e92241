"""Transforms and a classifier, fitted and used as one."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gsmloc_core.basics.arrays import UNLABELLED, Flags, Floats, Ints, softmax
from gsmloc_core.data.holdout import Fold, hold_out, visits_of
from gsmloc_core.plugin.estimator import Classifier, class_scores, unfitted


@dataclass(eq=False)
class Pipeline(Classifier):
    """Gives each stage's `fit` the context that it names, and turns margins into probabilities."""

    transforms: list[Any]
    classifier: Any
    sharpness: float = 1.0
    """Scales the margins of a classifier without probabilities, before the softmax."""

    def fit(
        self,
        X: Any,
        y: Any,
        times: Floats | None = None,
        devices: Ints | None = None,
        channels: tuple[str, ...] | None = None,
    ) -> Self:
        """Fit copies of the stages. `y` holds class numbers, with -1 for an unlabelled scan."""
        features, labels = self.levels_for_fit(X), np.asarray(y)
        times = np.full(len(labels), np.nan) if times is None else times
        devices = np.zeros(len(labels), dtype=np.intp) if devices is None else devices
        fitted = []
        for index, template in enumerate([*self.transforms, self.classifier]):
            stage = unfitted(template)
            wants_all = getattr(stage, "semi_supervised", False) or UNLABELLED not in labels
            rows = slice(None) if wants_all else labels != UNLABELLED
            rest = Pipeline(self.transforms[index + 1 :], self.classifier)
            context = _context(stage, labels[rows], times[rows], devices[rows], channels, rest)
            stage.fit(features[rows], labels[rows], **context)
            fitted.append(stage)
            if index < len(self.transforms):
                features, channels = stage.transform(features), None
        *self.transforms, self.classifier = fitted
        self.classes_ = np.asarray(self.classifier.classes_)
        return self

    def features(self, X: Floats) -> Floats:
        for transform in self.transforms:
            X = transform.transform(X)
        return X

    def predict(self, X: Any) -> Any:
        """By the classifier's classes, since a pipeline that was loaded has none of its own."""
        return np.asarray(self.classifier.classes_)[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> Floats:
        return self.as_probabilities(class_scores(self.classifier, self.features(X)))

    def as_probabilities(self, scores: Floats) -> Floats:
        return scores if self.gives_probabilities else softmax(scores * self.sharpness)

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self.classifier, "predict_proba")

    def judge(self, X: Floats) -> tuple[Floats, Flags | None]:
        """Probabilities, and which scans look like the site if the classifier can tell."""
        features = self.features(X)
        probabilities = self.as_probabilities(class_scores(self.classifier, features))
        is_familiar = getattr(self.classifier, "is_familiar", None)
        return probabilities, is_familiar(features) if is_familiar else None

    def held_out_scores(
        self, X: Floats, y: Ints, folds: list[Fold], times: Floats, devices: Ints, **context: Any
    ) -> Floats:
        """Each scan's scores from a copy fitted without its fold; NaN if it is in none."""
        scores = np.full((len(y), int(y.max()) + 1), np.nan)
        for train, test in folds:
            copy = unfitted(self).fit(X[train], y[train], times[train], devices[train], **context)
            known = class_scores(copy.classifier, copy.features(X[test]))
            scores[test] = 0 if self.gives_probabilities else known.min()
            scores[np.ix_(test, copy.classes_)] = known
        return scores


def _context(
    stage: Any,
    labels: Ints,
    times: Floats,
    devices: Ints,
    channels: tuple[str, ...] | None,
    downstream: Pipeline,
) -> dict[str, Any]:
    offers: dict[str, Callable[[], Any]] = {
        "times": lambda: times,
        "devices": lambda: devices,
        "groups": lambda: visits_of(labels, times, devices),
        "folds": lambda: hold_out(labels, times, devices).folds,
        "channels": lambda: channels,
        "downstream": lambda: downstream,
    }
    wanted = inspect.signature(stage.fit).parameters
    return {name: offer() for name, offer in offers.items() if name in wanted}
