"""Turns posted scans into the engine's tables."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from gsmloc_core import Floats, InputError, ScanTable, fold, tidy
from gsmloc_server import limits
from gsmloc_server.messages import Batch, Row

_COLUMNS = ("time", "device", "zone")


def checked_name(kind: str, name: str) -> str:
    """A device's or zone's name that is fit for a log line, a terminal and a topic."""
    name = tidy(name)
    if not name:
        raise InputError(f"the {kind} is blank; name it")
    return name


def one_scan(levels: Mapping[str, float | None], time: float, device: str) -> ScanTable:
    row = np.fromiter(levels.values(), np.float32, len(levels))
    return _checked(ScanTable.of(levels, row[None], [time], checked_name("device", device)))


def many_scans(batch: Batch, zone: str = "") -> ScanTable:
    rows = batch.scans
    if batch.channels is None:
        channels, levels = _by_name(rows)
    else:
        channels, levels = batch.channels, _by_position(rows, len(batch.channels))
    times = np.array([row.time for row in rows], dtype=np.float64)
    devices = [checked_name("device", row.device) for row in rows]
    return _checked(ScanTable.of(channels, levels, times, devices, zone))


def _by_position(rows: Sequence[Row], width: int) -> Floats:
    levels = _empty(len(rows), width)
    for index, row in enumerate(rows):
        if isinstance(row.levels, dict) or len(row.levels) != width:
            raise InputError(f"scans[{index}].levels must be a list of {width}, one a channel")
        levels[index] = np.fromiter(row.levels, np.float32, width)
    return levels


def _by_name(rows: Sequence[Row]) -> tuple[Sequence[str], Floats]:
    named = [row.levels for row in rows if isinstance(row.levels, dict)]
    if len(named) < len(rows):
        raise InputError("levels given as a list need the batch's channels; add them")
    layouts = [tuple(levels) for levels in named]
    columns: dict[str, int] = {}
    places = {
        layout: np.array([columns.setdefault(fold(name), len(columns)) for name in layout], np.intp)
        for layout in dict.fromkeys(layouts)
    }
    if any(len(np.unique(place)) < len(place) for place in places.values()):
        raise InputError("a scan names one channel in two spellings; keep one")
    table = _empty(len(rows), len(columns))
    for row, layout, levels in zip(table, layouts, named, strict=True):
        row[places[layout]] = np.fromiter(levels.values(), np.float32, len(layout))
    return list(columns), table


def _empty(scans: int, channels: int) -> Floats:
    if scans * channels > limits.BATCH_CELLS:
        raise InputError(
            f"{scans:,} scans of {channels:,} channels is past the limit of "
            f"{limits.BATCH_CELLS:,} cells; send smaller batches"
        )
    return np.full((scans, channels), np.nan, dtype=np.float32)


def _checked(table: ScanTable) -> ScanTable:
    _check_channels(table.channels)
    return table


@lru_cache(maxsize=16)
def _check_channels(channels: tuple[str, ...]) -> None:
    for name in channels:
        if not 0 < len(name) <= limits.NAME_LENGTH or name in _COLUMNS:
            raise InputError(
                f"{name[:40]!r} cannot be a channel; use 1 to {limits.NAME_LENGTH} "
                "characters, other than time, device and zone"
            )
