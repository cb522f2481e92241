"""A zone's outline as a grid of spots where a receiver can be."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from gsmloc_core import InputError, ZoneGraph
from gsmloc_core.toolkit import Flags, Floats, Ints, Zone

SPOT_SPACING = 0.5
MAX_SPOTS_A_SIDE = 32
MIN_AREA, MAX_AREA = 0.01, 1e8


class Area:
    """One zone's floor space. `spots` are the grid's points inside the outline."""

    def __init__(self, zone: Zone) -> None:
        self.sides = sides_of(zone)
        self._low, high = self.sides[:, 0].min(axis=0), self.sides[:, 0].max(axis=0)
        size = high - self._low
        self._shape = np.ceil(size / SPOT_SPACING).clip(2, MAX_SPOTS_A_SIDE).astype(np.intp)
        self._step = size / self._shape
        self.grid = self._low + (np.indices(tuple(self._shape)).reshape(2, -1).T + 0.5) * self._step
        self.spots = self.grid[inside(self.sides, self.grid)]
        if not len(self.spots):
            raise _misshapen(zone, "is too narrow to walk in")
        self.in_sight = cache(self._in_sight)

    def grid_rows(self, points: Floats) -> Ints:
        """The row of `grid` nearest to each point."""
        index = ((points - self._low) / self._step).astype(np.intp).clip(0, self._shape - 1)
        rows: Ints = index[:, 0] * self._shape[1] + index[:, 1]
        return rows

    def door_to(self, other: "Area") -> int:
        """The spot nearest to another area: along a shared wall, the one in its middle."""
        gaps = np.linalg.norm(self.spots[:, None] - other.spots, axis=2).min(axis=1)
        near = np.flatnonzero(gaps <= gaps.min() + self._step.min() / 2)
        return int(near[len(near) // 2])

    def _in_sight(self, spot: int) -> Ints:
        """The spots that a straight line reaches without leaving the outline."""
        start, ends = self.spots[spot], self.spots[:, None]
        a, b = self.sides[:, 0], self.sides[:, 1]
        parted = _turn(a, b, start) * _turn(a, b, ends) < 0
        straddled = _turn(start, ends, a) * _turn(start, ends, b) <= 0
        return np.flatnonzero(~(parted & straddled).any(axis=1))


def check_outlines(graph: ZoneGraph) -> None:
    """Refuse a site that cannot be walked or drawn."""
    bare = [zone.name for zone in graph if len(zone.outline) < 3]
    if bare or not len(graph):
        more = f" (and {len(bare) - 1} more)" if len(bare) > 1 else ""
        problem = f"zone {bare[0]!r}{more} has no outline" if bare else "the site has no zones"
        raise InputError(
            f"cannot simulate: {problem}; in site.yaml under `zones:`, give each zone an "
            "outline in metres, such as `outline: [[0, 0], [5, 0], [5, 4], [0, 4]]`"
        )
    for zone in graph:
        sides = sides_of(zone)
        area = abs(_turn(sides[0, 0], sides[:, 0], sides[:, 1]).sum()) / 2
        if not MIN_AREA < area < MAX_AREA:
            raise _misshapen(zone, f"encloses {area:g} square metres")


def sides_of(zone: Zone) -> Floats:
    """The outline as (side, end, xy)."""
    corners = np.array(zone.outline, dtype=np.float64)
    return np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)


def crossings(sides: Floats, points: Floats, bearing: float = 0.0) -> Ints:
    """How many sides a ray from each point crosses. The bearing is in radians from the x axis."""
    cos, sin = np.cos(bearing), np.sin(bearing)
    rotation = np.array([[cos, -sin], [sin, cos]])
    sides, points = sides @ rotation, points @ rotation
    across, reach = sides[:, :, 1], points[:, 1]
    sides = sides[(across.max(axis=1) >= reach.min()) & (across.min(axis=1) <= reach.max())]
    a, b, points = sides[:, 0], sides[:, 1], points[:, None]
    rising = b[:, 1] > points[..., 1]
    spanned = (a[:, 1] > points[..., 1]) != rising
    counts: Ints = (spanned & ((_turn(a, b, points) > 0) == rising)).sum(axis=1)
    return counts


def inside(sides: Floats, points: Floats) -> Flags:
    odd: Flags = crossings(sides, points) % 2 == 1
    return odd


def shortest_path(start: int, goal: int, neighbours: Callable[[int], Iterable[int]]) -> list[int]:
    """The fewest steps from `start` to `goal`, without `start`. Empty if there is no way."""
    came_from, frontier = {start: start}, deque([start])
    while frontier and goal not in came_from:
        here = frontier.popleft()
        for there in neighbours(here):
            if there not in came_from:
                came_from[there] = here
                frontier.append(there)
    path = []
    while goal in came_from and goal != start:
        path.append(goal)
        goal = came_from[goal]
    return path[::-1]


def _misshapen(zone: Zone, problem: str) -> InputError:
    return InputError(
        f"the outline of zone {zone.name!r} {problem}; list its corners in order, in metres"
    )


def _turn(a: Floats, b: Floats, point: Floats) -> Floats:
    """Positive where the point is left of the line from a to b."""
    along, off = b - a, point - a
    return along[..., 0] * off[..., 1] - along[..., 1] * off[..., 0]
