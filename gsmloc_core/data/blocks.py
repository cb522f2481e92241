"""Scans that come one at a time, as tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from gsmloc_core.data.scans import Scan, ScanTable

CELLS_A_BLOCK = 250_000
SCANS_A_BLOCK = 2_048


def in_blocks(scans: Iterable[Scan]) -> Iterator[ScanTable]:
    """Scans as tables of bounded size. One ends wherever the offline channels change."""
    block: list[Scan] = []
    columns: dict[str, int] = {}
    for scan in scans:
        width = len(columns) + len(scan.levels)
        if block and (
            len(block) >= min(SCANS_A_BLOCK, CELLS_A_BLOCK // (width + 10))
            or width > SCANS_A_BLOCK * 10
            or scan.offline != block[0].offline
        ):
            yield _table(block, columns)
            block, columns = [], {}
        block.append(scan)
        for channel in scan.levels:
            columns.setdefault(channel, len(columns))
    if block:
        yield _table(block, columns)


def _table(scans: list[Scan], columns: dict[str, int]) -> ScanTable:
    levels = np.full((len(scans), len(columns)), np.nan, dtype=np.float32)
    rows = np.repeat(np.arange(len(scans)), [len(scan.levels) for scan in scans])
    places = [columns[channel] for scan in scans for channel in scan.levels]
    levels[rows, places] = [level for scan in scans for level in scan.levels.values()]
    times = np.array([scan.time for scan in scans], dtype=np.float64)
    devices, zones = np.array([(scan.device, scan.zone) for scan in scans], dtype=object).T
    table = ScanTable.of(columns, levels, times, devices, zones)
    table.offline = scans[0].offline
    return table
