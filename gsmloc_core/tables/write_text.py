"""Text tables as gsmloc writes them. When the channels change, another header follows."""

from __future__ import annotations

import csv
import io
import logging
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from gzip import BadGzipFile
from itertools import groupby, islice, starmap
from operator import itemgetter
from pathlib import Path

import numpy as np
import polars as pl

from gsmloc_core.basics.arrays import Floats
from gsmloc_core.basics.atomic import replacing
from gsmloc_core.basics.errors import InputError, first_line
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.tables.appending import Ending, appending, compressing
from gsmloc_core.tables.formulas import guarded, unguarded
from gsmloc_core.tables.layout import UNIT_COLUMN
from gsmloc_core.tables.levels import STRONGEST, WEAKEST
from gsmloc_core.tables.times import format_times
from gsmloc_core.tables.written import ANSWERS, RELATIVE, ROLES, Kind, fits_one_header

SPARE_COLUMNS = 200
"""Channels that are no longer heard keep their columns up to this many, to save on headers."""
CHECKED_ROWS = 200
CELLS_A_BLOCK = 200_000

_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z)?")
_UNREADABLE = (ValueError, csv.Error, BadGzipFile, zlib.error)

Channels = tuple[str, ...]

log = logging.getLogger("gsmloc")


def separator_of(name: str | Path) -> str:
    return "\t" if str(name).lower().endswith((".tsv", ".tsv.gz")) else ","


class TextTable:
    """Hands each block to `put` as whole lines. `headers` are those that the file has already."""

    def __init__(
        self,
        put: Callable[[bytes], object],
        separator: str,
        kind: Kind,
        headers: Sequence[Channels] = (),
    ) -> None:
        self._put, self._separator, self._kind = put, separator, kind
        self.headers = len(headers)
        self._columns = headers[-1] if headers else ()

    def write(self, block: ScanTable) -> None:
        # A channel of that name keeps its column, and then no unit is stated.
        stated = (UNIT_COLUMN,) * (self._kind.relative and UNIT_COLUMN not in block.channels)
        columns, heading = self._columns_for(stated + block.channels), ""
        if not self.headers or columns != self._columns:
            heading = self._separator.join(map(self._cell, ROLES + columns)) + "\n"
        roles = {"time": format_times(block.times)}
        for role, names in (("device", block.devices), ("zone", block.zones)):
            cells = {name: self._cell(name) for name in set(names)}
            roles[role] = [cells[name] for name in names]
        channels = columns
        if stated and columns[0] == UNIT_COLUMN:
            roles[UNIT_COLUMN], channels = [RELATIVE] * len(block), columns[1:]
        frame = pl.DataFrame(roles, dict.fromkeys(roles, pl.String))
        rows = frame.hstack(self._numbers(block.aligned(channels))).write_csv(
            include_header=False, separator=self._separator, quote_style="never"
        )
        self._put((heading + rows).encode())
        self._columns, self.headers = columns, self.headers + bool(heading)

    def _numbers(self, levels: Floats) -> pl.DataFrame:
        whole = not (self._kind.answers or (np.abs(levels - np.round(levels)) > 0).any())
        # Polars pays for each column, so a few wide rows are quicker as one column of text.
        joined = 0 < 4 * len(levels) < levels.shape[1]
        table = levels.reshape(-1, 1) if joined else levels
        numbers = pl.DataFrame(table, orient="row", nan_to_null=True)
        numbers = numbers.cast(pl.Int32, strict=False) if whole else numbers
        if not joined:
            return numbers
        cells = numbers.to_series().cast(pl.String).fill_null("").reshape(levels.shape)
        return cells.arr.join(self._separator).to_frame()

    def _cell(self, name: str) -> str:
        cell = guarded(name)
        plain = {self._separator, '"', "\n", "\r"}.isdisjoint(cell)
        return cell if plain else '"{}"'.format(cell.replace('"', '""'))

    def _columns_for(self, needed: Channels) -> Channels:
        wider = tuple(dict.fromkeys(self._columns + needed))
        spare = len(wider) - len(needed)
        return wider if wider == self._columns or spare <= SPARE_COLUMNS else needed


@contextmanager
def continuing(path: Path, kind: Kind) -> Iterator[TextTable]:
    """A table that adds its rows to a file's, after mending a torn last line."""
    separator, ending = separator_of(path), Ending(path)
    heading = re.compile(f"^{separator.join(ROLES)}.*\n".encode(), re.MULTILINE)
    with _reading(path):
        lines: list[bytes] = []
        for text in ending:
            lines += heading.findall(text)
            del lines[1:-1]
        headers = [_channels(_cells(line.decode(), separator)) for line in lines]
        torn = ending.open_line.decode(errors="replace").rstrip("\0")  # as a power cut leaves
        whole = bool(headers) and _is_finished(*_without_unit(headers[-1], _cells(torn, separator)))
    if torn and not whole:
        log.warning("the last line of %s is cut off, so it is left out: %.60r", path, torn)
    ending.mend(last_line=torn.encode() if whole else b"")
    with appending(path) as append:
        yield TextTable(append, separator, kind, headers)


def text_kind(path: Path) -> Kind | None:
    """None for a file that stops within its header. Raises ValueError if it is not ours."""
    separator, ending = separator_of(path), Ending(path)
    with _reading(path):
        rows = list(islice(_rows(path), CHECKED_ROWS))
        if not all(_is_row(*_without_unit(*row)) for row in rows):
            raise ValueError("a row is not as gsmloc writes them")
        start = (next(iter(ending), b"") + ending.open_line).decode(errors="replace")
        header, newline, _ = start.partition("\n")
        heading = separator.join(ROLES)
        if newline and header.startswith(heading):
            columns = _channels(_cells(header, separator))
            relative = _states_unit(*rows[0]) if rows else columns[:1] == (UNIT_COLUMN,)
            return Kind(columns == ANSWERS, relative)
        if newline or "\r" in header or not heading.startswith(header[: len(heading)]):
            raise ValueError("the header is not as gsmloc writes it")
    return None


def text_blocks_as_written(path: Path) -> Iterator[ScanTable]:
    """The whole lines of a table that we wrote, with none of the guesses of the reader."""
    with _reading(path):
        for channels, section in groupby(starmap(_without_unit, _rows(path)), itemgetter(0)):
            size, rows = max(1, CELLS_A_BLOCK // (len(channels) + 3)), map(itemgetter(1), section)
            while block := list(islice(rows, size)):
                times = np.array([row[0][:-1] for row in block], "datetime64[us]")
                numbers = [[float(cell or "nan") for cell in row[3:]] for row in block]
                yield ScanTable(
                    channels,
                    np.array(numbers, np.float64 if channels == ANSWERS else np.float32),
                    (times - np.datetime64(0, "us")) / np.timedelta64(1, "s"),
                    np.array([unguarded(row[1]) for row in block], dtype=object),
                    np.array([unguarded(row[2]) for row in block], dtype=object),
                )


def join_headers(path: Path) -> bool:
    """Rewrite a file under one header, as other programs need it, unless it would swell."""
    everything: dict[str, None] = {}
    scans = levels = 0
    with _reading(path):
        for channels, section in groupby(_rows(path), itemgetter(0)):
            everything |= dict.fromkeys(channels)
            for _, cells in section:
                scans += 1
                levels += len(channels) - cells[3:].count("")
    if not fits_one_header(scans, len(everything), levels):
        return False
    with (
        replacing(path) as scratch,
        scratch.open("wb") as raw,
        compressing(raw, path) as file,
    ):
        text = io.TextIOWrapper(file, "utf-8", newline="")  # type: ignore[type-var]
        lines = csv.writer(text, delimiter=separator_of(path), lineterminator="\n")
        lines.writerow(map(guarded, (*ROLES, *everything)))
        for channels, section in groupby(_rows(path), itemgetter(0)):
            places = {name: place for place, name in enumerate(channels, len(ROLES))}
            pick = itemgetter(0, 1, 2, *(places.get(name, -1) for name in everything))
            lines.writerows(pick([*cells, ""]) for _, cells in section)
        text.detach()
    return True


def _rows(path: Path) -> Iterator[tuple[Channels, list[str]]]:
    """The cells of each whole row, with the channels of the header above it."""
    lines = (line for text in Ending(path) for line in io.StringIO(text.decode(), newline="\n"))
    channels = None
    for cells in csv.reader(lines, delimiter=separator_of(path)):
        if tuple(cells[:3]) == ROLES:
            channels = _channels(cells)
        elif channels is not None and len(cells) == len(ROLES) + len(channels):
            yield channels, cells
        elif cells:
            raise ValueError("a line is not as gsmloc writes them")


def _states_unit(columns: Channels, cells: list[str]) -> bool:
    return columns[:1] == (UNIT_COLUMN,) and cells[3:4] == [RELATIVE]


def _without_unit(columns: Channels, cells: list[str]) -> tuple[Channels, list[str]]:
    return (
        (columns[1:], cells[:3] + cells[4:]) if _states_unit(columns, cells) else (columns, cells)
    )


def _is_row(channels: Channels, cells: list[str]) -> bool:
    if len(cells) != len(ROLES) + len(channels) or not _TIME.fullmatch(cells[0]):
        return False
    try:
        numbers = [float(cell) for cell in cells[3:] if cell or channels == ANSWERS]
    except ValueError:
        return False
    return all(WEAKEST <= number <= STRONGEST for number in numbers)


def _is_finished(channels: Channels, cells: list[str]) -> bool:
    """For a row without a line end: whether its last number has reached its decimals, at least."""
    if not (_is_row(channels, cells) and channels and cells[-1]):
        return False
    return cells[-1].partition(".")[2].isdigit() or 10 * float(cells[-1]) < WEAKEST


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _UNREADABLE as error:
        raise InputError(f"{path}: {first_line(error)}; name another file") from None


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader(line.splitlines(), delimiter=separator), [])


def _channels(header: list[str]) -> Channels:
    return tuple(map(unguarded, header[3:]))
