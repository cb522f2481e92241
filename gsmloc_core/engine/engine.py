"""Scans in, estimates out, with a state for each device."""

from __future__ import annotations

import heapq
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from gsmloc_core.basics.arrays import Ints
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import canonical
from gsmloc_core.data.clock import FRESH
from gsmloc_core.data.estimates import UNKNOWN, Estimate, Estimates
from gsmloc_core.data.scans import Scan, ScanTable
from gsmloc_core.data.zones import ZoneGraph
from gsmloc_core.engine.adapters import Adapter, Drift, Watcher
from gsmloc_core.engine.device import Device, Step, estimates_of, finite
from gsmloc_core.model.model import Model
from gsmloc_core.plugin.contracts import Tracked, Tracker

MAX_DEVICES = 5_000
WORTH_ALIGNING = 64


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
        self._devices: OrderedDict[str, Device] = OrderedDict()
        if tracker:
            tracker.prepare(self.graph, model.calibration)

    def update(self, scan: Scan) -> Estimate:
        """The estimate after one more scan."""
        return self.track(scan.as_table())[0]

    def track(self, scans: ScanTable) -> Estimates:
        """What `update` would give for each scan in turn, only faster."""
        if len(scans) == 1:  # a live scan, for which grouping would cost a quarter of the time
            steps: list[Step] = []
            self._run(self._device(scans.devices[0]).advance(scans, steps), scans.devices)
            return steps[0].estimates
        done = self._advance(scans).values()
        blocks = [step.estimates for _, steps in done for step in steps]
        return self._in_input_order(blocks, [rows for rows, _ in done])

    def smooth(self, scans: ScanTable | Iterable[ScanTable]) -> Estimates:
        """Estimates for a whole recording, each of which may use the later scans too."""
        if self.tracker is None:
            raise InputError("smoothing needs a tracker; name one")
        steps: dict[str, list[Step]] = {}
        places: dict[str, list[Ints]] = {}
        seen = 0
        for block in [scans] if isinstance(scans, ScanTable) else scans:
            for device, (rows, taken) in self._advance(block).items():
                steps.setdefault(canonical(device), []).extend(taken)
                places.setdefault(canonical(device), []).append(rows + seen)
            seen += len(block)
        smoothed = [run for past in steps.values() for run in self._smoothed(self.tracker, past)]
        return self._in_input_order(smoothed, [rows for each in places.values() for rows in each])

    def drift(self, device: str = "") -> Drift:
        """What the adapter has noticed in a device's scans."""
        watcher = self._watcher(device)
        return watcher.drift() if watcher else Drift()

    def gain(self, device: str = "") -> float | None:
        """The dB by which a device's levels now lie above the survey's, if the adapter tells."""
        watcher = self._watcher(device)
        return watcher.gain() if watcher else None

    def forget(self, device: str = "") -> None:
        """Drop all that is known of a device."""
        self._devices.pop(canonical(device), None)
        if self.adapter:
            self.adapter.forget(device)

    def to_state(self) -> dict[str, Any]:
        """What the adapter has learned, as JSON values. It names devices, but no zone or time."""
        watchers = {name: each.watcher for name, each in self._devices.items() if each.watcher}
        return {
            "adapter": type(self.adapter).__name__,
            "site": self.adapter.to_state() if self.adapter else {},
            "devices": {name: watcher.to_state() for name, watcher in watchers.items()},
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Take up another engine's `to_state()`, before any scan. The model may be a newer one."""
        if self.adapter and state["adapter"] == type(self.adapter).__name__:
            self.adapter.restore(self.model, state["site"])
            for name, learned in state["devices"].items():
                if watcher := self._device(name).watcher:
                    watcher.restore(learned)

    def _advance(self, scans: ScanTable) -> dict[str, tuple[Ints, list[Step]]]:
        """Each device's rows and steps."""
        if len(scans) > WORTH_ALIGNING and set(scans.channels) == set(self.model.channels):
            scans = scans.with_channels(self.model.channels)  # once, not in every stage
        done: dict[str, tuple[Ints, list[Step]]] = {
            name: (rows, []) for name, rows in scans.rows_by_device().items()
        }
        turns = []
        for name, (rows, steps) in done.items():
            own = scans if len(done) == 1 else scans[rows]
            turns.append(map(rows.item, self._device(name).advance(own, steps)))
        self._run(heapq.merge(*turns), done)
        return done

    def _run(self, turns: Iterator[int], devices: Iterable[str]) -> None:
        try:
            deque(turns, maxlen=0)
        except BaseException:
            for name in devices:  # Half a step is no state to go on from.
                self._devices.pop(canonical(name), None)
            raise

    def _smoothed(self, tracker: Tracker, steps: list[Step]) -> Iterator[Estimates]:
        starts = [index for index, step in enumerate(steps) if index and step.elapsed[0] == FRESH]
        for start, end in pairwise([0, *starts, len(steps)]):
            run = steps[start:end]
            causal = Estimates.concat(step.estimates for step in run)
            probabilities = np.concatenate([step.probabilities for step in run])
            elapsed = finite(np.concatenate([step.elapsed for step in run]), self.model)
            tracked, unknown = tracker.smooth(probabilities, elapsed), causal.answers == UNKNOWN
            yield estimates_of(self.graph.names, tracked, probabilities, unknown, causal)

    def _in_input_order(self, blocks: list[Estimates], rows: list[Ints]) -> Estimates:
        if not blocks:
            none = np.empty((0, len(self.graph)))
            nothing = Tracked(np.empty(0, dtype=np.intp), none)
            return estimates_of(
                self.graph.names, nothing, none, none[:, 0] > 0, ScanTable.concat(())
            )
        joined = Estimates.concat(blocks)
        return joined if len(rows) == 1 else joined.take(np.argsort(np.concatenate(rows)))

    def _device(self, name: str) -> Device:
        key = canonical(name)
        if key not in self._devices:
            if len(self._devices) >= self.max_devices:
                self._devices.popitem(last=False)
            watch = partial(self.adapter.watch, self.model, name) if self.adapter else lambda: None
            self._devices[key] = Device(self.model, self.graph.names, self.tracker, watch)
        self._devices.move_to_end(key)
        return self._devices[key]

    def _watcher(self, name: str) -> Watcher | None:
        device = self._devices.get(canonical(name))
        return device.watcher if device else None
