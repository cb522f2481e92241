import numpy as np
import pytest

from gsmloc_core.evaluation import Evaluation, Trace


def trace(truth, raw, tracked, times=None):
    columns = [np.array([c.strip(".") for c in text], object) for text in (truth, raw, tracked)]
    times = np.arange(len(truth), dtype=float) if times is None else np.array(times, float)
    return Trace(times, np.full(len(truth), "", object), *columns, np.ones(len(truth)))


def test_a_worked_example():
    found = Evaluation.of(trace("aaa.bbbbcc", "aba.bbabcc", "aaaaaabb.b"))
    assert (found.accuracy.scans, found.true_switches) == (9, 2)
    assert (found.accuracy.raw, found.accuracy.tracked) == pytest.approx((7 / 9, 5 / 9))
    assert found.unknown == pytest.approx(1 / 9)
    assert (found.raw.switches, found.raw.false_switches, found.raw.delay_seconds) == (6, 2, 0)
    assert found.raw.false_switches_per_hour == pytest.approx(2 * 3600 / 9)
    assert (found.tracked.delay_seconds, found.tracked.missed) == (2, 1)
    assert found.confusion == {"a": {"a": 3}, "b": {"a": 2, "b": 2}, "c": {"": 1, "b": 1}}
    assert found.by_zone["b"].tracked == 0.5


def test_the_night_between_two_walks_is_not_time_tracked():
    found = Evaluation.of(trace("aaabbb", "aaabbb", "abaabb", [0, 1, 2, 90_000, 90_001, 90_002]))
    assert found.tracked.false_switches_per_hour == 3600 / 4
    assert found.tracked.delay_seconds is None
    assert list(found.by_day) == ["1970-01-01", "1970-01-02"]


def test_without_times_there_are_no_rates():
    found = Evaluation.of(trace("aabb", "abab", "aaab", [np.nan] * 4))
    assert (found.raw.false_switches_per_hour, found.by_day) == (None, {})
