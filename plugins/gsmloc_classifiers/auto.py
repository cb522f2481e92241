"""The default classifier: tries those that suit the scans, and averages the ones that help."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from msgspec import Meta

from gsmloc_classifiers.blending import best_power, clearly_less, error_of, tempered, worth_blending
from gsmloc_classifiers.familiar import Familiarity
from gsmloc_classifiers.kernel import KernelClassifier
from gsmloc_classifiers.lda import LDA
from gsmloc_classifiers.mixture import MixtureClassifier
from gsmloc_classifiers.spreading import ScanGraph
from gsmloc_core import (
    UNLABELLED,
    Classifier,
    Flags,
    Floats,
    Fold,
    InputError,
    Ints,
    hold_out,
    unfitted,
)

Member = Literal["lda", "mixture", "kernel"]

DENSE = 64
"""Channels heard in a scan from which a linear model is worth trying."""
FULL_BAND = 200
"""And from which nothing else is."""
MOST_KERNEL_ZONES = 64
"""With more, a zone has too few of the kernel's centres."""
LEAST_UNLABELLED = 0.25
"""As a share of the labelled scans. Fewer could change little."""


@dataclass(eq=False)
class AutoClassifier(Classifier):
    """`members` names the classifiers to try in place of those that suit the scans.

    `resemblance` is the least correlation with the survey of a scan that is not "unknown"; 0 takes
    every scan. The other options switch off perturbed copies, unlabelled scans and calibration.
    """

    members: tuple[Member, ...] = ()
    resemblance: Annotated[float, Meta(ge=0, le=1)] = 0.5
    augment: bool = True
    unlabelled: bool = True
    calibrate: bool = True

    semi_supervised: ClassVar[bool] = True

    def fit(
        self,
        X: Any,
        y: Any,
        times: Floats | None = None,
        devices: Ints | None = None,
        folds: list[Fold] | None = None,
    ) -> Self:
        levels, given = self.levels_for_fit(X), np.asarray(y)
        labelled = given != UNLABELLED
        if not labelled.any():
            raise InputError("auto needs some labelled scans; survey a few in each zone")
        labels = np.full(len(given), UNLABELLED)
        self.classes_, labels[labelled] = np.unique(given[labelled], return_inverse=True)
        times = np.full(len(labels), np.nan) if times is None else times
        devices = np.zeros(len(labels), dtype=np.intp) if devices is None else devices
        folds = hold_out(labels, times, devices).folds if folds is None else folds

        trial = _Trial(levels, labels, folds)
        candidates = self._candidates(levels[labelled])
        self.summary_: list[str] = []
        if self.unlabelled and np.sum(~labelled) >= LEAST_UNLABELLED * labelled.sum():
            trial = self._with_unlabelled(trial, next(iter(candidates.values())), times, devices)
        chosen = self._choose(candidates, trial)
        taught = trial.taught()
        self.members_ = [member.fit(*taught) for member in chosen]
        self.familiarity_ = Familiarity(self.resemblance).fit(*taught) if self.resemblance else None
        return self

    def predict_proba(self, X: Any) -> Floats:
        levels = self.levels_for_use(X)
        first, *others = (member.predict_proba(levels) for member in self.members_)
        return tempered(sum(others, first) / len(self.members_) if others else first, self.power_)

    def is_familiar(self, X: Any) -> Flags:
        """False for a scan from outside the site."""
        if self.familiarity_ is None:
            return np.ones(len(X), dtype=bool)
        return self.familiarity_.is_familiar(X)

    def refit(self, columns: Ints, X: Floats, y: Ints) -> Self:
        """A model over `columns` (-1 for a new channel) that has also learned these scans."""
        other = copy(self)
        other.n_features_in_ = len(columns)
        labels = np.searchsorted(self.classes_, y)
        other.members_ = [member.refit(columns, X, labels) for member in self.members_]
        other.familiarity_ = self.familiarity_ and self.familiarity_.over(columns)
        return other

    def _candidates(self, levels: Floats) -> dict[str, Any]:
        """Unfitted classifiers, the quickest first."""
        heard = np.count_nonzero(~np.isnan(levels)) / len(levels)
        few_zones = len(self.classes_) <= MOST_KERNEL_ZONES
        offers = {
            "lda": (LDA(), heard >= DENSE),
            "mixture": (MixtureClassifier(), heard < FULL_BAND),
            "kernel": (KernelClassifier(augment=self.augment), heard < FULL_BAND and few_zones),
        }
        return {
            name: classifier
            for name, (classifier, suits) in offers.items()
            if (name in self.members if self.members else suits)
        }

    def _with_unlabelled(self, trial: _Trial, judge: Any, times: Floats, devices: Ints) -> _Trial:
        """The trial that also teaches unlabelled scans, unless held-out ones show that it harms."""
        levels, labels = trial.levels, trial.labels
        known = labels != UNLABELLED
        rows = known | Familiarity().fit(levels[known], labels[known]).is_familiar(levels)
        graph = ScanGraph(levels[rows], labels[rows], times[rows], devices[rows])

        def spread(shown: Ints) -> Ints:
            filled = shown.copy()
            filled[rows] = graph.spread(shown[rows])
            return filled

        richer = _Trial(levels, labels, trial.folds, spread)
        without, with_them = trial.error(judge), richer.error(judge)
        harms = clearly_less(without, with_them, len(trial.truth))
        used = 0 if harms else np.sum(richer.lessons != labels)
        line = f"learned from {used:,} of {np.sum(~known):,} unlabelled scans"
        if trial.folds:
            line += f" ({1 - with_them:.1%} held out with them, {1 - without:.1%} without)"
        self.summary_.append(line)
        return trial if harms else richer

    def _choose(self, candidates: dict[str, Any], trial: _Trial) -> list[Any]:
        chosen, self.power_ = list(candidates), 1.0
        self.held_out_ = np.full((len(trial.labels), len(self.classes_)), np.nan)
        if trial.folds:
            answers = {name: trial.answers(candidate) for name, candidate in candidates.items()}
            chosen = worth_blending(answers, trial.truth)
            average = np.mean([answers[name] for name in chosen], axis=0)
            if self.calibrate:
                self.power_ = best_power(average, trial.truth)
            self.held_out_[trial.held] = tempered(average, self.power_)
            scores = (f"{name} {1 - error_of(answers[name], trial.truth):.1%}" for name in answers)
            self.summary_.append(f"tried on held-out scans: {', '.join(scores)}")
        blend = "the average of " if len(chosen) > 1 else ""
        self.summary_.append(f"chose {blend}{' and '.join(chosen)}")
        return [candidates[name] for name in chosen]


class _Trial:
    """A survey, its folds, and the labels to teach: its own, or those that `spread` fills in."""

    def __init__(
        self,
        levels: Floats,
        labels: Ints,
        folds: list[Fold],
        spread: Callable[[Ints], Ints] = lambda labels: labels,
    ) -> None:
        self.levels, self.labels, self.lessons = levels, labels, spread(labels)
        self.folds = [fold for fold in folds if (labels[fold[0]] != UNLABELLED).any()]
        self.held = np.concatenate([np.empty(0, np.intp), *(test for _, test in self.folds)])
        self.truth = labels[self.held]
        self._fold_lessons = []
        for train, test in self.folds:
            shown = np.full_like(labels, UNLABELLED)
            shown[train] = labels[train]
            lessons = spread(shown)
            lessons[test] = UNLABELLED
            self._fold_lessons.append(lessons)

    def taught(self, lessons: Ints | None = None) -> tuple[Floats, Ints]:
        lessons = self.lessons if lessons is None else lessons
        rows = lessons != UNLABELLED if UNLABELLED in lessons else slice(None)
        return self.levels[rows], lessons[rows]

    def answers(self, classifier: Any) -> Floats:
        """Probabilities for the rows in `held`, each from a copy that did not see its fold."""
        parts = []
        for (_, test), lessons in zip(self.folds, self._fold_lessons, strict=True):
            fitted = unfitted(classifier).fit(*self.taught(lessons))
            parts.append(np.zeros((len(test), self.labels.max() + 1)))
            parts[-1][:, fitted.classes_] = fitted.predict_proba(self.levels[test])
        return np.concatenate(parts)

    def error(self, classifier: Any) -> float:
        return error_of(self.answers(classifier), self.truth) if self.folds else 0.0
