"""Starts the workers past the first, and ends them with it."""

import logging
import multiprocessing
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from gsmloc_core import GsmlocError
from gsmloc_core.launcher import say


class Link(NamedTuple):
    """A worker's ties to the others. Once any of `ended` can be read, it is to stop."""

    inbox: socket.socket | None = None
    addresses: Sequence[str] = ()
    ended: Sequence[int] = ()


@contextmanager
def other_workers(works: Sequence[Callable[[Link], None]]) -> Iterator[Link]:
    """Run each work in a new process. Gives the link of this one, which is the first."""
    if not works:
        yield Link()
        return
    context = multiprocessing.get_context("spawn")  # a fork would copy threads' locks
    lifeline, held = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory(prefix="gsmloc-") as folder:
        addresses = [f"{folder}/{number}" for number in range(len(works) + 1)]
        own, *inboxes = (
            socket.create_server(address, family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
            for address in addresses
        )
        others = []
        try:
            for work, inbox in zip(works, inboxes, strict=True):
                with inbox:
                    other = context.Process(target=_run, args=(work, inbox, addresses, lifeline))
                    other.start()
                    others.append(other)
            yield Link(own, addresses, [other.sentinel for other in others])
        finally:
            held.close()
            for other in others:
                other.join()
    if failed := next((other.exitcode for other in others if other.exitcode), None):
        raise GsmlocError(f"a worker ended with status {failed}, so the server has stopped")


def _run(
    work: Callable[[Link], None], inbox: socket.socket, addresses: list[str], lifeline: Connection
) -> None:
    # A signal to the whole group must not cut short the last writes to the store.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    logging.basicConfig(format="warning: %(message)s")
    try:
        work(Link(inbox, addresses, [lifeline.fileno()]))
    except (GsmlocError, OSError) as error:
        say(f"gsmloc: {error}")
        sys.exit(1)
    finally:
        if lifeline.poll():  # the first may have been killed, and cannot tidy up then
            shutil.rmtree(Path(addresses[0]).parent, ignore_errors=True)
