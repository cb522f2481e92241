"""Times as users give them, and as the database holds them."""

import re
from contextlib import suppress
from datetime import datetime

from gsmloc_core import InputError

LATEST = 10**11
"""In the year 5138. A larger number is milliseconds given by mistake."""

_NUMBER = re.compile(r"(?!(19|20)\d{6}$)\d+(\.\d*)?")  # 20260110 is a date
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$")  # a URL's query makes + a space


def parse_time(text: str) -> float:
    """Unix seconds or ISO 8601. Without an offset it is this machine's local time."""
    text = text.strip()
    with suppress(ValueError, OverflowError, OSError):
        if _NUMBER.fullmatch(text):
            seconds = float(text)
        else:
            seconds = datetime.fromisoformat(_LOST_PLUS.sub(r"\1+\2", text.upper())).timestamp()
        if 0 <= seconds < LATEST:
            return seconds
    raise InputError(
        f"{text[:40]!r} is not a time; give Unix seconds, or ISO 8601 like 2026-01-10T14:00+01:00"
    )


def micros(seconds: float) -> int:
    """Whole microseconds compare and add exactly, in every database and through JSON."""
    return round(seconds * 1e6)
