"""`gsmloc serve`."""

import math
from typing import Annotated

import typer

from gsmloc_core.launcher import AdapterOption, ToOption, TrackerOption, open_site, say
from gsmloc_core.toolkit import require_extra
from gsmloc_server import limits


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
            help="The secret that clients must bring. Prefer the variable: `ps` shows options.",
        ),
    ] = "",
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
    require_extra("serve", "serve", "litestar", "uvicorn", "prometheus_client")
    from gsmloc_server.http.access import Access
    from gsmloc_server.live.server import Server, Settings
    from gsmloc_server.live.site import LiveSite
    from gsmloc_server.server import listen, run

    with listen(host, port, token) as listening:
        live = [
            LiveSite(open_site(site), retrain_after or math.inf, tracker, adapter) for site in sites
        ]
        settings = Settings(away_after, sources or (), to or (), mqtt, window, passive or ())
        with Server(live, settings) as server:
            address, port = listening.getsockname()[:2]
            address = f"[{address}]" if ":" in address else address
            names = ", ".join(site.name for site in live)
            say(f"Serving {names} at http://{address}:{port}/" + ("t/TOKEN/" if token else ""))
            run(server, Access(token), listening)
