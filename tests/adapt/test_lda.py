import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from gsmloc_classifiers.lda import LDA


def rooms(count, seed, channels=60, zones=4, noise=4.0):
    """Simulated scans: zone means, a gain that all channels share, and noise."""
    means = np.random.default_rng(0).normal(-80, 1.5, (zones, channels))
    random = np.random.default_rng(seed)
    labels = np.arange(count) % zones
    levels = means[labels] + random.normal(0, 3, (count, 1))
    return (levels + random.normal(0, noise, levels.shape)).astype(np.float32), labels


@pytest.mark.parametrize("channels", [3, 20])
def test_with_ample_scans_it_is_ordinary_lda(channels):
    X, y = rooms(8000, 1, channels)
    test, _ = rooms(500, 2, channels)
    expected = LinearDiscriminantAnalysis().fit(X, y).predict_proba(test)
    assert np.abs(LDA().fit(X, y).predict_proba(test) - expected).mean() < 0.01


def test_more_channels_than_scans():
    X, y = rooms(40, 1, channels=5000, noise=8)
    assert LDA().fit(X, y).score(*rooms(200, 2, channels=5000, noise=8)) > 0.95


def test_masking_is_like_training_without_the_channels():
    (X, y), (test, _) = rooms(4000, 1), rooms(500, 2)
    kept = np.arange(20, 60)
    base = LDA().fit(X, y)
    before = base.predict_proba(test)
    masked = base.refit(kept, X[:0, kept], y[:0]).predict_proba(test[:, kept])
    retrained = LDA().fit(X[:, kept], y).predict_proba(test[:, kept])
    assert np.abs(masked - retrained).mean() < 0.01
    assert np.array_equal(base.predict_proba(test), before)


def test_refit_takes_out_a_drift_that_the_zones_share():
    base = LDA().fit(*rooms(2000, 1))
    drift = np.random.default_rng(5).normal(0, 6, 60).astype(np.float32)
    (seen, labels), (test, truth) = rooms(240, 2), rooms(2000, 3)
    refitted = base.refit(np.arange(60), seen + drift, labels)
    assert base.score(test + drift, truth) < base.score(test, truth) - 0.1
    assert refitted.score(test + drift, truth) > base.score(test, truth) - 0.03


def test_one_zone_alone_teaches_nothing():
    base = LDA().fit(*rooms(2000, 1))
    seen, labels = rooms(240, 2)
    spot = seen[labels == 0] + np.linspace(-5, 5, 60, dtype=np.float32)
    refitted = base.refit(np.arange(60), spot, labels[labels == 0])
    assert np.allclose(refitted.predict_proba(seen), base.predict_proba(seen))


def test_refit_ignores_new_channels():
    (X, y), (test, _) = rooms(2000, 1), rooms(200, 3)
    base = LDA().fit(X[:, :15], y)
    wider = base.refit(np.r_[:15, [-1] * 45], test[:0], y[:0])
    np.testing.assert_allclose(wider.predict_proba(test), base.predict_proba(test[:, :15]))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(2, 40), st.integers(1, 12), st.integers(2, 9), st.sampled_from([0, 0.5, 1]))
def test_any_shape_gives_probabilities(count, channels, zones, unheard):
    X, y = rooms(count, 1, channels, zones)
    X[np.random.default_rng(0).random(X.shape) < unheard] = np.nan
    base = LDA().fit(X, y)
    refitted = base.refit(np.append(np.arange(channels - 1), -1), X, y)
    for model in (base, refitted):
        assert np.allclose(model.predict_proba(X).sum(axis=1), 1)
