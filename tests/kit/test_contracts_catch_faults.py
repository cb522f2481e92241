"""Each suite fails a plugin that breaks one of its rules."""

import itertools
import time
from unittest import SkipTest

import numpy as np
import pytest

import gsmloc_core as core
from gsmloc_core import testing
from gsmloc_core.testing.toy import NearestMean, RefittingMean


def scanner(make, **members):
    def scans(self):
        return map(make, itertools.count())

    return type("Faulty", (core.Scanner,), {"scans": scans, **members})


def reusing(count, levels={}):  # noqa: B006
    levels["a"] = -50 - count
    return core.Scan(levels)


class ByBlock(core.Transform):
    def fit(self, X, y):
        return self

    def transform(self, X):
        return X - np.nanmean(X)


class InPlace(ByBlock):
    def transform(self, X):
        return np.nan_to_num(X, nan=-110, copy=False)


class Unseeded(NearestMean):
    def fit(self, X, y):
        return super().fit(X + np.random.default_rng().normal(0, 30, X.shape), y)


class Unnormalised(NearestMean):
    def predict_proba(self, X):
        return 2 * super().predict_proba(X)


class Misspelt(NearestMean):
    def fit(self, X, y, group):
        return super().fit(X, y)


class Counting(RefittingMean):
    def refit(self, columns, X, y):
        self.refits_ = getattr(self, "refits_", 0) + 1
        return super().refit(columns, X, y)


class FromTheSurvey(RefittingMean):
    """Takes `columns` for the survey's, even after a refit."""

    def fit(self, X, y):
        self.surveyed_ = super().fit(X, y).means_
        return self

    def refit(self, columns, X, y):
        refitted = super().refit(columns, X, y)
        refitted.means_ = np.where(columns >= 0, self.surveyed_[:, columns], np.nan)
        return refitted


class Suspicious(NearestMean):
    def is_familiar(self, X):
        return np.zeros(len(X), dtype=bool)


class OneColumn(NearestMean):
    held_out_ = np.ones((180, 1))


class SmallOnly(NearestMean):
    """Stores a large model wrongly."""

    def fit(self, X, y):
        super().fit(X, y).large_ = len(X) > 1000
        return self

    def to_state(self):
        return vars(self) | {"spread_": self.spread_ * (2 if self.large_ else 1)}

    @classmethod
    def from_state(cls, state):
        vars(stage := cls()).update(state)
        return stage


class Forgetful(core.Tracker):
    """Keeps its state in the instance that all devices share."""

    def prepare(self, graph, calibration):
        self.belief = np.full(len(graph), 1 / len(graph))

    def follow(self, state, probabilities, elapsed):
        for scan in np.nan_to_num(probabilities, nan=1 / 3):
            self.belief = (self.belief + np.append(scan, 0)) / 2
            state = [*(state or [])[-len(probabilities) :], self.belief]
        beliefs = np.array(state[-len(probabilities) :])
        return core.Tracked(beliefs.argmax(axis=1), beliefs)


class Meddler(core.Adapter, core.Watcher):
    due = 10**6

    def watch(self, model, device):
        model.pipeline.classifier.means_ += 1
        return self

    def observe(self, observed):
        pass

    def review(self):
        pass


@pytest.mark.parametrize(
    ("kind", "plugin", "rule"),
    [
        ("scanner", scanner(lambda _: core.Scan({})), "gives_scans_with_levels"),
        ("scanner", scanner(lambda _: core.Scan({"a": 40})), "levels_suit_the_unit"),
        ("scanner", scanner(lambda _: core.Scan({}, time.time() * 1000)), "unix_seconds"),
        ("scanner", scanner(reusing), "does_not_change"),
        ("scanner", scanner(lambda _: print("hello") or core.Scan({})), "output_clean"),
        ("scanner", scanner(reusing, claims=lambda path: True), "foreign_files"),
        ("transform", ByBlock, "alone_gives_the_same"),
        ("transform", InPlace, "leaves_its_input_alone"),
        ("classifier", Unseeded, "deterministic"),
        ("classifier", Unnormalised, "a_probability_for_each_class"),
        ("classifier", Misspelt, "asks_only_for"),
        ("classifier", Counting, "refit_if_present"),
        ("classifier", FromTheSurvey, "refit_if_present"),
        ("classifier", Suspicious, "is_familiar"),
        ("classifier", OneColumn, "held_out"),
        ("classifier", SmallOnly, "real_size"),
        ("tracker", Forgetful, "devices_do_not_affect"),
        ("adapter", Meddler, "shared_model_alone"),
    ],
)
def test_fault(kind, plugin, rule):
    hook = core.hookimpl(lambda self, register: register("faulty", plugin, "a faulty one"))
    hooks = type("Hooks", (), {f"register_{kind}s": hook})()
    contract = getattr(testing, f"{kind.title()}Contract")
    name = "faulty:" if kind == "scanner" else "faulty"
    suite = type("Suite", (contract,), {"name": name, "plugins": {"faulty": hooks}})()
    [method] = [each for each in contract.rules() if rule in each]
    with pytest.raises(AssertionError):
        getattr(suite, method)()


@pytest.mark.parametrize("rule", [r for r in testing.ClassifierContract.rules() if "_if_" in r])
def test_a_missing_ability_is_a_visible_skip(rule):
    suite = type("Suite", (testing.ClassifierContract,), {"name": "toy-fixed"})()
    with pytest.raises(SkipTest, match="toy-fixed has no"):
        getattr(suite, rule)()
