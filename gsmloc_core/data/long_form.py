"""A whole table of readings, a row each, as scans."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from gsmloc_core.basics.arrays import Floats, Ints, Names
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import fold
from gsmloc_core.data.gather import Gather, Reading
from gsmloc_core.data.scans import Scan, ScanTable, check_size

CELLS_A_BLOCK = 250_000
SCANS_A_BLOCK = 2_048
_ROWS_AT_ONCE = 65_536


def gather_table(
    times: Floats,
    devices: Names,
    channels: Names,
    levels: Floats,
    zones: Names,
    window: float | None = None,
) -> ScanTable:
    """The scans of five equally long columns, whose rows may be in any order.

    If the rows of each scan share a time stamp, and no `window` is given, those are the scans, in
    the table's order. Otherwise `Gather` finds them, in time order. Either way a repeated channel
    gives its mean, and a level of NaN is "not heard".
    """
    if not np.isfinite(times).all():
        raise InputError("in the long form every row needs a time")
    names, channel = _numbered(channels)
    device, zone = _numbered(devices)[1], _numbered(zones)[1]
    order = np.lexsort((times, zone, device))
    starts = np.ones(len(order), dtype=bool)
    starts[1:] = np.any([np.diff(column[order]) != 0 for column in (times, zone, device)], axis=0)
    stamp = np.empty_like(order)
    stamp[order] = np.cumsum(starts) - 1
    if window is None and _stamps_are_scans(stamp, channel, device[order[starts]]):
        heads, row = np.unique(order[starts][stamp], return_inverse=True)
        means = _means(row, channel, levels, (len(heads), len(names)))
        return ScanTable.of(names, means, times[heads], devices[heads], zones[heads])
    readings = _readings(np.lexsort((zone, times)), times, devices, channels, levels, zones)
    scans = ScanTable.concat(in_blocks(Gather(window).replay(readings)))
    return scans.with_channels(names).sorted_by_time()


def in_blocks(scans: Iterable[Scan]) -> Iterator[ScanTable]:
    """Scans as tables of bounded size. One ends wherever the offline channels change."""
    block: list[Scan] = []
    columns: dict[str, int] = {}
    for scan in scans:
        width = len(columns) + len(scan.levels)
        if block and (
            len(block) >= min(SCANS_A_BLOCK, CELLS_A_BLOCK // (width + 10))
            or width > SCANS_A_BLOCK * 10
            or scan.offline != block[0].offline
        ):
            yield _table(block, columns)
            block, columns = [], {}
        block.append(scan)
        for channel in scan.levels:
            columns.setdefault(channel, len(columns))
    if block:
        yield _table(block, columns)


def _table(scans: list[Scan], columns: dict[str, int]) -> ScanTable:
    levels = np.full((len(scans), len(columns)), np.nan, dtype=np.float32)
    rows = np.repeat(np.arange(len(scans)), [len(scan.levels) for scan in scans])
    places = [columns[channel] for scan in scans for channel in scan.levels]
    levels[rows, places] = [level for scan in scans for level in scan.levels.values()]
    times = np.array([scan.time for scan in scans], dtype=np.float64)
    devices, zones = np.array([(scan.device, scan.zone) for scan in scans], dtype=object).T
    table = ScanTable.of(columns, levels, times, devices, zones)
    table.offline = scans[0].offline
    return table


def _numbered(names: Names) -> tuple[list[str], Ints]:
    """The distinct names, folded, and each row's place among them."""
    column = names.tolist()
    places: dict[str, int] = {}
    place_of = {name: places.setdefault(fold(name), len(places)) for name in dict.fromkeys(column)}
    return list(places), np.fromiter(map(place_of.__getitem__, column), np.intp, len(column))


def _stamps_are_scans(stamp: Ints, channel: Ints, device_of_stamp: Ints) -> bool:
    """Most readings share their stamp with another channel, and many are in the next stamp too.

    The second test tells scans from receivers that take turns under a coarse clock.
    """
    count = len(device_of_stamp)
    if not count:
        return True
    channel, stamp = np.divmod(np.unique(channel * count + stamp), count)
    shared = np.bincount(stamp)[stamp] > 1
    repeats = (np.diff(channel) == 0) & (np.diff(device_of_stamp[stamp]) == 0)
    at_once = repeats & (np.diff(stamp) == 1)
    return bool(2 * shared.sum() >= len(shared) and 3 * at_once.sum() >= repeats.sum())


def _means(row: Ints, column: Ints, levels: Floats, shape: tuple[int, int]) -> Floats:
    check_size(*shape)
    heard = np.isfinite(levels)
    cells, cell = np.unique((row * shape[1] + column)[heard], return_inverse=True)
    means = np.full(shape, np.nan, dtype=np.float32)
    means.flat[cells] = np.bincount(cell, levels[heard]) / np.bincount(cell)
    return means


def _readings(order: Ints, *columns: Floats | Names) -> Iterator[Reading]:
    for start in range(0, len(order), _ROWS_AT_ONCE):
        rows = order[start : start + _ROWS_AT_ONCE]
        yield from map(Reading, *(column[rows].tolist() for column in columns))
