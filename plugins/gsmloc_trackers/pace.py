"""How often zones change: at the site, by its survey, and for one device, by its own answers."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gsmloc_core import Calibration, ZoneGraph
from gsmloc_core.toolkit import Floats

PASSAGE_STAY = 2.2
"""Seconds in a zone that the classifier does not know, which is usually a corridor."""
SURVEY_SHARE = 0.31
"""How far the length of the survey's visits says how long people stay."""
PRIOR_MOVES = 11.0
"""The site's pace counts as this many of a device's own moves."""
MEMORY = 1800.0
"""Seconds over which a device's moves are forgotten."""
RETURN = 0.015
"""What a move straight back counts for. Most are the end of a mistake."""
UPDATE_EVERY = 16


class Pace(NamedTuple):
    """A gamma-Poisson estimate of a device's rate of moves, against the site's."""

    factor: float = 1.0
    due: int = UPDATE_EVERY
    """Scans until `factor` is next updated."""
    moves: float = 0.0
    expected: float = 0.0
    left: int = -1
    """The zone before the present one."""

    def after(self, answers: list[int], elapsed: list[float], stays: list[float]) -> Pace:
        """`answers` starts with the one before these scans, or -1."""
        factor, due, moves, expected, left = self
        for (zone, answer), seconds in zip(pairwise(answers), elapsed, strict=True):
            if zone >= 0:
                kept = 1 - min(seconds, 10.0) / MEMORY  # slow scans are few, and all are needed
                moves, expected = moves * kept, expected * kept + min(seconds / stays[zone], 1.0)
                if answer != zone:
                    moves, left = moves + (RETURN if answer == left else 1.0), zone
        if not (due := due - len(elapsed)):
            factor, due = (PRIOR_MOVES + moves) / (PRIOR_MOVES + expected), UPDATE_EVERY
        return Pace(factor, due, moves, expected, left)


def usual_stays(graph: ZoneGraph, calibration: Calibration, default: float) -> Floats:
    """Seconds in each zone: what site.yaml says, or else the default drawn towards the survey."""
    stays = np.full(len(graph), PASSAGE_STAY)
    visit = np.clip(calibration.visit or default, 1, 1000)
    stays[: calibration.classes] = default * (visit / default) ** SURVEY_SHARE
    for index, (visits, seconds) in enumerate(calibration.stays):
        stays[index] *= (np.clip(seconds, 1, 1000) / stays[index]) ** (visits / (visits + 1))
    return np.array([zone.stay or stay for zone, stay in zip(graph, stays, strict=True)])
