"""The default classifier: tries those that suit the scans, and averages the ones that help."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from gsmloc_classifiers.base import RefittableClassifier, Scorer
from gsmloc_classifiers.blending import (
    average,
    best_power,
    clearly_less,
    error_of,
    tempered,
    worth_blending,
)
from gsmloc_classifiers.familiar import RESEMBLANCE, Familiarity
from gsmloc_classifiers.kernel import KernelClassifier, Regression
from gsmloc_classifiers.lda import LDA, Discriminant
from gsmloc_classifiers.mixture import Mixture, MixtureClassifier
from gsmloc_classifiers.spreading import ScanGraph, evenness
from gsmloc_classifiers.trial import Trial
from gsmloc_core import InputError
from gsmloc_core.toolkit import UNLABELLED, Flags, Floats, Fold, Ints, hold_out, unfitted

Member = Literal["lda", "mixture", "kernel"]

DENSE = 64
"""Channels heard in a scan from which a linear model is worth trying."""
FULL_BAND = 200
"""And from which nothing else is."""
EVEN_AT = 8
"""Channels heard at which the kernel has half the say. Its centres cover fewer dimensions well,
and more of them ever more thinly."""
MOST_KERNEL_ZONES = 160
"""With more, a zone has too few of the kernel's centres."""
LEAST_UNLABELLED = 0.25
"""As a share of the labelled scans. Fewer could change little."""
LEAST_EVENNESS = 2 / 3
"""Spreading shares the unlabelled scans among all zones, so they must be from most of them."""


class Blend(Scorer, frozen=True, tag="auto/1"):
    members: list[Discriminant | Mixture | Regression]
    weights: list[float]
    power: float
    familiarity: Familiarity | None

    def probabilities(self, levels: Floats) -> Floats:
        answers = [member.probabilities(levels) for member in self.members]
        blended = average(answers, self.weights) if len(answers) > 1 else answers[0]
        return tempered(blended, self.power)

    def refit(self, columns: Ints, levels: Floats, labels: Ints) -> Self:
        return replace(
            self,
            members=[member.refit(columns, levels, labels) for member in self.members],
            familiarity=self.familiarity and self.familiarity.over(columns),
        )


@dataclass(eq=False)
class AutoClassifier(RefittableClassifier[Blend]):
    """`members` names the classifiers to try in place of those that suit the scans.

    `resemblance` is the least correlation with the survey of a scan that is not "unknown"; 0 takes
    every scan. The other options switch off perturbed copies, unlabelled scans and calibration.
    """

    members: tuple[Member, ...] = ()
    resemblance: Annotated[float, Meta(ge=0, le=1)] = RESEMBLANCE
    augment: bool = True
    unlabelled: bool = True
    calibrate: bool = True

    semi_supervised: ClassVar[bool] = True
    state_type = Blend

    def fit(
        self,
        X: Any,
        y: Any,
        times: Floats | None = None,
        devices: Ints | None = None,
        folds: list[Fold] | None = None,
    ) -> Self:
        levels, given = self.levels_for_fit(X, y), np.asarray(y)
        labelled = given != UNLABELLED
        if not labelled.any():
            raise InputError("auto needs some labelled scans; survey a few in each zone")
        labels = np.full(len(given), UNLABELLED)
        self.classes_, labels[labelled] = np.unique(given[labelled], return_inverse=True)
        times = np.full(len(labels), np.nan) if times is None else times
        devices = np.zeros(len(labels), dtype=np.intp) if devices is None else devices
        folds = hold_out(labels, times, devices).folds if folds is None else folds

        trial = Trial(levels, labels, times, devices, folds)
        heard = max(float(np.count_nonzero(~np.isnan(levels), axis=1)[labelled].mean()), 1.0)
        candidates = self._candidates(heard)
        self.summary_: list[str] = []
        if self.unlabelled and np.sum(~labelled) >= LEAST_UNLABELLED * labelled.sum():
            trial = self._with_unlabelled(trial, next(iter(candidates.values())))
        chosen, weights, power = self._choose(candidates, trial, heard)
        examples = trial.examples()
        self.state_ = Blend(
            [member.fit(*examples).state_ for member in chosen],
            weights,
            power,
            Familiarity.of(*examples, self.resemblance) if self.resemblance else None,
        )
        return self

    def is_familiar(self, X: Any) -> Flags:
        """False for a scan from outside the site."""
        levels, familiarity = self.levels_for_use(X), self.state_.familiarity
        return familiarity.is_familiar(levels) if familiarity else np.ones(len(levels), dtype=bool)

    def _candidates(self, heard: float) -> dict[str, Any]:
        """Unfitted classifiers, the quickest first."""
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

    def _with_unlabelled(self, trial: Trial, judge: Any) -> Trial:
        """The trial that also learns from the unlabelled scans, unless they would do harm."""
        levels, labels, times, devices = trial.levels, trial.labels, trial.times, trial.devices
        known = labels != UNLABELLED
        rows = known | Familiarity.of(*trial.examples()).is_familiar(levels)
        guesses = unfitted(judge).fit(*trial.examples()).predict(levels[rows & ~known])
        if not len(guesses) or evenness(guesses, len(self.classes_)) < LEAST_EVENNESS:
            self.summary_.append("left out the unlabelled scans, which cover too few of the zones")
            return trial
        graph = ScanGraph(levels[rows], labels[rows], times[rows], devices[rows])

        def spread(shown: Ints) -> Ints:
            filled = shown.copy()
            filled[rows] = graph.spread(shown[rows])
            return filled

        richer = Trial(levels, labels, times, devices, trial.folds, spread)
        without, with_them = trial.error(judge), richer.error(judge)
        harms = clearly_less(without, with_them, _effective_count(trial.truth))
        used = 0 if harms else np.sum(richer.targets != labels)
        line = f"learned from {used:,} of {np.sum(~known):,} unlabelled scans"
        if trial.folds:
            line += f" ({1 - with_them:.1%} held out with them, {1 - without:.1%} without)"
        self.summary_.append(line)
        return trial if harms else richer

    def _choose(
        self, candidates: dict[str, Any], trial: Trial, heard: float
    ) -> tuple[list[Any], list[float], float]:
        """The members, their weights, and the power that calibrates their average."""
        share = heard / (heard + EVEN_AT)
        weights = {"lda": share, "mixture": share, "kernel": 1 - share}
        answers = {name: trial.answers(candidate) for name, candidate in candidates.items()}
        chosen = worth_blending(answers, weights, trial.truth) if trial.folds else list(candidates)
        shares = [weights[name] / sum(weights[n] for n in chosen) for name in chosen]
        blended = average([answers[name] for name in chosen], shares)
        power = best_power(blended, trial.truth) if self.calibrate and trial.folds else 1.0
        self.held_out_ = np.full((len(trial.labels), len(self.classes_)), np.nan)
        self.held_out_[trial.held] = tempered(blended, power)

        if trial.folds:
            scores = (f"{name} {1 - error_of(answers[name], trial.truth):.1%}" for name in answers)
            self.summary_.append(f"tried on held-out scans: {', '.join(scores)}")
        parts = [f"{name} ({part:.0%})" for name, part in zip(chosen, shares, strict=True)]
        choice = f"a blend of {' and '.join(parts)}" if len(chosen) > 1 else chosen[0]
        self.summary_.append(f"chose {choice}, for scans that hear {heard:.0f} channels on average")
        return [candidates[name] for name in chosen], shares, power


def _effective_count(labels: Ints) -> int:
    """The scans, shared equally among the zones, that would give as steady a mean over zones."""
    counts = np.unique(labels, return_counts=True)[1]
    return round(len(counts) ** 2 / (1 / counts).sum()) if len(labels) else 0
