"""Labelled scans from the network, kept as surveys."""

from __future__ import annotations

import time
from collections.abc import Sequence

from gsmloc_core import ScanTable, Site
from gsmloc_core.toolkit import Journal, Unit

ORIGIN = "uploaded to the server"
PAUSE_SECONDS = 600
"""After this long, uploads start a new survey, which can be removed on its own."""


class Uploads:
    """For one thread at a time."""

    def __init__(self, site: Site) -> None:
        self._surveys = site.surveys
        self._journals: dict[Unit | None, Journal] = {}
        self._latest = 0.0

    def exist(self) -> bool:
        return any(survey.origin == ORIGIN for survey in self._surveys)

    def append(self, blocks: Sequence[ScanTable], unit: Unit | None) -> None:
        if time.monotonic() - self._latest > PAUSE_SECONDS:
            self._journals.clear()
        self._latest = time.monotonic()
        if unit not in self._journals or not self._is_untouched(self._journals[unit]):
            self._journals[unit] = self._surveys.journal(ORIGIN, unit)
        for block in blocks:
            self._journals[unit].append(block)

    def _is_untouched(self, journal: Journal) -> bool:
        """Scans added to a survey that was removed or relabelled meanwhile would share its fate."""
        return any(each.file == journal.path.name and not each.renamed for each in self._surveys)
