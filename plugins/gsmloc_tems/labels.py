"""Zones by time of day, from notes taken during the walk."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gsmloc_core import InputError
from gsmloc_core.toolkit import Floats, Names, Spellings, text_lines
from gsmloc_tems.dates import DAY, seconds_of_day
from gsmloc_tems.header import split_cells

_EXAMPLE = "kitchen@10:00-10:05,hall@10:06-10:09"
_INLINE = re.compile(r"(.+)@([^@-]+)-([^@-]+)")


class Stay(NamedTuple):
    """In seconds of the day. `end` is the first moment that is no longer part of it."""

    start: float
    end: float
    zone: str


class Timetable:
    def __init__(self, spelled: str, encoding: str = "utf-8") -> None:
        """From `zone@start-end,...`, or the path of a table of start, end and zone."""
        stays = _from_file(spelled, encoding) if os.path.isfile(spelled) else _inline(spelled)
        spelling = Spellings()
        self.stays = sorted(
            piece._replace(zone=spelling(piece.zone)) for stay in stays for piece in _by_day(stay)
        )
        if not self.stays:
            raise InputError(f"{spelled} has no row of start, end and zone, as in 10:00,10:05,hall")
        for earlier, later in pairwise(self.stays):
            if later.start < earlier.end:
                raise InputError(
                    f"the times of {earlier.zone} and {later.zone} overlap; correct one of them"
                )

    def zones_at(self, seconds: Floats) -> Names:
        """The zone at each time of day, or "" outside every range."""
        starts, ends, zones = zip(*self.stays, (DAY, 0, ""), strict=True)
        latest = np.searchsorted(starts, seconds, side="right") - 1
        inside = seconds < np.array(ends)[latest]
        return np.array(zones, dtype=object)[np.where(inside, latest, -1)]


def _by_day(stay: Stay) -> list[Stay]:
    if stay.start < stay.end:
        return [stay]
    # Read as crossing midnight, a slip of the pen would label nearly the whole day.
    if stay.start - stay.end < DAY / 2:
        raise InputError(f"the time in {stay.zone} does not end after it starts; correct it")
    return [stay._replace(end=DAY), stay._replace(start=0)]


def _inline(spelled: str) -> Iterator[Stay]:
    for part in spelled.split(","):
        found = _INLINE.fullmatch(part)
        if not (stay := found and _stay(found.groups())):
            raise InputError(
                f"zones: {part!r} is neither a file nor a time range; write ranges like {_EXAMPLE}"
            )
        yield stay


def _from_file(path: str, encoding: str) -> Iterator[Stay]:
    started = False
    for number, line in enumerate(text_lines(path, encoding), 1):
        separator = next((each for each in "\t;" if line.count(each) > 1), ",")
        cells = tuple(cell for cell in split_cells(line.strip(), separator) if cell.strip())
        if stay := _stay(cells):
            started = True
            yield stay
        elif cells and (started or (len(cells) > 1 and re.search("[0-9]:[0-9]", line))):
            raise InputError(
                f"{path}, line {number}: not a start, an end and a zone; "
                "write it like 10:00:00,10:05:30,kitchen"
            )


def _stay(cells: tuple[str, ...]) -> Stay | None:
    """Two times and a name, with the name in any place."""
    times = [seconds for cell in cells if (seconds := seconds_of_day(cell)) is not None]
    names = [cell for cell in cells if cell.strip() and seconds_of_day(cell) is None]
    return Stay(times[0], times[1], names[0]) if (len(times), len(names)) == (2, 1) else None
