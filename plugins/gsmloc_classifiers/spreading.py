"""Labels for unlabelled scans, from the labelled ones that are like them or close in time.

No classifier takes part, so its mistakes cannot feed on themselves. Labels flow over a graph of
the scans (Poisson learning: Calder et al. 2020), and are then smoothed along each recording.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from gsmloc_core.toolkit import (
    UNLABELLED,
    Flags,
    Floats,
    Ints,
    above_floor,
    elapsed_of,
    floor_of,
    forward_backward,
    in_chunks,
    softmax,
)

MOST_SCANS = 6000
"""In the graph, whose cost is their square. More would add little but near copies."""
NEIGHBOURS = 10
TIME_WEIGHT = 1.0
"""How much a scan's neighbours in time count, against all of its nearest neighbours together."""
FLOW_STEPS = 100
BALANCE_STEPS = 20
MOVE_CHANCE = 0.02
SURE = 0.7


class ScanGraph:
    """Links each scan with its nearest neighbours, and with the ones before and after it."""

    def __init__(self, levels: Floats, labels: Ints, times: Floats, devices: Ints) -> None:
        from scipy import sparse

        order = np.argsort(devices, kind="stable")
        self._rows = rows = order[_affordable(labels[order])]
        self._linked = _in_one_recording(times[rows], devices[rows])
        onward = sparse.diags_array(self._linked / 2, offsets=1)
        chain = onward + onward.T
        features = above_floor(levels[rows], floor_of(levels)).astype(np.float32) ** 2
        neighbours = _neighbour_graph((features + 2 * (chain @ features)).astype(np.float32))
        links = neighbours + TIME_WEIGHT * chain
        self._walk = (sparse.diags_array(1 / links.sum(axis=1)) @ links).tocsr()

    def spread(self, labels: Ints) -> Ints:
        """The labels, with those filled in that the graph is sure of."""
        known = labels[self._rows]
        given = known != UNLABELLED
        if not given.any():
            return labels
        classes, codes, counts = np.unique(known[given], return_inverse=True, return_counts=True)
        marks = np.eye(len(classes))[codes]
        sources = np.zeros((len(known), len(classes)))
        sources[given] = (marks - 1 / len(classes)) / counts[codes, None]
        flow = sources
        for _ in range(FLOW_STEPS):
            flow = self._walk @ flow + sources
        evidence = _balanced(softmax(2 * flow / (flow.std() + 1e-12))) + 1e-3
        # Scans in a row are not independent.
        evidence[1:][self._linked] **= 0.5
        evidence[given] = marks + 1e-9
        beliefs = _smoothed(evidence, self._linked)
        filled = ~given & (beliefs.max(axis=1) > SURE)
        spread = labels.copy()
        spread[self._rows[filled]] = classes[beliefs[filled].argmax(axis=1)]
        return spread


def evenness(labels: Ints, zones: int) -> float:
    """1 if the labels are shared equally among the zones, down to 1 / zones if one has them all."""
    shares = np.bincount(labels) / len(labels)
    return float(1 / (shares @ shares) / zones)


def _affordable(labels: Ints) -> Ints:
    """Positions of the scans for the graph: every so many, and some labels of every zone."""
    kept = np.arange(len(labels)) % (len(labels) // MOST_SCANS + 1) == 0
    rare = np.bincount(labels + 1)[labels + 1] <= MOST_SCANS // (labels.max() + 1) // 4
    kept |= rare & (labels != UNLABELLED)
    kept[np.unique(labels, return_index=True)[1]] = True
    return np.flatnonzero(kept)


def _in_one_recording(times: Floats, devices: Ints) -> Flags:
    """For each scan but the first, whether it follows on from the one before.

    Scans without times may be in any order, so they never do.
    """
    follows: Flags = (np.isfinite(elapsed_of(times, devices)) & np.isfinite(times))[1:]
    return follows


def _neighbour_graph(features: Floats) -> Any:
    """A sparse symmetric matrix that links each row with those nearest to it in angle."""
    from scipy import sparse

    features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-9
    total, count = len(features), min(NEIGHBOURS, len(features) - 1)

    def nearest_to(rows: Ints) -> Ints:
        distances = -features[rows] @ features.T
        distances[np.arange(len(rows)), rows] = np.inf
        return np.argpartition(distances, count - 1, axis=1)[:, :count].copy()

    nearest = in_chunks(nearest_to, np.arange(total))
    pairs = np.repeat(np.arange(total), count), nearest.ravel()
    links = sparse.csr_array((np.full(nearest.size, 0.5 / count), pairs), shape=(total, total))
    return links + links.T


def _balanced(probabilities: Floats) -> Floats:
    """Rescale the zones towards equal shares, so that none swallows its neighbours."""
    for _ in range(BALANCE_STEPS):
        probabilities = probabilities / (probabilities.mean(axis=0) + 1e-12)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def _smoothed(evidence: Floats, linked: Flags) -> Floats:
    """Each scan's zone given its whole recording, if the device rarely moves."""
    zones = evidence.shape[1]
    anywhere = np.full((zones, zones), 1 / zones)
    onward = (1 - MOVE_CHANCE) * np.eye(zones) + MOVE_CHANCE * anywhere
    steps = [onward if follows else anywhere for follows in (False, *linked)]
    return forward_backward(anywhere[0], steps, evidence)
