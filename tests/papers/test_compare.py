import json
import shlex
import socket
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

from gsmloc_core import Classifier, Registry, Site, hookimpl
from gsmloc_core.training import TrainingSet
from gsmloc_papers import partition, trials
from gsmloc_papers.candidates import named_candidates, paper_candidates

QUICK = ("--classifier", "knn", "--classifier", "svm", "--transform", "strongest?n=6")


@dataclass
class Broken(Classifier):
    def fit(self, X, y):
        raise RuntimeError("out of order")

    def predict_proba(self, X):
        return X


class Stranger:
    @hookimpl
    def register_classifiers(self, register):
        register("ridge", RidgeClassifier)
        register("broken", Broken)


def figures(output):
    results = json.loads(output)["results"]
    return [(r["pipeline"], r["validation_mean"], r["test_accuracy"]) for r in results]


def test_by_default_no_day_is_on_two_sides(survey):
    surveys = TrainingSet.of(survey(days=10))
    split = partition.by_time(surveys, 3)
    days = surveys.scans.times // 86_400
    for train, held in split.folds:
        parts = [set(days[rows]) for rows in (train, held, split.final[1])]
        assert sum(map(len, parts)) == len(set.union(*parts)) == 10
    assert days.max() in days[split.final[1]]


def test_shuffled_folds_are_balanced_repeated_and_spare_the_test_set(survey):
    surveys = TrainingSet.of(survey(days=5, each=10))
    split = partition.shuffled(surveys, folds=4, repeats=3, seed=0)
    rest, test = split.final
    assert np.bincount(surveys.labels[test]).tolist() == [10, 10, 10]
    assert len({tuple(held) for _, held in split.folds}) == 12
    for train, held in split.folds:
        assert np.bincount(surveys.labels[held]).tolist() == [10, 10, 10]
        assert sorted([*train, *held]) == sorted(set(range(150)) - set(test)) == list(rest)


def test_hiding_labels_keeps_a_share_of_each_zone():
    labels = np.repeat([0, 1, 2], [40, 20, 1])
    hidden = partition.with_labels_hidden(labels, np.arange(61), 0.25)
    assert np.bincount(hidden + 1).tolist() == [45, 10, 5, 1]


def test_the_test_set_sways_no_choice(survey):
    surveys, registry = TrainingSet.of(survey(noise=12)), Registry()
    split = partition.by_time(surveys, 3)
    tried = named_candidates(registry, ["pca"], ["knn"], hiding_labels=False)

    def run():
        (result,) = trials.run_trials(tried, surveys, split, registry, None, lambda *_: None)
        return result

    before = run()
    surveys.scans.levels[split.final[1]] = -20
    after = run()
    assert (after.mean, after.test.chosen) == (before.mean, before.test.chosen)
    assert after.test.accuracy < before.test.accuracy


def test_other_plugins_join_in_and_a_broken_one_harms_none(survey, caplog):
    registry = Registry({"stranger": Stranger()})
    names = ("ridge", "broken")
    tried = [each for each in paper_candidates(registry, 3, True) if each.classifier in names]
    scans = survey()
    scans.levels[::4, 0] = np.nan
    surveys, progress = TrainingSet.of(scans), []
    split = partition.by_time(surveys, 2)
    (ridge,) = trials.run_trials(tried, surveys, split, registry, 1, lambda *a: progress.append(a))
    assert str(ridge.candidate.recipe) == "transform floor, classifier ridge"
    assert ridge.mean > 0.7
    assert "left out classifier broken: out of order" in caplog.text
    assert progress == [(done, 6) for done in range(7)]


def test_the_papers_tables(gsmloc, site_of, survey):
    site = site_of(survey(days=1, zones=("hall", "study"), each=15, channels=2))
    result = gsmloc("compare", site, "--jobs", 1, "--folds", 2, "--json")
    assert "left out" not in result.err
    found = json.loads(result.out)
    rows = {(r["table"], r["fingerprint"], r["classifier"]) for r in found["results"]}
    assert {
        ("supervised", "current top 7", "k-NN"),
        ("supervised", "N strongest + PCA", "Gaussian SVM, one-vs-one"),
        ("supervised", "all channels", "auto"),
        ("semi-supervised", "all channels + PCA", "Gaussian TSVM"),
        ("semi-supervised", "N strongest", "linear SVM, one-vs-all"),
    } <= rows
    supervised = [r["validation_mean"] for r in found["results"] if r["table"] == "supervised"]
    assert found["winner"]["validation_mean"] == max(supervised)
    assert all(r["training_seconds"] > 0 < r["scan_seconds"] for r in found["results"])


def test_adopting_the_winner_keeps_the_tracker(gsmloc, site_of, survey):
    site = site_of(survey(), "name: flat\npreset: tian2015\n")
    choice = ("--transform", "strongest?n=1", "--transform", "strongest?n=8", "--jobs", 1)
    shown = gsmloc("compare", site, *choice)
    assert "Winner: linear SVM, one-vs-all on strongest?n=8" in shown.out
    assert Site.open(site).provenance() is None
    gsmloc("compare", site, *choice, "--adopt")
    adopted = Site.open(site).provenance().recipe
    assert str(adopted) == "transform strongest?n=8, classifier svm?c=auto, tracker bayes"
    gsmloc("train", site, "--classifier", "knn")
    gsmloc(*shlex.split(shown.err.partition("To adopt it: gsmloc")[2]))
    assert Site.open(site).provenance().recipe == adopted


def test_a_surveys_own_unlabelled_scans_are_used(gsmloc, site_of, survey):
    scans = survey()
    scans.zones[::2] = ""
    options = ("--classifier", "tsvm?fallback=no", "--jobs", 1, "--json")
    found = json.loads(gsmloc("compare", site_of(scans), *options).out)
    assert found["labelled_share"] == 1
    assert found["winner"]["chosen"][1] == "Unlabelled scans: 45 at weight 0.3"


def test_a_cluster_and_two_cores_give_what_one_does(gsmloc, site_of, survey):
    distributed = pytest.importorskip("distributed")
    command = ("compare", site_of(survey(noise=12)), *QUICK, "--json")
    command += ("--shuffle", "--folds", 3, "--repeats", 2)
    alone = figures(gsmloc(*command, "--jobs", 1).out)
    assert figures(gsmloc(*command, "--jobs", 2).out) == alone
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert figures(gsmloc(*command, "--cluster", cluster.scheduler_address).out) == alone
        assert cluster.scheduler.n_tasks >= 14


def test_an_absent_cluster_is_one_line(gsmloc, site_of, survey, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(trials, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        result = gsmloc("compare", site_of(survey()), *QUICK, "--cluster", address, check=False)
    assert f"no Dask scheduler at {address}" in result.error


@pytest.mark.parametrize(
    ("each", "options", "message"),
    [
        (6, ["--classifier", "svn"], "did you mean 'svm'"),
        (6, ["--classifier", "svm?c=-1"], "option c"),
        (6, ["--repeats", 3], "add --shuffle"),
        (1, [], "too few scans"),
        (1, ["--shuffle"], "too few scans"),
    ],
)
def test_mistakes_are_one_line(gsmloc, site_of, survey, each, options, message):
    site = site_of(survey(days=1, each=each))
    assert message in gsmloc("compare", site, *options, check=False).error
