"""The adapter `selftrain`: masks changed channels and learns from its own confident past."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from gsmloc_adapt.expectation import Expectation
from gsmloc_adapt.memory import Memory
from gsmloc_adapt.monitor import Monitor
from gsmloc_adapt.notices import Notices
from gsmloc_adapt.stretch import Stretch
from gsmloc_core import Adapter, Drift, Flags, Model, Observed, ScanTable, Watcher

SHORTEST, LONGEST = 16, 256
"""Scans between reviews. Within these bounds it doubles after the start or a gap."""
LESSON_GAP, LONGEST_LESSON_GAP = 128, 1024
"""The same for scans between refits that only learn."""
KNOWN_SHARE = 0.25
"""Where fewer scans are known, they passed by chance, and nothing is learned."""
ENOUGH_CHANNELS = 8
"""With fewer heard, a device's own answers only repeat its errors: it learns only new channels."""
ENOUGH_ZONES = 3
"""A transmitter heard in just the one zone visited would seem to belong to it."""


@dataclass(eq=False)
class SelfTraining(Adapter):
    """`mask` leaves out changed channels, `learn` learns from confident answers, and `new` lets
    that learning take in transmitters that the survey did not hear."""

    mask: bool = True
    learn: bool = True
    new: bool = True
    _expectations: dict[Model, Expectation] = field(default_factory=dict, init=False, repr=False)

    def watch(self, model: Model, device: str) -> Watcher:
        if model not in self._expectations:
            self._expectations = {model: Expectation(model)}
        return _Watcher(self, model, self._expectations[model], device)


class _Watcher(Watcher):
    def __init__(
        self, options: SelfTraining, model: Model, expectation: Expectation, device: str
    ) -> None:
        self._options, self._base, self._expectation = options, model, expectation
        width = len(expectation.channels)
        self._narrow = expectation.usually_heard < ENOUGH_CHANNELS
        self._monitor = Monitor(expectation)
        self._memory = Memory(expectation.channels)
        self._notices = Notices(device, width, model.can_refit and options.mask, model.can_refit)
        self._changed: Flags = np.zeros(width, dtype=bool)
        self._refitted_without = self._changed
        self._new: tuple[str, ...] = ()
        self._scans = self._resumed_at = self._taught_at = 0
        self._has_news = False
        self._plan()

    def observe(self, observed: Observed) -> None:
        self._stretch.add(observed)

    def resume(self) -> None:
        self._monitor.doubt_the_past()
        if self.due > SHORTEST:
            self._scans = self._resumed_at = self._scans + len(self._stretch)
            self._plan()
        else:
            self._resumed_at = self._scans

    def review(self) -> Model | None:
        self._scans += len(self._stretch)
        scans, known = self._stretch.scans(), self._stretch.known()
        if not known.all() and self._changed.any():
            # A scan that hears only masked channels is unknown, yet shows that they are back.
            known |= ~np.isnan(self._base.probabilities(scans)[:, 0])
        model = self._adapt(scans, known) if known.mean() > KNOWN_SHARE else None
        self._plan()
        return model

    def drift(self) -> Drift:
        return Drift(tuple(compress(self._expectation.channels, self._changed)), self._new)

    def _plan(self) -> None:
        self.due = min(max(self._scans - self._resumed_at, SHORTEST), LONGEST)
        if self._monitor.matters(self._monitor.suspect):
            # Among a few channels one is decisive, so no scan is passed over.
            self.due = SHORTEST if self._narrow else min(self.due, 2 * SHORTEST)
        self._stretch = Stretch(self.due)

    def _adapt(self, scans: ScanTable, known: Flags) -> Model | None:
        levels = scans.aligned(self._expectation.channels)[known]
        if self._monitor.examine(levels) is None:
            return None
        upset = self._follow_monitor()
        if self._options.learn and not upset:
            self._remember(scans)
        model = self._refit() if upset or self._lesson_is_due() else None
        self._notices.tell(self._scans, self._monitor, self._new)
        return model

    def _follow_monitor(self) -> bool:
        """Take over the monitor's verdicts. Returns whether the model should follow at once."""
        changed = self._monitor.changed
        if np.array_equal(changed, self._changed):
            return False
        back = self._changed & ~changed
        self._changed, self._has_news = changed, True
        self._memory.overwrite(np.flatnonzero(back), self._expectation.usual)
        return self._monitor.matters(changed ^ self._refitted_without)

    def _remember(self, scans: ScanTable) -> None:
        strangers = self._expectation.strangers(scans) if self._options.new else []
        if self._narrow and not (strangers or self._new):
            return
        labels = self._stretch.labels()
        sure = labels >= 0
        if sure.any() and not self._memory.is_sated(labels[sure]):
            self._memory.add(scans[sure], labels[sure], strangers)
            self._has_news = True

    def _lesson_is_due(self) -> bool:
        gap = min(max((self._scans - self._resumed_at) // 2, LESSON_GAP), LONGEST_LESSON_GAP)
        return self._has_news and self._scans - self._taught_at >= gap

    def _refit(self) -> Model | None:
        memory = self._memory
        self._taught_at, self._has_news, self._refitted_without = self._scans, False, self._changed
        zones = np.count_nonzero(np.bincount(memory.labels))
        established = memory.established() & (zones >= min(ENOUGH_ZONES, len(self._base.zones)))
        self._new = tuple(compress(memory.strangers, established))
        if not self._base.can_refit:
            return None
        used = np.concatenate([~(self._changed & self._options.mask), established])
        channels = tuple(compress(memory.surveyed + memory.strangers, used.tolist()))
        rows = slice(None if zones > 1 else 0)
        levels = memory.levels[rows].compress(used, axis=1).astype(np.float32)
        return self._base.refit(channels, levels, memory.labels[rows])
