"""Cellular modems, driven by AT commands."""

import pluggy

from gsmloc_core import Register, hookimpl
from gsmloc_modem import hookspecs


@hookimpl
def register_hookspecs(manager: pluggy.PluginManager) -> None:
    manager.add_hookspecs(hookspecs)


@hookimpl
def register_scanners(register: Register) -> None:
    register("modem", f"{__name__}.scanner:ModemScanner", "a cellular modem on a port or on USB")


@hookimpl
def register_commands(register: Register) -> None:
    register("emulate", f"{__name__}.emulator.command:emulate", "stand in for a Telit modem")


@hookimpl
def register_dialects(register: Register) -> None:
    # Where several suit a modem, they are tried in this order.
    for name, target, summary in [
        ("telit", "telit:Survey", "#CSURV: every carrier of the band"),
        ("telit-numeric", "telit:NumericSurvey", "#CSURVC: the same, as bare numbers"),
        ("simcom", "simcom:NetworkScan", "+CNETSCAN: the cells of all operators"),
        ("simcom-ceng", "simcom:Engineering", "+CENG: serving cell and neighbours"),
        ("quectel", "quectel:Engineering", "+QENG: serving cell and neighbours"),
        ("ublox", "ublox:NetworkSearch", "+COPS=5: the cells of all operators"),
        ("cinterion", "cinterion:CellMonitor", "^SMONC: serving cell and neighbours"),
    ]:
        register(name, f"{__name__}.dialects.{target}", summary)
