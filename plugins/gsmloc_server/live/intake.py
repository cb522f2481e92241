"""Turns posted scans into the engine's tables."""

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from functools import lru_cache

import numpy as np

from gsmloc_core import InputError, ScanTable
from gsmloc_core.toolkit import Floats, Ints, canonical, tidy
from gsmloc_server import limits
from gsmloc_server.messages import Batch, Row

NARROW = 500
"""A block may have this many channels, however few of them each scan hears."""

_COLUMNS = ("time", "device", "zone")


def checked_name(kind: str, name: str) -> str:
    """A device's or zone's name that is fit for a log line, a terminal and a topic."""
    name = tidy(name)
    if not name:
        raise InputError(f"the {kind} is blank; name it")
    if len(name) > limits.NAME_LENGTH:
        raise InputError(f"the {kind}'s name is past the limit of {limits.NAME_LENGTH} characters")
    return name


def checked_channel(name: str) -> str:
    _check_channels((name := canonical(name),))
    return name


def one_scan(
    levels: Mapping[str, float | None],
    time: float | None,
    device: str,
    offline: Set[str] = frozenset(),
) -> ScanTable:
    row = np.fromiter(levels.values(), np.float32, len(levels))
    times = [np.nan if time is None else time]
    return _checked(ScanTable.of(levels, row[None], times, checked_name("device", device)), offline)


def many_scans(batch: Batch, zone: str = "") -> list[ScanTable]:
    """The batch as one block or more, in order."""
    rows = batch.scans
    if batch.channels is None:
        parts = list(_by_name(rows))
    else:
        parts = [(batch.channels, _by_position(rows, len(batch.channels)))]
    times = np.array([row.time for row in rows], dtype=np.float64)
    devices = [checked_name("device", row.device) for row in rows]
    blocks, start = [], 0
    for channels, levels in parts:
        own = slice(start, start := start + len(levels))
        block = ScanTable.of(channels, levels, times[own], devices[own], zone)
        blocks.append(_checked(block, batch.offline))
    return blocks


def _by_position(rows: Sequence[Row], width: int) -> Floats:
    if len(rows) * width > limits.BATCH_CELLS:
        raise InputError(
            f"{len(rows):,} scans of {width:,} channels is past the limit of "
            f"{limits.BATCH_CELLS:,} cells; send smaller batches"
        )
    levels = np.empty((len(rows), width), dtype=np.float32)
    for index, row in enumerate(rows):
        if isinstance(row.levels, dict) or len(row.levels) != width:
            raise InputError(f"scans[{index}].levels must be a list of {width}, one a channel")
        levels[index] = np.fromiter(row.levels, np.float32, width)
    return levels


def _by_name(rows: Sequence[Row]) -> Iterator[tuple[Sequence[str], Floats]]:
    """Channels and levels. Scans that share few channels, as with random Bluetooth addresses,
    would make one table vast and nearly empty, so a block ends before that."""
    columns: dict[str, int] = {}
    places: dict[tuple[str, ...], Ints] = {}
    block: list[tuple[Ints, Floats]] = []
    readings = 0
    for row in rows:
        if not isinstance(row.levels, dict):
            raise InputError("levels given as a list need the batch's channels; add them")
        layout = tuple(row.levels)
        readings += len(layout)
        place = places.get(layout)
        names = _folded(layout) if place is None else []
        width = len(columns) + len(names) - sum(map(columns.__contains__, names))
        if block and width > min(limits.CHANNELS, NARROW + 2 * readings // (len(block) + 1)):
            yield _table(columns, block)
            columns, places, block, readings = {}, {}, [], len(layout)
            place, names = None, _folded(layout)
        if place is None:
            numbers = [columns.setdefault(name, len(columns)) for name in names]
            place = places[layout] = np.array(numbers, np.intp)
        block.append((place, np.fromiter(row.levels.values(), np.float32, len(layout))))
    yield _table(columns, block)


def _folded(layout: tuple[str, ...]) -> list[str]:
    names = list(map(canonical, layout))
    if len(set(names)) < len(names):
        raise InputError("a scan names one channel in two spellings; keep one")
    return names


def _table(columns: Collection[str], scans: list[tuple[Ints, Floats]]) -> tuple[list[str], Floats]:
    table = np.full((len(scans), len(columns)), np.nan, dtype=np.float32)
    for row, (place, levels) in zip(table, scans, strict=True):
        row[place] = levels
    return list(columns), table


def _checked(table: ScanTable, offline: Set[str]) -> ScanTable:
    _check_channels(table.channels)
    if offline:
        table.offline = frozenset(map(canonical, offline))
    return table


@lru_cache(maxsize=16)
def _check_channels(channels: tuple[str, ...]) -> None:
    for name in channels:
        if not 0 < len(name) <= limits.NAME_LENGTH or name in _COLUMNS:
            raise InputError(
                f"{name[:40]!r} cannot be a channel; use 1 to {limits.NAME_LENGTH} "
                "characters, other than time, device and zone"
            )
