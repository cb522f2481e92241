"""A device's answers as visits, whose last seconds are corrected as later scans come in."""

from collections import deque
from dataclasses import dataclass

from gsmloc_core import Estimate
from gsmloc_core.toolkit import Floats
from gsmloc_server.store import Visit

REVISED_SECONDS, REVISED_SCANS = 5.0, 64
MOVE_ODDS = 0.03
"""The odds of a move between two scans, against those of staying."""


@dataclass(slots=True)
class _Step:
    time: float
    zone: str | None
    since: float
    """The start of its visit."""
    beliefs: Floats | None = None
    answer: int = 0


class Visits:
    """When the answer changes, a backward pass over the tracker's beliefs finds the scan at which
    the device really moved. That takes out the tracker's lag, and a brief stray next door.
    """

    def __init__(self, device: str, longest_gap: float) -> None:
        self._device, self._longest_gap = device, longest_gap
        self._steps: deque[_Step] = deque(maxlen=REVISED_SCANS)
        self._ended: list[Visit] = []

    @property
    def since(self) -> float | None:
        """When the open visit began."""
        return self._steps[-1].since if self._steps else None

    def resume(self, zone: str | None, since: float, time: float) -> None:
        """Go on with a visit that is stored already."""
        self._steps.clear()
        self._steps.append(_Step(time, zone, since))

    def add(self, estimate: Estimate, answer: int) -> None:
        """`answer` is the zone's place among the beliefs. Times must not go back."""
        steps, time, zone = self._steps, estimate.time or 0.0, estimate.zone
        if steps and time - steps[-1].time > self._longest_gap:
            self.end()
        while len(steps) > 1 and time - steps[1].time > REVISED_SECONDS:
            steps.popleft()
        same = steps and steps[-1].zone == zone
        since = steps[-1].since if same else self._move(zone, answer, time)
        beliefs = estimate.beliefs.copy() if zone and estimate.beliefs is not None else None
        steps.append(_Step(time, zone, since, beliefs, answer))

    def end(self) -> None:
        """The next scan starts a new visit."""
        self._ended = self.take()
        self._steps.clear()

    def settle(self, names: dict[str, str]) -> None:
        """Revise nothing so far, and go on under the zone's new name if it has one."""
        if self._steps:
            last = self._steps[-1]
            self.resume(last.zone and names.get(last.zone, last.zone), last.since, last.time)

    def take(self) -> list[Visit]:
        """What to record, in order. Each visit replaces those that start within it."""
        visits, self._ended = self._ended, []
        if self._steps:
            last = self._steps[-1]
            visits.append(Visit(self._device, last.zone, last.since, last.time))
        return visits

    def _move(self, zone: str | None, answer: int, time: float) -> float:
        """Returns the start of the visit to this zone."""
        since, revised = time, []
        for step in reversed(self._steps):
            if step.zone == zone:
                since = step.since
                break
            if (
                zone is None
                or step.beliefs is None
                or time - step.time > REVISED_SECONDS
                or step.beliefs[answer] < MOVE_ODDS * step.beliefs[step.answer]
            ):
                self._ended.append(Visit(self._device, step.zone, step.since, since))
                break
            since = step.time
            revised.append(step)
        for step in revised:
            step.zone, step.since = zone, since
        return since
