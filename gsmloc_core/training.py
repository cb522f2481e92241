"""From surveys to a model, and how well it does on scans that it has not seen."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import compress, filterfalse
from typing import Any

import numpy as np

from gsmloc_core.basics.arrays import UNLABELLED, Floats, Ints
from gsmloc_core.basics.errors import InputError, NewerFormatError, SiteError
from gsmloc_core.basics.names import Spellings, canonical, matcher, natural_key
from gsmloc_core.data.clock import elapsed_of, usual_period
from gsmloc_core.data.holdout import hold_out
from gsmloc_core.data.scans import ScanTable, respelled
from gsmloc_core.data.sessions import confounded_channels
from gsmloc_core.data.zones import ZoneGraph
from gsmloc_core.evaluation import Trace
from gsmloc_core.model.model import Model, Provenance, Spectra
from gsmloc_core.model.pipeline import Pipeline
from gsmloc_core.model.validation import thinned
from gsmloc_core.model.values import Encoder
from gsmloc_core.plugin.abilities import CrossValidates
from gsmloc_core.plugin.calibration import Calibration, HeldOut, TemperatureScaling
from gsmloc_core.plugin.recipe import Recipe, Stage
from gsmloc_core.plugin.registry import Registry
from gsmloc_core.plugin.state import Stateful
from gsmloc_core.site.site import Site

EVALUATION_FOLDS = 5
TRIAL_SCANS = 200


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Scans as estimators take them: in time order, with channels and zones in name order."""

    scans: ScanTable
    zones: tuple[str, ...]
    labels: Ints
    devices: Ints

    @classmethod
    def of(cls, scans: ScanTable, leave_out: Iterable[str] = ()) -> TrainingSet:
        """`leave_out` holds names or patterns. Channels and scans without a level go too."""
        heard = scans.heard_channels()
        kept = filterfalse(matcher(leave_out), heard)
        scans = scans.with_channels(sorted(kept, key=natural_key)).sorted_by_time()
        if (silent := np.isnan(scans.levels).all(axis=1)).any():
            scans = scans[np.flatnonzero(~silent)]
        scans.zones = respelled(scans.zones, Spellings())
        zones = ZoneGraph(sorted(set(scans.zones) - {""}, key=natural_key)).names
        if not scans.channels:
            raise InputError("no channel is left to learn from; check `ignore` in site.yaml")
        if not zones:
            raise InputError("no scan has a zone; import them with --zone or --zone-column")
        if len(zones) < 2:
            found = f"one zone only, {zones[0]!r}"
            raise InputError(
                f"the surveys have {found}; training needs scans from two zones or more"
            )
        labels, devices = _numbered(scans, zones), _device_numbers(scans)
        confounded = confounded_channels(scans.levels, labels, scans.times, devices)
        if confounded.any():
            scans = scans.with_channels(compress(scans.channels, ~confounded))
        return cls(scans, zones, labels, devices)

    def fit(self, pipeline: Pipeline) -> Pipeline:
        scans = self.scans
        return pipeline.fit(scans.levels, self.labels, scans.times, self.devices, scans.channels)


def train(site: Site, recipe: Recipe | None = None, masked: Iterable[str] | None = None) -> Model:
    """Fit and store a site's model. By default it keeps the last recipe and masked channels."""
    site.files.writable()
    inputs = site.inputs()
    recipe = recipe or current_recipe(site)
    masked = (
        _masked(site) if masked is None else tuple(sorted(map(canonical, masked), key=natural_key))
    )
    surveys = TrainingSet.of(_surveyed(site), (*site.config.ignore, *masked))
    _check_storable(build_pipeline(recipe, site.registry), surveys)
    model = fit_model(surveys, recipe, site.registry, site.scans(calibrating=True))
    declared = str(site.config.preset)
    model = replace(
        model,
        provenance=replace(
            model.provenance,
            masked=masked,
            ignored=site.config.ignore,
            declared=declared,
            inputs=inputs,
        ),
        unit=next((survey.unit for survey in site.surveys if survey.unit), None),
    )
    site.save_model(model)
    return model


def training_set(site: Site) -> TrainingSet:
    """What retraining would learn from: the surveys, less the ignored and masked channels."""
    return TrainingSet.of(_surveyed(site), (*site.config.ignore, *_masked(site)))


def current_recipe(site: Site) -> Recipe:
    """The stored model's recipe, unless site.yaml has asked for another since."""
    preset, last = site.config.preset, _last_provenance(site)
    if last and last.declared == str(preset):
        return last.recipe
    return preset if isinstance(preset, Recipe) else site.registry.load("preset", preset)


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
    return Model(
        scans.channels,
        surveys.zones,
        pipeline,
        replace(Calibration.of(held_out), period=period),
        Spectra.of(scans.channels, scans.levels, labels),
        Provenance(recipe, held_out_by=split.unit, summary=tuple(pipeline.summary())),
    )


def cross_validate(
    site: Site,
    recipe: Recipe | None = None,
    tracker: str | Stage | None = None,
    adapter: str | Stage | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[Trace, str]:
    """Track each part of the surveys with a model trained on the rest. Also says what a part is."""
    recipe = recipe or current_recipe(site)
    surveys = training_set(site)
    scans, calibrating = surveys.scans, site.scans(calibrating=True)
    split = hold_out(surveys.labels, scans.times, surveys.devices, EVALUATION_FOLDS)
    if not split.folds:
        raise InputError("no zone has two scans, so none can be held out; survey some more")
    traces = []
    for done, (seen, unseen) in enumerate(split.folds):
        progress(done, len(split.folds))
        model = fit_model(TrainingSet.of(scans[seen]), recipe, site.registry, calibrating)
        traces.append(Trace.of(site.engine_for(model, tracker, adapter), [scans[unseen]]))
    order = np.argsort(np.concatenate([unseen for _, unseen in split.folds]))
    return Trace.concat(traces)[order], split.unit


def _surveyed(site: Site) -> ScanTable:
    scans, label = site.scans(), site.files.label
    if not len(scans) and not site.folder:
        raise SiteError(f"{label} came without its surveys; to evaluate it, give a labelled SOURCE")
    if not len(scans):
        raise SiteError(
            f"{label} has no surveys to learn from; add some with `gsmloc import {label} FILE` "
            f"or `gsmloc survey {label} SOURCE --zone ZONE`"
        )
    return scans


def _last_provenance(site: Site) -> Provenance | None:
    try:
        return site.provenance()
    except NewerFormatError:
        raise
    except SiteError:
        return None  # Training is the remedy for a damaged model.


def _masked(site: Site) -> tuple[str, ...]:
    last = _last_provenance(site)
    return last.masked if last else ()


def _check_storable(pipeline: Pipeline, surveys: TrainingSet) -> None:
    """Fit a few scans and store the result, so that a refusal comes before the long training."""
    if all(isinstance(stage, Stateful) for stage in pipeline.stages):
        return
    rows = thinned(surveys.labels, np.arange(len(surveys.labels)), TRIAL_SCANS)
    if 2 * len(rows) > len(surveys.labels):
        return
    sample = TrainingSet(
        surveys.scans[rows], surveys.zones, surveys.labels[rows], surveys.devices[rows]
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
    devices = _device_numbers(scans) + held_out.devices.max(initial=0) + 1
    return HeldOut(
        zones,
        np.concatenate([held_out.probabilities, pipeline.predict_proba(scans.aligned(channels))]),
        np.concatenate([held_out.labels, _numbered(scans, zones)]),
        np.concatenate([held_out.times, scans.times]),
        np.concatenate([held_out.devices, devices]),
    )


def _numbered(scans: ScanTable, zones: tuple[str, ...]) -> Ints:
    numbers = {zone: number for number, zone in enumerate(zones)}
    return np.array([numbers.get(zone, UNLABELLED) for zone in scans.zones], dtype=np.intp)


def _device_numbers(scans: ScanTable) -> Ints:
    numbers = np.zeros(len(scans), dtype=np.intp)
    for number, rows in enumerate(scans.rows_by_device().values()):
        numbers[rows] = number
    return numbers
