"""The default tracker: a hidden Markov model over the zone graph, on calibrated probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from math import isnan
from typing import NamedTuple

import numpy as np

from gsmloc_core import Calibration, Floats, InputError, Tracked, Tracker, ZoneGraph
from gsmloc_trackers.echo import next_mean, running_means
from gsmloc_trackers.motion import INTERVALS, Motion, rung_of
from gsmloc_trackers.passages import resemblance
from gsmloc_trackers.recursion import FAINTEST, forward, forward_backward, likeliest

PASSAGE_STAY = 3.0
"""Seconds in a zone that the classifier does not know, which is usually a corridor."""
PASSAGE_LIKELIHOOD = 0.9
"""How well such a zone explains a scan, against the zones that it resembles."""
ECHO_RANGE = (0.3, 0.6)
"""Bounds on the share of echoes, since a survey may be stiller or brisker than real use."""
MEMORY = 2.5
"""Seconds over which a scan stops repeating the errors of the one before."""
DOUBT = 0.002
"""Probability spread over all classes, so that no one scan can rule a zone out."""
SCAN_SHARE = 0.25
"""The scan's own part in the confidence. Errors persist, so the belief alone is too sure."""


class State(NamedTuple):
    halves: Floats
    """The belief, over both halves of each zone's stay."""
    recent: Floats
    """The running mean of the calibrated probabilities."""
    answer: int


@dataclass
class HiddenMarkov(Tracker):
    """Follows a device from zone to zone, by the graph and the time between scans."""

    stay: float = 60.0
    """Seconds in a zone, where neither site.yaml nor a walked survey tells."""
    escape: float = 0.0005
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
        self._zones = len(graph)
        self._doubt = DOUBT / calibration.classes
        self._fresh = State(np.ones(2 * len(graph)), np.zeros(calibration.classes), -1)

        # The closer a scan is behind another, the likelier it is an echo, and the wider the margin.
        closeness = np.exp(-np.maximum(INTERVALS - min(calibration.period, 1.0), 0) / MEMORY)
        echo = closeness * np.clip(calibration.persistence, *ECHO_RANGE)
        self._echo_odds = echo / (1 - echo)
        self._margins = (self.margin**closeness).tolist()

    def follow(self, state: State | None, probabilities: Floats, elapsed: Floats) -> Tracked:
        if state and len(elapsed) == 1 and not isnan(probabilities.item(0)):
            return self._follow_one(state, probabilities, elapsed.item(0))
        return self._run(state, probabilities, elapsed, hindsight=False)

    def smooth(self, probabilities: Floats, elapsed: Floats) -> Tracked:
        return self._run(None, probabilities, elapsed, hindsight=True)

    def _run(
        self, state: State | None, probabilities: Floats, elapsed: Floats, hindsight: bool
    ) -> Tracked:
        halves, recent, answer = state or self._fresh
        rungs = list(map(rung_of, elapsed.tolist()))
        if state is None:
            rungs[0] = 0
        calibrated = self._calibrate(probabilities)
        means = running_means(recent, calibrated)
        echo = np.vecdot(means[:-1], calibrated) * self._echo_odds[rungs]
        if hindsight:
            # The last scan before a move is news too, or every move would be dated too early.
            later = running_means(recent, calibrated[::-1])[-2::-1]
            odds = np.append(self._echo_odds[rungs[1:]], 0)
            echo = np.minimum(echo, np.vecdot(later, calibrated) * odds)
        likelihoods = self._likelihoods(calibrated, echo[:, None])
        # An unknown scan's NaNs become equal likelihoods, which leave the belief to the moves.
        np.fmax(likelihoods, FAINTEST, out=likelihoods)
        recursion = forward_backward if hindsight else forward
        halves = recursion(halves, [self._motion[rung] for rung in rungs], likelihoods)
        beliefs = halves[:, : self._zones] + halves[:, self._zones :]

        answers, confidences = [], []
        for scan, (best, rung) in enumerate(zip(likeliest(beliefs), rungs, strict=True)):
            margin = 1.0 if hindsight else self._margins[rung]
            answer, confidence = _decide(beliefs, calibrated, scan, best, answer, margin)
            answers.append(answer)
            confidences.append(confidence)
        state = State(halves[-1].copy(), means[-1].copy(), answer)
        return Tracked(np.array(answers), beliefs, state, np.array(confidences))

    def _follow_one(self, state: State, probabilities: Floats, elapsed: float) -> Tracked:
        """`_run` for a live scan, in half the numpy calls: at this size they are all the cost."""
        halves, recent, answer = state
        rung = rung_of(elapsed)
        calibrated = self._calibrate(probabilities)
        scan = calibrated[0]
        halves = self._motion[rung].dot(halves)
        halves *= self._likelihoods(scan, recent.dot(scan) * self._echo_odds[rung])
        halves /= np.add.reduce(halves)
        beliefs = (halves[: self._zones] + halves[self._zones :])[None]
        best = likeliest(beliefs)[0]
        answer, confidence = _decide(beliefs, calibrated, 0, best, answer, self._margins[rung])
        state = State(halves, next_mean(recent, scan), answer)
        return Tracked(np.array([answer]), beliefs, state, np.array([confidence]))

    def _likelihoods(self, calibrated: Floats, echo: Floats) -> Floats:
        """A scan is either news or an echo, which is as likely in one class as in another."""
        classes = calibrated + (echo + self._doubt)
        passages = classes.dot(self._passages)
        return np.concatenate((classes, passages, classes, passages), -1)

    def _stays(self, graph: ZoneGraph, calibration: Calibration) -> Floats:
        """What site.yaml says, or else the survey's stays, with the default as one more visit."""
        stays = np.full(len(graph), PASSAGE_STAY)
        stays[: calibration.classes] = self.stay
        for index, (visits, seconds) in enumerate(calibration.stays):
            if visits:
                seen = np.clip(seconds, 1, 300)
                stays[index] *= (seen / stays[index]) ** (visits / (visits + 1))
        return np.array([zone.stay or stay for zone, stay in zip(graph, stays, strict=True)])


def _decide(
    beliefs: Floats, calibrated: Floats, scan: int, best: int, answer: int, margin: float
) -> tuple[int, float]:
    """The answer that follows `answer`, and the confidence in it."""
    if answer < 0 or (
        best != answer and beliefs.item(scan, best) > margin * beliefs.item(scan, answer)
    ):
        answer = best
    own = calibrated.item(scan, answer) if answer < calibrated.shape[1] else 0.0
    return answer, (1 - SCAN_SHARE) * beliefs.item(scan, answer) + SCAN_SHARE * own
