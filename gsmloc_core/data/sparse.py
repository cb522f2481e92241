"""Scans that hold only what they heard.

Random addresses give a recording new channels with every scan, so that a matrix of it would grow
with the square of its length.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gsmloc_core.basics.arrays import Flags, Floats, Ints, Names
from gsmloc_core.basics.errors import InputError
from gsmloc_core.data.scans import MAX_CELLS, MAX_CHANNELS, ScanTable, check_size, time_order

CELLS_A_BLOCK = 1_000_000
CELLS_A_SPARSE_BLOCK = 250_000
NARROW = 1_000
"""With no more channels than this, a matrix is never called wasteful."""
LEAST_FILL = 0.05


def is_wasteful(scans: int, channels: int, readings: int) -> bool:
    """Whether a matrix would be both wide and nearly empty."""
    return channels > NARROW and readings < LEAST_FILL * scans * channels


@dataclass(frozen=True, eq=False)
class SparseScans:
    """Like a `ScanTable`, with the levels in compressed sparse rows."""

    channels: tuple[str, ...]
    starts: Ints
    """Scan i has the readings from `starts[i]` up to `starts[i + 1]`."""
    columns: Ints
    levels: Floats
    times: Floats
    devices: Names
    zones: Names

    @classmethod
    def of(cls, scans: ScanTable | SparseScans) -> SparseScans:
        return scans if isinstance(scans, SparseScans) else cls.concat([scans])

    @classmethod
    def concat(cls, parts: Iterable[ScanTable | SparseScans]) -> SparseScans:
        """Parts end to end. Each is let go once it is taken, so they may come from a stream."""
        numbers: dict[str, int] = {}
        counts, columns, levels, times = array("q", [0]), array("i"), array("f"), array("d")
        buffers: list[array[Any]] = [counts, columns, levels, times]  # they grow without a copy
        devices: list[str] = []
        zones: list[str] = []
        for part in parts:
            own = np.array([numbers.setdefault(n, len(numbers)) for n in part.channels], np.int32)
            if isinstance(part, SparseScans):
                readings = np.diff(part.starts), own[part.columns], part.levels
            else:
                heard = ~np.isnan(part.levels)
                where = np.broadcast_to(own, heard.shape)[heard]
                readings = heard.sum(axis=1), where, part.levels[heard]
            for kept, new in zip(buffers, (*readings, part.times), strict=True):
                kept.frombytes(np.ascontiguousarray(new, kept.typecode).data.cast("B"))
            devices += part.devices.tolist()
            zones += part.zones.tolist()
            if len(levels) > MAX_CELLS:
                raise InputError(f"the scans are past the limit of {MAX_CELLS:,} levels in memory")
        return cls(
            tuple(numbers),
            np.cumsum(counts),
            np.asarray(columns),
            np.asarray(levels),
            np.asarray(times),
            np.array(devices, dtype=object),
            np.array(zones, dtype=object),
        )

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Ints | Flags) -> SparseScans:
        firsts = self.starts[:-1][rows]
        counts = self.starts[1:][rows] - firsts
        starts = np.concatenate([[0], np.cumsum(counts)])
        shifts = firsts - starts[:-1]
        readings: slice | Ints
        if len(shifts) and (shifts == shifts[0]).all():  # one run, which needs no copy
            readings = slice(shifts[0], shifts[0] + starts[-1])
        else:
            readings = np.repeat(shifts, counts) + np.arange(starts[-1])
        return SparseScans(
            self.channels,
            starts,
            self.columns[readings],
            self.levels[readings],
            self.times[rows],
            self.devices[rows],
            self.zones[rows],
        )

    @property
    def is_wasteful(self) -> bool:
        """Whether a matrix would be, or would be past the limits."""
        count, width = len(self), len(self.channels)
        too_large = width > MAX_CHANNELS or count * width > MAX_CELLS
        return too_large or is_wasteful(count, width, len(self.levels))

    def rows(self) -> Ints:
        """The scan of each reading."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def heard(self) -> Flags:
        """For each channel, whether some scan heard it."""
        heard = np.zeros(len(self.channels), dtype=bool)
        heard[self.columns] = True
        return heard

    def with_zones(self, zones: Names | str) -> SparseScans:
        return replace(self, zones=np.full(len(self), zones, dtype=object))

    def with_columns(self, wanted: Ints | Sequence[int]) -> SparseScans:
        """With only these of the channels, in this order."""
        if np.array_equal(wanted, np.arange(len(self.channels))):
            return self
        places = np.full(len(self.channels), -1, dtype=np.int32)
        places[wanted] = np.arange(len(wanted))
        columns = places[self.columns]
        channels = tuple(self.channels[column] for column in wanted)
        dropped = columns < 0
        return replace(
            self,
            channels=channels,
            starts=self.starts - np.searchsorted(np.flatnonzero(dropped), self.starts),
            columns=columns[~dropped],
            levels=self.levels[~dropped],
        )

    def sorted_by_time(self) -> SparseScans:
        return self[time_order(self.times)]

    def matrix(self, not_heard: float = np.nan) -> Floats:
        """A row a scan and a column a channel."""
        check_size(len(self), len(self.channels))
        matrix = np.full((len(self), len(self.channels)), not_heard, dtype=np.float32)
        matrix[self.rows(), self.columns] = self.levels
        return matrix

    def dense(self) -> ScanTable:
        return ScanTable.of(self.channels, self.matrix(), self.times, self.devices, self.zones)

    def blocks(self) -> Iterator[ScanTable]:
        """Tables of bounded size. Where channels are many, each has only those that it heard."""
        if not self.is_wasteful:
            yield from (part.dense() for part in self.slices())
            return
        most = int(np.diff(self.starts).max(initial=1))
        step = max(1, min(math.isqrt(CELLS_A_SPARSE_BLOCK // most), MAX_CHANNELS // most))
        for start in range(0, len(self), step):
            part = self[start : start + step]
            heard, columns = np.unique(part.columns, return_inverse=True)
            channels = tuple(self.channels[column] for column in heard.tolist())
            yield replace(part, channels=channels, columns=columns).dense()

    def slices(self) -> Iterator[SparseScans]:
        """Runs of scans, each small enough for a matrix over all the channels."""
        step = max(1, CELLS_A_BLOCK // max(1, len(self.channels)))
        return (self[start : start + step] for start in range(0, len(self), step))
