"""Finds dead and shifted channels in one device's scans, without labels."""

from __future__ import annotations

import numpy as np

from gsmloc_adapt.expectation import FULL_BAND, Expectation, Expected
from gsmloc_core.toolkit import Flags, Floats, Ints

SAMPLE = 16
"""The most scans that `examine` is given at once; the constants below assume it."""

EXCUSED = 0.5
"""Nats of surprise at a silence that count for nothing, since a spot may differ from its zone.
It is twice that with few other channels heard."""
DEAD = 24.0
"""Nats of unexcused silence that make a channel dead. Each hearing takes back half of it."""
MOST_SILENCE = 2 * DEAD
"""A cap, so that four readings revive a channel however long it was silent."""

TOLERANCE = 6.0
"""dB. A shift must pass this and the channel's own spread within a zone."""
SCATTERS = 4.5
"""And this many times the median shift of the channels heard with it. In a corner of a large
zone they are all off, and that says nothing of the network."""
WITNESSES = 6
"""With this many other channels heard the tolerance is double: few cannot tell where one is."""
RECALL = 48
"""Hearings over which a channel's shift is averaged."""
RECOVERED = 0.6
"""The share of the tolerance under which a shifted channel is trusted again."""

RELATED = 0.3
"""The least correlation with the survey of a spectrum from the same site."""
SWAY = 0.03
"""The share of a scan's channels that sway an answer when each is off by the tolerance."""


class Monitor:
    """Compares each channel with what the other channels lead one to expect.

    The comparison is with the zone that the scan fits, so staying in one zone is no change.
    """

    def __init__(self, expectation: Expectation) -> None:
        self.expectation = expectation
        width = len(expectation.channels)
        self.dead: Flags = np.zeros(width, dtype=bool)
        self.shifted: Flags = np.zeros(width, dtype=bool)
        self.suspect: Flags = np.zeros(width, dtype=bool)
        """Channels that look changed, on too little evidence so far."""
        self.healthy: Flags = np.zeros(width, dtype=bool)
        """Channels that the latest sample heard, and about as expected."""
        self.shift: Floats = np.zeros(width)
        """Each channel's recent dB above expectation, beyond what the device's gain explains."""
        self.tolerance: Floats = np.full(width, TOLERANCE)
        self._silence: Floats = np.zeros(width)
        self._scatter: Floats = np.zeros(width)
        self._sums: Floats = np.zeros((5, width))

    @property
    def changed(self) -> Flags:
        return self.dead | self.shifted

    @property
    def departing(self) -> Flags:
        """Channels with any sign of a change. The first sign dates it."""
        return (self._silence > 0) | (np.abs(self.shift) > self.tolerance / 2)

    def matters(self, channels: Flags) -> bool:
        """Whether the changes in these channels are enough to sway an answer."""
        sizes = np.where(self._silence > 0, self.expectation.overall, np.abs(self.shift))[channels]
        return bool(self._sway(sizes).sum() > 1)

    def missed(self) -> Ints:
        """The dead channels that would each sway an answer if they came back."""
        return np.flatnonzero(self.dead & (self._sway(self.expectation.overall) > 1))

    def _sway(self, sizes: Floats) -> Floats:
        squares: Floats = (sizes / TOLERANCE).clip(min=1) ** 2
        return squares / (SWAY * self.expectation.usually_heard)

    def discount(self) -> None:
        """After a break, let a few new scans outweigh the old ones."""
        self._sums *= np.minimum(1, 4 / self._sums[0].clip(min=1))

    def adopt(self, dead: Flags, shifts: Floats) -> None:
        """Start from earlier findings. `shifts` is 0 for a channel that has not shifted."""
        self.dead, self.shifted, self.shift = dead, shifts != 0, shifts
        self._silence = MOST_SILENCE * dead
        self._sums[[0, -1]] = SAMPLE * self.shifted, SAMPLE * shifts

    def examine(self, levels: Floats, gains: Floats, masked: Flags) -> Expected | None:
        """Take in scans over the survey's channels, corrected for their `gains`.

        The `masked` channels are examined, but say nothing about the others.

        None if they differ throughout. That is another place or a fault, and not drift.
        """
        heard, raised = ~np.isnan(levels), self.expectation.raised(levels)
        trusted = ~(self.changed | masked)
        expected = self.expectation.given(raised, heard, trusted)
        if _unrelated(raised, expected, trusted):
            return None
        if gains.min() < -1:
            audible = self.expectation.audible(expected.level, gains[:, None])
            expected = expected._replace(chance=expected.chance * audible)
        witnesses = np.count_nonzero(heard & trusted, axis=1)
        hearings = np.count_nonzero(heard, axis=0)
        errors = (raised - expected.level) * heard
        offsets = _medians(errors, heard & trusted & self.expectation.carriers)
        recent = (
            np.array([np.ones(len(levels)), gains, offsets, witnesses], dtype=np.float32) @ heard
        )
        self._sums *= np.exp(hearings / -RECALL)
        self._sums += np.vstack([recent, errors.sum(axis=0)])
        unsettled = self._weigh_shifts(hearings)
        # A dead channel still gives a weak reading now and then: noise, or a neighbour's spill.
        alive = heard & (errors > np.minimum(offsets, 0)[:, None] - self.tolerance)
        unsettled |= self._weigh_silences(expected.chance, heard, alive, witnesses[:, None])
        self.suspect = unsettled & ~self.changed
        error = np.abs(errors.sum(axis=0) - offsets @ heard)
        self.healthy = (hearings >= 4) & (error < hearings * self.tolerance / 2) & ~self.changed
        carriers = self.expectation.carriers
        hopeless = 2 * np.count_nonzero(self.changed & carriers) > np.count_nonzero(carriers)
        return None if hopeless else expected

    def _weigh_silences(self, chance: Floats, heard: Flags, alive: Flags, witnesses: Ints) -> Flags:
        if not heard.all():
            excused = np.where(witnesses > WITNESSES, EXCUSED, 2 * EXCUSED).astype(np.float32)
            surprise = (-np.log(1 - chance) - excused).clip(min=0)
            self._silence += (surprise * (~heard & (witnesses > 0))).sum(axis=0)
        self._silence = (self._silence - DEAD / 2 * alive.sum(axis=0)).clip(0, MOST_SILENCE)
        self.dead = self._silence > np.where(self.dead, 0, DEAD)
        unsettled: Flags = self._silence > DEAD / 4
        return unsettled

    def _weigh_shifts(self, heard_now: Ints) -> Flags:
        hearings = self._sums[0].clip(min=1e-9)
        gain, offset, witnesses, error = self._sums[1:] / hearings
        # A gain moves a transmitter fully and the receiver's noise perhaps not at all.
        unmoved = -gain * ~self.expectation.carriers
        self.shift = error - error.clip(np.minimum(offset, unmoved), np.maximum(offset, unmoved))
        size, spread = np.abs(self.shift), self.expectation.spread
        present = heard_now > 0
        if peers := np.count_nonzero(present & self.expectation.carriers):
            usual = np.partition(size[present & self.expectation.carriers], peers // 2)[peers // 2]
            self._scatter[present] = usual
        caution = 1 + WITNESSES / (witnesses - 1).clip(min=0.1)
        least = np.maximum(spread, SCATTERS * self._scatter)
        self.tolerance = np.maximum(TOLERANCE, least) * caution
        beyond_chance = (size > self.tolerance + 3 * spread / np.sqrt(hearings)) & (hearings > 3)
        self.shifted = np.where(self.shifted, size > RECOVERED * self.tolerance, beyond_chance)
        unsettled: Flags = (size > self.tolerance + 2 * spread / np.sqrt(hearings)) & (hearings > 3)
        return unsettled


def _unrelated(raised: Floats, expected: Expected, trusted: Flags) -> bool:
    """Whether full-band scans fail to correlate with what is expected of them."""
    if np.count_nonzero(raised) < FULL_BAND * len(raised):
        return False
    spectra = np.array([raised.sum(axis=0), (expected.chance * expected.level).sum(axis=0)])
    spectra = spectra[:, trusted]
    heard, wanted = spectra - spectra.mean(axis=1, keepdims=True)
    return bool(heard @ wanted < RELATED * np.linalg.norm(heard) * np.linalg.norm(wanted))


def _medians(values: Floats, counted: Flags) -> Floats:
    """Each row's median over the counted cells; 0 where they are too few to outvote a change."""
    counts = np.count_nonzero(counted, axis=1)
    ordered = np.sort(np.where(counted, values, np.inf), axis=1)
    return np.where(counts >= WITNESSES, ordered[np.arange(len(values)), counts // 2], 0)
