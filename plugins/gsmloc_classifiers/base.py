"""What the classifiers that an adapter can correct have in common."""

from __future__ import annotations

from copy import copy
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from msgspec.structs import replace

from gsmloc_core import Classifier
from gsmloc_core.toolkit import Flags, Floats, Ints, State, Stateful, check_labels


class Scorer(State, frozen=True):
    """The state of such a classifier. Its labels are positions among the classes."""

    def probabilities(self, levels: Floats) -> Floats:
        raise NotImplementedError

    def refit(self, columns: Ints, levels: Floats, labels: Ints) -> Self:
        raise NotImplementedError


S = TypeVar("S", bound=Scorer)


class RefittableClassifier(Stateful[S], Classifier):
    keeps_unheard: ClassVar[bool] = True

    def predict_proba(self, X: Any) -> Floats:
        return self.state_.probabilities(self.levels_for_use(X))

    def refit(self, columns: Ints, X: Floats, y: Ints) -> Self:
        """A model over `columns` (-1 for a new channel) that has also learned these scans."""
        other = copy(self)
        other.n_features_in_ = len(columns)
        check_labels(levels := other.levels_for_use(X), y)
        labels = np.searchsorted(self.classes_, y)
        other.state_ = self.state_.refit(np.asarray(columns), levels, labels)
        return other


class Maskable(State, frozen=True, kw_only=True):
    """Keeps arrays with a row for each surveyed channel, which its refitted copies share."""

    columns: Ints | None = None
    """The surveyed channel in each input column, or -1. None if they are the survey's own."""

    @property
    def surveyed(self) -> int:
        """The number of surveyed channels."""
        raise NotImplementedError

    def masked(self) -> Flags:
        """Which of the surveyed channels are not among its input."""
        masked = np.full(self.surveyed, self.columns is not None)
        if self.columns is not None:
            masked[self.columns[self.columns >= 0]] = False
        return masked

    def taking(self, columns: Ints) -> Self:
        """A copy whose input has these columns of this one's."""
        own = np.arange(self.surveyed)
        composed = np.append(own if self.columns is None else self.columns, -1)[columns]
        return replace(self, columns=None if np.array_equal(composed, own) else composed)

    def as_surveyed(self, levels: Floats) -> Floats:
        """The levels in the survey's columns. A masked channel is not heard."""
        if self.columns is None:
            return levels
        known = self.columns >= 0
        surveyed = np.full((len(levels), self.surveyed), np.nan, dtype=levels.dtype)
        surveyed[:, self.columns[known]] = levels[:, known]
        return surveyed
