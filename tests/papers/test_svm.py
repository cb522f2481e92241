import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

from gsmloc_classifiers import machines
from gsmloc_classifiers.hinge import HingeSolver
from gsmloc_classifiers.knn import KNN
from gsmloc_classifiers.separability import column_basis, is_separable
from gsmloc_classifiers.svm import SVM
from gsmloc_core import InputError

seeds = st.integers(0, 10_000)


def rings(count=120):
    """One zone around another, which no plane parts."""
    labels = np.arange(count) % 2
    angles = np.random.default_rng(count).uniform(0, 2 * np.pi, count)
    return -80 + (3 + 12 * labels[:, None]) * np.c_[np.cos(angles), np.sin(angles)], labels


@given(seeds, st.integers(4, 80), st.integers(1, 60), st.sampled_from([1e-5, 1e-3, 0.01, 0.3]))
def test_newton_reaches_libsvms_optimum(seed, count, channels, c):
    random = np.random.default_rng(seed)
    signs = np.where(np.arange(count) % 3, -1.0, 1.0)
    features = (30 + random.normal(0, 5, (count, channels)) + 2 * signs[:, None]).round()

    def objective(weights, bias):
        slack = np.maximum(1 - signs * (features @ weights + bias), 0)
        return weights @ weights / 2 + c * slack.sum()

    oracle = SVC(kernel="linear", C=c, tol=1e-5).fit(features - 30, signs)
    best = objective(oracle.coef_[0], oracle.intercept_[0] - 30 * oracle.coef_.sum())
    assert objective(*HingeSolver(features).solve(signs, c)) <= best + 2e-3 * max(best, c)


@pytest.mark.parametrize("count", [30, 1500])
def test_a_penalised_bias_gives_liblinears_machines(blobs, count):
    levels, labels = blobs(count)
    levels[::5, 0] = np.nan
    raised = np.fmax(levels - np.nanmin(levels) + 1, 0)
    oracle = LinearSVC(C=0.01, loss="hinge", tol=1e-5, max_iter=10**6, random_state=0)
    np.testing.assert_allclose(
        SVM(bias="penalised").fit(levels, labels).decision_function(levels),
        oracle.fit(raised, labels).decision_function(raised),
        atol=0.02,
    )


@pytest.mark.parametrize("count", [90, 1500], ids=["libsvm", "newton"])
def test_a_bare_svm_is_the_2015_papers(blobs, count):
    (levels, labels), (unseen, _) = blobs(count), blobs(seed=1)
    levels[::5, 0] = unseen[::3, 0] = np.nan
    floor = np.nanmin(levels) - 1
    oracle = OneVsRestClassifier(SVC(kernel="linear", C=0.01, tol=1e-5))
    oracle.fit(np.fmax(levels - floor, 0), labels)
    np.testing.assert_allclose(
        SVM().fit(levels, labels).decision_function(unseen),
        oracle.decision_function(np.fmax(unseen - floor, 0)),
        atol=0.02,
    )


@pytest.mark.parametrize("zones", [2, 5])
@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
@pytest.mark.parametrize("exact_scans", [3000, 0], ids=["libsvm", "newton"])
def test_one_vs_one_votes_as_scikit_learn_does(blobs, monkeypatch, zones, kernel, exact_scans):
    monkeypatch.setattr(machines, "EXACT_SCANS", exact_scans)
    levels, labels = blobs(zones=zones, noise=8)
    c = 0.01 if kernel == "linear" else 3
    ours = SVM(kernel, "one-vs-one", c, width=30).fit(levels, labels)
    oracle = SVC(kernel=kernel.replace("gaussian", "rbf"), C=c, gamma=30**-2).fit(levels, labels)
    close = np.isclose(ours.decision_function(levels), oracle.decision_function(levels), atol=0.02)
    assert close.mean() > 0.99


@given(seeds, st.integers(4, 60), st.integers(1, 20), st.floats(0, 2))
def test_ho_kashyap_agrees_with_a_linear_programme(seed, count, channels, gap):
    signs = np.where(np.arange(count) % 2, -1.0, 1.0)
    features = np.random.default_rng(seed).normal(30, 2, (count, channels)) + gap * signs[:, None]
    rows = signs[:, None] * np.c_[features, np.ones(count)]
    programme = linprog(np.zeros(channels + 1), -rows, -np.ones(count), bounds=(None, None))
    assert is_separable(column_basis(features), signs) == programme.success


def test_ho_kashyap_chooses_the_kernel(blobs):
    assert SVM("auto").fit(*blobs(noise=1)).state_.machines.width is None
    curved = SVM("auto").fit(*rings())
    assert curved.state_.machines.width
    assert curved.score(*rings(200)) == 1


def test_validation_finds_a_narrow_kernel_for_a_fine_pattern():
    def stripes(seed):
        levels = np.random.default_rng(seed).uniform(-100, -60, (300, 1))
        return levels, (levels[:, 0] // 5 % 2).astype(int)

    tuned, plain = (SVM("gaussian", width=w).fit(*stripes(0)) for w in ("auto", "scale"))
    assert tuned.score(*stripes(1)) > 0.9 > 0.8 > plain.score(*stripes(1))


def test_too_many_pairs_are_refused():
    with pytest.raises(InputError, match="strategy=one-vs-all"):
        SVM(strategy="one-vs-one").fit(np.eye(301), np.arange(301))


@pytest.mark.parametrize("k", [1, 7])
def test_knn_votes_as_scikit_learn_does(blobs, k):
    levels, labels = blobs(noise=9)
    unseen = blobs(noise=9, seed=1)[0].clip(levels.min())
    oracle = KNeighborsClassifier(k).fit(levels, labels).predict_proba(unseen)
    np.testing.assert_allclose(KNN(k).fit(levels, labels).predict_proba(unseen), oracle, atol=1e-5)


def test_knn_takes_more_neighbours_when_labels_are_noisy(blobs):
    levels, labels = blobs(300, noise=2)
    assert KNN().fit(levels, labels).state_.k == 1
    labels[::5] = (labels[::5] + 1) % 3
    assert KNN().fit(levels, labels).state_.k >= 3


@pytest.mark.parametrize("classifier", [SVM("auto", c="auto"), SVM("gaussian"), KNN(), KNN(50)])
def test_one_scan_a_zone_is_enough(blobs, classifier):
    levels, labels = blobs(3)
    assert classifier.fit(levels, labels).score(levels, labels) == 1
