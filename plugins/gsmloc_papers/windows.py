"""Models trained on a survey's first days, and their accuracy on each day after."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from gsmloc_core import InputError, Pipeline, ScanTable
from gsmloc_core.launcher import counted
from gsmloc_core.toolkit import TrainingSet, canonical, unfitted

log = logging.getLogger("gsmloc")


@dataclass(frozen=True)
class Day:
    scans: int
    accuracy: float


@dataclass(frozen=True)
class Curve:
    days: int
    trained_until: str
    training_scans: int
    by_day: dict[str, Day]


def measure_windows(
    pipeline: Pipeline,
    surveys: TrainingSet,
    later: ScanTable | None,
    windows: Iterable[int],
    progress: Callable[[int, int], None],
) -> list[Curve]:
    """A window counts the days (in UTC) that have labelled scans. Scans without a time sit out."""
    scans = surveys.scans
    surveyed = np.unique(_days(scans)[(scans.zones != "") & ~np.isnan(scans.times)])
    if not surveyed.size:
        raise InputError("the surveys have no times; import scans with a time column")
    tests = ScanTable.concat([scans, later] if later else [scans])
    tests = tests[(tests.zones != "") & ~np.isnan(tests.times)]
    curves, skipped = [], []
    for done, days in enumerate(windows := sorted(set(windows))):
        progress(done, len(windows))
        try:
            if days > len(surveyed):
                raise InputError(f"the surveys cover {counted(len(surveyed), 'day')}")
            curves.append(_curve(pipeline, scans, tests, days, surveyed[days - 1]))
        except InputError as error:
            skipped.append(f"no window of {counted(days, 'day')}: {error}")
    if not curves:
        raise InputError(f"{skipped[0]}; survey more days, or name a SOURCE of later scans")
    for reason in skipped:
        log.warning("%s", reason)
    return curves


def _curve(
    pipeline: Pipeline, scans: ScanTable, tests: ScanTable, days: int, last: np.datetime64
) -> Curve:
    after = tests[_days(tests) > last]
    if not len(after):
        raise InputError(f"nothing was recorded after {last} to test on")
    window = TrainingSet.of(scans[_days(scans) <= last])
    answers = window.fit(unfitted(pipeline)).predict(after.aligned(window.scans.channels))
    numbers = {canonical(zone): number for number, zone in enumerate(window.zones)}
    right = answers == np.array([numbers.get(canonical(zone), -1) for zone in after.zones])
    names, which, counts = np.unique(_days(after), return_inverse=True, return_counts=True)
    shares = np.bincount(which, right) / counts
    by_day = map(Day, counts.tolist(), shares.tolist())
    return Curve(
        days, str(last), len(window.labels), dict(zip(map(str, names), by_day, strict=True))
    )


def _days(scans: ScanTable) -> np.typing.NDArray[np.datetime64]:
    return scans.times.astype("datetime64[s]").astype("datetime64[D]")
