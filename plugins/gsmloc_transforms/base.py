"""What the transforms share, above all those whose columns are still channels."""

from __future__ import annotations

from copy import copy
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from msgspec.structs import replace

from gsmloc_core import Transform
from gsmloc_core.toolkit import Floats, Ints, State, Stateful, above_floor


class Mapper(State, frozen=True):
    """The state of a transform that an adapter can remap."""

    def apply(self, levels: Floats) -> Floats:
        raise NotImplementedError

    def remap(self, columns: Ints) -> tuple[Self, Ints]:
        raise NotImplementedError


S = TypeVar("S", bound=Mapper)


class RemappableTransform(Stateful[S], Transform):
    def transform(self, X: Any) -> Floats:
        return self.state_.apply(self.levels_for_use(X))

    def remap(self, columns: Ints) -> tuple[Self, Ints]:
        other = copy(self)
        other.n_features_in_ = len(columns)
        other.state_, outputs = self.state_.remap(np.asarray(columns))
        return other, outputs


class Selection(Mapper, frozen=True, tag="selection/1"):
    columns: Ints | None = None
    """Those that are kept; None for all."""
    floor: float = 0.0
    top: int | None = None
    """Only so many of a scan's strongest channels count as heard."""
    fill: bool = False
    """Whether it gives dB above the floor, with 0 in place of NaN."""
    admits_new: bool = True
    """Whether it passes on the channels that an adapter adds."""

    def apply(self, levels: Floats) -> Floats:
        if self.top:
            # Levels are often whole dB: among equals, the earlier channel stays.
            order = np.argsort(-above_floor(levels, self.floor), axis=1, kind="stable")
            levels = levels.copy()
            np.put_along_axis(levels, order[:, self.top :], np.nan, axis=1)
        if self.columns is not None:
            levels = levels[:, self.columns]
        return above_floor(levels, self.floor) if self.fill else levels

    def remap(self, columns: Ints) -> tuple[Self, Ints]:
        if self.columns is None:
            return self, columns
        _, outputs, inputs = np.intersect1d(self.columns, columns, return_indices=True)
        new = np.flatnonzero((columns < 0) & self.admits_new)
        kept = np.append(inputs[np.argsort(outputs)], new)
        return replace(self, columns=kept), np.append(np.sort(outputs), columns[new])


class Selector(RemappableTransform[Selection]):
    keeps_unheard: ClassVar[bool] = True
    state_type = Selection
