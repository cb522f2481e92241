"""Turns the document of a format-1 model into format 2's.

Format 1 held each stage's attributes, and left out the constants that its answers depended on.
Those are here as they were, and must never change. Another plugin's stages keep their attributes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]
"""Values by name, still encoded as in the file."""


def migrated(document: Fields) -> Fields:
    recipe = document["provenance"]["recipe"]
    names = [stage["name"] for stage in (*recipe["transforms"], recipe["classifier"])]
    return document | {
        "libraries": {},
        "range_margin": 15.0,
        "trace_share": 0.0,
        "stages": [_stage(*each) for each in zip(names, document["stages"], strict=True)],
        "calibration": document["calibration"] | {"pseudo_count": 5.0},
    }


def _stage(name: str | None, old: Fields) -> Fields:
    if name not in _LEARNED:
        return {key: _held(value) for key, value in old.items()}
    return {
        "options": {"fields": {key: old[key] for key in old if not key.endswith("_")}},
        "width": old["n_features_in_"],
        "classes": old.get("classes_"),
        "learned": _LEARNED[name](old),
    }


def _held(value: Any) -> Any:
    """An attribute of another plugin's stage, which may hold a built-in one."""
    match value:
        case {"estimator": [cls, old]}:
            return {"estimator": [cls, _stage(_NAMES.get(cls), old)]}
        case dict():
            return {kind: _held(content) for kind, content in value.items()}
        case list():
            return [_held(item) for item in value]
    return value


def _state(version: str, old: Fields, kept: str = "", **others: Any) -> Fields:
    """`kept` names the attributes that only lose their final underscore."""
    same = {name: old[f"{name}_"] for name in kept.split()}
    return {"fields": {"version": version, **same, **others}}


def _auto(old: Fields) -> Fields:
    members = (member["estimator"] for member in old["members_"])
    return _state(
        "auto/1",
        old,
        "weights power",
        members=[_LEARNED[_NAMES[cls]](member) for cls, member in members],
        familiarity=old["familiarity_"] and _familiarity(old["familiarity_"]["estimator"][1]),
    )


def _familiarity(old: Fields) -> Fields:
    return _state("familiarity/1", old, "floor width limit places moments")


def _mixture(old: Fields) -> Fields:
    kept = "floor means odds sharpness bias starts"
    return _state("mixture/1", old, kept, spread=4.3, gain_spread=4.0)


def _kernel(old: Fields) -> Fields:
    constants = {"power": 2.5, "levelling": 0.5, "usual_peak": 40.0, "decay": 3.0}
    basis = _state("sorensen/1", old, "floor centres sizes", **constants)
    kept = "weights bias log_priors scans labels hearings"
    return _state("kernel/1", old, kept, basis=basis, augmented=old["augment"])


def _lda(old: Fields) -> Fields:
    parts = zip(("centre", "scale", "means", "factors", "noise"), old["statistics_"], strict=True)
    statistics = _state("factors/1", old, "", **dict(parts))
    return _state("lda/1", old, "floor log_priors weights bias", statistics=statistics)


def _svm(old: Fields) -> Fields:
    bank = old["machines_"]["estimator"][1]
    settings = {name: bank[name] for name in ("width", "strategy")}
    machines = _state("machines/1", bank, "count weights bias centres", **settings)
    return _state("svm/1", old, "floor", machines=machines)


_LEARNED: dict[str | None, Callable[[Fields], Fields]] = {
    "auto": _auto,
    "kernel": _kernel,
    "knn": lambda old: _state("knn/1", old, "floor scans labels k"),
    "lda": _lda,
    "mixture": _mixture,
    "svm": _svm,
    "tsvm": _svm,
    "current-top": lambda old: _state("selection/1", old, "columns floor", top=old["n"], fill=True),
    "drop-constant": lambda old: _state("selection/1", old, "columns"),
    "floor": lambda old: _state("selection/1", old, "floor", fill=True),
    "pca": lambda old: _state("pca/1", old, "floor mean axes"),
    "strongest": lambda old: _state("selection/1", old, "columns", admits_new=False),
}
_NAMES = {
    "gsmloc_classifiers:AutoClassifier": "auto",
    "gsmloc_classifiers:KernelClassifier": "kernel",
    "gsmloc_classifiers:KNN": "knn",
    "gsmloc_classifiers:LDA": "lda",
    "gsmloc_classifiers:MixtureClassifier": "mixture",
    "gsmloc_classifiers:SVM": "svm",
    "gsmloc_classifiers:TSVM": "tsvm",
    "gsmloc_transforms:CurrentTop": "current-top",
    "gsmloc_transforms:DropConstant": "drop-constant",
    "gsmloc_transforms:Floor": "floor",
    "gsmloc_transforms:PCA": "pca",
    "gsmloc_transforms:Strongest": "strongest",
}
