"""Whether a device is somewhere that fits no surveyed zone.

One scan cannot tell, and neither can a fixed limit: another phone, or a year's drift, fits every
zone badly. So a long stay is compared with how well the same device usually fits.
"""

from __future__ import annotations

from collections import deque
from statistics import median

import numpy as np

from gsmloc_adapt.expectation import Expectation
from gsmloc_core.toolkit import Flags, Floats

POOR = 0.6
"""Nats a channel, beyond both the survey's own surprise and the device's usual one."""
REMEMBERED = 15
LONG_STAY = 64
"""Scans."""


class Misfit:
    """Devices share it."""

    def __init__(self, expectation: Expectation) -> None:
        self._expectation, chance = expectation, expectation.chance
        self._odds, self._silence = np.log(chance / (1 - chance)), np.log1p(-chance)
        self._usual = np.where(chance > chance.min(), chance * self._odds + self._silence, 0)

    def of(self, levels: Floats, trusted: Flags) -> float:
        """These scans' mean surprise a channel, each in the zone that fits it best."""
        expectation = self._expectation
        heard = np.isfinite(levels) & trusted
        errors = np.where(heard, levels - expectation.floor, 0) / expectation.spread
        means = expectation.level / expectation.spread
        squares = (
            (errors**2 - heard).sum(axis=1)[:, None] - 2 * errors @ means.T + heard @ means.T**2
        )
        surprise = squares / 2 - heard @ self._odds.T + (self._usual - self._silence) @ trusted
        return float((surprise / (expectation.chance @ trusted).clip(min=1)).min(axis=1).mean())


class Stay:
    """One device's fits so far."""

    def __init__(self) -> None:
        self._usual: deque[float] = deque(maxlen=REMEMBERED)
        self._scans = 0

    @property
    def is_odd(self) -> bool:
        return self._scans > 0

    @property
    def is_unsurveyed(self) -> bool:
        return self._scans >= LONG_STAY

    def add(self, misfit: float, scans: int) -> None:
        if len(self._usual) >= 2 and misfit > max(median(self._usual), 0) + POOR:
            self._scans += scans
        else:
            self._scans = 0
            self._usual.append(misfit)
