"""Puts the report's sections together."""

import os
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

import numpy as np

from gsmloc_core.basics.atomic import replacing
from gsmloc_core.basics.errors import InputError
from gsmloc_core.data.holdout import DAY
from gsmloc_core.data.zones import ZoneGraph
from gsmloc_core.evaluation import Evaluation, Switching, Trace
from gsmloc_core.model.model import Spectra
from gsmloc_core.report.advice import advice
from gsmloc_core.report.charts import (
    accuracy_by_day,
    accuracy_table,
    confusion_matrix,
    mean_spectra,
)
from gsmloc_core.report.markup import note, percent, table, tag
from gsmloc_core.report.plan import site_plan
from gsmloc_core.report.timeline import timelines
from gsmloc_core.site.site import Site
from gsmloc_core.training import training_set

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
TITLE = ": evaluation"


def write_report(
    path: str | os.PathLike[str], site: Site, trace: Trace, evaluation: Evaluation
) -> None:
    """Write an evaluation, and the trace that it was made of, as a web page."""
    zones, spectra, survey_days = _survey(site)
    surveyed = dict(zip(zones, spectra.counts.tolist(), strict=True))
    graph = ZoneGraph((*site.graph, *zones, *evaluation.by_zone), site.graph.edges)
    steps = advice(evaluation, graph, surveyed, survey_days)
    title = site.name + TITLE
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", content="width=device-width, initial-scale=1", name_="viewport"),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", files(__package__).joinpath("style.css").read_text("utf-8")),
    )
    body = tag(
        "body",
        tag("h1", title),
        note(site.config.description) if site.config.description else None,
        _figures(evaluation),
        _section("What to survey next", [tag("ol", (tag("li", step) for step in steps))]),
        _section(
            "Accuracy by zone",
            [*site_plan(graph, evaluation.by_zone), accuracy_table("Zone", evaluation.by_zone)],
        ),
        _section("Confusion matrix", confusion_matrix(evaluation.confusion)),
        _section("Trace", timelines(trace)),
        _section("Accuracy by day", accuracy_by_day(evaluation.by_day)),
        _section("Mean spectra by zone", mean_spectra(zones, spectra)),
        note("Times are in UTC. This page shows where devices were and when: share it with care."),
    )
    page = tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    with replacing(Path(path)) as scratch:
        scratch.write_text(f"<!doctype html>\n{page}\n", "utf-8")


def check_replaceable(path: Path) -> None:
    """Refuse a file that holds anything but an earlier report."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(4096).decode(errors="replace")
        if start and not (POLICY in start and f"{TITLE}</title>" in start):
            raise InputError(f"{path} exists, and is not a report of gsmloc's; name a new file")


def _survey(site: Site) -> tuple[tuple[str, ...], Spectra, int]:
    """The surveyed zones, their spectra and the number of survey days (0 if not known)."""
    if all(survey.calibrates for survey in site.surveys):
        model = site.model()
        return model.zones, model.spectra, 0
    surveys = training_set(site)
    times = surveys.scans.times[surveys.labels >= 0]
    spectra = Spectra.of(surveys.scans.channels, surveys.scans.levels, surveys.labels)
    return surveys.zones, spectra, len(np.unique(times[~np.isnan(times)] // DAY))


def _section(title: str, parts: Iterable[Element]) -> Element:
    return tag("section", tag("h2", title), parts)


def _figures(evaluation: Evaluation) -> Element:
    def row(title: str, accuracy: float, switching: Switching) -> list[str]:
        rate, delay = switching.false_switches_per_hour, switching.delay_seconds
        return [
            title,
            percent(accuracy),
            f"{switching.switches:,}",
            "-" if rate is None else f"{rate:,.1f}",
            "-" if delay is None else f"{delay:.1f} s",
        ]

    accuracy = evaluation.accuracy
    return tag(
        "section",
        tag(
            "p",
            tag("strong", percent(accuracy.tracked)),
            f" of {accuracy.scans:,} labelled scans were tracked to the right zone. "
            f"{percent(evaluation.unknown)} were unknown, which counts as wrong.",
        ),
        table(
            [
                "Answers",
                "Accuracy",
                f"Switches ({evaluation.true_switches:,} true)",
                "False switches an hour",
                "Median delay to switch",
            ],
            [
                row("Single scans", accuracy.raw, evaluation.raw),
                row("Tracked", accuracy.tracked, evaluation.tracked),
            ],
        ),
    )
