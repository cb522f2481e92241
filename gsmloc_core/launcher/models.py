from __future__ import annotations

from shlex import quote
from typing import TYPE_CHECKING, Annotated

import typer

import gsmloc_core as core
from gsmloc_core.launcher import (
    JsonOption,
    SiteArgument,
    open_site,
    percent,
    print_json,
    print_table,
    say,
)

if TYPE_CHECKING:
    from gsmloc_core.site.history import KeptModel


def models(site: SiteArgument, as_json: JsonOption = False) -> None:
    """List the models that a site keeps, with their held-out figures."""
    opened = open_site(site)
    kept = opened.models.all()
    if as_json:
        print_json(kept)
    elif kept:
        print_models(opened, kept)
    else:
        say(f"{opened.name} has no model; run `gsmloc train {quote(site)}`")


def rollback(
    site: SiteArgument,
    number: Annotated[
        int | None,
        typer.Argument(metavar="[NUMBER]", help="By default, the model that was in use before."),
    ] = None,
) -> None:
    """Put a kept model back in use. A running server picks it up.

    The surveys stay as they are, so the server stops training by itself until you next train.
    """
    opened = open_site(site)
    kept = opened.models.rollback(number)
    print(f"{opened.name} now uses model {kept.number}, of {_date(kept)} UTC")
    _say_if_paused(opened)


def print_models(site: core.Site, kept: list[KeptModel]) -> None:
    rows = (
        [
            f"{each.number}" + " (in use)" * each.current,
            _date(each),
            each.digest[:12],
            sum(zone.scans > 0 for zone in each.zones),
            f"{sum(zone.scans for zone in each.zones):,}",
            percent(each.held_out_accuracy),
            each.held_out_by,
            each.pipeline,
        ]
        for each in kept
    )
    print_table(
        ["model", "date (UTC)", "digest", "zones", "scans", "right", "held out", "pipeline"], rows
    )
    if waiting := [zone for each in kept if each.current for zone in each.waiting]:
        print(f"Automatic training left out new zones with too few scans: {', '.join(waiting)}")
    _say_if_paused(site)


def _say_if_paused(site: core.Site) -> None:
    if site.models.rolled_back():
        print(f"Automatic training is paused until you run `gsmloc train {site.files.label}`")


def _date(kept: KeptModel) -> str:
    return kept.date[:16].replace("T", " ") if kept.date else "-"
