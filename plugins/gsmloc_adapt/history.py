"""Which channels changed in a recording, how and when: the adapter's detection, run to the end."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gsmloc_adapt.expectation import FULL_BAND, Expectation, Expected
from gsmloc_adapt.gain import GainFilter, GainModel
from gsmloc_adapt.misfit import POOR, Misfit
from gsmloc_adapt.monitor import SAMPLE, WITNESSES, Monitor
from gsmloc_adapt.new_channels import ESTABLISHED, NewChannels
from gsmloc_core import Model, ScanTable
from gsmloc_core.toolkit import Floats, Ints, canonical, natural_key

CONFIRMING = 6
"""Samples in a second zone that confirm a change. A verdict lingers for fewer after a move."""
DEEPEST_FADE, HIGHEST_PEAK = -20.0, 12.0
"""dB. A receiver lying still can be this far off its zone's level on a healthy network."""
STEADY_SHARE = 0.02
"""Of the scans, that must hear a channel outside the survey for it to be reported."""

Kind = Literal["shifted", "vanished", "appeared"]


@dataclass(frozen=True)
class Moment:
    scan: int
    """Counts one device's scans, from 1."""
    time: float | None


@dataclass(frozen=True)
class Change:
    channel: str
    kind: Kind
    shift: float | None
    """In dB; None if the channel is silent or was not surveyed."""
    since: Moment
    until: Moment | None = None
    """When it recovered, if it did."""
    confirmed: bool = True
    """False if the spot where the device stayed could explain it."""
    unstable: bool = False
    """Whether the model is better off without it."""


class History:
    """Takes a recording block by block, in memory that does not grow with its length."""

    def __init__(self, model: Model) -> None:
        self.scans = 0
        self._model = model
        self._expectation = Expectation(model)
        gains, misfit = GainModel(self._expectation), Misfit(self._expectation)
        self._devices: dict[str, _Device] = defaultdict(lambda: _Device(gains, misfit))
        self._new = NewChannels(model)
        self._first_heard: dict[str, Moment] = {}

    @property
    def compared(self) -> int:
        """The scans that resembled the site enough to be compared with its survey."""
        return sum(device.compared for device in self._devices.values())

    def add(self, scans: ScanTable) -> None:
        self.scans += len(scans)
        known = ~np.isnan(self._model.probabilities(scans)[:, 0])
        if not known.all() and not self._model.mismatch(scans):
            # A large retuning makes scans unknown. On a full band the monitor can tell for itself.
            known |= (~np.isnan(scans.aligned(self._model.channels))).sum(axis=1) >= 2 * FULL_BAND
        for name, rows in scans.rows_by_device().items():
            device = self._devices[canonical(name)]
            numbers = device.scans + 1 + np.flatnonzero(known[rows])
            device.scans += len(rows)
            own = scans[rows[known[rows]]]
            device.add(own.aligned(self._expectation.channels), numbers, own.times)
            self._count_new(own, numbers)

    def finish(self) -> None:
        """Take in the last few scans of each device."""
        for device in self._devices.values():
            device.finish()

    def changes(self) -> list[Change]:
        """A change must show in most devices that could see it."""
        found: dict[int, list[Change]] = defaultdict(list)
        for device in self._devices.values():
            for column, change in device.changes().items():
                found[column].append(change)
        changes = []
        for column, seen in found.items():
            half = (
                sum(int(each.judged[column] >= CONFIRMING) for each in self._devices.values()) // 2
            )
            gravest_first = sorted(seen, key=lambda c: (not c.unstable, not c.confirmed))
            changes += gravest_first[half : half + 1]
        least = max(ESTABLISHED, STEADY_SHARE * self.scans)
        changes += [
            Change(name, "appeared", None, self._first_heard[name])
            for name in self._new.established(least)
        ]
        return sorted(changes, key=lambda change: natural_key(change.channel))

    def _count_new(self, scans: ScanTable, numbers: Ints) -> None:
        found = self._new.count(scans, range(len(scans)))
        self._new.prune()
        self._first_heard = {
            name: self._first_heard.get(name)
            or _moment(numbers[found[name]], scans.times[found[name]])
            for name in self._new.hearings
        }


class _Device:
    def __init__(self, gains: GainModel, misfit: Misfit) -> None:
        self._misfit = misfit
        expectation, self._gains, self._gain = gains.expectation, gains, GainFilter(gains)
        width = len(expectation.channels)
        self.scans = self.compared = 0
        self.judged = np.zeros(width, dtype=np.intp)
        """For each channel, the samples in which it was heard or missed."""
        self._monitor = Monitor(expectation)
        self._waiting: Floats = np.empty((0, width + 2))
        self._calm_until = np.full((width, 2), np.nan)
        self._episodes: dict[int, _Episode] = {}

    def add(self, levels: Floats, numbers: Ints, times: Floats) -> None:
        rows = np.concatenate([self._waiting, np.column_stack([numbers, times, levels])])
        whole = len(rows) - len(rows) % SAMPLE
        for start in range(0, whole, SAMPLE):
            self._examine(rows[start : start + SAMPLE])
        self._waiting = rows[whole:].copy()

    def finish(self) -> None:
        if len(self._waiting):
            self._examine(self._waiting)
            self._waiting = self._waiting[:0]

    def changes(self) -> dict[int, Change]:
        return {
            column: episode.change(self._monitor.expectation, column, int(self.judged[column]))
            for column, episode in self._episodes.items()
            if episode.samples
        }

    def _examine(self, rows: Floats) -> None:
        """Each row is a scan's number, its time and its levels."""
        monitor, levels = self._monitor, rows[:, 2:].astype(np.float32)
        gains = self._gain.follow(levels, ~monitor.changed)
        levels = self._gains.corrected(levels, gains)
        expected = monitor.examine(levels, gains, monitor.changed)
        if expected is None:
            return
        self.compared += len(rows)
        telling = (~np.isnan(levels) | (expected.chance > 0.5)).mean(axis=0) >= 0.25
        self.judged += telling
        votes = np.bincount(expected.zones)
        # An unsurveyed room differs on the other channels too, and passes for several zones.
        fits = monitor.changed.any() and self._misfit.of(levels, ~monitor.changed) < POOR
        zone = int(votes.argmax()) if fits and votes.max() >= 0.75 * len(rows) else None
        witnessed = np.isfinite(levels[:, ~monitor.changed]).sum() >= WITNESSES * len(rows)
        departing = monitor.changed | monitor.departing
        self._calm_until[~departing] = np.nan
        self._calm_until[departing & np.isnan(self._calm_until[:, 0])] = rows[0, :2]
        for column in np.flatnonzero(monitor.changed).tolist():
            if column not in self._episodes:
                self._episodes[column] = _Episode(_moment(*self._calm_until[column]))
            if telling[column]:
                shift, silent, glaring = _departure(monitor, expected, column)
                self._episodes[column].note(zone, shift, silent, bool(glaring and witnessed))
        changed = monitor.changed
        for column, episode in list(self._episodes.items()):
            episode.until = None if changed[column] else episode.until or _moment(*rows[0, :2])
            if episode.until and episode.samples < CONFIRMING:
                del self._episodes[column]


class _Episode:
    """All the samples in which one channel counted as changed."""

    def __init__(self, since: Moment) -> None:
        self.since = since
        self.until: Moment | None = None
        self.samples = self._silences = self._glaring = 0
        self._total = 0.0
        self._zones: Counter[int] = Counter()

    def note(self, zone: int | None, shift: float, silent: bool, glaring: bool) -> None:
        self.samples += 1
        self._glaring += glaring
        self._silences += silent
        self._total += shift
        if zone is not None:
            self._zones[zone] += 1

    def change(self, expectation: Expectation, column: int, judged: int) -> Change:
        shift, silent = self._total / self.samples, 2 * self._silences > self.samples
        before, signal = expectation.overall[column], expectation.signal_level
        kind: Kind = "shifted"
        if silent or before > signal >= before + shift:
            kind = "vanished"
        elif before <= signal < before + shift:
            kind = "appeared"
        elsewhere = self._zones.total() - max(self._zones.values(), default=0)
        travelled = elsewhere >= max(CONFIRMING, 0.1 * self.samples)
        confirmed = travelled or 2 * self._glaring > self.samples
        lasting = self.until is None or 2 * self.samples > judged
        name, size = expectation.channels[column], None if silent else round(shift, 1)
        return Change(name, kind, size, self.since, self.until, confirmed, confirmed and lasting)


def _departure(monitor: Monitor, expected: Expected, column: int) -> tuple[float, bool, bool]:
    """A changed channel's shift, whether it is silent, and whether no spot could explain it."""
    silent = bool(monitor.dead[column])
    shift = float(-expected.level[:, column].mean() if silent else monitor.shift[column])
    beyond_spread = silent or abs(shift) > 2 * monitor.tolerance[column]
    return shift, silent, bool(beyond_spread) and not DEEPEST_FADE < shift < HIGHEST_PEAK


def _moment(scan: float, time: float) -> Moment:
    return Moment(int(scan), None if math.isnan(time) else float(time))
