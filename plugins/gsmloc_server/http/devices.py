"""Routes that say where devices are, and were."""

from typing import Annotated
from urllib.parse import unquote

from litestar import get, websocket
from litestar.params import FromPath, QueryParameter

from gsmloc_core import toolkit
from gsmloc_server import limits
from gsmloc_server import messages as m
from gsmloc_server.http import sockets
from gsmloc_server.http.access import Right
from gsmloc_server.http.caller import DEVICE, SITE, Device, Site, WebSocket
from gsmloc_server.http.handover import OWNER
from gsmloc_server.live.listeners import EVERYONE, Listener

EVENT_SECONDS = 0.2


@get(f"{SITE}/devices", needs=Right.READ)
async def get_devices(site: Site) -> list[m.Device]:
    """Each device's latest zone, and its age."""
    return [site.describe(presence) for presence in site.devices()]


@get(f"{SITE}{DEVICE}", needs=Right.READ, worker=OWNER)
async def get_device(site: Site, device: Device) -> m.Device:
    """One device's latest zone, and its age."""
    return site.describe(site.device(device))


@get(f"{SITE}/occupancy", needs=Right.READ)
async def get_occupancy(site: Site) -> m.Occupancy:
    """How many devices are in each zone."""
    return site.occupancy()


@get(f"{SITE}/history", needs=Right.READ)
async def get_history(
    site: Site,
    name: Annotated[str, QueryParameter(name="device")] = "",
    count: Annotated[int, QueryParameter(ge=1, le=limits.HISTORY)] = 100,
) -> list[m.Move]:
    """The latest changes of zone, oldest first."""
    wanted = toolkit.canonical(name)
    return [move for move in site.history if wanted in ("", toolkit.canonical(move.device))][
        -count:
    ]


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


ROUTES = [get_devices, get_device, get_occupancy, get_history, events]
