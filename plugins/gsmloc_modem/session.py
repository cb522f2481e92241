"""Keeps a modem measuring: finds its dialect, repeats bad scans and reconnects."""

import logging
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

from gsmloc_core import InputError, ScannerError, ScannerTimeoutError
from gsmloc_modem import at
from gsmloc_modem.carriers import ChannelNames
from gsmloc_modem.dialect import Dialect, Tuning
from gsmloc_modem.errors import (
    Cause,
    CommandError,
    GarbledReplyError,
    LinkError,
    NoChannelsError,
    UnfitDialectError,
)
from gsmloc_modem.link import Port
from gsmloc_modem.reply import NOISE

ATTEMPTS = 5
"""Bad scans in a row before giving up."""
REFUSALS = 2
"""Refusals, or replies that are not understood, before an untried dialect is given up."""
SETTLE = 2.0
"""Seconds of rest after a bad scan."""
FIRST_BACK_OFF, LONGEST_BACK_OFF = 0.25, 5.0

Openers = Callable[[], Sequence[Callable[[], Port]]]

log = logging.getLogger("gsmloc")


class Session:
    def __init__(
        self,
        openers: Openers,
        dialects: Mapping[str, type[Dialect]],
        tuning: Tuning,
        patience: float,
    ) -> None:
        """A sole dialect is used whatever the modem. `patience` is for reconnecting, in seconds."""
        self._openers = openers
        self._dialects = dialects
        self._tuning = tuning
        self._patience = patience
        self._modem = at.Modem()
        self._identity = ""
        self._candidates: list[Dialect] = []
        self._unfit: list[UnfitDialectError] = []
        self._names = ChannelNames()
        self._proven = False

    def open(self) -> None:
        self._identity = self._connect()
        self._candidates = [dialect(self._tuning) for dialect in self._suitable()]
        self._prepare()

    def close(self) -> None:
        self._modem.release()

    def measure(self) -> dict[str, float]:
        """The next complete scan. Once a modem has heard something, it may sit in a dead spot."""
        while True:
            dialect = self._candidates[0]
            try:
                levels = self._scan(dialect)
            except UnfitDialectError as error:
                self._next_dialect(error)
            else:
                self._proven = True
                return levels

    def _scan(self, dialect: Dialect) -> dict[str, float]:
        failures = empty = 0
        while True:
            try:
                if levels := self._levels(dialect):
                    return levels
                failures, empty = 0, empty + 1
                self._no_levels(dialect, empty)
            except (CommandError, GarbledReplyError, LinkError, ScannerTimeoutError) as error:
                failures += 1
                self._failed(error, failures)
                self._recover(error)
            dialect.rest(SETTLE)

    def _levels(self, dialect: Dialect) -> dict[str, float]:
        try:
            return self._names.levels(dialect.measure(self._modem))
        except NoChannelsError as error:
            raise UnfitDialectError(str(error), Cause.NOT_UNDERSTOOD) from error
        except CommandError as error:
            if error.nothing_on_air:
                return {}
            raise

    def _no_levels(self, dialect: Dialect, times: int) -> None:
        if line := dialect.unknown_line(dialect.last_reply):
            problem = (
                f"the modem's reply to {' and '.join(dialect.commands)} is not understood "
                f"({line[:100]}); if it is on 3G, set it to 2G, LTE or 5G; otherwise save a log "
                "for a bug report with the option log=modem.log"
            )
            if not self._proven and times >= REFUSALS:
                raise UnfitDialectError(problem, Cause.NOT_UNDERSTOOD)
            if times == ATTEMPTS:
                log.warning("%s; still listening", problem)
        elif times == ATTEMPTS:
            if not self._proven:
                raise UnfitDialectError(f"the modem hears nothing; {dialect.advice}", Cause.SILENCE)
            log.warning("the modem hears nothing here; still listening")

    def _failed(self, error: ScannerError, times: int) -> None:
        problem = f"{error}, {times} times running; {_remedy(error)}"
        if isinstance(error, CommandError) and not (self._proven or error.about_sim):
            has_other = bool(self._candidates[1:] or self._unfit)
            if times == ATTEMPTS or (times >= REFUSALS and error.unsupported and has_other):
                raise UnfitDialectError(problem, Cause.REFUSAL) from error
        if times == ATTEMPTS:
            raise ScannerError(problem) from error

    def _next_dialect(self, error: UnfitDialectError) -> None:
        self._unfit.append(error)
        conclusive = error.cause == Cause.SILENCE and self._candidates[0].searches_band
        if self._proven or conclusive or not self._candidates[1:]:
            raise max(self._unfit, key=lambda each: each.cause)
        failed = self._candidates.pop(0)
        log.info("%s gives no scan; trying %s", failed.commands[0], self._candidates[0].commands[0])
        self._prepare()

    def _recover(self, error: ScannerError) -> None:
        if isinstance(error, CommandError | GarbledReplyError):
            log.info("%s; asking again", error)
        if isinstance(error, CommandError):
            return
        if not isinstance(error, LinkError):
            try:
                # The real reply may still be on its way.
                self._modem.synchronise()
                self._prepare()
                return
            except (LinkError, ScannerTimeoutError):
                if not self._proven:
                    raise
        self._reconnect(error)

    def _reconnect(self, cause: ScannerError) -> None:
        self._modem.detach()
        if not self._patience:
            raise cause
        log.warning("%s; trying to reconnect for %g s", cause, self._patience)
        deadline, delay = time.monotonic() + self._patience, FIRST_BACK_OFF
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(delay, left))
            delay = min(2 * delay, LONGEST_BACK_OFF)
            try:
                identity = self._connect()
                if identity != self._identity:
                    self._modem.detach()  # this one must not be given the other's settings
                    raise LinkError(f"{identity} has replaced {self._identity}; start again")
                self._prepare()
                log.info("reconnected")
                return
            except (LinkError, ScannerTimeoutError) as error:
                cause = error
        raise ScannerError(f"the modem was not back within {self._patience:g} s: {cause}")

    def _connect(self) -> str:
        """Attach the first port on which a modem answers, and return its name for itself."""
        openers = self._openers()
        failures: list[ScannerError] = []
        for opener in openers:
            try:
                self._modem.attach(opener(), at.WAKE / len(openers))
                return self._identify()
            except (LinkError, ScannerTimeoutError) as error:
                failures.append(error)
        # A busy or forbidden port says more than a silent one.
        raise min(failures, key=lambda error: not isinstance(error, LinkError))

    def _identify(self) -> str:
        """Asked until it repeats, since a modem that is starting up says much else besides."""
        for identity, again in pairwise(self._introduction() for _ in range(ATTEMPTS)):
            if identity == again:
                break
        return again

    def _introduction(self) -> str:
        words = []
        for command in ("AT+CGMI", "AT+CGMM"):
            with suppress(CommandError):
                text = " ".join(self._modem.send(command))
                words += re.sub(rf'\+CGM[IM]:|["{NOISE}]', "", text).split()
        return " ".join(words)[:80]

    def _suitable(self) -> list[type[Dialect]]:
        identity = self._identity.lower()
        suitable = [
            dialect
            for dialect in self._dialects.values()
            if len(self._dialects) == 1 or any(maker in identity for maker in dialect.makers)
        ]
        if not suitable:
            raise ScannerError(
                f"no dialect is known for {self._identity or 'this modem'}; if it shares another "
                f"maker's commands, give the option dialect ({', '.join(self._dialects)})"
            )
        if self._tuning.channels:
            suitable = [dialect for dialect in suitable if dialect.takes_channels]
        if not suitable:
            raise InputError("this modem cannot survey chosen channels; drop the option channels")
        return suitable

    def _prepare(self) -> None:
        dialect = self._candidates[0]
        self._modem.borrow("+CMEE", "1", lasting=False)  # errors with their cause
        dialect.prepare(self._modem)
        if dialect.pcs is not None:
            self._names.pcs = dialect.pcs


def _remedy(error: ScannerError) -> str:
    if isinstance(error, ScannerTimeoutError):
        return "raise the option timeout, or restart the modem"
    if not isinstance(error, CommandError):
        return "check the cable, the power supply and that no other program uses the port"
    if error.about_sim:
        return "insert a working SIM that asks for no PIN"
    return "end any call or data session, and check that this model has the command"
