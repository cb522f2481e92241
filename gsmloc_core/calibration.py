"""What training learns for the trackers: summaries of scans that the classifier had not seen."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gsmloc_core.arrays import Floats, Ints

DEFAULT_PERIOD = 1.0
"""Seconds between scans that have no times."""


@dataclass(frozen=True)
class HeldOut:
    """Answers for labelled scans that the classifier did not train on, in time order.

    `labels` index `zones`, which starts with the classifier's classes. Any further zones come
    from surveys that only calibrate.
    """

    zones: tuple[str, ...]
    probabilities: Floats
    labels: Ints
    times: Floats
    devices: Ints


@dataclass(frozen=True)
class Calibration:
    """Stored with the model, so it holds statistics only: no scans, times or devices."""

    zones: tuple[str, ...]
    confusion: Ints
    """How often a scan from each of `zones` (rows) was given each class (columns)."""
    period: float = DEFAULT_PERIOD
    """The survey's usual seconds between scans."""

    @classmethod
    def of(cls, held_out: HeldOut) -> Calibration:
        confusion = np.zeros((len(held_out.zones), held_out.probabilities.shape[1]), np.int32)
        np.add.at(confusion, (held_out.labels, held_out.probabilities.argmax(axis=1)), 1)
        steps = np.diff(held_out.times[np.argsort(held_out.devices, kind="stable")])
        steps = steps[steps > 0]
        period = round(float(np.median(steps)), 3) if steps.size else DEFAULT_PERIOD
        return cls(held_out.zones, confusion, max(period, 0.001))

    @property
    def classes(self) -> int:
        return int(self.confusion.shape[1])

    @property
    def accuracy(self) -> float | None:
        """The share of held-out scans put in the right class; None if none could be held out."""
        total = self.confusion[: self.classes].sum()
        return float(np.trace(self.confusion) / total) if total else None
