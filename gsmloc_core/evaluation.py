"""Scores answers against the truth."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from gsmloc_core.basics.arrays import Flags, Floats, Ints, Names
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import Spellings, natural_key
from gsmloc_core.data.clock import Clock
from gsmloc_core.data.scans import ScanTable, respelled, rows_by_name
from gsmloc_core.engine.engine import Engine


@dataclass(frozen=True, eq=False)
class Trace:
    """The true, raw and tracked zone of each scan. "" is unlabelled, or unknown."""

    times: Floats
    devices: Names
    truth: Names
    raw: Names
    tracked: Names
    confidence: Floats

    @classmethod
    def of(cls, engine: Engine, blocks: Iterable[ScanTable]) -> Trace:
        """Track labelled scans. The engine never sees the labels."""
        spelling = Spellings(engine.graph.names)
        traces = []
        for scans in blocks:
            found = engine.track(scans.with_zones(""))
            truth = respelled(scans.zones, spelling)
            traces.append(
                cls(
                    scans.times,
                    scans.devices,
                    truth,
                    found.raw_zones,
                    found.zones,
                    found.confidence,
                )
            )
        return cls.concat(traces)

    @classmethod
    def concat(cls, traces: list[Trace]) -> Trace:
        if not traces:
            raise InputError("there are no scans to evaluate")
        return cls(*(np.concatenate([getattr(t, f.name) for t in traces]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: slice | Ints | Flags) -> Trace:
        return Trace(*(getattr(self, each.name)[rows] for each in fields(self)))


@dataclass(frozen=True)
class Accuracy:
    """Shares of labelled scans given the right zone. "Unknown" counts as wrong."""

    scans: int
    raw: float
    tracked: float

    @classmethod
    def of(cls, trace: Trace) -> Accuracy:
        raw, tracked = (float(np.mean(each == trace.truth)) for each in (trace.raw, trace.tracked))
        return cls(len(trace), raw, tracked)


@dataclass(frozen=True)
class Switching:
    """How steady and how prompt one column of answers is."""

    switches: int
    """Changes of answer between a device's successive labelled scans."""
    false_switches: int
    """Changes to a wrong answer."""
    false_switches_per_hour: float | None
    delay_seconds: float | None
    """The median time from entering a zone to the first answer that says so."""
    missed: int
    """Entries that no answer caught before the device moved on."""


@dataclass(frozen=True)
class Evaluation:
    accuracy: Accuracy
    unknown: float
    true_switches: int
    raw: Switching
    tracked: Switching
    by_zone: dict[str, Accuracy]
    by_day: dict[str, Accuracy]
    """Days in UTC."""
    confusion: dict[str, dict[str, int]]
    """True zone, then tracked answer ("" for unknown), then count."""

    @classmethod
    def of(cls, trace: Trace) -> Evaluation:
        labelled = trace[trace.truth != ""]
        if not len(labelled):
            raise InputError("no scan has a zone to compare with; use a file with a zone column")
        zones = rows_by_name(labelled.truth)
        zones = {name: zones[name] for name in sorted(zones, key=natural_key)}
        timed = labelled[~np.isnan(labelled.times)]
        days = rows_by_name(timed.times.astype("datetime64[s]").astype("datetime64[D]").astype(str))
        walks = list(_walks(trace))
        return cls(
            Accuracy.of(labelled),
            float(np.mean(labelled.tracked == "")),
            sum(len(_changes(walk.truth)) for walk, _ in walks),
            _switching(walks, "raw"),
            _switching(walks, "tracked"),
            {name: Accuracy.of(labelled[rows]) for name, rows in zones.items()},
            {day: Accuracy.of(timed[days[day]]) for day in sorted(days)},
            {name: dict(Counter(labelled.tracked[rows])) for name, rows in zones.items()},
        )


def _walks(trace: Trace) -> Iterator[tuple[Trace, Floats]]:
    """Each device's labelled scans, with the seconds that led up to each (infinite after a gap)."""
    for rows in rows_by_name(trace.devices).values():
        clock, walk = Clock(), trace[rows]
        elapsed = np.abs([clock.tick(time) for time in walk.times.tolist()])
        elapsed[np.isnan(walk.times)] = np.nan
        labelled = np.flatnonzero(walk.truth != "")
        if labelled.size:
            starts = np.concatenate([[0], labelled[:-1] + 1])
            yield walk[labelled], np.add.reduceat(elapsed[: labelled[-1] + 1], starts)


def _changes(zones: Names) -> Ints:
    return np.flatnonzero(zones[1:] != zones[:-1]) + 1


def _switching(walks: list[tuple[Trace, Floats]], column: str) -> Switching:
    switches = false_switches = missed = 0
    seconds, delays = 0.0, []
    for walk, elapsed in walks:
        answers = getattr(walk, column)
        right, changes = answers == walk.truth, _changes(answers)
        switches += len(changes)
        false_switches += int(np.count_nonzero(~right[changes] & ~np.isinf(elapsed[changes])))
        seconds += float(elapsed[np.isfinite(elapsed)].sum())
        for entry, leaving in pairwise([*_changes(walk.truth), len(walk)]):
            if np.isinf(elapsed[entry]):
                continue  # It was carried here unseen: no entry to be late for.
            if not right[entry:leaving].any():
                missed += 1
                continue
            caught = entry + int(right[entry:leaving].argmax())
            if math.isfinite(delay := float(walk.times[caught] - walk.times[entry])):
                delays.append(delay)
    return Switching(
        switches,
        false_switches,
        false_switches * 3600 / seconds if seconds else None,
        round(float(np.median(delays)), 3) if delays else None,
        missed,
    )
