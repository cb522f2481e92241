"""Sends a listener's news over a WebSocket."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from gsmloc_server import limits
from gsmloc_server.live.listeners import Listener, Listeners


async def serve(
    socket: WebSocket,
    listeners: Listeners,
    device: str,
    listener: Listener,
    messages: Callable[[Listener], Iterable[object]],
    pause: float = 0,
) -> None:
    """Send `messages` whenever there is news, until the client leaves."""
    if len(listeners) >= limits.LISTENERS:
        await socket.close()
        return
    with listeners.following(device, listener):
        await socket.accept()
        sending = asyncio.create_task(_send(socket, listener, messages, pause))
        try:
            while (await socket.receive())["type"] != "websocket.disconnect":
                pass
        finally:
            sending.cancel()


async def _send(
    socket: WebSocket,
    listener: Listener,
    messages: Callable[[Listener], Iterable[object]],
    pause: float,
) -> None:
    with suppress(WebSocketDisconnect):
        while await listener.news.wait():
            texts = [msgspec.json.encode(message).decode() for message in messages(listener)]
            listener.clear()
            for text in texts:
                await socket.send_text(text)
            await asyncio.sleep(pause)
