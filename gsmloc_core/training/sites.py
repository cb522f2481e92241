"""Trains and cross-validates a site on its surveys."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from gsmloc_core.basics.errors import InputError, NewerFormatError, PluginError, SiteError
from gsmloc_core.basics.names import canonical, natural_key
from gsmloc_core.data.holdout import hold_out
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.evaluation import Trace
from gsmloc_core.model.model import Model, Provenance
from gsmloc_core.plugin.recipe import Recipe, Stage
from gsmloc_core.site.site import Site
from gsmloc_core.training.comparison import FEW_SCANS, Comparison, WorseModelError, compare
from gsmloc_core.training.dataset import TrainingSet
from gsmloc_core.training.fitting import build_pipeline, check_storable, fit_and_hold_out, fit_model

EVALUATION_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Training:
    """A training whose model is now in use."""

    model: Model
    number: int
    comparison: Comparison | None
    """None if there was no model to compare with."""
    confounded: tuple[str, ...]
    """Channels left out, since they appeared when only some zones were surveyed again."""
    waiting: tuple[str, ...]
    """New zones that automatic training left out, since they have too few scans."""


def train(
    site: Site,
    recipe: Recipe | None = None,
    masked: Iterable[str] | None = None,
    *,
    force: bool = False,
) -> Model:
    """Fit and store a site's model. By default it keeps the last recipe and masked channels.

    Without a recipe or `force`, a model that is clearly worse raises `WorseModelError` instead.
    """
    return run_training(site, recipe, masked, force=force).model


def run_training(
    site: Site,
    recipe: Recipe | None = None,
    masked: Iterable[str] | None = None,
    *,
    force: bool = False,
    automatic: bool = False,
) -> Training:
    """As `train`, with all that it found. An `automatic` training is one that nobody asked for."""
    site.files.writable()
    inputs, old, in_use = site.inputs(), _last_model(site), site.models.current()
    applied = force or recipe is not None
    recipe = recipe or current_recipe(site)
    masked = (
        _masked(site) if masked is None else tuple(sorted(map(canonical, masked), key=natural_key))
    )
    ids, scans = tuple(survey.id for survey in site.surveys), _surveyed(site)
    if waiting := _thin_new_zones(scans, old) if automatic else ():
        scans = scans[~np.isin(scans.zones, waiting)]
    surveys = TrainingSet.of(scans, (*site.config.ignore, *masked))
    check_storable(build_pipeline(recipe, site.registry), surveys)
    model, held_out = fit_and_hold_out(surveys, recipe, site.registry, site.scans(calibrating=True))
    model = replace(
        model,
        provenance=replace(
            model.provenance,
            masked=masked,
            ignored=site.config.ignore,
            declared=str(site.config.preset),
            inputs=inputs,
        ),
        unit=next((survey.unit for survey in site.surveys if survey.unit), None),
    )
    comparison = None
    if old and in_use:
        trained_here = not set(ids).isdisjoint(in_use.surveys)
        comparison = compare(old, model, scans, surveys, held_out, trained_here=trained_here)
        # A person who trains after choosing another preset in site.yaml has named a recipe.
        applied |= recipe != old.provenance.recipe and not automatic
        if comparison.objections and not applied:
            raise WorseModelError(comparison, in_use.number, site.files.label)
    number = site.models.add(model, ids, automatic=automatic, waiting=waiting).number
    return Training(model, number, comparison, surveys.confounded, waiting)


def training_set(site: Site) -> TrainingSet:
    """What retraining would learn from: the surveys, less the ignored and masked channels."""
    return TrainingSet.of(_surveyed(site), (*site.config.ignore, *_masked(site)))


def current_recipe(site: Site) -> Recipe:
    """The stored model's recipe, unless site.yaml has asked for another since."""
    preset, last = site.config.preset, _last_provenance(site)
    if last and last.declared == str(preset):
        return last.recipe
    return preset if isinstance(preset, Recipe) else site.registry.load("preset", preset)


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


def _last_model(site: Site) -> Model | None:
    try:
        return site.model() if _last_provenance(site) else None
    except NewerFormatError:
        raise
    except (SiteError, PluginError):
        return None


def _thin_new_zones(scans: ScanTable, old: Model | None) -> tuple[str, ...]:
    """A few scans under a new name, among zones that have many, may be a slip of the finger."""
    counts = Counter(filter(None, scans.zones))
    known = set(map(canonical, old.zones if old else ()))
    least = min(FEW_SCANS, median(counts.values() or [0]) / 2)
    thin = [zone for zone in counts if counts[zone] < least and canonical(zone) not in known]
    if thin and len(counts) - len(thin) < 2:
        raise SiteError(f"the zone {thin[0]!r} has too few scans to train on; survey it some more")
    return tuple(thin)
