import numpy as np
import pytest

from gsmloc_core import Calibration
from gsmloc_core.basics.arrays import softmax
from gsmloc_core.plugin.calibration import HeldOut

ZONES = ("a", "b", "c")


def calibration_of(probabilities, labels, times=None, devices=None):
    labels = np.asarray(labels, dtype=int)
    times = np.full(len(labels), np.nan) if times is None else np.asarray(times, dtype=float)
    devices = np.zeros_like(labels) if devices is None else np.asarray(devices)
    return Calibration.of(HeldOut(ZONES, probabilities, labels, times, devices))


def honest_scores(count=6000):
    """Labels, and log odds that are exactly as sure as they should be."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=count)
    return labels, 1.5 * (1.5 * np.eye(3)[labels] + rng.normal(size=(count, 3)))


@pytest.mark.parametrize("exaggeration", [0.2, 1, 6])
def test_the_curve_undoes_too_much_or_too_little_confidence(exaggeration):
    labels, scores = honest_scores()
    said = softmax(exaggeration * scores)
    assert np.abs(calibration_of(said, labels).curve()(said) - softmax(scores)).mean() < 0.02


def test_hard_answers_become_as_sure_as_they_are_right():
    labels, scores = honest_scores()
    said = np.eye(3)[scores.argmax(axis=1)]
    calibration = calibration_of(said, labels)
    assert calibration.curve()(said).max() == pytest.approx(calibration.accuracy, abs=0.03)


@pytest.mark.parametrize(("repeats", "expected"), [(1, 0), (10, 0.53)])
def test_persistence_measures_how_errors_repeat(repeats, expected):
    labels = np.repeat([0, 1, 2], 3000)
    noise = np.random.default_rng(0).normal(size=(9000 // repeats, 3)).repeat(repeats, axis=0)
    calibration = calibration_of(softmax(2 * np.eye(3)[labels] + noise), labels)
    assert calibration.persistence == pytest.approx(expected, abs=0.03)


def test_stays_count_only_visits_that_were_walked_into_and_out_of():
    labels = np.repeat([0, 1, 0, 1, 2, 0], [5, 4, 20, 8, 6, 5])
    times = 0.5 * np.arange(len(labels))
    times[-5:] += 60  # the stay in c ends in a break
    both = np.repeat(labels, 2)  # two devices side by side
    calibration = calibration_of(np.eye(3)[both], both, times.repeat(2), [0, 1] * len(labels))
    assert calibration.period == round((92 * 0.5 + 3 * 30) / 95, 3)  # a break counts as 30 s
    assert calibration.visit == pytest.approx(92 * 0.5 / 12, abs=0.05)
    assert calibration.stays.tolist() == [[2, 10], [4, 3], [0, 0]]


def test_scans_without_times_say_nothing_about_stays():
    labels = np.repeat([0, 1, 2, 0], 5)
    assert not calibration_of(np.eye(3)[labels], labels).stays.any()


@pytest.mark.parametrize("labels", [[], [1], [2, 2]])
def test_next_to_nothing_held_out(labels):
    calibration = calibration_of(np.full((len(labels), 2), 0.5), labels)
    said = np.array([[0.8, 0.2]])
    np.testing.assert_allclose(calibration.curve()(said), said, atol=0.06)
