"""Rows of cells, and their meaning as scans."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gsmloc_core.basics.arrays import Floats, Names
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import Spellings, fold
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.tables.columns import Columns
from gsmloc_core.tables.formulas import unguarded
from gsmloc_core.tables.layout import Layout
from gsmloc_core.tables.times import TimeReader

NOT_HEARD = ["", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "null", "none"]
NO_NAME = {"nan", "n/a", "#n/a", "null"}
WEAKEST, STRONGEST = -180, 90
"""No receiver reports a level beyond these, in dBm or in relative dB."""
FAR_BELOW_ZERO, NEAR_ZERO = -25, -10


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


class ScanReader:
    """Turns one file's rows into scans. It keeps what earlier blocks settled."""

    def __init__(self, layout: Layout) -> None:
        self._markers = [fold(marker).replace(",", ".") for marker in layout.not_heard]
        self._times = TimeReader(layout.date_order, layout.timezone)
        self._devices, self._zones = Spellings(), Spellings()

    def read(self, rows: Rows) -> tuple[ScanTable, Names]:
        """The scans and, for the long form, each row's channel. Empty rows are no scans."""
        columns = rows.columns
        _refuse_unnamed_values(rows)
        table = ScanTable.of(
            [columns.names[index] for index in columns.levels],
            self._levels(rows),
            self._times.read(rows.text(columns.time, " "), rows.where),
            _names(rows.text(columns.device, "-"), self._devices),
            _names(rows.text(columns.zone, "-"), self._zones),
        )
        channels = _names(rows.text(columns.channel, ""), Spellings())
        bare = np.flatnonzero(np.isnan(table.times) & (table.devices == "") & (table.zones == ""))
        empty = bare[np.isnan(table.levels[bare]).all(axis=1)].tolist()
        if not columns.time:  # Without times, a row of NaN is a scan that heard nothing.
            empty = [row for row in empty if _blank(rows, row)]
        if not empty:
            return table, channels
        kept = np.delete(np.arange(len(table)), empty)
        return table[kept], channels[kept]

    def _levels(self, rows: Rows) -> Floats:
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
        return levels

    def _from_text(self, cells: pl.DataFrame, rows: Rows) -> Floats:
        text = pl.concat([column.cast(pl.String) for column in cells], rechunk=True)
        # Levels repeat, so each spelling is read once.
        spellings = text.drop_nulls().unique()
        values = [self._level(spelling) for spelling in spellings]
        wrong = [each for each, value in zip(spellings, values, strict=True) if value is None]
        if wrong:
            flags = text.is_in(wrong).fill_null(False).to_numpy().reshape(cells.width, -1).T
            row, column = np.argwhere(flags)[0].tolist()
            name = rows.columns.names[rows.columns.levels[column]]
            raise InputError(
                f"{rows.where(row)}: {str(cells[row, column])[:40]!r} in column {name!r} is not a "
                "level; correct the cell, or if the column is no channel, give --channels or its "
                "role (--zone-column, --device-column, --channel-column)"
            )
        levels = text.replace_strict(spellings, values, default=None, return_dtype=pl.Float32)
        return np.array(levels.to_numpy().reshape(cells.width, -1).T, order="C")

    def _level(self, cell: str) -> float | None:
        text = fold(cell).replace("\N{MINUS SIGN}", "-").replace(",", ".").lstrip("'")
        if text in NOT_HEARD or text in self._markers or text.strip("([])") in ("dbm", "db"):
            return np.nan
        try:
            return None if "_" in text else float(re.sub(r" ?dbm?$", "", text))
        except ValueError:
            return None


def _names(cells: list[str | None], spelling: Spellings) -> Names:
    spelled = {
        cell: "" if cell is None or fold(cell) in NO_NAME else spelling(unguarded(cell.strip()))
        for cell in dict.fromkeys(cells)
    }
    return np.array([spelled[cell] for cell in cells], dtype=object)


def _blank(rows: Rows, row: int) -> bool:
    return all(cell is None or not str(cell).strip() for cell in rows.cells.row(row))


def _refuse_unnamed_values(rows: Rows) -> None:
    for index in rows.columns.unnamed:
        for row, cell in enumerate(rows.text([index], "")):
            if cell and cell.strip():
                raise InputError(
                    f"{rows.where(row)}: column {index + 1} has a value but no name; "
                    "name the column or remove it"
                )


def _refuse_implausible(levels: Floats, rows: Rows, *, vouched: bool) -> None:
    """Catch coordinates, identifiers and "not heard" markers that would pass for levels."""
    suspect = (levels < WEAKEST) | (levels > STRONGEST)
    negative, positive = levels[levels < 0], levels >= 0
    if not vouched and negative.size and np.median(negative) < FAR_BELOW_ZERO:
        never_negative = ~(levels < 0).any(axis=0) & (len(levels) > 20)
        apart = positive & ((levels == np.round(levels)) | never_negative)
        # Real levels thin out towards zero; these would be a second crowd beyond it.
        if np.count_nonzero(apart) > 3 * np.count_nonzero(negative > FAR_BELOW_ZERO):
            suspect |= apart
        if len(levels) > 5:  # such as a column of floors, -1 to 3
            suspect |= ((levels > NEAR_ZERO) & (levels == np.round(levels))).all(axis=0)
    if not suspect.any():
        return
    row, column = np.argwhere(suspect)[0].tolist()
    value, name = levels[row, column], rows.columns.names[rows.columns.levels[column]]
    remedies = ["if the column is no channel, give --channels or its role (--zone-column)"]
    if value == round(value):
        remedies.insert(0, f"if it means not heard, give --not-heard {value:g}")
    if WEAKEST <= value <= STRONGEST:
        remedies.append("if it is a level, give --not-heard none")
    raise InputError(
        f"{rows.where(row)}: {value:g} in column {name!r} is not a plausible level; "
        + "; ".join(remedies)
    )
