"""Transforms and a classifier, fitted and used as one."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gsmloc_core.basics.arrays import UNLABELLED, Flags, Floats, Ints, softmax
from gsmloc_core.data.holdout import Fold, hold_out, visits_of
from gsmloc_core.plugin.abilities import (
    DetectsNovelty,
    KeepsUnheard,
    Refittable,
    Remappable,
    Tunes,
    is_semi_supervised,
    summary_of,
)
from gsmloc_core.plugin.estimator import Classifier, check_labels, class_scores, unfitted


@dataclass(frozen=True, eq=False)
class FitContext:
    """What a stage's `fit` may ask for beside `X` and `y`, by naming it as an argument."""

    _labels: Ints
    times: Floats
    devices: Ints
    channels: tuple[str, ...] | None
    downstream: Pipeline

    @property
    def groups(self) -> Ints:
        return visits_of(self._labels, self.times, self.devices)

    @property
    def folds(self) -> list[Fold]:
        return hold_out(self._labels, self.times, self.devices).folds

    @classmethod
    def names(cls) -> set[str]:
        members = {*cls.__annotations__, *(n for n, v in vars(cls).items() if type(v) is property)}
        return {name for name in members if not name.startswith("_")}

    def arguments_for(self, stage: Any) -> dict[str, Any]:
        wanted = self.names() & inspect.signature(stage.fit).parameters.keys()
        return {name: getattr(self, name) for name in wanted}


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
        features, labels = self.levels_for_fit(X, y), np.asarray(y)
        times = np.full(len(labels), np.nan) if times is None else times
        devices = np.zeros(len(labels), dtype=np.intp) if devices is None else devices
        fitted = []
        for index, template in enumerate(self.stages):
            stage = unfitted(template)
            wants_all = is_semi_supervised(stage) or UNLABELLED not in labels
            rows = slice(None) if wants_all else labels != UNLABELLED
            rest = Pipeline(self.transforms[index + 1 :], self.classifier)
            context = FitContext(labels[rows], times[rows], devices[rows], channels, rest)
            stage.fit(features[rows], labels[rows], **context.arguments_for(stage))
            fitted.append(stage)
            if index < len(self.transforms):
                features, channels = stage.transform(features), None
        *self.transforms, self.classifier = fitted
        self.classes_ = np.asarray(self.classifier.classes_)
        return self

    def refit(self, columns: Ints, X: Floats, y: Ints) -> Self:
        """As a classifier's `refit`. It needs `fixed_stages` to be empty."""
        check_labels(X, y)
        transforms = []
        for transform in self.transforms:
            remapped, columns = transform.remap(columns)
            transforms.append(remapped)
            X = remapped.transform(X)
        return replace(self, transforms=transforms, classifier=self.classifier.refit(columns, X, y))

    def untuned(self) -> Pipeline:
        *transforms, classifier = (
            stage.untuned() if isinstance(stage, Tunes) else stage for stage in self.stages
        )
        return Pipeline(transforms, classifier)

    @property
    def stages(self) -> list[Any]:
        return [*self.transforms, self.classifier]

    @cached_property
    def fixed_stages(self) -> list[int]:
        """The positions of the stages that stand in the way of a refit."""
        needs = [Remappable] * len(self.transforms) + [Refittable]
        return [at for at, stage in enumerate(self.stages) if not isinstance(stage, needs[at])]

    @property
    def keeps_unheard(self) -> bool:
        """Whether NaN in its input reaches a classifier that understands it."""
        return all(isinstance(each, KeepsUnheard) and each.keeps_unheard for each in self.stages)

    def summary(self) -> list[str]:
        return [line for stage in self.stages for line in summary_of(stage)]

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
        return probabilities, self.classifier.is_familiar(
            features
        ) if self._detects_novelty else None

    @cached_property
    def _detects_novelty(self) -> bool:
        return isinstance(self.classifier, DetectsNovelty)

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
