"""What the emulator hears: any SOURCE, over and over, and in a zone of the user's choice."""

import os
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from gsmloc_core import InputError, Registry, Scan, open_scanner
from gsmloc_core.toolkit import canonical, suggestion


class Air:
    """Call it for the next scan's levels."""

    def __init__(self, source: str, zone: str = "", registry: Registry | None = None) -> None:
        self._source = source
        self._registry = registry or Registry()
        self._recorded = os.path.exists(open_scanner(source, self._registry).target)
        self._stays: dict[str, Iterator[Scan]] = {}
        self.move(zone)

    def move(self, zone: str) -> None:
        """Stay in a zone from now on; with "", go wherever the source goes."""
        if canonical(zone) not in self._stays:
            stay = self._endless(zone)
            # A wrong source or zone must fail here, and not in the middle of a survey.
            self._stays[canonical(zone)] = chain([next(stay)], stay)
        self._current = self._stays[canonical(zone)]

    def __call__(self) -> Mapping[str, float]:
        return next(self._current).levels

    def _endless(self, zone: str) -> Iterator[Scan]:
        """A recording's scans are picked by their labels; other sources are asked for the zone."""
        label = canonical(zone) if self._recorded else ""
        options: dict[str, Any] = {"zone": zone} if zone and not label else {}
        while True:
            seen = set()
            with open_scanner(self._source, self._registry, **options) as scanner:
                for scan in scanner:
                    seen.add(canonical(scan.zone))
                    if label in ("", canonical(scan.zone)):
                        yield scan
            if not seen:
                raise InputError(f"{self._source} has no more scans; give a source that has some")
            if label and label not in seen:
                hint = suggestion(zone, seen - {""})
                raise InputError(f"{self._source} has no scans of the zone {zone!r}; {hint}")
