"""Where scans and estimates go. A sink is chosen by its URL's scheme."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, Literal, Self, TypeVar

from gsmloc_core.plugin.recipe import split_options
from gsmloc_core.plugin.registry import Registry

Block = TypeVar("Block")
SinkKind = Literal["scan_sink", "estimate_sink"]

# Two letters at least, so that a drive letter is never a scheme.
_SCHEME = re.compile(r"\s*([A-Za-z][\w+-]+):")


class Sink(ABC, Generic[Block]):
    """A `Sink[ScanTable]` or a `Sink[Estimates]`, used in a `with` block. Supply `write`.

    The constructor gets the whole URL, which may hold a secret: keep it out of messages. It also
    gets those of `live`, `unit` (scans) and `site` (estimates) that it has keyword arguments
    for, and its other keyword arguments from the URL's query. Leave connecting to `open`.
    """

    def __init__(self, url: str) -> None:
        self.url = url

    @abstractmethod
    def write(self, block: Block) -> None:
        """Take the next rows. Other sinks get the same block: do not change it."""

    def open(self) -> None:
        """Connect. If this fails, it must itself let go of what it took."""

    def close(self) -> None:
        """Deliver what is waiting, and let go."""

    def abort(self) -> None:
        """Called in place of `close` when the run fails or is interrupted."""
        self.close()

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure:
            self.abort()
        else:
            self.close()


def open_sink(
    kind: SinkKind,
    url: str | os.PathLike[str],
    registry: Registry | None = None,
    *,
    name: str | None = None,
    offers: Mapping[str, Any] | None = None,
) -> Sink[Any]:
    """The sink for a file, `-` or `scheme:...`. Use it in a `with` block.

    `name` picks a registered sink whatever the scheme, as `--send` picks `send` and `--mqtt`
    picks `mqtt`. `offers` are options that only sinks which have them get.
    """
    from gsmloc_core.plugin.options import known_options, option_types

    text = os.fspath(url)
    scheme = _SCHEME.match(text) if isinstance(url, str) and not os.path.exists(text) else None
    name = name or (scheme[1] if scheme else "file")
    registry = registry or Registry()
    options = {}
    # The rest of the query is the address's own, as in a webhook's URL.
    if scheme and (query := split_options(text)[1]):
        types = option_types(registry.load(kind, name), positional=1)
        options = known_options({k: v for k, v in types.items() if k not in (offers or {})}, query)
    sink: Sink[Any] = registry.create(kind, name, options, text, offers=offers)
    return sink
