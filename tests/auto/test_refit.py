"""Refits of refits, refits after transforms, and what transforms do to "not heard"."""

import pickle

import numpy as np
import pytest

import rooms
from gsmloc_classifiers.auto import AutoClassifier
from gsmloc_classifiers.kernel import KernelClassifier
from gsmloc_classifiers.lda import LDA
from gsmloc_classifiers.mixture import MixtureClassifier
from gsmloc_core import InputError, Pipeline, Recipe, Registry, Site, Stage
from gsmloc_transforms.plain import CurrentTop, DropConstant, Floor
from gsmloc_transforms.ranked import PCA, Strongest

from . import floors
from .floors import nothing

refittable = pytest.mark.parametrize(
    "classifier",
    [LDA(), MixtureClassifier(), KernelClassifier(40), AutoClassifier(("lda", "mixture"))],
    ids=["lda", "mixture", "kernel", "auto"],
)


@pytest.fixture
def floor():
    return floors.Floor(channels=20, heard=12)


@refittable
def test_two_refits_mask_as_one_does(classifier, floor):
    model, walk = classifier.fit(*floor.scans(15)), floor.scans(10)[0]
    first, second = np.r_[19:4:-1, -1], np.array([15, 9, 2, 3, 7, 0, 12])
    both = np.where(first[second] < 0, -1, first[second])
    twice = model.refit(first, *nothing(16)).refit(second, *nothing(7))
    once, scans = model.refit(both, *nothing(7)), walk[:, both]
    np.testing.assert_allclose(twice.predict_proba(scans), once.predict_proba(scans), atol=1e-6)
    if isinstance(model, AutoClassifier):
        odd = floors.Floor(channels=7, heard=3, seed=3).scans(20)[0]
        np.testing.assert_array_equal(twice.is_familiar(odd), once.is_familiar(odd))


def test_a_chain_of_refits_does_not_grow(floor):
    model, recent = LDA().fit(*floor.scans(15)), floor.scans(5)
    once = model.refit(np.arange(20), *recent)
    twice = once.refit(np.arange(20), *recent)
    np.testing.assert_allclose(twice.state_.statistics.factors, once.state_.statistics.factors)


@refittable
def test_a_refit_leaves_every_byte_of_the_shared_model(classifier, floor):
    model = classifier.fit(*floor.scans(15))
    before, (levels, labels) = pickle.dumps(model), floor.scans(5)
    model.refit(np.array([0, 1, 2, -1]), levels[:, :4], labels)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind in ("transform", "classifier") for name in Registry().names(kind)],
)
@pytest.mark.parametrize("count", [24, 26])
def test_labels_of_another_length_are_refused(kind, name, count, floor):
    with pytest.raises(InputError, match="25 scans need as many labels"):
        Registry().create(kind, name).fit(floor.scans(5)[0], np.arange(count) % 5)


@refittable
def test_a_refit_refuses_them_too(classifier, floor):
    levels, labels = floor.scans(5)
    with pytest.raises(InputError, match="25 scans need as many labels"):
        classifier.fit(levels, labels).refit(np.arange(20), levels, labels[1:])


@refittable
@pytest.mark.parametrize("transforms", [[Floor()], [Floor(), DropConstant()], [CurrentTop(20)]])
def test_a_transform_that_keeps_all_channels_changes_no_answer(classifier, transforms):
    floor = floors.Floor(channels=20, heard=16)
    survey, walk = floor.scans(15), floor.scans(10, gain=-5)[0]
    assert np.isnan(walk).any()
    plain, transformed = (Pipeline(each, classifier).fit(*survey) for each in ([], transforms))
    np.testing.assert_allclose(
        transformed.predict_proba(walk), plain.predict_proba(walk), atol=1e-6
    )


def test_the_floor_is_filled_in_for_any_later_stage_that_may_need_it(floor):
    pipeline = Pipeline([Floor(), PCA(3)], MixtureClassifier()).fit(*floor.scans(5))
    assert not np.isnan(pipeline.transforms[0].transform(floor.scans(5)[0])).any()


@pytest.mark.parametrize(
    "transform", [Floor(), DropConstant(), CurrentTop(10), Strongest(16), PCA(4)], ids=repr
)
def test_masking_works_after_a_transform(transform, floor):
    pipeline = Pipeline([transform], LDA()).fit(*floor.scans(40))
    walk, truth = floor.scans(40)
    retuned = np.argsort(-floor.means.std(axis=0))[:4]
    walk[:, retuned] = -35
    kept = np.delete(np.arange(20), retuned)[::-1]
    masked = pipeline.refit(kept, *nothing(16))
    assert masked.score(walk[:, kept], truth) > max(0.9, pipeline.score(walk, truth) + 0.1)


class TestTrain:
    @pytest.fixture
    def site(self, tmp_path):
        return rooms.surveyed_site(tmp_path / "flat").folder

    def test_it_says_how_to_keep_the_stages_that_it_drops(self, gsmloc, site):
        before = Registry().load("preset", "auto")
        remedy = f"--tracker {before.tracker} --adapter {before.adapter}"
        said = gsmloc("train", site, "--transform", "floor", "--classifier", "lda").err
        assert "The pipeline is now just transform floor, classifier lda." in said
        assert f"train again with {remedy}\n" in said
        said = gsmloc("train", site, "--transform", "floor", *remedy.split()).err
        assert "pipeline is now" not in said
        assert "only report drift" not in said
        model = Site.open(site).model()
        assert model.can_refit
        assert model.provenance.recipe == Recipe(
            Stage("lda"), (Stage("floor"),), before.tracker, before.adapter
        )

    def test_it_says_when_the_adapter_can_only_report(self, gsmloc, site):
        said = gsmloc("train", site, "--classifier", "knn", "--adapter", "selftrain").err
        assert said.count("only report drift, since the classifier knn cannot be refitted") == 1
