"""Tells the user what the adapter did, in few lines."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from gsmloc_adapt.monitor import Monitor
from gsmloc_core.toolkit import Flags

log = logging.getLogger("gsmloc")

LISTED = 4
BURST, PAUSE = 3, 2000
"""A device gets this many notices at once, and then one in so many scans, with the net change."""


class Notices:
    def __init__(self, device: str, width: int, masks: bool) -> None:
        self._prefix = f"{device}: " if device else ""
        self._masks = masks
        self._changed: Flags = np.zeros(width, dtype=bool)
        self._new: tuple[str, ...] = ()
        self._unsurveyed = False
        self._quiet_until = 0

    def tell(self, scans: int, monitor: Monitor, new: tuple[str, ...], unsurveyed: bool) -> None:
        """Say what differs from the last notice, if it is time for one."""
        changed = monitor.changed
        if scans < self._quiet_until - (BURST - 1) * PAUSE:
            return
        if (new, unsurveyed) == (self._new, self._unsurveyed) and np.array_equal(
            changed, self._changed
        ):
            return
        channels, parts = monitor.expectation.channels, []
        sizes = np.where(monitor.dead, np.inf, np.abs(monitor.shift))
        if lost := sorted(np.flatnonzero(changed & ~self._changed), key=lambda c: -sizes[c]):
            symptoms = (
                "silent" if monitor.dead[c] else f"{monitor.shift[c]:+.0f} dB" for c in lost
            )
            names = _listed([f"{channels[c]} ({s})" for c, s in zip(lost, symptoms, strict=True)])
            parts.append(f"no longer trusting {names}" if self._masks else f"{names} changed")
        if back := [channels[c] for c in np.flatnonzero(self._changed & ~changed)]:
            names = _listed(back)
            parts.append(f"trusting {names} again" if self._masks else f"{names} recovered")
        if fresh := [name for name in new if name not in self._new]:
            parts.append(f"hearing {_listed(fresh)}, new since the survey")
        if unsurveyed and not self._unsurveyed:
            parts.append("this place fits no surveyed zone, so survey it if the answer is wrong")
        if lost and not self._masks:
            parts.append("see `gsmloc drift`")
        self._changed, self._new, self._unsurveyed = changed, new, unsurveyed
        if parts:
            self._quiet_until = max(self._quiet_until, scans) + PAUSE
            log.info("%s%s", self._prefix, "; ".join(parts))


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED} more" if len(names) > LISTED else ""
    return ", ".join(names[:LISTED]) + more
