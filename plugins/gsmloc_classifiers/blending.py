"""Judging classifiers, and their average, by their answers for held-out scans."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from gsmloc_core.toolkit import Floats, Ints, TemperatureScaling

POWERS = np.geomspace(1, 0.02, 18)
"""Never above 1: the scans to come will be less like the survey than the held-out ones are."""
TEMPERED_SCANS = 3000
LABEL_NOISE = 1e-3
CLEAR_RATIO, CLEAR_MARGIN = 0.85, 0.01


def tempered(probabilities: Floats, power: float) -> Floats:
    if power == 1:
        return probabilities
    raised = probabilities**power
    softened: Floats = raised / raised.sum(axis=1, keepdims=True)
    return softened


def best_power(probabilities: Floats, labels: Ints) -> float:
    """The power that leaves these probabilities the least log loss."""
    step = len(labels) // TEMPERED_SCANS + 1
    with np.errstate(divide="ignore"):
        logits = np.log(probabilities[::step])
    return TemperatureScaling(logits, labels[::step], LABEL_NOISE / logits.shape[1]).best(POWERS)


def error_of(probabilities: Floats, labels: Ints) -> float:
    return float(np.mean(probabilities.argmax(axis=1) != labels))


def clearly_less(error: float, other: float, scans: int) -> bool:
    """Whether the difference is large, and more than the luck of so few scans would give."""
    luck = (other * (1 - other) / max(scans, 1)) ** 0.5
    return bool(error < min(CLEAR_RATIO * other, other - max(CLEAR_MARGIN, luck)))


def average(answers: Iterable[Floats], weights: Collection[float]) -> Floats:
    total = sum(weights)
    first, *others = (
        part * (weight / total) for part, weight in zip(answers, weights, strict=True)
    )
    return sum(others, first)


def worth_blending(
    answers: dict[str, Floats], weights: dict[str, float], labels: Ints
) -> list[str]:
    """All the names, but for those whose answers clearly spoil the average.

    A survey seldom spans the receivers and months that a model will meet, so a narrow lead on it
    means little, and the average is the safer bet.
    """

    def error_without(*left_out: str) -> float:
        rest = [name for name in kept if name not in left_out]
        return error_of(average([answers[n] for n in rest], [weights[n] for n in rest]), labels)

    kept = list(answers)
    while len(kept) > 1:
        worst = min(kept, key=error_without)
        if not clearly_less(error_without(worst), error_without(), len(labels)):
            break
        kept.remove(worst)
    return kept
