"""`gsmloc emulate`."""

import logging
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

import gsmloc_core as core
from gsmloc_core import launcher
from gsmloc_modem.emulator.faults import FAULTS

log = logging.getLogger("gsmloc")


def emulate(
    source: Annotated[
        str, typer.Argument(help="What the modem hears: the simulator, a recording or any SOURCE.")
    ] = "sim:office?count=none",
    zone: Annotated[str, typer.Option(help="Start in this zone, and stay there.")] = "",
    dialect: Annotated[
        str, typer.Option(help="Whose modem to be: a dialect from `gsmloc plugins`.")
    ] = "telit",
    fault: Annotated[
        list[str] | None,
        typer.Option(help=f"Misbehave: all, or any of {', '.join(FAULTS)}. May be repeated."),
    ] = None,
    link: Annotated[
        Path | None, typer.Option(help="The path at which the pseudo-terminal appears.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Listen on this loopback port instead; 0 takes any."),
    ] = None,
    period: Annotated[
        float, typer.Option(min=0, max=3600, help="Seconds that a survey takes.")
    ] = 0.3,
) -> None:
    """Stand in for a modem, and print the SOURCE that reaches it.

    While it runs, type `go ZONE` to carry it to another zone.
    """
    from tempfile import TemporaryDirectory

    from gsmloc_modem.emulator.air import Air
    from gsmloc_modem.emulator.console import USAGE, attend
    from gsmloc_modem.emulator.firmware import firmware_for
    from gsmloc_modem.emulator.runner import Emulator
    from gsmloc_modem.emulator.wires import PtyWire, SocketWire, Wire

    if link and port is not None:
        raise core.InputError("--link and --port exclude each other; give one")
    air = Air(source, zone, launcher.registry())
    firmware = firmware_for(dialect, air, fault or (), period)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        wire: Wire
        if port is not None or (sys.platform == "win32" and not link):
            wire = SocketWire(port or 0)
        else:
            wire = PtyWire(link or Path(stack.enter_context(TemporaryDirectory()), "modem"))
        emulator = stack.enter_context(Emulator(firmware, wire))
        print(emulator.source, flush=True)
        log.info("an emulated %s is listening to %s; %s", firmware.name, source, USAGE)
        attend(emulator, air)
        emulator.wait()
