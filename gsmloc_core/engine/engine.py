"""Scans in, estimates out, with a state for each device."""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gsmloc_core.basics.arrays import Floats, Ints, Names
from gsmloc_core.basics.errors import InputError, PluginError
from gsmloc_core.basics.names import fold
from gsmloc_core.data.estimates import UNKNOWN, Estimate, Estimates
from gsmloc_core.data.scans import Scan, ScanTable
from gsmloc_core.data.zones import ZoneGraph
from gsmloc_core.engine.adapters import Adapter, Drift, Observed, Watcher
from gsmloc_core.engine.clock import FRESH, REWOUND, Clock
from gsmloc_core.model.model import Model
from gsmloc_core.plugin.contracts import Tracked, Tracker

MAX_DEVICES = 5_000
WORTH_ALIGNING = 64
LARGEST_BLOCK = 2_048
"""Bounds a classifier's working memory, whatever the size of a table."""


@dataclass(slots=True)
class _Device:
    clock: Clock
    model: Model
    watcher: Watcher | None
    tracking: Any = None


class _Step(NamedTuple):
    estimates: Estimates
    probabilities: Floats
    elapsed: Floats


class Engine:
    """Tracks any number of devices at one site. Call it from one thread at a time.

    Past `max_devices`, the device that has been silent longest is forgotten.
    """

    def __init__(
        self,
        model: Model,
        graph: ZoneGraph | None = None,
        tracker: Tracker | None = None,
        adapter: Adapter | None = None,
        max_devices: int = MAX_DEVICES,
    ) -> None:
        self.model = model
        self.graph = (graph or ZoneGraph()).starting_with(model.calibration.zones)
        self.tracker = tracker
        self.adapter = adapter
        self.max_devices = max_devices
        self._devices: OrderedDict[str, _Device] = OrderedDict()
        if tracker:
            tracker.prepare(self.graph, model.calibration)

    def update(self, scan: Scan) -> Estimate:
        """The estimate after one more scan."""
        return self._advance(scan.device or "", scan.as_table())[0].estimates[0]

    def track(self, scans: ScanTable) -> Estimates:
        """What `update` would give for each scan in turn, only faster."""
        if len(scans) == 1:  # a live scan, for which grouping would cost a quarter of the time
            return self._advance(scans.devices[0], scans)[0].estimates
        if len(scans) > WORTH_ALIGNING and set(scans.channels) == set(self.model.channels):
            scans = scans.with_channels(self.model.channels)  # once, not in every stage
        groups = scans.rows_by_device()
        steps = (
            step
            for device, rows in groups.items()
            for step in self._advance(device, scans if len(groups) == 1 else scans[rows])
        )
        return self._in_input_order([step.estimates for step in steps], list(groups.values()))

    def smooth(self, scans: ScanTable | Iterable[ScanTable]) -> Estimates:
        """Estimates for a whole recording, each of which may use the later scans too."""
        if self.tracker is None:
            raise InputError("smoothing needs a tracker; name one")
        steps: dict[str, list[_Step]] = {}
        places: dict[str, list[Ints]] = {}
        seen = 0
        for block in [scans] if isinstance(scans, ScanTable) else scans:
            for device, rows in block.rows_by_device().items():
                steps.setdefault(fold(device), []).extend(self._advance(device, block[rows]))
                places.setdefault(fold(device), []).append(rows + seen)
            seen += len(block)
        smoothed = [run for past in steps.values() for run in self._smoothed(self.tracker, past)]
        return self._in_input_order(smoothed, [rows for each in places.values() for rows in each])

    def drift(self, device: str = "") -> Drift:
        """What the adapter has noticed in a device's scans."""
        state = self._devices.get(fold(device))
        return state.watcher.drift() if state and state.watcher else Drift()

    def forget(self, device: str = "") -> None:
        """Drop all that is known of a device."""
        self._devices.pop(fold(device), None)

    def _advance(self, name: str, scans: ScanTable) -> list[_Step]:
        """Take one device's scans, in blocks that end where its model or its state may change."""
        device = self._device(name)
        elapsed = [device.clock.tick(time) for time in scans.times.tolist()]
        if len(elapsed) == 1 and math.isfinite(elapsed[0]):  # a live scan has nothing to cut
            return [self._step(device, scans, elapsed)]
        starts = [row for row, seconds in enumerate(elapsed) if row and math.isinf(seconds)]
        steps = []
        for run_start, run_end in pairwise([0, *starts, len(elapsed)]):
            if elapsed[run_start] == REWOUND:
                device.model, device.watcher = self.model, self._watcher(name)
                elapsed[run_start] = FRESH
            elif elapsed[run_start] == FRESH and device.watcher:
                device.watcher.resume()
            start = run_start
            while start < run_end:
                room = min(device.watcher.due, LARGEST_BLOCK) if device.watcher else LARGEST_BLOCK
                end = min(run_end, start + room)
                block = scans if end - start == len(elapsed) else scans[start:end]
                steps.append(self._step(device, block, elapsed[start:end]))
                start = end
        return steps

    def _step(self, device: _Device, scans: ScanTable, elapsed: list[float]) -> _Step:
        if device.watcher and device.watcher.due < 1:
            raise PluginError(f"{type(device.watcher).__name__}.due must be at least 1")
        probabilities = device.model.probabilities(scans)
        seconds = np.array(elapsed)
        if self.tracker is None:
            tracked = Tracked(probabilities.argmax(axis=1), probabilities)
        elif elapsed[0] == FRESH:
            tracked = self.tracker.follow(None, probabilities, self._finite(seconds))
        else:
            tracked = self.tracker.follow(device.tracking, probabilities, seconds)
        device.tracking = tracked.state
        estimates = self._estimates(tracked, probabilities, scans.times, scans.devices)
        if watcher := device.watcher:
            observed = Observed(scans, seconds, probabilities, tracked.beliefs, estimates.answers)
            watcher.observe(observed)
            watcher.due -= len(elapsed)
            if not watcher.due:
                device.model = watcher.review() or device.model
        return _Step(estimates, probabilities, seconds)

    def _smoothed(self, tracker: Tracker, steps: list[_Step]) -> Iterator[Estimates]:
        starts = [index for index, step in enumerate(steps) if index and step.elapsed[0] == FRESH]
        for start, end in pairwise([0, *starts, len(steps)]):
            run = steps[start:end]
            causal = Estimates.concat(step.estimates for step in run)
            probabilities = np.concatenate([step.probabilities for step in run])
            elapsed = self._finite(np.concatenate([step.elapsed for step in run]))
            tracked = tracker.smooth(probabilities, elapsed)
            yield self._estimates(tracked, probabilities, causal.times, causal.devices)

    def _estimates(
        self, tracked: Tracked, probabilities: Floats, times: Floats, devices: Names
    ) -> Estimates:
        answers, raw, confidence = tracked.answers, probabilities.argmax(axis=1), tracked.confidence
        if confidence is None:
            confidence = tracked.beliefs[np.arange(len(answers)), answers]
        unknown = np.isnan(probabilities[:, 0])
        if np.count_nonzero(unknown):
            answers, raw = np.where(unknown, UNKNOWN, [answers, raw])
            confidence = np.where(unknown, 0.0, confidence)
        names = self.graph.names
        return Estimates(names, answers, raw, confidence, tracked.beliefs, times, devices)

    def _in_input_order(self, blocks: list[Estimates], rows: list[Ints]) -> Estimates:
        if not blocks:
            scans, none = ScanTable.concat(()), np.empty((0, len(self.graph)))
            nothing = Tracked(np.empty(0, dtype=np.intp), none)
            return self._estimates(nothing, none, scans.times, scans.devices)
        joined = Estimates.concat(blocks)
        return joined if len(rows) == 1 else joined.take(np.argsort(np.concatenate(rows)))

    def _finite(self, elapsed: Floats) -> Floats:
        return np.where(elapsed == FRESH, self.model.calibration.period, elapsed)

    def _device(self, name: str) -> _Device:
        key = fold(name)
        if key not in self._devices:
            if len(self._devices) >= self.max_devices:
                self._devices.popitem(last=False)
            clock = Clock(self.model.calibration.period)
            self._devices[key] = _Device(clock, self.model, self._watcher(name))
        self._devices.move_to_end(key)
        return self._devices[key]

    def _watcher(self, name: str) -> Watcher | None:
        return self.adapter.watch(self.model, name) if self.adapter else None
