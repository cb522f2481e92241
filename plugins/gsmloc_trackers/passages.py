"""Zones that are not among the classifier's classes."""

import numpy as np

from gsmloc_core import Calibration
from gsmloc_core.toolkit import Flags, Floats, normalised


def resemblance(adjacency: Flags, calibration: Calibration) -> Floats:
    """For each zone that is not a class, the mixture of classes that its scans look like.

    A survey that only calibrates tells. Otherwise a zone looks like the mean of its neighbours.
    """
    classes = calibration.classes
    looks = np.eye(len(adjacency), classes)
    looks[classes : len(calibration.zones)] = calibration.confusion[classes:]
    known = looks.sum(axis=1) > 0
    looks[known] = normalised(looks[known])
    # Neighbours may be unknown too, so solve for all at once. A faint pull towards every class
    # settles the zones from which no path leads to a known one.
    links, pull = adjacency[~known], 1e-9
    laplacian = np.diag(links.sum(axis=1) + pull) - links[:, ~known]
    looks[~known] = normalised(np.linalg.solve(laplacian, links @ looks + pull / classes))
    return looks[classes:]
