"""What the tables that gsmloc writes have in common, in text and in Parquet."""

from dataclasses import dataclass
from pathlib import Path

from gsmloc_core.data.scans import MAX_CHANNELS
from gsmloc_core.data.sparse import NARROW

ROLES = ("time", "device", "zone")
ANSWERS = ("confidence",)
"""The columns that follow the roles in a table of estimates."""
RELATIVE = "dB"
PARQUET = (".parquet", ".pq")

_SMALL_TABLE = 5_000_000
_CELLS_A_LEVEL = 50


@dataclass(frozen=True)
class Kind:
    """Rows may be added only to a table of their own kind."""

    answers: bool = False
    relative: bool = False

    def __str__(self) -> str:
        if self.answers:
            return "the answers of `track`"
        return f"a recording in {'relative dB' if self.relative else 'dBm'}"


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in PARQUET


def fits_one_header(scans: int, channels: int, levels: int) -> bool:
    """Whether each channel can have a column.

    With one-off addresses, such a table would grow with the square of the recording's length.
    """
    cells = max(_SMALL_TABLE, NARROW * scans, _CELLS_A_LEVEL * levels)
    return len(ROLES) + channels <= MAX_CHANNELS and scans * channels <= cells
