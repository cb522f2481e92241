"""How to read a table that is not in the standard layout."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

from gsmloc_core.basics.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]
Unit = Literal["dBm", "dB"]

ROLE_NAMES = {
    "time": ("time", "timestamp", "datetime", "date"),
    "device": ("device",),
    "zone": ("zone", "room"),
}
"""What a column may be called for each role, best first."""
REMARKS = ("note", "notes", "remark", "remarks", "comment", "comments")
"""Columns for people, which are left out."""
UNIT_COLUMN = "unit"
"""It states the table's unit if it holds only dB or dBm; otherwise it is any other column."""
UNIT_KEY = "gsmloc.unit"
"""In a Parquet file's metadata."""


class LayoutError(InputError):
    """A table that other options may read. `remedy` is for when none can be found."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}; {remedy}")
        self.cause, self.remedy = cause, remedy


class NoHeaderError(LayoutError):
    """Scans come before any header."""


@dataclass(kw_only=True)
class Layout:
    """Every field is optional: the standard layout needs none."""

    time_column: str | None = None
    device_column: str | None = None
    zone_column: tuple[str, ...] = ()
    """Several columns are joined with "-"."""
    channels: tuple[str, ...] = ()
    """Patterns such as `wap*`. With them, every other column is left out."""
    not_heard: tuple[str, ...] = ()
    """Markers such as 100. The word `none` vouches for levels that look like markers."""
    channel_column: str | None = None
    """With `level_column`: the long form, a row for each channel of each scan."""
    level_column: str | None = None
    window: Annotated[float, msgspec.Meta(ge=0.001, le=1e9)] | None = None
    """Seconds of the long form's readings that make a scan. Without it, the data show that."""
    unit: Unit | None = None
    """For a table that does not state it."""
    header: bool = True
    """Without a header the columns are called 1, 2, 3 and so on."""
    date_order: DateOrder | None = None
    timezone: str = "UTC"
    """For times that name none."""
    encoding: str = "utf-8"
    sheet: str | None = None

    def named_columns(self) -> set[str]:
        """The columns that a header is recognised by."""
        given = (self.time_column, self.device_column, self.channel_column, self.level_column)
        standard = (name for names in ROLE_NAMES.values() for name in names)
        return {name.strip().casefold() for name in (*given, *self.zone_column, *standard) if name}
