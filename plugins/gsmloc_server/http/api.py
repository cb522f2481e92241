"""gsmloc's own HTTP API."""

import asyncio
import time
from functools import lru_cache
from typing import Annotated

from msgspec import Meta
from starlette.websockets import WebSocket

import gsmloc_core as core
from gsmloc_core import Reading, Status, toolkit
from gsmloc_core.toolkit import grid_layout
from gsmloc_server import limits
from gsmloc_server import messages as m
from gsmloc_server.http import sockets
from gsmloc_server.http.endpoints import Api
from gsmloc_server.http.metrics import Metrics
from gsmloc_server.live import intake
from gsmloc_server.live.listeners import EVERYONE, Listener
from gsmloc_server.live.server import Server
from gsmloc_server.live.tracking import TrackedSite
from gsmloc_server.refusal import Refusal

EVENT_SECONDS = 0.2

api = Api("gsmloc")


@api.route("POST", "/api/sites/{site}/scan")
async def post_scan(site: TrackedSite, body: m.Scan) -> m.Estimate:
    """Place one scan.

    A scan without a time is taken to be from now.
    """
    moment = time.time() if body.time is None else body.time
    scans = intake.one_scan(body.levels, moment, body.device, body.offline)
    estimates = site.track([scans], body.unit)
    return _estimate(estimates[0], site.mismatch(estimates, scans))


@api.route("POST", "/api/sites/{site}/scans")
async def post_scans(site: TrackedSite, body: m.Batch) -> m.Estimates:
    """Place a batch of scans.

    A batch is taken or refused whole. Scans without times are taken as evenly spaced.
    """
    blocks = intake.many_scans(body)
    estimates = site.track(blocks, body.unit)
    return m.Estimates(list(map(_estimate, estimates)), site.mismatch(estimates, blocks[0]))


@api.route("POST", "/api/sites/{site}/readings")
async def post_readings(server: Server, site: TrackedSite, body: m.Readings) -> m.Estimates:
    """Gather single readings into scans, and place those.

    The reply has the scans that these readings completed. The others follow when their windows
    close. A reading without a time is taken to be from now.
    """
    now = time.time()
    readings = [
        Reading(
            now if each.time is None else each.time,
            intake.checked_name("device", each.device),
            intake.checked_channel(each.channel),
            each.level,
            intake.checked_name("zone", each.zone) if each.zone else "",
        )
        for each in body.readings
    ]
    statuses = [Status(channel, online) for channel, online in body.online.items()]
    estimates, warning = await server.readings[site].add(readings, statuses)
    return m.Estimates(list(map(_estimate, estimates)), warning)


@api.route("POST", "/api/sites/{site}/surveys")
async def post_survey(site: TrackedSite, body: m.Survey) -> m.Stored:
    """Add labelled scans to the site's surveys.

    They are on disk before the reply. Retraining starts by itself once uploads pause.
    """
    blocks = intake.many_scans(body, intake.checked_name("zone", body.zone))
    await site.live.store(blocks, body.unit)
    return m.Stored(len(body.scans))


@api.route("POST", "/api/sites/{site}/train")
async def post_train(site: TrackedSite) -> m.SiteState:
    """Retrain now if the surveys have changed.

    The reply comes when the new model is serving. Other requests go on meanwhile.
    """
    await site.live.retrain()
    return site.live.state()


@api.route("GET", "/api/sites")
async def get_sites(server: Server) -> list[m.SiteState]:
    """The sites being served."""
    return [site.live.state() for site in server.sites]


@api.route("GET", "/api/sites/{site}")
async def get_plan(site: TrackedSite, columns: Annotated[int, Meta(ge=1, le=20)] = 6) -> m.Plan:
    """A site's zones, outlines and passages.

    Zones without outlines are laid out on a grid of at most `columns`.
    """
    graph = site.live.graph
    cells = await asyncio.to_thread(_cells, graph, columns)
    zones = [m.Zone(z.name, z.title, z.floor, z.outline, cells.get(z.name)) for z in graph]
    return m.Plan(site.live.name, zones, graph.edges)


@api.route("GET", "/api/sites/{site}/devices")
async def get_devices(site: TrackedSite) -> list[m.Device]:
    """Each device's latest zone, and its age."""
    return [site.describe(presence) for presence in site.devices()]


@api.route("GET", "/api/sites/{site}/devices/{device:path}")
async def get_device(site: TrackedSite, device: str) -> m.Device:
    """One device's latest zone, and its age."""
    return site.describe(site.device(device))


@api.route("GET", "/api/sites/{site}/occupancy")
async def get_occupancy(site: TrackedSite) -> m.Occupancy:
    """How many devices are in each zone."""
    return site.occupancy()


@api.route("GET", "/api/sites/{site}/history")
async def get_history(
    site: TrackedSite,
    device: str = "",
    count: Annotated[int, Meta(ge=1, le=limits.HISTORY)] = 100,
) -> list[m.Move]:
    """The latest changes of zone, oldest first."""
    wanted = toolkit.canonical(device)
    return [move for move in site.history if wanted in ("", toolkit.canonical(move.device))][
        -count:
    ]


@api.route("GET", "/health")
async def get_health(server: Server) -> m.Health:
    """Whether every site has a model and no problem."""
    sites = await get_sites(server)
    return m.Health("ok" if all(s.trained and not s.problem for s in sites) else "degraded", sites)


@api.route("GET", "/metrics")
async def get_metrics(metrics: Metrics) -> str:
    """Metrics in Prometheus's text format."""
    return metrics.text()


async def events(socket: WebSocket) -> None:
    """First all devices and the history, then what changes."""
    try:
        site: TrackedSite = socket.app.state.server.site(socket.path_params["site"])
    except Refusal:
        await socket.close()
        return

    def news(listener: Listener) -> list[m.Events]:
        devices = list(map(site.describe, listener.devices))
        state = site.live.state()
        return [m.Events(state, devices, list(listener.moves), list(listener.forgotten))]

    listener = Listener()
    listener.devices.update(dict.fromkeys(site.devices()))
    listener.moves.extend(site.history)
    listener.news.set()
    await sockets.serve(socket, site.listeners, EVERYONE, listener, news, EVENT_SECONDS)


@lru_cache(maxsize=32)
def _cells(graph: core.ZoneGraph, columns: int) -> dict[str, tuple[int, int]]:
    names = [zone.name for zone in graph if not zone.outline]
    edges = [(a, b) for a, b in graph.edges if not (graph[a].outline or graph[b].outline)]
    return grid_layout(core.ZoneGraph(names, edges), columns)


def _estimate(estimate: core.Estimate, warning: str | None = None) -> m.Estimate:
    confidence = round(estimate.confidence, 4)
    return m.Estimate(estimate.device, estimate.time, estimate.zone, confidence, warning)
