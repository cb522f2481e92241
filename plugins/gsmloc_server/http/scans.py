"""Routes that take scans."""

import asyncio
import time

import numpy as np
from litestar.params import JSONBody
from msgspec import UNSET, UnsetType, structs

import gsmloc_core as core
from gsmloc_core import Reading, ScanTable, Status
from gsmloc_core.toolkit import Unit
from gsmloc_server import messages as m
from gsmloc_server.http.access import Right
from gsmloc_server.http.caller import SITE, Request, Site, post
from gsmloc_server.http.workers import FIRST, Worker
from gsmloc_server.live import fleet, intake

Where = str | list[str]
"""A site, or those among which to choose."""


@post(f"{SITE}/scan", needs=Right.SEND)
async def post_scan(request: Request, site: Site, data: JSONBody[m.Scan]) -> m.Estimate:
    """Place one scan.

    A scan without a time is taken to be from now.
    """
    return await _place_one(request.worker, site.live.name, data)


@post(f"{SITE}/scans", needs=Right.SEND)
async def post_scans(request: Request, site: Site, data: JSONBody[m.Batch]) -> m.Estimates:
    """Place a batch of scans.

    A batch is taken or refused whole. Scans without times are taken as evenly spaced.
    """
    return await _share_out(request.worker, site.live.name, intake.many_scans(data), data.unit)


@post("/api/scan", needs=Right.SEND)
async def post_roaming_scan(request: Request, data: JSONBody[m.Scan]) -> m.Estimate:
    """Place one scan, at the site that it sounds like."""
    return await _place_one(request.worker, [site.live.name for site in request.sites], data)


@post("/api/scans", needs=Right.SEND)
async def post_roaming_scans(request: Request, data: JSONBody[m.Batch]) -> m.Estimates:
    """Place a batch of scans, each at the site that it sounds like."""
    sites = [site.live.name for site in request.sites]
    return await _share_out(request.worker, sites, intake.many_scans(data), data.unit)


@post(f"{SITE}/readings", needs=Right.SEND, worker=FIRST)
async def post_readings(request: Request, site: Site, data: JSONBody[m.Readings]) -> m.Estimates:
    """Gather single readings into scans, and place those.

    The reply has the scans that these readings completed, if the token may read: they hold other
    receivers' readings too. A reading without a time is taken to be from now.
    """
    if any(each.zone for each in data.readings):
        request.auth.require(Right.SURVEY)
    now = time.time()
    readings = [
        Reading(
            now if each.time is None else each.time,
            intake.checked_name("device", each.device),
            intake.checked_channel(each.channel),
            each.level,
            intake.checked_name("zone", each.zone) if each.zone else "",
        )
        for each in data.readings
    ]
    statuses = [Status(channel, online) for channel, online in data.online.items()]
    estimates, warning = await request.server.readings[site].add(readings, statuses)
    return m.Estimates(
        list(map(_estimate, estimates)) if request.auth.allows(Right.READ) else [], warning
    )


@post(f"{SITE}/surveys", needs=Right.SURVEY, worker=FIRST)
async def post_survey(site: Site, data: JSONBody[m.Survey]) -> m.Stored:
    """Add labelled scans to the site's surveys.

    They are on disk before the reply. Retraining starts by itself once uploads pause.
    """
    blocks = intake.many_scans(data, intake.checked_name("zone", data.zone))
    await site.live.store(blocks, data.unit)
    return m.Stored(len(data.scans))


async def _place_one(worker: Worker, where: Where, scan: m.Scan) -> m.Estimate:
    scans = intake.one_scan(scan.levels, scan.time, scan.device, scan.offline)
    reply = await worker.call(worker.owner(scan.device), _place, where, [scans], scan.unit)
    return structs.replace(reply.estimates[0], warning=reply.warning)


async def _share_out(
    worker: Worker, where: Where, blocks: list[ScanTable], unit: Unit | None
) -> m.Estimates:
    """Have each device's scans placed by its own worker."""
    if worker.count == 1 or not any(blocks):
        return await _place(worker, where, blocks, unit)
    owners = [np.array([worker.owner(name) for name in block.devices], int) for block in blocks]
    order = np.concatenate(owners).tolist()
    # This one's share is last, so that the others work meanwhile.
    numbers = sorted(set(order), key=lambda number: number == worker.number)
    shares = (
        [block[own == number] for block, own in zip(blocks, owners, strict=True) if number in own]
        for number in numbers
    )
    replies = await asyncio.gather(
        *(
            worker.call(n, _place, where, share, unit)
            for n, share in zip(numbers, shares, strict=True)
        )
    )
    answers = {n: iter(reply.estimates) for n, reply in zip(numbers, replies, strict=True)}
    warning = replies[0].warning if all(reply.warning for reply in replies) else None
    return m.Estimates([next(answers[number]) for number in order], warning)


async def _place(
    worker: Worker, where: Where, blocks: list[ScanTable], unit: Unit | None
) -> m.Estimates:
    if isinstance(where, str):
        site = worker.server.site(where)
        estimates = site.track(blocks, unit)
        return m.Estimates(list(map(_estimate, estimates)), site.mismatch(estimates, blocks[0]))
    placed, warning = fleet.track(list(map(worker.server.site, where)), blocks, unit)
    return m.Estimates(
        [_estimate(each, at.live.name if at else None) for at, each in placed], warning
    )


def _estimate(estimate: core.Estimate, site: str | UnsetType | None = UNSET) -> m.Estimate:
    confidence = round(estimate.confidence, 4)
    return m.Estimate(estimate.device, estimate.time, estimate.zone, confidence, site=site)


ROUTES = [post_scan, post_scans, post_roaming_scan, post_roaming_scans, post_readings, post_survey]
