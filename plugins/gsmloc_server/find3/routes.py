"""FIND3's HTTP and WebSocket routes. Its family is our site."""

import time
from typing import Annotated
from urllib.parse import urlencode

from msgspec import Meta, structs
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.websockets import WebSocket

from gsmloc_core import InputError
from gsmloc_core.toolkit import canonical
from gsmloc_server.find3 import replies as r
from gsmloc_server.find3.body import Find3Scan, OlderScan, PassiveSettings
from gsmloc_server.http import sockets
from gsmloc_server.http.endpoints import HEADERS, Api
from gsmloc_server.live import intake
from gsmloc_server.live.listeners import EVERYONE, Listener
from gsmloc_server.live.roster import Presence
from gsmloc_server.live.server import Server
from gsmloc_server.live.tracking import TrackedSite
from gsmloc_server.messages import Outcome
from gsmloc_server.refusal import Refusal

INSERTED = Outcome(True, "inserted data")

api = Api("FIND3", lenient=True)


@api.route("POST", "/data")
async def find3_data(server: Server, body: Find3Scan, justsave: bool = False) -> Outcome:
    """Track a scan, and add it to the surveys if it has a location."""
    await _take(server, body, track=not justsave)
    return INSERTED


@api.route("POST", "/classify")
async def find3_classify(server: Server, body: Find3Scan) -> r.Classified:
    """As /data, and reply with the guesses."""
    if presence := await _take(server, body):
        return r.Classified(True, "classified data", r.analysis(presence))
    return r.Classified(True, "inserted data, but could not classify it yet", r.NO_ANALYSIS)


@api.route("POST", "/learn")
async def find3_learn(server: Server, body: OlderScan) -> Outcome:
    """Add a scan in the older form to the surveys."""
    await _take(server, body.current())
    return INSERTED


@api.route("POST", "/track")
async def find3_track(server: Server, body: OlderScan) -> Outcome:
    """Track a scan in the older form. Its location is ignored."""
    await _take(server, structs.replace(body.current(), l=None))
    return INSERTED


@api.route("POST", "/passive")
async def find3_passive(server: Server, body: Find3Scan) -> Outcome:
    """Take the levels at which the fixed receiver `d` hears devices, and gather them."""
    site = server.site(body.f)
    count = await server.passive[site].add(body)
    return Outcome(True, f"inserted {count} fingerprints for {site.live.name}")


@api.route("POST", "/api/v1/settings/passive")
async def find3_passive_settings(server: Server, body: PassiveSettings) -> Outcome:
    """Start or end a survey by a device that passive receivers hear."""
    passive = server.passive[server.site(body.family)]
    if canonical(body.device):
        passive.survey(body.device, body.location)
    places = [f"{device} in {zone}" for device, zone in passive.surveying.items()]
    return Outcome(True, f"learning from {', '.join(places) or 'no device'}")


@api.route("GET", "/api/v1/location/{site}/{device:path}")
async def find3_location(site: TrackedSite, device: str) -> r.Located:
    """A device's latest scan and guesses."""
    presence = site.device(device)
    return r.Located(
        True, "got location", r.analysis(presence), r.sensors(site.live.name, presence)
    )


@api.route("GET", "/api/v1/location_basic/{site}/{device:path}")
async def find3_location_basic(site: TrackedSite, device: str) -> r.BasicLocation:
    """A device's best guess, and the seconds since it was heard."""
    presence = site.device(device)
    best, gps = r.current_guesses(presence)[0], r.sensors(site.live.name, presence).gps
    return r.BasicLocation(
        True, "ok", r.Basic(best.location, best.probability, int(presence.age), gps)
    )


@api.route("GET", "/api/v1/locations/{site}")
async def find3_locations(site: TrackedSite) -> r.Locations:
    """Every device's latest scan and best guess."""
    locations = [
        r.DeviceLocation(each.name, r.sensors(site.live.name, each), r.current_guesses(each)[0])
        for each in site.devices()
    ]
    return r.Locations(True, "got locations", locations)


@api.route("GET", "/api/v1/devices/{site}")
async def find3_devices(site: TrackedSite) -> r.DeviceNames:
    """The devices' names."""
    return r.DeviceNames(True, "got devices", [presence.name for presence in site.devices()])


@api.route("GET", "/api/v1/by_location/{site}")
async def find3_by_location(
    site: TrackedSite, history: Annotated[int, Meta(ge=0, le=10**9)] = 120
) -> r.Rooms:
    """The devices heard in the last `history` minutes, by zone."""
    rooms: dict[str, list[r.Occupant]] = {}
    for presence in site.devices():
        if presence.age <= 60 * history:
            zone = r.current_guesses(presence)[0].location
            rooms.setdefault(zone, []).append(r.occupant(presence))
    return r.Rooms(True, "got locations", [r.Room(k, len(v), v) for k, v in rooms.items()])


@api.route("GET", "/api/v1/calibrate/{site}")
async def find3_calibrate(site: TrackedSite) -> Outcome:
    """Retrain if the surveys have changed, and reply when the new model is serving."""
    await site.live.retrain()
    return Outcome(True, "calibrated data")


@api.route("GET", "/ping")
async def find3_ping() -> str:
    """The word pong."""
    return "pong"


@api.route("GET", "/now")
async def find3_now() -> str:
    """The server's time in Unix milliseconds."""
    return str(time.time_ns() // 10**6)


async def view(request: Request) -> Response:
    """The link that the Android app shows. The redirect is relative, and so keeps the token."""
    up = "../" * (request.scope["raw_path"].count(b"/") - 1)
    return RedirectResponse(f"{up}#{urlencode(request.path_params)}", headers=HEADERS)


async def pushes(socket: WebSocket) -> None:
    """A message for each scan of `device`, or of everyone if that is `all`."""
    device = canonical(socket.query_params.get("device", "all"))
    try:
        site: TrackedSite = socket.app.state.server.site(socket.query_params.get("family", ""))
    except Refusal:
        await socket.close()
        return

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


async def _take(server: Server, scan: Find3Scan, *, track: bool = True) -> Presence | None:
    site = server.site(scan.f)
    levels = scan.levels(site.live.channels)
    if not levels:
        raise InputError("the scan has no readings; check that the device may scan")
    scans = intake.one_scan(levels, scan.time or time.time(), scan.device)
    if scan.zone:
        await site.live.store([scans.with_zones(intake.checked_name("zone", scan.zone))])
        # Once a scan is stored, a refusal would only make the client send it twice.
        track = track and site.live.trained and site.roster.has_room_for(scans.devices)
    if not track:
        return None
    site.track([scans])
    presence = site.device(scan.device)
    presence.scan = scan
    return presence
