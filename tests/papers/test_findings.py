"""The papers' findings, on the evaluation tasks. Those named sim-* are simulated."""

import numpy as np

from gsmloc_core import Recipe, Registry, Stage, read_table
from gsmloc_core.training import TrainingSet, build_pipeline


def accuracies(task, *recipes):
    surveys = TrainingSet.of(read_table(task / "train.csv.gz"))
    test = read_table(task / "test.csv.gz")
    test = test[test.zones != ""]
    for recipe in recipes:
        pipeline = surveys.fit(build_pipeline(recipe, Registry()))
        answers = pipeline.predict(test.aligned(surveys.scans.channels))
        yield np.mean(np.array(surveys.zones)[answers] == test.zones)


SVM, TSVM = Recipe(Stage("svm")), Recipe(Stage("tsvm"))


def test_the_whole_band_beats_the_top_seven(shared):
    top_seven = Recipe(SVM.classifier, (Stage("current-top"),))
    whole, top = accuracies(shared / "tasks/sim-walk", SVM, top_seven)
    assert whole >= top + 0.25


def test_unlabelled_scans_help_with_few_labels(shared):
    assert next(accuracies(shared / "tasks/sim-few-labels", TSVM)) >= 0.66


def test_unlabelled_scans_do_no_harm_in_the_library(shared):
    svm, tsvm = accuracies(shared / "tasks/library-few-labels", SVM, TSVM)
    assert tsvm >= svm - 0.02
