"""The long form, a row for each reading, as scans."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from gsmloc_core.basics.arrays import Floats, Ints, Names
from gsmloc_core.data.gather import Gather, Reading
from gsmloc_core.data.long_form import in_blocks
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.data.sparse import SparseScans

ROWS_AT_ONCE = 65_536
WHOLE_SCAN = 8
"""Channels. With so many at one time stamp, they did not meet there by chance."""


def gathered(parts: Iterable[tuple[ScanTable, Names]], window: float | None) -> SparseScans:
    """The scans of tables that have one column of levels, and the channel of each of their rows.

    If the rows of each scan share a time stamp, and no `window` is given, those are the scans, in
    the file's order. Otherwise `Gather` finds them. Either way a repeated channel gives its mean.
    A scan's rows may be anywhere, so this needs the whole file, at some tens of bytes a row.
    """
    channels: dict[str, int] = {}
    owners: dict[tuple[str, str], int] = {}
    blocks = [
        (
            table.times,
            np.array(
                [
                    owners.setdefault(o, len(owners))
                    for o in zip(table.devices, table.zones, strict=True)
                ],
                np.int32,
            ),
            np.array([channels.setdefault(name, len(channels)) for name in names], np.int32),
            table.levels[:, 0],
        )
        for table, names in parts
    ]
    if not channels:
        return SparseScans.concat(())
    times, owner, channel, levels = map(np.concatenate, zip(*blocks, strict=True))
    names = np.array(list(channels), dtype=object)
    devices, zones = np.array(list(owners), dtype=object).T
    del blocks, channels

    order = np.lexsort((times, owner))
    opens = np.concatenate([[True], (np.diff(times[order]) != 0) | (np.diff(owner[order]) != 0)])
    stamp = np.empty_like(order)
    stamp[order] = np.cumsum(opens) - 1
    if window is None and _stamps_are_scans(stamp, channel, owner[order[opens]]):
        heads, scan = np.unique(order[opens][stamp], return_inverse=True)
        starts, columns, means = _means(scan, channel, levels, len(heads), len(names))
        who = devices[owner[heads]], zones[owner[heads]]
        return SparseScans(tuple(names), starts, columns, means, times[heads], *who)

    def readings() -> Iterator[Reading]:
        in_time = np.lexsort((owner, times))
        for rows in np.split(in_time, range(ROWS_AT_ONCE, len(times), ROWS_AT_ONCE)):
            who = owner[rows]
            cells = times[rows], devices[who], names[channel[rows]], levels[rows], zones[who]
            yield from map(Reading, *(column.tolist() for column in cells))

    no_scans = replace(SparseScans.concat(()), channels=tuple(names))  # keeps the file's order
    scans = in_blocks(Gather(window).replay(readings()))
    return SparseScans.concat(chain([no_scans], scans)).sorted_by_time()


def _stamps_are_scans(stamp: Ints, channel: Ints, owner_of_stamp: Ints) -> bool:
    """Most readings share their stamp with another channel, and many are in the next stamp too.

    The second test tells scans from receivers that take turns under a coarse clock.
    """
    count = len(owner_of_stamp)
    channel, stamp = np.divmod(np.unique(channel * np.int64(count) + stamp), count)
    together = np.median(np.bincount(stamp)[stamp])
    repeats = (np.diff(channel) == 0) & (np.diff(owner_of_stamp[stamp]) == 0)
    at_once = repeats & (np.diff(stamp) == 1)
    return bool(together >= WHOLE_SCAN or (together > 1 and 3 * at_once.sum() >= repeats.sum()))


def _means(
    scan: Ints, channel: Ints, levels: Floats, count: int, width: int
) -> tuple[Ints, Ints, Floats]:
    """Each scan's mean level of each channel, in compressed sparse rows."""
    heard = ~np.isnan(levels)
    cells, cell = np.unique((scan * width + channel)[heard], return_inverse=True)
    means = np.bincount(cell, levels[heard]) / np.bincount(cell)
    starts = np.searchsorted(cells, np.arange(count + 1) * width)
    return starts, (cells % width).astype(np.int32), means.astype(np.float32)
