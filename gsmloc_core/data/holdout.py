"""Splits that hold out whole days, visits or stretches of time.

Neighbouring scans are near copies, so a shuffled split flatters every method.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from gsmloc_core.basics.arrays import UNLABELLED, Floats, Ints

Fold = tuple[Ints, Ints]

DAY = 86_400
VISIT_GAP = 600
"""Seconds of silence after which the same zone counts as visited again."""
LARGEST_SHARE = 0.9
"""A split suits a zone only if no fold holds more than this share of its scans."""


@dataclass(frozen=True)
class Split:
    """(train, test) rows of each fold, and what was held out for most zones."""

    folds: list[Fold]
    unit: str


def visits_of(labels: Ints, times: Floats, devices: Ints) -> Ints:
    """Number each device's unbroken stays in one zone, in order of their first rows."""
    order = np.lexsort((devices, labels == UNLABELLED))
    starts = np.ones(len(order), dtype=bool)
    starts[1:] = (
        (np.diff(labels[order]) != 0)
        | (np.diff(devices[order]) != 0)
        | (np.abs(np.diff(times[order])) > VISIT_GAP)
    )
    first_rows = np.empty(len(order), dtype=np.intp)
    first_rows[order] = order[starts][np.cumsum(starts) - 1]
    return np.unique(first_rows, return_inverse=True)[1]


def hold_out(
    labels: Ints, times: Floats | None = None, devices: Ints | None = None, count: int = 3
) -> Split:
    """At most `count` folds. Each zone is split by the largest unit that it has several of.

    Unlabelled scans, and the only scan of a zone, are never held out.
    """
    times = np.full(len(labels), np.nan) if times is None else times
    visits = visits_of(labels, times, np.zeros_like(labels) if devices is None else devices)
    labelled = np.flatnonzero(labels != UNLABELLED)
    # A visit belongs to the day on which it began, so that midnight does not cut it.
    began = times[np.unique(visits, return_index=True)[1]][visits]
    days = np.zeros(len(labels), dtype=np.intp)
    days[labelled] = _ranks(np.nan_to_num(began[labelled] // DAY))
    if days.any():
        count = min(count, int(days.max()) + 1)

    fold_of = np.full(len(labels), -1)
    units: Counter[str] = Counter()
    for turn, label in enumerate(np.unique(labels[labelled])):
        rows = np.flatnonzero(labels == label)
        choices = {
            "days": days[rows] % count,
            "visits": (_ranks(visits[rows]) + turn) % count,
            "stretches of time": (np.arange(len(rows)) * count // len(rows) + turn) % count,
        }
        for unit, folds in choices.items():
            if np.bincount(folds).max() <= LARGEST_SHARE * len(rows):
                fold_of[rows] = folds
                units[unit] += 1
                break
    held = np.unique(fold_of[fold_of >= 0])
    return Split(
        [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in held],
        max(units, key=units.__getitem__, default="nothing"),
    )


def _ranks(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]
