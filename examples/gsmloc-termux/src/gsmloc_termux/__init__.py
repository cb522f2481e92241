"""An Android phone's Wi-Fi scans for gsmloc."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_scanners(register: Register) -> None:
    register(
        "termux", f"{__name__}.scanner:TermuxScanner", "An Android phone's Wi-Fi, through Termux"
    )
