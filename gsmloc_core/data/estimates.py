"""The engine's answers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gsmloc_core.basics.arrays import Floats, Ints, Names

UNKNOWN = -1


@dataclass(frozen=True, slots=True)
class Estimate:
    """Where a device is. `zone` is None for "unknown"; `raw` is this scan's answer on its own."""

    zone: str | None
    confidence: float
    raw: str | None
    time: float | None
    device: str
    zone_names: tuple[str, ...] = ()
    beliefs: Floats | None = None

    def ranked(self, count: int = 5) -> list[tuple[str, float]]:
        """The likeliest zones with their probabilities, best first."""
        if self.zone is None or self.beliefs is None:
            return []
        best = np.argsort(-self.beliefs, kind="stable")[:count]
        return [(self.zone_names[index], float(self.beliefs[index])) for index in best]

    def __repr__(self) -> str:
        return f"Estimate(zone={self.zone!r}, confidence={self.confidence:.3f}, raw={self.raw!r})"


@dataclass(slots=True, eq=False)
class Estimates:
    """Estimates as columns. `answers` and `raw_answers` index `zone_names`; -1 is unknown."""

    zone_names: tuple[str, ...]
    answers: Ints
    raw_answers: Ints
    confidence: Floats
    beliefs: Floats
    times: Floats
    devices: Names

    @classmethod
    def concat(cls, blocks: Iterable[Estimates]) -> Estimates:
        first, *rest = blocks
        if not rest:
            return first
        columns = zip(*(block._columns() for block in (first, *rest)), strict=True)
        return cls(first.zone_names, *map(np.concatenate, columns))

    @property
    def zones(self) -> Names:
        """Each answer's name; "" for unknown."""
        return np.array([*self.zone_names, ""], dtype=object)[self.answers]

    @property
    def raw_zones(self) -> Names:
        return np.array([*self.zone_names, ""], dtype=object)[self.raw_answers]

    def take(self, rows: Ints) -> Estimates:
        return Estimates(self.zone_names, *(column[rows] for column in self._columns()))

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, row: int) -> Estimate:
        names = self.zone_names
        answer, raw, time = self.answers.item(row), self.raw_answers.item(row), self.times.item(row)
        return Estimate(
            None if answer == UNKNOWN else names[answer],
            self.confidence.item(row),
            None if raw == UNKNOWN else names[raw],
            None if math.isnan(time) else time,
            self.devices[row],
            names,
            self.beliefs[row],
        )

    def __iter__(self) -> Iterator[Estimate]:
        return map(self.__getitem__, range(len(self)))

    def _columns(self) -> tuple[Any, ...]:
        return (
            self.answers,
            self.raw_answers,
            self.confidence,
            self.beliefs,
            self.times,
            self.devices,
        )
