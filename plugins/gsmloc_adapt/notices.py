"""Tells the user what the adapter did, in few lines."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from gsmloc_adapt.monitor import Monitor
from gsmloc_core import Flags

log = logging.getLogger("gsmloc")

LISTED = 4
REPEATS = 2
"""A channel that keeps coming and going is announced this often; after that only at debug level."""
MAX_ANNOUNCED = 512


class Notices:
    def __init__(self, device: str, acts: bool) -> None:
        self._prefix = f"{device}: " if device else ""
        self._acts = acts
        self._losses: dict[int, int] = {}
        self._announced: set[str] = set()

    def verdicts(self, monitor: Monitor, lost: Flags, back: Flags) -> None:
        channels = monitor.expectation.channels
        worst_first = sorted(np.flatnonzero(lost).tolist(), key=lambda c: -abs(monitor.shift[c]))
        for column in worst_first:
            self._losses[column] = self._losses.get(column, 0) + 1
        if worst_first:
            changes = [
                f"{channels[c]} ({'silent' if monitor.dead[c] else f'{monitor.shift[c]:+.0f} dB'})"
                for c in worst_first
            ]
            if self._acts:
                self._say(worst_first, f"no longer trusting {listed(changes)}")
            else:
                self._say(worst_first, f"{listed(changes)} changed; see `gsmloc drift`")
        if recovered := np.flatnonzero(back).tolist():
            names = listed([channels[column] for column in recovered])
            self._say(recovered, f"trusting {names} again" if self._acts else f"{names} recovered")

    def newcomers(self, names: Sequence[str], learned: bool) -> None:
        fresh = [name for name in names if name not in self._announced]
        if fresh and len(self._announced) < MAX_ANNOUNCED:
            self._announced.update(fresh)
            verb = "learning" if learned else "hearing"
            log.info("%s%s %s, new since the survey", self._prefix, verb, listed(fresh))

    def _say(self, columns: list[int], text: str) -> None:
        news = any(self._losses[column] <= REPEATS for column in columns)
        log.log(logging.INFO if news else logging.DEBUG, "%s%s", self._prefix, text)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED} more" if len(names) > LISTED else ""
    return ", ".join(names[:LISTED]) + more
