"""From the cells of a row's slots to levels by channel."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeVar

import numpy as np

from gsmloc_core import InputError
from gsmloc_core.toolkit import Floats, Ints, canonical, gsm_channel
from gsmloc_tems.header import Slot

K = TypeVar("K")
V = TypeVar("V")
Cells = tuple[str, ...]

NO_CHANNEL = -1
NO_LEVEL_MARK = 111
"""Stands for "not heard" in the layout with a column for each channel."""
RXLEV_ZERO_DBM = -110
_BLANK = {"", "-", "notvalid", "invalid", "n/a", "#n/a", "na", "null", "none"}

log = logging.getLogger("gsmloc")


class Memo(dict[K, V]):
    """An export has millions of cells but few different ones; a lookup beats converting each."""

    def __init__(self, convert: Callable[[K], V]) -> None:
        self._convert = convert

    def __missing__(self, key: K) -> V:
        if len(self) > 100_000:
            self.clear()
        self[key] = value = self._convert(key)
        return value


class Vector(NamedTuple):
    """The levels that a row holds, and their places in `Channels.names`."""

    columns: Ints
    levels: Floats

    @property
    def content(self) -> bytes:
        return self.columns.tobytes() + self.levels.tobytes()


class Channels:
    """Numbers the channels in the order that they are met."""

    def __init__(self, pcs: bool) -> None:
        self.pcs = pcs
        self.names: dict[str, int] = {}
        self.columns = Memo(self._column)

    def _column(self, key: tuple[str, str, str]) -> int:
        technology, carrier, cell = key[0], _whole_number(key[1]), _whole_number(key[2])
        if carrier is None:
            return NO_CHANNEL
        name = f"{technology}:{carrier}" if cell is None else f"{technology}:{carrier}:{cell}"
        if technology == "gsm":
            name = gsm_channel(carrier, pcs=self.pcs) or name
        return self.names.setdefault(name, len(self.names))


class VectorReader:
    """Reads one group of slots from rows that end in one extra, empty cell."""

    def __init__(self, slots: Sequence[Slot], channels: Channels) -> None:
        self._slots = slots
        self._channels = channels
        self._levels = _getter([slot.level for slot in slots])
        self._carriers = _getter([slot.carrier for slot in slots])
        cells = [slot.cell for slot in slots]
        self._cells = _getter(cells if set(cells) != {None} else [])
        self._technologies = [slot.technology for slot in slots]
        self._fixed = np.array([slot.arfcn is not None for slot in slots])
        self._unitless = np.array([s.technology == "gsm" and not s.in_dbm for s in slots])
        self._numbers = Memo(_number)
        self._tuning: tuple[Cells, Cells] | None = None
        self._columns = np.empty(0, dtype=np.intp)
        self._warned = False

    def read(self, row: list[str]) -> Vector | None:
        """None if no slot has a level. Raises InputError for a cell that makes no sense."""
        cells = self._levels(row)
        if not any(cells):
            return None
        levels = np.fromiter(map(self._numbers.__getitem__, cells), np.float32, len(cells))
        if (levels >= 0).any():
            self._to_dbm(levels)
        heard = ~np.isnan(levels)
        if not heard.any():
            return None
        columns = self._tuned(row)
        if (columns[heard] == NO_CHANNEL).any():
            raise InputError(
                "a level has no channel number beside it; if only changed values were exported, "
                "give the option fill"
            )
        return Vector(columns[heard], levels[heard])

    def _tuned(self, row: list[str]) -> Ints:
        if (tuning := (self._carriers(row), self._cells(row))) != self._tuning:
            carriers = [
                text if slot.arfcn is None else str(slot.arfcn)
                for slot, text in zip(self._slots, tuning[0], strict=True)
            ]
            keys = zip(self._technologies, carriers, tuning[1] or [""] * len(carriers), strict=True)
            self._columns = np.fromiter(map(self._channels.columns.__getitem__, keys), np.intp)
            self._tuning = tuning
        return self._columns

    def _to_dbm(self, levels: Floats) -> None:
        levels[self._fixed & (levels == NO_LEVEL_MARK)] = np.nan
        steps = self._unitless & (levels >= 0)
        levels[steps] += RXLEV_ZERO_DBM
        if steps.any() and not self._warned:
            self._warned = True
            log.warning("levels without (dBm) in their name are read as RxLev: 0 is -110 dBm")


def as_matrix(vectors: Sequence[Vector], width: int) -> Floats:
    """A row a vector. A channel that fills several slots gets the strongest level."""
    matrix = np.full((len(vectors), width), -np.inf, dtype=np.float32)
    for row, (columns, levels) in zip(matrix, vectors, strict=True):
        np.maximum.at(row, columns, levels)
    return matrix


def _getter(columns: Sequence[int | None]) -> Callable[[list[str]], Cells]:
    places = [-1 if column is None else column for column in columns]
    return itemgetter(*places) if len(places) > 1 else lambda row: tuple(row[p] for p in places)


def _number(cell: str) -> float:
    text = canonical(cell).replace(" ", "").replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        number = math.nan if text in _BLANK else float(text.removesuffix("dbm"))
    except ValueError:
        raise InputError(f"{cell[:40]!r} is not a number; correct or empty that cell") from None
    if math.isfinite(number) and abs(number) > 1e7:
        raise InputError(f"{cell[:40]!r} is no level or channel; correct or empty that cell")
    return number if math.isfinite(number) else math.nan


def _whole_number(cell: str) -> int | None:
    number = _number(cell)
    if math.isnan(number):
        return None
    if number < 0 or number % 1:
        raise InputError(f"{cell[:40]!r} is not a channel number; check the row's columns")
    return int(number)
