"""Transforms that rank features and keep the first `n`, which validation can choose."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from msgspec import structs

from gsmloc_core import InputError, Pipeline, Transform
from gsmloc_core.toolkit import (
    Floats,
    Fold,
    Ints,
    above_floor,
    floor_of,
    unfitted,
    validation_folds,
)
from gsmloc_transforms.base import Mapper, RemappableTransform, Selection, Selector
from gsmloc_transforms.plain import Count

LEAST_SEEN = 0.2
"""A direction is given up once the unmasked channels hold less than this of its length."""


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
        levels = self.levels_for_fit(X, y)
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
        quick = downstream.untuned()
        right = np.zeros(len(candidates))
        for train, test in checks:
            widest = replace(self, n=candidates[-1]).fit(levels[train])
            seen, unseen = widest.transform(levels[train]), widest.transform(levels[test])
            for index, n in enumerate(candidates):
                rest = unfitted(quick).fit(seen[:, :n], labels[train])
                right[index] += np.sum(rest.predict(unseen[:, :n]) == labels[test])
        return candidates[right.argmax() if checks else -1]


@dataclass
class Strongest(Selector, Ranked):
    """The `n` channels with the highest mean level in the survey. Not heard counts as the floor."""

    def untuned(self) -> Strongest:
        return Strongest(300 if self.n == "auto" else self.n)

    def _learn(self, levels: Floats, n: int) -> None:
        means = above_floor(levels, floor_of(levels)).mean(axis=0, dtype=np.float64)
        columns = np.argsort(-means, kind="stable")[:n]
        self.state_ = Selection(columns, admits_new=False)
        self.summary_ = [f"strongest: kept {len(columns)} of {levels.shape[1]} channels"]

    def _candidates(self, channels: int) -> list[int]:
        shares = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
        return sorted({int(np.ceil(channels * share)) for share in shares})


class Components(Mapper, frozen=True, tag="pca/1"):
    floor: float
    mean: Floats
    axes: Floats
    """A row a channel, a column a component."""
    projection: Floats | None = None
    """Takes the place of `axes` once channels are masked."""

    def apply(self, levels: Floats) -> Floats:
        projection = self.axes if self.projection is None else self.projection
        return np.asarray((above_floor(levels, self.floor) - self.mean) @ projection)

    def remap(self, columns: Ints) -> tuple[Self, Ints]:
        """The components that fit the remaining channels best. New channels have no say."""
        axes = np.where(columns[:, None] >= 0, self.axes[columns], 0)
        left, lengths, right = np.linalg.svd(axes, full_matrices=False)
        seen = lengths > LEAST_SEEN
        projection = left[:, seen] / lengths[seen] @ right[seen]
        other = structs.replace(self, mean=self.mean[columns], axes=axes, projection=projection)
        return other, np.arange(axes.shape[1])


@dataclass
class PCA(RemappableTransform[Components], Ranked):
    """The first `n` principal components of dB above the floor."""

    state_type = Components

    def untuned(self) -> PCA:
        return PCA(10 if self.n == "auto" else self.n)

    def _learn(self, levels: Floats, n: int) -> None:
        from sklearn import decomposition

        floor = floor_of(levels)
        pca = decomposition.PCA(min(n, *levels.shape), random_state=0)
        with np.errstate(invalid="ignore", divide="ignore"):  # Scans that are all alike.
            pca.fit(above_floor(levels, floor).astype(np.float64))
        self.state_ = Components(floor, pca.mean_, np.ascontiguousarray(pca.components_.T))
        share = np.nansum(pca.explained_variance_ratio_)
        self.summary_ = [f"pca: {pca.n_components_} components, {share:.0%} of the variance"]

    def _candidates(self, channels: int) -> list[int]:
        return sorted({min(n, channels) for n in (2, 4, 7, 10, 16, 32, 64)})
