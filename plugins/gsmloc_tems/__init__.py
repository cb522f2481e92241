"""Text exports of TEMS Investigation."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_scanners(register: Register) -> None:
    register(
        "tems",
        "gsmloc_tems.scanner:TemsScanner",
        "A text export of TEMS Investigation, finished or still growing",
    )
