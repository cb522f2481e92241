"""Which scans test, which validate and which train (figures 4 and 7 of the 2011 paper)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gsmloc_core import InputError
from gsmloc_core.toolkit import UNLABELLED, Fold, Ints, TrainingSet, hold_out, thinned

TEST_PARTS = 5
"""The test set is one part in this many."""


@dataclass(frozen=True)
class Partition:
    """`final` trains on all but the test set and tests on it. No row of `folds` is in that set."""

    final: Fold
    folds: list[Fold]
    test_unit: str
    fold_unit: str

    def __post_init__(self) -> None:
        if len(self.folds) < 2:
            raise InputError("too few scans to hold out both a test set and folds; survey more")


def by_time(surveys: TrainingSet, folds: int) -> Partition:
    """Holds out whole days, visits or stretches. The test set is the latest that has most zones."""
    labels, times, devices = surveys.labels, surveys.scans.times, surveys.devices
    outer = hold_out(labels, times, devices, TEST_PARTS)
    rest, test = max(
        outer.folds,
        key=lambda fold: (len(np.unique(labels[fold[1]])), fold[1][-1]),
        default=(np.arange(len(labels)), np.arange(0)),
    )
    inner = hold_out(labels[rest], times[rest], devices[rest], folds)
    pairs = [(rest[train], rest[held]) for train, held in inner.folds]
    return Partition((rest, test), pairs, outer.unit, inner.unit)


def shuffled(surveys: TrainingSet, folds: int, repeats: int, seed: int) -> Partition:
    """The paper's way: scans drawn at random, with each zone shared evenly among the folds."""
    random = np.random.default_rng(seed)
    everyone = np.arange(len(surveys.labels))
    parts = _dealt(surveys.labels, everyone, TEST_PARTS, random)
    rest, test = parts[0] if parts else (everyone, everyone[:0])
    pairs = [fold for _ in range(repeats) for fold in _dealt(surveys.labels, rest, folds, random)]
    return Partition((rest, test), pairs, "shuffled scans", "shuffled scans")


def with_labels_hidden(labels: Ints, train: Ints, share: float) -> Ints:
    """The labels of the rows `train`, of which each zone keeps this share and at least one."""
    labelled = train[labels[train] != UNLABELLED]
    kept = thinned(labels, labelled, round(share * len(labelled)) or 1)
    return np.where(np.isin(train, kept), labels[train], UNLABELLED)


def _dealt(labels: Ints, rows: Ints, count: int, random: np.random.Generator) -> list[Fold]:
    """Deal the labelled rows like cards, a zone at a time. A zone's only scan always trains."""
    plentiful = np.flatnonzero(np.bincount(labels[rows] + 1)[1:] > 1)
    deck = random.permutation(rows[np.isin(labels[rows], plentiful)])
    deck = deck[np.argsort(labels[deck], kind="stable")]
    hands = [np.sort(deck[hand::count]) for hand in range(min(count, len(deck)))]
    return [(np.setdiff1d(rows, hand), hand) for hand in hands]
