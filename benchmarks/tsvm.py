"""The transductive SVM against the classic procedure: one swap of labels for each refit.

Run `python benchmarks/tsvm.py`. The scans are simulated: 100 labelled and 300 unlabelled.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.svm import SVC

from gsmloc_classifiers.switching import ANNEALING, transduce
from gsmloc_core.basics.arrays import Floats, above_floor, floor_of
from gsmloc_sim.simulator import Simulator

LABELLED, UNLABELLED = 100, 300
SEEDS = range(6)
DOUBLING = (*(1e-5 * 2**step for step in range(17)), 1.0)
"""Joachims's schedule for the unlabelled scans' weight."""


def one_swap_a_refit(
    features: Floats, known: Floats, c: float, weight: float, rise: tuple[float, ...], kernel: str
) -> Floats:
    """Each machine's objective with libsvm. "precomputed" hands it the dot products."""
    centred = features - features.mean(axis=0)
    gram = centred @ centred.T
    given = gram if kernel == "precomputed" else centred

    def refit(signs: Floats, costs: Floats) -> SVC:
        return SVC(kernel=kernel).fit(given, signs, sample_weight=costs)

    return np.array([_one_machine(refit, gram, column, c, weight, rise) for column in known.T])


def _one_machine(
    refit: Callable[[Floats, Floats], SVC],
    gram: Floats,
    known: Floats,
    c: float,
    weight: float,
    rise: tuple[float, ...],
) -> float:
    labelled, free = np.flatnonzero(known), np.flatnonzero(known == 0)
    first = SVC(C=c, kernel="precomputed").fit(gram[labelled][:, labelled], known[labelled])
    ranked = free[np.argsort(-first.decision_function(gram[free][:, labelled]))]
    signs = np.where(known == 0, -1.0, known)
    signs[ranked[: round(len(free) * np.mean(known[labelled] > 0))]] = 1
    for share in rise:
        costs = np.where(known == 0, c * weight * share, c)
        while True:
            svm = refit(signs, costs)
            pull = svm.dual_coef_[0] @ gram[svm.support_]
            slack = np.maximum(1 - signs * (pull + svm.intercept_), 0)
            sides = (free[signs[free] == side] for side in (1, -1))
            pair = [rows[slack[rows].argmax()] for rows in sides]
            if slack[pair].min() <= 0 or slack[pair].sum() <= 2.01:
                break
            signs[pair] *= -1
    return float(svm.dual_coef_[0] @ pull[svm.support_] / 2 + costs @ slack)


def switching(features: Floats, known: Floats, c: float, weight: float) -> Floats:
    *_, (weights, bias, signs) = transduce(features, known, c, weight)
    slack = np.maximum(1 - signs * (features @ weights + bias), 0)
    return (weights**2).sum(axis=0) / 2 + np.where(known[:, 0] == 0, c * weight, c) @ slack


def problem(seed: int) -> tuple[Floats, Floats]:
    """dB above the floor, and the signs of each room against the others."""
    survey = Simulator.of("office").survey(count=50, days=4, seed=seed)
    rooms = survey[np.array([zone.startswith("room") for zone in survey.zones])]
    scans = rooms[np.random.default_rng(seed).permutation(len(rooms))[: LABELLED + UNLABELLED]]
    known = np.where(scans.zones[:, None] == np.unique(scans.zones), 1.0, -1.0)
    known[LABELLED:] = 0
    return above_floor(scans.levels, floor_of(scans.levels)).astype(float), known


METHODS = {
    "tsvm": switching,
    "SVC, our five weights": partial(one_swap_a_refit, rise=ANNEALING, kernel="linear"),
    "precomputed, doubling weights": partial(one_swap_a_refit, rise=DOUBLING, kernel="precomputed"),
    "precomputed, our five weights": partial(
        one_swap_a_refit, rise=ANNEALING, kernel="precomputed"
    ),
}


def measure(weight: float) -> None:
    seconds: dict[str, float] = defaultdict(float)
    objectives = defaultdict(list)
    for features, known in map(problem, SEEDS):
        c = 10 / features.var(axis=0).sum()
        for name, method in METHODS.items():
            start = time.process_time()
            objectives[name].append(method(features, known, c, weight).sum())
            seconds[name] += time.process_time() - start
    print(f"an unlabelled scan at {weight:g} C: {seconds['tsvm'] / len(SEEDS):.3f} s a model")
    for name in list(METHODS)[1:]:
        excess = np.array(objectives["tsvm"]) / objectives[name] - 1
        print(
            f"  {name}: {seconds[name] / seconds['tsvm']:.1f} times as long; "
            f"our objective is {excess.mean():+.2%} on average, {excess.max():+.2%} at worst"
        )


if __name__ == "__main__":
    switching(*problem(0), c=0.001, weight=1)  # So that no import is timed.
    measure(0.1)
    measure(1.0)
