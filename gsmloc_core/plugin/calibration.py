"""What training learns for the trackers: summaries of scans that the classifier had not seen."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gsmloc_core.basics.arrays import Flags, Floats, Ints, softmax
from gsmloc_core.data.clock import DEFAULT_PERIOD, elapsed_of, usual_period

BALANCE = 0.6
"""How far calibration discounts the zones' shares of the survey, from 0 (not at all) to 1."""
FIT_CELLS = 40_000
"""Three numbers are fitted, so a sample of this many probabilities is plenty."""
PSEUDO_COUNT = 5.0


@dataclass(frozen=True, eq=False)
class TemperatureScaling:
    """Finds the factor on held-out logits that leaves their softmax the least log loss."""

    logits: Floats
    labels: Ints
    floor: float
    """Added to each probability, so that a few hopeless scans cannot decide."""
    weights: Floats | None = None
    shrinkage: float = 0.0
    """The weight of a penalty that draws the factor towards 1."""

    def best(self, factors: Iterable[float], bias: Floats | float = 0.0) -> float:
        """The first wins a tie."""
        return float(min(factors, key=lambda factor: self.loss(factor, bias)))

    def loss(self, factor: float, bias: Floats | float = 0.0) -> float:
        right = softmax(self.logits * factor + bias)[np.arange(len(self.labels)), self.labels]
        fit = np.average(np.log(right + self.floor), weights=self.weights)
        return float(self.shrinkage * np.log(factor) ** 2 - fit)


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
    """Stored with the model, so it holds statistics only: no scans, times or devices.

    The fields' names are part of the model's format. A new one needs a default for older models.
    """

    zones: tuple[str, ...]
    confusion: Ints
    """How often a scan from each of `zones` (rows) was given each class (columns)."""
    period: float = DEFAULT_PERIOD
    """The survey's mean seconds between scans."""
    offset: float = 1e-6
    sharpness: float = 1.0
    tilt: float = 0.0
    """With `offset` and `sharpness`, the coefficients of `curve`."""
    persistence: float = 0.5
    """The correlation between the classifier's errors on neighbouring scans."""
    stays: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    """For each of `zones`: the visits that were walked into and out of, and their mean seconds."""
    pseudo_count: float = PSEUDO_COUNT
    """Scans added to each class's share, for the sake of those that were never held out."""
    visit: float | None = None
    """The mean seconds of the survey's visits, however they ended."""

    @classmethod
    def of(cls, held_out: HeldOut) -> Calibration:
        order = np.argsort(held_out.devices, kind="stable")
        labels, times = held_out.labels[order], held_out.times[order]
        probabilities = held_out.probabilities[order]
        zones, classes = len(held_out.zones), probabilities.shape[1]
        confusion = np.zeros((zones, classes), np.int32)
        np.add.at(confusion, (labels, probabilities.argmax(axis=1)), 1)
        if not (labels < classes).any():
            return cls(held_out.zones, confusion)

        elapsed = elapsed_of(times, held_out.devices[order])
        steps = elapsed[1:]
        unbroken = np.isfinite(steps)
        visits = np.cumsum(np.append(False, ~unbroken | (np.diff(labels) != 0)))
        timed = ~np.isnan(np.diff(times))
        seconds = np.where(unbroken, steps, 0)
        curve = _fit_curve(
            probabilities, labels, _shares(confusion, PSEUDO_COUNT), int(visits[-1]) + 1
        )
        return cls(
            held_out.zones,
            confusion,
            usual_period(elapsed),
            *curve,
            _persistence(probabilities, labels, visits),
            _stays(labels, np.cumsum(np.append(0, seconds)), unbroken & timed, zones),
            visit=round(float(seconds.sum() / (visits[-1] + 1)), 1),
        )

    @property
    def classes(self) -> int:
        return int(self.confusion.shape[1])

    @property
    def accuracy(self) -> float | None:
        """The share of held-out scans put in the right class; None if none could be held out."""
        total = self.confusion[: self.classes].sum()
        return float(np.trace(self.confusion) / total) if total else None

    def curve(self) -> Callable[[Floats], Floats]:
        """A function that makes the classifier's probabilities as sure as they deserve to be."""
        weights = _shares(self.confusion, self.pseudo_count) ** self.tilt
        return partial(_curve, self.offset, self.sharpness, weights)


def _shares(confusion: Ints, pseudo_count: float) -> Floats:
    """Each class's scans against the mean."""
    counts = confusion[: confusion.shape[1]].sum(axis=1) + pseudo_count
    shares: Floats = counts / counts.mean()
    return shares


def _curve(offset: float, sharpness: float, weights: Floats, probabilities: Floats) -> Floats:
    curved: Floats = np.add(probabilities, offset, dtype=np.float64)
    curved **= sharpness
    curved *= weights
    curved /= np.add.reduce(curved, 1, keepdims=True)
    return curved


def _fit_curve(
    probabilities: Floats, labels: Ints, shares: Floats, visits: int
) -> tuple[float, float, float]:
    """The offset, sharpness and tilt with the least log loss, found on a grid."""
    rows = np.flatnonzero(labels < len(shares))
    rows = np.random.default_rng(0).permutation(rows)[: max(FIT_CELLS // len(shares), 200)]
    sample, truth = probabilities[rows], labels[rows]
    # A few visits can all be right, or all wrong, by luck: then stay near the classifier.
    shrinkage, log_shares = 0.1 / visits, np.log(shares)

    def best_for(offset: float) -> tuple[float, tuple[float, float, float]]:
        logits = np.log(np.add(sample, offset, dtype=np.float64))
        scaling = TemperatureScaling(logits, truth, 1e-4, shares[truth] ** -BALANCE, shrinkage)

        def loss(sharpness: float, tilt: float) -> float:
            penalty = shrinkage * (tilt + BALANCE / 2) ** 2
            return scaling.loss(sharpness, tilt * log_shares) + penalty

        rough = scaling.best(2 ** (np.arange(-10, 8) / 2), -BALANCE / 2 * log_shares)
        tilt = float(min(np.arange(-4, 3) / 4, key=partial(loss, rough)))
        sharpness = scaling.best(rough * 2 ** (np.arange(-2, 3) / 6), tilt * log_shares)
        return loss(sharpness, tilt), (offset, sharpness, tilt)

    return min(map(best_for, (1e-20, 1e-6, 1e-3, 3e-2)))[1]


def _persistence(probabilities: Floats, labels: Ints, visits: Ints) -> float:
    """How the log odds correlate about their zone's mean, a few scans apart in a visit."""
    odds = np.log(probabilities + 1e-3, dtype=np.float32)
    odds -= odds.mean(axis=1, keepdims=True)
    for label in np.unique(labels):
        rows = labels == label
        odds[rows] -= odds[rows].mean(axis=0)
    products = np.concatenate(
        [
            np.einsum("ij,ij->i", odds[lag:], odds[:-lag])[visits[lag:] == visits[:-lag]]
            for lag in (2, 4, 8)
        ]
    )
    variance = np.einsum("ij,ij->i", odds, odds).mean()
    if len(products) < 100 or variance < 1e-6:
        return Calibration.persistence
    return round(float(products.mean() / variance), 3)


def _stays(labels: Ints, times: Floats, unbroken: Flags, zones: int) -> Floats:
    """A survey made room by room says nothing about stays; one that was walked does."""
    ends = np.flatnonzero(~unbroken | (np.diff(labels) != 0))
    whole = unbroken[ends[:-1]] & unbroken[ends[1:]]
    visited = labels[ends[1:]][whole]
    visits = np.bincount(visited, minlength=zones)
    seconds = np.bincount(visited, np.diff(times[ends + 1])[whole], zones)
    return np.column_stack([visits, np.round(seconds / np.maximum(visits, 1), 1)])
