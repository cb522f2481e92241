import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gsmloc_core.data.holdout import hold_out

DAY = 86_400


def held_sets(split, values):
    return sorted(sorted(set(values[test].tolist())) for _, test in split.folds)


def test_whole_days_are_held_out_and_midnight_cuts_no_visit():
    labels = np.repeat([0, 1, 0, 1], 10)
    times = np.concatenate([DAY - 15 + np.arange(20.0), 3 * DAY + np.arange(20.0)])
    split = hold_out(labels, times)
    assert split.unit == "days"
    assert held_sets(split, np.arange(40) // 20) == [[0], [1]]


def test_visits_are_held_out_within_one_day():
    split = hold_out(np.repeat([0, 1, 0, 1], 10), np.arange(40.0))
    assert split.unit == "visits"
    assert all(len(test) % 10 == 0 for _, test in split.folds)


def test_a_single_visit_is_cut_into_stretches():
    split = hold_out(np.repeat([0, 1], 9))
    assert split.unit == "stretches of time"
    assert all(len(set(test // 3)) == 2 for _, test in split.folds)


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 5 * DAY)), min_size=1, max_size=40))
def test_every_zone_stays_in_training_and_each_scan_is_tested_once(scans):
    labels, times = np.array(sorted(scans, key=lambda scan: scan[1])).T
    folds = hold_out(labels, times.astype(float)).folds
    for train, test in folds:
        assert set(labels[train]) == set(labels)
        assert sorted([*train, *test]) == list(range(len(labels)))
    testable = [row for row, label in enumerate(labels) if label >= 0 and sum(labels == label) > 1]
    assert sorted(row for _, test in folds for row in test) == testable
