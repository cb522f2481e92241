"""`gsmloc serve`."""

import math
from typing import Annotated

import typer

from gsmloc_core.launcher import AdapterOption, ToOption, TrackerOption
from gsmloc_core.toolkit import require_extra
from gsmloc_server import limits
from gsmloc_server.store import KEEP_DAYS
from gsmloc_server.store.commands import StoreOption


def serve(
    sites: Annotated[
        list[str],
        typer.Argument(metavar="SITE...", help="Folders, packed bundles or installed sites."),
    ],
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port.")] = 8003,
    token: Annotated[
        str,
        typer.Option(
            envvar="GSMLOC_TOKEN",
            show_default=False,
            help="An administrator's token. Prefer the variable: `ps` shows options.",
        ),
    ] = "",
    store: StoreOption = None,
    keep: Annotated[
        float,
        typer.Option(min=0, metavar="DAYS", help="How long to keep positions; 0 stores none."),
    ] = KEEP_DAYS,
    workers: Annotated[
        int,
        typer.Option(min=1, max=limits.WORKERS, help="How many processes, and so cores, to use."),
    ] = 1,
    sources: Annotated[
        list[str] | None,
        typer.Option(
            "--source",
            metavar="[SITE=]SOURCE",
            envvar="GSMLOC_SOURCE",
            help="Track this scanner's scans too. May be repeated.",
        ),
    ] = None,
    to: ToOption = None,
    mqtt: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="GSMLOC_MQTT", help="Publish zone changes to this broker."
        ),
    ] = None,
    away_after: Annotated[
        float, typer.Option(min=0.1, metavar="SECONDS", help="When a silent device is away.")
    ] = limits.AWAY_SECONDS,
    retrain_after: Annotated[
        float,
        typer.Option(
            min=0,
            metavar="SECONDS",
            help="Retrain this long after the last labelled upload; 0 for only when asked.",
        ),
    ] = 30,
    window: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="Gather posted readings over this long, not as they suggest."
        ),
    ] = None,
    passive: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ADDRESS",
            help="Of what FIND3's passive receivers hear, track only this. May be repeated.",
        ),
    ] = None,
    tracker: TrackerOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Track many devices over HTTP, with a live map."""
    require_extra(
        "serve", "serve", "litestar", "uvicorn", "prometheus_client", "sqlalchemy", "alembic"
    )
    from gsmloc_server.live.server import Settings
    from gsmloc_server.server import Options, run

    settings = Settings(away_after, sources or (), to or (), mqtt, window, passive or ())
    retrain_after = retrain_after or math.inf
    options = Options(sites, settings, token, store, keep, retrain_after, tracker, adapter)
    run(options, host, port, workers)
