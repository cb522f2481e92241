"""One conversation in AT commands, which may outlast the port that carries it."""

import logging
import re
import time
from contextlib import suppress
from typing import NamedTuple

from gsmloc_core import ScannerError, ScannerTimeoutError
from gsmloc_modem.errors import CommandError
from gsmloc_modem.link import Link, Port
from gsmloc_modem.reply import Reply, printable

QUICK = 5.0
"""Seconds for a command that needs no radio, and for any command's echo."""
WAKE = 20.0
"""Seconds for a modem to give its first OK: it may be booting or finding the baud rate."""
LONGEST_SURVEY = 360.0
"""Seconds. Searches have been seen to take several times what their manuals say."""
RETRY = 1.0
QUIET = 0.2

_SURVEY_OUTPUT = re.compile(r"arfcn|network survey|mcc:|^\d+,(-\d+$|\d+,-\d+,0\.)", re.IGNORECASE)

log = logging.getLogger("gsmloc")


class Loan(NamedTuple):
    found: str
    lasting: bool


class Modem:
    """What a dialect talks to. Commands are given whole: `modem.send("AT+CGMI")`."""

    def __init__(self) -> None:
        self._link = Link()
        self._echoes = False
        self._in_step = False
        self._alive = True
        self._borrowed: dict[str, Loan] = {}

    def send(self, command: str, timeout: float | None = None, *, last: str = "") -> list[str]:
        """The lines of the reply. After a line that starts with `last`, a lost OK is forgiven."""
        if not self._in_step:
            self.synchronise()
        reply = self._exchange(command, timeout or QUICK, last)
        if reply.error is not None:
            raise CommandError(command, reply.error)
        return reply.lines

    def wait_for(self, text: str, timeout: float) -> str:
        """The next line with this text, for a result that follows its command's OK."""
        deadline = time.monotonic() + timeout
        while (line := self._link.next_line(deadline)) is not None:
            if text in line:
                return printable(line)
        raise ScannerTimeoutError(f"{self._link.name} sent no {text.rstrip(':')} in {timeout:g} s")

    def setting(self, name: str) -> str | None:
        """The value of a numeric setting such as `#BND`; None if this firmware lacks it."""
        try:
            lines = self.send(f"AT{name}?")
        except CommandError:
            return None
        values = (line.removeprefix(f"{name}:").replace(" ", "") for line in lines)
        return next((value for value in values if re.fullmatch(r"\d+(,[\w-]*)*", value)), None)

    def borrow(self, name: str, value: str, *, lasting: bool = True) -> bool:
        """Change a setting until `release`; whether it now has that value.

        What cannot be read is left alone, since it could not be put back. A setting that is not
        `lasting` is forgotten at power-off, and is not worth waiting for.
        """
        found = self.setting(name)
        if found is None:
            return False
        found = ",".join(found.split(",")[: value.count(",") + 1])
        if found == value:
            return True
        # Noted first, in case the reply is lost. After a reconnection, the first note stands.
        before = self._borrowed
        self._borrowed = {name: Loan(found, lasting)} | before
        try:
            self.send(f"AT{name}={value}")
        except CommandError:
            self._borrowed = before
            return False
        return True

    def attach(self, port: Port, patience: float | None = None) -> None:
        """Carry on over a newly opened port, once a modem answers there."""
        self.detach()
        self._link = Link(port)
        try:
            self.synchronise(patience)
        except BaseException:
            self.detach()
            raise

    def detach(self) -> None:
        self._link.close()
        self._in_step = False

    def release(self) -> None:
        """Put back what was borrowed, and close the port."""
        try:
            with suppress(ScannerError):
                self._restore()
        finally:
            self.detach()
            owed = [f"AT{name}={old}" for name, (old, lasting) in self._borrowed.items() if lasting]
            self._borrowed.clear()
            if owed:
                log.warning("the modem's settings were not put back; send it %s", ", ".join(owed))

    def synchronise(self, patience: float | None = None) -> None:
        """Wait out whatever the modem is still sending, until it answers in turn."""
        start = time.monotonic()
        patience = patience or WAKE
        deadline, attempt = start + patience, 0
        self._link.heard = self._echoes = echoed = False
        while time.monotonic() < deadline:
            # A modem that was left with numeric result codes, or none, never says OK by itself.
            reply = Reply("ATQ0V1" if attempt % 4 == 3 else "AT")
            attempt += 1
            self._link.write(reply.command)
            self._collect(reply, time.monotonic() + RETRY)
            echoed |= reply.echoed
            if any(map(_SURVEY_OUTPUT.search, reply.lines)):
                deadline = min(time.monotonic() + patience, start + max(patience, LONGEST_SURVEY))
            if reply.finished:
                # That may have ended an abandoned survey, with an OK to come for each attempt.
                self._link.drain(QUIET, RETRY)
                with suppress(ScannerTimeoutError):
                    reply = self._exchange("AT", RETRY)
                    if reply.error is None:
                        self._echoes = echoed or reply.echoed
                        return
        self._in_step = False
        raise ScannerTimeoutError(
            f"{self._link.name} sends data, but no answer to AT; check the option baud, "
            "and that this is the modem's AT port"
            if self._link.heard
            else f"{self._link.name} did not answer AT; check the modem's power, the option baud "
            "and that this is its AT port, or let an interrupted survey finish (2 min)"
        )

    def _restore(self) -> None:
        if self._borrowed and self._link.connected and not self._in_step:
            if not any(loan.lasting for loan in self._borrowed.values()):
                self.synchronise(RETRY)
            else:
                log.info("waiting for the modem to finish, so as to put its settings back")
                self.synchronise(LONGEST_SURVEY if self._alive else WAKE)
        for name, (old, _) in list(self._borrowed.items()):
            with suppress(CommandError):
                self.send(f"AT{name}={old}")
                del self._borrowed[name]

    def _exchange(self, command: str, timeout: float, last: str = "") -> Reply:
        self._link.drain(0, RETRY)
        self._in_step, self._alive = False, True
        self._link.write(command)
        reply, start = Reply(command), time.monotonic()
        if self._echoes and not self._skip_to_echo(command, start + QUICK):
            timeout = QUICK
        self._collect(reply, start + timeout, last)
        self._in_step = reply.finished
        if not reply.finished and not _has_line(reply, last):
            self._alive = False
            raise ScannerTimeoutError(
                f"{self._link.name} did not finish {command} in {timeout:g} s"
            )
        return reply

    def _skip_to_echo(self, command: str, deadline: float) -> bool:
        """Whatever precedes the echo belongs to an earlier command, even an OK."""
        while (line := self._link.next_line(deadline)) is not None:
            if line.endswith(command):
                return True
        return False

    def _collect(self, reply: Reply, deadline: float, last: str = "") -> None:
        while not reply.finished and (line := self._link.next_line(deadline)) is not None:
            reply.add(line)
            if last and line.startswith(last):
                deadline = time.monotonic() + RETRY
                last = ""


def _has_line(reply: Reply, start: str) -> bool:
    return bool(start) and any(line.startswith(start) for line in reply.lines)
