import numpy as np
import pytest
from sklearn.svm import SVC

from gsmloc_classifiers.svm import SVM
from gsmloc_classifiers.switching import transduce
from gsmloc_classifiers.tsvm import TSVM


@pytest.mark.parametrize("channels", [10, 150])
def test_it_ends_at_an_svm_that_no_swap_improves(blobs, channels):
    features, labels = blobs(200, channels=channels, noise=8 + channels / 10)
    known = np.where(labels[:, None] == np.arange(3), 1.0, -1.0)
    known[30:] = 0
    c = 10 / features.var(axis=0).sum()
    costs = np.where(known[:, 0] == 0, 0.2 * c, c)
    *_, last = transduce(features, known, c, 0.2)
    for weights, bias, signs in zip(last.weights.T, last.bias, last.signs.T, strict=True):
        scores = features @ weights + bias
        centred = features - features.mean(axis=0)
        oracle = SVC(kernel="linear", tol=1e-5).fit(centred, signs, sample_weight=costs)
        np.testing.assert_allclose(scores, oracle.decision_function(centred), atol=0.02)
        assert np.sum(signs[30:] > 0) == 57, "a third, as among the labelled scans"
        assert scores[30:][signs[30:] > 0].min() > scores[30:][signs[30:] < 0].max() - 0.05
    np.testing.assert_array_equal(last.signs[:30], known[:30])


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
@pytest.mark.parametrize("zones", [2, 4])
def test_unlabelled_scans_help(blobs, kernel, zones):
    shape = {"zones": zones, "channels": 200, "noise": 22}
    (levels, labels), unseen = blobs(400, **shape), blobs(400, seed=1, **shape)
    few = 3 * zones
    labels[few:] = -1
    plain = SVM(kernel, c="scale", width="scale").fit(levels[:few], labels[:few])
    ours = TSVM(kernel, fallback=False).fit(levels, labels)
    assert ours.score(*unseen) > plain.score(*unseen) + 0.02


def test_it_falls_back_when_unlabelled_scans_hurt(blobs):
    levels, labels = blobs(900, zones=2, noise=4)
    # The device was left in one zone, so class balance must mislabel half of its scans.
    rows = np.r_[:40, 40:900:2]
    levels, labels = levels[rows], np.where(rows < 40, labels[rows], -1)
    unseen = blobs(400, zones=2, noise=4, seed=1)
    careful, rash = (TSVM(weight=5, fallback=f).fit(levels, labels) for f in (True, False))
    assert careful.weight_ == 0
    assert "not used" in careful.summary_[1]
    assert careful.score(*unseen) > rash.score(*unseen) + 0.05


def test_without_unlabelled_scans_it_is_an_svm(blobs):
    levels, labels = blobs()
    np.testing.assert_array_equal(
        TSVM(c=0.01).fit(levels, labels).decision_function(levels),
        SVM().fit(levels, labels).decision_function(levels),
    )
