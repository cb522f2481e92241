"""Choosing a stage's own settings on held-out scans."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gsmloc_core.basics.arrays import UNLABELLED, Ints
from gsmloc_core.data.holdout import Fold, hold_out

VALIDATION_SCANS = 1_200


def validation_folds(y: Any, folds: list[Fold] | None, most: int = VALIDATION_SCANS) -> list[Fold]:
    """The folds that `fit` was given, or stretches of rows, thinned so that a search is quick.

    Each side keeps about `most` labelled scans and as many unlabelled ones, and every class.
    """
    labels = np.asarray(y)
    if folds is None:
        codes = np.unique(labels, return_inverse=True)[1]
        folds = hold_out(np.where(labels == UNLABELLED, UNLABELLED, codes)).folds
    return [
        (thinned(labels, train, most), thinned(labels, test, most))
        for train, test in folds
        if len(set(labels[train].tolist()) - {UNLABELLED}) > 1
    ]


def thinned(labels: Any, rows: Ints, most: int) -> Ints:
    """About `most` of the labelled `rows` and as many unlabelled, evenly spaced in each class."""
    among = labels[rows]
    share = min(1, most / max(1, int(np.sum(among != UNLABELLED))))
    kept = [rows[:0]]
    for label in np.unique(among):
        own = rows[among == label]
        count = min(most, len(own)) if label == UNLABELLED else int(np.ceil(share * len(own)))
        kept.append(own[np.arange(count) * len(own) // count])
    return np.sort(np.concatenate(kept))


def best_setting(
    settings: Iterable[Any], folds: list[Fold], right: Callable[[Any, Ints, Ints], float]
) -> Any:
    """The setting with most right answers: `right(setting, train, test)`. The first wins a tie."""
    settings = list(settings)
    if len(settings) == 1:
        return settings[0]
    return max(settings, key=lambda setting: sum(right(setting, *fold) for fold in folds))
