"""Parquet scan tables: a column for each channel, or lists of `channels` and `levels`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from gsmloc_core.basics.errors import InputError, first_line
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.data.sparse import SparseScans
from gsmloc_core.tables.columns import Columns
from gsmloc_core.tables.layout import UNIT_KEY, Layout
from gsmloc_core.tables.rows import Rows
from gsmloc_core.tables.written import ROLES

CELLS_A_BLOCK = 4_000_000
LISTS_A_BLOCK = 4_096
LISTS = {"channels": pl.List(pl.String), "levels": pl.List(pl.Float32)}
ROLE_TYPES = dict(zip(ROLES, (pl.Datetime("us", "UTC"), pl.String(), pl.String()), strict=True))


def lazy_frame(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)


def parquet_rows(path: Path, layout: Layout) -> Iterator[Rows]:
    with _reading(path):
        frame = lazy_frame(path)
        columns = Columns.of(frame.collect_schema().names(), layout, str(path))
        size = max(1, CELLS_A_BLOCK // len(columns.names))
        row = 1
        for cells in frame.collect_batches(chunk_size=size):
            yield Rows(columns, cells, range(row, row + len(cells)), f"{path}, row")
            row += len(cells)


def schema_of(path: Path) -> pl.Schema:
    with _reading(path):
        return lazy_frame(path).collect_schema()


def has_lists(schema: pl.Schema) -> bool:
    return all(isinstance(schema.get(name), pl.List) for name in LISTS)


def listed_scans(path: Path) -> Iterator[SparseScans]:
    with _reading(path):
        yield from map(scans_of, lazy_frame(path).collect_batches(chunk_size=LISTS_A_BLOCK))


def frame_of(scans: ScanTable | SparseScans) -> pl.DataFrame:
    """A table gives a column for each channel, and sparse scans give lists."""
    micros = (pl.Series(scans.times, nan_to_null=True) * 1e6).round().cast(pl.Int64)
    devices, zones = ([name or None for name in names] for names in (scans.devices, scans.zones))
    roles = {"time": micros.cast(ROLE_TYPES["time"]), "device": devices, "zone": zones}
    if isinstance(scans, ScanTable):
        levels = pl.DataFrame(scans.levels, list(scans.channels), orient="row", nan_to_null=True)
    else:
        names = pl.Series(scans.channels, dtype=pl.String).gather(scans.columns)
        readings = pl.DataFrame({"row": scans.rows(), "channels": names, "levels": scans.levels})
        rows = pl.DataFrame({"row": np.arange(len(scans), dtype=np.int32)})
        lists = rows.join(readings.group_by("row").all(), "row", "left", maintain_order="left")
        levels = lists.select(pl.col(*LISTS).fill_null([]))
    return pl.DataFrame(roles, ROLE_TYPES).hstack(levels)


def scans_of(frame: pl.DataFrame) -> SparseScans:
    """The reverse of `frame_of`, with none of the guesses that a user's file needs."""
    devices, zones = (frame[role].fill_null("").to_numpy() for role in ("device", "zone"))
    roles = frame["time"].dt.epoch("us").to_numpy() / 1e6, devices, zones
    if not has_lists(frame.schema):
        wide = frame[:, len(ROLES) :]
        matrix = wide.to_numpy().reshape(len(frame), wide.width)
        return SparseScans.of(ScanTable.of(wide.columns, matrix, *roles))
    counts, also = (frame[name].list.len().fill_null(0) for name in LISTS)
    names, levels = (frame[name].explode().drop_nulls() for name in LISTS)
    if not counts.equals(also) or not len(names) == len(levels) == counts.sum():
        raise pl.exceptions.ShapeError("its lists of channels and levels do not match")
    channels = names.unique(maintain_order=True)
    columns = names.cast(pl.Enum(channels)).to_physical().cast(pl.Int32).to_numpy()
    starts = np.concatenate([[0], np.cumsum(counts.to_numpy(), dtype=np.int64)])
    return SparseScans(tuple(channels), starts, columns, levels.cast(pl.Float32).to_numpy(), *roles)


def parquet_unit(path: Path) -> str | None:
    with _reading(path):
        return pl.read_parquet_metadata(path.resolve()).get(UNIT_KEY)


def parquet_length(path: Path) -> int:
    with _reading(path):
        return int(lazy_frame(path).select(pl.len()).collect().item())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path}: not a readable Parquet table ({first_line(error)})") from None
