"""Wi-Fi scans for gsmloc."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_scanners(register: Register) -> None:
    register("wifi", f"{__name__}.scanner:WifiScanner", "Wi-Fi access points on Linux, through iw")
