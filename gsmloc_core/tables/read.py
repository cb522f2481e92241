"""Reads a scan table from any of its file formats."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, chain, tee
from pathlib import Path
from typing import TypeVar

import numpy as np

from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.sheets import SPREADSHEETS, sheet_as_text
from gsmloc_core.basics.text import STDIN, text_blocks
from gsmloc_core.data.scans import MAX_CELLS, ScanTable, check_size
from gsmloc_core.tables import parquet
from gsmloc_core.tables.delimited import delimited_rows
from gsmloc_core.tables.layout import UNIT_COLUMN, Layout, LayoutError, Unit
from gsmloc_core.tables.levels import unit_of
from gsmloc_core.tables.recording import unmerged_scans
from gsmloc_core.tables.rows import Rows, ScanReader
from gsmloc_core.tables.written import PARQUET

WORTH_COUNTING = MAX_CELLS // 50
"""Cells. After so many, counting a file's rows adds little time."""
WORTH_STREAMING = 1 << 20
"""Bytes of the long form."""

T = TypeVar("T")


def read_table(source: str | Path, layout: Layout | None = None) -> ScanTable:
    """A whole file in memory."""
    table = TableSource(source, layout)
    return ScanTable.concat(table.within_limit(table.blocks()))


def read_blocks(source: str | Path, layout: Layout | None = None) -> Iterator[ScanTable]:
    """A file, or `-` for standard input, in blocks of bounded size."""
    return TableSource(source, layout).blocks()


class TableSource:
    """A file, a pipe or `-`. Nothing is read until it is asked for."""

    def __init__(self, source: str | Path, layout: Layout | None = None) -> None:
        self.source, self.layout = source, layout or Layout()
        self.name = "standard input" if source == STDIN else str(source)
        self.path = Path(source)
        self._suffix = self.path.suffix.lower()
        self._pipe: Iterator[str] | None = None

    @cached_property
    def unit(self) -> Unit | None:
        """The unit that the layout or the table states. It waits for a pipe's first row."""
        stated = self._stated_units()
        unit = self.layout.unit or next(iter(stated), None)
        self._check_units(stated, unit)
        return unit

    def blocks(self) -> Iterator[ScanTable]:
        count, has_channels = 0, False
        try:
            for table in filter(len, chain(self._tables(), unmerged_scans(self.path))):
                count += len(table)
                has_channels |= bool(table.channels)
                yield table
        except LayoutError as error:
            from gsmloc_core.tables.advice import advice

            remedy = self.path.is_file() and advice(self._rows, self.layout)
            raise InputError(f"{error.cause}; {remedy or error.remedy}") from None
        if not count:
            raise InputError(f"{self.name} has a header but no scans; add a row for each scan")
        if not has_channels:
            raise InputError(f"{self.name}: no channel columns; a scan table needs at least one")

    def within_limit(self, blocks: Iterable[ScanTable]) -> Iterator[ScanTable]:
        """The table's blocks, to be kept in memory. Too large a file is refused early."""
        # Lists and the long form are held as they are, without empty cells.
        unchecked = self.path.is_file() and not (self.layout.channel_column or self._has_lists())
        cells = 0
        for block in blocks:
            cells += block.levels.size
            if unchecked and cells > WORTH_COUNTING:
                unchecked = False
                self._check_length(len(block.channels))
            yield block

    def _check_length(self, width: int) -> None:
        if self._suffix in PARQUET:
            lengths: Iterable[int] = [parquet.parquet_length(self.path)]
        else:
            lengths = accumulate((text.count("\n") for text in self._texts()), initial=-1)
        try:
            for length in lengths:
                check_size(length, width)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def _tables(self) -> Iterator[ScanTable]:
        if self._has_lists():
            return (block for scans in parquet.listed_scans(self.path) for block in scans.blocks())
        # A refusal would end a live stream, on the evidence of its first few rows.
        reader = ScanReader(self.layout, refuses_fillers=self.path.is_file())
        parts = map(reader.read, self._rows(self.layout))
        ahead = _one_ahead(parts) if self.path.is_file() else parts
        if self.layout.channel_column:
            from gsmloc_core.tables.readings import gathered

            return gathered(ahead, self.layout.window, in_order=self._is_long_and_in_order())
        if self.layout.window:
            raise InputError("read a table of whole scans with `open_scanner` to give it a window")
        return (table for table, _ in ahead)

    def _is_long_and_in_order(self) -> bool:
        """Reading a large file's times first spares holding all its rows."""
        if not self.path.is_file() or self.path.stat().st_size < WORTH_STREAMING:
            return False
        latest = np.array([-np.inf])
        for times in map(ScanReader(self.layout).times, self._rows(self.layout)):
            latest = np.append(latest[-1], times[~np.isnan(times)])
            if (np.diff(latest) < 0).any():
                return False
        return True

    def _has_lists(self) -> bool:
        return self._suffix in PARQUET and parquet.has_lists(parquet.schema_of(self.path))

    def _rows(self, layout: Layout) -> Iterator[Rows]:
        unit = self.unit or "dBm"
        for cut in self._cut(self._texts(), layout):
            rows, units = cut.apart_from_units()
            self._check_units(units, unit)  # as after `cat dbm.csv db.csv`
            yield rows

    def _cut(self, texts: Iterable[str], layout: Layout) -> Iterator[Rows]:
        if self._suffix in PARQUET:
            return parquet.parquet_rows(self.path, layout)
        noun = "row" if self._suffix in SPREADSHEETS else "line"
        return delimited_rows(texts, layout, self.name, noun)

    def _texts(self) -> Iterator[str]:
        if self._suffix in SPREADSHEETS:
            return iter([sheet_as_text(self.path, self.layout.sheet)])
        return self._pipe or text_blocks(self.source, self.layout.encoding)

    def _stated_units(self) -> list[Unit]:
        texts, again = tee(self._texts())
        if self._suffix in PARQUET:
            if stated := unit_of(parquet.parquet_unit(self.path) or ""):
                return [stated]
            has_column = UNIT_COLUMN in parquet.schema_of(self.path)
        else:
            if not self.path.is_file():
                self._pipe = again  # A pipe gives its text only once.
            first = next(texts, "")
            texts, has_column = chain([first], texts), UNIT_COLUMN in first.lower()
        if has_column:
            with suppress(LayoutError):  # Reading the scans raises it again, with advice.
                for rows in self._cut(texts, self.layout):
                    return rows.apart_from_units()[1]
        return []

    def _check_units(self, stated: list[Unit], unit: Unit | None) -> None:
        if others := set(stated) - {unit}:
            raise InputError(
                f"{self.name} states the unit {others.pop()}, but is read as {unit}; "
                "keep the scans of each unit in a file of their own, and give no other unit"
            )


def _one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Parse the next block on another core while the caller works on this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item
