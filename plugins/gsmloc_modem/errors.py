"""The ways in which talking to a modem fails."""

from enum import IntEnum

from gsmloc_core import ScannerError

_CME_WORDS = {
    "3": "operation not allowed",
    "4": "operation not supported",
    "10": "no SIM",
    "11": "the SIM needs its PIN",
    "12": "the SIM needs its PUK",
    "13": "SIM failure",
    "14": "SIM busy",
    "30": "no network service",
    "100": "unknown error",
    "657": "the survey found no carrier",
    "658": "the radio is busy",
    "659": "bad survey request",
    "660": "the survey was aborted",
}


class LinkError(ScannerError):
    """The port cannot be opened, or has gone away."""


class GarbledReplyError(ScannerError):
    """A reply is cut short or is not an answer to the command."""


class NoChannelsError(ScannerError):
    """A reply has levels, but does not say of which channels. The message names a better one."""


class Cause(IntEnum):
    """Why a dialect gave no scan. Where several gave none, the highest says most to the user."""

    REFUSAL = 1
    SILENCE = 2
    NOT_UNDERSTOOD = 3


class UnfitDialectError(ScannerError):
    """A dialect gives no scan from this modem. Another may."""

    def __init__(self, message: str, cause: Cause) -> None:
        super().__init__(message)
        self.cause = cause


class CommandError(ScannerError):
    """The modem answered with an error. `reason` is "" after a bare ERROR."""

    def __init__(self, command: str, code: str) -> None:
        self.reason = _CME_WORDS.get(code, f"error {code}" if code.isdecimal() else code[:80])
        super().__init__(f"the modem refused {command} ({self.reason or 'ERROR'})")

    @property
    def unsupported(self) -> bool:
        """Whether the firmware may simply lack the command."""
        return not self.reason or any(w in self.reason.lower() for w in ("supported", "unknown"))

    @property
    def about_sim(self) -> bool:
        return "sim" in self.reason.lower()

    @property
    def nothing_on_air(self) -> bool:
        return "no network" in self.reason.lower() or "no carrier" in self.reason.lower()
