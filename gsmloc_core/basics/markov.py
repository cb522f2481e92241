"""The forward and backward recursions of a hidden Markov model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from gsmloc_core.basics.arrays import Floats

FAINTEST = 1e-12
"""The least likelihood that the recursions accept, where the greatest is about 1."""
RESCALE_EVERY = 8
"""Scans between rescalings, which cost more than a step; FAINTEST ** 8 is far from underflow."""


class Step(Protocol):
    """A matrix of moves between two scans: column i says where a device in zone i goes."""

    def dot(self, belief: Floats, /) -> Any: ...

    def transpose(self) -> Step: ...


def forward(belief: Floats, steps: Sequence[Step], likelihoods: Floats) -> Floats:
    """The belief after each scan, given the one before the first. Overwrites `likelihoods`."""
    for scan, step in enumerate(steps, 1):
        row = likelihoods[scan - 1]
        row *= step.dot(belief)
        belief = row if scan % RESCALE_EVERY else row / row.sum()
    return normalised(likelihoods)


def forward_backward(belief: Floats, steps: Sequence[Step], likelihoods: Floats) -> Floats:
    """The belief at each scan, given all of them."""
    beliefs = forward(belief, steps, likelihoods.copy())
    future = np.ones_like(belief)
    for scan in range(len(steps) - 1, 0, -1):
        future = steps[scan].transpose().dot(future * likelihoods[scan])
        if not scan % RESCALE_EVERY:
            future /= future.sum()
        beliefs[scan - 1] *= future
    return normalised(beliefs)


def normalised(rows: Floats) -> Floats:
    """Scale each row, in place, to sum to 1."""
    rows /= np.add.reduce(rows, 1, keepdims=True)
    return rows


def likeliest(beliefs: Floats) -> list[int]:
    # In single precision, rounding that depends on the cut into blocks cannot break a tie.
    best: list[int] = beliefs.astype(np.float32).argmax(1).tolist()
    return best
