"""Zones, and the graph of which may follow which."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from gsmloc_core.basics.arrays import Flags
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import canonical, suggestion, tidy

MAX_ZONES = 5_000


@dataclass(frozen=True)
class Zone:
    """A room or other area. `outline` is a polygon in metres; `stay` the usual stay in seconds."""

    name: str
    title: str = ""
    floor: int = 0
    outline: tuple[tuple[float, float], ...] = ()
    stay: float | None = None


class ZoneGraph:
    """Zones in a fixed order, and the passages between them."""

    def __init__(self, zones: Iterable[Zone | str] = (), edges: Iterable[tuple[str, str]] = ()):
        edges = list(edges)
        known: dict[str, Zone] = {}
        for zone in (*zones, *(name for edge in edges for name in edge)):
            described = Zone(tidy(zone)) if isinstance(zone, str) else zone
            known.setdefault(canonical(described.name), described)
        if len(known) > MAX_ZONES:
            raise InputError(f"{len(known):,} zones is past the limit of {MAX_ZONES:,} a site")
        self.zones = tuple(known.values())
        self.names = tuple(zone.name for zone in self.zones)
        self._index = {key: index for index, key in enumerate(known)}
        self.edges = tuple((self[a].name, self[b].name) for a, b in edges)

    def __len__(self) -> int:
        return len(self.zones)

    def __iter__(self) -> Iterator[Zone]:
        return iter(self.zones)

    def __contains__(self, name: str) -> bool:
        return canonical(name) in self._index

    def __getitem__(self, name: str) -> Zone:
        return self.zones[self.index(name)]

    def index(self, name: str) -> int:
        try:
            return self._index[canonical(name)]
        except KeyError:
            raise InputError(f"no zone {name!r}; {suggestion(name, self.names)}") from None

    def starting_with(self, names: Iterable[str]) -> ZoneGraph:
        """The same graph with these zones first, added where they are new."""
        first = (self[name] if canonical(name) in self._index else name for name in names)
        return ZoneGraph((*first, *self.zones), self.edges)

    def adjacency(self) -> Flags:
        """Which zone may follow which other. A zone without edges may follow, and precede, any."""
        linked = np.zeros((len(self), len(self)), dtype=bool)
        for a, b in self.edges:
            linked[self.index(a), self.index(b)] = linked[self.index(b), self.index(a)] = True
        loose = ~linked.any(axis=1)
        linked[loose, :] = linked[:, loose] = True
        np.fill_diagonal(linked, val=False)
        return linked
