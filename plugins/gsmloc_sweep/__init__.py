"""Power sweeps from a software-defined radio, recorded or live."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_scanners(register: Register) -> None:
    register(
        "sweep",
        "gsmloc_sweep.scanner:SweepScanner",
        "An SDR through rtl_power, hackrf_sweep or soapy_power, or their output",
    )
