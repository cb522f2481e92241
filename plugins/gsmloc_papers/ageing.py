"""`gsmloc ageing`: how accuracy holds up over time (figure 9 of the 2015 paper)."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

import gsmloc_core as core
from gsmloc_core import toolkit
from gsmloc_core.launcher import (
    JsonOption,
    SiteArgument,
    counted,
    open_site,
    open_source,
    percent,
    print_json,
    print_table,
    say,
    working,
)

PAPER_WINDOWS = [1, 2, 8]
PICTURES = (".png", ".svg", ".pdf")


def ageing(
    site: SiteArgument,
    source: Annotated[
        str | None, typer.Argument(metavar="[SOURCE]", help="More labelled scans to test on.")
    ] = None,
    days: Annotated[
        list[int] | None,
        typer.Option(min=1, metavar="N", help="A window; repeat it for several. 1, 2 and 8."),
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another pipeline than the site's.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Also draw it, as PNG, SVG or PDF.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show accuracy against time, for models trained on the first 1, 2 and 8 survey days.

    Each is tested on single scans of every later day. The site's own model is left as it is.
    """
    from gsmloc_papers.plot import check_replaceable, draw
    from gsmloc_papers.windows import measure_windows

    if plot and plot.suffix.lower() not in PICTURES:
        raise core.InputError(f"cannot draw {plot}; end its name in {', '.join(PICTURES)}")
    if plot and not find_spec("matplotlib"):
        raise core.InputError("--plot needs matplotlib; run `pip install matplotlib`")
    if plot:
        check_replaceable(plot)
    opened = open_site(site)
    recipe = opened.registry.load("preset", preset) if preset else toolkit.current_recipe(opened)
    pipeline = toolkit.build_pipeline(recipe, opened.registry)
    surveys = toolkit.training_set(opened)
    later = _labelled_scans(source, opened, surveys) if source else None
    with working("Training") as progress:
        curves = measure_windows(pipeline, surveys, later, days or PAPER_WINDOWS, progress)
    if as_json:
        print_json({"site": opened.name, "windows": curves})
    else:
        scans = {day: each.scans for curve in curves for day, each in curve.by_day.items()}
        shares = [{day: each.accuracy for day, each in curve.by_day.items()} for curve in curves]
        print(f"{opened.name}: single scans right, by the survey days that trained the model\n")
        print_table(
            ["day", "scans", *(counted(curve.days, "day") for curve in curves)],
            (
                [day, f"{scans[day]:,}", *(percent(share.get(day)) for share in shares)]
                for day in sorted(scans)
            ),
        )
    if plot:
        draw(curves, opened.name, plot)
        say(f"Wrote {plot}")


def _labelled_scans(source: str, site: core.Site, surveys: toolkit.TrainingSet) -> core.ScanTable:
    name = toolkit.redacted(source)
    with open_source(source) as scanner:
        if len({scanner.unit, *(survey.unit for survey in site.surveys)} - {None}) > 1:
            raise core.InputError(
                f"{name} and the surveys mix dBm with relative dB; use the survey's receiver"
            )
        labelled = (block[block.zones != ""] for block in scanner.blocks())
        known = surveys.scans.channels
        scans = core.ScanTable.concat(block.with_channels(known) for block in labelled)
    if not any(time == time for time in scans.times.tolist()):
        raise core.InputError(f"{name} has no scan with both a zone and a time; use another file")
    if not scans.heard_channels():
        raise core.InputError(f"{name} shares no channel with {site.name}; use another file")
    return scans
