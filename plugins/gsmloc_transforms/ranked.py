"""Transforms that rank features and keep the first `n`, which validation can choose."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from gsmloc_core import (
    Floats,
    Fold,
    InputError,
    Pipeline,
    Transform,
    above_floor,
    floor_of,
    validation_folds,
)
from gsmloc_transforms.plain import Count


@dataclass
class Ranked(Transform, ABC):
    n: Count | Literal["auto"] = "auto"

    def fit(
        self,
        X: Any,
        y: Any = None,
        downstream: Pipeline | None = None,
        folds: list[Fold] | None = None,
    ) -> Self:
        """`downstream` is the rest of the pipeline, by whose accuracy `n` is chosen."""
        levels = self.levels_for_fit(X)
        if self.n != "auto":
            self._learn(levels, self.n)
        elif downstream is None or y is None:
            raise InputError(f"{type(self).__name__} needs n, or labels and a downstream pipeline")
        else:
            self._learn(levels, self._best_n(levels, np.asarray(y), downstream, folds))
        return self

    @abstractmethod
    def transform(self, X: Any) -> Floats:
        """The features, the highest ranked first."""

    @abstractmethod
    def _learn(self, levels: Floats, n: int) -> None:
        """Keep `n` features, or all if there are fewer."""

    @abstractmethod
    def _candidates(self, channels: int) -> list[int]:
        """Values of `n` to try, in rising order."""

    def _best_n(
        self, levels: Floats, labels: Any, downstream: Pipeline, folds: list[Fold] | None
    ) -> int:
        """The smallest with the most right answers; the largest if nothing can be held out."""
        candidates = self._candidates(levels.shape[1])
        checks = validation_folds(labels, folds)
        # Searching for the later stages' settings as well would multiply the fits.
        *transforms, classifier = (
            stage.untuned() if hasattr(stage, "untuned") else stage
            for stage in (*downstream.transforms, downstream.classifier)
        )
        right = np.zeros(len(candidates))
        for train, test in checks:
            widest = replace(self, n=candidates[-1]).fit(levels[train])
            seen, unseen = widest.transform(levels[train]), widest.transform(levels[test])
            for index, n in enumerate(candidates):
                rest = Pipeline(transforms, classifier).fit(seen[:, :n], labels[train])
                right[index] += np.sum(rest.predict(unseen[:, :n]) == labels[test])
        return candidates[right.argmax() if checks else -1]


@dataclass
class Strongest(Ranked):
    """The `n` channels with the highest mean level in the survey. Not heard counts as the floor."""

    def transform(self, X: Any) -> Floats:
        return self.levels_for_use(X)[:, self.columns_]

    def untuned(self) -> Strongest:
        return Strongest(300 if self.n == "auto" else self.n)

    def _learn(self, levels: Floats, n: int) -> None:
        means = above_floor(levels, floor_of(levels)).mean(axis=0, dtype=np.float64)
        self.columns_ = np.argsort(-means, kind="stable")[:n]
        self.summary_ = [f"strongest: kept {len(self.columns_)} of {levels.shape[1]} channels"]

    def _candidates(self, channels: int) -> list[int]:
        shares = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
        return sorted({int(np.ceil(channels * share)) for share in shares})


@dataclass
class PCA(Ranked):
    """The first `n` principal components of dB above the floor."""

    def transform(self, X: Any) -> Floats:
        raised = above_floor(self.levels_for_use(X), self.floor_)
        return np.asarray((raised - self.mean_) @ self.axes_)

    def untuned(self) -> PCA:
        return PCA(10 if self.n == "auto" else self.n)

    def _learn(self, levels: Floats, n: int) -> None:
        from sklearn import decomposition

        self.floor_ = floor_of(levels)
        pca = decomposition.PCA(min(n, *levels.shape), random_state=0)
        with np.errstate(invalid="ignore", divide="ignore"):  # Scans that are all alike.
            pca.fit(above_floor(levels, self.floor_).astype(np.float64))
        self.mean_, self.axes_ = pca.mean_, np.ascontiguousarray(pca.components_.T)
        share = np.nansum(pca.explained_variance_ratio_)
        self.summary_ = [f"pca: {pca.n_components_} components, {share:.0%} of the variance"]

    def _candidates(self, channels: int) -> list[int]:
        return sorted({min(n, channels) for n in (2, 4, 7, 10, 16, 32, 64)})
