"""The default tracker: a hidden Markov model over the zone graph, which learns a device's pace."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gsmloc_core import Calibration, InputError, Tracked, Tracker, ZoneGraph
from gsmloc_core.toolkit import Floats, Ints, Step, forward, forward_backward, likeliest
from gsmloc_trackers.motion import Motion
from gsmloc_trackers.pace import Pace, usual_stays
from gsmloc_trackers.passages import resemblance

OBSERVATIONS = 120.0
"""The independent scans that one usual stay is worth, if the classifier's errors never repeat.
So a scan counts for more after a longer wait, and where a device moves briskly."""
MOST_WEIGHT = 6.4
FIRST_WEIGHT = 1.0
HINDSIGHT = 0.6
"""What smoothing scales the weights by. It has no lag to make up for, so it can be more patient."""
LONGEST_STAY = 600.0
"""Seconds. Longer stays do not make a scan count for less still, or a move would show too late."""
PERSISTENCE_RANGE = (0.2, 0.67)
"""A survey may be stiller or brisker than real use."""
PERSISTENCE_POWER = 1.6
OUTLIERS = 0.0015
"""The least likelihood of a zone, against the best one's, so that no one scan can rule it out."""
PASSAGE_LIKELIHOOD = 0.72
"""How well a zone that is not a class explains a scan, against the zones that it resembles."""
SCAN_SHARE = 0.25
"""The scan's own part in the confidence. Errors persist, so the belief alone is too sure."""
LASTING_ERRORS = 0.35
"""The share of the classifier's held-out errors that no number of scans would average away."""


class State(NamedTuple):
    pace: Pace = Pace()
    belief: Floats | None = None
    answer: int = -1


class Run(NamedTuple):
    state: State
    steps: list[Step]
    weights: Floats
    beliefs: Floats
    answers: list[int]


@dataclass
class HiddenMarkov(Tracker):
    """Follows a device from zone to zone, by the graph and the time between scans."""

    stay: float = 34.0
    """Seconds in a zone, before site.yaml, the survey and the device's own moves tell better."""
    escape: float = 0.0001
    """The share of moves that ignore the graph."""
    margin: float = 1.15
    """How many times likelier than the present answer another zone must be to replace it."""

    def __post_init__(self) -> None:
        if not (0 < self.stay < np.inf and 0 < self.escape <= 1 and 1 <= self.margin < np.inf):
            raise InputError(
                "the tracker hmm needs stay above 0, escape above 0 and at most 1, "
                "and margin of at least 1"
            )

    def prepare(self, graph: ZoneGraph, calibration: Calibration) -> None:
        adjacency, stays = graph.adjacency(), usual_stays(graph, calibration, self.stay)
        self._motion = Motion(adjacency, stays, self.escape)
        self._passages = PASSAGE_LIKELIHOOD * resemblance(adjacency, calibration).T
        self._stays, self._anywhere = stays.tolist(), np.ones(len(graph))
        self._usual_stay = float(np.exp(np.log(stays[: calibration.classes]).mean()))
        # A zone gains nothing, scan after scan, from having been surveyed for longer.
        self._calibrate = replace(calibration, offset=0.0, tilt=min(calibration.tilt, 0)).curve()
        persistence = float(np.clip(calibration.persistence, *PERSISTENCE_RANGE))
        self._observations = OBSERVATIONS * (1 - persistence) ** PERSISTENCE_POWER
        accuracy = 0.5 if calibration.accuracy is None else calibration.accuracy
        self._ceiling = 1 - LASTING_ERRORS * (1 - accuracy)

    def follow(self, state: State | None, probabilities: Floats, elapsed: Floats) -> Tracked:
        calibrated = self._calibrate(probabilities)
        runs = list(self._runs(state or State(), _ratios(calibrated), elapsed))
        beliefs = np.concatenate([run.beliefs for run in runs])
        answers = np.array([answer for run in runs for answer in run.answers])
        confidence = self._confidence(answers, beliefs, calibrated)
        return Tracked(answers, beliefs, runs[-1].state, confidence)

    def resume(self, state: State) -> State:
        return State(state.pace)

    def smooth(self, probabilities: Floats, elapsed: Floats) -> Tracked:
        calibrated = self._calibrate(probabilities)
        runs = list(self._runs(State(), ratios := _ratios(calibrated), elapsed))
        weights = HINDSIGHT * np.concatenate([run.weights for run in runs])
        # A stay of one scan takes two moves, so that scan must be able to outweigh both.
        likelihoods = self._likelihoods(ratios, weights, OUTLIERS**2)
        steps = [step for run in runs for step in run.steps]
        beliefs = forward_backward(self._anywhere, steps, likelihoods)
        answers = np.array(likeliest(beliefs))
        return Tracked(answers, beliefs, None, self._confidence(answers, beliefs, calibrated))

    def _runs(self, state: State, ratios: Floats, elapsed: Floats) -> Iterator[Run]:
        """The scans in runs at one pace, since each run's answers bear on the next one's pace."""
        start = 0
        while start < len(elapsed):
            pace, belief, answer = state
            rows = slice(start, start := start + pace.due)
            seconds = elapsed[rows].tolist()
            steps = [self._motion.over(each * pace.factor) for each in seconds]
            rate = max(pace.factor / self._usual_stay, 1 / LONGEST_STAY)
            weights = elapsed[rows] * (self._observations * rate)
            if belief is None:
                belief, steps[0], weights[0] = self._anywhere, self._motion.over(0), FIRST_WEIGHT
            beliefs = forward(belief, steps, self._likelihoods(ratios[rows], weights, OUTLIERS))
            answers = self._answers(answer, beliefs)
            pace = pace.after([answer, *answers], seconds, self._stays)
            state = State(pace, beliefs[-1].copy(), answers[-1])
            yield Run(state, steps, weights, beliefs, answers)

    def _answers(self, answer: int, beliefs: Floats) -> list[int]:
        answers = likeliest(beliefs)
        for scan, best in enumerate(answers):
            if answer < 0 or (
                best != answer
                and beliefs.item(scan, best) > self.margin * beliefs.item(scan, answer)
            ):
                answer = best
            answers[scan] = answer
        return answers

    def _likelihoods(self, ratios: Floats, weights: Floats, least: float) -> Floats:
        classes: Floats = ratios ** np.minimum(weights, MOST_WEIGHT)[:, None] + least
        if not self._passages.size:
            return classes
        return np.concatenate((classes, classes.dot(self._passages)), 1)

    def _confidence(self, answers: Ints, beliefs: Floats, probabilities: Floats) -> Floats:
        blend = (1 - SCAN_SHARE) * beliefs
        blend[:, : probabilities.shape[1]] += SCAN_SHARE * np.fmax(probabilities, 0)
        confidence: Floats = np.minimum(blend[np.arange(len(answers)), answers], self._ceiling)
        return confidence


def _ratios(probabilities: Floats) -> Floats:
    """Against each scan's best. An unknown scan's are all 1, so it says nothing."""
    ratios: Floats = np.fmin(probabilities / np.maximum.reduce(probabilities, 1, keepdims=True), 1)
    return ratios
