"""Tells passing transmitters, such as phones with random addresses, from those that stay.

Being heard rarely proves nothing: in a thin survey so is a weak access point, and it helps. The
evidence is in numbers. Each kind of channel (`wifi:`, `ble:`) is judged on its own, and loses its
short-lived channels only where there are far more of them than fixed transmitters would give.
"""

from __future__ import annotations

import numpy as np

from gsmloc_core.basics.arrays import Flags, Floats, Ints
from gsmloc_core.data.scans import rows_by_name
from gsmloc_core.data.sparse import SparseScans

LIFETIME = 3_600
"""Seconds. Phones change their addresses about every 15 minutes."""
MISSED = 5
"""Hearings that a channel must have missed, before or after its own time, to be a suspect."""
FEW = 30
"""So many channels may come and go by chance, and they cost little."""
SINGLES_A_DOUBLE = 5
SUSPECTS_A_LASTING = 2
FLEETING = 5
"""Hearings. A suspect with more is kept if the scans have little else to go by."""
COVERED = 0.9


def passing_channels(scans: SparseScans) -> Flags:
    """For each channel, whether its transmitter was only passing."""
    passing = np.zeros(len(scans.channels), dtype=bool)
    if len(scans.channels) <= FEW or not len(scans.levels):
        return passing
    hearings = np.bincount(scans.columns, minlength=len(scans.channels))
    missed = _missed_hearings(scans)
    suspects = np.zeros_like(passing)
    kinds = (name.partition(":")[0] if ":" in name else "" for name in scans.channels)
    for kind in rows_by_name(kinds).values():
        # By Good and Turing, a channel heard once recurs 2 * doubles / singles times on average.
        singles, doubles = kind[hearings[kind] == 1], kind[hearings[kind] == 2]
        if np.count_nonzero(missed[singles]) > FEW + SINGLES_A_DOUBLE * len(doubles):
            passing[singles] = True
        rest = kind[(hearings[kind] > 0) & ~passing[kind]]
        brief = rest[missed[rest] >= MISSED]
        if len(brief) > FEW + SUSPECTS_A_LASTING * (len(rest) - len(brief)):
            suspects[brief] = True
    if suspects.any() and not _are_spare(suspects, passing, scans):
        suspects &= hearings <= FLEETING
    return passing | suspects


def _missed_hearings(scans: SparseScans) -> Floats:
    """How often each short-lived channel would have been heard outside its own time, if fixed.

    That is its rate in each zone while it lasted, times the device's other scans of that zone.
    """
    count, width = len(scans), len(scans.channels)
    times = np.where(np.isnan(scans.times), np.arange(count), scans.times)
    order = np.argsort(times, kind="stable")
    ranks, rows = np.argsort(order).astype(np.int32), scans.rows()
    first, last = np.full(width, count - 1, np.int32), np.zeros(width, np.int32)
    np.minimum.at(first, scans.columns, ranks[rows])
    np.maximum.at(last, scans.columns, ranks[rows])
    brief = (times[order[last]] - times[order[first]] <= LIFETIME)[scans.columns]

    places = _places(scans)
    pairs = places[rows[brief]] * width + scans.columns[brief]
    pairs, hearings = np.unique(pairs, return_counts=True)
    place, channel = np.divmod(pairs, width)
    timeline = np.sort(places * count + ranks)
    during = np.searchsorted(timeline, place * count + last[channel], "right")
    during -= np.searchsorted(timeline, place * count + first[channel])
    missed = hearings / during * (np.bincount(places)[place] - during)
    return np.bincount(channel, missed, width).astype(float)


def _places(scans: SparseScans) -> Ints:
    """A number for each pair of zone and device."""
    numbers = np.zeros(len(scans), dtype=np.int64)
    for names in (scans.zones, scans.devices):
        groups = rows_by_name(names).values()
        numbers *= len(groups)
        for number, rows in enumerate(groups):
            numbers[rows] += number
    return np.unique(numbers, return_inverse=True)[1]


def _are_spare(suspects: Flags, passing: Flags, scans: SparseScans) -> bool:
    """Whether the scans that heard suspects also heard something that lasts.

    If not, they may be fixed after all: one walk through a large zone passes each only once.
    """
    rows = scans.rows()
    lasting = np.bincount(rows[~(suspects | passing)[scans.columns]], minlength=len(scans))
    return bool(np.mean(lasting[np.unique(rows[suspects[scans.columns]])] > 0) >= COVERED)
