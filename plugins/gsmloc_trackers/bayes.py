"""The Bayesian filter of Tian et al. 2015, section 4.2."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gsmloc_core import Calibration, InputError, Tracked, Tracker, ZoneGraph
from gsmloc_core.toolkit import FAINTEST, Floats, forward, forward_backward, likeliest, normalised
from gsmloc_trackers.motion import Exits, Move


@dataclass
class BayesFilter(Tracker):
    """Takes one step on the graph with each scan, however much time has passed."""

    stay: float = 0.95
    """The weight of staying in a zone."""
    move: float = 0.05
    """The weight of moving to each neighbour."""
    likelihood: Literal["confusion", "probabilities"] = "confusion"
    """Observe the classifier's answer through its confusion matrix, or its probabilities."""

    def __post_init__(self) -> None:
        if not (0 < self.stay <= 1 and 0 < self.move <= 1):
            raise InputError("the tracker bayes needs stay and move above 0 and at most 1")

    def prepare(self, graph: ZoneGraph, calibration: Calibration) -> None:
        adjacency = graph.adjacency()
        moving = self.move * adjacency.sum(axis=1)
        # The paper's zeros, all but: a true zero could never be left again after underflow.
        exits = Exits.of(adjacency, escape=FAINTEST)
        self._step = Move(exits, moving / (self.stay + moving)).fastest()
        self._anywhere = np.full(len(graph), 1 / len(graph))

        # Up to ten more counts in each row smooth its zeros. A class with no held-out
        # scans is taken at its word, and a zone with no survey gives every class alike.
        classes = calibration.classes
        counts = np.zeros((len(graph), classes))
        counts[: len(calibration.zones)] = calibration.confusion
        unchecked = np.flatnonzero(~counts[:classes].any(axis=1))
        counts[unchecked, unchecked] = 1
        self._given_class = normalised(counts + min(1, 10 / classes)).T.copy()

    def follow(self, state: Floats | None, probabilities: Floats, elapsed: Floats) -> Tracked:
        belief = self._anywhere if state is None else state
        beliefs = forward(belief, [self._step] * len(elapsed), self._likelihoods(probabilities))
        return Tracked(np.array(likeliest(beliefs)), beliefs, beliefs[-1].copy())

    def smooth(self, probabilities: Floats, elapsed: Floats) -> Tracked:
        steps = [self._step] * len(elapsed)
        beliefs = forward_backward(self._anywhere, steps, self._likelihoods(probabilities))
        return Tracked(np.array(likeliest(beliefs)), beliefs)

    def _likelihoods(self, probabilities: Floats) -> Floats:
        if self.likelihood == "confusion":
            likelihoods: Floats = self._given_class.take(probabilities.argmax(1), 0)
            if np.count_nonzero(unknown := np.isnan(probabilities[:, 0])):
                likelihoods[unknown] = 1
            return likelihoods
        others = probabilities.dot(self._given_class[:, probabilities.shape[1] :])
        likelihoods = np.concatenate((probabilities, others), 1)
        np.fmax(likelihoods, FAINTEST, out=likelihoods)
        return likelihoods
