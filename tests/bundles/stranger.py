"""A third party's plugin, written to the first release's manual. Kept sites need it as it is."""

from dataclasses import dataclass

import numpy as np

from gsmloc_classifiers.lda import LDA
from gsmloc_core import Classifier, Estimator, Transform, hookimpl
from gsmloc_core.basics.arrays import floor_of


class Relative(Transform):
    def fit(self, X, y=None):
        self.levels_for_fit(X)
        return self

    def transform(self, X):
        levels = self.levels_for_use(X)
        return levels - np.fmax.reduce(levels, axis=1, keepdims=True)


class Filler(Estimator):
    def fit(self, X):
        self.floor_ = floor_of(X)
        return self


@dataclass
class Committee(Classifier):
    """Holds each kind of attribute: its own estimator, a built-in one and scikit-learn's."""

    smoothing: float = 0.01

    def fit(self, X, y, groups=None):
        from sklearn.naive_bayes import GaussianNB

        self.filler_ = Filler().fit(self.levels_for_fit(X))
        bayes = GaussianNB(var_smoothing=self.smoothing).fit(np.fmax(X, self.filler_.floor_), y)
        self.members_ = {"bayes": bayes, "linear": LDA().fit(X, y)}
        self.shares_, self.limit_ = (0.25, 0.75), np.inf
        self.classes_ = bayes.classes_
        self.summary_ = f"learned from {len(np.unique(groups))} visits"
        return self

    def predict_proba(self, X):
        levels = np.fmin(np.fmax(self.levels_for_use(X), self.filler_.floor_), self.limit_)
        answers = [member.predict_proba(levels) for member in self.members_.values()]
        return np.average(answers, axis=0, weights=self.shares_)


@hookimpl
def register_transforms(register):
    register("below-strongest", Relative, "dB below each scan's strongest channel")


@hookimpl
def register_classifiers(register):
    register("committee", Committee, "naive Bayes and a linear model")
