"""Routes that say where devices are, and were."""

import time
from typing import Annotated
from urllib.parse import unquote

from litestar import delete, get
from litestar.params import FromPath, QueryParameter

from gsmloc_core import InputError
from gsmloc_server import limits
from gsmloc_server import messages as m
from gsmloc_server.http import sockets
from gsmloc_server.http.access import Right
from gsmloc_server.http.caller import DEVICE, SITE, Device, Request, Site, WebSocket, websocket
from gsmloc_server.http.handover import OWNER
from gsmloc_server.http.history import Past
from gsmloc_server.http.workers import FIRST
from gsmloc_server.live import fleet
from gsmloc_server.live.listeners import EVERYONE, Listener
from gsmloc_server.store import parse_time

EVENT_SECONDS = 0.2
LATEST_MOVES = 100
STEP_SECONDS = 60.0

TIME = "Unix seconds, or ISO 8601"
At = Annotated[str | None, QueryParameter(description=TIME)]
From = Annotated[str | None, QueryParameter(name="from", description=TIME)]
To = Annotated[str | None, QueryParameter(name="to", description=TIME)]
Whose = Annotated[str, QueryParameter(name="device", description="By default, all")]


@get(f"{SITE}/devices", needs=Right.READ, worker=FIRST)
async def get_devices(site: Site) -> list[m.Device]:
    """Each device's latest zone, and its age."""
    return [site.describe(presence) for presence in site.devices()]


@get(f"{SITE}{DEVICE}", needs=Right.READ, worker=OWNER)
async def get_device(
    request: Request, site: Site, device: Device, at: At = None
) -> m.Device | m.Position:
    """One device's latest zone and its age, or where it was `at` a time."""
    if (moment := _time(at)) is not None:
        return await Past(request.store, site).position(device, moment)
    return site.describe(site.device(device))


@get(f"/api{DEVICE}", needs=Right.READ, worker=OWNER)
async def find_device(request: Request, device: Device) -> m.Device:
    """A device at whichever site it is, or was heard last."""
    site, presence = fleet.locate(request.sites, device)
    return site.describe(presence)


@delete(f"{SITE}{DEVICE}", status_code=200, needs=Right.ADMIN, worker=OWNER)
async def forget_device(request: Request, site: Site, device: Device) -> m.Outcome:
    """Forget a device: its history, what was learned of it, and its retained messages."""
    await fleet.forget(request.sites, site, device)
    return m.Outcome(True, "nothing is kept of the device")


@get(f"{SITE}/occupancy", needs=Right.READ, worker=FIRST)
async def get_occupancy(
    request: Request,
    site: Site,
    start: From = None,
    end: To = None,
    step: Annotated[float | None, QueryParameter(description="Seconds")] = None,
) -> m.Occupancy | list[m.Headcount]:
    """How many devices are in each zone now, or were at every step of a period."""
    if (first := _time(start)) is None:
        if end is not None or step is not None:
            raise InputError("a period needs its start; add the parameter from")
        return site.occupancy()
    last = time.time() if end is None else parse_time(end)
    return await Past(request.store, site).occupancy(
        first, last, STEP_SECONDS if step is None else step
    )


@get(f"{SITE}/history", needs=Right.READ)
async def get_history(
    request: Request,
    site: Site,
    name: Whose = "",
    start: From = None,
    end: To = None,
    count: Annotated[int | None, QueryParameter(ge=1, le=limits.MOVES)] = None,
) -> list[m.Move]:
    """Changes of zone, oldest first: the latest `count`, or without it all since `from`."""
    count = count or (None if start else LATEST_MOVES)
    return await Past(request.store, site).moves(name, _time(start), _time(end), count)


@get(f"{SITE}/dwell", needs=Right.READ)
async def get_dwell(
    request: Request, site: Site, name: Whose = "", start: From = None, end: To = None
) -> dict[str, float]:
    """The seconds spent in each zone, summed over the devices."""
    return await Past(request.store, site).dwell(name, _time(start), _time(end))


@websocket(f"{SITE}/events", needs=Right.READ)
async def events(socket: WebSocket, site_name: FromPath[str]) -> None:
    """First all devices and the history, then what changes."""
    site = socket.site(unquote(site_name))

    def news(listener: Listener) -> list[m.Events]:
        devices = list(map(site.describe, listener.devices))
        state = site.live.state()
        return [m.Events(state, devices, list(listener.moves), list(listener.forgotten))]

    listener = Listener()
    listener.devices.update(dict.fromkeys(site.devices()))
    listener.moves.extend(site.history)
    listener.news.set()
    await sockets.serve(socket, site.listeners, EVERYONE, listener, news, EVENT_SECONDS)


def _time(text: str | None) -> float | None:
    return None if text is None else parse_time(text)


ROUTES = [
    get_devices,
    get_device,
    find_device,
    forget_device,
    get_occupancy,
    get_history,
    get_dwell,
    events,
]
