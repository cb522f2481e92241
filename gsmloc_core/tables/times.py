"""Times as people spell them, to and from Unix seconds."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import cast

import numpy as np

from gsmloc_core.basics.arrays import Floats
from gsmloc_core.basics.errors import InputError
from gsmloc_core.data.holdout import DAY
from gsmloc_core.tables.layout import DateOrder

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LATEST = 253_402_300_799  # the end of year 9999
SPREADSHEET_EPOCH = 25_569  # 1970-01-01, in a spreadsheet's count of days
SPREADSHEET_DAYS = (32_874, 73_051)  # 1990 to 2100

_MISSING = {"", "nan", "nat", "na", "n/a", "#n/a", "null", "none"}
_NUMBER = re.compile(r"-?(?:(?!\d{14}$|(?:19|20)\d{6}$)\d+)(?:[.,]\d*)?(?:[eE][+-]?\d+)?")
_ROUNDED = re.compile(r"\d[.,]\d{1,6}[eE]\+?(09|1\d)")  # as a spreadsheet shows a Unix time
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_CLOCK_ONLY = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?", re.IGNORECASE)
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2}


class TimeReader:
    """Reads one file's times, block by block. It settles on one reading of the file's dates."""

    def __init__(self, date_order: DateOrder | None = None, timezone: str = "UTC") -> None:
        self.date_order = date_order
        self._zone = _time_zone(timezone)
        self._counts_days: bool | None = None
        self._clock = 0.0

    def read(self, cells: Sequence[str | None], where: Callable[[int], str]) -> Floats:
        """Unix seconds, NaN for an empty cell. `where(row)` names a cell's place in errors."""
        with suppress(TypeError, ValueError):
            # The usual case, without a look at each cell: ISO 8601 with a time zone.
            moments = map(datetime.fromisoformat, cast("Sequence[str]", cells))
            return np.array([(moment - EPOCH).total_seconds() for moment in moments])
        texts = [(cell or "").strip() for cell in cells]
        times = np.full(len(texts), np.nan)
        counted = np.zeros(len(texts), dtype=bool)
        for row, text in enumerate(texts):
            try:
                if ":" not in text and _NUMBER.fullmatch(text):
                    if _ROUNDED.fullmatch(text):
                        raise InputError(f"{text} has lost its digits; save the column as numbers")
                    times[row], counted[row] = float(text.replace(",", ".")), True
                elif len(text) > 4 or text.casefold() not in _MISSING:
                    times[row] = self._spelled(text, texts)
            except InputError as error:
                raise InputError(f"{where(row)}: {error}") from None
            except (ValueError, OverflowError, ArithmeticError, OSError):
                raise InputError(
                    f"{where(row)}: {text[:40]!r} is not a time; write it like 2026-01-10T12:29:42Z"
                ) from None
        if counted.any():
            times[counted] = self._counted(times[counted])
        if (wild := np.flatnonzero(np.abs(times) > LATEST)).size:
            row = int(wild[0])
            raise InputError(f"{where(row)}: {texts[row][:40]!r} is too large for a Unix time")
        return np.round(times, 6)

    def _counted(self, numbers: Floats) -> Floats:
        """Unix seconds, milli-, micro- or nanoseconds, or a spreadsheet's days."""
        if self._counts_days is None:
            steps = np.abs(np.diff(numbers))
            in_range = SPREADSHEET_DAYS[0] < numbers.min() and numbers.max() < SPREADSHEET_DAYS[1]
            # As seconds, these would be more than a hundred scans a second.
            self._counts_days = bool(in_range and ((steps > 0) & (steps < 0.01)).any())
        if self._counts_days:
            clock = np.round((numbers - SPREADSHEET_EPOCH) * DAY, 3)
            return np.array([self._local(datetime.fromtimestamp(each, UTC)) for each in clock])
        scale = np.select([numbers > 1e17, numbers > 1e14, numbers > 1e11], [1e9, 1e6, 1e3], 1.0)
        seconds: Floats = numbers / scale
        return seconds

    def _spelled(self, text: str, block: list[str]) -> float:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = self._parsed(text, block)
            if _CLOCK_ONLY.fullmatch(text):
                return self._past_midnight(moment.replace(tzinfo=UTC).timestamp())
        return moment.timestamp() if moment.tzinfo else self._local(moment)

    def _local(self, moment: datetime) -> float:
        return moment.replace(tzinfo=self._zone).timestamp()

    def _parsed(self, text: str, block: list[str]) -> datetime:
        from dateutil import parser

        order = None
        if date := _DAY_AND_MONTH.search(text):
            self.date_order = order = self.date_order or _evident_order(block)
            if order is None and int(date[1]) != int(date[3]):
                raise InputError(
                    f"{date[0]} could have the day or the month first; "
                    "give the option date-order (dmy or mdy)"
                )
            if order and int(date[1 if order == "mdy" else 3]) > 12:
                raise InputError(f"{date[0]} is not in the order {order} of the file's other dates")
        # People write UTC+1 for +01:00, but dateutil reads it the POSIX way round.
        text = re.sub(r"\b(?:UTC|GMT)(?=[+-]\d)", "", text)
        moment: datetime = parser.parse(
            text,
            default=datetime(1970, 1, 1),
            dayfirst=order == "dmy",
            yearfirst=order == "ymd",
            tzinfos=_offset,
        )
        if moment.year == 1970 and "70" not in text and not _CLOCK_ONLY.fullmatch(text):
            raise ValueError("no year")
        return moment

    def _past_midnight(self, seconds: float) -> float:
        """A clock time without a date: the day that is nearest to the time before."""
        days = round((self._clock - seconds) / DAY) if self._clock else 0
        self._clock = seconds + days * DAY
        return self._clock


def format_time(time: float | None) -> str:
    """ISO 8601 in UTC; "" for no time."""
    return format_times(np.array([math.nan if time is None else time]))[0]


def format_times(times: Floats) -> list[str]:
    """ISO 8601 in UTC, with milliseconds or, where a time has them, microseconds."""
    missing = np.isnan(times)
    micros = np.round(np.where(missing, 0, times) * 1e6).astype(np.int64)
    texts = np.datetime_as_string(micros.view("datetime64[us]")).tolist()
    return [
        "" if absent else text.removesuffix("000") + "Z"
        for text, absent in zip(texts, missing.tolist(), strict=True)
    ]


def _evident_order(texts: list[str]) -> DateOrder | None:
    for date in filter(None, map(_DAY_AND_MONTH.search, texts)):
        if date[2] == "-" and len(date[4]) == 2 and int(date[1]) > 12:
            raise InputError(
                f"{date[0]} could have the day or the year first; "
                "give the option date-order (dmy or ymd)"
            )
        if int(date[3]) > 12:
            return "mdy"
        if int(date[1]) > 12 or date[2] == ".":
            return "dmy"
    return None


def _offset(name: str | None, seconds: int | None) -> int | None:
    if seconds is not None or name is None:
        return seconds
    if name not in _ZONE_HOURS:
        raise InputError(f"the time zone {name} is ambiguous; write an offset such as +01:00")
    return _ZONE_HOURS[name] * 3600


def _time_zone(name: str) -> tzinfo | None:
    if name.lower() == "local":
        return None
    if name.upper() == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"unknown time zone {name!r}; name one like Europe/Paris") from None
