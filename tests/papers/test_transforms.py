import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

from gsmloc_classifiers.knn import KNN
from gsmloc_classifiers.svm import SVM
from gsmloc_core import InputError, Pipeline, Site, train
from gsmloc_core.plugin.recipe import Recipe, Stage
from gsmloc_transforms.plain import CurrentTop, DropConstant, Floor
from gsmloc_transforms.ranked import PCA, Strongest

NAN = np.nan
LEVELS = np.array(
    [
        [-60, -70, NAN, -99, -80, NAN],
        [-90, -65, -62, -99, -80, NAN],
        [-61, -75, NAN, -99, NAN, NAN],
    ]
)


def test_drop_constant_counts_not_heard_as_a_change():
    assert DropConstant().fit(LEVELS).state_.columns.tolist() == [0, 1, 2, 4]
    with pytest.raises(InputError, match="every survey scan is the same"):
        DropConstant().fit(LEVELS[[0, 0]])


def test_strongest_counts_not_heard_as_the_floor():
    np.testing.assert_array_equal(Strongest(2).fit_transform(LEVELS), LEVELS[:, [1, 0]])


def test_current_top_puts_zero_at_the_floor():
    top = CurrentTop(2).fit(LEVELS)
    assert top.transform(LEVELS).tolist() == [[40, 30, 0], [0, 35, 38], [39, 25, 0]]
    # A channel that has no column still takes one of the two places.
    assert top.transform([[-70, -71, NAN, -50, NAN, NAN]]).tolist() == [[30, 0, 0]]


def test_floor_lets_in_a_classifier_that_refuses_nan():
    pipeline = Pipeline([Floor()], RidgeClassifier()).fit(LEVELS, [0, 1, 0])
    assert pipeline.predict(LEVELS).tolist() == [0, 1, 0]
    assert pipeline.features(LEVELS)[0].tolist() == [40, 30, 0, 1, 20, 0]


def test_pca_matches_the_singular_value_decomposition(blobs):
    levels, _ = blobs()
    left, values, _ = np.linalg.svd(levels - levels.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(abs(PCA(3).fit_transform(levels)), abs(left * values)[:, :3])


def test_validation_keeps_channels_until_they_stop_helping(blobs):
    levels, labels = blobs(channels=32, noise=0.1)
    random = np.random.default_rng(0)
    levels[:, :4] = random.normal(-50, 1, (len(labels), 4))
    levels[:, 8:] = random.normal(-120, 1, (len(labels), 24))
    (strongest,) = Pipeline([Strongest()], KNN(1)).fit(levels, labels).transforms
    assert sorted(strongest.state_.columns) == list(range(8))


def test_validation_looks_past_components_that_are_only_noise(blobs):
    levels, labels = blobs(channels=20, noise=1)
    levels[:, :4] = np.random.default_rng(0).normal(-80, 60, (len(labels), 4))
    pipeline = Pipeline([PCA()], SVM(c=1)).fit(levels, labels)
    assert pipeline.transforms[0].state_.axes.shape == (20, 7)


def test_choosing_n_needs_a_classifier(blobs):
    with pytest.raises(InputError, match="needs n"):
        Strongest().fit(*blobs())


@pytest.mark.parametrize(
    "stages",
    [
        "drop-constant strongest pca svm?kernel=gaussian&strategy=one-vs-one",
        "current-top?n=3 tsvm?kernel=gaussian",
        "strongest?n=4 tsvm",
        "floor pca?n=3 knn",
    ],
)
def test_a_stored_model_predicts_the_same(site_of, survey, stages):
    scans = survey(days=3)
    scans.zones[1::2] = ""
    folder = site_of(scans)
    *transforms, classifier = map(Stage.parse, stages.split())
    fitted = train(Site.open(folder), Recipe(classifier, tuple(transforms)))
    unseen = survey(seed=1)
    model = Site.open(folder).model()
    stored = model.probabilities(unseen)
    np.testing.assert_array_equal(model.pipeline.predict(unseen.levels), stored.argmax(axis=1))
    np.testing.assert_array_equal(stored, fitted.probabilities(unseen))
    assert np.mean(np.array(fitted.zones)[stored.argmax(axis=1)] == unseen.zones) > 0.6
