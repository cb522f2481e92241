"""Array types, and the few operations on levels that every stage shares."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Names = NDArray[np.object_]

UNLABELLED = -1
"""The label of a scan whose zone is not known."""
CHUNK = 512


def floor_of(levels: Floats) -> float:
    """The level that stands for "not heard": 1 dB below the weakest one."""
    weakest = float(np.fmin.reduce(levels, axis=None, initial=np.inf))
    return weakest - 1.0 if np.isfinite(weakest) else 0.0


def above_floor(levels: Floats, floor: float) -> Floats:
    """dB above the floor; 0 where a channel was not heard or was weaker still."""
    raised: Floats = levels - floor
    np.fmax(raised, 0, out=raised)
    return raised


def softmax(scores: Floats) -> Floats:
    """Rows of scores as rows of probabilities."""
    weights: Floats = np.exp(scores - np.maximum.reduce(scores, 1, keepdims=True))
    weights /= np.add.reduce(weights, 1, keepdims=True)
    return weights


def in_chunks(work: Callable[[NDArray[Any]], NDArray[Any]], rows: NDArray[Any]) -> NDArray[Any]:
    """`work(rows)`, a few rows at a time, so that its memory does not grow with their number."""
    if len(rows) <= CHUNK:
        return work(rows)
    return np.concatenate([work(rows[at : at + CHUNK]) for at in range(0, len(rows), CHUNK)])
