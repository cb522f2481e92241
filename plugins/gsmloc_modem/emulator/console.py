"""Lines typed at a running emulator: carry it to another zone, switch faults, pull its plug."""

import logging
import os
import signal
import sys
import threading
from contextlib import suppress

from gsmloc_core import GsmlocError, InputError
from gsmloc_modem.emulator.air import Air
from gsmloc_modem.emulator.faults import faults_named
from gsmloc_modem.emulator.runner import Emulator

USAGE = "type `go ZONE`, `walk`, `faults NAME...`, `faults none` or `unplug`; Ctrl-C stops"

log = logging.getLogger("gsmloc")


def attend(emulator: Emulator, air: Air) -> None:
    """Obey standard input in the background, for as long as there is any."""
    if sys.platform != "win32":
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # or a shell would suspend `emulate &`

    def read() -> None:
        # Unbuffered, because a thread that holds the lock of sys.stdin upsets the exit.
        with suppress(OSError, ValueError), open(os.dup(sys.stdin.fileno()), "rb", 0) as typed:
            for line in filter(bytes.strip, typed):
                try:
                    log.info("%s", obey(line.decode(errors="replace"), emulator, air))
                except GsmlocError as error:
                    log.warning("%s", error)

    threading.Thread(target=read, daemon=True).start()


def obey(line: str, emulator: Emulator, air: Air) -> str:
    """Carry out one line, and say what was done."""
    verb, *words = line.split()
    match verb.lower(), words:
        case ("go", [_, *_]) | ("walk", []):
            air.move(zone := " ".join(words))
            emulator.firmware.forget_survey()
            return f"now in {zone}" if zone else "now following the source"
        case ("faults" | "fault", [_, *_]):
            emulator.firmware.faults = faults_named(words)
            return f"faults: {', '.join(sorted(emulator.firmware.faults)) or 'none'}"
        case ("unplug", []):
            emulator.unplug()
            return f"unplugged for {emulator.outage:g} s"
    raise InputError(USAGE)
