"""Routes about the sites, and the server's health."""

import asyncio
from functools import lru_cache
from typing import Annotated

from litestar import get
from litestar.params import QueryParameter
from msgspec import structs

import gsmloc_core as core
from gsmloc_core.toolkit import grid_layout
from gsmloc_server import messages as m
from gsmloc_server.http import metrics
from gsmloc_server.http.access import Right
from gsmloc_server.http.caller import SITE, Request, Site
from gsmloc_server.http.workers import FIRST, Worker
from gsmloc_server.refusal import Refusal


@get("/api/sites", needs=Right.CONNECT)
async def get_sites(request: Request) -> list[m.SiteState]:
    """The sites that the token is for. Their problems are shown only if it may read."""
    states = await _states(request)
    if request.auth.allows(Right.READ):
        return states
    return [structs.replace(state, problem=None) for state in states]


@get(SITE, needs=Right.READ)
async def get_plan(site: Site, columns: Annotated[int, QueryParameter(ge=1, le=20)] = 6) -> m.Plan:
    """A site's zones, outlines and passages.

    Zones without outlines are laid out on a grid of at most `columns`.
    """
    graph = site.live.graph
    cells = await asyncio.to_thread(_cells, graph, columns)
    zones = [m.Zone(z.name, z.title, z.floor, z.outline, cells.get(z.name)) for z in graph]
    return m.Plan(site.live.name, zones, graph.edges)


@get("/health", needs=Right.READ)
async def get_health(request: Request) -> m.Health:
    """Whether every site has a model and no problem, and the store takes its writes."""
    sites = await _states(request)
    problem = request.store.problem
    well = not problem and all(site.trained and not site.problem for site in sites)
    return m.Health("ok" if well else "degraded", sites, problem)


@get("/metrics", media_type="text/plain; version=0.0.4", needs=Right.READ, worker=FIRST)
async def get_metrics(request: Request) -> str:
    """Metrics in Prometheus's text format."""
    if request.auth.sites:
        raise Refusal(403, "the metrics are of all sites; use a token that is for all")
    return await metrics.text(request.worker)


async def _states(request: Request) -> list[m.SiteState]:
    """The first worker's view, with the problems that any has."""
    states = []
    for views in zip(*await request.worker.call_all(_own_states), strict=True):
        problems = (view.problem for view in views if view.problem)
        states.append(structs.replace(views[0], problem="; ".join(dict.fromkeys(problems)) or None))
    return [state for state in states if request.auth.covers(state.name)]


async def _own_states(worker: Worker) -> list[m.SiteState]:
    return [site.live.state() for site in worker.server.sites]


@lru_cache(maxsize=32)
def _cells(graph: core.ZoneGraph, columns: int) -> dict[str, tuple[int, int]]:
    names = [zone.name for zone in graph if not zone.outline]
    edges = [(a, b) for a, b in graph.edges if not (graph[a].outline or graph[b].outline)]
    return grid_layout(core.ZoneGraph(names, edges), columns)


ROUTES = [get_sites, get_plan, get_health, get_metrics]
