"""Listens, and runs the application with its upkeep."""

import gc
import socket
import sys
from contextlib import suppress

import uvicorn

from gsmloc_core import InputError
from gsmloc_core.toolkit import first_line
from gsmloc_server.http.access import Access
from gsmloc_server.http.app import application
from gsmloc_server.http.guard import check_exposure
from gsmloc_server.live.server import Server

CONNECTIONS = 10_000


def listen(host: str, port: int, token: str) -> socket.socket:
    try:
        found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        check_exposure(str(address[0]), token)
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({first_line(error)}); choose another --host or --port"
        ) from None


def run(server: Server, access: Access, listening: socket.socket) -> None:
    config = uvicorn.Config(
        application(server, access),
        # Anything more would log paths, which hold tokens and the names of devices.
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws_max_size=1 << 16,
        ws_per_message_deflate=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    _allow_many_connections()
    gc.freeze()  # spares each full collection a walk through all the imported modules
    uvicorn.Server(config).run([listening])


def _allow_many_connections() -> None:
    """A process usually starts with room for 1,024 open files, and each client takes one."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = min(hard, CONNECTIONS) if hard > 0 else CONNECTIONS
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
