"""Where a device may have gone since its last scan."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from gsmloc_core.toolkit import Flags, Floats, Ints, Step

INTERVALS = [0.0, *(0.01 * 2 ** (np.arange(110) / 6)).tolist()]
"""Elapsed time is rounded up to one of these, 10 ms to 50 min, so that steps can be reused."""
DENSE_STATES = 160
"""Up to here a whole matrix is quicker than a list of passages."""
FURTHER = 0.15
"""After many stays, the share of moves that have gone further than a neighbour."""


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
class Move:
    """A step in which a device stays, takes an exit, or turns up anywhere."""

    exits: Step
    leave: Floats
    """For each zone, the chance of taking an exit."""
    jump: Floats | float = 0.0
    transposed: bool = False

    def dot(self, belief: Floats) -> Floats:
        moved: Floats = (1 - self.leave - self.jump) * belief
        if self.transposed:
            moved += self.leave * self.exits.dot(belief) + self.jump * belief.mean()
        else:
            moved += self.exits.dot(self.leave * belief) + (self.jump * belief).mean()
        return moved

    def fastest(self) -> Step:
        """Itself or, on a small site, the same step as a matrix."""
        if len(self.leave) > DENSE_STATES:
            return self
        return np.column_stack([self.dot(start) for start in np.eye(len(self.leave))])

    def transpose(self) -> Move:
        return replace(self, exits=self.exits.transpose(), transposed=not self.transposed)


class Motion:
    """The step for any span of time, made when first needed."""

    def __init__(self, adjacency: Flags, stays: Floats, escape: float) -> None:
        self._exits, self._stays = Exits.of(adjacency, escape), stays
        self._steps: dict[int, Step] = {}

    def over(self, seconds: float) -> Step:
        index = bisect_left(INTERVALS, seconds, hi=len(INTERVALS) - 1)
        if index not in self._steps:
            # Long stays are commoner than a constant rate of leaving allows: 1 / (1 + t), not e^-t.
            left = 1 - 1 / (1 + INTERVALS[index] / self._stays)
            jump = FURTHER * left**3
            self._steps[index] = Move(self._exits, left - jump, jump).fastest()
        return self._steps[index]
