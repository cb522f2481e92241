"""Trying classifiers on the parts of a survey that they have not seen."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gsmloc_classifiers.transfer import transferred
from gsmloc_core.toolkit import UNLABELLED, Floats, Fold, Ints, unfitted


class Trial:
    """A survey, its folds, and the labels to fit: its own, and any pseudo-labels from `spread`."""

    def __init__(
        self,
        levels: Floats,
        labels: Ints,
        times: Floats,
        devices: Ints,
        folds: list[Fold],
        spread: Callable[[Ints], Ints] = lambda labels: labels,
    ) -> None:
        self.levels, self.labels, self.targets = levels, labels, spread(labels)
        self.times, self.devices = times, devices
        self.folds = [fold for fold in folds if (labels[fold[0]] != UNLABELLED).any()]
        self.held = np.concatenate([np.empty(0, np.intp), *(test for _, test in self.folds)])
        self.truth = labels[self.held]
        self._fold_targets = []
        nearest = _nearest_labelled(labels)
        for train, test in self.folds:
            shown = np.full_like(labels, UNLABELLED)
            shown[train] = labels[train]
            targets = spread(shown)
            # The unlabelled scans around a held-out one are its near copies, and go with it.
            targets[np.isin(nearest, test)] = UNLABELLED
            self._fold_targets.append(targets)

    def examples(self, targets: Ints | None = None) -> tuple[Floats, Ints]:
        targets = self.targets if targets is None else targets
        surveyed = np.where(targets == self.labels, targets, UNLABELLED)  # no pseudo-labels
        copies, zones = transferred(self.levels, surveyed, self.times, self.devices)
        rows = targets != UNLABELLED if UNLABELLED in targets else slice(None)
        if not len(zones):
            return self.levels[rows], targets[rows]
        return np.concatenate([self.levels[rows], copies]), np.concatenate([targets[rows], zones])

    def answers(self, classifier: Any) -> Floats:
        """Probabilities for the rows in `held`, each from a copy that did not see its fold."""
        parts = [np.empty((0, self.labels.max() + 1))]
        for (_, test), targets in zip(self.folds, self._fold_targets, strict=True):
            fitted = unfitted(classifier).fit(*self.examples(targets))
            parts.append(np.zeros((len(test), self.labels.max() + 1)))
            parts[-1][:, fitted.classes_] = fitted.predict_proba(self.levels[test])
        return np.concatenate(parts)

    def error(self, classifier: Any) -> float:
        """The mean over the zones, so that a few with many labels cannot decide."""
        if not self.folds:
            return 0.0
        wrong = self.answers(classifier).argmax(axis=1) != self.truth
        return float(np.average(wrong, weights=1 / np.bincount(self.truth)[self.truth]))


def _nearest_labelled(labels: Ints) -> Ints:
    """For each row, the nearest one that has a label."""
    known = np.flatnonzero(labels != UNLABELLED)
    return known[np.searchsorted((known[:-1] + known[1:]) / 2, np.arange(len(labels)))]
