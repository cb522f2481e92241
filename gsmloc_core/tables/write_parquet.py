"""Parquet tables as gsmloc writes them.

A channel has a column. Where that would swell the file, as one-off addresses do, each scan lists
what it heard in the two columns `channels` and `levels` instead.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gsmloc_core.basics.errors import InputError, first_line
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.tables.written import ANSWERS, RELATIVE, ROLES, Kind, fits_one_header

UNIT_KEY = "gsmloc.unit"
ROWS_A_GROUP = 4_096
CHANNELS_A_PART = 1_000
"""Blocks with different channels are joined until they have this many in all."""

_ROLES = {"time": pl.Datetime("us", "UTC"), "device": pl.String(), "zone": pl.String()}
_LISTS = {"channels": pl.List(pl.String), "levels": pl.List(pl.Float32)}


class ParquetTable:
    """Keeps blocks as small files in a folder, since the columns are known only at the end."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts: list[pl.LazyFrame] = []
        self._waiting: list[ScanTable] = []
        self._rows = 0
        self._channels: set[str] = set()
        self._files = 0

    def include(self, path: Path) -> None:
        """Start with the rows of a table that we wrote."""
        if (part := _scan(path)).select(pl.len()).collect().item():
            self._parts.append(part)

    def write(self, block: ScanTable) -> None:
        if not self._channels.issuperset(block.channels):
            if len(self._channels) >= CHANNELS_A_PART:
                self._spill()
            self._channels.update(block.channels)
        self._waiting.append(block)
        self._rows += len(block)
        if self._rows >= ROWS_A_GROUP:
            self._spill()

    def finish(self, file: Any, kind: Kind) -> None:
        self._spill()
        parts = self._parts or [pl.LazyFrame(schema=_ROLES | _answers(kind))]
        if not _fit_one_header(parts):
            parts = [listed for part in parts for listed in self._as_lists(part)]
        pl.concat(parts, how="diagonal").sink_parquet(
            file,
            row_group_size=ROWS_A_GROUP,
            metadata={UNIT_KEY: RELATIVE} if kind.relative else None,
        )

    def _spill(self) -> None:
        if self._waiting:
            part = self._stored(frame_of(ScanTable.concat(self._waiting)))
            self._parts, self._waiting = [*self._parts, part], []
            self._rows, self._channels = 0, set()

    def _stored(self, frame: pl.DataFrame) -> pl.LazyFrame:
        self._files += 1
        with (path := self._folder / f"{self._files}.parquet").open("wb") as file:
            frame.write_parquet(file, statistics=False)
        return _scan(path)

    def _as_lists(self, part: pl.LazyFrame) -> list[pl.LazyFrame]:
        if _has_lists(part):
            return [part]
        batches = part.collect_batches(chunk_size=ROWS_A_GROUP)
        return [self._stored(_listed(frame)) for frame in batches]


@contextmanager
def parquet_table(path: Path) -> Iterator[ParquetTable]:
    """A table whose parts are kept beside `path` until the block ends."""
    with tempfile.TemporaryDirectory(prefix=".parts.", dir=path.parent) as folder:
        yield ParquetTable(Path(folder))


def parquet_kind(path: Path) -> Kind | None:
    """None for a table without rows. Raises ValueError if it is not ours."""
    try:
        table = _scan(path)
        columns = dict(table.collect_schema())
        rows = table.select(pl.len()).collect().item()
        unit = pl.read_parquet_metadata(path.resolve()).get(UNIT_KEY)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path}: {first_line(error)}") from None
    kind = Kind(tuple(columns) == ROLES + ANSWERS, unit == RELATIVE)
    numbers = dict.fromkeys(list(columns)[3:], pl.Float32())
    if columns not in (_ROLES | (_answers(kind) or numbers), _ROLES | _LISTS):
        raise InputError(f"{path}: its columns are not as gsmloc writes them")
    return kind if rows else None


def frame_of(block: ScanTable) -> pl.DataFrame:
    time = (pl.Series("time", block.times, nan_to_null=True) * 1e6).round().cast(pl.Int64)
    devices, zones = ([name or None for name in names] for names in (block.devices, block.zones))
    roles = pl.DataFrame(
        {"time": time.cast(_ROLES["time"]), "device": devices, "zone": zones}, _ROLES
    )
    numbers = pl.DataFrame(block.levels, list(block.channels), orient="row", nan_to_null=True)
    return roles.hstack(numbers)


def with_channel_columns(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Rows of a Parquet file with a column for each channel, whichever way they are stored."""
    if not _has_lists(frame.lazy()):
        yield frame
        return
    counts = frame["channels"].list.len().fill_null(0).to_numpy()
    runs = np.flatnonzero(np.diff(np.cumsum(counts) // CHANNELS_A_PART)) + 1
    for rows in np.split(np.arange(len(frame)), runs):
        part = frame[rows]
        heard = part.select(*_LISTS).filter(counts[rows] > 0).explode(*_LISTS)
        places = {name: place for place, name in enumerate(dict.fromkeys(heard["channels"]))}
        levels = np.full((len(part), len(places)), np.nan, np.float32)
        scans = np.repeat(np.arange(len(part)), counts[rows])
        levels[scans, [places[name] for name in heard["channels"]]] = heard["levels"]
        numbers = pl.DataFrame(levels, list(places), orient="row", nan_to_null=True)
        yield part.drop(*_LISTS).hstack(numbers)


def _listed(frame: pl.DataFrame) -> pl.DataFrame:
    numbers = frame.drop(ROLES)
    levels = numbers.to_numpy().reshape(len(frame), numbers.width)
    names = np.array(numbers.columns, dtype=object)
    heard = ~np.isnan(levels)
    lists = [
        [names[flags].tolist() for flags in heard],
        [row[flags].tolist() for row, flags in zip(levels, heard, strict=True)],
    ]
    return frame.select(ROLES).hstack(pl.DataFrame(lists, _LISTS, orient="col"))


def _fit_one_header(parts: list[pl.LazyFrame]) -> bool:
    headers = {tuple(part.collect_schema().names()[3:]) for part in parts}
    if len(headers) == 1:
        return True
    if any(map(_has_lists, parts)):
        return False
    scans = levels = 0
    for part in parts:
        for frame in part.collect_batches(chunk_size=ROWS_A_GROUP):
            scans += len(frame)
            levels += sum(column.count() for column in frame.drop(ROLES))
    return fits_one_header(scans, len(set().union(*headers)), levels)


def _has_lists(table: pl.LazyFrame) -> bool:
    schema = table.collect_schema()
    return all(schema.get(name) == kind for name, kind in _LISTS.items())


def _answers(kind: Kind) -> dict[str, pl.DataType]:
    return dict.fromkeys(ANSWERS if kind.answers else (), pl.Float64())


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
