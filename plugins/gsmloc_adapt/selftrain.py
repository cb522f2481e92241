"""The adapter `selftrain`: corrects for gain, masks changed channels and learns slow drift."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import compress, count
from typing import Any

import numpy as np

from gsmloc_adapt.consensus import Consensus
from gsmloc_adapt.expectation import FULL_BAND, Expectation
from gsmloc_adapt.gain import GainFilter, GainModel
from gsmloc_adapt.memory import Memory
from gsmloc_adapt.misfit import Misfit, Stay
from gsmloc_adapt.monitor import Monitor
from gsmloc_adapt.new_channels import NewChannels
from gsmloc_adapt.notices import Notices
from gsmloc_adapt.stretch import Stretch
from gsmloc_core import Adapter, Drift, Model, Observed, ScanTable, Watcher
from gsmloc_core.toolkit import UNKNOWN, Flags, Floats, canonical

SHORTEST, LONGEST = 16, 256
"""Scans between reviews. Within these bounds it doubles after the start or a gap."""
REFIT_GAP, LONGEST_REFIT_GAP = 128, 1024
"""The same for scans between refits that no large change calls for."""
TOGETHER = 16
"""Devices that share one schedule of reviews."""
KNOWN_SHARE = 0.25
"""Where fewer scans are known, they passed by chance, and nothing is learned."""
FEW_CHANNELS = 8
"""Among fewer heard, one is decisive."""


@dataclass(eq=False)
class SelfTraining(Adapter):
    """`gain` corrects for each device's gain, `mask` leaves out changed channels, `learn` learns
    from confident answers on dense scans, and `new` reports transmitters that the survey lacks."""

    gain: bool = True
    mask: bool = True
    learn: bool = True
    new: bool = True
    _site: _Site | None = field(default=None, init=False, repr=False)

    def watch(self, model: Model, device: str) -> Watcher:
        return _Watcher(self, self._site_of(model), device)

    def forget(self, device: str) -> None:
        if self._site:
            self._site.consensus.forget(canonical(device))

    def to_state(self) -> dict[str, Any]:
        if not self._site:
            return {}
        names, finders = self._site.expectation.channels, self._site.consensus.finders
        return {"changed": {names[column]: sorted(found) for column, found in finders.items()}}

    def restore(self, model: Model, state: dict[str, Any]) -> None:
        site, changed = self._site_of(model), state.get("changed", {})
        columns = enumerate(site.expectation.channels)
        site.consensus.settle({at: set(changed[name]) for at, name in columns if name in changed})

    def _site_of(self, model: Model) -> _Site:
        if not self._site or self._site.model is not model:
            self._site = _Site(model)
        return self._site


class _Site:
    """What all of a site's devices share."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.expectation = Expectation(model)
        self.gains = GainModel(self.expectation)
        self.misfit = Misfit(self.expectation)
        self.consensus = Consensus(len(self.expectation.channels))
        self._watched = count()

    def first_review(self) -> int:
        """Staggered, or a fleet that starts together would for ever be reviewed in one instant."""
        return SHORTEST + next(self._watched) // TOGETHER % (3 * SHORTEST)


class _Watcher(Watcher):
    def __init__(self, options: SelfTraining, site: _Site, device: str) -> None:
        self._options, self._site, self._device = options, site, canonical(device)
        self._expectation = site.expectation
        width = len(site.expectation.channels)
        self._gain = GainFilter(site.gains)
        self._monitor = Monitor(site.expectation)
        self._stay = Stay()
        self._new = NewChannels(site.model)
        # With few channels, a device's own answers only repeat its errors.
        learns = options.learn and site.expectation.usually_heard >= 2 * FULL_BAND
        self._memory = Memory(width) if learns else None
        self._notices = Notices(device, width, site.model.can_refit and options.mask)
        self._changed: Flags = np.zeros(width, dtype=bool)
        self._refitted_without = self._changed
        self._scans = self._resumed_at = self._refitted_at = 0
        self._has_news = False
        self._plan(site.first_review())

    def correct(self, scans: ScanTable) -> ScanTable:
        levels = scans.aligned(self._expectation.channels)
        if self.due > SHORTEST and len(self._missed):
            # A channel that is heard again is looked at from that scan on.
            back = np.flatnonzero(np.isfinite(levels.take(self._missed, axis=1)).any(axis=1))
            if len(back) and not back[0]:
                self._scans += len(self._stretch)
                self._plan(SHORTEST)
            if len(back):
                rows = slice(back[0] or SHORTEST)
                scans, levels = scans[rows], levels[rows]
        trusted = ~self._changed
        if scans.offline:
            trusted &= [name not in scans.offline for name in self._expectation.channels]
        gains = self._gain.follow(levels, trusted) if self._options.gain else np.zeros(len(levels))
        self._sampled = self._stretch.sample(levels, gains)
        corrected = self._site.gains.corrected(levels, gains)
        names = scans.devices, scans.zones, scans.offline
        return ScanTable(self._expectation.channels, corrected, scans.times, *names)

    def observe(self, observed: Observed) -> None:
        self._stretch.add(observed)
        if self._sampled and self._options.new:
            known = [row for row in self._sampled if observed.answers[row] != UNKNOWN]
            self._new.count(observed.scans, known)

    def resume(self) -> Model | None:
        self._monitor.discount()
        self._gain.loosen()
        model = self._refit() if self._follow_findings() else None
        if self.due > SHORTEST and (self._scans or len(self._stretch)):
            self._scans = self._resumed_at = self._scans + len(self._stretch)
            self._plan()
        else:
            self._resumed_at = self._scans
        return model

    def review(self) -> Model | None:
        self._scans += len(self._stretch)
        self._new.prune()
        heard, gains, known = self._stretch.levels, self._stretch.gains, self._stretch.known()
        levels = self._site.gains.corrected(heard, gains)
        if not known.all() and self._changed.any():
            # A scan that hears only masked channels is unknown, yet shows that they are back.
            scans = ScanTable.of(self._expectation.channels, levels)
            known |= ~np.isnan(self._site.model.probabilities(scans)[:, 0])
        model = self._adapt(levels, gains, known) if known.mean() > KNOWN_SHARE else None
        self._plan()
        return model

    def drift(self) -> Drift:
        changed = tuple(compress(self._expectation.channels, self._changed))
        return Drift(changed, self._new.established(), self._stay.is_unsurveyed)

    def gain(self) -> float | None:
        return self._gain.gain if self._options.gain else None

    def to_state(self) -> dict[str, Any]:
        names, monitor = self._expectation.channels, self._monitor
        shifts = np.round(monitor.shift[monitor.shifted], 1).tolist()
        return {
            "gain": self._gain.gain,
            "dead": list(compress(names, monitor.dead)),
            "shifted": dict(zip(compress(names, monitor.shifted), shifts, strict=True)),
        }

    def restore(self, state: dict[str, Any]) -> None:
        names = self._expectation.channels
        shifts = np.array([state["shifted"].get(name, 0.0) for name in names])
        self._monitor.adopt(np.isin(names, state["dead"]), shifts)
        self._gain.start_at(state["gain"])

    def _plan(self, due: int | None = None) -> None:
        self.due = due or min(max(self._scans - self._resumed_at, SHORTEST), LONGEST)
        if self._monitor.matters(self._monitor.suspect):
            narrow = self._expectation.usually_heard < FEW_CHANNELS
            self.due = SHORTEST if narrow else min(self.due, 2 * SHORTEST)
        self._stretch = Stretch(self.due, len(self._changed))
        self._missed = self._monitor.missed()

    def _adapt(self, levels: Floats, gains: Floats, known: Flags) -> Model | None:
        monitor, before = self._monitor, self._monitor.changed
        if monitor.examine(levels[known], gains[known], self._changed) is None:
            return None
        explained = monitor.dead | self._site.consensus.changed
        self._stay.add(self._site.misfit.of(levels[known], ~explained), len(self._stretch))
        # What only an unsurveyed room shows is no news for the site.
        found = [] if self._stay.is_odd else np.flatnonzero(monitor.changed & ~before).tolist()
        self._site.consensus.report(self._device, found, monitor.healthy)
        urgent = self._follow_findings()
        if self._memory and not urgent:
            labels = self._stretch.labels()
            if (sure := labels >= 0).any():
                self._has_news |= self._memory.add(levels[sure], labels[sure])
        gap = np.clip((self._scans - self._resumed_at) // 2, REFIT_GAP, LONGEST_REFIT_GAP)
        overdue = self._has_news and self._scans - self._refitted_at >= gap
        self._notices.tell(self._scans, monitor, self._new.established(), self._stay.is_unsurveyed)
        return self._refit() if urgent or overdue else None

    def _follow_findings(self) -> bool:
        """Take over the device's and the site's. Returns whether the model must follow at once."""
        changed = self._monitor.changed | self._site.consensus.changed
        if np.array_equal(changed, self._changed):
            return False
        if self._memory:
            back = np.flatnonzero(self._changed & ~changed)
            self._memory.overwrite(back, self._expectation.usual)
        self._changed, self._has_news = changed, True
        moved = changed ^ self._refitted_without
        agreed = moved & self._site.consensus.changed & ~self._monitor.changed
        return self._monitor.matters(moved) or bool(agreed.any() or moved[self._missed].any())

    def _refit(self) -> Model:
        base, memory = self._site.model, self._memory
        self._refitted_at, self._has_news = self._scans, False
        self._refitted_without = self._changed
        used = ~(self._changed & self._options.mask)
        if base.can_refit and memory and len(np.unique(memory.labels)) > 1:
            channels = tuple(compress(self._expectation.channels, used.tolist()))
            levels = memory.levels.compress(used, axis=1).astype(np.float32)
            return base.refit(channels, levels, memory.labels)
        return base.without(set(compress(self._expectation.channels, ~used)))
