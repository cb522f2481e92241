"""Fitted stages as JSON, with their arrays as members of an archive.

No class is ever imported by a name in the file. A stage's class comes from the plugin registry.
What it holds must be an estimator that its plugin has imported, or of a type that is trusted here
or by that class.
"""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gsmloc_core.basics.errors import PluginError, first_line
from gsmloc_core.plugin.abilities import DeclaresTypes, Storable
from gsmloc_core.plugin.estimator import Estimator

_DISTANCES = ("BrayCurtis", "Canberra", "Chebyshev", "Euclidean", "Manhattan", "Minkowski")
TRUSTED = (
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    *(f"sklearn.metrics._dist_metrics.{name}Distance64" for name in _DISTANCES),
)
"""Beside what skops trusts by default: types that only hold numbers. A file cannot add to it."""


@dataclass
class Encoder:
    members: dict[str, bytes] = field(default_factory=dict)
    trusted: tuple[str, ...] = TRUSTED

    def stage(self, stage: Any) -> dict[str, Any]:
        return Encoder(self.members, _trusted_by(type(stage))).fields(_state_of(stage))

    def fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self._value(value) for name, value in fields.items()}

    def _value(self, value: Any) -> Any:
        """Anything but a plain scalar or a list becomes a one-key object."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is list:
            return [self._value(item) for item in value]
        if type(value) is tuple:
            return {"tuple": self._value(list(value))}
        if type(value) is dict and all(type(key) is str for key in value):
            return {"fields": self.fields(value)}
        if type(value) is dict:
            return {"dict": [self._value(list(pair)) for pair in value.items()]}
        if isinstance(value, Estimator):
            return {"estimator": [_qualified(type(value)), self.fields(_state_of(value))]}
        name = str(len(self.members))
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            np.save(buffer := io.BytesIO(), value, allow_pickle=False)
            self.members[f"{name}.npy"] = buffer.getvalue()
            return {"array": f"{name}.npy"}
        self.members[f"{name}.skops"] = self._skops(value)
        return {"skops": f"{name}.skops"}

    def _skops(self, value: Any) -> bytes:
        import skops.io

        remedy = "its plugin should keep what it learns as arrays"
        try:
            content: bytes = skops.io.dumps(value)
        except Exception as error:
            raise PluginError(
                f"a fitted stage holds a {type(value).__name__}, which cannot be stored "
                f"({first_line(error)}); {remedy}"
            ) from error
        if refused := set(skops.io.get_untrusted_types(data=content)) - set(self.trusted):
            raise PluginError(
                f"a fitted stage holds a {' and a '.join(sorted(refused))}, which cannot be stored "
                f"safely; {remedy}, or list what is safe to load in `trusted_types`"
            )
        return content


@dataclass
class Decoder:
    read: Callable[[str], bytes]
    sklearn_version: str | None = None
    """The one that fitted the stages, if known."""
    met_sklearn: bool = False
    _trusted: tuple[str, ...] = TRUSTED

    def stage(self, cls: type, state: dict[str, Any]) -> Any:
        self._trusted = _trusted_by(cls)
        return self._restored(cls, state)

    def fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self._value(value) for name, value in fields.items()}

    def _value(self, value: Any) -> Any:
        match value:
            case list():
                return [self._value(item) for item in value]
            case {"float": text}:
                return float(text)
            case {"tuple": items}:
                return tuple(self._value(items))
            case {"fields": fields}:
                return self.fields(fields)
            case {"dict": pairs}:
                return dict(self._value(pairs))
            case {"estimator": [name, state]}:
                return self._restored(_imported_estimators(Estimator)[name], state)
            case {"array": name}:
                return np.load(io.BytesIO(self.read(name)), allow_pickle=False)
            case {"skops": name}:
                return self._skops(self.read(name))
            case dict():
                raise ValueError(f"unknown kind of value {sorted(value)}")
        return value

    def _restored(self, cls: type, state: dict[str, Any]) -> Any:
        self.met_sklearn |= any(_qualified(base).startswith("sklearn:") for base in cls.__mro__)
        if issubclass(cls, Storable):
            return cls.from_state(self.fields(state))
        estimator: Any = object.__new__(cls)
        vars(estimator).update(self.fields(state))
        return estimator

    def _skops(self, content: bytes) -> Any:
        import skops.io
        from sklearn.exceptions import InconsistentVersionWarning

        self.met_sklearn = True
        with warnings.catch_warnings(record=True, action="always") as caught:
            value = skops.io.loads(content, trusted=list(self._trusted))
        for warning in caught:
            if isinstance(warning.message, InconsistentVersionWarning):
                self.sklearn_version = warning.message.original_sklearn_version
        return value


def _state_of(stage: Any) -> dict[str, Any]:
    return stage.to_state() if isinstance(stage, Storable) else vars(stage)


def _trusted_by(cls: object) -> tuple[str, ...]:
    declared = cls.trusted_types if isinstance(cls, DeclaresTypes) else ()
    return (
        *TRUSTED,
        *(t if isinstance(t, str) else f"{t.__module__}.{t.__name__}" for t in declared),
    )


def _imported_estimators(base: type[Estimator]) -> dict[str, type]:
    found: dict[str, type] = {_qualified(base): base}
    for subclass in base.__subclasses__():
        found |= _imported_estimators(subclass)
    return found


def _qualified(cls: type) -> str:
    """Without the module, so that a plugin may move a class and still read its old models."""
    return f"{cls.__module__.partition('.')[0]}:{cls.__qualname__}"
