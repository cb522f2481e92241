"""The simulator's Python interface: `Simulator.of("office").scans(Trip(count=1000))`."""

import itertools
import os
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple, Self

import numpy as np

from gsmloc_core import InputError, Registry, ScanTable, ZoneGraph
from gsmloc_core.toolkit import FULL_BAND, Floats, canonical, tidy
from gsmloc_sim.geometry import check_outlines
from gsmloc_sim.network import DAY, Network
from gsmloc_sim.propagation import Propagation
from gsmloc_sim.receiver import chances, measured
from gsmloc_sim.samples import site_to_simulate
from gsmloc_sim.trip import Trip
from gsmloc_sim.walk import Building, sampled

DAY_ZERO = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
SURVEY_SLOT = 900.0
"""Stays in successive zones start this many seconds apart, as one surveyor's would."""
BLOCK = 256
"""Scans are always made this many at a time, so that `count` changes none of them."""


class Stretch(NamedTuple):
    """Successive scans with their true zones, and the receiver's x and y at each."""

    scans: ScanTable
    points: Floats


class Simulator:
    """The radio world of one site. `network` seeds the masts, channels and shadowing."""

    def __init__(self, graph: ZoneGraph, network: int = 0) -> None:
        check_outlines(graph)
        if network < 0:
            raise InputError(f"sim: network is {network}; give 0 or more")
        rng = np.random.default_rng(network)
        self.graph = graph
        self.network = Network(rng)
        self._building = Building(graph)
        self._propagation = Propagation(self._building, self.network, rng)

    @classmethod
    def of(
        cls, site: str | os.PathLike[str] = "", network: int = 0, registry: Registry | None = None
    ) -> Self:
        """For a site's folder, bundle or installed name."""
        return cls(site_to_simulate(site, registry).graph, network)

    def scans(self, trip: Trip) -> ScanTable:
        """A whole trip at once."""
        if trip.count is None:
            raise InputError("a trip without an end does not fit in a table; give a count")
        return ScanTable.concat(stretch.scans for stretch in self.stretches(trip))

    def survey(self, count: int = 300, days: int = 2, seed: int = 0) -> ScanTable:
        """`count` scans in each zone on each of the first `days` days, at different hours."""
        return ScanTable.concat(
            self.scans(Trip(count=count, zone=zone, day=day, hour=(9 + 5 * day) % 24, seed=seed))
            for day in range(days)
            for zone in self.graph.names
        )

    def stretches(self, trip: Trip) -> Iterator[Stretch]:
        """A trip piece by piece, in constant memory."""
        # Offset and retunings are left out of the seed, so that their effect can be seen alone.
        who = zlib.crc32(f"{canonical(trip.device)}/{canonical(trip.zone)}/{trip.hour:g}".encode())
        walk_rng, radio_rng = np.random.default_rng([trip.seed, trip.day, who]).spawn(2)
        start = DAY_ZERO + trip.day * DAY + trip.hour * 3600
        if trip.zone:
            zone = self.graph.index(trip.zone)
            start += zone * SURVEY_SLOT
            legs = self._building.stay(zone, walk_rng)
        else:
            legs = self._building.tour(walk_rng)
        plans = self.network.plan(), self.network.plan(trip.retunings)
        names = np.array(self.graph.names, dtype=object)
        firsts = itertools.count(0, BLOCK) if trip.count is None else range(0, trip.count, BLOCK)
        for first, path in zip(firsts, sampled(legs, trip.period, BLOCK), strict=False):
            times = np.round(start + np.arange(first, first + BLOCK) * trip.period, 3)
            cells, load = self._propagation.levels(path, times), self.network.load(times)
            draws = chances(radio_rng, BLOCK)
            change = min(max(trip.retune_after - first, 0), BLOCK)
            parts = zip((slice(change), slice(change, None)), plans, strict=True)
            levels = np.concatenate(
                [measured(cells[at], load[at], draws[at], plan, trip.offset) for at, plan in parts]
            )
            scans = ScanTable.of(FULL_BAND, levels, times, tidy(trip.device), names[path.zones])
            wanted = slice(trip.count and trip.count - first)
            yield Stretch(scans[wanted], path.points[wanted])
