"""Ways to stand for a survey with fewer, or more varied, scans than it has."""

from __future__ import annotations

import numpy as np

from gsmloc_core.toolkit import Flags, Floats, Ints

GAIN_SPREAD = 4.0
"""dB by which all of a scan's levels differ from one receiver, or one pocket, to the next."""
NOISE = 2.0
MOST_DROPPED = 0.5

LEAST_CLUSTERS = 3
SCANS_A_CLUSTER = 6
UNLIKE = 0.7
"""The cosine below which two scans are from different spots."""
CLUSTERED_SCANS = 40
"""Scans a cluster from which its centre is sought. The rest only join the nearest."""
CLUSTER_STEPS = 4


def rows_by_label(labels: Ints) -> list[Ints]:
    """Labels run from 0 without gaps."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def shares_of(labels: Ints) -> Floats:
    """How likely each zone is taken to be. The length of its survey says only a little."""
    roots = np.sqrt(np.bincount(labels))
    shares: Floats = roots / roots.sum()
    return shares


def fair_draw(labels: Ints, count: int) -> tuple[Ints, Flags]:
    """`count` rows, any first few of which hold the zones by their shares; and the repeats."""
    random = np.random.default_rng(0)
    rows, turns, repeats = [], [], []
    for own, share in zip(rows_by_label(labels), shares_of(labels), strict=True):
        draws = np.arange(int(share * count) + 1)
        rows.append(random.permutation(own)[draws % len(own)])
        turns.append(draws / share)
        repeats.append(draws >= len(own))
    order = np.argsort(np.concatenate(turns), kind="stable")[:count]
    return np.concatenate(rows)[order], np.concatenate(repeats)[order]


def perturbed(levels: Floats, random: np.random.Generator) -> Floats:
    """The scans as another receiver might make them: another gain, more noise, fewer channels."""
    rows, columns = np.nonzero(~np.isnan(levels))
    change = random.normal(0, GAIN_SPREAD, len(levels))[rows] + random.normal(0, NOISE, len(rows))
    dropped = random.random(len(rows)) < random.uniform(0, MOST_DROPPED, len(levels))[rows]
    change[dropped] = np.nan
    copies = levels.astype(np.float32)
    copies[rows, columns] += change
    return copies


def clusters_of(raised: Floats, labels: Ints, most: int) -> list[Ints]:
    """The rows of about `most` groups of like scans, zone by zone. None spans two zones."""
    zones = rows_by_label(labels)
    each = max(most // len(zones), LEAST_CLUSTERS)
    clusters = []
    for rows in zones:
        nearest = _k_means(raised[rows] * np.sqrt(raised[rows]), each)
        clusters += [rows[members] for members in rows_by_label(nearest)]
    return clusters


def _k_means(points: Floats, most: int) -> Ints:
    sample = points[np.random.default_rng(0).permutation(len(points))[: CLUSTERED_SCANS * most]]
    centres = sample[_seeds(sample, most)]
    for _ in range(CLUSTER_STEPS):
        nearest = _nearest(sample, centres)
        members = (nearest == np.arange(nearest.max() + 1)[:, None]).astype(points.dtype)
        centres = members @ sample / members.sum(axis=1, keepdims=True)
    return _nearest(points, centres)


def _seeds(points: Floats, most: int) -> list[int]:
    """One row for every few, and more where a thin survey's scans are unlike each other."""
    seeds = list(range(min(max(len(points) // SCANS_A_CLUSTER, 1), most)))
    if len(seeds) < most:
        lengths = np.linalg.norm(points, axis=1)
        units = points / np.maximum(lengths, 1e-6)[:, None]
        likeness = np.where(lengths > 0, (units @ units[seeds].T).max(axis=1), 1)
        while len(seeds) < most and likeness.min() < UNLIKE:
            seeds.append(int(likeness.argmin()))
            likeness = np.maximum(likeness, units @ units[seeds[-1]])
    return seeds


def _nearest(points: Floats, centres: Floats) -> Ints:
    """Centres that no point is nearest to lose their number."""
    closeness = points @ centres.T - 0.5 * (centres * centres).sum(axis=1)
    return np.unique(closeness.argmax(axis=1), return_inverse=True)[1]
