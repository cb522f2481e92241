"""`auto` on real Wi-Fi recordings (UJIIndoorLoc and the UJI library), a scan at a time."""

import numpy as np
import pytest

from gsmloc_classifiers.auto import AutoClassifier
from gsmloc_core import read_table
from gsmloc_core.training import TrainingSet


def task(shared, name):
    return [read_table(shared / "tasks" / name / f"{part}.csv.gz") for part in ("train", "test")]


def test_a_building_left_out_is_unknown_and_the_others_are_not(shared):
    scans, walk = task(shared, "campus-floors")
    survey = TrainingSet.of(scans[np.array([not zone.startswith("b1") for zone in scans.zones])])
    model = AutoClassifier(members=("mixture",)).fit(survey.scans.levels, survey.labels)
    familiar = model.is_familiar(walk.aligned(survey.scans.channels))
    known = np.isin(walk.zones, survey.zones)
    assert familiar[known].mean() >= 0.99
    assert familiar[~known].mean() <= 0.05


@pytest.mark.parametrize(("name", "least"), [("campus-rooms", 0.29), ("library-few-labels", 0.85)])
def test_accuracy(shared, name, least):
    scans, walk = task(shared, name)
    survey = TrainingSet.of(scans)
    model = AutoClassifier().fit(survey.scans.levels, survey.labels, survey.scans.times)
    answers = np.array(survey.zones)[model.predict(walk.aligned(survey.scans.channels))]
    assert np.mean(answers == walk.zones) >= least
