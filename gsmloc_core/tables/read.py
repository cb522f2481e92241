"""Reads a scan table from any of its file formats."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from gsmloc_core.basics.arrays import Names
from gsmloc_core.basics.errors import InputError, first_line
from gsmloc_core.basics.names import fold
from gsmloc_core.basics.sheets import SPREADSHEETS, sheet_as_text
from gsmloc_core.basics.text import STDIN, text_blocks
from gsmloc_core.data.scans import ScanTable, check_size
from gsmloc_core.tables.columns import Columns
from gsmloc_core.tables.delimited import delimited_rows
from gsmloc_core.tables.layout import Layout
from gsmloc_core.tables.rows import Rows, ScanReader

PARQUET = (".parquet", ".pq")
CELLS_A_BLOCK = 4_000_000

T = TypeVar("T")


def read_table(source: str | Path, layout: Layout | None = None) -> ScanTable:
    """A whole file in memory."""
    return ScanTable.concat(read_blocks(source, layout))


def read_blocks(source: str | Path, layout: Layout | None = None) -> Iterator[ScanTable]:
    """A file, or `-` for standard input, in blocks of bounded size."""
    layout = layout or Layout()
    name = "standard input" if source == STDIN else str(source)
    reader = ScanReader(layout)
    parts: Iterator[tuple[ScanTable, Names]] = map(reader.read, _rows(source, layout, name))
    if Path(source).is_file():
        parts = _one_ahead(parts)
    tables = _widened(list(parts), name) if layout.channel_column else (t for t, _ in parts)
    count = 0
    for table in filter(len, tables):
        count += len(table)
        yield table
    if not count:
        raise InputError(f"{name} has a header but no scans; add a row for each scan")


def _one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Parse the next block on another core while the caller works on this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def _rows(source: str | Path, layout: Layout, name: str) -> Iterator[Rows]:
    suffix = Path(source).suffix.lower()
    if suffix in PARQUET:
        return _parquet_rows(Path(source), layout)
    if suffix in SPREADSHEETS:
        return delimited_rows([sheet_as_text(Path(source), layout.sheet)], layout, name, "row")
    return delimited_rows(text_blocks(source, layout.encoding), layout, name)


def _parquet_rows(path: Path, layout: Layout) -> Iterator[Rows]:
    try:
        frame = pl.scan_parquet(path.resolve(), glob=False)
        columns = Columns.of(frame.collect_schema().names(), layout, str(path))
        size = max(1, CELLS_A_BLOCK // len(columns.names))
        row = 1
        for cells in frame.collect_batches(chunk_size=size):
            yield Rows(columns, cells, range(row, row + len(cells)), f"{path}, row")
            row += len(cells)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path}: not a readable Parquet table ({first_line(error)})") from None


def _widened(parts: list[tuple[ScanTable, Names]], name: str) -> Iterator[ScanTable]:
    """The long form as scans. A scan's rows may be anywhere, so this needs the whole file."""
    if not parts:
        return
    long = ScanTable.concat(table for table, _ in parts)
    channels = [fold(channel) for _, names in parts for channel in names]
    if np.isnan(long.times).any() or "" in channels:
        raise InputError(f"{name}: in the long form every row needs a time and a channel")
    keys = {"time": long.times, "device": long.devices.tolist(), "zone": long.zones.tolist()}
    places = (
        pl.DataFrame({**keys, "channel": channels})
        .with_row_index()
        # A channel that comes twice at one time belongs to a second scan.
        .with_columns(repeat=pl.int_range(pl.len()).over(*keys, "channel"))
        .select(
            scan=pl.col("index").min().over(*keys, "repeat"),
            channel=pl.col("index").min().over("channel"),
        )
    )
    scans, rows = np.unique(places["scan"].to_numpy(), return_inverse=True)
    firsts, columns = np.unique(places["channel"].to_numpy(), return_inverse=True)
    check_size(len(scans), len(firsts))
    levels = np.full((len(scans), len(firsts)), np.nan, dtype=np.float32)
    levels[rows, columns] = long.levels[:, 0]
    heads = long[scans]
    yield ScanTable.of(
        [channels[i] for i in firsts], levels, heads.times, heads.devices, heads.zones
    )
