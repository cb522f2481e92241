"""Stages that answer from one typed, versioned record, which is also what a model file holds."""

from __future__ import annotations

import inspect
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec
import numpy as np

from gsmloc_core.plugin.estimator import Classifier, Estimator


class State(msgspec.Struct, frozen=True, eq=False, tag_field="version", forbid_unknown_fields=True):
    """What a stage learned, and every constant that its answers depend on.

    The tag, such as `tag="mixture/1"`, and the fields' names are the stored format. A new field
    needs a default that answers as before. Any other change needs a new tag.
    """


S = TypeVar("S", bound=State)


class Stateful(Estimator, Generic[S]):
    """Its `fit` sets `state_`, and nothing else that it answers from but `classes_`."""

    state_type: ClassVar[Any]
    """A subclass of `State`, or the union of all the versions that it reads."""
    state_: S

    def to_state(self) -> dict[str, Any]:
        classes = {"classes": self.classes_} if isinstance(self, Classifier) else {}
        return {
            "options": self.get_params(),
            "width": self.n_features_in_,
            **classes,
            "learned": fields_of(self.state_),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        # No answer depends on an option, so a later release may drop one.
        options = inspect.signature(cls).parameters
        stage = cls(**{name: value for name, value in state["options"].items() if name in options})
        stage.n_features_in_ = state["width"]
        if isinstance(stage, Classifier):
            stage.classes_ = state["classes"]
        stage.state_ = msgspec.convert(state["learned"], cls.state_type)
        return stage


def fields_of(record: object) -> dict[str, Any]:
    """A struct or a dataclass as plain values and arrays. `msgspec.convert` is the way back."""
    fields: dict[str, Any] = msgspec.to_builtins(
        record, builtin_types=[np.ndarray], enc_hook=lambda number: number.item()
    )
    return fields
