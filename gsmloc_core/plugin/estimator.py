"""A base for transforms and classifiers that follows scikit-learn without importing it."""

from __future__ import annotations

import inspect
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from gsmloc_core.basics.arrays import Floats
from gsmloc_core.basics.errors import InputError

T = TypeVar("T")


class Estimator:
    """Write a subclass as a dataclass: its fields are its options.

    What `fit` learns goes in attributes that end in `_`. Arrays, JSON values, containers of
    those and other estimators are saved with the model as they are. Importing scikit-learn takes
    over a second, so do it inside `fit`, and predict with numpy.
    """

    semi_supervised: ClassVar[bool] = False

    n_features_in_: int

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise InputError(f"{type(self).__name__} has no option {min(unknown)!r}")
        vars(self).update(params)
        return self

    def levels_for_fit(self, X: Any, y: Any = None) -> Floats:
        """Check the input of `fit`, and remember its width."""
        levels = _matrix(X)
        if not levels.size:
            raise InputError(f"cannot fit on levels of shape {levels.shape}")
        if y is not None:
            check_labels(levels, y)
        self.n_features_in_ = levels.shape[1]
        return levels

    def levels_for_use(self, X: Any) -> Floats:
        """Check the input of a fitted estimator."""
        if not hasattr(self, "n_features_in_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"this {type(self).__name__} is not fitted; call fit first")
        levels = _matrix(X)
        if levels.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {levels.shape[1]} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input"
            )
        return levels

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        classifies = not hasattr(self, "transform")
        return utils.Tags(
            estimator_type="classifier" if classifies else None,
            target_tags=utils.TargetTags(required=classifies),
            classifier_tags=utils.ClassifierTags() if classifies else None,
            transformer_tags=None if classifies else utils.TransformerTags(),
            input_tags=utils.InputTags(allow_nan=True),
        )


class Classifier(Estimator):
    """Scores zones from levels. Supply `fit`, and `predict_proba` or `decision_function`.

    `FitContext` lists what `fit` may ask for, and `abilities` what else a classifier may offer.
    """

    classes_: Any

    def predict(self, X: Any) -> Any:
        best = class_scores(self, X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any) -> float:
        return float(np.mean(self.predict(X) == np.asarray(y)))


class Transform(Estimator):
    """Turns levels into other features. Supply `fit` and `transform`."""

    def fit_transform(self: Any, X: Any, y: Any = None, **context: Any) -> Any:
        return self.fit(X, y, **context).transform(X)


def class_scores(classifier: Any, X: Any) -> Floats:
    """A column a class: the classifier's probabilities or, without them, its margins."""
    has_probabilities = hasattr(classifier, "predict_proba")
    method = classifier.predict_proba if has_probabilities else classifier.decision_function
    scores: Floats = np.asarray(method(X), dtype=np.float64)
    # For two classes, scikit-learn gives the second one's margin alone.
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def check_labels(levels: Floats, y: Any) -> None:
    if np.shape(y) != (len(levels),):
        raise InputError(f"{len(levels)} scans need as many labels, not {np.shape(y)}")


def unfitted(estimator: T) -> T:
    """A new estimator with the same options."""
    return type(estimator)(**estimator.get_params(deep=False))  # type: ignore[attr-defined]


def _matrix(X: Any) -> Floats:
    levels: Floats = np.asarray(X)
    if levels.dtype.kind != "f":
        levels = levels.astype(np.float64)
    if levels.ndim != 2:
        raise InputError(f"levels must be scans by channels, not of shape {levels.shape}")
    return levels
