"""Whether a retrained model is clearly worse than the one in use.

A scan is fair to both if both learned from it, or if neither did: the old model because the scan
came later, and the new one because it is answered as it was when held out.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from gsmloc_core.basics.arrays import UNLABELLED, Flags, Ints, above_floor
from gsmloc_core.basics.errors import SiteError
from gsmloc_core.basics.names import canonical
from gsmloc_core.data.coverage import Coverage
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.model.model import Model
from gsmloc_core.model.validation import thinned
from gsmloc_core.training.dataset import TrainingSet

MOST_COMPARED = 3_000
FEW_SCANS = 10
SHRUNK = 0.25
"""A zone with less than this share of the old model's scans has lost most of what was known."""
SITE_DROP, ZONE_DROP = 0.1, 0.4
"""To lose this share of the right answers is clearly worse: in all zones together, and in one."""
SIGMAS = 3
CLEAR_GAIN = 0.05


@dataclass(frozen=True)
class ZoneComparison:
    zone: str
    old_scans: int
    new_scans: int
    """How many each model learned from; 0 if it lacks the zone."""
    compared: int = 0
    old_accuracy: float | None = None
    new_accuracy: float | None = None


@dataclass(frozen=True)
class Comparison:
    compared: int
    old_accuracy: float | None
    new_accuracy: float | None
    zones: tuple[ZoneComparison, ...]
    objections: tuple[str, ...] = ()
    """Why the new model is clearly worse; empty if it is not."""


class WorseModelError(SiteError):
    """Retraining gave a clearly worse model, so the old one stays."""

    def __init__(self, comparison: Comparison, number: int, site: str) -> None:
        super().__init__(
            f"kept model {number}, since the new one {', and '.join(comparison.objections)}; "
            f"correct or add to the surveys, or run `gsmloc train {site} --force`"
        )
        self.comparison = comparison


def compare(
    old: Model,
    new: Model,
    scans: ScanTable,
    surveys: TrainingSet,
    held_out: Ints,
    *,
    trained_here: bool,
) -> Comparison:
    """`new` learned from `surveys`, made of `scans`, and gave the answers `held_out`."""
    numbers = {canonical(zone): at for at, zone in enumerate(new.zones)}
    as_new = np.array([numbers.get(canonical(zone), UNLABELLED) for zone in old.zones])
    later, recognised = _later_scans(old, as_new, surveys)
    has_surveys = trained_here or recognised
    if not has_surveys:
        later[:] = True

    labels = surveys.labels
    fair = np.isin(labels, as_new[as_new != UNLABELLED]) & ~(later & (held_out == UNLABELLED))
    rows = thinned(labels, np.flatnonzero(fair), MOST_COMPARED)
    sample = scans[surveys.rows[rows]]
    old_answers = as_new[_answers(old, sample)]
    new_answers = np.where(later[rows], held_out[rows], _answers(new, sample))
    # To answer with a zone that has since been merged or removed is neither right nor wrong.
    judged = old_answers != UNLABELLED
    truth = labels[rows][judged]
    right = np.array([old_answers[judged] == truth, new_answers[judged] == truth])

    old_scans = dict(zip(as_new.tolist(), old.spectra.counts.tolist(), strict=True))
    zones = [
        ZoneComparison(zone, old_scans.get(at, 0), count, *_figures(right[:, truth == at]))
        for at, (zone, count) in enumerate(zip(new.zones, new.spectra.counts.tolist(), strict=True))
    ]
    zones += [
        ZoneComparison(old.zones[at], int(old.spectra.counts[at]), 0)
        for at in np.flatnonzero(as_new == UNLABELLED)
    ]
    comparison = Comparison(*_figures(right), tuple(zones))
    objections = list(_gaps(comparison, old, surveys, has_surveys))
    if _settings(old) == _settings(new):  # Whoever leaves a channel out accepts the cost.
        learned = ~later[rows][judged]
        before, now = (np.bincount(truth, hits & learned, len(new.zones)) for hits in right)
        forgotten = set(compress(new.zones, now < (1 - ZONE_DROP) * before))
        objections += _falls(comparison, old, forgotten)
    return replace(comparison, objections=tuple(objections))


def _later_scans(old: Model, as_new: Ints, surveys: TrainingSet) -> tuple[Flags, bool]:
    """The scans that surely came after the old model, and whether any of its own are here.

    A model lists no scans, but has each zone's count and mean levels, and surveys only grow at
    their end. In a zone that was edited, all count as learned, which favours the new model.
    """
    spectra, later, recognised = old.spectra, np.zeros(len(surveys.labels), dtype=bool), False
    shared = np.isin(spectra.channels, surveys.scans.channels)
    for label, count, mean in zip(as_new, spectra.counts, spectra.mean, strict=True):
        rows = np.flatnonzero(surveys.labels == label)
        if label == UNLABELLED or len(rows) < count or not shared.any():
            continue
        rows = rows[np.argsort(surveys.rows[rows])]
        levels = above_floor(surveys.scans[rows[:count]].aligned(spectra.channels), spectra.floor)
        difference = levels.mean(axis=0, dtype=np.float64) + spectra.floor - mean
        if np.abs(difference[shared]).max() < 1e-3:
            later[rows[count:]], recognised = True, True
    return later, recognised


def _gaps(
    comparison: Comparison, old: Model, surveys: TrainingSet, has_surveys: bool
) -> Iterator[str]:
    """What the old model knows and the surveys lack, which no score on them can show.

    Where some of its surveys are here, the rest were removed on purpose.
    """
    lost = [each.zone for each in comparison.zones if not each.new_scans]
    if lost and not has_surveys:
        yield f"would lose {len(lost)} of the zones, such as {lost[0]!r}, which have no survey here"
    accuracy, expected = comparison.old_accuracy, old.calibration.accuracy
    outdated = accuracy is not None and accuracy < (expected or 1) / 2

    def suffices(label: int) -> bool:
        coverage = Coverage.of(surveys.scans.times[surveys.labels == label])
        if has_surveys:
            return coverage.scans >= FEW_SCANS
        # Scans of one day are so alike that any model seems good on them.
        return coverage.need != "more scans" and (coverage.days > 1 or outdated)

    thin = [
        each
        for label, each in enumerate(comparison.zones)
        if 0 < each.new_scans < SHRUNK * each.old_scans and not suffices(label)
    ]
    if thin:
        yield (
            f"has too few scans in {len(thin)} of the zones, such as {thin[0].zone!r} "
            f"({thin[0].new_scans:,}, down from {thin[0].old_scans:,})"
        )


def _falls(comparison: Comparison, old: Model, forgotten: set[str]) -> Iterator[str]:
    """A small survey is easier to fit, so the old model's held-out figure caps its score."""
    confusion = old.calibration.confusion
    held_out = {
        canonical(zone): confusion[at, at] / total
        for at, zone in enumerate(old.zones)
        if (total := confusion[at].sum())
    }
    if fall := _fall(comparison, old.calibration.accuracy, SITE_DROP):
        yield fall
    # A model that is better overall may do worse in a zone, unless it has forgotten that zone.
    better = (comparison.new_accuracy or 0) - (comparison.old_accuracy or 0) >= CLEAR_GAIN
    falls = [
        f"{fall} in {each.zone!r}"
        for each in comparison.zones
        if (each.zone in forgotten or not better)
        and (fall := _fall(each, held_out.get(canonical(each.zone)), ZONE_DROP))
    ]
    yield from falls[:2]


def _fall(scores: Comparison | ZoneComparison, cap: float | None, least: float) -> str | None:
    if scores.old_accuracy is None or scores.new_accuracy is None:
        return None
    old, new = scores.old_accuracy, scores.new_accuracy
    chance = SIGMAS * math.sqrt(0.5 / scores.compared)  # no two shares differ by more at random
    bar = old if cap is None else min(old, cap)
    if bar - new < max(least * bar, chance):
        return None
    return f"gets {new:.1%} of {scores.compared:,} scans right against {old:.1%}"


def _figures(right: Flags) -> tuple[int, float | None, float | None]:
    old, new = right.mean(axis=1).tolist() if right.size else (None, None)
    return right.shape[1], old, new


def _answers(model: Model, scans: ScanTable) -> Ints:
    if not len(scans):
        return np.empty(0, dtype=np.intp)
    answers: Ints = model.pipeline.predict_proba(scans.aligned(model.channels)).argmax(axis=1)
    return answers


def _settings(model: Model) -> object:
    provenance = model.provenance
    return provenance.recipe, provenance.masked, provenance.inputs.partition(" ")[2]
