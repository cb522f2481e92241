"""Rows of cells, and their meaning as scans."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gsmloc_core.basics.arrays import Floats, Names
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import Spellings, canonical
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.tables.columns import Columns, hints_at
from gsmloc_core.tables.formulas import unguarded
from gsmloc_core.tables.layout import UNIT_COLUMN, Layout, LayoutError, Unit
from gsmloc_core.tables.levels import (
    NEAR_ZERO,
    STRONGEST,
    WEAKEST,
    filler,
    implausible,
    level_of,
    unit_of,
)
from gsmloc_core.tables.times import TimeReader

NO_NAME = {"nan", "n/a", "#n/a", "null"}
MOST_LONG_FORM_COLUMNS = 10
JUDGED_CELLS = 200_000
"""A table's first so many cells are searched for a level that stands for "not heard"."""

log = logging.getLogger("gsmloc")


@dataclass(frozen=True)
class Rows:
    """Cells in the order of `columns`, and where each row stands in its file."""

    columns: Columns
    cells: pl.DataFrame
    numbers: Sequence[int]
    place: str
    """Such as "walk.csv, line"."""

    def where(self, row: int) -> str:
        return f"{self.place} {self.numbers[row]}"

    def text(self, positions: list[int], joint: str) -> list[str | None]:
        parts = [self.cells.to_series(index).cast(pl.String) for index in positions]
        if len(parts) > 1:
            stripped = [part.str.strip_chars().replace("", None) for part in parts]
            parts = [pl.select(pl.concat_str(stripped, separator=joint)).to_series()]
        return parts[0].to_list() if parts else [None] * len(self.cells)

    def apart_from_units(self) -> tuple[Rows, list[Unit]]:
        """The units that a column states, and these rows with that column as no channel."""
        columns = self.columns
        if UNIT_COLUMN not in columns.names:
            return self, []
        index = columns.names.index(UNIT_COLUMN)
        cells = dict.fromkeys(self.text([index], ""))
        units = [unit_of(cell) for cell in cells if cell and cell.strip()]
        if not units or None in units:
            return self, []
        levels = [each for each in columns.levels if each != index]
        return replace(self, columns=replace(columns, levels=levels)), list(filter(None, units))


class ScanReader:
    """Turns one file's rows into scans. It keeps what earlier blocks settled."""

    def __init__(
        self,
        layout: Layout,
        *,
        refuses_fillers: bool = True,
        warn: Callable[[str], None] = log.warning,
    ) -> None:
        self._refuses_fillers, self._warn = refuses_fillers, warn
        self._unjudged = 0 if "none" in map(canonical, layout.not_heard) else JUDGED_CELLS
        self._markers = [canonical(marker).replace(",", ".") for marker in layout.not_heard]
        self._times = TimeReader(layout.date_order, layout.timezone)
        self._devices, self._zones = Spellings(), Spellings()

    def read(self, rows: Rows) -> tuple[ScanTable, Names]:
        """The scans and, for the long form, each row's channel. Empty rows are no scans."""
        columns = rows.columns
        _refuse_unnamed_values(rows)
        _refuse_long_form(rows)
        table = ScanTable.of(
            [columns.names[index] for index in columns.levels],
            self._levels(rows),
            self.times(rows),
            _names(rows.text(columns.device, "-"), self._devices),
            _names(rows.text(columns.zone, "-"), self._zones),
        )
        channels = _names(rows.text(columns.channel, ""), canonical)
        bare = np.flatnonzero(np.isnan(table.times) & (table.devices == "") & (table.zones == ""))
        empty = bare[np.isnan(table.levels[bare]).all(axis=1)].tolist()
        if not columns.time:  # Without times, a row of NaN is a scan that heard nothing.
            empty = [row for row in empty if _blank(rows, row)]
        if empty:
            kept = np.delete(np.arange(len(table)), empty)
            table, channels = table[kept], channels[kept]
        if columns.channel and (lacking := np.isnan(table.times) | (channels == "")).any():
            row = np.delete(np.arange(len(rows.cells)), empty)[lacking.argmax()]
            raise LayoutError(
                f"{rows.where(row)}: in the long form every row needs a time and a channel",
                "fill them in" if columns.time else "give --time-column",
            )
        return table, channels

    def times(self, rows: Rows) -> Floats:
        cells = rows.text(rows.columns.time, " ")
        if not rows.columns.channel:
            return self._times.read(cells, rows.where)
        # The long form repeats each time, so it is read once.
        firsts = [row for row, cell in enumerate(cells) if not row or cell != cells[row - 1]]
        times = self._times.read([cells[row] for row in firsts], lambda at: rows.where(firsts[at]))
        return np.repeat(times, np.diff([*firsts, len(cells)]))

    def _levels(self, rows: Rows) -> Floats:
        if not rows.columns.levels:  # a recording whose first scans heard nothing
            return np.empty((len(rows.cells), 0), dtype=np.float32)
        cells = rows.cells[:, rows.columns.levels]
        if all(kind.is_numeric() for kind in cells.dtypes):
            levels = np.array(cells.to_numpy(), dtype=np.float32, order="C")
        else:
            levels = self._from_text(cells, rows)
        for marker in pl.Series(self._markers, dtype=pl.String).cast(pl.Float32, strict=False):
            if marker is not None:
                levels[levels == marker] = np.nan
        if np.fmax.reduce(levels, None, initial=WEAKEST) > NEAR_ZERO or (levels < WEAKEST).any():
            levels[np.isinf(levels)] = np.nan
            _refuse_implausible(levels, rows, vouched="none" in self._markers)
        if self._unjudged > 0:
            self._judge(levels[: JUDGED_CELLS // levels.shape[1] + 1], rows)
        return levels

    def _judge(self, levels: Floats, rows: Rows) -> None:
        """A marker such as -110 is a plausible level, so only its numbers give it away."""
        self._unjudged -= levels.size
        if not (found := filler(levels, long_form=bool(rows.columns.channel))):
            return
        self._unjudged = 0
        row = int((levels == found.level).any(axis=1).argmax())
        doubt = LayoutError(
            f"{rows.where(row)}: {found.level:g} fills {found.share:.0%} of the cells, "
            "as a marker for not heard would",
            f"give --not-heard {found.level:g}, or if it is a real level, --not-heard none",
        )
        if found.likely and self._refuses_fillers:
            raise doubt
        self._warn(str(doubt))

    def _from_text(self, cells: pl.DataFrame, rows: Rows) -> Floats:
        text = pl.concat([column.cast(pl.String) for column in cells], rechunk=True)
        # Levels repeat, so each spelling is read once.
        spellings = text.drop_nulls().unique()
        values = [level_of(spelling, self._markers) for spelling in spellings]
        wrong = [each for each, value in zip(spellings, values, strict=True) if value is None]
        if wrong:
            flags = text.is_in(wrong).fill_null(False).to_numpy().reshape(cells.width, -1).T
            row, column = np.argwhere(flags)[0].tolist()
            name = rows.columns.names[rows.columns.levels[column]]
            raise LayoutError(
                f"{rows.where(row)}: {str(cells[row, column])[:40]!r} in column {name!r} is not a "
                "level",
                "correct the cell, or if the column is no channel, give --channels or its "
                "role (--zone-column, --device-column, --channel-column)",
            )
        levels = text.replace_strict(spellings, values, default=None, return_dtype=pl.Float32)
        return np.array(levels.to_numpy().reshape(cells.width, -1).T, order="C")


def _names(cells: list[str | None], spelling: Callable[[str], str]) -> Names:
    spelled = {
        cell: ""
        if cell is None or canonical(cell) in NO_NAME
        else spelling(unguarded(cell.strip()))
        for cell in dict.fromkeys(cells)
    }
    return np.array([spelled[cell] for cell in cells], dtype=object)


def _blank(rows: Rows, row: int) -> bool:
    cells = (str(cell) for cell in rows.cells.row(row) if cell is not None)
    return all(not cell.strip() or unit_of(cell) for cell in cells)


def _refuse_unnamed_values(rows: Rows) -> None:
    for index in rows.columns.unnamed:
        for row, cell in enumerate(rows.text([index], "")):
            if cell and cell.strip():
                raise InputError(
                    f"{rows.where(row)}: column {index + 1} has a value but no name; "
                    "name the column or remove it"
                )


def _refuse_long_form(rows: Rows) -> None:
    """With numbers for channels, the long form would pass for scans of two channels."""
    columns = rows.columns
    names = [columns.names[index] for index in columns.levels[: MOST_LONG_FORM_COLUMNS + 1]]
    if len(names) > MOST_LONG_FORM_COLUMNS:
        return
    levels = [name for name in names if hints_at("level", name)]
    if len(levels) != 1:
        return
    for index, name in zip(columns.levels, names, strict=True):
        numbers = rows.cells.to_series(index).cast(pl.Float32, strict=False)
        is_numbering = (numbers >= 0).all(ignore_nulls=False)
        if name not in levels and hints_at("channel", name) and is_numbering:
            raise LayoutError(
                f"{rows.where(0)}: column {name!r} seems to name the channel of {levels[0]!r}",
                "give --channel-column and --level-column, or else --channels",
            )


def _refuse_implausible(levels: Floats, rows: Rows, *, vouched: bool) -> None:
    suspect = implausible(levels, vouched=vouched)
    if not suspect.any():
        return
    row, column = np.argwhere(suspect)[0].tolist()
    value, name = levels[row, column], rows.columns.names[rows.columns.levels[column]]
    remedies = ["if the column is no channel, give --channels or its role (--zone-column)"]
    if value == round(value):
        remedies.insert(0, f"if it means not heard, give --not-heard {value:g}")
    if WEAKEST <= value <= STRONGEST:
        remedies.append("if it is a level, give --not-heard none")
    raise LayoutError(
        f"{rows.where(row)}: {value:g} in column {name!r} is not a plausible level",
        "; ".join(remedies),
    )
