"""Transmitters that the survey did not hear, told from passing ones in bounded memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from gsmloc_core import Model, ScanTable

MOST_NAMES = 96
"""Past this, the least heard give way."""
ESTABLISHED = 8
"""Scans that must hear a channel before it counts as a transmitter."""


class NewChannels:
    def __init__(self, model: Model) -> None:
        self._surveyed = model.spectra.channels
        self._unwanted = model.provenance.unwanted()
        self.hearings: Counter[str] = Counter()

    def count(self, scans: ScanTable, rows: Sequence[int]) -> dict[str, int]:
        """Take in these rows. Returns the first of them in which each new channel is heard."""
        columns = _unsurveyed(scans.channels, self._surveyed)
        if not (columns and rows):
            return {}
        heard = ~np.isnan(scans.levels[np.ix_(rows, columns)])
        counts, firsts = heard.sum(axis=0), heard.argmax(axis=0)
        found = {}
        for index in np.flatnonzero(counts).tolist():
            if not self._unwanted(name := scans.channels[columns[index]]):
                self.hearings[name] += int(counts[index])
                found[name] = rows[firsts[index]]
        return found

    def prune(self) -> None:
        if len(self.hearings) > MOST_NAMES:
            ranked = sorted(self.hearings.items(), key=lambda item: (-item[1], item[0]))
            self.hearings = Counter(dict(ranked[:MOST_NAMES]))

    def established(self, least: float = ESTABLISHED) -> tuple[str, ...]:
        return tuple(sorted(name for name, count in self.hearings.items() if count >= least))


@lru_cache(maxsize=8)
def _unsurveyed(channels: tuple[str, ...], surveyed: tuple[str, ...]) -> list[int]:
    known = set(surveyed)
    return [column for column, name in enumerate(channels) if name not in known]
