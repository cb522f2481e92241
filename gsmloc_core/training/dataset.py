"""Scans, prepared for estimators."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress, filterfalse

import numpy as np

from gsmloc_core.basics.arrays import UNLABELLED, Ints
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import Spellings, matcher, natural_key
from gsmloc_core.data.scans import ScanTable, respelled, time_order
from gsmloc_core.data.sessions import confounded_channels
from gsmloc_core.data.zones import ZoneGraph
from gsmloc_core.model.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Scans as estimators take them: in time order, with channels and zones in name order."""

    scans: ScanTable
    zones: tuple[str, ...]
    labels: Ints
    devices: Ints
    rows: Ints
    """Where each scan stood in the table that was given."""
    confounded: tuple[str, ...] = ()
    """Channels left out, since they appeared when only some zones were surveyed again."""

    @classmethod
    def of(cls, scans: ScanTable, leave_out: Iterable[str] = ()) -> TrainingSet:
        """`leave_out` holds names or patterns. Channels and scans without a level go too."""
        heard = scans.heard_channels()
        kept = filterfalse(matcher(leave_out), heard)
        rows = time_order(scans.times)
        scans = scans.with_channels(sorted(kept, key=natural_key)).sorted_by_time()
        if (silent := np.isnan(scans.levels).all(axis=1)).any():
            scans, rows = scans[np.flatnonzero(~silent)], rows[~silent]
        scans.zones = respelled(scans.zones, Spellings())
        zones = ZoneGraph(sorted(set(scans.zones) - {""}, key=natural_key)).names
        if not scans.channels:
            raise InputError("no channel is left to learn from; check `ignore` in site.yaml")
        if not zones:
            raise InputError("no scan has a zone; import them with --zone or --zone-column")
        if len(zones) < 2:
            found = f"one zone only, {zones[0]!r}"
            raise InputError(
                f"the surveys have {found}; training needs scans from two zones or more"
            )
        labels, devices = zone_numbers(scans, zones), device_numbers(scans)
        confounded = confounded_channels(scans.levels, labels, scans.times, devices)
        left_out = tuple(compress(scans.channels, confounded))
        if left_out:
            scans = scans.with_channels(compress(scans.channels, ~confounded))
        return cls(scans, zones, labels, devices, rows, left_out)

    def fit(self, pipeline: Pipeline) -> Pipeline:
        scans = self.scans
        return pipeline.fit(scans.levels, self.labels, scans.times, self.devices, scans.channels)


def zone_numbers(scans: ScanTable, zones: tuple[str, ...]) -> Ints:
    numbers = {zone: number for number, zone in enumerate(zones)}
    return np.array([numbers.get(zone, UNLABELLED) for zone in scans.zones], dtype=np.intp)


def device_numbers(scans: ScanTable) -> Ints:
    numbers = np.zeros(len(scans), dtype=np.intp)
    for number, rows in enumerate(scans.rows_by_device().values()):
        numbers[rows] = number
    return numbers
