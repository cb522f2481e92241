"""What a receiver reports of the cells' levels: traffic, fading, leakage, noise and rounding."""

import numpy as np
from numpy.typing import NDArray

from gsmloc_core.toolkit import FULL_BAND, Floats
from gsmloc_sim.network import TOUCHES_NEXT, ChannelPlan

Bytes = NDArray[np.uint8]

SENSITIVITY_DBM = -110
NOISE_DBM = -115
LEAKAGE_DB = -18
"""How much of a carrier shows on the channels beside it."""
IDLE_DB = -25
"""What is left of a traffic carrier between calls."""


def _power(decibels: float) -> np.float32:
    return np.float32(10 ** (decibels / 10))


# Rayleigh fading makes power exponential. Looking up its quantiles is quicker than drawing it.
_FADING = -np.log((np.arange(256, dtype=np.float32) + 0.5) / 256)


def chances(rng: np.random.Generator, scans: int) -> Bytes:
    """For each scan, two rows of random bytes: each channel's fading and its traffic."""
    return np.frombuffer(rng.bytes(scans * 2 * len(FULL_BAND)), np.uint8).reshape(scans, 2, -1)


def measured(
    cell_levels: Floats, load: Floats, draws: Bytes, plan: ChannelPlan, offset: float
) -> Floats:
    """Whole dBm on every channel; NaN below the receiver's sensitivity.

    A walker moves a wavelength between scans, so each scan fades on its own.
    """
    cell_power = np.exp(cell_levels.astype(np.float32) * np.float32(np.log(10) / 10))
    power = cell_power.take(plan.cells, axis=1)
    fades, calls = draws[:, 0], draws[:, 1]
    idle = (calls >= (load * 256).astype(np.uint8).take(plan.cells, axis=1)) & ~plan.beacons
    power *= _FADING.take(fades) * (plan.cells >= 0)
    power *= ~idle + idle * _power(IDLE_DB)
    leakage = TOUCHES_NEXT * _power(LEAKAGE_DB)
    total = power + _power(NOISE_DBM)
    total[:, 1:] += power[:, :-1] * leakage
    total[:, :-1] += power[:, 1:] * leakage
    levels: Floats = np.rint(10 * np.log10(total) + np.float32(offset))
    return np.where(levels < SENSITIVITY_DBM + max(offset, 0), np.float32("nan"), levels)
