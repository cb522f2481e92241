"""What the emulator can do wrong; docs/modem.md describes each fault."""

from collections.abc import Iterable

from gsmloc_core import InputError
from gsmloc_core.toolkit import canonical, suggestion

SURVIVABLE = (
    "noise",
    "wrap",
    "glue",
    "chatter",
    "leftovers",
    "trailing",
    "error",
    "empty",
    "no-ok",
    "unplug",
)
FAULTS = (*SURVIVABLE, "silent")
EVERY = {"error": 7, "empty": 11, "no-ok": 13}
"""These strike every so many surveys."""
UNPLUG_AT = 10


def faults_named(names: Iterable[str]) -> set[str]:
    """`all` is every fault that a driver can survive, and `none` is none."""
    groups = {"all": set(SURVIVABLE), "none": set()} | {name: {name} for name in FAULTS}
    faults: set[str] = set()
    for name in (word for text in names for word in canonical(text).replace(",", " ").split()):
        if name not in groups:
            raise InputError(f"no fault is named {name!r}; {suggestion(name, groups)}")
        faults |= groups[name]
    return faults
