"""`gsmloc compare`: the 2011 paper's tables for a site."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.launcher import (
    JsonOption,
    SiteArgument,
    counted,
    open_site,
    percent,
    print_json,
    print_table,
    say,
    working,
)

if TYPE_CHECKING:
    from gsmloc_papers.trials import Result

PAPER_FOLDS = PAPER_REPEATS = 10
PAPER_LABELLED = 0.25
FOLDS = 3


def compare(
    site: SiteArgument,
    transform: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|none", help="Try just this fingerprint; repeat for several."),
    ] = None,
    classifier: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Try just this classifier; repeat for several."),
    ] = None,
    shuffle: Annotated[
        bool, typer.Option("--shuffle", help="Draw folds at random, as the paper does.")
    ] = False,
    folds: Annotated[
        int | None, typer.Option(min=2, max=100, metavar="N", help="3, or 10 with --shuffle.")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(min=1, max=100, metavar="N", help="How often to shuffle; 10.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seeds the shuffling.")] = 0,
    labelled: Annotated[
        float | None,
        typer.Option(
            min=0.001,
            max=1,
            metavar="SHARE",
            help="The labels that semi-supervised methods may see: 0.25, or all if the surveys "
            "have unlabelled scans.",
        ),
    ] = None,
    scans: Annotated[
        int, typer.Option(min=10, metavar="N", help="Thin the surveys to about N labelled scans.")
    ] = 2_000,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Fits at once; by default one a core.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the scans to this Dask scheduler.")
    ] = None,
    adopt: Annotated[bool, typer.Option("--adopt", help="Train the site with the winner.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Compare fingerprints and classifiers on a site's surveys.

    It tries the 2011 paper's methods and every other installed one. Cross-validation picks the
    winner; a test set that took no part in any choice says how good it is.
    """
    from gsmloc_papers import candidates, partition, trials

    if repeats and not shuffle:
        raise core.InputError(
            "held-out days give the same folds each time; add --shuffle to repeat"
        )
    opened = open_site(site)
    if adopt:
        opened.files.writable()
    whole = toolkit.training_set(opened)
    surveys = _thinned(whole, scans)
    if shuffle:
        split = partition.shuffled(surveys, folds or PAPER_FOLDS, repeats or PAPER_REPEATS, seed)
    else:
        split = partition.by_time(surveys, folds or FOLDS)
    labelled = labelled or (1 if toolkit.UNLABELLED in surveys.labels else PAPER_LABELLED)
    hiding = labelled < 1
    if transform or classifier:
        tried = candidates.named_candidates(
            opened.registry, transform or [], classifier or [], hiding
        )
        for candidate in tried:
            toolkit.build_pipeline(candidate.recipe, opened.registry)  # A wrong name fails now.
    else:
        tried = candidates.paper_candidates(opened.registry, len(surveys.zones), hiding)
    with trials.workers(jobs, cluster), working("Comparing") as progress:
        say(f"Fitting {counted(len(tried), 'pipeline')}, each {len(split.folds) + 1} times")
        results = trials.run_trials(tried, surveys, split, opened.registry, labelled, progress)
    # A method that saw fewer labels sat another exam.
    rivals = [r for r in results if not hiding or r.candidate.table == candidates.SUPERVISED]
    if not rivals:
        raise core.InputError("every pipeline failed; see the warnings above")
    winner = max(rivals, key=lambda result: result.mean)

    if as_json:
        print_json(
            {
                "site": opened.name,
                "scans": len(surveys.labels),
                "folds": len(split.folds),
                "validated_on": split.fold_unit,
                "test_scans": len(split.final[1]),
                "tested_on": split.test_unit,
                "labelled_share": labelled,
                "results": [_record(result) for result in results],
                "winner": _record(winner),
            }
        )
    else:
        thinning = f" of {len(whole.labels):,} (see --scans)" * (surveys is not whole)
        print(
            f"{opened.name}: {counted(len(surveys.labels), 'scan')}{thinning}, "
            f"{len(surveys.zones)} zones, {counted(len(surveys.scans.channels), 'channel')}\n"
            f"Validation: {len(split.folds)} folds of {split.fold_unit}. "
            f"Test: {counted(len(split.final[1]), 'scan')}, held out as {split.test_unit}."
        )
        semi = f"with {labelled:.0%} of the labels" if hiding else "with every label"
        titles = ("Supervised", f"Semi-supervised, {semi}")
        for title, table in zip(
            titles, (candidates.SUPERVISED, candidates.SEMI_SUPERVISED), strict=True
        ):
            _print_results(title, [each for each in results if each.candidate.table == table])
        _print_winner(winner)
    recipe = _with_tracking(opened, winner.candidate.recipe)
    if adopt:
        with working("Training"):
            core.train(opened, recipe)
        say(f"Trained {opened.name} with {recipe}")
    else:
        stages = " ".join(f'--{kind} "{stage}"' for kind, stage in recipe.stages())
        say(f'To adopt it: gsmloc train "{site}" {stages}')


def _thinned(surveys: toolkit.TrainingSet, most: int) -> toolkit.TrainingSet:
    import numpy as np

    rows = toolkit.thinned(surveys.labels, np.arange(len(surveys.labels)), most)
    return (
        surveys if len(rows) == len(surveys.labels) else toolkit.TrainingSet.of(surveys.scans[rows])
    )


def _with_tracking(site: core.Site, winner: core.Recipe) -> core.Recipe:
    """The site keeps its tracker. An adapter comes only from a recipe with the same stages."""
    current = toolkit.current_recipe(site)
    known = [current, *(preset for _, preset in site.registry.loadable("preset"))]
    same = (each for each in known if replace(each, tracker=None, adapter=None) == winner)
    return replace(next(same, winner), tracker=current.tracker)


def _record(result: Result) -> dict[str, object]:
    candidate, test = result.candidate, result.test
    return {
        "table": candidate.table,
        "fingerprint": candidate.fingerprint,
        "classifier": candidate.classifier,
        "pipeline": str(candidate.recipe),
        "validation_mean": result.mean,
        "validation_deviation": result.deviation,
        "test_accuracy": test.accuracy,
        "training_seconds": test.training_seconds,
        "scan_seconds": test.scan_seconds,
        "chosen": test.chosen,
    }


def _print_results(title: str, results: list[Result]) -> None:
    if not results:
        return
    print(f"\n{title}")
    print_table(
        ["fingerprint", "classifier", "validation", "sd", "test", "training", "ms a scan"],
        (
            [
                result.candidate.fingerprint,
                result.candidate.classifier,
                percent(result.mean),
                f"{100 * result.deviation:.1f}",
                percent(result.test.accuracy),
                f"{result.test.training_seconds:.2f} s",
                f"{1000 * result.test.scan_seconds:.2f}",
            ]
            for result in results
        ),
    )


def _print_winner(winner: Result) -> None:
    print(
        f"\nWinner: {winner.candidate.classifier} on {winner.candidate.fingerprint}, "
        f"{percent(winner.mean)} in validation and {percent(winner.test.accuracy)} on the test set"
    )
    for line in winner.test.chosen:
        print(f"  {line}")
