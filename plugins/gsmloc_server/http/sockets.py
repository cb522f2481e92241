"""Sends a listener's news over a WebSocket."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

import msgspec
from litestar.exceptions import WebSocketDisconnect
from litestar.status_codes import WS_1008_POLICY_VIOLATION

from gsmloc_server import limits
from gsmloc_server.http.caller import WebSocket
from gsmloc_server.live.listeners import Listener, Listeners


async def serve(
    socket: WebSocket,
    listeners: Listeners,
    device: str,
    listener: Listener,
    messages: Callable[[Listener], Iterable[object]],
    pause: float = 0,
) -> None:
    """Send `messages` whenever there is news, until the client leaves or its token is revoked."""
    if len(listeners) >= limits.LISTENERS:
        await socket.close()
        return
    with listeners.following(device, listener):
        await socket.accept()
        jobs = _send(socket, listener, messages, pause), _left(socket), socket.auth.revoked.wait()
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
    # The client may have left meanwhile, which uvicorn reports as an OSError.
    with suppress(WebSocketDisconnect, OSError):
        if done.pop().result():
            await socket.close(WS_1008_POLICY_VIOLATION, "the token was revoked")


async def _left(socket: WebSocket) -> None:
    while (await socket.receive())["type"] != "websocket.disconnect":
        pass


async def _send(
    socket: WebSocket,
    listener: Listener,
    messages: Callable[[Listener], Iterable[object]],
    pause: float,
) -> None:
    with suppress(WebSocketDisconnect, OSError):
        while await listener.news.wait():
            texts = [msgspec.json.encode(message).decode() for message in messages(listener)]
            listener.clear()
            for text in texts:
                await socket.send_text(text)
            await asyncio.sleep(pause)
