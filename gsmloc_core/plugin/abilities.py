"""What a transform or a classifier may offer beyond its contract. None of it is required.

`isinstance` is slow with a protocol, so ask once for a model, never for each scan.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

from gsmloc_core.basics.arrays import Flags, Floats, Ints


@runtime_checkable
class Storable(Protocol):
    """Says what a model file holds of it. Without this, the file holds its attributes."""

    def to_state(self) -> dict[str, Any]:
        """All that its answers depend on, constants too, and a version."""

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The fitted stage again, from this version's state or any earlier one's."""


@runtime_checkable
class DeclaresTypes(Protocol):
    trusted_types: ClassVar[tuple[type | str, ...]]
    """Types that skops may store and load for this stage, beside those that gsmloc trusts."""


@runtime_checkable
class Refittable(Protocol):
    """A classifier that an adapter can correct."""

    def refit(self, columns: Ints, X: Floats, y: Ints) -> Self:
        """A new classifier that has also learned these scans, which may be none.

        `columns[i]` is this classifier's column of the new column `i`, or -1 for a new channel.
        """


@runtime_checkable
class Remappable(Protocol):
    """A transform that lets an adapter correct the classifier after it."""

    def remap(self, columns: Ints) -> tuple[Self, Ints]:
        """A new transform that takes these columns, and its output's, both as for `refit`."""


@runtime_checkable
class DetectsNovelty(Protocol):
    def is_familiar(self, X: Floats) -> Flags:
        """False for a scan from outside the site."""


@runtime_checkable
class CrossValidates(Protocol):
    held_out_: Floats | None
    """Scores of the training scans from folds that did not see them. They are never stored."""


@runtime_checkable
class Summarises(Protocol):
    summary_: str | Iterable[str]
    """A few lines on what `fit` chose."""


@runtime_checkable
class SemiSupervised(Protocol):
    semi_supervised: ClassVar[bool]
    """Whether `fit` also wants the unlabelled scans, which have the label -1."""


@runtime_checkable
class KeepsUnheard(Protocol):
    keeps_unheard: ClassVar[bool]
    """Whether NaN tells it more than a filled-in level would, or it passes NaN on."""


@runtime_checkable
class Tunes(Protocol):
    """Its `fit` searches for settings."""

    def untuned(self) -> Any:
        """An unfitted stand-in that searches for nothing, for use inside another stage's search."""


def is_semi_supervised(stage: object) -> bool:
    return isinstance(stage, SemiSupervised) and stage.semi_supervised


def summary_of(stage: object) -> list[str]:
    summary = stage.summary_ if isinstance(stage, Summarises) else ()
    return summary.splitlines() if isinstance(summary, str) else list(summary)
