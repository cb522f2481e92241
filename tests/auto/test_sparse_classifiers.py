import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax
from scipy.stats import multivariate_normal

from gsmloc_classifiers import kernel, mixture
from gsmloc_classifiers.kernel import KernelClassifier
from gsmloc_classifiers.logistic import fit_logistic
from gsmloc_classifiers.mixture import MixtureClassifier
from gsmloc_classifiers.sampling import GAIN_SPREAD, fair_draw

from .floors import Floor, nothing

both = pytest.mark.parametrize(
    "make", [MixtureClassifier, lambda: KernelClassifier(centres=150)], ids=["mixture", "kernel"]
)


def test_the_kernel_uses_scipys_sorensen_distance():
    levels, labels = Floor().scans(20)
    model = KernelClassifier(centres=30).fit(levels, labels)
    basis = model.state_.basis
    features = basis.features(levels)
    expected = np.exp(-kernel.DECAY * cdist(features, basis.centres.T, "braycurtis"))
    np.testing.assert_allclose(basis.similarities(features), expected, atol=1e-3)


def test_logistic_regression_finds_the_minimum_that_scipy_finds():
    random = np.random.default_rng(0)
    labels = np.arange(300) % 3
    features = random.normal(size=(300, 6)) + random.normal(size=(3, 6))[labels]
    centred = features - features.mean(axis=0)

    def loss(flat):
        right = log_softmax(centred @ flat.reshape(6, 3), axis=1)[np.arange(300), labels]
        return flat @ flat / 2 - right.sum()

    best = minimize(loss, np.zeros(18)).x.reshape(6, 3)
    weights, bias = fit_logistic(features.astype(np.float32), labels, np.eye(6, dtype=np.float32))
    found, expected = softmax(features @ weights + bias, axis=1), softmax(centred @ best, axis=1)
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_the_mixture_integrates_out_the_gain_as_a_full_covariance_does():
    floor = Floor(zones=3, channels=8, heard=5, noise=8)
    model = MixtureClassifier().fit(*floor.scans(1))
    chances = 1 / (1 + np.exp(-model.state_.odds))
    for scan in floor.scans(3, gain=5)[0]:
        heard = ~np.isnan(scan)
        normal = multivariate_normal(cov=mixture.SPREAD**2 * np.eye(heard.sum()) + GAIN_SPREAD**2)
        fits = normal.logpdf(scan[heard] - model.state_.floor - model.state_.means[heard].T)
        fits += np.log(np.where(heard[:, None], chances, 1 - chances)).sum(axis=0)
        found = model.predict_proba([scan])[0]
        np.testing.assert_allclose(found, softmax(model.state_.sharpness * fits), atol=1e-5)


def test_a_draw_holds_every_zone_first_and_repeats_the_rare_ones():
    labels = np.repeat([0, 1, 2], [1, 100, 10_000])
    rows, repeats = fair_draw(labels, 1110)
    assert sorted(labels[rows[:3]]) == [0, 1, 2]
    np.testing.assert_allclose(np.bincount(labels[rows]), [10, 100, 1000], atol=1)
    assert sorted(rows[~repeats]) == sorted(set(rows))


@both
@pytest.mark.parametrize("gain", [-6, 8])
def test_another_receivers_gain_and_missing_channels_do_little_harm(make, gain):
    floor = Floor(heard=20)
    model = make().fit(*floor.scans(40))
    levels, labels = floor.scans(60, gain)
    levels[floor.random.random(levels.shape) < 0.3] = np.nan
    assert model.score(levels, labels) > 0.9


@both
def test_a_long_survey_of_one_zone_does_not_swamp_the_others(make):
    floor = Floor(zones=4, heard=20)
    assert make().fit(*floor.scans([1, 5, 50, 5000])).score(*floor.scans(50)) > 0.9


@both
def test_masking_a_dead_receiver_is_as_good_as_training_without_it(make):
    random = np.random.default_rng(0)
    labels = np.arange(900) % 3
    means = np.array([[-55, -72, -80], [-95, -80, -72], [-95, -65, -65]])
    levels = (means[labels] + random.normal(0, 3, (900, 3))).astype(np.float32)
    survey, walk = (levels[:600], labels[:600]), (levels[600:], labels[600:])
    model = make().fit(*survey)
    before = model.predict_proba(walk[0])
    masked = model.refit(np.array([2, 1]), *nothing(2))
    retrained = make().fit(survey[0][:, 1:], survey[1]).score(walk[0][:, 1:], walk[1])
    assert masked.score(walk[0][:, [2, 1]], walk[1]) >= retrained - 0.02 > 0.9
    np.testing.assert_array_equal(model.predict_proba(walk[0]), before)


def test_devices_that_mask_the_same_channels_share_a_kernel():
    model = KernelClassifier(centres=40).fit(*Floor(channels=6, heard=6).scans(10))
    first, second = (model.refit(np.arange(3), *nothing(3)) for _ in range(2))
    assert first.state_.weights is second.state_.weights is not model.state_.weights
    assert np.shares_memory(first.state_.basis.centres, model.state_.basis.centres)


def test_the_mixture_ignores_new_channels_and_guessed_labels():
    floor = Floor(heard=25)
    levels, labels = floor.scans(30)
    model = MixtureClassifier().fit(levels[:, :35], labels)
    misled = model.refit(np.r_[:35, [-1] * 5], levels, labels[::-1])
    np.testing.assert_allclose(misled.predict_proba(levels), model.predict_proba(levels[:, :35]))


def test_a_few_scans_from_the_far_ends_of_a_zone_are_not_averaged():
    floor = Floor(zones=8, channels=200, heard=10)
    levels, places = floor.scans(1)
    model = MixtureClassifier().fit(levels, places % 2)
    levels, places = floor.scans(20)
    assert model.state_.means.shape[1] > 4
    assert model.score(levels, places % 2) > 0.95
