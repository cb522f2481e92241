"""Puts the store, the live state and the HTTP application together, and runs them."""

import gc
import math
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.connection import wait

import uvicorn

from gsmloc_core import InputError
from gsmloc_core.launcher import open_site, say
from gsmloc_core.toolkit import first_line, redacted
from gsmloc_server.http.access import Access
from gsmloc_server.http.app import application
from gsmloc_server.http.workers import Worker
from gsmloc_server.live.server import Server, Settings
from gsmloc_server.live.site import LiveSite
from gsmloc_server.processes import Link, other_workers
from gsmloc_server.store import Store

CONNECTIONS = 10_000
BACKLOG = 2_048


@dataclass(frozen=True)
class Options:
    """All that a worker needs in order to start."""

    sites: Sequence[str]
    settings: Settings
    token: str = field(repr=False)
    store: str | None = field(repr=False)
    keep: float
    retrain_after: float
    tracker: str | None
    adapter: str | None


def run(options: Options, host: str, port: int, workers: int) -> None:
    if workers > 1:
        _check_sharing(options)
    _allow_many_connections()
    with Store(options.store, options.keep) as store:
        access, listening = _listen(host, port, options, store)
        work = partial(_work, _for_other_workers(options), access.needs_token)
        others = [partial(work, _beside(listening)) for _ in range(workers - 1)]
        with listening, _server(options, store) as server, other_workers(others) as link:
            address, port = listening.getsockname()[:2]
            address = f"[{address}]" if ":" in address else address
            names = ", ".join(site.live.name for site in server.sites)
            say(store.describe())
            say(f"Serving {names} at http://{address}:{port}/" + "t/TOKEN/" * access.needs_token)
            _serve(server, store, access, listening, link)


def _work(options: Options, needs_token: bool, listening: socket.socket, link: Link) -> None:
    with Store(options.store, options.keep) as store, _server(options, store) as server:
        _serve(server, store, Access(options.token, store.tokens, needs_token), listening, link)


def _for_other_workers(options: Options) -> Options:
    settings = replace(options.settings, sources=(), first=False)
    return replace(options, settings=settings, retrain_after=math.inf)


def _check_sharing(options: Options) -> None:
    if sys.platform == "win32":
        raise InputError("--workers needs Linux or macOS; start several servers behind a proxy")
    if not options.keep:
        raise InputError("workers share positions through the store; give --keep more than 0")
    if file := next((to for to in options.settings.sinks if "://" not in to), None):
        raise InputError(f"workers cannot share the file {redacted(file)}; use `gsmloc history`")


def _listen(host: str, port: int, options: Options, store: Store) -> tuple[Access, socket.socket]:
    access = Access(options.token, store.tokens)
    try:
        found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        access.check_exposure(str(address[0]))
        return access, socket.create_server(address, family=family, backlog=BACKLOG)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({first_line(error)}); choose another --host or --port"
        ) from None


def _beside(listening: socket.socket) -> socket.socket:
    """Another worker's socket. Linux deals connections evenly among several on one port.

    The first was bound without that option, so a port that is in use is still refused.
    """
    if sys.platform == "linux":
        listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        address, family = listening.getsockname(), listening.family
        listening = socket.create_server(address, family=family, backlog=BACKLOG, reuse_port=True)
    return listening


def _server(options: Options, store: Store) -> Server:
    stages = options.tracker, options.adapter
    sites = [LiveSite(open_site(site), options.retrain_after, *stages) for site in options.sites]
    return Server(sites, options.settings, store)


def _serve(
    server: Server, store: Store, access: Access, listening: socket.socket, link: Link
) -> None:
    config = uvicorn.Config(
        application(Worker(server, link.inbox, link.addresses), store, access),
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
    http = uvicorn.Server(config)

    def stop_with_the_others() -> None:
        wait(link.ended)
        http.should_exit = True

    if link.ended:
        threading.Thread(target=stop_with_the_others, daemon=True).start()
    gc.freeze()  # spares each full collection a walk through all the imported modules
    http.run([listening])


def _allow_many_connections() -> None:
    """A process usually starts with room for 1,024 open files, and each client takes one."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = min(hard, CONNECTIONS) if hard > 0 else CONNECTIONS
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
