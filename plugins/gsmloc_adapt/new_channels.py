"""Transmitters that the survey did not hear, told from passing ones in bounded memory."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache

import numpy as np

from gsmloc_core import Model, ScanTable

MOST_NAMES = 96
"""Past this, the least heard give way."""
ESTABLISHED = 8
"""Scans that must hear a channel before it counts as a transmitter."""


class NewChannels:
    def __init__(self, model: Model) -> None:
        self._channels = model.spectra.channels
        self._surveyed = _names_of(self._channels)
        self._unwanted = model.provenance.unwanted()
        self.hearings: Counter[str] = Counter()

    def count(self, scans: ScanTable) -> dict[str, int]:
        """Returns the row at which each new channel is first heard."""
        if scans.channels == self._channels or not len(scans):
            return {}
        columns = [i for i, name in enumerate(scans.channels) if name not in self._surveyed]
        heard = ~np.isnan(scans.levels[:, columns])
        counts, firsts = heard.sum(axis=0), heard.argmax(axis=0)
        found = {}
        for index in np.flatnonzero(counts).tolist():
            if not self._unwanted(name := scans.channels[columns[index]]):
                self.hearings[name] += int(counts[index])
                found[name] = int(firsts[index])
        return found

    def prune(self) -> None:
        if len(self.hearings) > MOST_NAMES:
            ranked = sorted(self.hearings.items(), key=lambda item: (-item[1], item[0]))
            self.hearings = Counter(dict(ranked[:MOST_NAMES]))

    def established(self, least: float = ESTABLISHED) -> tuple[str, ...]:
        return tuple(sorted(name for name, count in self.hearings.items() if count >= least))


@lru_cache(maxsize=8)
def _names_of(channels: tuple[str, ...]) -> frozenset[str]:
    return frozenset(channels)
