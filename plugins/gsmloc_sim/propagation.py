"""From the street to the receiver: walls, floors, shadowing, people and the carrier's body."""

from functools import cache, lru_cache

import numpy as np

from gsmloc_core.toolkit import Floats
from gsmloc_sim.geometry import crossings, sides_of
from gsmloc_sim.network import CELLS, DAY, MASTS, Network, bustle
from gsmloc_sim.walk import Building, Path

ENTRY_LOSS_DB = 10.0
WALL_LOSS_DB = (1.6, 2.2)
"""At 900 and 1800 MHz. An inner wall is in two outlines, and each counts for half."""
MAX_WALL_LOSS_DB = 20.0
"""Past this, more arrives around the walls than through them."""
STOREY_GAIN_DB = 1.5
MAX_HEIGHT_GAIN_DB = 15.0
BASEMENT_LOSS_DB = 6.0
SHADOWING_DB = 3.0
SHADOWING_METRES = 2.0
REARRANGEMENT_DB = 2.5
"""The part of the shadowing that changes over the months, as doors and furniture move."""
CROWD_LOSS_DB = 2.0
BODY_LOSS_DB = 6.0


class Field:
    """Smooth Gaussian noise of unit variance over a floor, one value a cell.

    Each is a sum of plane waves. The cells of one mast share half of their variance.
    """

    WAVES = 24

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        self._masts = network.masts
        self._vectors = rng.normal(0, 1 / SHADOWING_METRES, (2, (MASTS + CELLS) * self.WAVES))
        self._phases = rng.uniform(0, 2 * np.pi, self._vectors.shape[1])

    def at(self, points: Floats) -> Floats:
        waves = np.cos((points @ self._vectors + self._phases).astype(np.float32))
        sums = waves.reshape(len(points), -1, self.WAVES).sum(axis=2)
        values: Floats = (sums[:, self._masts] + sums[:, MASTS:]) / self.WAVES**0.5
        return values


class Propagation:
    """Each cell's mean level along a path. A zone's map is worked out when it is first entered."""

    def __init__(self, building: Building, network: Network, rng: np.random.Generator) -> None:
        self._building, self._network = building, network
        self._origin = np.array(building.graph.zones[0].outline[0])
        self._seed = int(rng.integers(1 << 32))
        self._rearrangement_days = rng.uniform(60, 400, CELLS)
        self._rearrangement_phases = rng.uniform(0, 2 * np.pi, CELLS)
        self._floor = cache(self._survey_floor)
        self._maps = lru_cache(maxsize=512)(self._map_zone)

    def levels(self, path: Path, times: Floats) -> Floats:
        """In dBm, a row a scan and a column a cell."""
        network = self._network
        fixed, movable = np.empty((2, len(times), CELLS), dtype=np.float32)
        for zone in np.unique(path.zones).tolist():
            here = path.zones == zone
            rows = self._building.area(zone).grid_rows(path.points[here])
            fixed[here], movable[here] = self._maps(zone)[:, rows]
        angles = 2 * np.pi * (times // DAY)[:, None] / self._rearrangement_days
        moved = np.sin((angles + self._rearrangement_phases).astype(np.float32))
        turned_away = (1 - np.cos(path.headings[:, None] - network.mast_bearings)) / 2
        losses = BODY_LOSS_DB * turned_away + CROWD_LOSS_DB * bustle(times)[:, None]
        levels: Floats = fixed + movable * moved + network.drift(times) - losses[:, network.masts]
        return levels

    def _map_zone(self, zone: int) -> Floats:
        """The fixed and the movable part of the levels at each point of the zone's grid."""
        network, floor = self._network, self._building.graph.zones[zone].floor
        points = self._building.area(zone).grid - self._origin
        sides, shadowing, rearrangement = self._floor(floor)
        walls = np.column_stack([crossings(sides, points, way) for way in network.mast_bearings])
        loss = walls[:, network.masts] / 2 * np.where(network.in_dcs, *WALL_LOSS_DB[::-1])
        height = min(
            floor * (STOREY_GAIN_DB if floor > 0 else BASEMENT_LOSS_DB), MAX_HEIGHT_GAIN_DB
        )
        fixed = network.street_dbm + height - ENTRY_LOSS_DB - np.minimum(loss, MAX_WALL_LOSS_DB)
        fixed += SHADOWING_DB * shadowing.at(points)
        return np.array([fixed, REARRANGEMENT_DB * rearrangement.at(points)], dtype=np.float32)

    def _survey_floor(self, floor: int) -> tuple[Floats, Field, Field]:
        rng = np.random.default_rng([self._seed, floor % (1 << 32)])
        sides = [sides_of(zone) for zone in self._building.graph if zone.floor == floor]
        fields = Field(self._network, rng), Field(self._network, rng)
        return np.concatenate(sides) - self._origin, *fields
