"""FIND3's HTTP and WebSocket routes. Its family is our site."""

import time
from typing import Annotated
from urllib.parse import unquote, urlencode

from litestar import get
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter
from litestar.response import Redirect
from msgspec import structs

from gsmloc_core import InputError, ScanTable
from gsmloc_core.toolkit import canonical
from gsmloc_server.find3 import replies as r
from gsmloc_server.find3.body import Find3Scan, OlderScan, PassiveSettings
from gsmloc_server.http import models, sockets
from gsmloc_server.http.access import Right
from gsmloc_server.http.caller import Device, Request, Site, WebSocket, post, websocket
from gsmloc_server.http.handover import OWNER
from gsmloc_server.http.workers import FIRST, Worker
from gsmloc_server.live import intake
from gsmloc_server.live.listeners import EVERYONE, Listener
from gsmloc_server.live.roster import Presence
from gsmloc_server.messages import Outcome

INSERTED = Outcome(True, "inserted data")


@post("/data", needs=Right.SEND, worker=OWNER)
async def find3_data(
    request: Request, data: JSONBody[Find3Scan], justsave: FromQuery[bool] = False
) -> Outcome:
    """Track a scan, and add it to the surveys if it has a location."""
    await _take(request, data, track=not justsave)
    return INSERTED


@post("/classify", needs=Right.SEND, worker=OWNER)
async def find3_classify(request: Request, data: JSONBody[Find3Scan]) -> r.Classified:
    """As /data, and reply with the guesses."""
    if presence := await _take(request, data):
        return r.Classified(True, "classified data", r.analysis(presence))
    return r.Classified(True, "inserted data, but could not classify it yet", r.NO_ANALYSIS)


@post("/learn", needs=Right.SURVEY, worker=OWNER)
async def find3_learn(request: Request, data: JSONBody[OlderScan]) -> Outcome:
    """Add a scan in the older form to the surveys."""
    await _take(request, data.current())
    return INSERTED


@post("/track", needs=Right.SEND, worker=OWNER)
async def find3_track(request: Request, data: JSONBody[OlderScan]) -> Outcome:
    """Track a scan in the older form. Its location is ignored."""
    await _take(request, structs.replace(data.current(), l=None))
    return INSERTED


@post("/passive", needs=Right.SEND, worker=FIRST)
async def find3_passive(request: Request, data: JSONBody[Find3Scan]) -> Outcome:
    """Take the levels at which the fixed receiver `d` hears devices, and gather them."""
    site = request.site(data.f)
    count = await request.server.passive[site].add(data)
    return Outcome(True, f"inserted {count} fingerprints for {site.live.name}")


@post("/api/v1/settings/passive", needs=Right.SURVEY, worker=FIRST)
async def find3_passive_settings(request: Request, data: JSONBody[PassiveSettings]) -> Outcome:
    """Start or end a survey by a device that passive receivers hear."""
    passive = request.server.passive[request.site(data.family)]
    if canonical(data.device):
        passive.survey(data.device, data.location)
    places = [f"{device} in {zone}" for device, zone in passive.surveying.items()]
    return Outcome(True, f"learning from {', '.join(places) or 'no device'}")


@get("/api/v1/location/{site_name:str}/{device_name:path}", needs=Right.READ, worker=OWNER)
async def find3_location(site: Site, device: Device) -> r.Located:
    """A device's latest scan and guesses."""
    presence = site.device(device)
    return r.Located(
        True, "got location", r.analysis(presence), r.sensors(site.live.name, presence)
    )


@get("/api/v1/location_basic/{site_name:str}/{device_name:path}", needs=Right.READ, worker=OWNER)
async def find3_location_basic(site: Site, device: Device) -> r.BasicLocation:
    """A device's best guess, and the seconds since it was heard."""
    presence = site.device(device)
    best, gps = r.current_guesses(presence)[0], r.sensors(site.live.name, presence).gps
    return r.BasicLocation(
        True, "ok", r.Basic(best.location, best.probability, int(presence.age), gps)
    )


@get("/api/v1/locations/{site_name:str}", needs=Right.READ, worker=FIRST)
async def find3_locations(site: Site) -> r.Locations:
    """Every device's latest scan and best guess."""
    locations = [
        r.DeviceLocation(each.name, r.sensors(site.live.name, each), r.current_guesses(each)[0])
        for each in site.devices()
    ]
    return r.Locations(True, "got locations", locations)


@get("/api/v1/devices/{site_name:str}", needs=Right.READ, worker=FIRST)
async def find3_devices(site: Site) -> r.DeviceNames:
    """The devices' names."""
    return r.DeviceNames(True, "got devices", [presence.name for presence in site.devices()])


@get("/api/v1/by_location/{site_name:str}", needs=Right.READ, worker=FIRST)
async def find3_by_location(
    site: Site, history: Annotated[int, QueryParameter(ge=0, le=10**9)] = 120
) -> r.Rooms:
    """The devices heard in the last `history` minutes, by zone."""
    rooms: dict[str, list[r.Occupant]] = {}
    for presence in site.devices():
        if presence.age <= 60 * history:
            zone = r.current_guesses(presence)[0].location
            rooms.setdefault(zone, []).append(r.occupant(presence))
    return r.Rooms(True, "got locations", [r.Room(k, len(v), v) for k, v in rooms.items()])


@get("/api/v1/calibrate/{site_name:str}", needs=Right.SURVEY, worker=FIRST)
async def find3_calibrate(request: Request, site: Site) -> Outcome:
    """Retrain if the surveys have changed, and reply when the new model is serving."""
    await site.live.retrain()
    await models.reloaded(request, site)
    return Outcome(True, "calibrated data")


@get("/ping", needs=Right.CONNECT)
async def find3_ping() -> str:
    """The word pong."""
    return "pong"


@get("/now", needs=Right.CONNECT)
async def find3_now() -> str:
    """The server's time in Unix milliseconds."""
    return str(time.time_ns() // 10**6)


@get("/view/location/{site_name:str}/{device_name:path}", needs=Right.READ, include_in_schema=False)
async def view(request: Request, site_name: FromPath[str], device: Device) -> Redirect:
    """The link that the Android app shows. The redirect is relative, and so keeps the token."""
    up = "../" * (request.scope["raw_path"].count(b"/") - 1)
    return Redirect(f"{up}#{urlencode({'site': unquote(site_name), 'device': device})}")


@websocket("/ws", needs=Right.READ)
async def pushes(socket: WebSocket) -> None:
    """A message for each scan of `device`, or of everyone if that is `all`."""
    device = canonical(socket.query_params.get("device", "all"))
    site = socket.site(socket.query_params.get("family", ""))

    def push(presence: Presence) -> r.Push:
        sensors, guesses = r.sensors(site.live.name, presence), r.current_guesses(presence)
        return r.Push(sensors, guesses, guesses[0].location, sensors.t)

    await sockets.serve(
        socket,
        site.listeners,
        EVERYONE if device == "all" else device,
        Listener(),
        lambda listener: map(push, listener.devices),
    )


async def _take(request: Request, scan: Find3Scan, *, track: bool = True) -> Presence | None:
    site = request.site(scan.f)
    levels = scan.levels(site.live.channels)
    if not levels:
        raise InputError("the scan has no readings; check that the device may scan")
    scans = intake.one_scan(levels, scan.time, scan.device)
    if scan.zone:
        request.auth.require(Right.SURVEY)
        dated = intake.one_scan(levels, scan.time or time.time(), scan.device)
        labelled = dated.with_zones(intake.checked_name("zone", scan.zone))
        await request.worker.call(FIRST, _store, site.live.name, labelled)
        # Once a scan is stored, a refusal would only make the client send it twice.
        track = track and site.live.trained and site.roster.has_room_for(scans.devices)
    if not track:
        return None
    site.track([scans])
    presence = site.device(scan.device)
    presence.scan = scan
    return presence


async def _store(worker: Worker, site: str, scans: ScanTable) -> None:
    await worker.server.site(site).live.store([scans])


ROUTES = [
    find3_data,
    find3_classify,
    find3_learn,
    find3_track,
    find3_passive,
    find3_passive_settings,
    find3_location,
    find3_location_basic,
    find3_locations,
    find3_devices,
    find3_by_location,
    find3_calibrate,
    find3_ping,
    find3_now,
    view,
    pushes,
]
