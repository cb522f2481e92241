"""Where a device may have gone since its last scan."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gsmloc_core import Flags, Floats, Ints
from gsmloc_trackers.recursion import Step

INTERVALS = 0.05 * 2 ** (np.arange(128) / 8)
"""Elapsed time is rounded up to one of these, 50 ms to 50 min, so that steps can be reused."""
DENSE_STATES = 160
"""Up to here a whole matrix is quicker than a list of passages."""
MOST_TICKS = 64

rung_of = partial(bisect_left, INTERVALS[:-1].tolist())
"""The index into INTERVALS for so many seconds."""


@dataclass(frozen=True)
class Exits:
    """Where a device goes on leaving each zone: a sparse matrix plus one of low rank."""

    targets: Ints
    sources: Ints
    shares: Floats
    spread: Floats
    gather: Floats

    @classmethod
    def of(cls, adjacency: Flags, escape: float) -> Exits:
        """Any neighbour alike or, with probability `escape`, any zone at all."""
        count = len(adjacency)
        neighbours = adjacency.sum(axis=1)
        share = (1 - escape) / np.maximum(neighbours, 1)
        # Zones that adjoin all others would fill the sparse part. Whole rows and columns go in
        # the low-rank part instead, less the diagonal that they bring along.
        open_ = neighbours == count - 1
        passages = adjacency & ~open_ & ~open_[:, None]
        np.fill_diagonal(passages, open_)
        targets, sources = np.nonzero(passages)
        return cls(
            targets,
            sources,
            np.where(targets == sources, -1, 1) * share[sources],
            spread=np.array([np.ones(count), open_]).T,
            gather=np.array([escape / count + share * open_, share * ~open_]),
        )

    def dot(self, leaving: Floats) -> Floats:
        arriving: Floats = self.spread.dot(self.gather.dot(leaving))
        arriving += np.bincount(self.targets, self.shares * leaving[self.sources], len(leaving))
        return arriving

    def transpose(self) -> Exits:
        return Exits(self.sources, self.targets, self.shares, self.gather.T, self.spread.T)


@dataclass(frozen=True)
class Halves:
    """Exits between twice the states: each zone's arriving half, then each one's leaving half.

    A device passes through both, so it rarely leaves a zone as soon as it has entered it.
    """

    exits: Step
    transposed: bool = False

    def dot(self, leaving: Floats) -> Floats:
        early, late = leaving.reshape(2, -1)
        if self.transposed:
            return np.concatenate((late, self.exits.dot(early)))
        return np.concatenate((self.exits.dot(late), early))

    def transpose(self) -> Halves:
        return Halves(self.exits.transpose(), not self.transposed)


@dataclass(frozen=True)
class Walk:
    """A step made of ticks, in each of which a device stays or takes one exit."""

    exits: Step
    leave: Floats
    ticks: int = 1
    settled: Floats | float = 0.0
    """The chance of sitting the whole step out."""
    transposed: bool = False

    def dot(self, belief: Floats) -> Floats:
        if self.transposed:
            walked = belief
            for _ in range(self.ticks):
                walked = walked + self.leave * (self.exits.dot(walked) - walked)
            return walked + self.settled * (belief - walked)
        sitting = self.settled * belief
        walked = belief - sitting
        for _ in range(self.ticks):
            leaving = self.leave * walked
            walked += self.exits.dot(leaving) - leaving
        return walked + sitting

    def fastest(self) -> Step:
        """Itself or, on a small site, the same step as a matrix."""
        if len(self.leave) > DENSE_STATES:
            return self
        same = np.eye(len(self.leave))
        exits = np.column_stack([self.exits.dot(start) for start in same])
        walked = np.linalg.matrix_power(same + (exits - same) * self.leave, self.ticks)
        matrix: Floats = walked + (same - walked) * self.settled
        return matrix

    def transpose(self) -> Walk:
        return replace(self, exits=self.exits.transpose(), transposed=not self.transposed)


class Motion(dict[int, Step]):
    """Moves between the halves of zones within `INTERVALS[rung]`, made when first needed."""

    def __init__(self, adjacency: Flags, stays: Floats, escape: float) -> None:
        self._exits = Halves(Exits.of(adjacency, escape))
        self._stays = np.tile(stays, 2)

    def __missing__(self, rung: int) -> Step:
        due = INTERVALS[rung] / self._stays
        ticks = min(math.ceil(8 * due.max()), MOST_TICKS)
        # At most half leave in a tick, or long ticks would swing the belief between two states.
        leave = -np.expm1(-4 * due / ticks) / 2
        # Long stays are commoner than a constant rate of leaving allows: 1 / (1 + t), not e^-t.
        settled = 1 / (1 + due) - np.exp(-due)
        self[rung] = Walk(self._exits, leave, ticks, settled).fastest()
        return self[rung]
