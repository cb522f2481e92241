"""Makes the day and the device say nothing about the zone.

A revisit shows how its day and device differ from the earlier surveys. The zones that it left out
get copies of their own scans with the same differences.
"""

from __future__ import annotations

import numpy as np

from gsmloc_core.toolkit import Floats, Ints, Revisit, revisits

COPIES = 3
"""A zone grows by this many times the share by which the revisited zones grew, or doubles."""
SHRINKAGE = 2.0
"""In zones: a difference seen in few of them may be that of a spot."""


def transferred(levels: Floats, labels: Ints, times: Floats, devices: Ints) -> tuple[Floats, Ints]:
    """The copies and their labels: at most as many as the survey has scans."""
    found = list(revisits(labels, times, devices))
    if not found:
        return levels[:0], labels[:0]
    grown = (len(r.rows) / np.isin(labels[r.earlier], labels[r.rows]).sum() for r in found)
    shares = np.minimum(COPIES * np.fromiter(grown, float), 1)
    shares /= max(shares.sum(), 1)
    random, parts, zones = np.random.default_rng(0), [], []
    for revisit, share in zip(found, shares, strict=True):
        rows = np.flatnonzero(revisit.outdated & (random.random(len(labels)) < share))
        offsets, survival = _differences(levels, labels, revisit)
        copies = levels[rows] + offsets.astype(levels.dtype)
        fading = np.flatnonzero(survival < 1)
        lost = random.random((len(rows), len(fading))) > survival[fading]
        copies[:, fading] = np.where(lost, np.nan, copies[:, fading])
        audible = ~np.isnan(copies).all(axis=1)
        parts.append(copies[audible])
        zones.append(labels[rows[audible]])
    return np.concatenate(parts), np.concatenate(zones)


def _differences(levels: Floats, labels: Ints, revisit: Revisit) -> tuple[Floats, Floats]:
    """Each channel's shift in dB, and how often it is heard against before."""
    shifts, weights, heard, expected = np.zeros((4, levels.shape[1]))
    for zone in np.unique(labels[revisit.rows]):
        old = levels[revisit.earlier & (labels == zone)]
        new = levels[revisit.rows[labels[revisit.rows] == zone]]
        (old_share, old_mean), (new_share, new_mean) = _summary(old), _summary(new)
        weight = np.minimum(old_share, new_share) * len(new) / (len(new) + 5)
        shifts += weight * (new_mean - old_mean)
        weights += weight
        heard += new_share * len(new)
        expected += old_share * len(new)
    gain = shifts.sum() / (weights.sum() + SHRINKAGE)
    offsets = gain + (shifts - gain * weights) / (weights + SHRINKAGE)
    pseudo_count = 1 + 0.015 * len(revisit.rows)
    return offsets, (heard + pseudo_count) / (expected + pseudo_count)


def _summary(levels: Floats) -> tuple[Floats, Floats]:
    """Each channel's share of hearings, and its mean level then."""
    hearings = np.count_nonzero(~np.isnan(levels), axis=0)
    return hearings / len(levels), np.nansum(levels, axis=0) / np.maximum(hearings, 1)
