"""What a site's devices agree has changed."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from gsmloc_core.toolkit import Flags

QUORUM = 2
"""Devices that must find a channel changed, with none finding it healthy in between."""


class Consensus:
    """One odd device cannot mask a channel for the others, and any device can clear one."""

    def __init__(self, width: int) -> None:
        self.finders: dict[int, set[str]] = {}
        """For each doubtful channel, up to `QUORUM` of the devices that found it changed."""
        self.changed: Flags = np.zeros(width, dtype=bool)
        """Replaced, never written to, so that a device can keep it."""

    def report(self, device: str, changed: Iterable[int], healthy: Flags) -> None:
        """A device's new findings, and the channels that it has just heard as surveyed."""
        finders = {column: found for column, found in self.finders.items() if not healthy[column]}
        for column in changed:
            if len(found := finders.setdefault(column, set())) < QUORUM:
                found.add(device)
        self.settle(finders)

    def forget(self, device: str) -> None:
        remaining = {column: found - {device} for column, found in self.finders.items()}
        self.settle({column: found for column, found in remaining.items() if found})

    def settle(self, finders: dict[int, set[str]]) -> None:
        self.finders, self.changed = finders, np.zeros_like(self.changed)
        self.changed[[column for column in finders if len(finders[column]) >= QUORUM]] = True
