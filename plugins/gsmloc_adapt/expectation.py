"""What the survey predicts for each channel of a scan, judging by the scan's other channels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gsmloc_core import Model
from gsmloc_core.toolkit import Flags, Floats, Ints, above_floor

GROUPS = 8
"""Each group of channels is predicted from the other groups, so none vouches for itself."""
INDEPENDENT_CHANNELS = 4
"""Channels repeat each other: past this many, their weight grows as the root of their number."""
LEAST_VARIANCE = 4.0
FULL_BAND = 32
"""With this many channels always heard, the weakest of them are taken to hold only noise."""
ABOVE_NOISE = 5.0


class Expected(NamedTuple):
    """A row a scan. All but `zones` have a column a channel."""

    chance: Floats
    """Of being heard."""
    level: Floats
    """In dB above the floor, if heard."""
    zones: Ints
    """The zone that fits best."""


class Expectation:
    """A naive Bayes model of the survey, in dB above its floor. Devices share it."""

    def __init__(self, model: Model) -> None:
        spectra = model.spectra
        self.channels, self.floor = spectra.channels, spectra.floor
        counts, heard = spectra.counts[:, None], spectra.heard.astype(np.float64)
        raised = (spectra.mean - spectra.floor).astype(np.float64)
        level = raised / heard.clip(min=1e-9)
        squares = (spectra.spread**2 + raised**2 - heard * level**2).clip(min=0)
        hearings = (counts * heard).sum(axis=0)
        variance = ((counts * squares).sum(axis=0) + 80) / (hearings + 5) + LEAST_VARIANCE

        self.chance: Floats = (heard * counts / (counts + 1)).clip(0.01, 0.98)
        """That a channel (column) is heard in a zone (row)."""
        weakest = np.where(heard > 0, level, level.max(axis=0)).min(axis=0)
        self.level: Floats = np.where(heard > 0, level, weakest)
        """Its mean there, if heard. Where it never was, it would be as weak as it ever was."""
        self.spread: Floats = np.sqrt(variance)
        self.usually_heard = spectra.usually_heard
        self.usual: Floats = np.where(heard > 0.5, level + self.floor, np.nan).astype(np.float32)
        """Each zone's typical scan."""
        self.overall: Floats = (counts * raised).sum(axis=0) / hearings.clip(min=1)
        always = heard.min(axis=0) > 0.9
        self.signal_level = _signal_level(self.overall[always]) if always.mean() > 0.8 else -np.inf
        """A channel weaker than this holds no transmitter."""
        self.carriers: Flags = self.overall > self.signal_level

        self._groups = min(GROUPS, len(self.channels))
        odds = np.log(self.chance / (1 - self.chance)) - level**2 / (2 * variance)
        self._if_heard, self._per_decibel, self._if_silent = (
            self._split(terms).transpose(0, 2, 1).copy()
            for terms in (odds, level / variance, np.log1p(-self.chance))
        )
        self._chance, self._level = self._split(self.chance), self._split(self.chance * level)

    def raised(self, levels: Floats) -> Floats:
        return above_floor(levels, self.floor)

    def audible(self, level: Floats, gain: Floats | float) -> Floats:
        """The share of a level's readings that a lower gain leaves above the floor (censoring)."""
        scale = 1.7 / self.spread  # a logistic curve stands in for the normal one
        lowered = level + np.minimum(gain, 0)
        share: Floats = (1 + np.exp(-scale * level)) / (1 + np.exp(-scale * lowered))
        return share

    def given(self, raised: Floats, heard: Flags, trusted: Flags) -> Expected:
        """Predict every channel from the trusted ones outside its group."""
        used = heard & trusted
        evidence = (
            self._split(used) @ self._if_heard
            + self._split(raised * trusted) @ self._per_decibel
            + self._split(trusted[None]) @ self._if_silent
        )
        total = evidence.sum(axis=0)
        weight = np.sqrt(INDEPENDENT_CHANNELS / used.sum(axis=1).clip(min=INDEPENDENT_CHANNELS))
        others = (total - evidence) * weight[:, None].astype(np.float32)
        # The clip keeps subnormal numbers, which are slow, out of the products.
        beliefs = np.exp((others - others.max(axis=2, keepdims=True)).clip(min=-30))
        beliefs /= beliefs.sum(axis=2, keepdims=True)
        chance = self._joined(beliefs @ self._chance)
        return Expected(chance, self._joined(beliefs @ self._level) / chance, total.argmax(axis=1))

    def _split(self, rows: Floats | Flags) -> Floats:
        """Rows by channels as groups by rows by members. Channels are dealt out in turn."""
        members = -(-rows.shape[1] // self._groups)
        padded = np.zeros((len(rows), members * self._groups), dtype=np.float32)
        padded[:, : rows.shape[1]] = rows
        return padded.reshape(len(rows), members, self._groups).transpose(2, 0, 1).copy()

    def _joined(self, groups: Floats) -> Floats:
        return groups.transpose(1, 2, 0).reshape(groups.shape[1], -1)[:, : len(self.channels)]


def _signal_level(always_heard: Floats) -> float:
    """Only a sweep has channels of mere noise: many at its weakest level, and others well above."""
    if len(always_heard) < FULL_BAND:
        return -np.inf
    noise, strong = np.percentile(always_heard, [10, 90])
    return float(noise) + ABOVE_NOISE if strong > noise + ABOVE_NOISE else -np.inf
