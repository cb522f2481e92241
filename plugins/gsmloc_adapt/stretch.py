"""One device's scans between two reviews: every answer, and a sample of the levels."""

from __future__ import annotations

import numpy as np

from gsmloc_adapt.monitor import SAMPLE
from gsmloc_core import UNKNOWN, UNLABELLED, Flags, Floats, Ints, Observed, ScanTable

NEIGHBOURS = 4
"""Scans on each side that vote on a scan's zone."""
SUPPORT = 0.45
"""The least mean probability, over those scans, of a zone that is taken as the label."""


class Stretch:
    """Which scans are sampled depends on their count alone, not on how blocks were cut."""

    def __init__(self, length: int) -> None:
        self._step = -(-length // SAMPLE)
        self._first = (length - 1) % self._step
        self._seen = 0
        self._samples: list[ScanTable] = []
        self._answers: Ints = np.empty(length, dtype=np.intp)
        self._chances: Floats = np.empty(length)

    def __len__(self) -> int:
        return self._seen

    def add(self, observed: Observed) -> None:
        answers, probabilities = observed.answers, observed.probabilities
        start, count = self._seen, len(answers)
        self._seen += count
        self._answers[start : self._seen] = answers
        classes = np.minimum(answers, probabilities.shape[1] - 1)
        chances = probabilities[np.arange(count), classes]
        # A zone without a survey is no class, and gets no vote.
        self._chances[start : self._seen] = chances * (classes == answers)
        if (first := (self._first - start) % self._step) < count:
            self._samples.append(observed.scans[np.arange(first, count, self._step)])

    def scans(self) -> ScanTable:
        return ScanTable.concat(self._samples)

    def known(self) -> Flags:
        """Which of the sampled scans were not "unknown"."""
        known: Flags = self._answers[self._first :: self._step] != UNKNOWN
        return known

    def labels(self) -> Ints:
        """Each sampled scan's zone by its neighbours' vote, or -1 if that is unsure."""
        rows = np.arange(self._first, self._seen, self._step)
        width = min(2 * NEIGHBOURS + 1, self._seen)
        windows = (rows - NEIGHBOURS).clip(0, self._seen - width)[:, None] + np.arange(width)
        answers, chances = self._answers[windows], np.nan_to_num(self._chances[windows])
        votes = ((answers[:, :, None] == answers[:, None]) * chances[:, None]).sum(axis=2)
        winners = answers[np.arange(len(rows)), votes.argmax(axis=1)]
        sure = self.known() & (votes.max(axis=1) > SUPPORT * width)
        return np.where(sure, winners, UNLABELLED)
