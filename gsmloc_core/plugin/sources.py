"""Turns what a user types for a SOURCE into a scanner."""

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gsmloc_core.basics.errors import InputError, PluginError, first_line
from gsmloc_core.basics.names import fold
from gsmloc_core.plugin.contracts import Scanner
from gsmloc_core.plugin.recipe import split_options
from gsmloc_core.plugin.registry import Registry

# Two letters at least, so that a drive letter is never a scanner's name.
_NAMED = re.compile(r"([A-Za-z][\w-]+):(.*)", re.DOTALL)

log = logging.getLogger("gsmloc")


def open_scanner(
    source: str | os.PathLike[str],
    registry: Registry | None = None,
    *,
    offers: Mapping[str, Any] | None = None,
    **options: Any,
) -> Scanner:
    """The scanner for a file, `-` or `scanner:target?option=value`. Use it in a `with` block.

    `offers` are options that only scanners which have them get.
    """
    registry = registry or Registry()
    text = os.fspath(source)
    named = None if os.path.exists(text) else _NAMED.fullmatch(text)
    target = named[2] if named else text
    if not os.path.exists(target):
        target, spelled = split_options(target)
        options = spelled | options
    name = named[1] if named else _scanner_for(target, registry)
    scanner: Scanner = registry.create("scanner", name, options, target, offers=offers)
    scanner.registry = registry
    return scanner


def _scanner_for(target: str, registry: Registry) -> str:
    path = Path(target)
    if target != "-" and not path.exists():
        hint = (
            f"; for the scanner, type {target}:"
            if fold(target) in registry.names("scanner")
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
