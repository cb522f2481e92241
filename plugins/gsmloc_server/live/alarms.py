"""What is wrong in the air at a site, judged from all the devices that are there."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Set

from gsmloc_core import Scan
from gsmloc_core.toolkit import natural_key
from gsmloc_server.events import Event, Kind
from gsmloc_server.live.problems import Problems
from gsmloc_server.live.roster import Presence

FEWEST_SCANS = 10
UNKNOWN_RAISED, UNKNOWN_CLEARED = 0.5, 0.3
"""Shares of the devices' recent scans."""
NAMED = 5


class Alarms:
    """Each is an event as it begins and ends, and a problem in between."""

    def __init__(self, site: str, problems: Problems, notify: Callable[[Event], None]) -> None:
        self._site, self._problems, self._notify = site, problems, notify
        self.switched_off: set[str] = set()
        """Receivers that were posted as offline."""
        self.dead: set[str] = set()
        self.drifted: set[str] = set()
        self._mostly_unknown = False

    def review(self, devices: Iterable[Presence], channels: Set[str]) -> None:
        present = [each for each in devices if not (each.away or each.stranger)]
        found = Counter(name for each in present for name in each.drift.changed)
        agreed = {name for name in found if 2 * found[name] >= max(len(present), 4)}
        # A lone device cannot show drift, but a receiver that it misses is heard by nobody.
        missed = {name for name in (found if len(present) == 1 else agreed) if name[:3] == "rx:"}
        dead = {name for name in missed if name in self.dead or not _heard(name, present)}
        dead |= self.switched_off.union(*(each.offline for each in present))
        if not present:  # An empty site shows nothing, unless a receiver says that it is back.
            dead, agreed = dead | self.dead, self.drifted
        self._review_receivers(dead & channels)
        self._review_drift((agreed - dead) & channels)
        self._review_answers("".join(each.recent for each in present))

    def note(self, channel: str, *, online: bool) -> None:
        if not online:
            self.switched_off.add(channel)
        elif channel in self.switched_off:
            self.switched_off.remove(channel)
            self._review_receivers(self.dead - {channel})

    def _review_receivers(self, dead: set[str]) -> None:
        for name in sorted(dead ^ self.dead):
            self._tell("receiver_dead" if name in dead else "receiver_back", [name])
        self.dead = dead
        self._state("every receiver", dead and f"dead receivers: {_listed(dead)}")

    def _review_drift(self, drifted: set[str]) -> None:
        if drifted - self.drifted or (self.drifted and not drifted):
            self._tell("drift" if drifted else "drift_over", drifted)
        self.drifted = drifted
        problem = f"drift: {_listed(drifted)} changed since the survey; see `gsmloc drift`"
        self._state("every channel", drifted and problem)

    def _review_answers(self, recent: str) -> None:
        limit = UNKNOWN_CLEARED if self._mostly_unknown else UNKNOWN_RAISED
        unknown = len(recent) >= FEWEST_SCANS and recent.count("?") > limit * len(recent)
        if unknown != self._mostly_unknown:
            self._tell("mostly_unknown" if unknown else "mostly_unknown_over", ())
        self._mostly_unknown = unknown
        problem = "most scans are unknown; check that they are from this site, or survey again"
        self._state("placing scans", unknown and problem)

    def _tell(self, kind: Kind, channels: Iterable[str]) -> None:
        names = tuple(sorted(channels, key=natural_key))
        self._notify(Event(kind, self._site, time.time(), channels=names))

    def _state(self, subject: str, problem: object) -> None:
        if problem:
            self._problems.state(subject, str(problem))
        else:
            self._problems.clear(subject)


def _heard(channel: str, devices: Iterable[Presence]) -> bool:
    return any(isinstance(each.scan, Scan) and channel in each.scan.levels for each in devices)


def _listed(names: Set[str]) -> str:
    more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
    return ", ".join(sorted(names, key=natural_key)[:NAMED]) + more
