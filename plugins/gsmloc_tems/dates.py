"""An export gives the time of day alone. This adds the date, and moves it on at midnight."""

import datetime as dt
import re
from collections.abc import Callable

from gsmloc_core import InputError

DAY = 86_400
LONGEST_STEP_BACK = 3_900
"""Stamps step back by milliseconds, and by an hour as summer time ends. More is a new day."""

_CLOCK = re.compile(
    r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,:]([0-9]{1,9}))?)? *(?:([ap])\.?m\.?)?", re.I
)
_DATE_IN_NAME = re.compile(r"(?<![0-9])(20[0-9]{2})([-_.]?)([01][0-9])\2([0-3][0-9])(?![0-9])")
# What a spreadsheet makes of 11:17:48.70 unless told otherwise.
_WITHOUT_HOURS = re.compile(r"[0-9]{1,2}:[0-9]{2}[.,][0-9]+")


def seconds_of_day(text: str) -> float | None:
    """From `10:30`, `11:17:48.70` or `1:05:00 PM`; None for anything else."""
    if not (found := _CLOCK.fullmatch(text.strip())):
        return None
    hours, minutes, seconds = (int(part or 0) for part in found.groups()[:3])
    if hours > (12 if found[5] else 23) or minutes > 59 or seconds > 59:
        return None
    if found[5]:
        hours = hours % 12 + 12 * (found[5].lower() == "p")
    return hours * 3600 + minutes * 60 + seconds + float(f"0.{found[4] or 0}")


def clock_time(seconds: float) -> dt.time:
    return (dt.datetime.min + dt.timedelta(seconds=seconds)).time()


def date_in_name(name: str) -> dt.date | None:
    """From a file name such as `walk_2026-01-10.txt` or `20260110_1.fmt`."""
    try:
        found = _DATE_IN_NAME.search(name)
        return found and dt.date(int(found[1]), int(found[3]), int(found[4]))
    except ValueError:
        return None


class Calendar:
    def __init__(self, first_day: Callable[[float], dt.date]) -> None:
        """`first_day` gives the date of the first scan from its time of day."""
        self._first_day = first_day
        self._latest: tuple[dt.datetime, float] | None = None

    def stamp(self, date: str, time: str) -> str:
        """A date and time for `TimeReader`. Rows must come in the order of the file."""
        seconds = seconds_of_day(time)
        if seconds is None:
            if _WITHOUT_HOURS.fullmatch(time):
                raise InputError(
                    f"the time {time} has lost its hours, as in a spreadsheet; use the original"
                )
            return f"{date} {time}".strip() if time else ""
        if date:
            return f"{date} {clock_time(seconds)}"
        if self._latest is None:
            self._latest = dt.datetime.combine(self._first_day(seconds), dt.time()), 0.0
            step = seconds
        else:
            step = (seconds - self._latest[1] + LONGEST_STEP_BACK) % DAY - LONGEST_STEP_BACK
        try:
            self._latest = self._latest[0] + dt.timedelta(seconds=step), seconds
        except OverflowError:
            raise InputError("the date is out of range; check the option date") from None
        return self._latest[0].isoformat()
