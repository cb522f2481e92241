"""Finds dead and shifted channels in one device's scans, without labels."""

from __future__ import annotations

import numpy as np

from gsmloc_adapt.expectation import Expectation, Expected
from gsmloc_core import Flags, Floats, Ints

SAMPLE = 16
"""The most scans that `examine` is given at once; the constants below assume it."""

EXCUSED = 1.0
"""Nats of surprise at a silence that count for nothing: a spot may differ from its zone."""
DEAD = 24.0
"""Nats of unexcused silence that make a channel dead. Each hearing takes back half of it."""

TOLERANCE = 6.0
"""dB. A shift must pass this and the channel's own spread within a zone."""
WITNESSES = 6
"""With this many other channels heard the tolerance is double: few cannot tell where one is."""
RECALL = 48
"""Hearings over which a channel's shift is averaged."""
RECOVERED = 0.6
"""The share of the tolerance under which a shifted channel is trusted again."""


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
        self.shift: Floats = np.zeros(width)
        """Each channel's recent dB above expectation, beyond what the device's gain explains."""
        self.tolerance: Floats = np.full(width, TOLERANCE)
        self._silence: Floats = np.zeros(width)
        self._sums: Floats = np.zeros((4, width))

    @property
    def changed(self) -> Flags:
        return self.dead | self.shifted

    @property
    def stirring(self) -> Flags:
        """Channels with any sign of a change. The first sign dates it."""
        return (self._silence > 0) | (np.abs(self.shift) > self.tolerance / 2)

    @property
    def lost(self) -> bool:
        """Whether most of the site differs. That is another place or a fault, and not drift."""
        carriers = self.expectation.carriers
        return bool(2 * np.count_nonzero(self.changed & carriers) > np.count_nonzero(carriers))

    def doubt_the_past(self) -> None:
        """After a break, let a few new scans outweigh the old ones."""
        self._sums *= np.minimum(1, 4 / self._sums[0].clip(min=1))

    def examine(self, levels: Floats) -> Expected:
        """Take in scans over the survey's channels."""
        heard, raised = ~np.isnan(levels), self.expectation.raised(levels)
        trusted = self.expectation.surveyed & ~self.changed
        expected = self.expectation.given(raised, heard, trusted)
        witnesses = np.count_nonzero(heard & trusted, axis=1)
        hearings = np.count_nonzero(heard, axis=0)
        silent = self._weigh_silences(expected.chance, ~heard & (witnesses > 0)[:, None], hearings)
        errors = (raised - expected.level) * heard
        gains = _medians(errors, heard & trusted & self.expectation.carriers)
        recent = np.array([np.ones(len(levels)), gains, witnesses], dtype=np.float32) @ heard
        self._sums *= np.exp(hearings / -RECALL)
        self._sums += np.vstack([recent, errors.sum(axis=0)])
        self.suspect = (silent | self._weigh_shifts()) & ~self.changed
        return expected

    def _weigh_silences(self, chance: Floats, silent: Flags, hearings: Ints) -> Flags:
        if silent.any():
            surprise = (-np.log(1 - chance) - EXCUSED).clip(min=0)
            self._silence += (surprise * silent).sum(axis=0)
        self._silence = (self._silence - DEAD / 2 * hearings).clip(0, 1.25 * DEAD)
        self.dead = self._silence > np.where(self.dead, 0, DEAD)
        return self._silence > DEAD / 4

    def _weigh_shifts(self) -> Flags:
        hearings = self._sums[0].clip(min=1e-9)
        gain, witnesses, error = self._sums[1:] / hearings
        # A gain moves a transmitter fully and the receiver's noise perhaps not at all.
        self.shift = error - error.clip(np.minimum(gain, 0), np.maximum(gain, 0))
        spread = self.expectation.spread
        caution = 1 + WITNESSES / (witnesses - 1).clip(min=0.1)
        self.tolerance = np.maximum(TOLERANCE, spread) * caution
        size = np.abs(self.shift) * self.expectation.surveyed
        beyond_chance = (size > self.tolerance + 3 * spread / np.sqrt(hearings)) & (hearings > 3)
        self.shifted = np.where(self.shifted, size > RECOVERED * self.tolerance, beyond_chance)
        unsettled: Flags = (size > self.tolerance + 2 * spread / np.sqrt(hearings)) & (hearings > 3)
        return unsettled


def _medians(values: Floats, counted: Flags) -> Floats:
    """Each row's median over the counted cells; 0 where they are too few to outvote a change."""
    counts = np.count_nonzero(counted, axis=1)
    ordered = np.sort(np.where(counted, values, np.inf), axis=1)
    return np.where(counts >= WITNESSES, ordered[np.arange(len(values)), counts // 2], 0)
