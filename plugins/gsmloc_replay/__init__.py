"""Scan tables as a scanner."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_scanners(register: Register) -> None:
    register("replay", f"{__name__}.scanner:Replay", "a scan table, at full speed or in real time")
