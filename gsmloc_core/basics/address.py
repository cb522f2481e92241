"""A URL that a user typed. It may hold a secret, so it prints as just scheme, host and port."""

import math
from collections.abc import Collection, Mapping
from urllib.parse import parse_qsl, unquote, urlsplit

from gsmloc_core.basics.errors import InputError


class Address:
    def __init__(self, url: str, ports: Mapping[str, int], options: Collection[str]) -> None:
        """`ports` has each allowed scheme's default port."""
        wrong = InputError(f"the URL must start {' or '.join(f'{s}://HOST[:PORT]' for s in ports)}")
        try:
            parts = urlsplit(url.strip())
            self.port = parts.port or ports[parts.scheme]
            self.host = (parts.hostname or "").encode("idna").decode()
        except (KeyError, ValueError):
            raise wrong from None
        if parts.scheme not in ports or not self.host or " " in self.host:
            raise wrong
        self.scheme, self.path = parts.scheme, parts.path
        self.user, self.password = unquote(parts.username or ""), unquote(parts.password or "")
        self.options = dict(parse_qsl(parts.query, keep_blank_values=True))
        if self.options.keys() - options:
            raise InputError(f"the URL of {self} takes only the options {', '.join(options)}")

    def seconds(self, option: str, default: float) -> float:
        try:
            seconds = float(self.options.get(option, default))
        except ValueError:
            seconds = math.nan
        if not 0 < seconds < math.inf:
            raise InputError(f"the option {option} must be a positive number of seconds")
        return seconds

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"
