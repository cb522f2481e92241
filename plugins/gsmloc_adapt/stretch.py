"""One device's scans between two reviews: every answer, and a sample of the levels."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from gsmloc_adapt.monitor import SAMPLE
from gsmloc_core import Observed
from gsmloc_core.toolkit import UNLABELLED, Flags, Floats, Ints

NEIGHBOURS = 4
"""Scans on each side that vote on a scan's zone."""
SUPPORT = 0.45
"""The least mean probability, over those scans, of a zone that is taken as the label."""


class Stretch:
    """Which scans are sampled depends on their count alone, not on how blocks were cut."""

    def __init__(self, length: int, width: int) -> None:
        step = -(-length // SAMPLE)
        self._rows = range((length - 1) % step, length, step)
        self._seen = self._sampled = 0
        self._answers: Ints = np.empty(length, dtype=np.intp)
        self._chances: Floats = np.empty(length)
        self.levels: Floats = np.empty((len(self._rows), width), dtype=np.float32)
        """The sample, as it was heard, over the survey's channels."""
        self.gains: Floats = np.empty(len(self._rows))

    def __len__(self) -> int:
        return self._seen

    def sample(self, levels: Floats, gains: Floats) -> list[int]:
        """Take in a block before it is answered. Returns its rows that join the sample."""
        taken = slice(self._sampled, bisect_left(self._rows, self._seen + len(levels)))
        rows, self._sampled = [row - self._seen for row in self._rows[taken]], taken.stop
        if rows:
            self.levels[taken], self.gains[taken] = levels[rows], gains[rows]
        return rows

    def add(self, observed: Observed) -> None:
        answers, probabilities = observed.answers, observed.probabilities
        start, count = self._seen, len(answers)
        self._seen += count
        self._answers[start : self._seen] = answers
        # A zone without a survey is no class, and gets no vote.
        classes = np.minimum(answers, probabilities.shape[1] - 1)
        chances = probabilities[np.arange(count), classes] * (classes == answers)
        self._chances[start : self._seen] = chances

    def known(self) -> Flags:
        """Which of the sampled scans were not "unknown"."""
        known: Flags = ~np.isnan(self._chances[list(self._rows)])
        return known

    def labels(self) -> Ints:
        """Each sampled scan's zone by its neighbours' vote, or -1 if that is unsure."""
        width = min(2 * NEIGHBOURS + 1, self._seen)
        windows = (np.array(self._rows) - NEIGHBOURS).clip(0, self._seen - width)[
            :, None
        ] + np.arange(width)
        answers, chances = self._answers[windows], np.nan_to_num(self._chances[windows])
        votes = ((answers[:, :, None] == answers[:, None]) * chances[:, None]).sum(axis=2)
        winners = answers[np.arange(len(windows)), votes.argmax(axis=1)]
        sure = self.known() & (votes.max(axis=1) > SUPPORT * width)
        return np.where(sure, winners, UNLABELLED)
