"""Levels as people write them, and the numbers that only pass for levels."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from gsmloc_core.basics.arrays import Flags, Floats
from gsmloc_core.basics.names import canonical
from gsmloc_core.tables.layout import Unit

NOT_HEARD = ["", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "null", "none"]
WEAKEST, STRONGEST = -180, 90
"""No receiver reports a level beyond these, in dBm or in relative dB."""
FAR_BELOW_ZERO, NEAR_ZERO = -25, -10
WEAK = -90
FEWEST_FILLED = 8

_UNITS: dict[str, Unit] = {"db": "dB", "dbm": "dBm"}


class Filler(NamedTuple):
    """A level that fills so many cells that it may stand for "not heard"."""

    level: float
    share: float
    likely: bool
    """False where it could well be the receiver's own floor."""


def unit_of(cell: str) -> Unit | None:
    """As in a column of units, or a row of them under the header."""
    return _UNITS.get(canonical(cell).strip("([])"))


def level_of(cell: str, markers: list[str]) -> float | None:
    """NaN for "not heard"; None if the text is no level."""
    text = canonical(cell).replace("\N{MINUS SIGN}", "-").replace(",", ".").lstrip("'")
    if text in NOT_HEARD or text in markers or unit_of(text):
        return np.nan
    try:
        return None if "_" in text else float(re.sub(r" ?dbm?$", "", text))
    except ValueError:
        return None


def implausible(levels: Floats, *, vouched: bool) -> Flags:
    """The cells that hold coordinates, identifiers or markers such as 100."""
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
    return suspect


def filler(levels: Floats, *, long_form: bool) -> Filler | None:
    """The commonest level, if it is very weak or near zero, and far too common."""
    values, counts = np.unique(levels[~np.isnan(levels)], return_counts=True)
    if len(values) < 2 or counts.max() < FEWEST_FILLED:
        return None
    level, count = float(values[counts.argmax()]), int(counts.max())
    # One constant column is a weak transmitter or a stuck receiver.
    if WEAK < level < NEAR_ZERO or not (long_form or (levels == level).any(axis=0).sum() > 1):
        return None
    share = count / levels.size
    near = int(counts[np.abs(values - level) <= 3].sum()) - count
    if share >= 0.5:
        return Filler(level, share, likely=10 * near < count)
    return Filler(level, share, likely=False) if share >= 0.2 and not near else None
