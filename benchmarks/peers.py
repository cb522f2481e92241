"""Five peer methods rebuilt on scikit-learn, and the 2015 paper's filter to put behind them.

Nothing here imports gsmloc. Each peer is a scikit-learn estimator of levels in dBm, NaN where
not heard: `PEERS["forest"]().fit(levels, zones).predict(levels)`.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from tasks import later_halves

Array = NDArray[Any]


class Recording(NamedTuple):
    levels: Array
    zones: Array  # "" where unlabelled
    channels: list[str]

    def labelled(self) -> Recording:
        known = self.zones != ""
        return Recording(self.levels[known], self.zones[known], self.channels)


def read_recording(path: Path, channels: list[str] | None = None) -> Recording:
    """Read a clean scan table, in the columns `channels` if they are given."""
    table = pd.read_csv(path, dtype={"zone": str, "device": str})
    channels = channels or [name for name in table if name not in ("time", "device", "zone")]
    zones = table.reindex(columns=["zone"])["zone"].fillna("").to_numpy(str)
    return Recording(table.reindex(columns=channels).to_numpy(float), zones, channels)


class Levels(TransformerMixin, BaseEstimator):
    """Fill "not heard" with the floor; give "dbm", dB "above" the floor, or "powed" levels."""

    def __init__(self, scale: str = "above") -> None:
        self.scale = scale

    def fit(self, X: Array, y: Array | None = None) -> Self:
        self.floor_ = np.nanmin(X) - 1
        return self

    def transform(self, X: Array) -> Array:
        filled: Array = np.fmax(X, self.floor_)
        if self.scale == "dbm":
            return filled
        above: Array = filled - self.floor_
        return (above / abs(self.floor_)) ** np.e if self.scale == "powed" else above


class SorensenNeighbours(ClassifierMixin, BaseEstimator):
    """Torres-Sospedra et al. 2015: 13 neighbours, or one where zones have too few scans."""

    def fit(self, X: Array, y: Array) -> Self:
        self.classes_, counts = np.unique(y, return_counts=True)
        k = 13 if np.median(counts) >= 2 * 13 else 1
        self.neighbours_ = KNeighborsClassifier(k, metric="braycurtis", algorithm="brute").fit(X, y)
        return self

    def predict(self, X: Array) -> Any:
        return self.neighbours_.predict(X)


class Find3Vote(ClassifierMixin, BaseEstimator):
    """FIND3's nine scikit-learn voters, each weighted per zone by its informedness.

    As in FIND3, at most 1,000 scans are used: 70% of a zone's to fit, the rest for the weights.
    """

    def fit(self, X: Array, y: Array) -> Self:
        self.classes_, y = np.unique(y, return_inverse=True)
        fit, weigh = self._split(y)
        self.voters_ = []
        for voter in self._voters():
            try:
                with warnings.catch_warnings(action="ignore"):
                    voter.fit(X[fit], y[fit])
            except (ValueError, np.linalg.LinAlgError):  # FIND3 leaves out a voter that fails
                continue
            said = voter.predict(X[weigh])[:, None] == voter.classes_
            truth = y[weigh, None] == voter.classes_
            informedness = said.mean(0, where=truth) - said.mean(0, where=~truth)
            self.voters_.append((voter, informedness))
        return self

    def predict(self, X: Array) -> Any:
        votes = np.zeros((len(X), len(self.classes_)))
        for voter, informedness in self.voters_:
            votes[:, voter.classes_] += np.fmax(voter.predict_proba(X).round(2) * informedness, 0)
        return self.classes_[votes.argmax(1)]

    @staticmethod
    def _split(y: Array) -> tuple[list[int], list[int]]:
        kept = np.random.default_rng(0).permutation(len(y))[:1000]
        fit: list[int] = []
        weigh: list[int] = []
        for zone in np.unique(y):
            rows = kept[y[kept] == zone]
            if len(rows) >= 2:
                cut = int(len(rows) * (0.7 if len(rows) >= 10 else 0.5))
                fit.extend(rows[:cut])
                weigh.extend(rows[cut:])
        return fit, weigh

    @staticmethod
    def _voters() -> list[Any]:
        return [
            KNeighborsClassifier(3),
            SVC(kernel="linear", C=0.025, probability=True, random_state=0),
            SVC(gamma=2, C=1, probability=True, random_state=0),
            DecisionTreeClassifier(max_depth=5, random_state=0),
            RandomForestClassifier(10, max_depth=5, max_features=1, random_state=0),
            MLPClassifier(alpha=1, random_state=0),
            AdaBoostClassifier(random_state=0),
            GaussianNB(),
            QuadraticDiscriminantAnalysis(),
        ]


def linear_svm() -> Pipeline:
    """The 2015 paper's classifier: one-vs-all, hinge loss, C = 0.01."""
    return make_pipeline(Levels(), LinearSVC(C=0.01, loss="hinge", random_state=0))


def rbf_svm() -> Pipeline:
    return make_pipeline(Levels(), SVC(C=10, cache_size=500))


def knn() -> Pipeline:
    return make_pipeline(Levels("powed"), SorensenNeighbours())


def forest() -> Pipeline:
    """whereami's classifier."""
    trees = RandomForestClassifier(100, class_weight="balanced", random_state=0)
    return make_pipeline(Levels(), trees)


def find3() -> Pipeline:
    return make_pipeline(Levels("dbm"), Find3Vote())


PEERS: dict[str, Callable[[], Pipeline]] = {
    "linear-svm": linear_svm,
    "rbf-svm": rbf_svm,
    "knn": knn,
    "forest": forest,
    "find3": find3,
}


class Answers(NamedTuple):
    test: Array
    surveyed: Array  # the survey's true zones
    held_out: Array  # the answers to those scans


def answer(name: str, train: Path, test: Path) -> Answers:
    survey = read_recording(train).labelled()
    levels = read_recording(test, survey.channels).levels
    # Balanced forests fail on zone names such as "01", so the peers see numbers.
    names, labels = np.unique(survey.zones, return_inverse=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        answers = PEERS[name]().fit(survey.levels, labels).predict(levels)
        held_out = held_out_answers(PEERS[name], survey.levels, labels)
    return Answers(names[answers], survey.zones, names[held_out])


def held_out_answers(peer: Callable[[], Pipeline], levels: Array, zones: Array) -> Array:
    """Answer the earlier half of each zone's scans from the later half, and the reverse."""
    late = later_halves(zones)
    answers = np.empty_like(zones)
    for half in (late, ~late):
        fitted = peer().fit(levels[~half], zones[~half])
        answers[half] = fitted.predict(levels[half])
    return answers


def paper_filter(answers: Answers, devices: Array, edges: Sequence[Sequence[str]]) -> Array:
    """Filter each device's answers as the 2015 paper does. Without edges, all zones adjoin."""
    truth, held_out = answers.surveyed, answers.held_out
    classes = np.unique(truth)
    zones = np.union1d(classes, np.array(edges, str))
    moves = np.full((len(zones), len(zones)), 0.0 if edges else 0.05)
    for a, b in np.searchsorted(zones, np.array(edges, str)):
        moves[a, b] = moves[b, a] = 0.05
    np.fill_diagonal(moves, 0.95)
    moves /= moves.sum(1, keepdims=True)

    # One added to each count smooths the zeros, and makes an unsurveyed zone's row uniform.
    likelihood = np.ones((len(zones), len(classes)))
    np.add.at(likelihood, (np.searchsorted(zones, truth), np.searchsorted(classes, held_out)), 1)
    likelihood /= likelihood.sum(1, keepdims=True)

    beliefs = {device: np.ones(len(zones)) for device in set(devices)}
    best = []
    for device, said in zip(devices, np.searchsorted(classes, answers.test), strict=True):
        belief = beliefs[device] @ moves * likelihood[:, said]
        beliefs[device] = belief / belief.sum()
        best.append(belief.argmax())
    filtered: Array = zones[best]
    return filtered
