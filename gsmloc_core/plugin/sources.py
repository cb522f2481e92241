"""Turns what a user types for a SOURCE into a scanner."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from gsmloc_core.basics.errors import InputError, PluginError, first_line
from gsmloc_core.basics.names import canonical
from gsmloc_core.basics.redaction import redacted
from gsmloc_core.plugin.contracts import Scanner
from gsmloc_core.plugin.gathering import Combined, ReadingScanner, Windowed
from gsmloc_core.plugin.options import checked_options, option_types
from gsmloc_core.plugin.recipe import split_options
from gsmloc_core.plugin.registry import Registry

# Two letters at least, so that a drive letter is never a scanner's name.
_NAMED = re.compile(r"([A-Za-z][\w-]+):(.*)", re.DOTALL)
_CUT_PASSWORD = re.compile(r"\w+://[^/@?]*:(?!\d+\?\w[\w-]*=)[^@?]*\?.*@", re.DOTALL)

Source = str | os.PathLike[str]

log = logging.getLogger("gsmloc")


def open_scanner(
    source: Source | Sequence[Source],
    registry: Registry | None = None,
    *,
    offers: Mapping[str, Any] | None = None,
    **options: Any,
) -> Scanner:
    """The scanner for a file, `-` or `scanner:target?option=value`. Use it in a `with` block.

    A list of sources is gathered into one scan for each device. Every source takes the option
    `window`, in seconds. `options` go to each source, and `offers` to those that have such options.
    Show or store a source only as `redacted(source)`, since it may hold a password.
    """
    registry = registry or Registry()
    sources = [source] if isinstance(source, str | os.PathLike) else source
    if not sources:
        raise InputError("name a source: a file, - or scanner:target")
    try:
        scanners = [_open(os.fspath(each), registry, offers, options) for each in sources]
    except InputError as error:
        error.args = (redacted(str(error)),)  # it may quote a misplaced secret
        raise
    return scanners[0] if len(scanners) == 1 else Combined(scanners)


def _open(
    text: str, registry: Registry, offers: Mapping[str, Any] | None, options: dict[str, Any]
) -> Scanner:
    named = None if os.path.exists(text) else _NAMED.fullmatch(text)
    target = named[2] if named else text
    if not os.path.exists(target):
        if _CUT_PASSWORD.match(target):
            raise InputError("write ? as %3F in a URL's password, and @ as %40 in its options")
        target, spelled = split_options(target)
        options = spelled | options
        if not named and os.path.isfile(target) and not os.path.getsize(target):
            raise InputError(f"{target} is empty; check that it is the right file")
    name = named[1] if named else _scanner_for(target, registry)
    window, options = _window(options, registry.load("scanner", name), f"scanner {name!r}")
    if window:  # a count is of windows, each of which may take many scans
        offers = {key: value for key, value in (offers or {}).items() if key != "count"}
    scanner: Scanner = registry.create("scanner", name, options, target, offers=offers)
    scanner.registry = registry
    if window and isinstance(scanner, ReadingScanner):
        scanner.window = window
    elif window:
        return Windowed(scanner, window)
    return scanner


def _window(
    options: dict[str, Any], scanner: type, owner: str
) -> tuple[float | None, dict[str, Any]]:
    """The window and the other options. A scanner that has an option of that name keeps it."""
    given = {key: value for key, value in options.items() if canonical(key) == "window"}
    if not given or "window" in option_types(scanner, positional=1):
        return None, options
    seconds = Annotated[float, msgspec.Meta(ge=0.001, le=1e9)] | None
    window = checked_options({"window": seconds}, given, owner)["window"]
    return window, {key: value for key, value in options.items() if key not in given}


def _scanner_for(target: str, registry: Registry) -> str:
    path = Path(target)
    if target != "-" and not path.exists():
        hint = (
            f"; for the scanner, type {target}:"
            if canonical(target) in registry.names("scanner")
            else ""
        )
        raise InputError(f"{target}: no such file{hint or '; check the path'}")
    if path.is_dir():
        raise InputError(f"{target} is a folder; name a file in it")
    if path.is_char_device() and path.name != "stdin":
        raise InputError(f"{target} is a device; type SCANNER:{target}, as `gsmloc devices` shows")
    scanners = {entry.name: scanner for entry, scanner in registry.loadable("scanner")}
    # Looking into a pipe or a device would use up its first scans.
    claims = [name for name in scanners if path.is_file() and _claims(name, scanners[name], path)]
    names = claims or [name for name, scanner in scanners.items() if scanner.fallback]
    if len(names) > 1:
        choices = " or ".join(f"{name}:{target}" for name in names)
        raise InputError(f"several scanners can read {target}; type {choices}")
    if not names:
        raise PluginError(f"no installed scanner reads {target}; see `gsmloc plugins`")
    return names[0]


def _claims(name: str, scanner: type[Scanner], path: Path) -> bool:
    try:
        return scanner.claims(path)
    except OSError:
        raise
    except Exception as error:
        log.warning("scanner %r failed to examine %s: %s", name, path, first_line(error))
        return False
