"""The contracts of transforms and classifiers."""

from __future__ import annotations

import inspect
from typing import Any, ClassVar
from unittest import SkipTest

import numpy as np

from gsmloc_core.basics.arrays import UNLABELLED, Floats
from gsmloc_core.model.file import read_model
from gsmloc_core.model.model import Model, Provenance, Spectra
from gsmloc_core.model.pipeline import FitContext, Pipeline
from gsmloc_core.plugin import abilities
from gsmloc_core.plugin.calibration import Calibration
from gsmloc_core.plugin.estimator import unfitted
from gsmloc_core.plugin.recipe import Recipe, Stage
from gsmloc_core.testing.contract import Contract, stored
from gsmloc_core.testing.toy import ZONES, large_survey, toy_survey, toy_walk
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

    def own_stage(self, pipeline: Pipeline) -> Any:
        return pipeline.stages[len(self.after)]

    def fitted(self, survey: TrainingSet) -> Pipeline:
        return survey.fit(build_pipeline(self.recipe(), self.registry))

    def having(self, ability: type, member: str, pipeline: Pipeline | None = None) -> Any:
        """The fitted stage. The test is skipped if it lacks this optional ability."""
        stage = self.own_stage(pipeline or self.model.pipeline)
        if not isinstance(stage, ability) or any(
            getattr(stage, member) is no for no in (None, False)
        ):
            raise SkipTest(f"{self.name} has no `{member}`")
        return stage

    def assert_survives_saving(self, model: Model, levels: Floats) -> None:
        restored = read_model(stored(model), self.registry, "the saved model").pipeline
        expected = self.output(model.pipeline, levels)
        np.testing.assert_allclose(self.output(restored, levels), expected, atol=1e-6)

    def assert_refits(self) -> None:
        """Masks channels, adds one, and does both again to the result."""
        if not self.model.can_refit:
            raise SkipTest(f"one of {self.after} has no `remap`")
        walk, before = toy_walk(), stored(self.model)
        labels = np.array([self.model.zones.index(zone) for zone in walk.zones])

        def refitted(model: Model, channels: tuple[str, ...], rows: slice) -> Model:
            model = model.refit(channels, walk.aligned(channels)[rows], labels[rows])
            self.assert_finds_rooms(model)
            return model

        kept, none, some = self.model.channels[2:], slice(0), slice(None, None, 3)
        refitted(refitted(self.model, kept, none), ("new", *kept[:1:-1]), some)
        refitted(refitted(self.model, ("new", *kept), some), kept[2:], none)
        assert stored(self.model) == before, "a refit changed the model that all devices share"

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
        pipeline = self.fitted(survey)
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
        self.assert_survives_saving(self.model, self.walk)

    def test_works_the_same_after_saving_a_model_of_a_real_size(self) -> None:
        """Libraries choose other structures by size: a few receivers, and then a whole band."""
        for size in (10, 150, 8), (10, 40, 300):
            survey = TrainingSet.of(large_survey(*size))
            scans, zones = survey.scans, survey.zones
            model = Model(
                scans.channels,
                zones,
                self.fitted(survey),
                Calibration(zones, np.eye(len(zones), dtype=int)),
                Spectra.of(scans.channels, scans.levels, survey.labels),
                Provenance(self.recipe()),
            )
            self.assert_survives_saving(model, scans.levels[::10])

    def test_fit_asks_only_for_what_is_offered(self) -> None:
        _, _, *others = inspect.signature(self.create().fit).parameters.values()
        needed = {p.name for p in others if p.default is p.empty and not str(p).startswith("*")}
        assert needed <= FitContext.names(), f"`fit` may ask for {sorted(FitContext.names())}"

    def test_to_state_if_present_has_all_that_from_state_needs(self) -> None:
        stage = self.having(abilities.Storable, "to_state")
        state = stage.to_state()
        assert all(isinstance(name, str) for name in state), "a state maps names to values"
        np.testing.assert_equal(type(stage).from_state(state).to_state(), state)

    def test_summary_if_present_is_lines_of_text(self) -> None:
        lines = abilities.summary_of(self.having(abilities.Summarises, "summary_"))
        assert all(isinstance(line, str) and "\n" not in line for line in lines)

    def test_semi_supervised_if_set_takes_mostly_unlabelled_scans(self) -> None:
        self.having(abilities.SemiSupervised, "semi_supervised")
        survey = toy_survey()
        survey.zones[np.arange(len(survey)) % 3 > 0] = ""
        model = self.train(self.recipe(), survey)
        assert UNLABELLED not in model.pipeline.classes_, "-1 is no class"
        self.assert_finds_rooms(model)

    def test_untuned_if_present_gives_a_stand_in(self) -> None:
        self.having(abilities.Tunes, "untuned")
        survey = TrainingSet.of(toy_survey())
        quick = survey.fit(build_pipeline(self.recipe(), self.registry).untuned())
        assert quick.score(survey.scans.levels, survey.labels) >= self.accuracy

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

    def test_remap_if_present_changes_channels_in_a_copy(self) -> None:
        self.having(abilities.Remappable, "remap")
        self.assert_refits()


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
        classifier = self.having(abilities.DetectsNovelty, "is_familiar")
        familiar = classifier.is_familiar(self.model.pipeline.features(self.walk))
        assert (familiar.shape, familiar.dtype.kind) == ((len(self.walk),), "b")
        assert familiar.mean() >= 0.9, "it takes the surveyed rooms for unknown"

    def test_refit_if_present_changes_channels_in_a_copy(self) -> None:
        self.having(abilities.Refittable, "refit")
        self.assert_refits()

    def test_held_out_if_present_scores_the_training_scans(self) -> None:
        survey = TrainingSet.of(toy_survey())
        scores = self.having(abilities.CrossValidates, "held_out_", self.fitted(survey)).held_out_
        assert scores.shape == (len(survey.labels), len(ZONES)), "a row a scan, a column a class"
        held = ~np.isnan(scores).any(axis=1)
        assert np.mean(scores[held].argmax(axis=1) == survey.labels[held]) >= self.accuracy


def assert_probabilities(values: Any, rows: int, columns: int) -> None:
    assert values.shape == (rows, columns)
    assert (values >= 0).all(), "a probability is negative or NaN"
    np.testing.assert_allclose(values.sum(axis=1), 1, atol=ROUNDING, err_msg="rows must sum to 1")
