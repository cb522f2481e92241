"""One device's way through the stages."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gsmloc_core.basics.arrays import Flags, Floats
from gsmloc_core.basics.errors import PluginError
from gsmloc_core.data.clock import FRESH, REWOUND, Clock
from gsmloc_core.data.estimates import UNKNOWN, Estimates
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.engine.adapters import Observed, Watcher
from gsmloc_core.model.model import Model
from gsmloc_core.plugin.contracts import Tracked, Tracker

LARGEST_BLOCK = 2_048
"""Bounds a classifier's working memory, whatever the size of a table."""
BRIEF_SILENCE = 10.0
"""Seconds for which scans that hear nothing keep the tracker's zone."""


class Step(NamedTuple):
    """A block's answers, and what smoothing needs to give them again."""

    estimates: Estimates
    probabilities: Floats
    elapsed: Floats


class Device:
    def __init__(
        self,
        model: Model,
        zones: tuple[str, ...],
        tracker: Tracker | None,
        watch: Callable[[], Watcher | None],
    ) -> None:
        self._site_model, self._zones, self._tracker, self._watch = model, zones, tracker, watch
        self._clock = Clock(model.calibration.period)
        self._model, self.watcher = model, watch()
        self._tracking: Any = None
        self._silence = math.inf

    def advance(self, scans: ScanTable, steps: list[Step]) -> Iterator[int]:
        """Append the steps for these scans, in blocks that end where the model may change.

        Before it calls the watcher, it yields the row that the call is due at. An adapter may
        pool what devices find, so the engine lets them take turns in the order of the input.
        """
        elapsed = [self._clock.tick(time) for time in scans.times.tolist()]
        starts = [row for row, seconds in enumerate(elapsed) if row and math.isinf(seconds)]
        for start, stop in pairwise([0, *starts, len(elapsed)]):
            if math.isinf(elapsed[start]):
                yield start
                self._resume(rewound=elapsed[start] == REWOUND)
                elapsed[start] = FRESH
            while start < stop:
                watcher = self.watcher
                if watcher and watcher.due < 1:
                    raise PluginError(f"{type(watcher).__name__}.due must be at least 1")
                end = min(stop, start + LARGEST_BLOCK, start + watcher.due if watcher else stop)
                block = scans if end - start == len(elapsed) else scans[start:end]
                steps.append(self._step(block, elapsed[start:end]))
                start += len(steps[-1].elapsed)
                if watcher and not watcher.due:
                    yield start - 1
                    self._model = watcher.review() or self._model

    def _resume(self, *, rewound: bool) -> None:
        self._silence = math.inf
        if rewound:
            self._model, self.watcher, self._tracking = self._site_model, self._watch(), None
        if self._tracker and self._tracking is not None:
            self._tracking = self._tracker.resume(self._tracking)
        if self.watcher:
            self._model = self.watcher.resume() or self._model

    def _step(self, scans: ScanTable, elapsed: list[float]) -> Step:
        corrected = self.watcher.correct(scans) if self.watcher else scans
        if len(corrected) < len(elapsed):
            scans, elapsed = scans[: len(corrected)], elapsed[: len(corrected)]
        model = _without(self._model, scans.offline) if scans.offline else self._model
        probabilities, seconds = model.probabilities(corrected), np.array(elapsed)
        if (elsewhere := model.elsewhere(scans)) is not None:
            probabilities[elsewhere] = np.nan
        unknown = np.isnan(probabilities[:, 0])
        if self._tracker is None:
            tracked = Tracked(probabilities.argmax(axis=1), probabilities)
        else:
            steps = finite(seconds, self._model) if elapsed[0] == FRESH else seconds
            tracked = self._tracker.follow(self._tracking, probabilities, steps)
            self._tracking = tracked.state
            unknown = self._not_held(unknown, scans, elapsed)
        estimates = estimates_of(self._zones, tracked, probabilities, unknown, scans)
        if self.watcher:
            observed = Observed(scans, seconds, probabilities, tracked.beliefs, estimates.answers)
            self.watcher.observe(observed)
            self.watcher.due -= len(elapsed)
        return Step(estimates, probabilities, seconds)

    def _not_held(self, unknown: Flags, scans: ScanTable, elapsed: list[float]) -> Flags:
        """The unknown scans, less those of a brief silence after a known one."""
        if not np.count_nonzero(unknown):
            self._silence = 0.0
            return unknown
        silent = np.isnan(np.fmax.reduce(scans.levels, 1, initial=np.nan))
        for row, is_unknown in enumerate(unknown.tolist()):
            wait = elapsed[row] if silent[row] else math.inf
            self._silence = self._silence + wait if is_unknown else 0.0
            unknown[row] = self._silence > BRIEF_SILENCE
        return unknown


_without = lru_cache(maxsize=64)(Model.without)


def finite(elapsed: Floats, model: Model) -> Floats:
    return np.where(elapsed == FRESH, model.calibration.period, elapsed)


def estimates_of(
    zones: tuple[str, ...],
    tracked: Tracked,
    probabilities: Floats,
    unknown: Flags,
    scans: ScanTable | Estimates,
) -> Estimates:
    answers, raw, confidence = tracked.answers, probabilities.argmax(axis=1), tracked.confidence
    if confidence is None:
        confidence = tracked.beliefs[np.arange(len(answers)), answers]
    raw[np.isnan(probabilities[:, 0])] = UNKNOWN
    if np.count_nonzero(unknown):
        answers, confidence = np.where(unknown, UNKNOWN, answers), np.where(unknown, 0, confidence)
    return Estimates(zones, answers, raw, confidence, tracked.beliefs, scans.times, scans.devices)
