"""A spreadsheet as comma-separated text, so that no reader needs a second way in."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from gsmloc_core.basics.errors import InputError, first_line
from gsmloc_core.basics.names import canonical, suggestion

if TYPE_CHECKING:
    import polars as pl

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_SPREADSHEET_BYTES = 200_000_000


def sheet_as_text(path: Path, sheet: str | None = None) -> str:
    """The named sheet, or the only one with cells."""
    status = path.stat()
    return _read(path, sheet, (status.st_ino, status.st_size, status.st_mtime_ns))


# Each scanner that examines the file would otherwise unpack it whole again.
@lru_cache(maxsize=1)
def _read(path: Path, sheet: str | None, version: tuple[int, ...]) -> str:
    import fastexcel

    if path.stat().st_size > MAX_SPREADSHEET_BYTES:
        raise InputError(f"{path} is past the limit of 200 MB for a spreadsheet; save it as CSV")
    try:
        book = fastexcel.read_excel(path)
        names = [
            name for name in book.sheet_names if not sheet or canonical(name) == canonical(sheet)
        ]
        if sheet and not names:
            raise InputError(f"{path}: no sheet {sheet!r}; {suggestion(sheet, book.sheet_names)}")
        sheets = [book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in names]
        filled = [each for each in sheets if each.height]
        if len(filled) > 1:
            listed = ", ".join(each.name for each in filled)
            raise InputError(f"{path} has several sheets ({listed}); choose one with --sheet")
        return _as_typed(filled[0].to_polars()).write_csv(include_header=False) if filled else ""
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path}: not a readable spreadsheet ({first_line(error)})") from None


def _as_typed(cells: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet pads a time of day with a date in 1899, and a column of dates with midnight."""
    import polars as pl

    text = pl.all()
    only_dates = ~text.str.contains(r" \d\d:\d\d:\d\d").and_(~text.str.ends_with(" 00:00:00")).any()
    dates = pl.when(only_dates).then(text.str.strip_suffix(" 00:00:00")).otherwise(text)
    return cells.select(dates.str.replace(r"^1899-12-3[01] ", ""))
