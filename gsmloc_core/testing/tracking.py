"""The contracts of trackers and adapters."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from unittest import SkipTest

import numpy as np

from gsmloc_core.basics.arrays import Floats
from gsmloc_core.data.estimates import Estimates
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.data.zones import ZoneGraph
from gsmloc_core.engine.engine import Engine
from gsmloc_core.model.model import Model
from gsmloc_core.plugin.contracts import Tracked, Tracker
from gsmloc_core.plugin.recipe import Recipe, Stage
from gsmloc_core.testing.contract import Contract, stored
from gsmloc_core.testing.estimators import ROUNDING, assert_probabilities
from gsmloc_core.testing.toy import ZONES, toy_walk

GRAPH = ZoneGraph(ZONES, [*pairwise(ZONES), (ZONES[0], "porch")])
"""The porch has no survey, so there are more zones than classes."""


class _EngineContract(Contract):
    accuracy = 0.8
    """The least share of the toy walk to get right."""

    @cached_property
    def model(self) -> Model:
        return self.train(Recipe(Stage("toy")))

    def engine(self, model: Model | None = None) -> Engine:
        return Engine(model or self.model, GRAPH, **{self.kind: self.create()})

    def eventful_walk(self) -> ScanTable:
        """A channel dies, another appears, some scans hear nothing, and there is a long gap."""
        walk = toy_walk(stay=100)
        walk = walk.with_channels([*walk.channels, "new"])
        walk.levels[50:, np.nansum(walk.levels + 110, axis=0).argmax()] = np.nan
        walk.levels[50:, -1] = -70
        walk.levels[[0, 120, 121]] = np.nan
        walk.times[330:] += 3_600
        return walk

    def assert_follows(self, estimates: Estimates, walk: ScanTable) -> None:
        right = np.mean(estimates.zones == walk.zones)
        assert right >= self.accuracy, f"only {right:.0%} right on an easy walk"

    def test_follows_an_easy_walk(self) -> None:
        self.assert_follows(self.engine().track(toy_walk()), toy_walk())

    def test_recovers_from_unknown_scans_gaps_and_changed_channels(self) -> None:
        walk = self.eventful_walk()
        self.assert_follows(self.engine().track(walk), walk)

    def test_how_scans_are_cut_into_blocks_does_not_matter(self) -> None:
        walk, engine = self.eventful_walk(), self.engine()
        cuts = [*range(130), 137, 400, len(walk)]
        pieces = Estimates.concat(engine.track(walk[a:b]) for a, b in pairwise(cuts))
        _assert_same(pieces, self.engine().track(walk))

    def test_devices_do_not_affect_each_other(self) -> None:
        walk, engine = self.eventful_walk(), self.engine()
        other = toy_walk(stay=100)[::-1]
        other = replace(other, times=walk.times, devices=np.full(len(walk), "other", dtype=object))
        pieces = []
        for start in range(0, len(walk), 25):
            engine.track(other[start : start + 25])
            pieces.append(engine.track(walk[start : start + 25]))
        _assert_same(Estimates.concat(pieces), self.engine().track(walk))


class TrackerContract(_EngineContract):
    kind = "tracker"

    def prepared(self) -> Tracker:
        tracker: Tracker = self.create()
        tracker.prepare(GRAPH, self.model.calibration)
        return tracker

    def hard_case(self) -> tuple[Floats, Floats]:
        """Exact zeros, a jump that the graph lacks, unknown scans, and odd spans of time."""
        probabilities = np.vstack([np.eye(len(ZONES)), [np.nan] * len(ZONES)])
        return probabilities[[3, 0, 0, 2, 2, 3, 1, 0]], np.array([1, 1, 0, 0, 1e-3, 1, 1e5, 1.0])

    def assert_sound(self, tracked: Tracked, probabilities: Floats) -> None:
        rows = len(probabilities)
        assert_probabilities(tracked.beliefs, rows, len(GRAPH))
        assert tracked.answers.shape == (rows,)
        assert set(tracked.answers.tolist()) <= set(range(len(GRAPH)))
        if tracked.confidence is not None:
            confidence = tracked.confidence[~np.isnan(probabilities[:, 0])]
            assert ((confidence >= 0) & (confidence <= 1 + ROUNDING)).all()

    def test_beliefs_are_probabilities_over_all_zones(self) -> None:
        probabilities, elapsed = self.hard_case()
        self.assert_sound(self.prepared().follow(None, probabilities, elapsed), probabilities)

    def test_leaves_its_input_alone(self) -> None:
        given = self.hard_case()
        self.prepared().follow(None, *given)
        np.testing.assert_equal(given, self.hard_case())

    def test_smooth_if_present_follows_the_walk(self) -> None:
        tracker = self.prepared()
        if getattr(type(tracker), "smooth", Tracker.smooth) is Tracker.smooth:
            raise SkipTest(f"{self.name} has no `smooth`")
        probabilities, elapsed = self.hard_case()
        self.assert_sound(tracker.smooth(probabilities, elapsed), probabilities)
        self.assert_follows(self.engine().smooth(toy_walk()), toy_walk())


class AdapterContract(_EngineContract):
    kind = "adapter"

    def test_leaves_the_shared_model_alone(self) -> None:
        before = stored(self.model)
        self.engine().track(self.eventful_walk())
        assert stored(self.model) == before, "return a new model from `review`"

    def test_leaves_the_scans_alone(self) -> None:
        self.engine().track(walk := self.eventful_walk())
        np.testing.assert_array_equal(walk.levels, self.eventful_walk().levels)

    def test_works_with_a_classifier_that_cannot_refit(self) -> None:
        walk, fixed = self.eventful_walk(), self.train(Recipe(Stage("toy-fixed")))
        self.assert_follows(self.engine(fixed).track(walk), walk)

    def test_reports_no_drift_where_nothing_changed(self) -> None:
        engine = self.engine()
        engine.track(toy_walk(stay=100))
        assert (engine.drift().changed, engine.drift().new) == ((), ())


def _assert_same(found: Estimates, expected: Estimates) -> None:
    np.testing.assert_array_equal(found.answers, expected.answers)
    np.testing.assert_allclose(found.beliefs, expected.beliefs, atol=ROUNDING)
