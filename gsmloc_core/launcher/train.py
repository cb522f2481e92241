from __future__ import annotations

from dataclasses import replace
from shlex import quote
from typing import TYPE_CHECKING, Annotated

import typer

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.launcher import (
    AdapterOption,
    JsonOption,
    SiteArgument,
    TrackerOption,
    counted,
    open_site,
    percent,
    print_json,
    print_table,
    say,
    working,
)

if TYPE_CHECKING:
    from gsmloc_core.training import Comparison, Training


def train(
    site: SiteArgument,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="A whole pipeline; see `gsmloc plugins`.")
    ] = None,
    transform: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A transform; repeat it for several.")
    ] = None,
    classifier: Annotated[
        str | None, typer.Option(metavar="NAME", help="A classifier, as NAME?option=value.")
    ] = None,
    tracker: TrackerOption = None,
    adapter: AdapterOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Use the new model even if it is clearly worse.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Train a site's model on its surveys.

    Naming a classifier or a transform replaces the preset with just the stages named. Later
    training keeps the pipeline until you name another. If you name none and the new model is
    clearly worse than the one in use, that one stays and the command fails.
    """
    from gsmloc_core.training import WorseModelError, run_training

    opened = open_site(site)
    if preset and (classifier or transform):
        raise core.InputError("--preset is a whole pipeline; give it or the stages, not both")
    if classifier:
        recipe = core.Recipe(core.Stage.parse(classifier))
    else:
        recipe = (
            opened.registry.load("preset", preset) if preset else toolkit.current_recipe(opened)
        )
    dropped = _unnamed(opened, tracker=tracker, adapter=adapter) if classifier or transform else {}
    if transform:
        recipe = core.Recipe(recipe.classifier, tuple(map(core.Stage.parse, transform)))
    if tracker:
        recipe = replace(recipe, tracker=core.Stage.parse_optional(tracker))
    if adapter:
        recipe = replace(recipe, adapter=core.Stage.parse_optional(adapter))
    named = any((preset, classifier, transform, tracker, adapter))
    try:
        with working("Training"):
            training = run_training(opened, recipe if named else None, force=force)
    except WorseModelError as error:
        if as_json:
            print_json({"model": None, "comparison": error.comparison})
        else:
            _print_zones(error.comparison)
        raise
    model = training.model
    if as_json:
        print_json({"model": opened.models.current(), "comparison": training.comparison})
    else:
        print(f"Trained {opened.name}: " + "\n".join(described(model)))
    _remark_on(training, site)
    if dropped:
        stages = " and ".join(f"{kind} {stage}" for kind, stage in dropped.items())
        options = " ".join(f"--{kind} {quote(str(stage))}" for kind, stage in dropped.items())
        say(f"The pipeline is now just {recipe}. To keep {stages}, train again with {options}")
    if recipe.adapter and not model.can_refit:
        kind, stage = recipe.stages()[model.pipeline.fixed_stages[0]]
        say(f"The adapter will only report drift, since the {kind} {stage.name} cannot be refitted")
    if unsurveyed := [zone for zone in opened.graph.names if zone not in model.calibration.zones]:
        say(f"Not surveyed, so only passed through: {', '.join(unsurveyed)}")
    say(f"Next: gsmloc track {quote(site)} SOURCE, or gsmloc evaluate {quote(site)}")


def _unnamed(site: core.Site, **named: str | None) -> dict[str, core.Stage]:
    """The stages of these kinds that the site has had, and that the command does not name."""
    try:
        stages = toolkit.current_recipe(site).stages()
    except core.InputError:
        return {}  # site.yaml names a preset that is not installed
    return {kind: stage for kind, stage in stages if kind in named and not named[kind]}


def _remark_on(training: Training, site: str) -> None:
    if left_out := training.confounded:
        say(
            f"Left out {counted(len(left_out), 'channel')} (such as {left_out[0]}) that appeared "
            "when only some zones were surveyed again. Survey every zone again to bring them in"
        )
    if not (comparison := training.comparison):
        return
    if comparison.compared:
        say(
            f"On {counted(comparison.compared, 'scan')} fair to both, this model gets "
            f"{percent(comparison.new_accuracy)} right and the one before "
            f"{percent(comparison.old_accuracy)}"
        )
    if lost := [each.zone for each in comparison.zones if not each.new_scans]:
        say(f"warning: the earlier model knew {', '.join(lost)}, of which there is no survey here")
    say(f"This is model {training.number}. To go back: gsmloc rollback {quote(site)}")


def _print_zones(comparison: Comparison) -> None:
    rows = (
        [
            each.zone,
            *(f"{count:,}" for count in (each.old_scans, each.new_scans, each.compared)),
            *map(percent, (each.old_accuracy, each.new_accuracy)),
        ]
        for each in comparison.zones
    )
    print_table(["zone", "old scans", "new scans", "compared", "old right", "new right"], rows)


def described(model: core.Model) -> list[str]:
    provenance, accuracy = model.provenance, model.calibration.accuracy
    lines = [
        f"{counted(int(model.spectra.counts.sum()), 'labelled scan')}, "
        f"{counted(len(model.zones), 'zone')}, {counted(len(model.channels), 'channel')}",
        f"Pipeline: {provenance.recipe}",
        *provenance.summary,
    ]
    if provenance.masked:
        lines.append(f"Masked: {counted(len(provenance.masked), 'channel')}")
    if accuracy is not None:
        lines.append(
            f"Single scans of held-out {provenance.held_out_by}: {percent(accuracy)} right"
        )
    return lines
