"""Reads a scan table from any of its file formats."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from gsmloc_core.arrays import Names
from gsmloc_core.errors import InputError, first_line
from gsmloc_core.names import fold, suggestion
from gsmloc_core.scans import ScanTable, check_size
from gsmloc_core.tables.columns import Columns
from gsmloc_core.tables.delimited import delimited_rows
from gsmloc_core.tables.layout import Layout
from gsmloc_core.tables.rows import Rows, ScanReader
from gsmloc_core.text import STDIN, text_blocks

PARQUET = (".parquet", ".pq")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
CELLS_A_BLOCK = 4_000_000
MAX_SPREADSHEET_BYTES = 200_000_000


def read_table(source: str | Path, layout: Layout | None = None) -> ScanTable:
    """A whole file in memory."""
    return ScanTable.concat(read_blocks(source, layout))


def read_blocks(source: str | Path, layout: Layout | None = None) -> Iterator[ScanTable]:
    """A file, or `-` for standard input, in blocks of bounded size."""
    layout = layout or Layout()
    name = "standard input" if source == STDIN else str(source)
    reader = ScanReader(layout)
    parts = (reader.read(rows) for rows in _rows(source, layout, name))
    tables = _widened(list(parts), name) if layout.channel_column else (t for t, _ in parts)
    count = 0
    for table in filter(len, tables):
        count += len(table)
        yield table
    if not count:
        raise InputError(f"{name} has a header but no scans; add a row for each scan")


def _rows(source: str | Path, layout: Layout, name: str) -> Iterator[Rows]:
    suffix = Path(source).suffix.lower()
    if suffix in PARQUET:
        return _parquet_rows(Path(source), layout)
    if suffix in SPREADSHEETS:
        return delimited_rows([_sheet_as_text(Path(source), layout.sheet)], layout, name, "row")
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


def _sheet_as_text(path: Path, sheet: str | None) -> str:
    import fastexcel

    if path.stat().st_size > MAX_SPREADSHEET_BYTES:
        raise InputError(f"{path} is past the limit of 200 MB for a spreadsheet; save it as CSV")
    try:
        book = fastexcel.read_excel(path)
        names = [name for name in book.sheet_names if not sheet or fold(name) == fold(sheet)]
        if sheet and not names:
            raise InputError(f"{path}: no sheet {sheet!r}; {suggestion(sheet, book.sheet_names)}")
        sheets = [book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in names]
        filled = [each for each in sheets if each.height]
        if len(filled) > 1:
            listed = ", ".join(each.name for each in filled)
            raise InputError(f"{path} has several sheets ({listed}); choose one with --sheet")
        return filled[0].to_polars().write_csv(include_header=False) if filled else ""
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path}: not a readable spreadsheet ({first_line(error)})") from None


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
