"""What a model file holds of built-in stages, and of other people's."""

import io
import json
import logging
import re
import sys
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import gsmloc_core as core
from gsmloc_core import Recipe, Stage, testing, toolkit
from gsmloc_core.model.file import read_model
from gsmloc_core.testing.contract import stored
from gsmloc_core.testing.toy import NearestMean, large_survey


def plugin(classifier):
    hook = core.hookimpl(lambda self, register: register("mine", classifier, "a test's"))
    return {"mine": type("Hooks", (), {"register_classifiers": hook})()}


def wrapping(estimator):
    @dataclass
    class Wrapper(core.Classifier):
        def fit(self, X, y):
            self.model_ = sklearn.clone(estimator).fit(np.fmax(X, -110) / 50 + 2, y)
            self.classes_ = self.model_.classes_
            return self

        def predict_proba(self, X):
            return self.model_.predict_proba(np.fmax(X, -110) / 50 + 2)

    return Wrapper


def trained(classifier, registry):
    return toolkit.fit_model(
        toolkit.TrainingSet.of(testing.toy_survey()), Recipe(classifier), registry
    )


def edited(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        members = {name: old.read(name) for name in old.namelist()}
    change(document := json.loads(members["model.json"]))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for name, member in (members | {"model.json": json.dumps(document)}).items():
            new.writestr(name, member)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["auto?members=lda,mixture,kernel", "knn", "svm?kernel=gaussian"])
def test_retuning_every_constant_changes_no_stored_model(name, monkeypatch):
    registry, walk = core.Registry(), testing.toy_walk(stay=10)
    walk.levels[:] += np.linspace(0, 70, len(walk))[:, None]
    model = trained(Stage.parse(name), registry)
    content, expected = stored(model), model.calibration.curve()(model.probabilities(walk))
    retuned = 0
    for module in [m for key, m in sys.modules.items() if re.match("gsmloc_(core|class)", key)]:
        for constant, value in list(vars(module).items()):
            if constant.isupper() and type(value) is float:
                monkeypatch.setattr(module, constant, value * 1.7)
                retuned += 1
    assert retuned > 5
    model = read_model(content, registry, "model")
    np.testing.assert_array_equal(model.calibration.curve()(model.probabilities(walk)), expected)


@pytest.mark.parametrize("field", [{"version": "lda/99"}, {"novelty": 1}])
def test_a_later_releases_state_is_refused_as_such(field):
    registry = core.Registry()
    content = stored(trained(Stage("lda"), registry))
    content = edited(content, lambda d: d["stages"][0]["learned"]["fields"].update(field))
    with pytest.raises(core.PluginError, match="a later release of the classifier 'lda'"):
        read_model(content, registry, "model")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(),
        KNeighborsClassifier(metric="braycurtis"),
        MLPClassifier(max_iter=3, random_state=0),
        HistGradientBoostingClassifier(max_iter=1),
        CalibratedClassifierCV(LinearSVC(), cv=2),
        CalibratedClassifierCV(SVC(), cv=2, method="isotonic"),
        RandomForestClassifier(3),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_common_scikit_learn_classifiers_can_be_stored(estimator):
    settings = {"name": "mine", "plugins": plugin(wrapping(estimator))}
    suite = type("Suite", (testing.ClassifierContract,), settings)()
    suite.test_works_the_same_after_saving_a_model_of_a_real_size()


class Note:
    def __init__(self, scans):
        self.scans = scans


class Noting(NearestMean):
    sizes = ()

    def fit(self, X, y):
        Noting.sizes += (len(X),)
        self.note_ = Note(len(X))
        return super().fit(X, y)


class Declaring(Noting):
    trusted_types = (Note,)


def test_what_cannot_be_stored_is_refused_before_the_long_training(tmp_path, monkeypatch):
    monkeypatch.setattr(Noting, "sizes", ())
    site = core.Site.create(tmp_path / "site", core.Registry(plugin(Noting)))
    site.surveys.add([("survey.csv", large_survey(4, 500, 8), None)])
    with pytest.raises(core.PluginError, match=r"Note, which cannot be stored.*trusted_types"):
        core.train(site, Recipe(Stage("mine")))
    assert Noting.sizes == (200,)


def test_only_the_installed_class_can_trust_a_type():
    registry = core.Registry(plugin(Declaring))
    content = stored(trained(Stage("mine"), registry))
    assert read_model(content, registry, "model").pipeline.classifier.note_.scans == 180
    claim = {"trusted_types": [f"{__name__}.Note"]}
    content = edited(content, lambda d: d.update(stages=[claim | d["stages"][0]]))
    with pytest.raises(core.SiteError, match="Untrusted"):
        read_model(content, core.Registry(plugin(Noting)), "model")


def from_an_older_scikit_learn(name, registry, monkeypatch, change=lambda document: None):
    model = trained(Stage(name), registry)
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.0.0")
        content = stored(model)
    assert b'"scikit-learn": "%s"' % sklearn.__version__.encode() in content
    older = edited(content, lambda d: d["libraries"].update({"scikit-learn": "1.0.0"}))
    return edited(older, change)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "lines"), [("mine", 1), ("svm", 0)])
def test_another_version_is_one_line_where_it_matters(name, lines, monkeypatch, caplog, tmp_path):
    registry = core.Registry(plugin(wrapping(GaussianNB())))
    content = from_an_older_scikit_learn(name, registry, monkeypatch)
    monkeypatch.setattr(logging.getLogger("gsmloc"), "propagate", True)
    for _ in range(2):
        read_model(content, registry, str(tmp_path))
    assert ["scikit-learn 1.0.0" in line for line in caplog.messages] == [True] * lines


def test_a_model_that_another_version_cannot_use_is_not_called_damaged(monkeypatch):
    registry = core.Registry(plugin(wrapping(GaussianNB())))
    content = from_an_older_scikit_learn("mine", registry, monkeypatch)
    monkeypatch.delattr(GaussianNB, "_joint_log_likelihood")
    with pytest.raises(core.PluginError, match=r"trained with scikit-learn 1\.0\.0, but"):
        read_model(content, registry, "model")
