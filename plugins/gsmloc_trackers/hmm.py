"""The default tracker: a hidden Markov model over the zone graph, on calibrated probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gsmloc_core import Calibration, Floats, InputError, Tracked, Tracker, ZoneGraph
from gsmloc_trackers.motion import INTERVALS, Motion, rungs_of
from gsmloc_trackers.passages import resemblance
from gsmloc_trackers.recursion import FAINTEST, Step, forward, forward_backward, likeliest

PASSAGE_STAY = 4.0
"""Seconds in a zone that the classifier does not know, which is usually a corridor."""
PASSAGE_LIKELIHOOD = 0.7
"""How well such a zone explains a scan, against the zones that it resembles."""
MEMORY = 5.0
"""Seconds over which a scan stops repeating the errors of the one before."""
DOUBT = 0.01
"""Probability spread over all classes, so that no one scan can rule a zone out."""
SCAN_SHARE = 0.2
"""The scan's own part in the confidence. Errors persist, so the belief alone is too sure."""


class State(NamedTuple):
    belief: Floats
    answer: int


@dataclass
class HiddenMarkov(Tracker):
    """Follows a device from zone to zone, by the graph and the time between scans."""

    stay: float = 40.0
    """Seconds in a zone, where neither site.yaml nor a walked survey tells."""
    escape: float = 0.003
    """The share of moves that ignore the graph."""
    margin: float = 1.5
    """How many times likelier than the present answer another zone must be to replace it."""

    def __post_init__(self) -> None:
        if not (0 < self.stay < np.inf and 0 < self.escape <= 1 and 1 <= self.margin < np.inf):
            raise InputError(
                "the tracker hmm needs stay above 0, escape above 0 and at most 1, "
                "and margin of at least 1"
            )

    def prepare(self, graph: ZoneGraph, calibration: Calibration) -> None:
        adjacency = graph.adjacency()
        self._calibrate = calibration.curve()
        self._motion = Motion(adjacency, self._stays(graph, calibration), self.escape)
        self._passages = PASSAGE_LIKELIHOOD * resemblance(adjacency, calibration).T
        self._anywhere = State(np.full(len(graph), 1 / len(graph)), -1)
        self._doubt = DOUBT / calibration.classes

        # A scan close behind another counts for less, and changes the answer less readily.
        closeness = np.exp(-np.maximum(INTERVALS - min(calibration.period, 1.0), 0) / MEMORY)
        self._powers = 1 - closeness[:, None] * np.clip(calibration.persistence, 0.4, 0.7)
        self._margins = (self.margin**closeness).tolist()

    def follow(self, state: State | None, probabilities: Floats, elapsed: Floats) -> Tracked:
        belief, answer = state or self._anywhere
        calibrated = self._calibrate(probabilities)
        rungs, steps, likelihoods = self._terms(calibrated, elapsed, fresh=state is None)
        beliefs = forward(belief, steps, likelihoods)
        answers = likeliest(beliefs)
        for scan, rung in enumerate(rungs):
            best = answers[scan]
            if best != answer and (
                answer < 0
                or beliefs.item(scan, best) > self._margins[rung] * beliefs.item(scan, answer)
            ):
                answer = best
            answers[scan] = answer
        return _tracked(answers, beliefs, calibrated)

    def smooth(self, probabilities: Floats, elapsed: Floats) -> Tracked:
        calibrated = self._calibrate(probabilities)
        _, steps, likelihoods = self._terms(calibrated, elapsed, fresh=True)
        beliefs = forward_backward(self._anywhere.belief, steps, likelihoods)
        return _tracked(likeliest(beliefs), beliefs, calibrated)

    def _terms(
        self, calibrated: Floats, elapsed: Floats, fresh: bool
    ) -> tuple[list[int], list[Step], Floats]:
        """Each scan's interval, the moves within it, and the scan's likelihood in each zone."""
        rungs = rungs_of(elapsed)
        powers = self._powers.take(rungs, 0)
        if fresh:
            rungs[:1], powers[:1] = 0, 1
        likelihoods = (calibrated + self._doubt) ** powers
        if self._passages.size:
            likelihoods = np.concatenate((likelihoods, likelihoods.dot(self._passages)), 1)
        # An unknown scan's NaNs become equal likelihoods, which leave the belief to the moves.
        np.fmax(likelihoods, FAINTEST, out=likelihoods)
        listed = rungs.tolist()
        return listed, list(map(self._motion.__getitem__, listed)), likelihoods

    def _stays(self, graph: ZoneGraph, calibration: Calibration) -> Floats:
        """What site.yaml says, or else the survey's stays, with the default as one more visit."""
        stays = np.full(len(graph), PASSAGE_STAY)
        stays[: calibration.classes] = self.stay
        for index, (visits, seconds) in enumerate(calibration.stays):
            if visits:
                seen = np.clip(seconds, 1, 300)
                stays[index] *= (seen / stays[index]) ** (visits / (visits + 1))
        return np.array([zone.stay or stay for zone, stay in zip(graph, stays, strict=True)])


def _tracked(answers: list[int], beliefs: Floats, calibrated: Floats) -> Tracked:
    classes = calibrated.shape[1]
    confidence = [
        (1 - SCAN_SHARE) * beliefs.item(scan, answer)
        + SCAN_SHARE * (calibrated.item(scan, answer) if answer < classes else 0)
        for scan, answer in enumerate(answers)
    ]
    state = State(beliefs[-1].copy(), answers[-1])
    return Tracked(np.array(answers), beliefs, state, np.array(confidence))
