"""Parquet tables as gsmloc writes them.

A channel has a column. Where that would swell the file, as one-off addresses do, each scan lists
what it heard in the two columns `channels` and `levels` instead.
"""

from __future__ import annotations

import errno
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gsmloc_core.basics.errors import InputError, first_line
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.data.sparse import SparseScans, is_wasteful
from gsmloc_core.tables.layout import UNIT_KEY
from gsmloc_core.tables.parquet import (
    LISTS,
    ROLE_TYPES,
    frame_of,
    has_lists,
    lazy_frame,
    parquet_length,
    parquet_unit,
    scans_of,
    schema_of,
)
from gsmloc_core.tables.written import ANSWERS, RELATIVE, ROLES, Kind, fits_one_header

ROWS_A_GROUP = 4_096
CHANNELS_A_PART = 1_000
"""Blocks with different channels are joined until they have this many in all."""
MOST_EMPTY_COLUMNS = 5_000
"""Parquet pays for a column in time and space, however little it holds."""


class ParquetTable:
    """Keeps blocks as small files in a folder, since the columns are known only at the end."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts: list[pl.LazyFrame] = []
        self._waiting: list[ScanTable] = []
        self._waiting_rows = 0
        self._waiting_channels: set[str] = set()
        self._files = self._scans = self._levels = 0
        self._channels: set[str] = set()
        self._listing = False

    def include(self, path: Path) -> None:
        """Start with the rows of a table that we wrote."""
        part = lazy_frame(path)
        scans, *counts = (
            part.select(pl.len().alias("time"), pl.exclude(ROLES).count()).collect().row(0)
        )
        if scans:
            self._parts.append(part)
            self._listing = has_lists(part.collect_schema())
            self._count(scans, part.collect_schema().names()[3:], sum(counts))

    def write(self, block: ScanTable) -> None:
        self._count(len(block), block.channels, int(np.count_nonzero(~np.isnan(block.levels))))
        if not (self._listing or self._waiting_channels.issuperset(block.channels)):
            if len(self._waiting_channels) >= CHANNELS_A_PART:
                self._spill()
            self._waiting_channels.update(block.channels)
        self._waiting.append(block)
        self._waiting_rows += len(block)
        if self._waiting_rows >= ROWS_A_GROUP:
            self._spill()

    def finish(self, file: Any, kind: Kind) -> None:
        self._spill()
        parts = self._parts or [pl.LazyFrame(schema=ROLE_TYPES | _answers(kind))]
        if self._listing:
            parts = [listed for part in parts for listed in self._as_lists(part)]
        pl.concat(parts, how="diagonal").sink_parquet(
            file,
            row_group_size=ROWS_A_GROUP,
            metadata={UNIT_KEY: RELATIVE} if kind.relative else None,
        )

    def _count(self, scans: int, channels: Iterable[str], levels: int) -> None:
        """Turn to lists for good once new channels make the table too empty."""
        if self._listing:
            return
        known = len(self._channels)
        self._channels.update(channels)
        self._scans += scans
        self._levels += levels
        if 0 < known < (width := len(self._channels)):
            size = self._scans, width, self._levels
            costly = width > MOST_EMPTY_COLUMNS and is_wasteful(*size)
            self._listing = costly or not fits_one_header(*size)

    def _spill(self) -> None:
        if not self._waiting:
            return
        frame = frame_of((SparseScans if self._listing else ScanTable).concat(self._waiting))
        self._parts, self._waiting = [*self._parts, self._stored(frame)], []
        self._waiting_rows, self._waiting_channels = 0, set()

    def _stored(self, frame: pl.DataFrame) -> pl.LazyFrame:
        self._files += 1
        with (path := self._folder / f"{self._files}.parquet").open("wb") as file:
            frame.write_parquet(file, statistics=False)
        return lazy_frame(path)

    def _as_lists(self, part: pl.LazyFrame) -> Iterator[pl.LazyFrame]:
        if has_lists(part.collect_schema()):
            yield part
            return
        for frame in part.collect_batches(chunk_size=ROWS_A_GROUP):
            yield self._stored(frame_of(scans_of(frame)))


@contextmanager
def parquet_table(path: Path) -> Iterator[ParquetTable]:
    """A table whose parts are kept beside `path` until the block ends."""
    with tempfile.TemporaryDirectory(prefix=".parts.", dir=path.parent) as folder:
        try:
            yield ParquetTable(Path(folder))
        except pl.exceptions.PolarsError as error:  # as which polars reports a full disk
            reason = first_line(error).rpartition("error: ")[2]
            raise OSError(errno.EIO, reason, str(path)) from None


def parquet_kind(path: Path) -> Kind | None:
    """None for a table without rows. Raises ValueError if it is not ours."""
    rows, unit = parquet_length(path), parquet_unit(path)
    columns = dict(schema_of(path))
    kind = Kind(tuple(columns) == ROLES + ANSWERS, unit == RELATIVE)
    numbers = dict.fromkeys(list(columns)[3:], pl.Float32())
    if columns not in (ROLE_TYPES | (_answers(kind) or numbers), ROLE_TYPES | LISTS):
        raise InputError(f"{path}: its columns are not as gsmloc writes them")
    return kind if rows else None


def _answers(kind: Kind) -> dict[str, pl.DataType]:
    return dict.fromkeys(ANSWERS if kind.answers else (), pl.Float64())
