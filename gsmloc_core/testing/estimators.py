"""The contracts of transforms and classifiers."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from gsmloc_core.basics.arrays import Floats
from gsmloc_core.model.file import read_model
from gsmloc_core.model.model import Model
from gsmloc_core.model.pipeline import Pipeline
from gsmloc_core.plugin.estimator import unfitted
from gsmloc_core.plugin.recipe import Recipe, Stage
from gsmloc_core.testing.contract import Contract, stored
from gsmloc_core.testing.toy import ZONES, toy_survey, toy_walk
from gsmloc_core.training import TrainingSet, build_pipeline

ROUNDING = 1e-3
"""Matrix products round differently for blocks of different sizes."""


class _StageContract(Contract):
    after: ClassVar[tuple[str, ...]] = ()
    """Transforms that must come first, such as one that fills in NaN."""
    accuracy = 0.9
    """The least share of the toy walk to get right."""
    _model: ClassVar[tuple[str, Model] | None] = None

    def recipe(self) -> Recipe:
        raise NotImplementedError

    def output(self, pipeline: Pipeline, levels: Floats) -> Floats:
        raise NotImplementedError

    @property
    def model(self) -> Model:
        """Trained once for all of a class's tests."""
        last = vars(type(self)).get("_model")
        if not last or last[0] != self.name:
            type(self)._model = last = self.name, self.train(self.recipe())
        return last[1]

    @property
    def walk(self) -> Floats:
        return toy_walk().aligned(self.model.channels)

    def assert_finds_rooms(self, model: Model) -> None:
        walk = toy_walk()
        walk = walk[np.isin(walk.zones, model.zones)]
        best = model.pipeline.predict_proba(walk.aligned(model.channels)).argmax(axis=1)
        right = np.mean(np.array(model.zones)[best] == walk.zones)
        assert right >= self.accuracy, f"only {right:.0%} right on an easy site"

    def test_finds_the_rooms_of_an_easy_site(self) -> None:
        self.assert_finds_rooms(self.model)

    def test_takes_two_zones_and_unlabelled_scans(self) -> None:
        survey = toy_survey(ZONES[:2])
        survey.zones[::4] = ""
        self.assert_finds_rooms(self.train(self.recipe(), survey))

    def test_the_constructor_only_stores_its_options(self) -> None:
        stage = self.create()
        assert unfitted(stage).get_params() == stage.get_params()
        assert not [name for name in vars(stage) if name.endswith("_")], "learn in `fit` alone"

    def test_fitting_is_deterministic_and_leaves_its_input_alone(self) -> None:
        survey, walk = TrainingSet.of(toy_survey()), self.walk
        surveyed, walked = survey.scans.levels.copy(), walk.copy()
        pipeline = survey.fit(build_pipeline(self.recipe(), self.registry))
        pipeline.sharpness = self.model.pipeline.sharpness
        again = self.output(pipeline, walk)
        np.testing.assert_array_equal(survey.scans.levels, surveyed, "`fit` changed X")
        np.testing.assert_array_equal(walk, walked, "using it changed X")
        first = self.output(self.model.pipeline, walk)
        np.testing.assert_allclose(again, first, atol=1e-6, err_msg="seed every random generator")

    def test_a_scan_alone_gives_the_same_as_in_a_block(self) -> None:
        pipeline, walk = self.model.pipeline, self.walk[::10]
        alone = np.concatenate([self.output(pipeline, scan[None]) for scan in walk])
        np.testing.assert_allclose(alone, self.output(pipeline, walk), ROUNDING, ROUNDING)

    def test_works_the_same_after_saving(self) -> None:
        restored = read_model(stored(self.model), self.registry, "the saved model").pipeline
        np.testing.assert_allclose(
            self.output(restored, self.walk), self.output(self.model.pipeline, self.walk), atol=1e-6
        )

    def test_takes_scans_unlike_the_survey(self) -> None:
        width = len(self.model.channels)
        odd = np.repeat(np.array([[np.nan], [-140], [-10]], dtype=np.float32), width, axis=1)
        probabilities = self.model.pipeline.predict_proba(odd)
        assert np.isfinite(probabilities).all(), "a silent, faint or loud scan gave NaN or infinity"


class TransformContract(_StageContract):
    kind = "transform"

    def recipe(self) -> Recipe:
        return Recipe(Stage("toy"), tuple(map(Stage.parse, [*self.after, self.name])))

    def output(self, pipeline: Pipeline, levels: Floats) -> Floats:
        return pipeline.features(levels)

    def test_gives_a_row_of_floats_for_each_scan(self) -> None:
        features = self.output(self.model.pipeline, self.walk)
        assert features.ndim == 2
        assert len(features) == len(self.walk)
        assert features.dtype.kind == "f"
        assert not np.isinf(features).any(), "use NaN for what is not heard"


class ClassifierContract(_StageContract):
    kind = "classifier"

    def recipe(self) -> Recipe:
        return Recipe(Stage.parse(self.name), tuple(map(Stage.parse, self.after)))

    def output(self, pipeline: Pipeline, levels: Floats) -> Floats:
        return pipeline.predict_proba(levels)

    def test_gives_a_probability_for_each_class(self) -> None:
        np.testing.assert_array_equal(self.model.pipeline.classes_, range(len(ZONES)))
        assert_probabilities(
            self.output(self.model.pipeline, self.walk), len(self.walk), len(ZONES)
        )

    def test_is_familiar_if_present_accepts_the_site(self) -> None:
        _, familiar = self.model.pipeline.judge(self.walk)
        if familiar is not None:
            assert (familiar.shape, familiar.dtype.kind) == ((len(self.walk),), "b")
            assert familiar.mean() >= 0.9, "it takes the surveyed rooms for unknown"

    def test_refit_if_present_changes_channels_in_a_copy(self) -> None:
        if not self.model.can_refit:
            return
        before = self.output(self.model.pipeline, self.walk)
        walk, kept = toy_walk(), self.model.channels[2:]
        labels = np.array([self.model.zones.index(zone) for zone in walk.zones])
        for channels, rows in (kept, slice(0)), ((*kept, "new"), slice(None, None, 3)):
            refitted = self.model.refit(channels, walk.aligned(channels)[rows], labels[rows])
            self.assert_finds_rooms(refitted)
        after = self.output(self.model.pipeline, self.walk)
        np.testing.assert_array_equal(after, before, "`refit` changed the shared classifier")


def assert_probabilities(values: Any, rows: int, columns: int) -> None:
    assert values.shape == (rows, columns)
    assert (values >= 0).all(), "a probability is negative or NaN"
    np.testing.assert_allclose(values.sum(axis=1), 1, atol=ROUNDING, err_msg="rows must sum to 1")
