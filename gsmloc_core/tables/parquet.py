"""Parquet scan tables: a column for each channel, or lists of `channels` and `levels`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from gsmloc_core.basics.arrays import Floats, Names
from gsmloc_core.basics.errors import InputError, first_line
from gsmloc_core.data.sparse import SparseScans
from gsmloc_core.tables.columns import Columns
from gsmloc_core.tables.layout import UNIT_KEY, Layout
from gsmloc_core.tables.rows import Rows

CELLS_A_BLOCK = 4_000_000
LISTS_A_BLOCK = 4_096
LISTS = ("channels", "levels")


def parquet_rows(path: Path, layout: Layout) -> Iterator[Rows]:
    with _reading(path):
        frame = pl.scan_parquet(path.resolve(), glob=False)
        columns = Columns.of(frame.collect_schema().names(), layout, str(path))
        size = max(1, CELLS_A_BLOCK // len(columns.names))
        row = 1
        for cells in frame.collect_batches(chunk_size=size):
            yield Rows(columns, cells, range(row, row + len(cells)), f"{path}, row")
            row += len(cells)


def schema_of(path: Path) -> pl.Schema:
    with _reading(path):
        return pl.scan_parquet(path.resolve(), glob=False).collect_schema()


def has_lists(path: Path) -> bool:
    return all(isinstance(schema_of(path).get(name), pl.List) for name in LISTS)


def listed_scans(path: Path) -> Iterator[SparseScans]:
    with _reading(path):
        frame = pl.scan_parquet(path.resolve(), glob=False)
        yield from map(scans_of_lists, frame.collect_batches(chunk_size=LISTS_A_BLOCK))


def scans_of_lists(frame: pl.DataFrame) -> SparseScans:
    """The scans of a frame with lists, as gsmloc writes it."""
    counts, also = (frame[name].list.len().fill_null(0) for name in LISTS)
    names, levels = (frame[name].explode().drop_nulls() for name in LISTS)
    if not counts.equals(also) or not len(names) == len(levels) == counts.sum():
        raise pl.exceptions.ShapeError("its lists of channels and levels do not match")
    channels = names.unique(maintain_order=True)
    columns = names.cast(pl.Enum(channels)).to_physical().cast(pl.Int32).to_numpy()
    starts = np.concatenate([[0], np.cumsum(counts.to_numpy(), dtype=np.int64)])
    numbers = levels.cast(pl.Float32).to_numpy()
    return SparseScans(tuple(channels), starts, columns, numbers, *roles_of(frame))


def roles_of(frame: pl.DataFrame) -> tuple[Floats, Names, Names]:
    """The times, devices and zones of a frame, as gsmloc writes it."""
    devices, zones = (frame[role].fill_null("").to_numpy() for role in ("device", "zone"))
    return frame["time"].dt.epoch("us").to_numpy() / 1e6, devices, zones


def parquet_unit(path: Path) -> str | None:
    with _reading(path):
        return pl.read_parquet_metadata(path.resolve()).get(UNIT_KEY)


def parquet_length(path: Path) -> int:
    with _reading(path):
        return int(pl.scan_parquet(path.resolve(), glob=False).select(pl.len()).collect().item())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path}: not a readable Parquet table ({first_line(error)})") from None
