"""Finds the separator and the header in the first lines of a text table."""

import csv
import re
from dataclasses import dataclass
from typing import Any

from gsmloc_core.tables.written import ROLES

SPACES = " "
SEPARATORS = (",", ";", "\t", "|", SPACES)
SEARCHED_LINES = 50

_LEVEL = re.compile(r"(?:^|[,;|\s\"])[-\N{MINUS SIGN}]\d+(?:\.\d*)?(?:$|[,;|\s\"])")


@dataclass(frozen=True)
class Header:
    line: int
    """Its index among the lines given."""
    separator: str
    cells: list[str]
    named: bool
    """Whether it names a column that we know."""
    is_scan: bool
    """Whether it holds levels. If the best line does, the table has no header."""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_header(lines: list[str], known: set[str]) -> Header | None:
    """The line that heads the table, under the separator that explains the lines best."""
    index, first = next(((i, line) for i, line in enumerate(lines) if line.strip()), (0, ""))
    for separator in (",", "\t"):
        # In a recording, a fuller header may follow; the first is no title.
        if (first + "\n").startswith(own_headings(separator)):
            return Header(index, separator, split_line(first, separator), True, False)
    headers = filter(None, (_header_with(each, lines, known) for each in SEPARATORS))
    return max(headers, key=_plausibility, default=None)


def own_headings(separator: str) -> tuple[str, str]:
    """How every header that gsmloc writes starts."""
    roles = separator.join(ROLES)
    return roles + separator, roles + "\n"


def split_line(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(split_lines([line], separator), [])]
    except csv.Error:
        return []


def split_lines(lines: list[str], separator: str) -> Any:
    if separator == SPACES:
        lines = [line.replace("\t", " ").strip() for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _header_with(separator: str, lines: list[str], known: set[str]) -> Header | None:
    """The fullest line above the first scan. Titles and notes have fewer cells."""
    rows = []
    for index, line in enumerate(lines[:SEARCHED_LINES]):
        if any(cells := split_line(line, separator)):
            named = any(cell.casefold() in known for cell in cells)
            is_scan = bool(_LEVEL.search(line)) or (not named and _repeats_a_number(cells))
            rows.append(Header(index, separator, cells, named, is_scan))
    if not rows:
        return None
    width = max(len(row.cells) for row in rows[-3:])
    scan = next((row for row in rows if row.is_scan and 2 * len(row.cells) > width), None)
    above = [row for row in rows if not scan or row.line < scan.line]
    full = [row for row in above if row.named or 2 * row.filled > width]
    best = max(
        full or ([] if scan else above),
        key=lambda row: (
            row.named and 2 * row.filled > width,
            len(row.cells) == width,
            row.filled,
            -row.line,
        ),
        default=scan,
    )
    # A recording's header comes again, with more channels, when those appear.
    earlier = (row for row in above if row.named and len(row.cells) > 1)
    return next(
        (row for row in earlier if best and row.cells == best.cells[: len(row.cells)]), best
    )


def _repeats_a_number(cells: list[str]) -> bool:
    """As a scan that heard nothing does, with a marker such as 100. A header may count 1, 2, 3."""
    numbers = [cell for cell in cells if cell.replace(".", "", 1).isdecimal()]
    return 2 * len(numbers) >= len(cells) and 2 * len(set(numbers)) <= len(numbers) + 1 > 2


def _plausibility(header: Header) -> tuple[int, ...]:
    splits = len(header.cells) > 1
    # Prose has spaces too, and in "-70,5;-80,5" the commas are decimal marks.
    proper = splits and header.separator != SPACES
    return (
        proper and header.named,
        proper and not header.is_scan,
        splits and header.named,
        splits and header.is_scan and header.separator != ",",
        splits,
        len(header.cells),
    )
