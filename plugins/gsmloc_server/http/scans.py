"""Routes that take scans."""

import time

import gsmloc_core as core
from gsmloc_core import Reading, Status
from gsmloc_server import messages as m
from gsmloc_server.http.access import Right
from gsmloc_server.http.caller import SITE, Request, Site, post
from gsmloc_server.live import intake


@post(f"{SITE}/scan", needs=Right.SEND)
async def post_scan(site: Site, data: m.Scan) -> m.Estimate:
    """Place one scan.

    A scan without a time is taken to be from now.
    """
    moment = time.time() if data.time is None else data.time
    scans = intake.one_scan(data.levels, moment, data.device, data.offline)
    estimates = site.track([scans], data.unit)
    return _estimate(estimates[0], site.mismatch(estimates, scans))


@post(f"{SITE}/scans", needs=Right.SEND)
async def post_scans(site: Site, data: m.Batch) -> m.Estimates:
    """Place a batch of scans.

    A batch is taken or refused whole. Scans without times are taken as evenly spaced.
    """
    blocks = intake.many_scans(data)
    estimates = site.track(blocks, data.unit)
    return m.Estimates(list(map(_estimate, estimates)), site.mismatch(estimates, blocks[0]))


@post(f"{SITE}/readings", needs=Right.SEND)
async def post_readings(request: Request, site: Site, data: m.Readings) -> m.Estimates:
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


@post(f"{SITE}/surveys", needs=Right.SURVEY)
async def post_survey(site: Site, data: m.Survey) -> m.Stored:
    """Add labelled scans to the site's surveys.

    They are on disk before the reply. Retraining starts by itself once uploads pause.
    """
    blocks = intake.many_scans(data, intake.checked_name("zone", data.zone))
    await site.live.store(blocks, data.unit)
    return m.Stored(len(data.scans))


def _estimate(estimate: core.Estimate, warning: str | None = None) -> m.Estimate:
    confidence = round(estimate.confidence, 4)
    return m.Estimate(estimate.device, estimate.time, estimate.zone, confidence, warning)


ROUTES = [post_scan, post_scans, post_readings, post_survey]
