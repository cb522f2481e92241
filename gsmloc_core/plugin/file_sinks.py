"""The core's own plugin: tables as sinks. Every command imports it, so it loads nothing heavy."""

from __future__ import annotations

import os
from typing import Any, Literal
from urllib.parse import urlsplit

from gsmloc_core.basics.errors import InputError
from gsmloc_core.plugin.hookspecs import Register, hookimpl
from gsmloc_core.plugin.sinks import Sink


@hookimpl
def register_scan_sinks(register: Register) -> None:
    register("file", ScanFile, "writes a scan table: .csv, .tsv, their .gz, or .parquet")


@hookimpl
def register_estimate_sinks(register: Register) -> None:
    register("file", EstimateFile, "writes time,device,zone,confidence in the same formats")


class _File(Sink[Any]):
    """A path, `-` or `file:PATH`."""

    def __init__(self, url: str, writer: Any) -> None:
        super().__init__(url)
        self._writer = writer

    def open(self) -> None:
        self._writer.__enter__()

    def write(self, block: Any) -> None:
        self._writer.write(block)

    def __exit__(self, *exception: Any) -> None:
        self._writer.__exit__(*exception)


class ScanFile(_File):
    """A recording cannot be made again, so it is continued if live, and never replaced."""

    def __init__(
        self, url: str, *, live: bool = False, unit: Literal["dBm", "dB"] | None = None
    ) -> None:
        from gsmloc_core.tables.recording import kind_held
        from gsmloc_core.tables.write import TableWriter

        super().__init__(url, writer := TableWriter(path_of(url), live=live, unit=unit))
        if writer.path and not live and (held := kind_held(writer.path)):
            raise InputError(f"{writer.path} holds {held}; name a new file")


class EstimateFile(_File):
    """Earlier answers are continued if live, and otherwise replaced. No other file is."""

    def __init__(self, url: str, *, live: bool = False) -> None:
        from gsmloc_core.tables.recording import kind_held
        from gsmloc_core.tables.write import EstimateWriter

        super().__init__(url, writer := EstimateWriter(path_of(url), live=live))
        if writer.path and (held := kind_held(writer.path)) and not held.answers:
            raise InputError(f"that would overwrite the recording {writer.path}; name a new file")


def path_of(url: str) -> str:
    if not url.lower().startswith("file:") or os.path.exists(url):
        return url
    from urllib.request import url2pathname

    parts = urlsplit(url, allow_fragments=False)
    if parts.netloc not in ("", "localhost") or parts.query or not parts.path:
        raise InputError(f"{url} names no file here; type a plain path, or file:///FULL/PATH")
    return url2pathname(parts.path)
