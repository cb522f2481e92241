"""Rows from a receiver, through its vendor's program."""

from collections.abc import Iterator

from gsmloc_core import InputError, ScannerError, ScannerTimeoutError
from gsmloc_sweep.bands import Tuner, out_of_reach
from gsmloc_sweep.child import Child
from gsmloc_sweep.programs import Program, Settings, fault_in, tuner_in

PATIENCE_SECONDS = 20
"""Allowed for starting up, beyond the time of a sweep."""


class Receiver:
    def __init__(self, program: Program, settings: Settings, tuner: Tuner | None) -> None:
        """Check the settings. A `tuner` overrides the one that the program announces."""
        self.program, self.settings, self.tuner = program, settings, tuner
        self.arguments = program.arguments(settings)
        self._child: Child | None = None
        self._said = ""
        if tuner or program.tuner == "hackrf":
            self._check_reach(tuner or program.tuner)

    def start(self) -> None:
        if not (path := self.program.path()):
            raise ScannerError(
                f"{self.program.name} is not on PATH; install {self.program.install}"
            )
        self._child = Child([path, *self.arguments])

    def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()

    def blocks(self, timeout: float | None) -> Iterator[str]:
        """Text without end: a program that stops has failed."""
        name = self.program.name
        if not (child := self._child):
            raise ScannerError(f"{name} is not running; use the scanner in a `with` block")
        timeout = timeout or PATIENCE_SECONDS + 2 * self.settings.seconds
        checked = False
        try:
            for block in child.blocks(timeout):
                self._listen(child)
                if block and not checked:
                    self._check_reach(self.tuner or tuner_in(self._said) or self.program.tuner)
                    checked = True
                yield block
        except TimeoutError:
            self._listen(child)
            raise ScannerTimeoutError(
                f"{name} printed nothing for {timeout:g} s; plug the receiver in again, "
                "or give a longer timeout"
            ) from None
        self._listen(child)
        said = self._said.partition("Usage:")[0].strip().rpartition("\n")[2] or "no message"
        raise ScannerError(f"{name} stopped ({said[:200]}); check the receiver and start again")

    def _listen(self, child: Child) -> None:
        messages = child.messages()
        self._said = (self._said + messages)[-8_000:]
        if tuner := tuner_in(messages):
            self._check_reach(self.tuner or tuner)
        if fault := fault_in(messages):
            raise ScannerError(f"{self.program.name}: {fault}")

    def _check_reach(self, tuner: Tuner) -> None:
        if problem := out_of_reach(self.settings.bands, tuner):
            raise InputError(f"{problem}; give a band within its reach, such as ?band=791-821")
