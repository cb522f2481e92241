"""Any port or URL that pyserial opens."""

import errno
import os

import serial

from gsmloc_core import InputError
from gsmloc_core.toolkit import first_line
from gsmloc_modem.errors import LinkError
from gsmloc_modem.link import POLL

WRITE_TIMEOUT = 5.0
BUSY = (
    "is in use by another program; close that or, if it is ModemManager, stop it (`sudo systemctl "
    'stop ModemManager`) or set ENV{ID_MM_DEVICE_IGNORE}="1" for the modem in a udev rule'
)


class SerialPort:
    def __init__(self, name: str, baud: int) -> None:
        self.name = name
        try:
            self._serial = serial.serial_for_url(
                name,
                baud,
                timeout=POLL,
                # pyserial's RFC 2217 client refuses to open with one.
                write_timeout=None if name.lower().startswith("rfc2217:") else WRITE_TIMEOUT,
                exclusive=True,
            )
        except OSError as error:
            raise LinkError(f"{name} {_explained(error)}") from error
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(
                f"cannot open {name} ({first_line(error)}); check its name and the option baud"
            ) from error

    def read(self) -> bytes:
        return self._serial.read(1 << 16)

    def write(self, data: bytes) -> None:
        self._serial.write(data)

    def close(self) -> None:
        self._serial.close()


def _explained(error: OSError) -> str:
    # On Windows pyserial keeps only the cause's text, and "access denied" means "in use".
    if error.errno in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return BUSY
    if error.errno in (errno.EACCES, errno.EPERM):
        return (
            "needs a permission that you lack; join the port's group, usually dialout "
            "(`sudo usermod -aG dialout $USER`), and log in again"
        )
    if error.errno == errno.ENOENT or "FileNotFoundError" in str(error):
        return "does not exist; plug the modem in, and see `gsmloc devices`"
    cause = os.strerror(error.errno) if error.errno else first_line(error)
    return f"cannot be opened as a serial port ({cause}); see `gsmloc devices`"
