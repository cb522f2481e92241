from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.basics.redaction import redacted
from gsmloc_core.launcher import (
    AdapterOption,
    JsonOption,
    SiteArgument,
    TrackerOption,
    counted,
    open_site,
    open_source,
    percent,
    print_json,
    print_table,
    say,
    working,
)
from gsmloc_core.launcher.track import checked

WIDEST_MATRIX = 16


def evaluate(
    site: SiteArgument,
    source: Annotated[
        str | None, typer.Argument(metavar="[SOURCE]", help="Labelled scans to test on.")
    ] = None,
    tracker: TrackerOption = None,
    adapter: AdapterOption = None,
    as_json: JsonOption = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with charts.")
    ] = None,
) -> None:
    """Measure accuracy, with and without the tracker.

    Without a SOURCE, it holds out whole days or visits of the surveys in turn.
    """
    opened = open_site(site)
    if report:
        from gsmloc_core.report.page import check_replaceable

        if report.suffix.lower() not in (".html", ".htm"):
            raise core.InputError(f"the report is a web page; name it like {report.stem}.html")
        check_replaceable(report)
    with working("Evaluating") as progress:
        if source is None:
            trace, unit = toolkit.cross_validate(opened, None, tracker, adapter, progress)
            tested_on = f"held-out {unit} of the surveys"
        else:
            engine, tested_on = opened.engine(tracker, adapter), redacted(source)
            with open_source(source) as scanner:
                engine.model.check_unit(scanner.unit)
                blocks = _counted(
                    _unseen(opened, checked(engine.model, scanner.blocks())), progress
                )
                trace = toolkit.Trace.of(engine, blocks)
            if strange := sorted(set(trace.truth) - {"", *engine.graph.names}):
                say(f"warning: the site has no zone {', '.join(strange[:8])}; those count as wrong")
    evaluation = toolkit.Evaluation.of(trace)
    if as_json:
        print_json({"site": opened.name, "tested_on": tested_on, **vars(evaluation)})
    else:
        scans = counted(evaluation.accuracy.scans, "labelled scan")
        print(f"{opened.name}, on {tested_on}: {scans}, {percent(evaluation.unknown)} unknown\n")
        _print_figures(evaluation)
    if report:
        toolkit.write_report(report, opened, trace, evaluation)
        say(f"Wrote {report}")


def _unseen(site: core.Site, blocks: Iterable[core.ScanTable]) -> Iterator[core.ScanTable]:
    """The same blocks, with a warning if the first scans are in the surveys."""
    for number, scans in enumerate(blocks):
        if number == 0 and len(surveyed := site.scans()):
            rows = {row.tobytes() for row in surveyed.aligned(scans.channels)}
            # With few channels a scan can repeat by chance, but not a whole run of them.
            if all(row.tobytes() in rows for row in scans.levels[:200]):
                say("warning: these scans are in the surveys, so the figures flatter the model")
        yield scans


def _counted(
    blocks: Iterable[core.ScanTable], progress: Callable[[float, float | None], None]
) -> Iterator[core.ScanTable]:
    done = 0
    for scans in blocks:
        yield scans
        progress(done := done + len(scans), None)


def _print_figures(evaluation: toolkit.Evaluation) -> None:
    both = (evaluation.raw, evaluation.tracked)
    rates = (each.false_switches_per_hour for each in both)
    print_table(
        ["", "single scans", "tracked"],
        [
            ["accuracy", percent(evaluation.accuracy.raw), percent(evaluation.accuracy.tracked)],
            [f"switches ({evaluation.true_switches:,} true)", *(f"{s.switches:,}" for s in both)],
            [
                "false switches an hour",
                *("-" if rate is None else f"{rate:,.1f}" for rate in rates),
            ],
            ["delay to switch (median)", *(_seconds(each.delay_seconds) for each in both)],
            ["missed switches", *(f"{each.missed:,}" for each in both)],
        ],
    )
    for heading, parts in (("zone", evaluation.by_zone), ("day", evaluation.by_day)):
        if parts:
            print()
            print_table(
                [heading, "scans", "single scans", "tracked"],
                ([k, f"{v.scans:,}", percent(v.raw), percent(v.tracked)] for k, v in parts.items()),
            )
    print()
    _print_confusion(evaluation.confusion)


def _print_confusion(confusion: dict[str, dict[str, int]]) -> None:
    given = sorted(
        {answer for row in confusion.values() for answer in row}, key=toolkit.natural_key
    )
    answers = list(dict.fromkeys([*confusion, *given]))
    if len(answers) <= WIDEST_MATRIX:
        print_table(
            ["truth \\ tracked", *(answer or "unknown" for answer in answers)],
            ([zone, *(row.get(each, ".") for each in answers)] for zone, row in confusion.items()),
        )
        return
    mistakes = [
        (zone, answer or "unknown", count)
        for zone, row in confusion.items()
        for answer, count in row.items()
        if answer != zone
    ]
    print("The commonest mistakes (--json has the whole matrix):")
    print_table(
        ["truth", "tracked", "scans"], sorted(mistakes, key=lambda m: -m[2])[:WIDEST_MATRIX]
    )


def _seconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds:.1f} s"
