"""The server's HTTP API."""

from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import aiohttp

TIMEOUT = aiohttp.ClientTimeout(total=5)


class ServerError(Exception):
    """The server is away, or refused. The message holds no token."""


class TokenError(ServerError):
    pass


class Client:
    def __init__(self, session: aiohttp.ClientSession, url: str, token: str) -> None:
        self._session = session
        self._url = url
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    async def sites(self) -> list[str]:
        return [site["name"] for site in await self._request("GET", "")]

    async def places(self, site: str) -> dict[str, str | None]:
        """By device, its zone, "away", or None where it is unknown."""
        devices = await self._request("GET", f"/{quote(site, safe='')}/devices")
        return {d["device"]: "away" if d["status"] == "away" else d["zone"] for d in devices}

    async def send(
        self, site: str, readings: list[dict[str, Any]], online: dict[str, bool]
    ) -> str | None:
        """Returns the server's warning, if it has one."""
        body = {"readings": readings, "online": online}
        reply = await self._request("POST", f"/{quote(site, safe='')}/readings", body)
        return reply.get("warning")

    async def _request(self, method: str, path: str, body: object = None) -> Any:
        try:
            async with self._session.request(
                method,
                f"{self._url}/api/sites{path}",
                json=body,
                headers=self._headers,
                timeout=TIMEOUT,
                allow_redirects=False,
            ) as response:
                if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    raise TokenError("the server did not accept the token")
                reply = await response.json()
                if response.status != HTTPStatus.OK:
                    raise ServerError(reply["message"])
                return reply
        except (aiohttp.ContentTypeError, ValueError, KeyError, TypeError):
            raise ServerError(f"{self._url} did not answer as a gsmloc server") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ServerError(f"cannot reach {self._url} ({type(error).__name__})") from None
