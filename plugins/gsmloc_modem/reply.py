"""Sorts a modem's lines into a reply, its final code and what was never asked for."""

import re

from gsmloc_modem.errors import GarbledReplyError

NOISE = "\ufffd"
"""Stands for each byte that is not printable ASCII."""
MAX_REPLY = 1 << 22
"""Characters. A full-band survey with every optional field has about a tenth of that."""

_UNPRINTABLE = re.compile(r"[^ -~]")
# A survey may break off with ERROR in the middle of a line.
_FAILURE = re.compile(r"\+CM[ES] ERROR: *(.*)|ERROR$")
_UNSOLICITED = re.compile(
    r"(RING|RDY|NO CARRIER|(Call|SMS) Ready|(SMS|PB) DONE|\^SYSSTART)$"
    r"|(\+(C[EG]?REG|CMTI?|CRING|CLIP|CPIN|CFUN|CIEV|CTZV|CGEV|QIND|QUSIM)"
    r"|#(QSS|JDR)|\*PSUTTZ|DST):"
)


def printable(line: str) -> str:
    return _UNPRINTABLE.sub(NOISE, line)


class Reply:
    """The lines so far, without echo or unsolicited lines. Blank ones stay: they end records."""

    def __init__(self, command: str = "") -> None:
        self.command = command
        self.lines: list[str] = []
        self.echoed = False
        self.finished = False
        self.error: str | None = None
        """The CME code or text; "" after a bare ERROR."""
        self._size = 0

    def add(self, raw: str) -> None:
        self._size += len(raw) + 1
        if self._size > MAX_REPLY:
            raise GarbledReplyError(f"a reply is past the limit of {MAX_REPLY:,} characters")
        line = printable(raw)
        bare = line.strip(NOISE + " ")
        if bare == "OK":
            self.finished = True
        elif failure := _FAILURE.search(bare):
            self.finished, self.error = True, failure[1] or ""
        elif bare and bare == self.command:
            self.echoed = True
        elif _UNSOLICITED.match(bare) and not self._asked_for(bare):
            if self.lines[-1:] == [""]:
                self.lines.pop()  # its own leading line break
        else:
            self.lines.append(line if bare else "")

    def _asked_for(self, line: str) -> bool:
        return line.partition(":")[0] in self.command
