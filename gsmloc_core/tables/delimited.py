"""Cuts delimited text into rows of cells."""

from __future__ import annotations

import csv
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, pairwise

import numpy as np
import polars as pl

from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.text import MAX_LINE
from gsmloc_core.tables.columns import Columns
from gsmloc_core.tables.header import (
    SEARCHED_LINES,
    SPACES,
    Header,
    find_header,
    own_headings,
    split_line,
    split_lines,
)
from gsmloc_core.tables.layout import UNIT_COLUMN, Layout, NoHeaderError
from gsmloc_core.tables.rows import Rows

log = logging.getLogger("gsmloc")


def delimited_rows(
    blocks: Iterable[str], layout: Layout, name: str, noun: str = "line"
) -> Iterator[Rows]:
    """Rows from runs of whole lines. A header that comes again starts a new set of columns."""
    blocks = iter(blocks)
    header, text = _opening(blocks, layout, name)
    place, line = f"{name}, {noun}", header.line + 1

    def cutter_for(names: list[str]) -> _Cutter:
        return _Cutter(Columns.of(names, layout, f"{place} {line}"), header.separator, place)

    numbers = [str(number + 1) for number in range(len(header.cells))]
    cutter = cutter_for(header.cells if layout.header else numbers)
    opening, newline, _ = text.partition("\n")
    if layout.header and not newline:
        return
    # The header's line again, as it is or with further channels.
    headings: tuple[str, ...] = (
        (opening + "\n", opening + header.separator) if layout.header else ()
    )
    if headings and headings[0].startswith(own := own_headings(header.separator)):
        headings = own
    for block in _with_closed_quotes(chain([text], blocks)):
        starts = _line_starts(block)
        cuts = [row for row, start in enumerate(starts) if block.startswith(headings, start)]
        for first, last in pairwise([0, *cuts, len(starts) - 1]):
            if first < last and block.startswith(headings, starts[first]):
                names = block[starts[first] : starts[first + 1]].rstrip("\n")
                cutter = cutter_for(split_line(names, header.separator))
                first, line = first + 1, line + 1
            if first == last:
                continue
            text = block[starts[first] : starts[last]]
            count = last - first - (not text.endswith("\n"))
            if rows := cutter.rows(text, line, count):
                yield rows
            line += count


def _line_starts(block: str) -> list[int]:
    """Where each line starts, and then the block's end."""
    starts, start = [], 0
    while start < len(block):
        starts.append(start)
        start = block.find("\n", start) + 1 or len(block)
    return [*starts, start]


def _opening(blocks: Iterator[str], layout: Layout, name: str) -> tuple[Header, str]:
    """The header, and the text from it on. A pipe is read no further than needed."""
    text, header = "", None
    for block in blocks:
        text += block
        lines = text.split("\n", SEARCHED_LINES)
        header = find_header(lines[:SEARCHED_LINES], layout.named_columns())
        if len(lines) > SEARCHED_LINES or (header and any(lines[header.line + 1 :])):
            break
    if header is None:
        raise InputError(f"{name} is empty; a scan table has a header and a row for each scan")
    if "\0" in text[:4096]:
        raise InputError(f"{name} is not a text table; save it as CSV, Parquet or .xlsx")
    if header.is_scan and layout.header:
        raise NoHeaderError(
            f"{name}, line {header.line + 1}: levels come before any header",
            "add one, or give --no-header and name columns by number (--zone-column 8)",
        )
    return header, text.split("\n", header.line)[-1]


def _with_closed_quotes(blocks: Iterable[str]) -> Iterator[str]:
    """Join blocks that were cut inside a quoted cell."""
    held = ""
    for block in blocks:
        held += block
        if '"' not in held or held.count('"') % 2 == 0 or len(held) - len(block) > MAX_LINE:
            yield held
            held = ""
    yield held


class _Cutter:
    def __init__(self, columns: Columns, separator: str, place: str) -> None:
        self.columns, self.separator, self.place = columns, separator, place
        self._text = {str(index): pl.String for index in range(len(columns.names))}
        numbers = [index for index in columns.levels if columns.names[index] != UNIT_COLUMN]
        # The quickest first. Whole numbers are not tried again once they have failed.
        self._schemas = [
            self._text | {str(index): kind for index in numbers}
            for kind in (pl.Int8, pl.Float32, pl.String)
        ]

    def rows(self, text: str, line: int, count: int) -> Rows | None:
        """The rows of `count` whole lines and perhaps an open one, the first numbered `line`."""
        if not text:
            return None
        cells = self._regular(text, count)
        if cells is not None:
            return Rows(self.columns, cells, range(line, line + count), self.place)
        rows, numbers = self._irregular(text, line)
        if not rows:
            return None
        cells = pl.DataFrame(list(zip(*rows, strict=True)), self._text, orient="col")
        return Rows(self.columns, cells, numbers, self.place)

    def _regular(self, text: str, count: int) -> pl.DataFrame | None:
        """Most text is a full row on every line, which polars reads many times faster."""
        separators = count * (len(self._text) - 1)
        if self.separator == SPACES or text[-1] != "\n" or "#" in text:
            return None
        data = text.encode()
        # Polars refuses long rows but pads short ones, so count the cells.
        if np.count_nonzero(np.frombuffer(data, np.uint8) == ord(self.separator)) != separators:
            return None
        for tried, schema in enumerate(self._schemas):
            with suppress(pl.exceptions.PolarsError):
                cells = pl.read_csv(data, has_header=False, separator=self.separator, schema=schema)
                del self._schemas[: min(tried, len(self._schemas) > 2)]
                quoted = '"' in text and any(
                    column.str.contains('"', literal=True).any()
                    or column.str.contains(self.separator, literal=True).any()
                    for column in cells.select(pl.col(pl.String))
                )
                return cells if len(cells) == count and not quoted else None
        return None

    def _irregular(self, text: str, line: int) -> tuple[list[list[str]], list[int]]:
        width = len(self._text)
        named = max(index for index, name in enumerate(self.columns.names) if name) + 1
        lines = [each + "\n" for each in text.split("\n")]
        reader = split_lines(lines, self.separator)
        rows, numbers = [], []
        try:
            for cells in reader:
                number = line + reader.line_num - 1
                if not "".join(cells).strip() or (cells[0][:1] == "#" and len(cells) != width):
                    continue
                if reader.line_num == len(lines) and len(cells) < named:
                    log.warning("%s %d is cut off, so it is left out", self.place, number)
                    continue
                if len(cells) < named or "".join(cells[width:]).strip():
                    raise InputError(
                        f"{self.place} {number}: {len(cells)} cells under a header of {width}; "
                        "give every row a cell for each column"
                    )
                rows.append((cells + [""] * width)[:width])
                numbers.append(number)
        except csv.Error as error:
            number = line + reader.line_num - 1
            raise InputError(f"{self.place} {number}: {error}; check the quotes above") from None
        return rows, numbers
