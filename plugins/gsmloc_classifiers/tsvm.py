"""The 2011 paper's transductive SVM, which also learns from unlabelled scans."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from gsmloc_classifiers.euclidean import Positive
from gsmloc_classifiers.machines import Machines, Settings
from gsmloc_classifiers.svm import PAPER_C, SVM, MarginClassifier, Margins, Setting, describe, tuned
from gsmloc_classifiers.switching import ANNEALING, transduce
from gsmloc_core.toolkit import UNLABELLED, Floats, Fold, Ints, thinned, validation_folds

MOST_UNLABELLED = 5_000
CHOICES = (len(ANNEALING), len(ANNEALING) - 1, 0)
"""The stages that validation may keep, best liked first. Stage 0 is the supervised SVM."""


@dataclass
class TSVM(MarginClassifier):
    """One against all. Together the unlabelled scans count `weight` times the labelled ones."""

    semi_supervised: ClassVar[bool] = True

    kernel: Literal["linear", "gaussian"] = "linear"
    c: Setting = "scale"
    width: Setting = "scale"
    weight: Positive = 0.3
    fallback: bool = True

    def fit(self, X: Any, y: Any, folds: list[Fold] | None = None) -> Self:
        floor, features, labels = self._survey(X, y)
        checks = validation_folds(labels, folds)
        known = np.flatnonzero(labels != UNLABELLED)
        free = thinned(labels, np.flatnonzero(labels == UNLABELLED), MOST_UNLABELLED)
        width = self.width if self.kernel == "gaussian" else None
        template = tuned(Settings(PAPER_C), self.c, width, features, labels, checks)
        stage, verdict = (CHOICES[0], "") if free.size else (0, "the survey has none")
        if stage and self.fallback and checks:
            by_fold = [self._right(template, features, labels, *fold) for fold in checks]
            right = np.sum(by_fold, axis=0)[list(CHOICES)]
            stage = CHOICES[right.argmax()]
            verdict = f"{right[:-1].max()} held-out scans right with them, {right[-1]} without"
        if stage:
            rows = np.union1d(known, free)
            machines = self._stages(template, features[rows], labels[rows])[stage]
        else:
            machines = template.fit(features[known], labels[known])
        self.state_ = Margins(floor, machines)
        self.weight_ = self.weight * ANNEALING[stage - 1] if stage else 0.0
        use = f"{len(free):,} at weight {self.weight_:.2g}" if stage else "not used"
        self.summary_ = [
            f"TSVM: {describe(template)}",
            f"Unlabelled scans: {use}" + (f" ({verdict})" if verdict else ""),
        ]
        return self

    def untuned(self) -> SVM:
        """A quick stand-in, for use inside another stage's search."""
        return SVM(self.kernel, c=self.c, width=self.width).untuned()

    def _right(
        self, template: Settings, features: Floats, labels: Ints, train: Ints, test: Ints
    ) -> Ints:
        """How many held-out scans each stage gets right."""
        present = np.setdiff1d(labels[train], UNLABELLED)
        codes = np.where(labels[train] < 0, UNLABELLED, np.searchsorted(present, labels[train]))
        stages = self._stages(template, features[train], codes)
        answers = np.array([stage.scores(features[test]).argmax(axis=1) for stage in stages])
        return np.asarray((present[answers] == labels[test]).sum(axis=1))

    def _stages(self, template: Settings, features: Floats, labels: Ints) -> list[Machines]:
        """The machines before the unlabelled scans count, and at each weight on the way up."""
        expanded, finish = template.expand(features, labels)
        known = labels != UNLABELLED
        weight = min(1.0, self.weight * known.sum() / max(1, np.sum(~known)))
        count = int(labels.max()) + 1
        signs = np.where(labels[:, None] == np.arange(count if count > 2 else 1), 1.0, -1.0)
        stages = transduce(expanded, signs * known[:, None], template.c, weight)
        return [finish(stage.weights, stage.bias) for stage in stages]
