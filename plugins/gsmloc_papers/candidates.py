"""The pipelines that `compare` tries: the 2011 paper's tables, and whatever else is installed."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from gsmloc_core import Recipe, Registry, Stage
from gsmloc_core.toolkit import is_semi_supervised

SUPERVISED, SEMI_SUPERVISED = "supervised", "semi-supervised"

FINGERPRINTS = {
    "all channels": ["drop-constant"],
    "N strongest": ["drop-constant", "strongest"],
    "current top 7": ["current-top"],
}
LINEAR_SVM = {"linear SVM, one-vs-all": "svm?c=auto"}
SVMS = {
    **LINEAR_SVM,
    "linear SVM, one-vs-one": "svm?strategy=one-vs-one&c=auto",
    "Gaussian SVM, one-vs-all": "svm?kernel=gaussian",
    "Gaussian SVM, one-vs-one": "svm?kernel=gaussian&strategy=one-vs-one",
}
TSVMS = {
    "linear TSVM": "tsvm?c=auto",
    "Gaussian TSVM": "tsvm?kernel=gaussian&c=auto&width=auto",
}
KNN = {"k-NN": "knn"}
COVERED = {"drop-constant", "strongest", "current-top", "pca", "floor", "svm", "tsvm", "knn"}
MAX_PAIRED_ZONES = 30

log = logging.getLogger("gsmloc")

Fingerprints = dict[str, list[str]]


@dataclass(frozen=True)
class Candidate:
    table: str
    fingerprint: str
    classifier: str
    recipe: Recipe


def paper_candidates(registry: Registry, zones: int, hiding_labels: bool) -> list[Candidate]:
    """With labels hidden, the supervised baselines are run again on the few that remain."""
    with_pca = {f"{name} + PCA": [*stages, "pca"] for name, stages in FINGERPRINTS.items()}
    svms = SVMS
    if zones > MAX_PAIRED_ZONES:
        svms = {title: stage for title, stage in SVMS.items() if "one-vs-one" not in stage}
        log.info("With over %d zones, one-vs-one is tried only by --classifier", MAX_PAIRED_ZONES)
    baselines = LINEAR_SVM | KNN if hiding_labels else {}
    tables = [
        *_grid(SUPERVISED, FINGERPRINTS, svms | KNN),
        *_grid(SUPERVISED, with_pca, svms),
        *_grid(SEMI_SUPERVISED, FINGERPRINTS, TSVMS | baselines),
        *_grid(SEMI_SUPERVISED, with_pca, TSVMS),
    ]
    transforms, classifiers = (
        list(dict.fromkeys(e.name for e, _ in registry.loadable(kind) if e.name not in COVERED))
        for kind in ("transform", "classifier")
    )
    if transforms:
        tables += named_candidates(registry, transforms, [], hiding_labels)
    if classifiers:
        tables += named_candidates(registry, [], classifiers, hiding_labels)
    return tables


def named_candidates(
    registry: Registry, transforms: Sequence[str], classifiers: Sequence[str], hiding_labels: bool
) -> list[Candidate]:
    """Each of these transforms, or none, with each of these classifiers, or the linear SVM."""
    candidates: list[Candidate] = []
    rows = product(
        transforms or ["none"], ({name: name for name in classifiers} or LINEAR_SVM).items()
    )
    for transform, (title, classifier) in rows:
        factory = registry.load("classifier", Stage.parse(classifier).name)
        stages = [transform] if Stage.parse_optional(transform) else []
        fingerprint = {transform if stages else "all channels": stages + _filler(factory)}
        learns_unlabelled = is_semi_supervised(factory)
        if hiding_labels or not learns_unlabelled:
            candidates += _grid(SUPERVISED, fingerprint, {title: classifier})
        if learns_unlabelled:
            candidates += _grid(SEMI_SUPERVISED, fingerprint, {title: classifier})
    return candidates


def _grid(
    table: str, fingerprints: Fingerprints, classifiers: dict[str, str]
) -> Iterator[Candidate]:
    for (row, stages), (column, classifier) in product(fingerprints.items(), classifiers.items()):
        recipe = Recipe(Stage.parse(classifier), tuple(map(Stage.parse, stages)))
        yield Candidate(table, row, column, recipe)


def _filler(factory: Any) -> list[str]:
    """The transform to put before a classifier whose scikit-learn tags say that it refuses NaN."""
    try:
        return [] if factory().__sklearn_tags__().input_tags.allow_nan else ["floor"]
    except Exception:
        return []  # If it cannot even be made, its row will say so.
