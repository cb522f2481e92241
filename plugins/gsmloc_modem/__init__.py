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
    register("emulate", f"{__name__}.emulator.command:emulate", "stand in for a modem")


@hookimpl
def register_dialects(register: Register) -> None:
    # Where several suit a modem, they are tried in this order.
    for name, target, summary in [
        ("telit", "telit:Survey", "#CSURV: every carrier of the band"),
        ("telit-numeric", "telit:NumericSurvey", "#CSURVC: the same, as bare numbers"),
        ("simcom", "simcom:NetworkScan", "+CNETSCAN: the cells of all operators"),
        ("simcom-ceng", "simcom:Engineering", "+CENG: serving cell and neighbours"),
        ("simcom-cpsi", "simcom:SystemInformation", "+CPSI: the serving cell"),
        ("quectel-nb", "quectel:NarrowbandEngineering", "+QENG=0: the serving NB-IoT cell"),
        ("quectel", "quectel:Engineering", "+QENG: serving cell and neighbours"),
        ("quectel-2g", "quectel:GsmEngineering", "+QENG?: the same, on the M95 and MC60"),
        ("ublox", "ublox:NetworkSearch", "+COPS=5: the cells of all operators"),
        ("cinterion", "cinterion:CellMonitor", "^SMONC: serving cell and neighbours"),
        ("cinterion-smoni", "cinterion:ServingAndNeighbours", "^SMONI, ^SMONP: the same, with LTE"),
        ("nordic", "nordic:CellMeasurement", "%NCELLMEAS: serving cell and neighbours"),
        ("sierra", "sierra:LteInfo", "!LTEINFO: serving cell and neighbours"),
    ]:
        register(name, f"{__name__}.dialects.{target}", summary)
