"""A session is one device's surveying on one day. Each has its own gain and its own network.

If only some zones are surveyed again, whatever is peculiar to the later session would seem to
belong to those zones.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gsmloc_core.basics.arrays import UNLABELLED, Flags, Floats, Ints
from gsmloc_core.data.holdout import DAY

MOST_NEW = 0.75
"""Where more of a session's readings are new, the old network is gone and the new one must do."""


class Revisit(NamedTuple):
    """A session that surveyed some zones again, and left others as they were."""

    rows: Ints
    """Its scans in zones that had been surveyed before."""
    earlier: Flags
    """The labelled scans of all earlier sessions."""
    outdated: Flags
    """Those of them whose zones have not been surveyed since."""


def revisits(labels: Ints, times: Floats, devices: Ints) -> Iterator[Revisit]:
    """In order of time, which is the order of the scans."""
    labelled = labels != UNLABELLED
    keys = np.nan_to_num(times // DAY) * (devices.max(initial=0) + 1) + devices
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    sessions = firsts.argsort().argsort()[numbers]
    first, last = np.full(labels.max() + 1, len(firsts)), np.full(labels.max() + 1, -1)
    np.minimum.at(first, labels[labelled], sessions[labelled])
    np.maximum.at(last, labels[labelled], sessions[labelled])
    for session in range(last[last >= 0].min() + 1, len(firsts)):
        rows = np.flatnonzero(labelled & (sessions == session) & (first[labels] < session))
        if len(rows):
            yield Revisit(
                rows, labelled & (sessions < session), labelled & (last[labels] < session)
            )


def confounded_channels(levels: Floats, labels: Ints, times: Floats, devices: Ints) -> Flags:
    """The channels that appeared in a revisit, so that nobody knows where else they reach."""
    heard = ~np.isnan(levels)
    confounded = np.zeros(levels.shape[1], dtype=bool)
    for revisit in revisits(labels, times, devices):
        hearings = heard[revisit.rows].sum(axis=0)
        new = (hearings > 0) & ~heard.any(axis=0, where=revisit.earlier[:, None])
        if hearings[new | confounded].sum() <= MOST_NEW * hearings.sum():
            confounded |= new
    return confounded
