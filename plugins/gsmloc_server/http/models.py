"""Routes that list and change a site's models."""

import asyncio
from functools import partial

import msgspec
from litestar import get
from litestar.params import FromQuery, JSONBody

from gsmloc_server import messages as m
from gsmloc_server.http.access import Right
from gsmloc_server.http.caller import SITE, Request, Site, post
from gsmloc_server.http.workers import FIRST, Worker
from gsmloc_server.live.tracking import TrackedSite


@get(f"{SITE}/models", needs=Right.READ)
async def get_models(site: Site) -> list[m.Model]:
    """The models that the site keeps, oldest first."""
    kept = await asyncio.to_thread(site.live.site.models.all)
    return msgspec.convert(kept, list[m.Model], from_attributes=True)


@post(f"{SITE}/train", needs=Right.SURVEY, worker=FIRST)
async def post_train(request: Request, site: Site, force: FromQuery[bool] = False) -> m.SiteState:
    """Retrain now if the surveys have changed. A clearly worse model is used only with `force`.

    The reply comes when the new model is serving. Other requests go on meanwhile.
    """
    if force:
        request.auth.require(Right.ADMIN)
    await site.live.retrain("forced" if force else "asked")
    return await reloaded(request, site)


@post(f"{SITE}/rollback", needs=Right.ADMIN, worker=FIRST)
async def post_rollback(
    request: Request, site: Site, data: JSONBody[m.Rollback | None] = None
) -> m.SiteState:
    """Serve a kept model. The reply comes when it is serving."""
    await site.live.rollback(data.number if data else None)
    return await reloaded(request, site)


async def reloaded(request: Request, site: TrackedSite) -> m.SiteState:
    """The site's state, once every worker has its present model."""
    await request.worker.call_all(partial(_reload, site=site.live.name))
    return site.live.state()


async def _reload(worker: Worker, site: str) -> None:
    await worker.server.site(site).live.reload()


ROUTES = [get_models, post_train, post_rollback]
