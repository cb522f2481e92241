"""Times that another program took from its computer's clock, without naming the zone."""

import logging
import time
from collections.abc import Callable, Sequence

import numpy as np

from gsmloc_core.basics.arrays import Floats
from gsmloc_core.tables.layout import DateOrder
from gsmloc_core.tables.times import TimeReader, format_time

JUST_NOW = 600
"""Seconds. Zones are at least 15 minutes apart, so a time this near to now is in the right one."""

log = logging.getLogger("gsmloc")


class LocalTimeReader:
    """Reads in `timezone`. Without one it assumes this computer's zone, and says so once."""

    def __init__(self, source: str, date_order: DateOrder | None, timezone: str | None) -> None:
        self._source = source
        self._reader = TimeReader(date_order, timezone or "local")
        self._must_warn = not timezone

    def read(self, cells: Sequence[str], where: Callable[[int], str]) -> Floats:
        """As `TimeReader.read`."""
        times = self._reader.read(cells, where)
        if self._must_warn and (rows := np.flatnonzero(~np.isnan(times))).size:
            self._must_warn = False
            first = int(rows[0])
            if abs(times[first] - time.time()) > JUST_NOW:
                log.warning(
                    "%s names no time zone, so this computer's is assumed and %s is read as %s; "
                    "give the option timezone (such as Europe/Paris) to read it alike everywhere",
                    *(self._source, cells[first], format_time(times[first])),
                )
        return times
