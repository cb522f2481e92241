"""A device's gain: the dB by which a pocket, a bag or another radio moves all of its levels.

A hidden Markov model over a grid of gains. A scan's likelihood at each is that of the zone which
fits best, so no label is needed. At a low gain, a weak channel's silence is no surprise.
"""

from __future__ import annotations

import numpy as np

from gsmloc_adapt.expectation import Expectation
from gsmloc_core.toolkit import Flags, Floats, Ints, forward, in_chunks

GAINS = np.arange(-20.0, 21.0, 4.0)
CHANGE = 1e-4
"""The chance, at each scan, that the gain is drawn anew."""
WEIGHT = 0.06
"""What a scan of one channel counts for, since it repeats the errors of the scans before it.
More channels count as the root of their number."""
BIAS = 0.012
"""Nats a scan by which another gain must keep beating the survey's. A spot that is a little weaker
than its zone would otherwise pass for a gain, given time."""
HEARD_AGAIN = 0.85
"""The chance of hearing, on another day, what the survey always heard."""
STRIDE = 4
"""One scan in so many stands for them all, which are near copies."""
MOST_CHANNELS = 64
"""Of a full band. The strongest say as much as all."""
OUTLIER = 12.0
"""The most dB by which one channel of a sweep counts as differing from the median."""
SMALL_TABLE = 50_000
"""From a larger table it pays to pick out the channels that were heard."""


class GainModel:
    """How likely a scan is at each gain. Devices share it."""

    def __init__(self, expectation: Expectation) -> None:
        self.expectation = expectation
        self.prior = np.exp(-np.abs(GAINS) / 8)
        self.prior = (self.prior / self.prior.sum() + (GAINS == 0)) / 2
        self.step = np.eye(len(GAINS)) + STRIDE * CHANGE * (
            self.prior[:, None] - np.eye(len(GAINS))
        )
        self._bias = np.exp(-STRIDE * BIAS * np.minimum(np.abs(GAINS) / 6, 1))
        columns = np.flatnonzero(expectation.carriers)
        self._sweep = expectation.usually_heard > max(MOST_CHANNELS, len(expectation.channels) / 2)
        self._steady = expectation.chance.mean(axis=0) > 0.8
        if self._sweep:
            columns = columns[np.argsort(-expectation.overall[columns])[:MOST_CHANNELS]]
        self._columns, self._overall = columns, expectation.overall[columns]
        self._weight = WEIGHT / np.sqrt(np.clip(expectation.usually_heard, 1, len(columns)))

        level, chance = expectation.level, HEARD_AGAIN * expectation.chance
        lower = GAINS[GAINS <= 0]
        silences = np.array([np.log1p(-chance * expectation.audible(level, g)) for g in lower])
        self._silences = np.minimum(np.arange(len(GAINS)), len(lower) - 1)
        self._if_silent = silences.reshape(-1, silences.shape[2]).T[columns].copy()
        self._all_silent = self._if_silent.sum(axis=0)
        level, chance = level.T[columns], chance.T[columns]
        precision = expectation.spread[columns, None] ** -2
        # The first column sums the precisions; the others are the zones'.
        self._weighted = np.hstack([precision, level * precision])
        self._if_heard = np.log(chance + 0.02) - level**2 * precision / 2

    def likelihoods(self, levels: Floats, trusted: Flags) -> Floats:
        """A row a scan and a column a gain. `levels` has the survey's channels."""
        raised = np.subtract(levels.take(self._columns, 1), self.expectation.floor, dtype=float)
        masked = ~trusted.take(self._columns)
        heard = np.isfinite(raised) & ~masked
        raised = np.where(heard, raised, 0)
        if self._sweep:
            # A retuned channel is far off, and would pull the mean along until it is masked.
            errors = raised - self._overall
            median = np.sort(errors, axis=1)[:, errors.shape[1] // 2, None]
            raised = self._overall + errors.clip(median - OUTLIER, median + OUTLIER)
            raised *= heard
        used: slice | Ints = slice(None)
        if self._if_silent.size > SMALL_TABLE:
            used = np.flatnonzero(heard.any(axis=0) | masked)
        hearings, weighted = heard[:, used].astype(float), self._weighted[used]
        counts, sums = hearings @ weighted, raised[:, used] @ weighted
        # The normal log likelihood is a quadratic in the gain.
        precision, excess = counts[:, :1], sums[:, :1] - counts[:, 1:]
        fit = hearings @ self._if_heard[used] + sums[:, 1:]
        silence = self._all_silent - (hearings + masked[used]) @ self._if_silent[used]
        scores = silence.reshape(len(fit), -1, fit.shape[1]).take(self._silences, 1)
        scores += fit[:, None] + excess[:, None] * GAINS[:, None]
        evidence = np.maximum.reduce(scores, 2) - precision * (GAINS**2 / 2)
        evidence *= self._weight * (precision > 0)
        against = np.maximum.reduce(evidence, 1, keepdims=True) - evidence
        # A heavy tail, so that a few odd scans cannot decide.
        likelihoods: Floats = (1 + against) ** -STRIDE * self._bias
        return likelihoods

    def corrected(self, levels: Floats, gains: Floats) -> Floats:
        """The levels as the survey's receiver would have heard them."""
        expectation, shifts = self.expectation, gains.astype(np.float32)[:, None]
        corrected: Floats = levels - shifts
        if self._sweep and min(gains.tolist()) < -1:
            low = np.flatnonzero(gains < -1)
            # A sweep always hears a steady channel, unless that has sunk below its range.
            usual = expectation.floor + np.minimum(expectation.overall, -shifts[low])
            sunk = (
                np.isnan(corrected[low]) & self._steady & (expectation.overall < -2 * shifts[low])
            )
            corrected[low] = np.where(sunk, usual, corrected[low])
        return corrected


class GainFilter:
    """One device's belief about its gain."""

    def __init__(self, model: GainModel) -> None:
        self._model, self._due = model, 0
        self._believe(model.prior)

    def follow(self, levels: Floats, trusted: Flags) -> Floats:
        """The gain at each of the device's next scans."""
        model, due, gains = self._model, self._due, np.full(len(levels), self.gain)
        self._due = (due - len(levels)) % STRIDE
        if len(sample := levels[due::STRIDE]):
            likelihoods = in_chunks(lambda chunk: model.likelihoods(chunk, trusted), sample)
            beliefs = forward(self._belief, [model.step] * len(sample), likelihoods)
            gains[due:] = (beliefs @ GAINS).repeat(STRIDE)[: len(levels) - due]
            self._believe(beliefs[-1].copy())
        return gains

    def loosen(self) -> None:
        """After a break the device may be carried differently."""
        self._believe((self._belief + self._model.prior) / 2)
        self._due = 0

    def start_at(self, gain: float) -> None:
        self._believe(np.maximum(1 - np.abs(GAINS - gain) / (GAINS[1] - GAINS[0]), 1e-9))

    def _believe(self, belief: Floats) -> None:
        self._belief, self.gain = belief, float(belief @ GAINS)
