"""Someone who carries the receiver: from errand to errand through the doors, or about one zone."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from gsmloc_core import ZoneGraph
from gsmloc_core.toolkit import Floats, Ints
from gsmloc_sim.geometry import Area, shortest_path

DEFAULT_STAY = 30.0
STROLLING_SPEED = 0.6
WALKING_SPEED = 1.1
SHORTEST_LEG = 0.5
"""In seconds."""


class Path(NamedTuple):
    """Where the walker is at each scan."""

    zones: Ints
    points: Floats
    headings: Floats


class Leg(NamedTuple):
    """A straight stretch inside one zone."""

    zone: int
    x: float
    y: float
    dx: float
    dy: float
    seconds: float


class Building:
    """The ways through a site. Areas and doors are worked out as the walker meets them."""

    def __init__(self, graph: ZoneGraph) -> None:
        self.graph = graph
        self.area: Callable[[int], Area] = cache(lambda zone: Area(graph.zones[zone]))
        self._door = cache(lambda zone, to: self.area(zone).door_to(self.area(to)))
        adjacency = graph.adjacency()
        self._neighbours = cache(lambda zone: np.flatnonzero(adjacency[zone]).tolist())

    def stay(self, zone: int, rng: np.random.Generator) -> Iterator[Leg]:
        """An endless stroll about one zone."""
        spot = int(rng.integers(len(self.area(zone).spots)))
        while True:
            leg, spot = self._stroll(zone, spot, rng)
            yield leg

    def tour(self, rng: np.random.Generator) -> Iterator[Leg]:
        """Visit every zone within reach in a random order, over and over."""
        zone = int(rng.integers(len(self.graph)))
        spot = int(rng.integers(len(self.area(zone).spots)))
        errands = (goal for _ in count() for goal in rng.permutation(len(self.graph)).tolist())
        while True:
            left = rng.gamma(4) / 4 * (self.graph.zones[zone].stay or DEFAULT_STAY)
            while left > 0:
                leg, spot = self._stroll(zone, spot, rng)
                left -= leg.seconds
                yield leg
            for entered in shortest_path(zone, next(errands), self._neighbours):
                yield from self._cross(zone, spot, self._door(zone, entered))
                zone, spot = entered, self._door(entered, zone)

    def _stroll(self, zone: int, spot: int, rng: np.random.Generator) -> tuple[Leg, int]:
        choices = self.area(zone).in_sight(spot)
        goal = choices.item(int(rng.random() * len(choices)))
        return self._leg(zone, spot, goal, STROLLING_SPEED), goal

    def _cross(self, zone: int, spot: int, door: int) -> Iterator[Leg]:
        area = self.area(zone)
        for goal in shortest_path(spot, door, lambda at: area.in_sight(at).tolist()) or [door]:
            yield self._leg(zone, spot, goal, WALKING_SPEED)
            spot = goal

    def _leg(self, zone: int, start: int, end: int, speed: float) -> Leg:
        spots = self.area(zone).spots
        (x, y), (dx, dy) = spots[start].tolist(), (spots[end] - spots[start]).tolist()
        return Leg(zone, x, y, dx, dy, max(math.hypot(dx, dy) / speed, SHORTEST_LEG))


def sampled(legs: Iterator[Leg], period: float, size: int) -> Iterator[Path]:
    """The walker's place every `period` seconds, `size` scans at a time."""
    leg = next(legs)
    began = 0.0
    for first in count(0, size):
        moments = np.arange(first, first + size) * period
        current, starts = [leg], [began]
        while began + leg.seconds <= moments[-1]:
            began, leg = began + leg.seconds, next(legs)
            current.append(leg)
            starts.append(began)
        rows = np.searchsorted(starts, moments, side="right") - 1
        zones, x, y, dx, dy, seconds = np.array(current)[rows].T
        done = (moments - np.array(starts)[rows]) / seconds
        points = np.column_stack([x + dx * done, y + dy * done])
        yield Path(zones.astype(np.intp), points, np.arctan2(dy, dx))
