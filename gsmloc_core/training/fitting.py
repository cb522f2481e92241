"""Fits a recipe to scans, and calibrates it on those that it held out."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from gsmloc_core.basics.arrays import UNLABELLED, Floats, Ints
from gsmloc_core.basics.names import Spellings, natural_key
from gsmloc_core.data.clock import elapsed_of, usual_period
from gsmloc_core.data.holdout import hold_out
from gsmloc_core.data.scans import ScanTable, respelled
from gsmloc_core.model.model import Model, Provenance, Spectra
from gsmloc_core.model.pipeline import Pipeline
from gsmloc_core.model.validation import thinned
from gsmloc_core.model.values import Encoder
from gsmloc_core.plugin.abilities import CrossValidates
from gsmloc_core.plugin.calibration import Calibration, HeldOut, TemperatureScaling
from gsmloc_core.plugin.recipe import Recipe
from gsmloc_core.plugin.registry import Registry
from gsmloc_core.plugin.state import Stateful
from gsmloc_core.training.dataset import TrainingSet, device_numbers, zone_numbers

TRIAL_SCANS = 200


def build_pipeline(recipe: Recipe, registry: Registry) -> Pipeline:
    """The unfitted pipeline. Every stage is created, so that a wrong name fails before any work."""
    stages = [registry.create(kind, stage.name, stage.options) for kind, stage in recipe.stages()]
    return Pipeline(stages[: len(recipe.transforms)], stages[len(recipe.transforms)])


def fit_model(
    surveys: TrainingSet,
    recipe: Recipe,
    registry: Registry,
    calibrating: ScanTable | None = None,
) -> Model:
    """Fit a recipe, and calibrate it on held-out scans and on any surveys kept for that."""
    return fit_and_hold_out(surveys, recipe, registry, calibrating)[0]


def fit_and_hold_out(
    surveys: TrainingSet, recipe: Recipe, registry: Registry, calibrating: ScanTable | None
) -> tuple[Model, Ints]:
    """The model, and the class that each scan got when held out, or else UNLABELLED."""
    scans, labels = surveys.scans, surveys.labels
    pipeline = surveys.fit(build_pipeline(recipe, registry))
    split = hold_out(labels, scans.times, surveys.devices)
    scores = _own_held_out(pipeline.classifier, labels)
    if scores is None:
        scores = pipeline.held_out_scores(
            scans.levels, labels, split.folds, scans.times, surveys.devices, channels=scans.channels
        )
    held = ~np.isnan(scores).any(axis=1) & (labels != UNLABELLED)
    if not pipeline.gives_probabilities and held.any():
        pipeline.sharpness = _sharpness(scores[held], labels[held])
    held_out = HeldOut(
        surveys.zones,
        pipeline.as_probabilities(scores[held]),
        labels[held],
        scans.times[held],
        surveys.devices[held],
    )
    if calibrating:
        held_out = _with_calibration_survey(held_out, calibrating, pipeline, scans.channels)
    # The labelled scans may be few and far between, so all of them tell the period.
    period = usual_period(elapsed_of(scans.times, surveys.devices))
    model = Model(
        scans.channels,
        surveys.zones,
        pipeline,
        replace(Calibration.of(held_out), period=period),
        Spectra.of(scans.channels, scans.levels, labels),
        Provenance(recipe, held_out_by=split.unit, summary=tuple(pipeline.summary())),
    )
    return model, np.where(held, scores.argmax(axis=1), UNLABELLED)


def check_storable(pipeline: Pipeline, surveys: TrainingSet) -> None:
    """Fit a few scans and store the result, so that a refusal comes before the long training."""
    if all(isinstance(stage, Stateful) for stage in pipeline.stages):
        return
    rows = thinned(surveys.labels, np.arange(len(surveys.labels)), TRIAL_SCANS)
    if 2 * len(rows) > len(surveys.labels):
        return
    sample = TrainingSet(
        surveys.scans[rows], surveys.zones, surveys.labels[rows], surveys.devices[rows], rows
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            sample.fit(pipeline)
    except Exception:
        return  # It may need more scans. If not, the real fit will say what is wrong.
    for stage in pipeline.stages:
        Encoder().stage(stage)


def _own_held_out(classifier: Any, labels: Ints) -> Floats | None:
    """What a classifier that cross-validates itself found. It is taken, so as not to be stored."""
    if not isinstance(classifier, CrossValidates) or (own := classifier.held_out_) is None:
        return None
    vars(classifier).pop("held_out_", None)
    scores = np.full((len(labels), own.shape[1]), np.nan)
    scores[slice(None) if len(own) == len(labels) else labels != UNLABELLED] = own
    return scores


def _sharpness(margins: Floats, labels: Ints) -> float:
    """The scale at which the softmax of held-out margins has the least log loss."""
    scales = np.geomspace(0.05, 50, 31) / max(float(margins.std()), 1e-9)
    return TemperatureScaling(margins, labels, 1e-6).best(scales)


def _with_calibration_survey(
    held_out: HeldOut, scans: ScanTable, pipeline: Pipeline, channels: tuple[str, ...]
) -> HeldOut:
    scans = scans[scans.zones != ""].sorted_by_time()
    if not len(scans):
        return held_out
    scans.zones = respelled(scans.zones, Spellings(held_out.zones))
    zones = held_out.zones + tuple(sorted(set(scans.zones) - set(held_out.zones), key=natural_key))
    devices = device_numbers(scans) + held_out.devices.max(initial=0) + 1
    return HeldOut(
        zones,
        np.concatenate([held_out.probabilities, pipeline.predict_proba(scans.aligned(channels))]),
        np.concatenate([held_out.labels, zone_numbers(scans, zones)]),
        np.concatenate([held_out.times, scans.times]),
        np.concatenate([held_out.devices, devices]),
    )
