"""A simulated full-band GSM receiver, for trying gsmloc and testing plugins without hardware."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_scanners(register: Register) -> None:
    register("sim", "gsmloc_sim.scanner:SimScanner", "A simulated walk through a site's outlines")
