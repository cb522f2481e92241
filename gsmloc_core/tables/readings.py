"""The long form, a row for each reading, as scans.

If the rows of each scan share a time stamp, and no window is given, those are the scans, in the
file's order. Otherwise `Gather` finds them. Either way a repeated channel gives its mean.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from gsmloc_core.basics.arrays import Floats, Ints, Names
from gsmloc_core.data.blocks import in_blocks
from gsmloc_core.data.gather import Gather, Reading
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.data.sparse import SparseScans

ROWS_AT_ONCE = 65_536
WHOLE_SCAN = 8
"""Channels. With so many at one time stamp, they did not meet there by chance."""

T = TypeVar("T")
Part = tuple[ScanTable, Names]
"""Rows as a table with one column of levels, and the channel of each."""


def gathered(parts: Iterable[Part], window: float | None, *, in_order: bool) -> Iterator[ScanTable]:
    """Blocks of scans. Unless the rows are in time order, they must all be held first."""
    pieces: Iterator[_Readings] = map(_Readings.of, _whole_stamps(parts) if in_order else [parts])
    if (first := next(filter(len, pieces), None)) is None:
        return
    pieces = chain([first], filter(len, pieces))
    if window is None and first.stamps_are_scans():
        for piece in pieces:
            yield from piece.by_stamp().blocks()
    else:
        readings = (reading for piece in pieces for reading in piece.in_time_order())
        yield from in_blocks(Gather(window).replay(readings))


def _whole_stamps(parts: Iterable[Part]) -> Iterator[list[Part]]:
    """Rows in time order, cut only where the time changes."""
    held: list[Part] = []
    for table, channels in parts:
        if cut := len(table) and int(np.searchsorted(table.times, table.times[-1])):
            yield [*held, (table[:cut], channels[:cut])]
            held = []
        held.append((table[cut:], channels[cut:]))
    yield held


@dataclass(frozen=True, eq=False)
class _Readings:
    """A row each, with numbers for names. An owner is a pair of device and zone."""

    times: Floats
    owner: Ints
    channel: Ints
    levels: Floats
    channels: Names
    owners: Names

    @classmethod
    def of(cls, parts: Iterable[Part]) -> _Readings:
        channels: dict[str, int] = {}
        owners: dict[tuple[str, str], int] = {}
        blocks = [
            (
                table.times,
                _numbered(zip(table.devices, table.zones, strict=True), owners),
                _numbered(names, channels),
                table.levels[:, 0],
            )
            for table, names in parts
        ]
        columns: Any = map(np.concatenate, zip(*blocks, strict=True)) if blocks else [()] * 4
        times, owner, channel, levels = columns
        names = np.array(list(channels), dtype=object), np.array(list(owners), dtype=object)
        return cls(times, owner, channel, levels, *names)

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def _stamps(self) -> tuple[Ints, Ints]:
        """Each row's stamp, counted by owner and then by time, and each stamp's first row."""
        order = np.lexsort((self.times, self.owner))
        opens = np.ones(len(self), dtype=bool)
        opens[1:] = (np.diff(self.times[order]) != 0) | (np.diff(self.owner[order]) != 0)
        stamp = np.empty_like(order)
        stamp[order] = np.cumsum(opens) - 1
        return stamp, order[opens]

    def stamps_are_scans(self) -> bool:
        """Most readings share their stamp with other channels, and many are in the next one too.

        The second test tells scans from receivers that take turns under a coarse clock.
        """
        stamp, firsts = self._stamps
        pairs = np.unique(self.channel * np.int64(len(firsts)) + stamp)
        channel, stamp = np.divmod(pairs, len(firsts))
        together = np.median(np.bincount(stamp)[stamp])
        repeats = (np.diff(channel) == 0) & (np.diff(self.owner[firsts][stamp]) == 0)
        at_once = repeats & (np.diff(stamp) == 1)
        return bool(together >= WHOLE_SCAN or (together > 1 and 3 * at_once.sum() >= repeats.sum()))

    def by_stamp(self) -> SparseScans:
        stamp, firsts = self._stamps
        heads, scan = np.unique(firsts[stamp], return_inverse=True)
        heard, width = ~np.isnan(self.levels), len(self.channels)
        cells, cell = np.unique((scan * width + self.channel)[heard], return_inverse=True)
        means = np.bincount(cell, self.levels[heard]) / np.bincount(cell)
        devices, zones = self.owners[self.owner[heads]].T
        return SparseScans(
            tuple(self.channels),
            np.searchsorted(cells, np.arange(len(heads) + 1) * width),
            (cells % width).astype(np.int32),
            means.astype(np.float32),
            self.times[heads],
            devices,
            zones,
        )

    def in_time_order(self) -> Iterator[Reading]:
        order = np.lexsort((self.owner, self.times))
        for rows in np.split(order, range(ROWS_AT_ONCE, len(self), ROWS_AT_ONCE)):
            devices, zones = self.owners[self.owner[rows]].T
            channels = self.channels[self.channel[rows]]
            cells = self.times[rows], devices, channels, self.levels[rows], zones
            yield from map(Reading, *(column.tolist() for column in cells))


def _numbered(keys: Iterable[T], numbers: dict[T, int]) -> Ints:
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int32)
