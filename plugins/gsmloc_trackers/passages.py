"""Zones that are not among the classifier's classes."""

import numpy as np

from gsmloc_core import Calibration, Flags, Floats
from gsmloc_trackers.recursion import normalised


def resemblance(adjacency: Flags, calibration: Calibration) -> Floats:
    """For each zone that is not a class, the mixture of classes that its scans look like.

    A survey that only calibrates tells; otherwise a zone looks like its nearest known neighbours.
    """
    classes = calibration.classes
    looks = np.eye(len(adjacency), classes)
    looks[classes : len(calibration.zones)] = calibration.confusion[classes:]
    known = looks.sum(axis=1) > 0

    looks[known] = normalised(looks[known])
    pending = np.flatnonzero(~known)
    while (reached := (adjacency[pending] & known).any(axis=1)).any():
        looks[pending[reached]] = normalised(adjacency[pending[reached]] @ looks)
        known[pending[reached]] = True
        pending = pending[~reached]
    looks[pending] = 1 / classes
    return looks[classes:]
