"""A simulated full-band GSM receiver, for trying gsmloc and testing plugins without hardware."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_scanners(register: Register) -> None:
    register("sim", "gsmloc_sim.scanner:SimScanner", "a simulated walk through a site's outlines")


@hookimpl
def register_commands(register: Register) -> None:
    register("demo", "gsmloc_sim.demo.command:demo", "watch a simulated walk being tracked")
